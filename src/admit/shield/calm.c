#include "config.h"

#include "admit/shield/calm.h"

#include "admit/shield/runs.h"

#define CALM_QUEUE 256
/* Pages that take too long to be judged within that wait get the benefit of the doubt. */
#define UNPROVEN_COST_US (SECOND_US * 3 / 4) /* for each slot */
#define UNPROVEN_MAX 56
#define MEASURING_MAX 2
#define QUICK_US (SECOND_US / 20)
#define MEASURING_RUNS 10
#define MEASURING_LONGEST_US (3 * SECOND_US)
#define PRESSED_US (2 * SECOND_US)
#define RELAX_US (10 * SECOND_US)

/* Holds the load low for a moment, to find the times at rest of the pages that pile up. */
static void begin_measuring(struct shield *shield, int64_t runs, int64_t now_us)
{
    if (shield->measuring_us != 0 || shield->capacity.fixed > 0 || shield->watch)
        return;
    shield->measuring_us = max64(now_us, 1);
    shield->runs_to_measure = runs;
    shield->measured_runs = shield->draining_us = 0;
    capacity_reconsider(&shield->capacity);
}

static void end_measuring_if_done(struct shield *shield, int64_t now_us)
{
    const bool too_long = now_us - shield->measuring_us >= MEASURING_LONGEST_US &&
                          shield->measured_runs >= MEASURING_MAX;
    bool needed = shield->waiting > 0 && shield->measured_runs < shield->runs_to_measure;

    LIST_EACH (link, &shield->queue)
        needed = needed || runs_must_measure(ticket_at(link)->cls);
    if (too_long)
        shield->measure_again_us = now_us + RELAX_US;
    /* The quickest pages finish first, so the last ones are waited for, but not for long. */
    if ((too_long || !needed) && shield->draining_us == 0)
        shield->draining_us = now_us;
    if (shield->draining_us != 0 &&
        (shield->running == 0 || shield->waiting == 0 || now_us - shield->draining_us >= SECOND_US))
        shield->measuring_us = 0;
}

bool calm_may_start(const struct shield *shield, const struct ticket *ticket)
{
    const struct page_class *cls = ticket->cls;
    const int64_t ceiling = shield->capacity.ceiling;
    /* Pages that never end must not hold up the others. */
    const bool stuck = shield->measured_runs < MEASURING_MAX &&
                       shield->busy_us - shield->measuring_us >= MEASURING_LONGEST_US;

    /* The only request of its class is not the cause of the crowd. */
    if (shield->measuring_us == 0 || (stuck && !runs_must_measure(cls)))
        return shield->running < (cls->requests == 1 ? ceiling + ceiling / 2 + 1 : ceiling);
    if (cls->requests == 1 && cls->own.samples > 0 && cls->own.cost_us < QUICK_US)
        return shield->running < ceiling;
    return shield->running < MEASURING_MAX && shield->draining_us == 0;
}

void calm_note_arrival(struct shield *shield, const struct ticket *ticket, int64_t now_us)
{
    const bool knows_nothing = shield->classes.items[0].below.samples == 0;
    const bool nearly_overloaded = shield->capacity.slowed && shield->waiting > CEILING_LEAST;

    if ((knows_nothing || runs_must_measure(ticket->cls)) && !nearly_overloaded &&
        shield->capacity.ceiling == CEILING_LEAST && now_us >= shield->measure_again_us)
        begin_measuring(shield, 0, now_us);
}

void calm_note_departure(struct shield *shield, int64_t now_us)
{
    if (shield->measuring_us != 0)
        end_measuring_if_done(shield, now_us);
    else if (shield->capacity.needs_rest)
        begin_measuring(shield, MEASURING_RUNS, now_us);
}

void calm_tick(struct shield *shield, int64_t now_us)
{
    if (shield->measuring_us != 0 && shield->draining_us != 0)
        end_measuring_if_done(shield, now_us);
    if (now_us - shield->relaxed_us >= RELAX_US) {
        capacity_relax(&shield->capacity, shield->most_running);
        shield->most_running = shield->running;
        shield->relaxed_us = now_us;
    }
}

/* Its pages have been running all through a wait, or are known to take much of one. */
static bool takes_long(const struct page_class *cls)
{
    return cls->own.samples == 0
               ? cls->running >= MEASURING_MAX
               : cls->own.cost_us * ONE_SLOT / cls->own.rest_load > UNPROVEN_COST_US;
}

enum overdue calm_judge_overdue(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    if (shield->capacity.slowed)
        return OVERDUE_OVERLOAD;
    if (shield->running < UNPROVEN_MAX && takes_long(ticket->cls)) {
        shield->measuring_us = 0;
        shield->capacity.ceiling = max64(shield->capacity.ceiling, UNPROVEN_MAX);
        return OVERDUE_RUNS;
    }
    ticket->deadline_us = ticket->arrived_us + 2 * CALM_WAIT_US;
    return now_us < ticket->deadline_us ? OVERDUE_WAITS_ON : OVERDUE_OVERLOAD;
}

/* Most waiters are of one class that is not slowed: a burst of other pages was. */
static bool queue_is_harmless(struct shield *shield)
{
    LIST_EACH (link, &shield->queue) {
        const struct page_class *cls = ticket_at(link)->cls;
        if (cls->requests - cls->running > shield->waiting * 2 / 3)
            return cls->slowdown < SLOWER_1_6 && shield->capacity.fixed == 0;
    }
    return false;
}

/* A burst drains by itself. It is an overload if pages are slowed and the queue stays long. */
bool calm_has_ended(struct shield *shield, int64_t queue_max, int64_t now_us)
{
    const int64_t excess =
        shield->watch ? shield->running - shield->capacity.ceiling : shield->waiting;
    const int64_t patience_us =
        excess >= 3 * shield->capacity.ceiling ? PRESSED_US : 3 * PRESSED_US;

    if (excess <= 0) {
        shield->pressed_us = shield->most_waiting = 0;
        return false;
    }
    if (shield->pressed_us == 0)
        shield->pressed_us = now_us;
    if (shield->capacity.slowed && now_us > shield->slowed_until_us)
        capacity_reconsider(&shield->capacity);
    shield->relaxed_us = now_us;
    shield->most_waiting = max64(shield->most_waiting, excess);
    return excess >=
               (shield->capacity.fixed > 0 ? queue_max : CALM_QUEUE + shield->capacity.ceiling) ||
           (shield->capacity.slowed && now_us - shield->pressed_us >= patience_us &&
            excess > shield->most_waiting * 3 / 4 && !queue_is_harmless(shield));
}
