/* slots.h: caps on how many requests of one client are inside the handler at once.
 *
 * A request takes all of its slots or none, so waiting holds nothing and cannot deadlock. A freed
 * slot goes to the earliest waiter that no other cap holds back.
 *
 * `running` is a cap of fixed size. The guard of `count = status` is a cap whose size is the
 * quota left, as far as the store has told us; until it has, one request goes alone. */
#ifndef STINTD_GATEWAY_SLOTS_H
#define STINTD_GATEWAY_SLOTS_H

#include "admit/limit_query.h"
#include "admit/policy.h"
#include "base/list.h"
#include "base/table.h"
#include "base/task.h"

enum slot_kind { SLOT_RUNNING, SLOT_GUARD };

struct slot {
    struct claim *claim;
    enum slot_kind kind;
    const char *key;
    int64_t weight;

    struct slots *all;
    struct semaphore *semaphore; /* NULL before it is asked for, and after its release */
    struct list in_semaphore;
    bool held, queued;
    uint64_t charges_seen;
};

/* Those of one request. A zeroed struct has none. */
struct slots {
    struct slot *items;
    size_t count;
    struct semaphores *semaphores;
    struct task *owner;
    bool waiting, granted;
    const struct slot *blocker; /* what turned it away, or has the shortest `wait` */
};

struct semaphores {
    struct table table;
    int64_t waiting; /* requests */
};

enum slots_result { SLOTS_GRANTED, SLOTS_QUEUED, SLOTS_REFUSED, SLOTS_NO_MEMORY };

/* Adds the slots that this limit needs, if any. A failure shows in `arena->failed`. */
void slots_add(struct slots *slots, struct arena *arena, struct claim *claim);
/* After SLOTS_QUEUED, `owner` is woken once `granted` is set. */
enum slots_result slots_take(struct slots *slots, struct semaphores *semaphores,
                             struct task *owner);
/* Sizes the guards from the store's answer to the request's check, or to its charge. */
void slots_learn(struct slots *slots, const struct limit_query *query, bool charged);
/* Gives up the slots of one kind, or the place in their queues. May be repeated. */
void slots_release(struct slots *slots, enum slot_kind kind);
/* Whether it holds, or has yet to ask for, a slot that could keep another request out. */
bool slots_matter(const struct slots *slots);

#endif
