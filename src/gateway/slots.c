#include "config.h"

#include "gateway/slots.h"

#include <stdlib.h>
#include <string.h>

#include "gateway/majority.h"

/* How many of a queue's oldest are looked at to find an address that has most of it. */
#define QUEUE_SAMPLE 64
/* While a queue has room, an address with fewer waiters keeps its turn. A browser has up to six. */
#define GREEDY_WAITERS 8

/* One cap for one client. It lives while a request holds it or waits for it. */
struct semaphore {
    struct table_entry in_table;
    int64_t size, used;
    int64_t users;
    struct list queue; /* the waiting requests that found it full, and so count against `queue` */
    int64_t queued;
    struct list waiters; /* those that wait here and not at another of their caps, by ticket */
    uint64_t charges;
    char key[];
};

static void add(struct slots *slots, struct arena *arena, struct slot slot)
{
    struct slot *items = arena_grow(arena, slots->items, slots->count, sizeof *items);
    const struct quota *quota = slot.claim->quota;
    /* A semaphore has one size, so a plan with a cap of its own has its own semaphore. */
    const char *plan = slot.kind == SLOT_RUNNING && quota->running > 0 ? quota->plan : "";

    slot.key = arena_join(arena, slot.kind == SLOT_GUARD ? "guard:" : "", slot.claim->limit->name,
                          ":", plan, ":", slot.claim->client, JOIN_END);
    if (items != NULL) {
        items[slots->count++] = slot;
        slots->items = items;
    }
}

void slots_add(struct slots *slots, struct arena *arena, struct claim *claim)
{
    const struct limit *limit = claim->limit;

    if (claim->end_unknown)
        return;
    if (limit->running > 0 && !claim->runs_nothing)
        add(slots, arena, (struct slot){.claim = claim, .kind = SLOT_RUNNING, .weight = 1});
    if (limit->count == COUNT_STATUS && limit->mode == MODE_ENFORCE && claim->cost > 0)
        add(slots, arena, (struct slot){.claim = claim, .kind = SLOT_GUARD, .weight = claim->cost});
}

static bool enforced(const struct slot *slot)
{
    return slot->claim->limit->mode == MODE_ENFORCE;
}

static bool fits(const struct slot *slot)
{
    const struct semaphore *semaphore = slot->semaphore;
    return !enforced(slot) || semaphore->used == 0 ||
           semaphore->used + slot->weight <= semaphore->size;
}

static struct slot *waiter_at(struct list *member)
{
    return CONTAINER_OF(member, struct slot, in_waiters);
}

/* Nobody overtakes an earlier waiter, or cheap requests could starve a costly one. */
static bool is_blocked(const struct slot *slot)
{
    const struct list *waiters = &slot->semaphore->waiters;

    return !fits(slot) || (enforced(slot) && !list_empty(waiters) &&
                           waiter_at(waiters->next)->all->ticket < slot->all->ticket);
}

static struct slot *first_blocked(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (is_blocked(&slots->items[i]))
            return &slots->items[i];
    return NULL;
}

static void stop_waiting(struct slot *slot)
{
    slot->semaphore->queued -= !list_empty(&slot->in_queue);
    list_remove(&slot->in_queue);
    list_remove(&slot->in_waiters);
}

static void hold_all(struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        struct slot *slot = &slots->items[i];
        struct semaphore *semaphore = slot->semaphore;
        stop_waiting(slot);
        slot->held =
            enforced(slot) || semaphore->used < semaphore->size + slot->claim->limit->queue;
        slot->claim->over_cap |= !slot->held;
        semaphore->used += slot->held ? slot->weight : 0;
        slot->charges_seen = semaphore->charges;
    }
    slots->state = SLOTS_GRANTED;
}

static void wait_at(struct slot *slot)
{
    struct list *waiters = &slot->semaphore->waiters;
    struct list *next = waiters;

    if (!list_empty(waiters) && waiter_at(waiters->prev)->all->ticket > slot->all->ticket)
        for (next = waiters->next; waiter_at(next)->all->ticket <= slot->all->ticket;)
            next = next->next;
    list_append(next, &slot->in_waiters);
}

