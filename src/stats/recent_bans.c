#include "config.h"

#include "stats/recent_bans.h"

#include <string.h>

/* Its own entry, or else the one that ends first. */
static struct recent_ban *place_of(struct recent_bans *bans, const struct counter *counter)
{
    struct recent_ban *first = bans->items;

    for (struct recent_ban *ban = bans->items; ban < bans->items + RECENT_BANS_MAX; ban++) {
        if (strcmp(ban->client, counter->client) == 0 &&
            strcmp(ban->limit, counter->limit->name) == 0)
            return ban;
        if (ban->ends_ms < first->ends_ms)
            first = ban;
    }
    bans->unlisted_until_ms = max64(bans->unlisted_until_ms, first->ends_ms);
    snprintf(first->limit, sizeof first->limit, "%s", counter->limit->name);
    snprintf(first->client, sizeof first->client, "%s", counter->client);
    return first;
}

void recent_bans_note(struct recent_bans *bans, const struct counter *counter, int64_t now_ms)
{
    const int64_t ends_ms = now_ms + counter->result.wait_ms;

    if (strlen(counter->client) < sizeof bans->items->client)
        place_of(bans, counter)->ends_ms = ends_ms;
    else
        bans->unlisted_until_ms = max64(bans->unlisted_until_ms, ends_ms);
}

/* A ban has one key for all plans, so any quota with a rate can ask about it. */
static const struct quota *any_quota(const struct limit *limit)
{
    for (size_t i = 0; i < limit->plan_count; i++)
        if (limit->plans[i].rates.count > 0)
            return &limit->plans[i];
    return &limit->usual;
}

void recent_bans_query(const struct recent_bans *bans, const struct facts *facts, int64_t now_ms,
                       struct limit_query *query)
{
    const struct conf *conf = facts->conf;
    struct arena *arena = &facts->vars->arena;

    for (const struct recent_ban *ban = bans->items; ban < bans->items + RECENT_BANS_MAX; ban++) {
        for (size_t i = 0; ban->ends_ms > now_ms && i < conf->limit_count; i++) {
            const struct limit *limit = &conf->limits[i];
            const char *client = limit->mode == MODE_ENFORCE && strcmp(limit->name, ban->limit) == 0
                                     ? arena_strdup(arena, ban->client)
                                     : NULL;
            if (client != NULL)
                limit_query_add_ban(query, arena, conf->redis.prefix, limit, any_quota(limit),
                                    client);
        }
    }
    limit_query_make_peek(query);
}
