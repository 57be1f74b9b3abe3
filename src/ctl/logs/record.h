/* record.h: makes a line out of named values: the variables of a format string, or the members of
 * a JSON object. It knows the usual names, and which to prefer where a log has several. */
#ifndef STINTD_CTL_LOGS_RECORD_H
#define STINTD_CTL_LOGS_RECORD_H

#include "base/arena.h"
#include "ctl/logs/line.h"

enum role {
    ROLE_CLIENT,
    ROLE_TIME,
    ROLE_REQUEST, /* GET /a?b HTTP/1.1 */
    ROLE_METHOD,
    ROLE_TARGET, /* /a?b */
    ROLE_PATH,
    ROLE_QUERY,
    ROLE_STATUS,
    ROLE_USER,
    ROLE_DURATION,
    ROLE_NUMBER, /* of no use, but it shows whether a format fits */
    ROLE_WORD,   /* likewise */
    /* The rest are request headers. */
    ROLE_HOST,
    ROLE_REFERER,
    ROLE_AGENT,
    ROLE_FORWARDED,
    ROLES
};

struct meaning {
    const char *name;
    enum role role;
    int64_t unit_ns; /* of a duration */
};

/* Start with zeros. */
struct record {
    struct span values[ROLES];
    const struct meaning *meanings[ROLES]; /* NULL if the log has no such value */
    bool forwarded_leads; /* the forwarded list stands where the client usually does */
};

/* Letter case and punctuation do not count: remote_addr is RemoteAddr. NULL for an unknown name. */
const struct meaning *record_meaning(const char *name);
/* Whether the value looks as one of that role does. */
bool record_accepts(enum role role, struct span value);
/* Keeps the value, unless the record has a better one. */
void record_offer(struct record *record, const struct meaning *meaning, struct span value);
/* Fills in all but the time and `escaped`. Returns NULL, or what the record lacks. */
const char *record_to_line(const struct record *record, const struct netset *trusted,
                           struct arena *arena, struct line *line);

#endif
