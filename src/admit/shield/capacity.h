/* capacity.h: learns how many pages a site can run at once, from how much slower they get.
 *
 * While there is no overload, requests beyond `ceiling` wait, and the ceiling rises for as long as
 * pages are not slowed by it. If they are, `slowed` is set and `slots` is the estimate. During an
 * overload the slots follow the slowdown, and a short probe now and then looks for more. */
#ifndef STINTD_ADMIT_SHIELD_CAPACITY_H
#define STINTD_ADMIT_SHIELD_CAPACITY_H

#include "admit/shield/timing.h"

#define CEILING_LEAST 8

/* One finished page. */
struct run {
    int64_t slowdown, load;
    int64_t rest_load;      /* of what it is compared with; 0 if there is nothing */
    int64_t weight;         /* in the tally */
    bool flooded, piles_up; /* its class */
};

/* The runs since the last decision. */
struct tally {
    int64_t runs; /* in quarters: one of a class that does not pile up counts for little */
    int64_t compared, steady; /* the latter took their usual time */
    int64_t weight;           /* the rest are weighted sums */
    int64_t slowdown, load, crowding;
};

struct capacity {
    int64_t cores;
    int64_t fixed; /* the configured `running`, or 0 */
    int64_t slots;
    int64_t most; /* the slots grow past this only by a probe */
    int64_t ceiling;
    bool slowed, probing;
    bool needs_rest; /* too few pages could be compared with their time at rest */
    bool checked;    /* this overload has had its first decision */
    int64_t decided_us, next_probe_us;
    struct tally flooded, others;
};

void capacity_init(struct capacity *capacity, int64_t cores);
/* 0 goes back to learning. */
void capacity_fix(struct capacity *capacity, int64_t slots);
/* `pressed`: requests are waiting for the ceiling. */
void capacity_note_calm_run(struct capacity *capacity, const struct run *run, bool pressed);
/* Forgets the evidence so far, which was judged by poorer times at rest. */
void capacity_reconsider(struct capacity *capacity);
/* Nobody has waited lately, and at most `peak` pages ran at once. */
void capacity_relax(struct capacity *capacity, int64_t peak);
void capacity_begin_overload(struct capacity *capacity, int64_t now_us);
void capacity_note_overloaded_run(struct capacity *capacity, const struct run *run, int64_t now_us);
void capacity_end_overload(struct capacity *capacity);
/* How many slots the flood itself may fill. The rest are kept for people and other pages. */
int64_t capacity_for_flood(const struct capacity *capacity);

#endif
