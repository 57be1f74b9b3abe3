#include "config.h"

#include "store/memory/memory.h"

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
#define USUAL_COUNTERS 16

struct entry {
    struct table_entry in_table;
    struct list in_queue;
    struct tally tally; /* a text is in `more`, with `used` 0 */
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
    return sizeof *entry + entry->in_table.key_length + MALLOC_OVERHEAD +
           (more ? more + MALLOC_OVERHEAD : 0);
}

static struct queue *queue_of(struct memory *memory, const struct entry *entry)
{
    return entry->tally.refused_until_ms != 0 ? &memory->refused : &memory->ordinary;
}

static inline void enqueue(struct memory *memory, struct entry *entry)
{
    struct queue *queue = queue_of(memory, entry);
    list_append(&queue->entries, &entry->in_queue);
    queue->bytes += size_of(entry);
}

static inline void dequeue(struct memory *memory, struct entry *entry)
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

static void free_queue(struct queue *queue)
{
    LIST_EACH (at, &queue->entries) {
        struct entry *entry = CONTAINER_OF(at, struct entry, in_queue);
        free(entry->tally.more);
        free(entry);
    }
}

void memory_free(struct memory *memory)
{
    if (memory == NULL)
        return;
    free_queue(&memory->ordinary);
    free_queue(&memory->refused);
    table_free(&memory->table);
    free(memory);
}

size_t memory_used(const struct memory *memory)
{
    return memory->table.size * sizeof(void *) + memory->ordinary.bytes + memory->refused.bytes;
}

static struct entry *find_key(struct memory *memory, struct table_key key, int64_t now_ms)
{
    struct entry *entry = (struct entry *)table_find_key(&memory->table, key);

    if (entry == NULL || entry->tally.expires_ms >= now_ms)
        return entry;
    drop(memory, entry);
    return NULL;
}

static struct entry *find(struct memory *memory, const char *key, int64_t now_ms)
{
    return find_key(memory, table_key(&memory->table, key), now_ms);
}

/* The caller fills in the tally, and then enqueues it. */
static struct entry *add(struct memory *memory, struct table_key key)
{
    struct entry *entry = malloc(sizeof *entry + key.length + 1);

    if (entry != NULL) {
        entry->tally = (struct tally){.more = NULL};
        key.text = memcpy(entry->key, key.text, key.length + 1);
        table_add_key(&memory->table, &entry->in_table, key);
    }
    return entry;
}

static void update(struct memory *memory, struct counter *counter, struct table_key key,
                   bool charged, int64_t now_ms)
{
    struct entry *entry = find_key(memory, key, now_ms);

    if (entry != NULL)
        dequeue(memory, entry);
    else if (!charged || (entry = add(memory, key)) == NULL)
        return;
    tally_update(&entry->tally, counter, charged, now_ms);
    enqueue(memory, entry);
    if (counter->result.reset_ms == 0)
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
    if (entry->tally.refused_until_ms <= now_ms) {
        dequeue(memory, entry);
        entry->tally.refused_until_ms = 0;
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
    struct table_key keys[USUAL_COUNTERS]; /* so that each is hashed only once */

    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        const struct table_key key = table_key(&memory->table, counter->key);
        const struct entry *entry = find_key(memory, key, now_ms);
        if (i < USUAL_COUNTERS)
            keys[i] = key;
        counter->result = tally_read(entry != NULL ? &entry->tally : NULL, counter, now_ms);
    }
    const bool refused = limit_query_worst(query, MODE_ENFORCE) != NULL;
    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        const bool charged = counter_is_charged(query, counter, refused);
        if (counter->action != ACTION_PEEK)
            update(memory, counter,
                   i < USUAL_COUNTERS ? keys[i] : table_key(&memory->table, counter->key), charged,
                   now_ms);
    }
    trim(memory, query->count, now_ms);
}

void local_decide(struct memory *memory, struct limit_query *query, int64_t now_ms)
{
    struct limit_query ban;

    memory_decide(memory, query, now_ms);
    while (limit_query_next_ban(query, &ban)) {
        memory_decide(memory, &ban, now_ms);
        limit_query_ban_started(&ban);
    }
    limit_query_conclude(query, DECIDER_MEMORY);
}

const char *memory_get(struct memory *memory, const char *key, int64_t now_ms)
{
    struct entry *entry = find(memory, key, now_ms);

    if (entry == NULL || entry->tally.used != 0)
        return NULL;
    dequeue(memory, entry);
    enqueue(memory, entry);
    return entry->tally.more;
}

bool memory_set(struct memory *memory, const char *key, const char *text, int64_t ms,
                int64_t now_ms)
{
    char *copy = strdup(text);

    memory_forget(memory, key, now_ms);
    struct entry *entry = copy != NULL ? add(memory, table_key(&memory->table, key)) : NULL;
    if (entry == NULL) {
        free(copy);
        return false;
    }
    entry->tally = (struct tally){.expires_ms = ms > 0 ? now_ms + ms : INT64_MAX,
                                  .refused_until_ms = ms > 0 ? now_ms + ms : INT64_MAX,
                                  .more = copy,
                                  .more_size = strlen(copy) + 1};
    enqueue(memory, entry);
    trim(memory, 1, now_ms);
    return true;
}

bool memory_refuses(struct memory *memory, const struct limit_query *query, int64_t now_ms)
{
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        const struct entry *entry = find(memory, counter->key, now_ms);
        if (entry != NULL && counter->limit->mode == MODE_ENFORCE &&
            tally_read(&entry->tally, counter, now_ms).wait_ms > 0)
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

void memory_rewind(struct memory *memory, int64_t now_ms)
{
    LIST_EACH (at, &memory->ordinary.entries)
        tally_rewind(&CONTAINER_OF(at, struct entry, in_queue)->tally, now_ms);
    LIST_EACH (at, &memory->refused.entries)
        tally_rewind(&CONTAINER_OF(at, struct entry, in_queue)->tally, now_ms);
}

bool memory_forget(struct memory *memory, const char *key, int64_t now_ms)
{
    struct entry *entry = find(memory, key, now_ms);

    if (entry == NULL)
        return false;
    drop(memory, entry);
    return true;
}
