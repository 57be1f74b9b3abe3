#include "config.h"

#include "store/keys/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "store/keys/filter.h"

#define CACHED_MAX ((size_t)100000)
/* In case a writer left the version alone. */
#define KEEP_MS MINUTE_MS
/* A change is to be felt within two seconds. */
#define POLL_EVERY_MS 800
#define STALE_AFTER_MS 1500
#define QUIET_AFTER_MS (10 * SECOND_MS)
/* More than ten unknown keys a second, after a burst of 100, are a flood. */
#define MISS_COSTS_MS 100
#define MISS_BURST_MS (10 * SECOND_MS)
#define FLOOD_CALL_EVERY_MS 10

struct cached_key {
    struct table_entry entry;
    struct list by_use;
    int64_t epoch, read_ms, expires_ms;
    struct key_holder holder; /* with no name if its record is broken */
    char texts[];
};

struct key_cache {
    struct task task;
    struct store *store;
    struct key_tables tables;
    int64_t database;
    struct table keys;
    struct list by_use; /* the least recently used comes first */
    struct key_filter filter;

    char version[64];
    int64_t key_count;
    int64_t epoch;      /* grows when either of those two changes */
    int64_t checked_ms; /* when the last call that told them was sent */
    bool lost;          /* Redis had keys, and now has no trace of any */
    int64_t wanted_ms, misses_drain_ms;

    /* Waits: with a cached key to check again, with unknown keys only, and in the call. */
    struct list rechecks, strangers, asking;
    struct key_query query;
    bool calling, call_is_void;
    int64_t called_ms, asked;
};

static struct cached_key *find(const struct key_cache *cache, const char *digest)
{
    return (struct cached_key *)table_find(&cache->keys, digest);
}

static void forget(struct key_cache *cache, struct cached_key *key)
{
    table_remove(&cache->keys, &key->entry);
    list_remove(&key->by_use);
    free(key);
}

static void forget_all(struct key_cache *cache)
{
    LIST_EACH (at, &cache->by_use)
        forget(cache, CONTAINER_OF(at, struct cached_key, by_use));
}

static const char *append(char **to, const char *text)
{
    const char *copy = text != NULL ? memcpy(*to, text, strlen(text) + 1) : NULL;

    *to += span_of(text).length + 1;
    return copy;
}

static bool remember(struct key_cache *cache, const char *digest, const struct key_record *record)
{
    const bool good = record->state == RECORD_GOOD;
    const struct key_holder holder = good ? record->holder : (struct key_holder){NULL, NULL, NULL};
    struct cached_key *key =
        malloc(sizeof *key + DIGEST_WHOLE_TEXT_SIZE + span_of(holder.name).length +
               span_of(holder.id).length + span_of(holder.plan).length + 3);

    if (key == NULL)
        return false;
    struct cached_key *old = find(cache, digest);
    if (old != NULL || cache->keys.count == CACHED_MAX)
        forget(cache,
               old != NULL ? old : CONTAINER_OF(cache->by_use.next, struct cached_key, by_use));
    char *to = key->texts;
    table_add(&cache->keys, &key->entry, append(&to, digest));
    list_append(&cache->by_use, &key->by_use);
    key->holder.name = append(&to, holder.name);
    key->holder.id = append(&to, holder.id);
    key->holder.plan = append(&to, holder.plan);
    key->expires_ms = good ? record->expires_ms : 0;
    key->epoch = cache->epoch;
    key->read_ms = cache->called_ms;
    return true;
}

static void take_version(struct key_query *query, const char *version, int64_t key_count)
{
    struct key_cache *cache = CONTAINER_OF(query, struct key_cache, query);
    const bool was_lost = cache->lost;

    if (cache->call_is_void)
        return;
    /* Removing the last key leaves the version, so this is a Redis that restarted empty. */
    cache->lost = *version == '\0' && key_count == 0 && *cache->version != '\0';
    if (cache->lost && !was_lost)
        log_error("event=keys_lost key=%s cause=\"Redis no longer has the API keys, so only those "
                  "in use work; restore or import them, and turn on appendonly\"",
                  cache->tables.digests);
    cache->call_is_void = cache->lost;
    if (cache->lost)
        return;
    cache->epoch += was_lost || key_count != cache->key_count ||
                    strncmp(version, cache->version, sizeof cache->version - 1) != 0;
    snprintf(cache->version, sizeof cache->version, "%s", version);
    cache->key_count = key_count;
    cache->checked_ms = cache->called_ms;
}

