#include "config.h"

#include "store/key_name.h"

#include <string.h>

static bool is_algorithm(struct span word)
{
    for (size_t i = 0; i < ALGORITHMS; i++)
        if (span_is(word, algorithm_names[i]))
            return true;
    return false;
}

bool key_name_read(const char *prefix, const char *key, struct key_name *name)
{
    struct span kind;
    struct span window;

    if (!text_starts(key, prefix) || key[strlen(prefix)] != ':')
        return false;
    struct span rest = span_of(key + strlen(prefix) + 1);
    if (!span_next(&rest, ":", &kind) || !span_next(&rest, ":", &name->limit))
        return false;
    name->is_ban = span_is(kind, "ban");
    if (!name->is_ban && !(is_algorithm(kind) && span_next(&rest, ":", &window)))
        return false;
    if (rest.length < 3 || rest.text[0] != '{' || rest.text[rest.length - 1] != '}')
        return false;
    name->client = (struct span){rest.text + 1, rest.length - 2};
    return true;
}

struct limit_query key_name_counters(const struct conf *conf, struct arena *arena, const char *key,
                                     const char *plan)
{
    struct limit_query all = {0};
    struct key_name name;
    size_t kept = 0;

    if (!key_name_read(conf->redis.prefix, key, &name))
        return all;
    const char *client = arena_copy(arena, name.client.text, name.client.length);
    for (size_t i = 0; client != NULL && i < conf->limit_count; i++) {
        const struct limit *limit = &conf->limits[i];
        if (!span_is(name.limit, limit->name))
            continue;
        const struct quota *first = limit_quota(limit, plan);
        for (size_t p = 0; p < limit->plan_count + 2; p++) {
            const struct quota *quota = p == 0   ? first
                                        : p == 1 ? &limit->usual
                                                 : &limit->plans[p - 2];
            if ((p == 0 || quota != first) && quota->rates.count > 0)
                limit_query_add(&all, arena, conf->redis.prefix, limit, quota, client,
                                max64(limit->least_cost, 1));
        }
    }
    for (size_t i = 0; !arena->failed && i < all.count; i++)
        if (strcmp(all.counters[i].key, key) == 0)
            all.counters[kept++] = all.counters[i];
    all.count = kept;
    limit_query_make_peek(&all);
    return all;
}

char *key_name_of_warning(struct arena *arena, const char *prefix, const char *key)
{
    return arena_join(arena, prefix, ":warned", key + strlen(prefix), JOIN_END);
}
