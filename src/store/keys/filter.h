/* filter.h: a Bloom filter of all the keys in Redis, two bytes for each. It is built only during a
 * flood of unknown keys, and then answers for nearly all of them without a call. It holds for one
 * epoch of the cache, so it never hides a key that was added since. */
#ifndef STINTD_STORE_KEYS_FILTER_H
#define STINTD_STORE_KEYS_FILTER_H

#include "store/keys/layout.h"
#include "store/store.h"

struct key_bits {
    uint8_t *bytes; /* or NULL */
    size_t size;
    int64_t epoch, began_ms;
    int64_t lacking; /* keys that are yet to be added */
};

struct key_filter {
    struct task task;
    struct store *store;
    struct key_bits in_use, next;
    struct key_scan scan;
    bool asked;     /* a slice has been asked for, and not yet judged */
    int64_t epoch;  /* the latest that it was told */
    int64_t due_ms; /* of the next slice, or the earliest start of the next scan */
};

void key_filter_init(struct key_filter *filter, struct event_base *loop, struct store *store);
/* After the store is freed. */
void key_filter_free(struct key_filter *filter);
/* Starts to build one for this epoch, in which Redis has `key_count` keys, unless it has one. */
void key_filter_want(struct key_filter *filter, const struct key_tables *tables, int64_t epoch,
                     int64_t key_count);
/* Whether Redis is sure to lack that key in this epoch. */
bool key_filter_excludes(const struct key_filter *filter, int64_t epoch, const char *digest);

#endif