static void take_record(struct key_query *query, const char *digest,
                        const struct key_record *record)
{
    struct key_cache *cache = CONTAINER_OF(query, struct key_cache, query);
    struct cached_key *old = find(cache, digest);

    if (cache->call_is_void)
        return;
    if (record->state == RECORD_BROKEN)
        log_fault("event=keys_unread key=%s cause=\"the record of %.16s is not EXPIRES NAME, or "
                  "its plan is not a plain word\"",
                  cache->tables.digests, digest);
    if (record->state != RECORD_ABSENT)
        cache->call_is_void = !remember(cache, digest, record);
    else if (old != NULL)
        forget(cache, old);
}

static bool is_flooded(const struct key_cache *cache, int64_t now_ms)
{
    return cache->misses_drain_ms > now_ms + MISS_BURST_MS;
}

static bool is_checked(const struct key_cache *cache, int64_t now_ms)
{
    return now_ms < cache->checked_ms + STALE_AFTER_MS;
}

/* A leaky bucket, which is full a second's worth above the burst. */
static void note_miss(struct key_cache *cache, int64_t now_ms)
{
    cache->misses_drain_ms = min64(max64(cache->misses_drain_ms, now_ms) + MISS_COSTS_MS,
                                   now_ms + MISS_BURST_MS + SECOND_MS);
    if (is_flooded(cache, now_ms) && is_checked(cache, now_ms))
        key_filter_want(&cache->filter, &cache->tables, cache->epoch, cache->key_count);
}

static void answer(struct key_cache *cache, struct cached_key *key, struct key_lookup *lookup,
                   struct arena *arena)
{
    list_remove(&key->by_use);
    list_append(&cache->by_use, &key->by_use);
    if (key->holder.name != NULL)
        key_lookup_found(lookup, arena, &key->holder, key->expires_ms);
}

/* Answers what needs no call. Returns the queue for the rest, or NULL if nothing is left. */
static struct list *answer_at_once(struct key_cache *cache, struct key_lookups *lookups,
                                   int64_t now_ms)
{
    const bool checked = is_checked(cache, now_ms);
    struct list *queue = NULL;

    for (struct key_lookup *at = lookups->items; at < lookups->items + lookups->count; at++) {
        struct cached_key *key = find(cache, at->digest);
        if (key != NULL && checked && key->epoch == cache->epoch &&
            now_ms < key->read_ms + KEEP_MS) {
            answer(cache, key, at, lookups->arena);
        } else if (key != NULL) {
            queue = &cache->rechecks;
        } else if (checked && key_filter_excludes(&cache->filter, cache->epoch, at->digest)) {
            at->state = KEY_ABSENT;
            note_miss(cache, now_ms);
        } else if (queue == NULL) {
            queue = &cache->strangers;
        }
    }
    return queue;
}

static void end_call(struct key_cache *cache, int64_t now_ms)
{
    const struct operation *operation = &cache->query.operation;
    const bool answered = operation->outcome == STORE_DONE && !cache->call_is_void;

    cache->calling = false;
    if (operation->outcome == STORE_REJECTED)
        log_fault("event=keys_unread key=%s cause=\"%s\"", cache->tables.digests, operation->cause);
    while (!list_empty(&cache->asking)) {
        struct key_wait *wait = CONTAINER_OF(list_shift(&cache->asking), struct key_wait, in_queue);
        for (size_t i = 0; i < wait->lookups.count; i++) {
            struct key_lookup *lookup = &wait->lookups.items[i];
            struct cached_key *key = find(cache, lookup->digest);
            if (lookup->state == KEY_UNCHECKED && key != NULL) {
                answer(cache, key, lookup, wait->lookups.arena);
            } else if (lookup->state == KEY_UNCHECKED) {
                lookup->state = answered ? KEY_ABSENT : KEY_UNCHECKED;
                note_miss(cache, now_ms);
            }
        }
        wait->over = true;
        task_wake(wait->owner);
    }
}

