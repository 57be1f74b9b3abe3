/* json.h: writes JSON into a buffer. Any bytes may be given as text: what is not valid UTF-8
 * becomes U+FFFD, and nothing comes out that a terminal or an HTML parser would act on.
 * `name` is the member's name inside an object, and NULL elsewhere. */
#ifndef STINTD_BASE_JSON_H
#define STINTD_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Set `to`, and leave the rest zero. */
struct json {
    struct buffer *to;
    bool after_value;
    bool failed; /* memory ran out */
};

/* `bracket` is { or [, and then } or ]. */
void json_open(struct json *json, const char *name, char bracket);
void json_close(struct json *json, char bracket);
/* NULL gives null. */
void json_text(struct json *json, const char *name, const char *text);
void json_number(struct json *json, const char *name, int64_t number);
void json_bool(struct json *json, const char *name, bool value);

#endif
