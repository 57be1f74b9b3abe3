/* shield.c: the queue, and the beginning and end of an overload. */
#include "config.h"

#include "admit/shield/shield.h"

#include "admit/shield/calm.h"
#include "admit/shield/ranks.h"
#include "admit/shield/runs.h"
#include "base/util.h"

/* A page loses its slot after so long, or later if it may be part of a flood. */
#define HOLD_US (10 * SECOND_US)
#define SUSPECT_HOLD_US (30 * SECOND_US)

/* In an overload. */
#define OPEN_SHARE_MAX (ONE_SLOT * 3 / 4)
#define QUEUE_LEAST 8
#define SHORT_WAIT_US (SECOND_US / 2) /* a refusal offers it a higher rank */
#define CONFIRMED_WAIT_US (2 * SECOND_US)
#define LONG_WAIT_US (10 * SECOND_US)
/* What a refusal is taken to cost the web server: a new connection, and mostly a TLS handshake. */
#define REFUSAL_US 1000
#define RECOVERY_US (10 * SECOND_US) /* without a refusal, and it is over */

void shield_init(struct shield *shield, int64_t cores, const uint8_t seed[SIPHASH_KEY_SIZE],
                 int64_t now_us)
{
    classes_init(&shield->classes, seed);
    capacity_init(&shield->capacity, cores);
    list_init(&shield->queue);
    list_init(&shield->holding);
    shield->waiters_max = INT64_MAX;
    shield->changed_us = shield->relaxed_us = shield->busy_us = shield->tick_us = now_us;
}

static void add_running(struct shield *shield, struct ticket *ticket, int change)
{
    ticket->cls->running += change;
    shield->running_in[ticket->lane] += change;
    if (ticket->lane == LANE_WAITS)
        return;
    if (change > 0)
        list_append(&shield->holding, &ticket->in_queue);
    else
        list_remove(&ticket->in_queue);
    shield->running += change;
    shield->most_running = max64(shield->most_running, shield->running);
}

static void pass_time(struct shield *shield, int64_t now_us)
{
    shield->busy += shield->running * (now_us - shield->busy_us);
    shield->busy_us = now_us;
}

static bool only_waits(const struct ticket *ticket)
{
    return ticket->cls->running < ticket->cls->waiting_room;
}

/* Other pages and the refusals may leave the flood less than a slot, so it is paced too. Those who
 * have pressed the button may well be people. */
static bool must_pause(const struct shield *shield, const struct ticket *ticket)
{
    return shield->flood_credit_us < 0 && !ticket->lucky && ticket->rank < RANK_CONFIRMED &&
           shield->capacity.fixed == 0 && !shield->capacity.probing;
}

static bool may_start(const struct shield *shield, const struct ticket *ticket)
{
    const struct capacity *capacity = &shield->capacity;
    const int64_t flooded = shield->running_in[LANE_FAST] + shield->running_in[LANE_CROWDED];

    if (only_waits(ticket))
        return true;
    if (!shield->overloaded)
        return calm_may_start(shield, ticket);
    if (ticket->lane == LANE_OPEN)
        return shield->running_in[LANE_OPEN] < (capacity->fixed > 0
                                                    ? 2 * capacity->slots
                                                    : max64(CEILING_LEAST, 4 * capacity->slots));
    if (ticket->lane == LANE_FAST)
        return shield->running_in[LANE_FAST] < capacity->slots || flooded < 2 * capacity->slots;
    if (must_pause(shield, ticket))
        return false;
    /* The flood gets what the other pages leave, but at least one slot. */
    return flooded == 0 ||
           (capacity->fixed > 0 ? flooded : shield->running) < capacity_for_flood(capacity);
}

static void unqueue(struct shield *shield, struct ticket *ticket)
{
    list_remove(&ticket->in_queue);
    shield->waiting--;
    shield->waiting_in[ticket->lane]--;
}

