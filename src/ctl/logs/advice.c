#include "config.h"

#include "ctl/logs/advice.h"

#include <stdlib.h>

#include "ctl/ctl.h"

struct client_excess {
    double excess; /* its highest peak, as a multiple of that window's percentile */
    size_t client;
};

void advice_count(const struct advice *advice, struct client_use *client, int64_t now_ms)
{
    for (size_t w = 0; w < advice->window_count; w++) {
        struct use *use = &client->uses[w];
        if (use->used == 0 || now_ms < use->start_ms ||
            now_ms >= use->start_ms + advice->windows[w].length_ms)
            *use = (struct use){now_ms, 0, use->peak};
        if (++use->used > use->peak)
            use->peak = use->used;
    }
}

/* How many clients make up at least that share. */
static size_t clients_in(const struct advice *advice, int64_t share)
{
    return (size_t)divide_up((int64_t)advice->count * share, ADVICE_EVERYONE);
}

uint32_t advice_percentile(const struct advice *advice, const struct window *window, int64_t share)
{
    return window->peaks[clients_in(advice, share) - 1];
}

static int by_size(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_peaks(struct advice *advice, struct arena *arena)
{
    for (size_t w = 0; w < advice->window_count; w++) {
        uint32_t *peaks = ctl_must(arena_alloc(arena, advice->count * sizeof *peaks));
        for (size_t i = 0; i < advice->count; i++)
            peaks[i] = advice_client(advice, i)->uses[w].peak;
        qsort(peaks, advice->count, sizeof *peaks, by_size);
        advice->windows[w].peaks = peaks;
    }
}

/* Of two that stand out alike, the busier comes last. */
static int by_excess(const void *left, const void *right)
{
    const struct client_excess *a = left;
    const struct client_excess *b = right;

    if (a->excess < b->excess || a->excess > b->excess)
        return a->excess < b->excess ? -1 : 1;
    return (a->client < b->client) - (a->client > b->client);
}

static void set_quotas(struct advice *advice)
{
    struct client_excess *excesses = ctl_must(calloc(advice->count, sizeof *excesses));

    for (size_t w = 0; w < advice->window_count; w++) {
        const double usual = advice_percentile(advice, &advice->windows[w], advice->share);
        for (size_t i = 0; advice->windows[w].is_yardstick && i < advice->count; i++) {
            const double excess = advice_client(advice, i)->uses[w].peak / usual;
            if (excess > excesses[i].excess)
                excesses[i] = (struct client_excess){excess, i};
        }
    }
    qsort(excesses, advice->count, sizeof *excesses, by_excess);
    for (size_t i = 0; i < clients_in(advice, advice->share); i++) {
        const struct use *uses = advice_client(advice, excesses[i].client)->uses;
        for (size_t w = 0; w < advice->window_count; w++)
            advice->windows[w].quota =
                max64(advice->windows[w].quota, ADVICE_HEADROOM * (int64_t)uses[w].peak);
    }
    free(excesses);
}

/* 40/hour adds nothing to 40/day, and 600/hour nothing to 10/min. */
static bool adds_nothing_to(const struct window *window, const struct window *other)
{
    return window->quota >= other->quota * divide_up(window->length_ms, other->length_ms);
}

void advice_choose(struct advice *advice, struct arena *arena)
{
    struct window *const end = advice->windows + advice->window_count;

    sort_peaks(advice, arena);
    set_quotas(advice);
    for (struct window *window = advice->windows; window < end; window++)
        for (const struct window *other = advice->windows; other < end; other++)
            if (other != window && other->in_limit && adds_nothing_to(window, other))
                window->in_limit = false;
}

bool advice_refuses(const struct advice *advice, const struct client_use *client)
{
    for (size_t w = 0; w < advice->window_count; w++)
        if (advice->windows[w].in_limit && client->uses[w].peak > advice->windows[w].quota)
            return true;
    return false;
}
