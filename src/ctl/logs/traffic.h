/* traffic.h: turns logs into the requests that would have reached the limits: in the order of
 * time, past `deny`, and with a handler. It is the part that replay and suggest share, with their
 * common options and the top of their reports. */
#ifndef STINTD_CTL_LOGS_TRAFFIC_H
#define STINTD_CTL_LOGS_TRAFFIC_H

#include "admit/admit.h"
#include "ctl/logs/doubts.h"
#include "ctl/logs/merge.h"
#include "ctl/logs/sorter.h"

#define TRAFFIC_HELP                                                                               \
    "  --format TEXT  the LogFormat or log_format string of the logs; once for each\n"             \
    "  --no-static    leave out style sheets, scripts, images and fonts\n"                         \
    "  --ignore GLOB  leave out these paths, which the web server serves itself\n"                 \
    "  --host NAME    the host of lines that name none\n"                                          \
    "  --memory SIZE  use this much, and not the configuration's `memory`\n"                       \
    "  --top N        list this many (10)\n\n"                                                     \
    "With no --format, a LOG is in the common, combined or vhost_combined format, or JSON. It\n"   \
    "may be compressed, and may come from syslog or a container; - is standard input. Several\n"   \
    "may come in any order.\n"

/* A request that the limits see. Its admission, and its arena, last only for the call. */
struct visit {
    struct admission *admission; /* after admit_identify */
    const struct line *line;
    bool afresh; /* it is the first, or the clock was set back: nothing counted so far holds */
};

/* Set `ctl` and `margin`, and leave the rest zero. */
struct traffic {
    struct ctl *ctl;
    const char *margin; /* starts each line for people */

    struct parser_options reading;
    struct strings ignore;
    bool no_static;
    const char *host;
    int64_t memory, top;

    int64_t requests, exempt;                       /* the latter are among the former */
    int64_t invalid, ignored, denied, unhandled;    /* the other readable lines */
    int64_t statics, from_proxies, from_host_names; /* among the requests */
    int64_t untimed;                                /* likewise: they have no duration */
    int64_t first_ms, last_ms;
    bool has_hosts, has_forwarded, has_fractions; /* some line has; the last, of a second */
    unsigned logged;                              /* likewise, of enum logged */
    struct strings warnings, notes;
    struct doubts doubts;

    struct merge merge;
    struct sorter sorter;
    void (*on_visit)(void *context, const struct visit *visit);
    void *context;
    int64_t passes; /* of the clock, that `on_visit` has seen */
};

/* Adds every value of an option to a list, split at blanks. */
void traffic_take_list(struct ctl *ctl, const char *option, struct strings *list);
/* Takes the common options, after the command has taken its own, and loads the configuration. */
enum ctl_status traffic_prepare(struct traffic *traffic);
/* Uses an eighth of `memory`. False, after saying why, if there is nothing to report. */
bool traffic_run(struct traffic *traffic, void (*on_visit)(void *, const struct visit *),
                 void *context);
/* Adds to what traffic_end will say of the figures. */
void traffic_note(struct traffic *traffic, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds to what traffic_summary will say first: that the figures cannot be taken as they stand. */
void traffic_warn(struct traffic *traffic, const char *format, ...) PRINTF_LIKE(2, 3);
/* The warnings, and what became of the lines. */
void traffic_summary(struct traffic *traffic);
/* Prints the notes, and returns the exit code. */
enum ctl_status traffic_end(struct traffic *traffic);

#endif