static void start(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    if (only_waits(ticket))
        ticket->lane = LANE_WAITS;
    ticket->measuring = shield->measuring_us != 0;
    ticket->state = TICKET_RUNNING;
    ticket->started_us = now_us;
    ticket->busy_at_start = shield->busy;
    ticket->cls->served_us += class_cost_us(ticket->cls);
    shield->flood_credit_us -= ticket->lane != LANE_WAITS ? class_cost_us(ticket->cls) : 0;
    add_running(shield, ticket, 1);
    if (!ticket->over) {
        ticket->cls->served++;
        shield->served[ticket->rank]++;
    }
}

static void count_refusal(struct shield *shield, const struct ticket *ticket, int64_t now_us)
{
    ticket->cls->refused++;
    shield->refused[ticket->rank]++;
    shield->refused_us = now_us;
    shield->flood_credit_us -= REFUSAL_US;
}

static void refuse_waiter(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    unqueue(shield, ticket);
    count_refusal(shield, ticket, now_us);
    ticket->cls->requests--;
    ticket->state = TICKET_REFUSED;
}

static void start_waiter(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    unqueue(shield, ticket);
    start(shield, ticket, now_us);
    shield->on_decided(ticket);
}

static void put_in_lane(struct ticket *ticket, enum lane lane)
{
    int64_t wait_us = LONG_WAIT_US;

    ticket->lane = lane;
    if (ticket->lane == LANE_CROWDED && ticket->can_retry && !ticket->lucky)
        wait_us = ticket->rank == RANK_CONFIRMED ? CONFIRMED_WAIT_US : SHORT_WAIT_US;
    ticket->deadline_us = ticket->arrived_us + wait_us;
}

/* Gives a request in an overload its lane and its deadline. */
static void place(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    put_in_lane(ticket, ticket->cls->flooded ? ranks_place(shield, ticket, now_us) : LANE_OPEN);
}

static int64_t crowded_queue_max(const struct shield *shield)
{
    return min64(max64(QUEUE_LEAST, 2 * shield->capacity.slots), shield->waiters_max);
}

/* Drops the lowest until the queue is within its bounds. `newcomer` is not told. */
static void trim_queue(struct shield *shield, const struct ticket *newcomer, int64_t now_us)
{
    const int64_t crowded_max = crowded_queue_max(shield);
    const int64_t all_max = min64(4 * crowded_max, shield->waiters_max);

    while (shield->waiting_in[LANE_CROWDED] > crowded_max || shield->waiting > all_max) {
        struct ticket *lowest = ticket_at(shield->queue.prev);
        LIST_EACH (link, &shield->queue)
            if (ranks_before(lowest, ticket_at(link), now_us))
                lowest = ticket_at(link);
        refuse_waiter(shield, lowest, now_us);
        if (lowest != newcomer)
            shield->on_decided(lowest);
    }
}

/* The first requests of a flood wait in a better lane, since it was not yet known for one. */
static void demote_waiters(struct shield *shield, int64_t now_us)
{
    LIST_EACH (link, &shield->queue) {
        struct ticket *ticket = ticket_at(link);
        shield->waiting_in[ticket->lane]--;
        if (ticket->lane == LANE_OPEN && ticket->cls->flooded)
            place(shield, ticket, now_us);
        else if (ranks_overtaken(shield, ticket))
            put_in_lane(ticket, LANE_CROWDED);
        shield->waiting_in[ticket->lane]++;
    }
    trim_queue(shield, NULL, now_us);
}

static void mark_flooded(struct shield *shield)
{
    shield->flooded_classes =
        classes_mark_flooded(&shield->classes, shield->capacity.slots * shield->open_share,
                             shield->capacity.slots * ONE_SLOT / 4);
}

