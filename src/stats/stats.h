/* stats.h: what a gateway has done since it started. Every request passes through here, so noting
 * one never allocates, and takes time only for the limits that applied to it.
 * The figures of a limit or handler outlast a reload that keeps its name. */
#ifndef STINTD_STATS_STATS_H
#define STINTD_STATS_STATS_H

#include "admit/admit.h"
#include "base/json.h"
#include "stats/recent_bans.h"
#include "stats/shield_report.h"

/* What became of a request. Each has one, unless it left early or got `metrics` or `status`. */
enum fate { FATE_ADMITTED, FATE_REFUSED, FATE_DENIED, FATE_INVALID, FATE_UNAVAILABLE, FATES };
enum ruling { RULING_ADMITTED, RULING_REFUSED, RULING_WOULD_REFUSE, RULINGS };
enum { DECIDERS = DECIDER_NONE };
enum failure { FAILURE_ERROR, FAILURE_BUSY, FAILURE_TIMEOUT, FAILURES };
enum { STATUS_CLASSES = 5 };
enum reload { RELOAD_CONFIGURATION, RELOAD_KEYS, RELOAD_ADDRESSES, RELOADS };

extern const char *const reload_names[RELOADS];
extern const char *const fate_names[FATES];
extern const char *const ruling_names[RULINGS];
extern const char *const decider_names[DECIDERS];
extern const char *const failure_names[FAILURES];
extern const char *const status_class_names[STATUS_CLASSES];

#define HISTOGRAM_BOUNDS 12
#define HISTORY_SECONDS 300
#define HISTORY_SLOTS (HISTORY_SECONDS + 1) /* with the second under way */

extern const int64_t redis_bounds_us[HISTOGRAM_BOUNDS];
extern const int64_t handler_bounds_us[HISTOGRAM_BOUNDS];

struct histogram {
    int64_t buckets[HISTOGRAM_BOUNDS]; /* above the bound before, and up to this one */
    int64_t count, sum_us;
};

struct limit_stats {
    int64_t rulings[RULINGS];
    int64_t bans;
};

struct handler_stats {
    struct histogram time;
    int64_t failures[FAILURES];
    int64_t responses[STATUS_CLASSES];
};

struct second {
    int64_t number; /* on the steady clock */
    int64_t admitted, refused;
};

/* The part that depends on the rules, in their order. */
struct stats_rows {
    struct conf *conf;
    struct limit_stats *limits;
    struct handler_stats *handlers;
    int64_t *blocks; /* the requests that each has refused, or would have */
    struct top_clients *top_clients, *refused_clients; /* NULL without a status page */
};

struct stats {
    int64_t started_ms, started_wall_ms;
    int64_t fates[FATES];
    int64_t decisions[DECIDERS];
    int64_t reload_failures[RELOADS];
    int64_t reload_failing[RELOADS]; /* 1 while the last one failed */
    struct histogram redis_time;
    struct second history[HISTORY_SLOTS]; /* a ring */
    struct recent_bans recent_bans;
    struct stats_rows rows;
};

/* The state of this moment. */
struct gauges {
    int64_t in_progress, waiting, spool_bytes, memory_bytes;
    int64_t usage_unsent;
    int64_t servers_down, down_ms;
    int64_t keys_cached, keys_asked;
    const struct shield_row *shields;
    size_t shield_count;
};

/* These two return false if memory runs out. The rows are to be freed even then. */
bool stats_init(struct stats *stats, struct conf *conf);
bool stats_prepare(struct stats_rows *rows, struct conf *conf);
/* Takes over prepared rows, and carries the figures into them. */
void stats_adopt(struct stats *stats, struct stats_rows rows);
void stats_rows_free(struct stats_rows *rows);

/* The store has given its verdict, after `waited_us` if it had to ask Redis; else that is -1. */
void stats_note_verdict(struct stats *stats, const struct admission *admission, int64_t waited_us);
/* The admission's block has refused it, or would have. */
void stats_note_block(struct stats *stats, const struct admission *admission);
/* Once for each request, when it is admitted or refused. */
void stats_note_decision(struct stats *stats, struct admission *admission);
/* The gateway has answered an admitted request with this status, in its handler's place. */
void stats_note_failure(struct stats *stats, struct admission *admission, int status);
/* The handler has sent this status. */
void stats_note_response(struct stats *stats, const struct admission *admission, int status);
/* The handler has ended. */
void stats_note_run(struct stats *stats, const struct admission *admission, int64_t ms);

/* report.c: writes the counters as members of the object that is open. */
void stats_write_json(const struct stats *stats, const struct gauges *gauges, struct json *json);
/* prometheus.c. False if memory runs out. */
bool stats_write_prometheus(const struct stats *stats, const struct gauges *gauges,
                            struct buffer *to);

#endif
