/* store.h: the one way to a verdict. It answers from a remembered refusal, or asks Redis if there
 * is one and it is well, or else follows the failure policy. Never blocks. */
#ifndef STINTD_STORE_STORE_H
#define STINTD_STORE_STORE_H

#include "admit/limit_query.h"
#include "base/task.h"
#include "store/feed.h"

struct store;

/* The caller's. It must stay until `query.verdict` is no longer VERDICT_PENDING. */
struct store_call {
    struct limit_query query;
    struct limit_query ban; /* one that is being started */
    bool checks_a_refusal;
    struct backend *backend;
    struct task *owner;
};

struct store_state {
    int64_t memory_bytes; /* of the counters in this process */
    int64_t servers_down; /* those of Redis that are not being asked */
    int64_t down_ms;      /* the longest of their outages so far */
};

struct store *store_new(struct event_base *loop, struct conf *conf);
/* Forgets the calls under way. Takes NULL too. */
void store_free(struct store *store);
/* Takes on the [redis] settings of `conf`. Counters in memory stay, and calls under way finish.
 * False if memory runs out; nothing has changed then. */
bool store_reconfigure(struct store *store, struct conf *conf);
/* Gives the verdict if it is known to be a refusal without asking Redis. Never charges. */
bool store_refuses_at_once(struct store *store, struct store_call *call);
/* Gives the verdict at once, or wakes `owner` with it within Redis's timeout; within twice that if
 * it starts a ban. */
void store_ask(struct store *store, struct store_call *call, struct task *owner);
/* How many requests are in progress, which tells how many can share a call to Redis. */
void store_note_load(struct store *store, int64_t requests);
/* The manual bans and allowances, no more than a second old unless Redis is down. If they must be
 * read first: NULL, and `owner` is woken within Redis's timeout to ask again. `wait` must stay. */
const struct overrides *store_overrides(struct store *store, struct feed_wait *wait,
                                        struct task *owner);
/* For the control socket. Both are NULL with [redis], which then holds the truth. */
struct overrides *store_own_overrides(struct store *store);
struct memory *store_own_memory(struct store *store);
/* The clock of this host has been set back. */
void store_rewind(struct store *store);
struct store_state store_state(const struct store *store);

#endif