/* If the classes that pass freely fill the site by themselves, too few count as flooded. */
static void adjust_open_share(struct shield *shield)
{
    const int64_t open = shield->running_in[LANE_OPEN] + shield->waiting_in[LANE_OPEN];

    if (shield->capacity.probing)
        return;
    if (open > 2 * shield->capacity.slots + 1)
        shield->open_share = max64(shield->open_share * 7 / 8, OPEN_SHARE_MAX / 4);
    else
        shield->open_share = min64(shield->open_share + OPEN_SHARE_MAX / 20, OPEN_SHARE_MAX);
}

static void begin_overload(struct shield *shield, int64_t now_us)
{
    shield->overloaded = true;
    shield->overloads++;
    shield->measuring_us = 0;
    shield->open_share = OPEN_SHARE_MAX;
    shield->flood_credit_us = 0;
    shield->changed_us = shield->refused_us = now_us;
    capacity_begin_overload(&shield->capacity, now_us);
    /* A web server whose workers all wait here passes on less than is being asked of it. */
    LIST_EACH (link, &shield->queue) {
        struct page_class *cls = ticket_at(link)->cls;
        cls->arrivals += 4 * ONE_SLOT;
        if (cls->requests > 2)
            cls->arrivals = max64(cls->arrivals, cls->requests * ONE_SLOT * CLASSES_RECENT_US /
                                                     max64(1000, class_cost_us(cls)) / 2);
    }
    shield->demand = classes_tick(&shield->classes, 0, now_us);
    mark_flooded(shield);
    LIST_EACH (link, &shield->holding) {
        struct ticket *ticket = ticket_at(link);
        shield->running_in[ticket->lane]--;
        ticket->lane = ticket->cls->flooded ? LANE_CROWDED : LANE_OPEN;
        shield->running_in[ticket->lane]++;
    }
    LIST_EACH (link, &shield->queue) {
        struct ticket *ticket = ticket_at(link);
        shield->waiting_in[ticket->lane]--;
        place(shield, ticket, now_us);
        shield->waiting_in[ticket->lane]++;
    }
    trim_queue(shield, NULL, now_us);
}

static void end_overload(struct shield *shield, int64_t now_us)
{
    shield->overloaded = false;
    shield->changed_us = shield->relaxed_us = now_us;
    shield->flooded_classes = shield->pressed_us = 0;
    capacity_end_overload(&shield->capacity);
    classes_clear_flooded(&shield->classes);
}

static void watch_pressure(struct shield *shield, int64_t now_us)
{
    if (!shield->overloaded && calm_has_ended(shield, crowded_queue_max(shield), now_us))
        begin_overload(shield, now_us);
}

static void expire(struct shield *shield, int64_t now_us)
{
    LIST_EACH (link, &shield->queue) {
        struct ticket *ticket = ticket_at(link);
        if (now_us < ticket->deadline_us)
            continue;
        if (shield->overloaded) {
            refuse_waiter(shield, ticket, now_us);
            shield->on_decided(ticket);
            continue;
        }
        const enum overdue verdict = calm_judge_overdue(shield, ticket, now_us);
        if (verdict == OVERDUE_RUNS) {
            start_waiter(shield, ticket, now_us);
        } else if (verdict == OVERDUE_OVERLOAD) {
            begin_overload(shield, now_us);
            return;
        }
    }
}

static void start_waiters(struct shield *shield, int64_t now_us)
{
    for (;;) {
        struct ticket *best = NULL;
        LIST_EACH (link, &shield->queue) {
            struct ticket *ticket = ticket_at(link);
            if (may_start(shield, ticket) && (best == NULL || ranks_before(ticket, best, now_us)))
                best = ticket;
        }
        if (best == NULL)
            return;
        start_waiter(shield, best, now_us);
    }
}

/* A stream of events or a long poll must not keep its slot for ever. */
static void release_long_runs(struct shield *shield, int64_t now_us)
{
    LIST_EACH (link, &shield->holding) {
        struct ticket *ticket = ticket_at(link);
        const bool suspect = shield->overloaded ? ticket->cls->flooded : shield->capacity.slowed;
        if (now_us - ticket->started_us < HOLD_US)
            return;
        if (suspect && now_us - ticket->started_us < SUSPECT_HOLD_US)
            continue;
        add_running(shield, ticket, -1);
        ticket->lane = LANE_WAITS;
        ticket->released = true;
        add_running(shield, ticket, 1);
    }
}

