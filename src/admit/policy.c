#include "config.h"

#include "admit/policy.h"

#include <string.h>

#include "admit/match.h"

static bool under_mount(const char *path, const char *mount)
{
    if (mount == NULL)
        return true;
    return text_starts(path, mount) && (path[strlen(mount)] == '/' || path[strlen(mount)] == '\0');
}

static const struct handler *first_handler(struct facts *facts, bool builtin_only)
{
    const struct conf *conf = facts->conf;

    for (size_t i = 0; i < conf->handler_count; i++) {
        const struct handler *handler = &conf->handlers[i];
        if ((!builtin_only || handler->kind == HANDLER_BUILTIN) &&
            under_mount(facts->paths.served, handler->mount) &&
            conditions_hold(facts, &handler->conditions, MATCH_SERVED))
            return handler;
    }
    return NULL;
}

const struct handler *policy_handler(struct facts *facts)
{
    return first_handler(facts, false);
}

const struct handler *policy_builtin(struct facts *facts)
{
    return first_handler(facts, true);
}

/* The highest of the costs that match. A discount must be earned as strictly as an exemption. */
static int64_t cost_of(struct facts *facts, const struct limit *limit)
{
    int64_t highest = -1;

    for (size_t i = 0; i < limit->cost_count; i++) {
        const struct cost *cost = &limit->costs[i];
        if (cost->units > highest &&
            match_holds(facts, cost->match,
                        cost->units < limit->cost ? MATCH_NARROWLY : MATCH_WIDELY))
            highest = cost->units;
    }
    return highest >= 0 ? highest : limit->cost;
}

/* All but the client. */
static bool start_claim(struct facts *facts, const struct limit *limit, struct claim *claim)
{
    if (!conditions_hold(facts, &limit->conditions, MATCH_WIDELY))
        return false;
    *claim = (struct claim){.limit = limit, .cost = cost_of(facts, limit)};
    if (claim->cost == 0 && limit->running == 0)
        return false;
    claim->quota = limit_quota(limit, limit->plan_count ? facts_key_for_rule(facts)->plan : NULL);
    if (claim->quota->rates.count == 0) {
        /* rate.PLAN = unlimited exempts a plan from `running` too, unless it has its own. */
        if (limit->running == 0 ||
            (claim->quota->plan != NULL && claim->quota->has_rates && claim->quota->running == 0))
            return false;
        claim->cost = 0;
    }
    return true;
}

size_t policy_claims(struct facts *facts, const struct limit *limit,
                     struct claim claims[CLIENT_NAMES_MAX])
{
    const char *names[CLIENT_NAMES_MAX];
    struct claim claim;
    const size_t count =
        start_claim(facts, limit, &claim) ? client_names(facts, &limit->per, names) : 0;

    for (size_t i = 0; i < count; i++) {
        claim.client = names[i];
        claim.is_extra = i > 0;
        claims[i] = claim;
    }
    return count;
}

static bool can_set_price(const struct limit *limit)
{
    for (size_t i = 0; i < limit->per.count; i++)
        if (limit->per.items[i].kind == SOURCE_KEY)
            return limit->count == COUNT_REQUESTS || limit_counts_status(limit, 200);
    return false;
}

struct price policy_price(struct facts *facts)
{
    const struct conf *conf = facts->conf;
    struct price price = {NULL, 1};
    int64_t longest_ms = 0;

    for (const struct limit *limit = conf->limits; limit < conf->limits + conf->limit_count;
         limit++) {
        const int64_t window_ms = can_set_price(limit) ? limit_longest_window_ms(limit) : 0;
        if (window_ms == 0 || window_ms < longest_ms ||
            !conditions_hold(facts, &limit->conditions, MATCH_WIDELY))
            continue;
        const int64_t cost = cost_of(facts, limit);
        if (window_ms > longest_ms || cost > price.cost)
            price = (struct price){limit, cost};
        longest_ms = window_ms;
    }
    return price;
}
