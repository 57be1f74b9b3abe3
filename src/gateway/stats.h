/* stats.h: what a gateway has done since it started. Every request passes through here, so noting
 * one never allocates, and takes time only for the limits that applied to it.
 * The figures of a limit or handler outlast a reload that keeps its name. */
#ifndef STINTD_GATEWAY_STATS_H
#define STINTD_GATEWAY_STATS_H

#include "admit/limit_query.h"
#include "base/json.h"
#include "conf/conf.h"

struct gateway;
struct request;

/* What became of a request. Each has one, unless it left early or got `metrics` or `status`. */
enum fate { FATE_ADMITTED, FATE_REFUSED, FATE_DENIED, FATE_INVALID, FATE_UNAVAILABLE, FATES };
enum ruling { RULING_ADMITTED, RULING_REFUSED, RULING_WOULD_REFUSE, RULINGS };
enum { DECIDERS = DECIDER_NONE };
enum failure { FAILURE_ERROR, FAILURE_BUSY, FAILURE_TIMEOUT, FAILURES };

extern const char *const fate_names[FATES];
extern const char *const ruling_names[RULINGS];
extern const char *const decider_names[DECIDERS];
extern const char *const failure_names[FAILURES];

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
    int64_t last_request; /* so that several rates and slots count as one */
};

struct handler_stats {
    struct histogram time;
    int64_t failures[FAILURES];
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
    struct heavy *heavy; /* NULL without a status page */
};

struct stats {
    int64_t started_ms, started_wall_ms;
    int64_t fates[FATES];
    int64_t decisions[DECIDERS];
    struct histogram redis_time;
    struct second history[HISTORY_SLOTS]; /* a ring */
    struct stats_rows rows;
};

/* The state of this moment. */
struct gauges {
    int64_t in_progress, waiting, spool_bytes, memory_bytes;
    int64_t servers_down, down_ms;
};

/* These two return false if memory runs out. The rows are to be freed even then. */
bool stats_init(struct stats *stats, struct conf *conf);
bool stats_prepare(struct stats_rows *rows, struct conf *conf);
/* Takes over prepared rows, and carries the figures into them. */
void stats_adopt(struct stats *stats, struct stats_rows rows);
void stats_rows_free(struct stats_rows *rows);

/* The store has been asked, and has given its verdict. */
void stats_note_asked(struct request *request);
void stats_note_verdict(struct request *request);
void stats_note_admitted(struct request *request);
/* `limit` may be one that the rules do not have. */
void stats_note_refused(struct request *request, const struct limit *limit);
/* Any other answer of the gateway's own. */
void stats_note_status(struct request *request, int status);
/* The handler has ended. */
void stats_note_run(struct request *request);

/* stats_report.c */
struct gauges stats_gauges(const struct gateway *gateway);
/* Writes the counters as members of the object that is open. */
void stats_write_json(const struct gateway *gateway, struct json *json);

#endif
