/* sliding_log.c: the time of each unit admitted, oldest first. `used` is how many there are. */
#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "store/algorithm.h"

static int64_t count_until(const struct tally *tally, int64_t time_ms)
{
    const int64_t *times = tally->more;
    int64_t low = 0;
    int64_t high = tally->used;

    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (times[middle] <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct limit_result read_tally(const struct tally *tally, const struct counter *counter,
                                      int64_t now_ms)
{
    const int64_t *times = tally->more;
    const int64_t quota = counter->rate->quota;
    const int64_t start_ms = now_ms - counter->rate->window_ms;
    const int64_t live = tally->used - count_until(tally, start_ms);
    struct limit_result result = {.remaining = max64(quota - live, 0)};

    if (live == 0)
        return result;
    result.reset_ms = times[tally->used - 1] - start_ms;
    if (live + counter->cost > quota)
        result.wait_ms = times[tally->used - (quota - counter->cost) - 1] - start_ms;
    return result;
}

static bool make_room(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const int64_t stale = count_until(tally, now_ms - counter->rate->window_ms);
    const int64_t live = tally->used - stale;
    /* Half as much again, so that entries are moved once in a while and not every time. */
    const size_t size = (size_t)(live + counter->cost + live / 2) * sizeof(int64_t);
    int64_t *times = malloc(size);

    if (times == NULL)
        return false;
    if (live > 0)
        memcpy(times, (int64_t *)tally->more + stale, (size_t)live * sizeof *times);
    free(tally->more);
    tally->more = times;
    tally->more_size = size;
    tally->used = live;
    return true;
}

static bool charge(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const size_t needed = (size_t)(tally->used + counter->cost) * sizeof(int64_t);

    if (needed > tally->more_size && !make_room(tally, counter, now_ms))
        return false;
    int64_t *times = tally->more;
    const int64_t at = count_until(tally, now_ms); /* the end, unless the clock stepped back */
    memmove(times + at + counter->cost, times + at, (size_t)(tally->used - at) * sizeof *times);
    for (int64_t i = 0; i < counter->cost; i++)
        times[at + i] = now_ms;
    tally->used += counter->cost;
    return true;
}

/* Forgets the oldest units that still count. */
static struct balance grant(struct tally *tally, const struct counter *counter, int64_t now_ms)
{
    const int64_t stale = count_until(tally, now_ms - counter->rate->window_ms);
    const int64_t given = min64(counter->cost, tally->used - stale);
    int64_t *times = tally->more;

    tally->used -= stale + given;
    if (tally->used > 0)
        memmove(times, times + stale + given, (size_t)tally->used * sizeof *times);
    return (struct balance){tally->used, 0, given};
}

const struct algorithm_ops sliding_log = {read_tally, charge, grant};
