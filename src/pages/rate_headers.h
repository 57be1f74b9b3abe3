/* rate_headers.h: tells a client about its quota, in the dialect that `headers` names. */
#ifndef STINTD_PAGES_RATE_HEADERS_H
#define STINTD_PAGES_RATE_HEADERS_H

#include "base/buffer.h"

#include "admit/admit.h"
#include "proto/head.h"

/* Describes the rate that refused the request, or else the one with least left. Adds nothing if
 * no enforced limit was counted. False if memory runs out. */
bool rate_headers_add(const struct admission *admission, struct buffer *to, const char *newline);
/* Whether the handler's head has such headers of its own. */
bool rate_headers_in(const struct admission *admission, const struct head *head, const char *text);

#endif
