/* store.h: the gateway's way to its counts. With no shared store they are in this process's memory.
 * Before a shared one stand the deny cache, which answers for clients that are known to be over,
 * and the circuit breaker, which applies on_failure while that store is down. Never blocks. */
#ifndef STINTD_STORE_STORE_H
#define STINTD_STORE_STORE_H

#include "store/backend.h"
#include "store/override_sync.h"

struct store;

/* The caller's. It must stay until `query.verdict` is no longer VERDICT_PENDING. */
struct store_call {
    struct limit_query query;
    struct limit_query ban; /* one that is being started */
    bool checks_a_refusal;
    struct operation operation; /* store_ask fills it in */
};

struct store_state {
    int64_t memory_bytes; /* of the counters in this process */
    int64_t servers_down; /* those of the shared store that are not being asked */
    int64_t down_ms;      /* the longest of their outages so far */
};

struct store *store_new(struct event_base *loop, struct conf *conf);
/* Forgets the calls under way. Takes NULL too. */
void store_free(struct store *store);
/* Takes on the shared store of `conf`. Counters in memory stay, and calls under way finish.
 * False if memory runs out; nothing has changed then. */
bool store_reconfigure(struct store *store, struct conf *conf);
/* Gives the verdict if it is known to be a refusal without asking the shared store. Never charges.
 */
bool store_refuses_at_once(struct store *store, struct store_call *call);
/* Gives the verdict at once, or wakes `owner` with it. The wait is that of redis/redis.h: up to 2
 * ms for batching, the calls ahead of it, and the timeout; twice that if it starts a ban. */
void store_ask(struct store *store, struct store_call *call, struct task *owner);
/* Any other operation; `done` is the store's to set. If it is left pending, `owner` is woken when
 * it is over. It fails at once while its server is down, and does not fall back to memory. */
void store_run(struct store *store, struct operation *operation, struct task *owner);
/* How many requests are in progress, which tells how many can share a call to Redis. */
void store_note_load(struct store *store, int64_t requests);
/* The manual bans and allow entries, about a second old at most unless their store is down. If they
 * must be read first: NULL, and `owner` is woken to ask again. `wait` must stay until then. */
const struct overrides *store_overrides(struct store *store, struct override_wait *wait,
                                        struct task *owner);
/* For monitoring, which never waits: the same list as it stands. Asking keeps the shared store
 * being read, so that its failure shows on a site without traffic. */
const struct overrides *store_watch(struct store *store);
/* For the control socket: the store in memory, or NULL if a shared one holds the counts. */
struct backend *store_own_memory(struct store *store);
/* The clock of this host has been set back. */
void store_rewind(struct store *store);
struct store_state store_state(const struct store *store);

#endif
