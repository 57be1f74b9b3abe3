#include "config.h"

#include "admit/shield/capacity.h"

#include "base/util.h"

#define SLOTS_MAX 10000
#define RUNS_FOR_DECISION 12
#define RUNS_IF_CLEAR 6
#define DECISION_GAP_US (SECOND_US / 2)
/* A probe slows every page for a few seconds. */
#define PROBE_GAP_US (300 * SECOND_US)
#define PROBE_LONGEST_US (20 * SECOND_US)

enum finding { FOUND_NOTHING_YET, FOUND_STEADY, FOUND_UNCLEAR, FOUND_SLOWED, FOUND_NO_REST };

static void start_afresh(struct capacity *capacity)
{
    capacity->flooded = capacity->others = (struct tally){0};
}

void capacity_init(struct capacity *capacity, int64_t cores)
{
    *capacity =
        (struct capacity){.cores = cores, .slots = cores, .most = cores, .ceiling = CEILING_LEAST};
}

void capacity_fix(struct capacity *capacity, int64_t slots)
{
    if (slots == capacity->fixed)
        return;
    capacity_init(capacity, capacity->cores);
    capacity->fixed = slots;
    if (slots > 0)
        capacity->slots = capacity->ceiling = slots;
    capacity->slowed = slots > 0;
}

static void add(struct tally *tally, const struct run *run, int64_t weight, int64_t crowding)
{
    tally->compared++;
    tally->steady += run->slowdown < SLOWER_1_15 && run->slowdown > -SLOWER_1_15;
    tally->weight += weight;
    tally->slowdown += weight * max64(-SLOWER_8, min64(run->slowdown, 2 * SLOWER_8));
    tally->load += weight * run->load;
    tally->crowding += weight * crowding;
}

static int64_t mean_slowdown(const struct tally *tally)
{
    return tally->weight > 0 ? tally->slowdown / tally->weight : 0;
}

/* Eight at once that take four times as long are the work of two. The estimate is rough, so it
 * takes a wide margin to believe in more slots than this host has cores. It is only an upper bound
 * if the times at rest were themselves measured under load. */
static void estimate_slots(struct capacity *capacity, const struct tally *tally)
{
    const int64_t load = tally->load / tally->weight;
    const int64_t estimate = timing_divide(load, mean_slowdown(tally));
    const int64_t rest_load = timing_divide(load, tally->crowding / tally->weight);

    capacity->most = max64(capacity->cores, estimate > 2 * rest_load ? estimate / 2 / ONE_SLOT : 0);
    capacity->slots = max64(min64(2, capacity->cores), min64(estimate / ONE_SLOT, capacity->most));
}

/* What running about `limit` pages at once does to them. On a site that is full, the slowdown keeps
 * pace with the crowding: how many times more pages run now than when the rest was measured. */
static enum finding try_limit(struct capacity *capacity, const struct run *run, int64_t limit)
{
    struct tally *tally = &capacity->flooded;
    const int64_t crowding = timing_log(run->load) - timing_log(run->rest_load);

    if (run->load < limit * ONE_SLOT * 3 / 5)
        return FOUND_NOTHING_YET;
    tally->runs += run->piles_up ? 4 : 1;
    if (run->rest_load > 0 && crowding >= SLOWER_1_6)
        add(tally, run, run->weight * crowding / SLOWER_1_4, crowding);

    const int64_t slowdown = mean_slowdown(tally);
    const bool enough = tally->runs >= 8 * max64(RUNS_FOR_DECISION, limit);
    enum finding finding = FOUND_UNCLEAR;

    if (tally->compared >= RUNS_IF_CLEAR &&
        (slowdown >= SLOWER_3 ||
         (tally->compared >= RUNS_FOR_DECISION && slowdown >= SLOWER_1_6 &&
          tally->slowdown >= tally->crowding * 3 / 4) ||
         (enough && slowdown >= SLOWER_2_5)))
        finding = FOUND_SLOWED;
    else if (tally->compared >= max64(RUNS_IF_CLEAR, limit * 3 / 4) &&
             tally->steady >= tally->compared * 3 / 4 && slowdown < SLOWER_1_15)
        finding = FOUND_STEADY;
    else if (!enough &&
             (tally->compared < max64(RUNS_FOR_DECISION, limit * 3 / 2) || slowdown >= SLOWER_1_4))
        return FOUND_NOTHING_YET;
    else if (tally->compared < RUNS_FOR_DECISION)
        finding = FOUND_NO_REST;
    if (finding != FOUND_NO_REST)
        estimate_slots(capacity, tally);
    start_afresh(capacity);
    return finding;
}

