/* set_cookie.h: reads the value of a Set-Cookie field (RFC 6265). */
#ifndef STINTD_PROTO_SET_COOKIE_H
#define STINTD_PROTO_SET_COOKIE_H

#include "base/text.h"

/* Takes the name and value. False if the field deletes the cookie. `now_ms` is since 1970. */
bool set_cookie_read(struct span field, int64_t now_ms, struct span *name, struct span *value);

#endif