/* Each waiter that now fits is granted, or moves on to another of its caps that is full. */
static void admit_waiters(struct semaphore *semaphore)
{
    while (!list_empty(&semaphore->waiters) && fits(waiter_at(semaphore->waiters.next))) {
        struct slots *slots = waiter_at(list_shift(&semaphore->waiters))->all;
        struct slot *blocked = first_blocked(slots);
        if (blocked != NULL) {
            wait_at(blocked);
        } else {
            hold_all(slots);
            task_wake(slots->owner);
        }
    }
}

static bool attach(struct slot *slot, struct semaphores *semaphores)
{
    struct semaphore *semaphore = (struct semaphore *)table_find(&semaphores->table, slot->key);
    const size_t size = strlen(slot->key) + 1;

    if (semaphore == NULL) {
        semaphore = calloc(1, sizeof *semaphore + size);
        if (semaphore == NULL)
            return false;
        list_init(&semaphore->queue);
        list_init(&semaphore->waiters);
        table_add(&semaphores->table, &semaphore->in_table,
                  memcpy(semaphore->key, slot->key, size));
    }
    semaphore->users++;
    slot->semaphore = semaphore;
    list_init(&slot->in_queue);
    list_init(&slot->in_waiters);
    /* A reload may have changed it. */
    if (slot->kind == SLOT_RUNNING && semaphore->size != claim_running(slot->claim)) {
        semaphore->size = claim_running(slot->claim);
        admit_waiters(semaphore);
    }
    return true;
}

/* The requests of the address that has most of a queue. */
struct greedy {
    int64_t count;
    struct slots *first, *last;
};

static struct greedy find_greedy(struct semaphore *semaphore, uint64_t other_than)
{
    struct slots *sample[QUEUE_SAMPLE];
    struct majority majority = {0, 0, 0};
    struct greedy greedy = {0, NULL, NULL};

    for (struct list *at = semaphore->queue.next;
         at != &semaphore->queue && majority.total < QUEUE_SAMPLE; at = at->next) {
        sample[majority.total] = CONTAINER_OF(at, struct slot, in_queue)->all;
        majority_vote(&majority, sample[majority.total]->client, 1);
    }
    for (int64_t i = 0; majority.candidate != other_than && i < majority.total; i++) {
        if (sample[i]->client == majority.candidate) {
            greedy.first = greedy.count++ == 0 ? sample[i] : greedy.first;
            greedy.last = sample[i];
        }
    }
    return 2 * greedy.count > majority.total ? greedy : (struct greedy){0, NULL, NULL};
}

static void refuse(struct slots *slots, const struct semaphore *full)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].semaphore == full)
            slots->blocker = &slots->items[i];
    slots_release(slots, SLOT_ANY);
    slots->state = SLOTS_REFUSED;
}

/* Whether this cap's queue has a place for the request, if need be a greedy address's. */
static bool find_place(struct slot *slot)
{
    const struct greedy greedy = find_greedy(slot->semaphore, slot->all->client);
    const bool full = slot->semaphore->queued >= slot->claim->limit->queue;

    if (greedy.count < (full ? 2 : GREEDY_WAITERS))
        return !full;
    slot->all->ticket = min64(slot->all->ticket, greedy.first->ticket - 1);
    if (full) {
        refuse(greedy.last, slot->semaphore);
        task_wake(greedy.last->owner);
    }
    return true;
}

static void join_queues(struct slots *slots)
{
    slots->state = SLOTS_WAITING;
    for (size_t i = 0; i < slots->count; i++) {
        struct slot *slot = &slots->items[i];
        if (!is_blocked(slot))
            continue;
        if (!find_place(slot)) {
            refuse(slots, slot->semaphore);
            return;
        }
        list_append(&slot->semaphore->queue, &slot->in_queue);
        slot->semaphore->queued++;
        if (slots->blocker == NULL ||
            slot->claim->limit->wait_ms < slots->blocker->claim->limit->wait_ms)
            slots->blocker = slot;
    }
}

