/* token_bucket.c: the level is the tokens used. `extra` is how many the bucket holds. */
#include "config.h"

#include "store/algorithm.h"

int64_t bucket_level(const struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const int64_t quota = counter->rate->quota;
    const int64_t elapsed_ms = max64(now_ms - tally->stamp_ms, 0);

    return elapsed_ms > tally->used / quota ? 0 : tally->used - elapsed_ms * quota;
}

bool bucket_charge(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    tally->used = bucket_level(tally, counter, now_ms) + counter->cost * counter->rate->window_ms;
    tally->stamp_ms = now_ms;
    return true;
}

struct balance bucket_grant(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const int64_t level = bucket_level(tally, counter, now_ms);
    const int64_t used = divide_up(level, counter->rate->window_ms);
    const int64_t given = min64(counter->cost, used);

    tally->used = max64(level - given * counter->rate->window_ms, 0);
    tally->stamp_ms = now_ms;
    return (struct balance){used - given, 0, given};
}

static struct limit_result read_tally(const struct tally *tally, const struct counter *counter,
                                      int64_t now_ms)
{
    const struct rate *rate = counter->rate;
    const int64_t level = bucket_level(tally, counter, now_ms);
    const int64_t spare = counter->extra * rate->window_ms - level;

    return (struct limit_result){
        .wait_ms = divide_up(max64(counter->cost * rate->window_ms - spare, 0), rate->quota),
        .remaining = max64(spare, 0) / rate->window_ms,
        .reset_ms = divide_up(level, rate->quota)};
}

const struct algorithm_ops token_bucket = {read_tally, bucket_charge, bucket_grant};
