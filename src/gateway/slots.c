#include "config.h"

#include "gateway/slots.h"

#include <stdlib.h>
#include <string.h>

/* One cap for one client. It lives while a request holds it or waits for it. */
struct semaphore {
    struct table_entry in_table;
    int64_t size, used;
    int64_t users;
    int64_t queued;      /* the waiters that found it full, and so count against its `queue` */
    struct list waiters; /* all of them, in order of arrival */
    uint64_t charges;
    char key[];
};

static void add(struct slots *slots, struct arena *arena, struct slot slot)
{
    struct slot *items = arena_grow(arena, slots->items, slots->count, sizeof *items);

    slot.key = arena_printf(arena, "%d:%s:%s", (int)slot.kind, slot.claim->limit->name,
                            slot.claim->client);
    if (items != NULL) {
        items[slots->count++] = slot;
        slots->items = items;
    }
}

void slots_add(struct slots *slots, struct arena *arena, struct claim *claim)
{
    const struct limit *limit = claim->limit;

    if (limit->running > 0)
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

/* Where weights differ, light requests must not starve a heavy one that came before them. */
static bool is_full_for(const struct slot *slot)
{
    if (!fits(slot))
        return true;
    if (slot->kind != SLOT_GUARD || slot->claim->limit->cost_count == 0)
        return false;
    LIST_EACH (at, &slot->semaphore->waiters) {
        if (at == &slot->in_semaphore)
            break;
        if (!fits(CONTAINER_OF(at, struct slot, in_semaphore)))
            return true;
    }
    return false;
}

static bool all_have_room(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].semaphore == NULL || is_full_for(&slots->items[i]))
            return false;
    return true;
}

static void leave_queue(struct slot *slot)
{
    list_remove(&slot->in_semaphore);
    slot->semaphore->queued -= slot->queued;
    slot->queued = false;
}

static void stop_waiting(struct slots *slots)
{
    slots->semaphores->waiting -= slots->waiting;
    slots->waiting = false;
}

static void hold_all(struct slots *slots)
{
    for (struct slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        struct semaphore *semaphore = slot->semaphore;
        leave_queue(slot);
        slot->claim->over_cap =
            !enforced(slot) && semaphore->used >= semaphore->size + slot->claim->limit->queue;
        slot->held = !slot->claim->over_cap;
        semaphore->used += slot->held ? slot->weight : 0;
        slot->charges_seen = semaphore->charges;
    }
    slots->granted = true;
    stop_waiting(slots);
}

static void admit_waiters(struct semaphore *semaphore)
{
    LIST_EACH (at, &semaphore->waiters) {
        const struct slot *slot = CONTAINER_OF(at, struct slot, in_semaphore);
        if (is_full_for(slot))
            return;
        if (all_have_room(slot->all)) {
            hold_all(slot->all);
            task_wake(slot->all->owner);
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
        list_init(&semaphore->waiters);
        table_add(&semaphores->table, &semaphore->in_table,
                  memcpy(semaphore->key, slot->key, size));
    }
    semaphore->users++;
    slot->semaphore = semaphore;
    list_init(&slot->in_semaphore);
    /* A reload may have changed it. */
    if (slot->kind == SLOT_RUNNING && semaphore->size != slot->claim->limit->running) {
        semaphore->size = slot->claim->limit->running;
        admit_waiters(semaphore);
    }
    return true;
}

static enum slots_result join_queues(struct slots *slots)
{
    struct slot *const end = slots->items + slots->count;

    for (struct slot *slot = slots->items; slot < end; slot++) {
        if (is_full_for(slot) && slot->semaphore->queued >= slot->claim->limit->queue) {
            slots->blocker = slot;
            return SLOTS_REFUSED;
        }
    }
    for (struct slot *slot = slots->items; slot < end; slot++) {
        list_append(&slot->semaphore->waiters, &slot->in_semaphore);
        slot->queued = is_full_for(slot);
        slot->semaphore->queued += slot->queued;
        if (slot->queued && (slots->blocker == NULL ||
                             slot->claim->limit->wait_ms < slots->blocker->claim->limit->wait_ms))
            slots->blocker = slot;
    }
    slots->waiting = true;
    slots->semaphores->waiting++;
    return SLOTS_QUEUED;
}

enum slots_result slots_take(struct slots *slots, struct semaphores *semaphores, struct task *owner)
{
    slots->semaphores = semaphores;
    slots->owner = owner;
    for (size_t i = 0; i < slots->count; i++) {
        slots->items[i].all = slots;
        if (!attach(&slots->items[i], semaphores))
            return SLOTS_NO_MEMORY;
    }
    if (!all_have_room(slots))
        return join_queues(slots);
    hold_all(slots);
    return SLOTS_GRANTED;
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

static void release(struct slot *slot, struct semaphores *semaphores)
{
    struct semaphore *semaphore = slot->semaphore;

    leave_queue(slot);
    semaphore->used -= slot->held ? slot->weight : 0;
    slot->held = false;
    slot->semaphore = NULL;
    if (--semaphore->users > 0) {
        admit_waiters(semaphore);
        return;
    }
    table_remove(&semaphores->table, &semaphore->in_table);
    free(semaphore);
}

void slots_release(struct slots *slots, enum slot_kind kind)
{
    if (slots->semaphores == NULL)
        return;
    stop_waiting(slots);
    /* One that was never granted is giving up, and must not stay in any queue. */
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].semaphore != NULL && (slots->items[i].kind == kind || !slots->granted))
            release(&slots->items[i], slots->semaphores);
}

bool slots_matter(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (enforced(&slots->items[i]) && (slots->items[i].held || !slots->granted))
            return true;
    return false;
}
