#include "config.h"

#include "admit/prospect.h"

#include <string.h>

#include "admit/client.h"
#include "admit/match.h"

struct prospect {
    struct facts facts;
    bool has_path;
    uint8_t *judged; /* what is already known of each [match] */
};

/* In order, so that the least is "and", and the greatest "or". */
enum odds { NOT_JUDGED, NEVER, SOMETIMES, ALWAYS };

static int64_t odds_of(struct prospect *prospect, const struct conditions *conditions,
                       enum stance stance);

static int64_t odds_of_any(struct prospect *prospect, const struct match_list *list,
                           enum stance stance)
{
    int64_t best = NEVER;

    for (size_t i = 0; i < list->count; i++) {
        const size_t number = (size_t)(list->items[i] - prospect->facts.conf->matches);
        uint8_t *known = &prospect->judged[number * STANCES + stance];
        if (*known == NOT_JUDGED)
            *known = (uint8_t)odds_of(prospect, &list->items[i]->conditions, stance);
        best = max64(best, *known);
    }
    return best;
}

static int64_t odds_of(struct prospect *prospect, const struct conditions *conditions,
                       enum stance stance)
{
    const enum stance opposite = stance == MATCH_NARROWLY ? MATCH_WIDELY : MATCH_NARROWLY;
    struct conditions settled = *conditions;
    const bool open = settled.methods.count > 0 || settled.params.count > 0 ||
                      settled.bodies.count > 0 || (settled.paths.count > 0 && !prospect->has_path);
    int64_t odds = open ? SOMETIMES : ALWAYS;

    settled.methods.count = settled.params.count = settled.when.count = settled.unless.count = 0;
    settled.bodies.count = 0;
    settled.site = NULL;
    if (!prospect->has_path)
        settled.paths.count = 0;
    if (!conditions_hold(&prospect->facts, &settled, stance))
        return NEVER;
    if (conditions->site != NULL)
        odds = min64(odds, odds_of(prospect, &conditions->site->conditions, stance));
    if (conditions->when.count > 0)
        odds = min64(odds, odds_of_any(prospect, &conditions->when, stance));
    return min64(odds, NEVER + ALWAYS - odds_of_any(prospect, &conditions->unless, opposite));
}

static bool is_callers_own(const struct prospect *prospect, const struct sources *per)
{
    for (size_t i = 0; i < per->count; i++)
        if (per->items[i].kind == SOURCE_PATH && !prospect->has_path)
            return false;
    return per->items[0].kind != SOURCE_ALL;
}

/* From ?path=, which may have a query of its own. NULL without one. */
static char *path_asked_about(struct facts *facts)
{
    const char *value = facts_param(facts, "path");
    char *path = NULL;

    if (value != NULL)
        path = arena_printf(&facts->vars->arena, "/%.*s", (int)strcspn(value, "?"), value);
    if (path != NULL)
        uri_normalise(path);
    return path;
}

void prospect_query(struct facts *facts, struct limit_query *query)
{
    const struct conf *conf = facts->conf;
    struct arena *arena = &facts->vars->arena;
    const char *path = path_asked_about(facts);
    struct prospect prospect = {*facts, path != NULL,
                                arena_alloc(arena, conf->match_count * STANCES + 1)};

    if (path != NULL)
        prospect.facts.paths = (struct paths){.requested = path, .served = path};
    for (size_t i = 0; prospect.judged != NULL && i < conf->limit_count; i++) {
        const struct limit *limit = &conf->limits[i];
        const struct quota *quota = limit_quota(limit, facts_key(facts)->plan);
        if (limit->mode != MODE_ENFORCE || quota->rates.count == 0 ||
            !is_callers_own(&prospect, &limit->per) ||
            odds_of(&prospect, &limit->conditions, MATCH_WIDELY) == NEVER)
            continue;
        const char *client = client_name(&prospect.facts, &limit->per);
        if (client != NULL)
            limit_query_add(query, arena, conf->redis.prefix, limit, quota, client,
                            limit->cost > 0 ? limit->cost : limit->least_cost);
    }
    limit_query_make_peek(query);
}
