/* slots.h: caps on how many requests of one client are inside the handler at once.
 *
 * A request takes all of its slots or none, so waiting holds nothing and cannot deadlock. It waits
 * at one full semaphore at a time, in order of arrival. But where addresses share a queue and one
 * has most of it, the others go ahead of that one, and take its places when the queue is full.
 *
 * `running` is a cap of fixed size. The guard of `count = status` is a cap whose size is the quota
 * left, as far as the store has told us; until it has, one request goes alone. */
#ifndef STINTD_GATEWAY_SLOTS_H
#define STINTD_GATEWAY_SLOTS_H

#include "admit/limit_query.h"
#include "admit/policy.h"
#include "base/list.h"
#include "base/table.h"
#include "base/task.h"

enum slot_kind {
    SLOT_RUNNING = 1,
    SLOT_GUARD = 2,
    SLOT_ANY = SLOT_RUNNING | SLOT_GUARD,
    SLOT_SHARED = 4 /* for a release: any that is not counted by address, key or user */
};
enum slots_state { SLOTS_UNASKED, SLOTS_WAITING, SLOTS_GRANTED, SLOTS_REFUSED, SLOTS_NO_MEMORY };

struct slot {
    struct claim *claim;
    enum slot_kind kind;
    const char *key;
    int64_t weight;

    struct slots *all;
    struct semaphore *semaphore; /* NULL before it is asked for, and after its release */
    struct list in_queue, in_waiters;
    bool held;
    uint64_t charges_seen;
};

/* Those of one request. A zeroed struct has none. */
struct slots {
    struct slot *items;
    size_t count;
    enum slots_state state;
    const struct slot *blocker; /* what refused it, or has the shortest `wait` */

    struct semaphores *semaphores;
    struct task *owner;
    uint64_t client;
    int64_t ticket; /* the lowest goes first */
};

struct semaphores {
    struct table table;
    int64_t last_ticket;
};

/* Adds the slots that this claim needs, if any. A failure shows in `arena->failed`. */
void slots_add(struct slots *slots, struct arena *arena, struct claim *claim);
/* Sets `state`. If that is SLOTS_WAITING, `owner` is woken when it changes. `client` stands for
 * the request's address. */
void slots_take(struct slots *slots, struct semaphores *semaphores, uint64_t client,
                struct task *owner);
/* Sizes the guards from the store's answer to the request's check, or to its charge. */
void slots_learn(struct slots *slots, const struct limit_query *query, bool charged);
/* Gives up the slots of that kind, or its place in the queues. May be repeated. After SLOT_ANY they
 * can be taken again. */
void slots_release(struct slots *slots, enum slot_kind kind);
/* Whether that cap is not counted by address, key or user. */
bool slot_is_shared(const struct slot *slot);
/* Whether it holds a slot of the same cap as `other`, which need not be held. */
bool slots_hold_with(const struct slots *slots, const struct slot *other);
/* Whether it holds, or has yet to get, a slot that could keep another request out. */
bool slots_matter(const struct slots *slots);

#endif
