/* advice.h: turns what each client used into rates that are worth enforcing. No I/O.
 *
 * A client's peak is the most that it sent in one window, with windows that open as those of
 * fixed-window do. Until its first refusal the gateway counts just the same, so a client is spared
 * exactly if no peak of its is above the rate.
 *
 * The clients that stand out most by the minute, hour or day are set aside, and the rest are the
 * ordinary ones. Each rate is twice the highest ordinary peak. Who is ordinary does not depend on
 * the windows of the limit, so one more window changes no other rate. */
#ifndef STINTD_CTL_LOGS_ADVICE_H
#define STINTD_CTL_LOGS_ADVICE_H

#include "base/units.h"
#include "conf/conf.h"
#include "ctl/logs/census.h"

#define ADVICE_EVERYONE 1000000 /* shares are in millionths */
#define ADVICE_HEADROOM 2
#define ADVICE_WINDOWS_MAX (RATES_MAX + 3)

struct window {
    int64_t length_ms;
    char name[UNITS_TEXT_SIZE]; /* as after the slash of a rate */
    bool is_yardstick;          /* it helps to tell who is ordinary */
    bool in_limit;
    uint32_t *peaks; /* of all clients, in rising order */
    int64_t quota;
};

struct client_use {
    struct counted counted;
    const char *agent; /* or NULL */
    struct use {
        int64_t start_ms;
        uint32_t used, peak;
    } uses[]; /* one for each window */
};

struct advice {
    int64_t share; /* of the clients that are ordinary */
    struct window windows[ADVICE_WINDOWS_MAX];
    size_t window_count;
    struct counted **clients; /* each a client_use, the busiest first */
    size_t count;
};

static inline const struct client_use *advice_client(const struct advice *advice, size_t i)
{
    return (const struct client_use *)advice->clients[i];
}

void advice_count(const struct advice *advice, struct client_use *client, int64_t now_ms);
/* Once `clients` is set and not empty. Gives each window its peaks and quota, and takes those that
 * add nothing out of the limit. */
void advice_choose(struct advice *advice, struct arena *arena);
/* The peak that this share of the clients stays within. */
uint32_t advice_percentile(const struct advice *advice, const struct window *window, int64_t share);
bool advice_refuses(const struct advice *advice, const struct client_use *client);

#endif