/* At most a second's worth is saved up, or owed. */
static void credit_flood(struct shield *shield, int64_t passed_us)
{
    const int64_t slots = capacity_for_flood(&shield->capacity);

    shield->flood_credit_us = min64(
        max64(shield->flood_credit_us, -slots * SECOND_US) + slots * passed_us, slots * SECOND_US);
}

static void keep_up(struct shield *shield, int64_t now_us)
{
    const int64_t ticks = (now_us - shield->tick_us) / CLASSES_TICK_US;

    if (ticks <= 0)
        return;
    shield->tick_us += ticks * CLASSES_TICK_US;
    shield->demand = classes_tick(&shield->classes, ticks, now_us);
    ranks_tick(shield, ticks);
    credit_flood(shield, ticks * CLASSES_TICK_US);
    release_long_runs(shield, now_us);
    if (shield->overloaded && now_us - shield->refused_us >= RECOVERY_US)
        end_overload(shield, now_us);
    if (shield->overloaded) {
        adjust_open_share(shield);
        mark_flooded(shield);
        demote_waiters(shield, now_us);
    } else {
        calm_tick(shield, now_us);
    }
    start_waiters(shield, now_us);
    expire(shield, now_us);
}

void shield_tick(struct shield *shield, int64_t now_us)
{
    pass_time(shield, now_us);
    keep_up(shield, now_us);
    expire(shield, now_us);
    watch_pressure(shield, now_us);
}

void shield_arrive(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    ticket->cls->requests++;
    ticket->cls->arrivals += ONE_SLOT;
    ticket->arrived_us = now_us;
    ticket->deadline_us = now_us + CALM_WAIT_US;
    pass_time(shield, now_us);
    keep_up(shield, now_us);
    watch_pressure(shield, now_us);
    if (shield->overloaded)
        place(shield, ticket, now_us);
    else
        calm_note_arrival(shield, ticket, now_us);

    const bool free = may_start(shield, ticket);
    ticket->over = shield->watch && !free && ticket->lane == LANE_CROWDED;
    if (ticket->over)
        count_refusal(shield, ticket, now_us);
    if (free || shield->watch) {
        start(shield, ticket, now_us);
        /* The bound may have shrunk since the last request joined the queue. */
        if (shield->overloaded)
            trim_queue(shield, NULL, now_us);
        return;
    }
    ticket->state = TICKET_WAITING;
    list_append(&shield->queue, &ticket->in_queue);
    shield->waiting++;
    shield->waiting_in[ticket->lane]++;
    if (shield->overloaded)
        trim_queue(shield, ticket, now_us);
    else if (shield->pressed_us == 0)
        shield->pressed_us = now_us;
}

void shield_leave(struct shield *shield, struct ticket *ticket, bool ran, int64_t now_us)
{
    const enum ticket_state state = ticket->state;

    if (state != TICKET_WAITING && state != TICKET_RUNNING)
        return;
    pass_time(shield, now_us);
    if (state == TICKET_WAITING) {
        unqueue(shield, ticket);
    } else {
        if (ran)
            runs_learn(shield, ticket, now_us);
        if (ticket->charged_us != 0 && !ticket->overdrawn)
            budget_charge(&shield->budgets, ticket->visitor,
                          now_us - ticket->started_us - ticket->idle_us - ticket->charged_us,
                          now_us);
        add_running(shield, ticket, -1);
        shield->measured_runs += ticket->measuring;
    }
    ticket->cls->requests--;
    ticket->state = TICKET_UNUSED;
    if (!shield->overloaded)
        calm_note_departure(shield, now_us);
    start_waiters(shield, now_us);
    watch_pressure(shield, now_us);
}
