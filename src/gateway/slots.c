#include "config.h"

#include "gateway/slots.h"

#include <stdlib.h>
#include <string.h>

/* One cap for one client. It lives while a request holds it or waits for it. */
struct gate {
    struct table_entry in_table;
    int64_t size, used;
    int64_t users;
    int64_t queued;      /* the waiters that found it full, and so count against its `queue` */
    struct list waiters; /* all of them, in order of arrival */
    uint64_t charges;
    char key[];
};

static void add(struct slots *slots, struct arena *arena, struct slot slot, const char *client)
{
    struct slot *items = arena_grow(arena, slots->items, slots->count, sizeof *items);

    slot.key = arena_printf(arena, "%d:%s:%s", (int)slot.kind, slot.limit->name, client);
    if (items != NULL) {
        items[slots->count++] = slot;
        slots->items = items;
    }
}

void slots_add(struct slots *slots, struct arena *arena, const struct limit *limit,
               const char *client, int64_t cost)
{
    if (limit->running > 0)
        add(slots, arena, (struct slot){.limit = limit, .kind = SLOT_RUNNING, .weight = 1}, client);
    if (limit->count == COUNT_STATUS && limit->mode == MODE_ENFORCE && cost > 0)
        add(slots, arena, (struct slot){.limit = limit, .kind = SLOT_GUARD, .weight = cost},
            client);
}

static bool enforced(const struct slot *slot)
{
    return slot->limit->mode == MODE_ENFORCE;
}

static bool fits(const struct slot *slot)
{
    const struct gate *gate = slot->gate;
    return !enforced(slot) || gate->used == 0 || gate->used + slot->weight <= gate->size;
}

/* Where weights differ, light requests must not starve a heavy one that came before them. */
static bool is_full_for(const struct slot *slot)
{
    if (!fits(slot))
        return true;
    if (slot->kind != SLOT_GUARD || slot->limit->cost_count == 0)
        return false;
    LIST_EACH (at, &slot->gate->waiters) {
        if (at == &slot->in_gate)
            break;
        if (!fits(CONTAINER_OF(at, struct slot, in_gate)))
            return true;
    }
    return false;
}

static bool all_have_room(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].gate == NULL || is_full_for(&slots->items[i]))
            return false;
    return true;
}

static void leave_queue(struct slot *slot)
{
    list_remove(&slot->in_gate);
    slot->gate->queued -= slot->queued;
    slot->queued = false;
}

static void stop_waiting(struct slots *slots)
{
    slots->gates->waiting -= slots->waiting;
    slots->waiting = false;
}

static void hold_all(struct slots *slots)
{
    for (struct slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        struct gate *gate = slot->gate;
        leave_queue(slot);
        slot->over = !enforced(slot) && gate->used >= gate->size + slot->limit->queue;
        slot->held = !slot->over;
        gate->used += slot->held ? slot->weight : 0;
        slot->charges_seen = gate->charges;
    }
    slots->granted = true;
    stop_waiting(slots);
}

static void admit_waiters(struct gate *gate)
{
    LIST_EACH (at, &gate->waiters) {
        const struct slot *slot = CONTAINER_OF(at, struct slot, in_gate);
        if (is_full_for(slot))
            return;
        if (all_have_room(slot->all)) {
            hold_all(slot->all);
            task_wake(slot->all->owner);
        }
    }
}

static bool attach(struct slot *slot, struct gates *gates)
{
    struct gate *gate = (struct gate *)table_find(&gates->table, slot->key);
    const size_t size = strlen(slot->key) + 1;

    if (gate == NULL) {
        gate = calloc(1, sizeof *gate + size);
        if (gate == NULL)
            return false;
        list_init(&gate->waiters);
        table_add(&gates->table, &gate->in_table, memcpy(gate->key, slot->key, size));
    }
    gate->users++;
    slot->gate = gate;
    list_init(&slot->in_gate);
    /* A reload may have changed it. */
    if (slot->kind == SLOT_RUNNING && gate->size != slot->limit->running) {
        gate->size = slot->limit->running;
        admit_waiters(gate);
    }
    return true;
}

static enum slots_result join_queues(struct slots *slots)
{
    struct slot *const end = slots->items + slots->count;

    for (struct slot *slot = slots->items; slot < end; slot++) {
        if (is_full_for(slot) && slot->gate->queued >= slot->limit->queue) {
            slots->blocker = slot;
            return SLOTS_REFUSED;
        }
    }
    for (struct slot *slot = slots->items; slot < end; slot++) {
        list_append(&slot->gate->waiters, &slot->in_gate);
        slot->queued = is_full_for(slot);
        slot->gate->queued += slot->queued;
        if (slot->queued &&
            (slots->blocker == NULL || slot->limit->wait_ms < slots->blocker->limit->wait_ms))
            slots->blocker = slot;
    }
    slots->waiting = true;
    slots->gates->waiting++;
    return SLOTS_QUEUED;
}

enum slots_result slots_take(struct slots *slots, struct gates *gates, struct task *owner)
{
    slots->gates = gates;
    slots->owner = owner;
    for (size_t i = 0; i < slots->count; i++) {
        slots->items[i].all = slots;
        if (!attach(&slots->items[i], gates))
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
        struct gate *gate = slot->gate;
        const int64_t left = quota_left(query, slot->limit);
        if (slot->kind != SLOT_GUARD || !slot->held || left < 0)
            continue;
        /* A check that a charge has overtaken may show more than is left. */
        const bool fresh = !charged && slot->charges_seen == gate->charges;
        gate->size = fresh ? left : min64(gate->size, left);
        gate->charges += charged;
        admit_waiters(gate);
    }
}

static void release(struct slot *slot, struct gates *gates)
{
    struct gate *gate = slot->gate;

    leave_queue(slot);
    gate->used -= slot->held ? slot->weight : 0;
    slot->held = false;
    slot->gate = NULL;
    if (--gate->users > 0) {
        admit_waiters(gate);
        return;
    }
    table_remove(&gates->table, &gate->in_table);
    free(gate);
}

void slots_release(struct slots *slots, enum slot_kind kind)
{
    if (slots->gates == NULL)
        return;
    stop_waiting(slots);
    /* One that was never granted is giving up, and must not stay in any queue. */
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].gate != NULL && (slots->items[i].kind == kind || !slots->granted))
            release(&slots->items[i], slots->gates);
}

bool slots_matter(const struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        if (enforced(&slots->items[i]) && (slots->items[i].held || !slots->granted))
            return true;
    return false;
}
