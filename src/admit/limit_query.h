/* limit_query.h: the question that every store answers: may this request charge these counters?
 * All are checked, then all are charged or none. A limit in watch mode stops only its own counters.
 */
#ifndef STINTD_ADMIT_LIMIT_QUERY_H
#define STINTD_ADMIT_LIMIT_QUERY_H

#include "conf/conf.h"

struct limit_result {
    int64_t now_ms;    /* by the clock of the store that decided; 0 if none did */
    int64_t wait_ms;   /* until this cost would fit; 0 if it does */
    int64_t remaining; /* after the charge, if there was one */
    int64_t reset_ms;  /* until the quota is whole again */
    int64_t delay_ms;  /* until this request's turn, in a leaky bucket */
    int64_t granted;   /* beyond the quota, in this window; only a peek is sure to tell it */
};

enum action {
    ACTION_CHARGE, /* if every counter has room */
    ACTION_CHECK,  /* it must have room, but is not charged */
    ACTION_FORCE,  /* charged, with room or without; its wait is 0 */
    ACTION_GRANT,  /* given `cost` more units, which may be 0; this fills in `balance` */
    ACTION_PEEK    /* only read. It is for all of a query or none: see limit_query_make_peek */
};

/* What a counter really holds, which `remaining` does not show past the quota. */
struct balance {
    int64_t used;
    int64_t granted; /* beyond the quota, in this window */
    int64_t given;   /* just now */
};

/* One rate of one limit, or its ban, for one client. */
struct counter {
    const char *key;
    const char *client;
    const struct limit *limit;
    const struct rate *rate;
    int64_t cost;
    int64_t extra; /* aligned or not; a bucket's burst; the size of a leaky bucket's queue */
    enum action action;
    bool is_ban, ban_begins; /* the latter: with this request */
    bool logged_in;          /* the answer sets its limit's `login_cookie` */
    struct limit_result result;
    struct balance *balance; /* stintctl's, or NULL */
};

enum verdict { VERDICT_PENDING, VERDICT_PASS, VERDICT_REFUSE, VERDICT_UNAVAILABLE };

/* Where a verdict came from. */
enum decider {
    DECIDER_REDIS,
    DECIDER_MEMORY,
    DECIDER_FILE,
    DECIDER_REMEMBERED, /* the deny cache */
    DECIDER_FALLBACK,   /* memory, while the shared store is down */
    DECIDER_NONE        /* nothing was counted */
};

/* A zeroed struct has no counters. */
struct limit_query {
    struct counter *counters;
    size_t count;
    enum verdict verdict;
    enum decider decided_by;
};

/* Adds a counter for each rate of the quota, and one for the ban. A failure shows in
 * `arena->failed`. */
void limit_query_add(struct limit_query *query, struct arena *arena, const char *prefix,
                     const struct limit *limit, const struct quota *quota, const char *client,
                     int64_t cost);
/* Only the check of its ban, if it has one. */
void limit_query_add_ban(struct limit_query *query, struct arena *arena, const char *prefix,
                         const struct limit *limit, const struct quota *quota, const char *client);
/* After the last limit_query_add. A store then gives the results and the verdict as they stand, and
 * changes nothing: no charge, TTL, ban or remembered refusal. */
void limit_query_make_peek(struct limit_query *query);
bool limit_query_is_peek(const struct limit_query *query);
/* What to charge afterwards, for the limits of `asked` that count statuses or time. */
void limit_query_for_status(struct limit_query *charge, const struct limit_query *asked,
                            struct arena *arena, int status);
void limit_query_for_time(struct limit_query *charge, const struct limit_query *asked,
                          struct arena *arena, int64_t elapsed_ms);
/* The enforced counters of `count = status`, to check again after a wait. */
void limit_query_for_recheck(struct limit_query *check, const struct limit_query *asked,
                             struct arena *arena);
/* Brings the results of `asked` up to date with such a charge. */
void limit_query_take_readings(struct limit_query *asked, const struct limit_query *charge);
/* Whether the results call for a ban that has not begun. If so, have the same store decide `ban`,
 * and then pass it to limit_query_ban_started, even if the store failed. */
bool limit_query_next_ban(struct limit_query *query, struct limit_query *ban);
void limit_query_ban_started(struct limit_query *ban);
/* For a peek: changes the results as those bans would. */
void limit_query_foresee_bans(struct limit_query *query);
/* Of the counters in that mode which are over, the one with the longest wait; or NULL. */
const struct counter *limit_query_worst(const struct limit_query *query, enum mode mode);
/* Whether the counter's limit only watches, and would have refused. It then charges nothing. */
bool limit_query_would_refuse(const struct limit_query *query, const struct counter *counter);
/* Gives the verdict that the results imply. */
void limit_query_conclude(struct limit_query *query, enum decider decided_by);
/* How much the counter holds when it is whole. */
int64_t counter_capacity(const struct counter *counter);

#endif
