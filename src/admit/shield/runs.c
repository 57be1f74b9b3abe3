#include "config.h"

#include "admit/shield/runs.h"

#include "base/util.h"

#define TIME_MAX_US (3600 * SECOND_US)
#define ODD_RUNS_MAX 3
#define STEADY_RUNS_NEEDED 12
/* So many runs with few others give a class its time at rest. A long run counts twice. */
#define QUIET_RUNS_NEEDED 4
#define LONG_RUN_US (SECOND_US * 2 / 5)
/* A class with at most so many requests in progress may borrow that time from above. */
#define RARE_MAX 2
#define SAMPLES_FOR_RARE 6

/* What to compare a run with: its class, or for a rare one the class above. May be NULL. */
static const struct timing *reference_of(const struct shield *shield, const struct page_class *cls)
{
    if (cls->quiet_runs >= QUIET_RUNS_NEEDED / 2 && cls->own.samples >= 2)
        return &cls->own;
    /* Unless so many pile up that there was no time to measure each. */
    if (cls->requests > RARE_MAX && shield->busy_us >= shield->measure_again_us)
        return NULL;
    while (cls != NULL && cls->below.samples < SAMPLES_FOR_RARE)
        cls = cls->parent;
    return cls != NULL ? &cls->below : NULL;
}

/* A class only waits if far more of its pages than there are cores run at once, none the slower. */
static void note_whether_it_waits(const struct shield *shield, struct page_class *cls,
                                  int64_t slowdown)
{
    if (slowdown > SLOWER_2)
        cls->steady_runs = (int)max64(0, cls->steady_runs - 2);
    else if (slowdown < SLOWER_1_4 && cls->running >= 4 * shield->capacity.cores + 8)
        cls->steady_runs = (int)min64(cls->steady_runs + 1, INT64_C(2) * STEADY_RUNS_NEEDED);

    if (cls->steady_runs == 0 || shield->capacity.fixed > 0)
        cls->waiting_room = 0;
    else if (cls->steady_runs >= STEADY_RUNS_NEEDED && slowdown < SLOWER_1_4)
        cls->waiting_room = (int)max64(cls->waiting_room, INT64_C(2) * cls->running);
}

/* Eight pages at once cannot make each 20 times as slow: the page itself has changed. */
static bool forget_if_changed(struct page_class *cls, const struct run *run)
{
    const bool odd = run->slowdown > timing_log(run->load) - timing_log(ONE_SLOT) + SLOWER_2;

    cls->odd_runs = odd ? cls->odd_runs + 1 : 0;
    if (cls->odd_runs >= ODD_RUNS_MAX) {
        cls->own = (struct timing){0};
        cls->quiet_runs = cls->odd_runs = 0;
    }
    return odd;
}

static void judge(struct shield *shield, const struct ticket *ticket, const struct run *run,
                  int64_t now_us)
{
    const bool compared = run->rest_load > 0;

    if (compared && (run->load >= 2 * run->rest_load || ticket->lane == LANE_WAITS))
        note_whether_it_waits(shield, ticket->cls, run->slowdown);
    if (compared && run->load >= 2 * run->rest_load)
        ticket->cls->slowdown += (run->slowdown - ticket->cls->slowdown) / 4;
    if (ticket->lane == LANE_WAITS)
        return;
    if (shield->overloaded)
        capacity_note_overloaded_run(&shield->capacity, run, now_us);
    else if (shield->measuring_us == 0 && !(compared && forget_if_changed(ticket->cls, run)))
        capacity_note_calm_run(&shield->capacity, run, shield->pressed_us != 0);
}

bool runs_must_measure(const struct page_class *cls)
{
    return cls->quiet_runs < QUIET_RUNS_NEEDED && cls->requests > RARE_MAX;
}

void runs_learn(struct shield *shield, const struct ticket *ticket, int64_t now_us)
{
    struct page_class *cls = ticket->cls;
    const struct timing *reference = reference_of(shield, cls);
    const int64_t whole_us = max64(1, now_us - ticket->started_us);
    const int64_t time_us = max64(1, min64(whole_us - ticket->idle_us, TIME_MAX_US));
    const int64_t load =
        max64(ONE_SLOT, (shield->busy - ticket->busy_at_start) * ONE_SLOT / whole_us);

    struct run run = {
        .load = load, .flooded = ticket->lane != LANE_OPEN, .piles_up = cls->requests > RARE_MAX};

    if (reference != NULL) {
        run.slowdown = timing_slowdown(reference, time_us);
        /* Costly pages, and those that pile up, say most about the site's load. */
        run.weight =
            (1 + min64(reference->cost_us, SECOND_US / 2) / 10000) * min64(cls->requests, 8);
        run.rest_load = reference->rest_load;
    }
    if (run.slowdown >= SLOWER_2)
        shield->slowed_until_us =
            max64(shield->slowed_until_us, now_us + max64(time_us, SECOND_US));
    judge(shield, ticket, &run, now_us);
    if (ticket->lane == LANE_WAITS && !ticket->released)
        return;
    if (cls->quiet_runs < QUIET_RUNS_NEEDED && (ticket->measuring || load <= 3 * ONE_SLOT))
        cls->quiet_runs += time_us >= LONG_RUN_US ? 2 : 1;
    timing_learn(&cls->own, time_us, load);
    for (; cls != NULL; cls = cls->parent)
        timing_learn(&cls->below, time_us, load);
}