static void take_from(struct key_cache *cache, struct list *queue)
{
    LIST_EACH (at, queue) {
        const struct key_lookups *lookups = &CONTAINER_OF(at, struct key_wait, in_queue)->lookups;
        if (cache->query.count + lookups->count > KEY_QUERY_MAX)
            return;
        for (size_t i = 0; i < lookups->count; i++)
            if (lookups->items[i].state == KEY_UNCHECKED)
                key_query_add(&cache->query, lookups->items[i].digest);
        list_remove(at);
        list_append(&cache->asking, at);
    }
}

/* INT64_MAX if none is needed. */
static int64_t next_call_ms(const struct key_cache *cache, int64_t now_ms)
{
    if (!list_empty(&cache->rechecks))
        return now_ms;
    if (!list_empty(&cache->strangers))
        return is_flooded(cache, now_ms) ? cache->called_ms + FLOOD_CALL_EVERY_MS : now_ms;
    return now_ms < cache->wanted_ms + QUIET_AFTER_MS ? cache->called_ms + POLL_EVERY_MS
                                                      : INT64_MAX;
}

static void run(void *context)
{
    struct key_cache *cache = context;
    const int64_t now_ms = clock_steady_ms();

    while (cache->query.operation.outcome != STORE_PENDING) {
        if (cache->calling)
            end_call(cache, now_ms);
        const int64_t due_ms = next_call_ms(cache, now_ms);
        if (due_ms > now_ms) {
            if (due_ms != INT64_MAX)
                task_wake_at(&cache->task, due_ms);
            return;
        }
        key_query_begin(&cache->query, &cache->tables);
        take_from(cache, &cache->rechecks);
        take_from(cache, &cache->strangers);
        cache->calling = true;
        cache->call_is_void = false;
        cache->called_ms = now_ms;
        store_run(cache->store, &cache->query.operation, &cache->task);
        if (cache->query.operation.outcome == STORE_PENDING)
            cache->asked += (int64_t)cache->query.count;
    }
}

bool key_cache_find(struct key_cache *cache, struct key_wait *wait, struct task *owner)
{
    if (wait->owner != NULL)
        return wait->over;
    cache->wanted_ms = clock_steady_ms();

    struct list *queue = answer_at_once(cache, &wait->lookups, cache->wanted_ms);
    if (queue == NULL)
        return true;
    wait->owner = owner;
    list_append(queue, &wait->in_queue);
    task_wake(&cache->task);
    return false;
}

void key_wait_cancel(struct key_wait *wait)
{
    if (wait->owner != NULL)
        list_remove(&wait->in_queue);
}

void key_cache_reconfigure(struct key_cache *cache, const struct redis_conf *conf)
{
    struct key_tables tables;

    key_tables_init(&tables, conf->prefix);
    if (strcmp(tables.digests, cache->tables.digests) == 0 && conf->database == cache->database)
        return;
    forget_all(cache);
    cache->tables = tables;
    cache->database = conf->database;
    cache->epoch++;
    *cache->version = '\0';
    cache->checked_ms = INT64_MIN;
    cache->call_is_void = true;
}

struct key_cache *key_cache_new(struct event_base *loop, struct store *store,
                                const struct redis_conf *conf)
{
    struct key_cache *cache = calloc(1, sizeof *cache);

    if (cache == NULL || !table_init(&cache->keys, CACHED_MAX)) {
        free(cache);
        return NULL;
    }
    task_init(&cache->task, loop, run, cache);
    key_filter_init(&cache->filter, loop, store);
    cache->store = store;
    cache->query.take_version = take_version;
    cache->query.take_record = take_record;
    list_init(&cache->by_use);
    list_init(&cache->rechecks);
    list_init(&cache->strangers);
    list_init(&cache->asking);
    key_cache_reconfigure(cache, conf);
    return cache;
}

void key_cache_free(struct key_cache *cache)
{
    if (cache == NULL)
        return;
    task_cancel(&cache->task);
    key_filter_free(&cache->filter);
    forget_all(cache);
    table_free(&cache->keys);
    free(cache);
}

struct key_cache_state key_cache_state(const struct key_cache *cache)
{
    return cache != NULL ? (struct key_cache_state){(int64_t)cache->keys.count, cache->asked}
                         : (struct key_cache_state){0, 0};
}
