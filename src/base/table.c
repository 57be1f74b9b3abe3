#include "config.h"

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include <event2/util.h>

bool table_init(struct table *table, size_t expected)
{
    table->size = 16;
    while (table->size <= expected)
        table->size *= 2;
    table->count = 0;
    table->buckets = calloc(table->size, sizeof(struct table_entry *));
    evutil_secure_rng_get_bytes(table->seed, sizeof table->seed);
    return table->buckets != NULL;
}

void table_free(struct table *table)
{
    free(table->buckets);
    memset(table, 0, sizeof *table);
}

struct table_key table_key(const struct table *table, const char *text)
{
    const size_t length = strlen(text);

    return (struct table_key){text, (uint32_t)siphash(table->seed, text, length), (uint32_t)length};
}

static struct table_entry **bucket_of(const struct table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->size - 1)];
}

struct table_entry *table_find_key(const struct table *table, struct table_key key)
{
    struct table_entry *entry = *bucket_of(table, key.hash);

    while (entry != NULL && (entry->hash != key.hash || strcmp(entry->key, key.text) != 0))
        entry = entry->next;
    return entry;
}

struct table_entry *table_find(const struct table *table, const char *key)
{
    return table->count > 0 ? table_find_key(table, table_key(table, key)) : NULL;
}

void table_add(struct table *table, struct table_entry *entry, const char *key)
{
    table_add_key(table, entry, table_key(table, key));
}

void table_add_key(struct table *table, struct table_entry *entry, struct table_key key)
{
    entry->key = key.text;
    entry->hash = key.hash;
    entry->key_length = key.length;
    struct table_entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
    table->count++;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = bucket_of(table, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}
