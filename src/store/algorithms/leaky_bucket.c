/* leaky_bucket.c: the level is the work ahead of a new request, whose turn comes when that has
 * drained. `extra` is the highest level at which one may still join. */
#include "config.h"

#include "store/algorithm.h"

static struct limit_result read_tally(const struct tally *tally, const struct counter *counter,
                                      int64_t now_ms)
{
    const struct rate *rate = counter->rate;
    const int64_t level = bucket_level(tally, counter, now_ms);
    const int64_t spare = counter->extra - level;
    const int64_t drained_ms = divide_up(level, rate->quota);

    if (spare < 0)
        return (struct limit_result){.wait_ms = divide_up(-spare, rate->quota),
                                     .reset_ms = drained_ms};
    return (struct limit_result){.remaining = min64(spare / rate->window_ms + 1, rate->quota),
                                 .reset_ms = drained_ms,
                                 .delay_ms = drained_ms};
}

const struct algorithm_ops leaky_bucket = {read_tally, bucket_charge, bucket_grant};
