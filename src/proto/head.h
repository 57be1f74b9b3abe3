/* head.h: the header block at the start of a CGI answer (RFC 3875, section 6). */
#ifndef STINTD_PROTO_HEAD_H
#define STINTD_PROTO_HEAD_H

#include "base/util.h"
#include "proto/fcgi.h"

#define HEAD_MAX_SIZE (64 * KIB)

/* A zeroed struct is ready to parse. */
struct head {
    size_t length;       /* of the whole lines read so far; once done, up to the blank line */
    const char *newline; /* once done: how the handler ended that blank line */
    size_t http_version; /* the length of "HTTP/1.1" if the first line is an HTTP status line */
    int status;          /* 0 if none was given */
    bool has_location;
};

/* Give it all that has arrived, each time: it carries on where it stopped. On PARSE_BAD,
 * `*problem` says why. */
enum parse head_parse(struct head *head, struct span answer, const char **problem);
/* Whether a finished head has a field whose name starts with `prefix`, in any letter case. */
bool head_has_field(const struct head *head, const char *answer, const char *prefix);
/* Steps through the values of one field of a finished head. Start with `*rest` as the whole head.
 */
bool head_next_field(struct span *rest, const char *name, struct span *value);

#endif
