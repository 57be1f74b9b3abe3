#include "config.h"

#include "store/memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/table.h"
#include "store/algorithm.h"

#define MALLOC_OVERHEAD ((size_t)24)
#define USUAL_ENTRY_SIZE ((size_t)200)
/* Refused clients may fill all but this share, or new ones would not be counted at all. */
#define ORDINARY_SHARE 8
#define SCAN_BUCKETS 16384
#define SCAN_KEYS 1000

struct entry {
    struct table_entry in_table;
    struct list in_queue;
    struct tally tally;
    int64_t refused_until_ms; /* not 0 exactly while it is in the `refused` queue */
    char key[];
};

/* The least recently used comes first. */
struct queue {
    struct list entries;
    size_t bytes;
};

struct memory {
    struct table table;
    struct queue ordinary, refused;
    struct list *sweep; /* in `refused`: where to look next for a refusal that has ended */
    size_t budget;
};

struct memory *memory_new(int64_t budget)
{
    struct memory *memory = calloc(1, sizeof *memory);

    if (memory == NULL)
        return NULL;
    memory->budget = (uint64_t)budget < SIZE_MAX / 2 ? (size_t)budget : SIZE_MAX / 2;
    list_init(&memory->ordinary.entries);
    list_init(&memory->refused.entries);
    memory->sweep = &memory->refused.entries;
    if (table_init(&memory->table, memory->budget / USUAL_ENTRY_SIZE))
        return memory;
    free(memory);
    return NULL;
}

static size_t size_of(const struct entry *entry)
{
    const size_t more = entry->tally.more_size;
    return sizeof *entry + strlen(entry->key) + MALLOC_OVERHEAD +
           (more ? more + MALLOC_OVERHEAD : 0);
}

static struct queue *queue_of(struct memory *memory, const struct entry *entry)
{
    return entry->refused_until_ms != 0 ? &memory->refused : &memory->ordinary;
}

static void enqueue(struct memory *memory, struct entry *entry)
{
    struct queue *queue = queue_of(memory, entry);
    list_append(&queue->entries, &entry->in_queue);
    queue->bytes += size_of(entry);
}

static void dequeue(struct memory *memory, struct entry *entry)
{
    if (memory->sweep == &entry->in_queue)
        memory->sweep = entry->in_queue.next;
    list_remove(&entry->in_queue);
    queue_of(memory, entry)->bytes -= size_of(entry);
}

static void drop(struct memory *memory, struct entry *entry)
{
    dequeue(memory, entry);
    table_remove(&memory->table, &entry->in_table);
    free(entry->tally.more);
    free(entry);
}

static struct entry *oldest(const struct queue *queue)
{
    return list_empty(&queue->entries) ? NULL
                                       : CONTAINER_OF(queue->entries.next, struct entry, in_queue);
}

void memory_free(struct memory *memory)
{
    if (memory == NULL)
        return;
    LIST_EACH (at, &memory->ordinary.entries)
        drop(memory, CONTAINER_OF(at, struct entry, in_queue));
    LIST_EACH (at, &memory->refused.entries)
        drop(memory, CONTAINER_OF(at, struct entry, in_queue));
    table_free(&memory->table);
    free(memory);
}

size_t memory_used(const struct memory *memory)
{
    return memory->table.size * sizeof(void *) + memory->ordinary.bytes + memory->refused.bytes;
}

static struct entry *find(struct memory *memory, const char *key, int64_t now_ms)
{
    struct entry *entry = (struct entry *)table_find(&memory->table, key);

    if (entry == NULL || entry->tally.expires_ms >= now_ms)
        return entry;
    drop(memory, entry);
    return NULL;
}

static struct entry *add(struct memory *memory, const char *key)
{
    const size_t size = strlen(key) + 1;
    struct entry *entry = calloc(1, sizeof *entry + size);

    if (entry != NULL) {
        table_add(&memory->table, &entry->in_table, memcpy(entry->key, key, size));
        enqueue(memory, entry);
    }
    return entry;
}

static struct limit_result read_counter(const struct tally *tally, const struct counter *counter,
                                        int64_t now_ms)
{
    if (counter->action != ACTION_FORCE)
        return algorithm_of(counter->limit)->read(tally, counter, now_ms);

    /* Its cost may be more than could ever fit, so no wait can be worked out for it. */
    struct counter least = *counter;
    least.cost = 1;
    struct limit_result result = algorithm_of(counter->limit)->read(tally, &least, now_ms);
    result.wait_ms = 0;
    return result;
}