void slots_take(struct slots *slots, struct semaphores *semaphores, uint64_t client,
                struct task *owner)
{
    /* Tickets are even, so that a request can be put just ahead of another. */
    semaphores->last_ticket += 2;
    *slots = (struct slots){slots->items, slots->count, SLOTS_NO_MEMORY, NULL,
                            semaphores,   owner,        client,          semaphores->last_ticket};
    for (size_t i = 0; i < slots->count; i++) {
        slots->items[i].all = slots;
        if (!attach(&slots->items[i], semaphores))
            return;
    }
    join_queues(slots);
    if (slots->state == SLOTS_REFUSED)
        return;

    struct slot *blocked = first_blocked(slots);
    if (blocked == NULL) {
        hold_all(slots);
    } else {
        slots->blocker = slots->blocker != NULL ? slots->blocker : blocked;
        wait_at(blocked);
    }
}

/* What the limit's rates have left; -1 if the query has none of them. */
static int64_t quota_left(const struct limit_query *query, const struct limit *limit)
{
    int64_t left = -1;

    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        const int64_t here =
            counter->result.now_ms != 0 ? counter->result.remaining : counter_capacity(counter);
        if (counter->limit == limit && (left < 0 || here < left))
            left = here;
    }
    return left;
}

void slots_learn(struct slots *slots, const struct limit_query *query, bool charged)
{
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot *slot = &slots->items[i];
        struct semaphore *semaphore = slot->semaphore;
        const int64_t left = quota_left(query, slot->claim->limit);
        if (slot->kind != SLOT_GUARD || !slot->held || left < 0)
            continue;
        /* A check that a charge has overtaken may show more than is left. */
        const bool fresh = !charged && slot->charges_seen == semaphore->charges;
        semaphore->size = fresh ? left : min64(semaphore->size, left);
        semaphore->charges += charged;
        admit_waiters(semaphore);
    }
}

bool slot_is_shared(const struct slot *slot)
{
    const struct sources *per = &slot->claim->limit->per;

    for (size_t i = 0; i < per->count; i++)
        if (per->items[i].kind == SOURCE_IP || per->items[i].kind == SOURCE_KEY ||
            per->items[i].kind == SOURCE_USER)
            return false;
    return true;
}

static bool is_among(const struct slot *slot, unsigned kinds)
{
    return (slot->kind & kinds) || ((kinds & SLOT_SHARED) && slot_is_shared(slot));
}

void slots_release(struct slots *slots, enum slot_kind kind)
{
    struct slot *const end = slots->count > 0 ? slots->items + slots->count : slots->items;
    /* One that was never granted is giving up, and must not stay in any queue. */
    const unsigned kinds = slots->state == SLOTS_GRANTED ? kind : SLOT_ANY;

    /* All are given up before anyone is admitted, who may need several of them. */
    for (struct slot *slot = slots->items; slot != end; slot++) {
        if (slot->semaphore != NULL && is_among(slot, kinds)) {
            stop_waiting(slot);
            slot->semaphore->used -= slot->held ? slot->weight : 0;
            slot->held = false;
        }
    }
    for (struct slot *slot = slots->items; slot != end; slot++) {
        struct semaphore *semaphore = slot->semaphore;
        if (semaphore == NULL || !is_among(slot, kinds))
            continue;
        slot->semaphore = NULL;
        admit_waiters(semaphore);
        if (--semaphore->users == 0) {
            table_remove(&slots->semaphores->table, &semaphore->in_table);
            free(semaphore);
        }
    }
}

bool slots_hold_with(const struct slots *slots, const struct slot *other)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].held && strcmp(slots->items[i].key, other->key) == 0)
            return true;
    return false;
}

bool slots_matter(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (enforced(&slots->items[i]) && (slots->items[i].held || slots->state != SLOTS_GRANTED))
            return true;
    return false;
}
