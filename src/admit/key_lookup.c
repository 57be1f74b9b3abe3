#include "config.h"

#include "admit/key_lookup.h"

#include <string.h>

#include "admit/facts.h"

static void add(void *context, struct span key)
{
    struct key_lookups *lookups = context;

    for (size_t i = 0; i < lookups->count; i++)
        if (span_equal(lookups->items[i].key, key))
            return;
    lookups->too_many = lookups->count == KEY_LOOKUPS_MAX;
    if (lookups->too_many)
        return;
    struct key_lookup *items =
        arena_grow(lookups->arena, lookups->items, lookups->count, sizeof *items);
    const char *copy = arena_copy(lookups->arena, key.text, key.length);
    if (items == NULL || copy == NULL)
        return;
    lookups->items = items;
    items[lookups->count].key = (struct span){copy, key.length};
    digest_whole_text(key, items[lookups->count++].digest);
}

struct key_lookups key_lookups_for(const struct conf *conf, struct vars *vars)
{
    struct key_lookups lookups = {.arena = &vars->arena};
    /* Keys are found without the address and the paths that facts_init works out. */
    struct facts facts = {.conf = conf, .vars = vars};

    facts_each_key(&facts, add, &lookups);
    return lookups;
}

void key_lookup_found(struct key_lookup *lookup, struct arena *arena,
                      const struct key_holder *holder, int64_t expires_ms)
{
    lookup->holder.name = arena_strdup(arena, holder->name);
    lookup->holder.id = arena_strdup(arena, holder->id);
    lookup->holder.plan = holder->plan != NULL ? arena_strdup(arena, holder->plan) : NULL;
    lookup->expires_ms = expires_ms;
    lookup->state = arena->failed ? KEY_UNCHECKED : KEY_FOUND;
}