static void settle(struct memory *memory, struct counter *counter, bool charged, int64_t now_ms)
{
    const struct algorithm_ops *algorithm = algorithm_of(counter->limit);
    struct limit_result *result = &counter->result;
    struct entry *entry = find(memory, counter->key, now_ms);

    if (!charged)
        result->delay_ms = 0;
    if (entry == NULL && charged)
        entry = add(memory, counter->key);
    if (entry == NULL)
        return;

    dequeue(memory, entry);
    if (charged && algorithm->charge(&entry->tally, counter, now_ms)) {
        const struct limit_result after = read_counter(&entry->tally, counter, now_ms);
        result->remaining = after.remaining;
        result->reset_ms = after.reset_ms;
    }
    entry->tally.expires_ms = now_ms + result->reset_ms;
    if (result->wait_ms > 0 || counter->is_ban)
        entry->refused_until_ms = now_ms + (counter->is_ban ? result->reset_ms : result->wait_ms);
    else if (entry->refused_until_ms <= now_ms)
        entry->refused_until_ms = 0;
    enqueue(memory, entry);
    if (result->reset_ms == 0)
        drop(memory, entry);
}

/* Refusals end in any order, so this goes round them all, one for each call. */
static void sweep_refused(struct memory *memory, int64_t now_ms)
{
    struct list *at = memory->sweep;

    memory->sweep = at->next;
    if (at == &memory->refused.entries)
        return;
    struct entry *entry = CONTAINER_OF(at, struct entry, in_queue);
    if (entry->refused_until_ms <= now_ms) {
        dequeue(memory, entry);
        entry->refused_until_ms = 0;
        enqueue(memory, entry);
    }
}

/* Also drops a few counters that have run out, so that a quiet site does not fill its budget. */
static void trim(struct memory *memory, size_t added, int64_t now_ms)
{
    for (size_t i = 0; i <= added; i++) {
        sweep_refused(memory, now_ms);
        struct entry *entry = oldest(&memory->ordinary);
        if (entry != NULL && entry->tally.expires_ms < now_ms)
            drop(memory, entry);
    }
    while (memory_used(memory) > memory->budget) {
        const bool crowded_out = memory->ordinary.bytes < memory->budget / ORDINARY_SHARE;
        drop(memory, oldest(crowded_out ? &memory->refused : &memory->ordinary));
    }
}

void memory_decide(struct memory *memory, struct limit_query *query, int64_t now_ms)
{
    static const struct tally unused;
    bool fits[] = {[MODE_ENFORCE] = true, [MODE_WATCH] = true};

    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        const struct entry *entry = find(memory, counter->key, now_ms);
        counter->result = read_counter(entry != NULL ? &entry->tally : &unused, counter, now_ms);
        counter->result.now_ms = now_ms;
        if (counter->result.wait_ms > 0)
            fits[counter->limit->mode] = fits[MODE_WATCH] = false;
    }
    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        if (counter->action == ACTION_PEEK) {
            counter->result.delay_ms = 0;
            continue;
        }
        const bool charged = counter->action == ACTION_CHARGE ? fits[counter->limit->mode]
                                                              : counter->action == ACTION_FORCE;
        settle(memory, counter, charged, now_ms);
    }
    trim(memory, query->count, now_ms);
}

bool memory_refuses(struct memory *memory, const struct limit_query *query, int64_t now_ms)
{
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        const struct entry *entry = find(memory, counter->key, now_ms);
        if (entry != NULL && counter->limit->mode == MODE_ENFORCE &&
            read_counter(&entry->tally, counter, now_ms).wait_ms > 0)
            return true;
    }
    return false;
}

int64_t memory_scan(const struct memory *memory, int64_t cursor,
                    void (*visit)(void *context, const char *key), void *context)
{
    const int64_t size = (int64_t)memory->table.size;
    const int64_t end = min64(min64(cursor, size) + SCAN_BUCKETS, size);

    for (size_t keys = 0; cursor < end && keys < SCAN_KEYS; cursor++)
        for (const struct table_entry *at = memory->table.buckets[cursor]; at != NULL;
             at = at->next, keys++)
            visit(context, at->key);
    return cursor < size ? cursor : 0;
}

static void rewind_queue(struct queue *queue, int64_t now_ms)
{
    LIST_EACH (at, &queue->entries) {
        struct tally *tally = &CONTAINER_OF(at, struct entry, in_queue)->tally;
        int64_t *times = tally->more;
        tally->stamp_ms = min64(tally->stamp_ms, now_ms);
        for (int64_t i = 0; times != NULL && i < tally->used; i++)
            times[i] = min64(times[i], now_ms);
    }
}

void memory_rewind(struct memory *memory, int64_t now_ms)
{
    rewind_queue(&memory->ordinary, now_ms);
    rewind_queue(&memory->refused, now_ms);
}

bool memory_forget(struct memory *memory, const char *key, int64_t now_ms)
{
    struct entry *entry = find(memory, key, now_ms);

    if (entry == NULL)
        return false;
    drop(memory, entry);
    return true;
}
