/* sliding_counter.c: this clock window's count, plus the share of the last one's that a sliding
 * window would still cover. `stamp_ms` is where this window starts. */
#include "config.h"

#include "store/algorithm.h"

static struct tally rolled(const struct tally *tally, int64_t window_ms, int64_t now_ms)
{
    struct tally now = *tally;

    now.stamp_ms = now_ms - now_ms % window_ms;
    if (tally->stamp_ms < now.stamp_ms) {
        now.previous = tally->stamp_ms == now.stamp_ms - window_ms ? tally->used : 0;
        now.used = 0;
    }
    return now;
}

static struct limit_result read_tally(const struct tally *tally, const struct counter *counter,
                                      int64_t now_ms)
{
    const int64_t quota = counter->rate->quota;
    const int64_t window_ms = counter->rate->window_ms;
    const struct tally now = rolled(tally, window_ms, now_ms);
    const int64_t left_ms = now.stamp_ms + window_ms - now_ms;
    const int64_t spare = quota - now.used - counter->cost;
    struct limit_result result = {
        .remaining = max64(quota - now.used - divide_up(now.previous * left_ms, window_ms), 0)};

    if (now.used > 0 || now.previous > 0)
        result.reset_ms = left_ms + (now.used > 0 ? window_ms : 0);
    if (spare < 0 && now.used > 0)
        result.wait_ms = left_ms + window_ms - (quota - counter->cost) * window_ms / now.used;
    else if (now.previous > 0 && now.previous * left_ms > spare * window_ms)
        result.wait_ms = left_ms - spare * window_ms / now.previous;
    return result;
}

static bool charge(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    *tally = rolled(tally, counter->rate->window_ms, now_ms);
    tally->used += counter->cost;
    return true;
}

/* Takes from this window's count first, and then from the last one's share. */
static struct balance grant(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const int64_t window_ms = counter->rate->window_ms;

    *tally = rolled(tally, window_ms, now_ms);
    const int64_t left_ms = tally->stamp_ms + window_ms - now_ms;
    const int64_t used = tally->used + divide_up(tally->previous * left_ms, window_ms);
    const int64_t given = min64(counter->cost, used);
    if (given > tally->used)
        tally->previous = (used - given) * window_ms / left_ms;
    tally->used -= min64(given, tally->used);
    return (struct balance){used - given, 0, given};
}

const struct algorithm_ops sliding_counter = {read_tally, charge, grant};
