#include "config.h"

#include "store/deny_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/table.h"

#define ENTRIES_MAX ((size_t)16384)
/* A costlier request may have longer to wait, so each cost has a refusal of its own. */
#define COSTS_PER_KEY 4
#define ASK_EVERY_MS SECOND_MS

struct refusal {
    int64_t cost, until_ms;
};

struct entry {
    struct table_entry in_table;
    struct list in_order;
    int64_t quota, extra;
    struct limit_result result; /* the latest, */
    int64_t read_ms;            /* and when it came */
    int64_t asked_ms;
    int64_t inexact_ms; /* until then, a new cost is told the wait of a lower one */
    struct refusal refusals[COSTS_PER_KEY];
    char key[];
};

struct deny_cache {
    struct table table;
    struct list order; /* the least recently used comes first */
};

struct deny_cache *deny_cache_new(void)
{
    struct deny_cache *cache = malloc(sizeof *cache);

    if (cache != NULL && table_init(&cache->table, ENTRIES_MAX)) {
        list_init(&cache->order);
        return cache;
    }
    free(cache);
    return NULL;
}

static struct entry *entry_at(struct list *member)
{
    return CONTAINER_OF(member, struct entry, in_order);
}

static void forget(struct deny_cache *cache, struct entry *entry)
{
    table_remove(&cache->table, &entry->in_table);
    list_remove(&entry->in_order);
    free(entry);
}

void deny_cache_free(struct deny_cache *cache)
{
    if (cache == NULL)
        return;
    LIST_EACH (at, &cache->order)
        forget(cache, entry_at(at));
    table_free(&cache->table);
    free(cache);
}

/* What was learnt under another quota says nothing about this one. */
static struct entry *find(struct deny_cache *cache, const struct counter *counter)
{
    struct entry *entry = (struct entry *)table_find(&cache->table, counter->key);

    if (entry == NULL || (entry->quota == counter->rate->quota && entry->extra == counter->extra))
        return entry;
    forget(cache, entry);
    return NULL;
}

/* Of the refusals that have not ended, the one nearest to this cost from below; or NULL. */
static const struct refusal *refusal_for(const struct entry *entry, int64_t cost, int64_t now_ms)
{
    const struct refusal *best = NULL;

    for (size_t i = 0; i < COSTS_PER_KEY; i++) {
        const struct refusal *refusal = &entry->refusals[i];
        if (refusal->cost <= cost && refusal->until_ms > now_ms &&
            (best == NULL || refusal->cost > best->cost))
            best = refusal;
    }
    return best;
}

static struct entry *add(struct deny_cache *cache, const struct counter *counter)
{
    const size_t size = strlen(counter->key) + 1;

    if (cache->table.count == ENTRIES_MAX)
        forget(cache, entry_at(cache->order.next));
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (entry != NULL) {
        entry->quota = counter->rate->quota;
        entry->extra = counter->extra;
        table_add(&cache->table, &entry->in_table, memcpy(entry->key, counter->key, size));
        list_append(&cache->order, &entry->in_order);
    }
    return entry;
}

static void remember(struct entry *entry, const struct counter *counter, int64_t now_ms)
{
    struct refusal *place = entry->refusals;

    for (struct refusal *at = entry->refusals; at < entry->refusals + COSTS_PER_KEY; at++) {
        if (at->cost <= counter->result.remaining)
            *at = (struct refusal){0, 0};
        if (place->cost != counter->cost &&
            (at->cost == counter->cost || at->until_ms < place->until_ms))
            place = at;
    }
    *place = (struct refusal){counter->cost, now_ms + counter->result.wait_ms};
    entry->result = counter->result;
    entry->read_ms = entry->asked_ms = now_ms;
}

void deny_cache_note(struct deny_cache *cache, const struct limit_query *query, int64_t now_ms)
{
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        const bool refused = counter->result.wait_ms > 0 && counter->limit->mode == MODE_ENFORCE;
        struct entry *entry = counter->action != ACTION_FORCE ? find(cache, counter) : NULL;
        if (refused && entry == NULL)
            entry = add(cache, counter);
        if (entry != NULL && refused)
            remember(entry, counter, now_ms);
        else if (entry != NULL)
            forget(cache, entry);
    }
    /* Drop one entry that has ended, so that the table empties when nobody is refused. */
    if (!list_empty(&cache->order) &&
        refusal_for(entry_at(cache->order.next), INT64_MAX, now_ms) == NULL)
        forget(cache, entry_at(cache->order.next));
}

static struct limit_result result_now(const struct entry *entry, const struct refusal *refusal,
                                      int64_t now_ms)
{
    const int64_t age_ms = now_ms - entry->read_ms;

    return (struct limit_result){.now_ms = entry->result.now_ms + age_ms,
                                 .wait_ms = refusal->until_ms - now_ms,
                                 .remaining = entry->result.remaining,
                                 .reset_ms = max64(entry->result.reset_ms - age_ms, 0)};
}

bool deny_cache_refuses(struct deny_cache *cache, struct limit_query *query, bool can_be_asked,
                        int64_t now_ms)
{
    bool known = false;
    bool ask = false;

    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        struct entry *entry =
            counter->limit->mode == MODE_ENFORCE && counter->action != ACTION_FORCE
                ? find(cache, counter)
                : NULL;
        const struct refusal *refusal =
            entry != NULL ? refusal_for(entry, counter->cost, now_ms) : NULL;
        counter->result = (struct limit_result){0};
        if (refusal == NULL)
            continue;
        known = true;
        counter->result = result_now(entry, refusal, now_ms);
        list_remove(&entry->in_order);
        list_append(&cache->order, &entry->in_order);

        const bool new_wait = refusal->cost != counter->cost && entry->inexact_ms <= now_ms;
        if (can_be_asked && (new_wait || now_ms - entry->asked_ms >= ASK_EVERY_MS)) {
            ask = true;
            entry->asked_ms = now_ms;
            if (new_wait)
                entry->inexact_ms = now_ms + ASK_EVERY_MS;
        }
    }
    return known && !ask;
}