void capacity_note_calm_run(struct capacity *capacity, const struct run *run, bool pressed)
{
    const int64_t ceiling = capacity->ceiling;

    if (capacity->fixed > 0)
        return;
    const enum finding finding = try_limit(capacity, run, ceiling);
    if (finding == FOUND_NOTHING_YET)
        return;
    if (finding == FOUND_SLOWED)
        capacity->ceiling = max64(CEILING_LEAST, min64(ceiling, 4 * capacity->slots));
    else if (finding == FOUND_NO_REST)
        capacity->needs_rest = pressed;
    else if (pressed && !capacity->slowed)
        capacity->ceiling =
            min64(SLOTS_MAX, finding == FOUND_STEADY ? 2 * ceiling + 48 : 2 * ceiling);
    capacity->slowed = finding == FOUND_SLOWED;
}

void capacity_reconsider(struct capacity *capacity)
{
    capacity->slowed = capacity->fixed > 0;
    capacity->needs_rest = false;
    start_afresh(capacity);
}

void capacity_relax(struct capacity *capacity, int64_t peak)
{
    if (capacity->fixed > 0)
        return;
    capacity->ceiling = max64(CEILING_LEAST, min64(capacity->ceiling, 3 * peak));
    capacity_reconsider(capacity);
}

void capacity_begin_overload(struct capacity *capacity, int64_t now_us)
{
    capacity->probing = capacity->checked = false;
    capacity->decided_us = now_us;
    /* If pages were never seen to be slowed, the slots are only a guess. */
    capacity->next_probe_us = now_us + (capacity->slowed ? PROBE_GAP_US : 0);
    if (!capacity->slowed)
        capacity->slots = capacity->most = capacity->cores;
    start_afresh(capacity);
}

void capacity_end_overload(struct capacity *capacity)
{
    capacity->probing = false;
    if (capacity->fixed == 0)
        capacity->ceiling = max64(CEILING_LEAST, 4 * capacity->slots);
    capacity_relax(capacity, SLOTS_MAX);
}

static void probe(struct capacity *capacity, const struct run *run, int64_t now_us)
{
    const enum finding finding = try_limit(capacity, run, capacity->ceiling);

    if (finding == FOUND_NOTHING_YET && now_us - capacity->decided_us < PROBE_LONGEST_US)
        return;
    capacity->decided_us = now_us;
    capacity->next_probe_us = now_us + PROBE_GAP_US;
    capacity->probing = finding == FOUND_STEADY || finding == FOUND_UNCLEAR;
    if (capacity->probing)
        capacity->ceiling = min64(SLOTS_MAX, capacity->ceiling * (finding == FOUND_STEADY ? 4 : 2));
}

static void adjust(struct capacity *capacity, int64_t now_us)
{
    const int64_t flooded = mean_slowdown(&capacity->flooded);
    const int64_t others =
        capacity->others.compared >= RUNS_IF_CLEAR ? mean_slowdown(&capacity->others) : 0;

    if (flooded > SLOWER_1_6 || others > SLOWER_2)
        capacity->slots = max64(min64(2, capacity->cores), capacity->slots * 7 / 10);
    else if (flooded < SLOWER_1_15 && others < SLOWER_1_4)
        capacity->slots = min64(capacity->most, capacity->slots + 1 + capacity->slots / 4);
    /* Pages that are as slow with few at once were not slowed by their number. */
    if (!capacity->checked && flooded > SLOWER_3)
        capacity->next_probe_us = now_us;
    else if (now_us >= capacity->next_probe_us) {
        capacity->probing = true;
        capacity->ceiling = max64(CEILING_LEAST, 4 * capacity->slots);
    }
    capacity->checked = true;
    capacity->decided_us = now_us;
    start_afresh(capacity);
}

void capacity_note_overloaded_run(struct capacity *capacity, const struct run *run, int64_t now_us)
{
    if (capacity->fixed > 0)
        return;
    if (capacity->probing) {
        probe(capacity, run, now_us);
        return;
    }
    /* It ran among the crowd that was let in earlier. */
    if (run->load > (2 * capacity->slots + 1) * ONE_SLOT || run->rest_load == 0)
        return;
    add(run->flooded ? &capacity->flooded : &capacity->others, run, run->weight, 0);
    if (capacity->flooded.compared >= max64(RUNS_FOR_DECISION, 2 * capacity->slots) &&
        now_us - capacity->decided_us >= DECISION_GAP_US)
        adjust(capacity, now_us);
}

int64_t capacity_for_flood(const struct capacity *capacity)
{
    if (capacity->fixed > 0)
        return capacity->fixed;
    return capacity->probing ? capacity->ceiling : max64(1, capacity->slots * 3 / 4);
}
