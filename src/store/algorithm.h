/* algorithm.h: the algorithms in C, and the steps of a decision on them. Each file in algorithms/
 * has a twin in lua/, and a property test holds the two to the same answers. */
#ifndef STINTD_STORE_ALGORITHM_H
#define STINTD_STORE_ALGORITHM_H

#include "admit/limit_query.h"

/* What one key holds. All zero while it has never been charged. */
struct tally {
    int64_t expires_ms;       /* when the quota is whole again */
    int64_t refused_until_ms; /* or 0. A full store forgets such a client last */
    int64_t used, previous, stamp_ms;
    void *more; /* `used` times, or NULL. From malloc; the store frees it */
    size_t more_size;
};

struct algorithm_ops {
    /* Fills in all of the result but its time. */
    struct limit_result (*read)(const struct tally *, const struct counter *, int64_t now_ms);
    /* False if memory runs out; the tally is then as it was. */
    bool (*charge)(struct tally *, const struct counter *, int64_t now_ms);
    /* Gives it `cost` more units, as far as it can. The twins are in lua/grant.lua. */
    struct balance (*grant)(struct tally *, const struct counter *, int64_t now_ms);
};

extern const struct algorithm_ops fixed_window, sliding_log, sliding_counter, token_bucket,
    leaky_bucket;

/* A store decides in two passes. First each counter gets its result from this. `tally` may be NULL.
 */
struct limit_result tally_read(const struct tally *tally, const struct counter *counter,
                               int64_t now_ms);
/* Then it asks this about each; `refused` says whether an enforced counter is over. One that is not
 * charged loses its delay. */
bool counter_is_charged(const struct limit_query *query, struct counter *counter, bool refused);
/* Unless it is a peek, this then brings the tally and the result up to date. A tally whose result
 * has no `reset_ms` left is to be deleted. */
void tally_update(struct tally *tally, struct counter *counter, bool charged, int64_t now_ms);
/* After the clock was set back: dates what lies in the future to now, since a client would
 * otherwise be refused until the clock had caught up. */
void tally_rewind(struct tally *tally, int64_t now_ms);

/* The two buckets share one state: a level, in 1/window of a unit, that falls by the quota each
 * millisecond. So there is nothing to round, and nothing drifts. */
int64_t bucket_level(const struct tally *tally, const struct counter *counter, int64_t now_ms);
bool bucket_charge(struct tally *tally, const struct counter *counter, int64_t now_ms);
struct balance bucket_grant(struct tally *tally, const struct counter *counter, int64_t now_ms);

#endif
