/* fixed_window.c: a count that is dropped when its window ends. `extra` is 1 for align = clock.
 * `previous` is the units granted in this window. */
#include "config.h"

#include "base/clock.h"
#include "base/compat.h"
#include "store/algorithm.h"

static int64_t days_left_in_month(int64_t day)
{
    struct tm parts;
    const int left_of_32 = 32 - compat_gmtime(day * 86400, &parts)->tm_mday;

    /* The 32nd lies in the next month, as many days into it as this one is short. */
    return left_of_32 + 1 - compat_gmtime((day + left_of_32) * 86400, &parts)->tm_mday;
}

static int64_t span_from(const struct counter *counter, int64_t now_ms)
{
    const int64_t window_ms = counter->rate->window_ms;

    if (window_ms == WINDOW_MONTH)
        return days_left_in_month(now_ms / DAY_MS) * DAY_MS - now_ms % DAY_MS;
    return counter->extra ? window_ms - now_ms % window_ms : window_ms;
}

static struct limit_result read_tally(const struct tally *tally, const struct counter *counter,
                                      int64_t now_ms)
{
    const int64_t quota = counter->rate->quota + tally->previous;

    if (tally->expires_ms <= now_ms)
        return (struct limit_result){.remaining = counter->rate->quota};
    const int64_t reset_ms = min64(tally->expires_ms - now_ms, span_from(counter, now_ms));
    return (struct limit_result){.wait_ms = tally->used + counter->cost > quota ? reset_ms : 0,
                                 .remaining = max64(quota - tally->used, 0),
                                 .reset_ms = reset_ms,
                                 .granted = tally->previous};
}

static void open_window(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    if (tally->expires_ms <= now_ms) {
        tally->used = tally->previous = 0;
        tally->expires_ms = now_ms + span_from(counter, now_ms);
    }
}

static bool charge(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    open_window(tally, counter, now_ms);
    tally->used += counter->cost;
    return true;
}

static struct balance grant(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    if (counter->cost == 0 && tally->expires_ms <= now_ms)
        return (struct balance){0, 0, 0};
    open_window(tally, counter, now_ms);
    tally->previous += counter->cost;
    return (struct balance){tally->used, tally->previous, counter->cost};
}

const struct algorithm_ops fixed_window = {read_tally, charge, grant};
