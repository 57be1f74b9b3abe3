/* table.h: an intrusive hash table from text to whatever embeds a `table_entry`.
 * Its size is fixed, so it never pauses to grow, and its hash is seeded at random, so clients
 * cannot choose names that collide. It owns neither the entries nor their keys. */
#ifndef STINTD_BASE_TABLE_H
#define STINTD_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/siphash.h"

struct table_entry {
    struct table_entry *next;
    const char *key;
    uint32_t hash, key_length;
};

/* A key with its hash, for a caller that uses one key several times. */
struct table_key {
    const char *text;
    uint32_t hash, length;
};

struct table {
    struct table_entry **buckets;
    size_t size;
    size_t count;
    uint8_t seed[SIPHASH_KEY_SIZE];
};

/* `expected` is about how many entries it will hold at most. */
bool table_init(struct table *table, size_t expected);
void table_free(struct table *table);
struct table_entry *table_find(const struct table *table, const char *key);
/* The key must not be there yet, and must live as long as the entry. */
void table_add(struct table *table, struct table_entry *entry, const char *key);
struct table_key table_key(const struct table *table, const char *text);
struct table_entry *table_find_key(const struct table *table, struct table_key key);
void table_add_key(struct table *table, struct table_entry *entry, struct table_key key);
void table_remove(struct table *table, struct table_entry *entry);

#endif
