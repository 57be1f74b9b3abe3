/* cache.h: looks up API keys in Redis for the gateway, and keeps those that are in use.
 *
 * While requests come it reads the keys' version about once a second. A cached key needs no call
 * until that changes, or for a minute. One call is out at a time, for all the requests that wait.
 * Unknown keys are not cached, so they push out no customer. When they are many, their calls are
 * paced, and filter.h answers for most of them.
 *
 * While Redis cannot be read, cached keys stay good and all others are KEY_UNCHECKED. */
#ifndef STINTD_STORE_KEYS_CACHE_H
#define STINTD_STORE_KEYS_CACHE_H

#include "admit/key_lookup.h"
#include "base/list.h"
#include "store/store.h"

struct key_cache;

/* Set `lookups`, and leave the rest zero. */
struct key_wait {
    struct key_lookups lookups;
    struct list in_queue;
    struct task *owner;
    bool over;
};

struct key_cache_state {
    int64_t cached;
    int64_t asked; /* keys that were sent to Redis so far */
};

/* NULL if memory runs out. */
struct key_cache *key_cache_new(struct event_base *loop, struct store *store,
                                const struct redis_conf *conf);
/* After the store is freed, and every wait is cancelled. Takes NULL too. */
void key_cache_free(struct key_cache *cache);
/* Forgets all keys if the prefix or the database is another. */
void key_cache_reconfigure(struct key_cache *cache, const struct redis_conf *conf);
/* True if the lookups are answered. Otherwise `owner` is woken to ask again. */
bool key_cache_find(struct key_cache *cache, struct key_wait *wait, struct task *owner);
/* Takes one that never waited too. */
void key_wait_cancel(struct key_wait *wait);
/* Takes NULL too. */
struct key_cache_state key_cache_state(const struct key_cache *cache);

#endif
