/* algorithm.h: what an algorithm gives the memory store. Each file in algorithms/ has a twin in
 * lua/, and a property test holds the two to the same answers. */
#ifndef STINTD_STORE_ALGORITHM_H
#define STINTD_STORE_ALGORITHM_H

#include "admit/limit_query.h"

/* What one key holds. All zero while it has never been charged. */
struct tally {
    int64_t expires_ms; /* the store's to set: when the quota is whole again */
    int64_t used, previous, stamp_ms;
    void *more; /* `used` times, or NULL. From malloc; the store frees it */
    size_t more_size;
};

struct algorithm_ops {

    /* Fills in all of the reading but its time. */
    struct limit_result (*read)(const struct tally *, const struct counter *, int64_t now_ms);
    /* False if memory runs out; the tally is then as it was. */
    bool (*charge)(struct tally *, const struct counter *, int64_t now_ms);
};

extern const struct algorithm_ops fixed_window, sliding_log, sliding_counter, token_bucket,
    leaky_bucket;

static inline const struct algorithm_ops *algorithm_of(const struct limit *limit)
{
    static const struct algorithm_ops *const all[] = {
        &fixed_window, &sliding_log, &sliding_counter, &token_bucket, &leaky_bucket,
    };
    return all[limit->algorithm];
}

/* The two buckets share one state: a level, in 1/window of a unit, that falls by the quota each
 * millisecond. So there is nothing to round, and nothing drifts. */
int64_t bucket_level(const struct tally *tally, const struct counter *counter, int64_t now_ms);
bool bucket_charge(struct tally *tally, const struct counter *counter, int64_t now_ms);

#endif
