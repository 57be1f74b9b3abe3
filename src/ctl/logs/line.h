/* line.h: what one line of an access log says, whatever its format, and the fields that all
 * formats write alike. */
#ifndef STINTD_CTL_LOGS_LINE_H
#define STINTD_CTL_LOGS_LINE_H

#include "base/netset.h"
#include "base/text.h"

enum field {
    FIELD_CLIENT,
    FIELD_HOST,
    FIELD_USER,
    FIELD_METHOD, /* empty if what the client sent was no request for a path */
    FIELD_TARGET,
    FIELD_REFERER,
    FIELD_AGENT,
    FIELD_FORWARDED,
    FIELDS
};

/* What only some formats have. */
enum logged { LOGGED_STATUS = 1, LOGGED_REFERER = 2, LOGGED_AGENT = 4, LOGGED_DURATION = 8 };

struct line {
    int64_t time_ms; /* since 1970, UTC */
    int64_t duration_us;
    int status;
    uint8_t logged;             /* of enum logged */
    bool escaped;               /* the fields may need line_unescape */
    bool ambiguous;             /* another of its fields could be the client */
    struct span fields[FIELDS]; /* empty where the log has a dash or nothing */
};

/* Empties it. */
void line_clear(struct line *line);
/* Sets the method and the target from "GET /a HTTP/1.1", if that is a request for a path. */
void line_set_request(struct line *line, struct span request);
/* Likewise, from the two. */
void line_set_target(struct line *line, struct span method, struct span target);
/* Three digits, or -1. */
int line_status(struct span text);
/* Whether it could be a host name. A dash and "unix:" are clients with no name or address. */
bool line_is_name(struct span word);
/* The client in a list such as X-Forwarded-For: the last address that is not `trusted`, or the
 * first if `trusted` is NULL. Empty if the list has no address. */
struct span line_client_among(struct span hops, const struct netset *trusted);
/* Undoes the escapes of Apache, lighttpd, nginx and JSON. `to` needs room for the field and a
 * NUL. */
struct span line_unescape(struct span field, char *to);

#endif
