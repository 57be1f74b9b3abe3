/* timing.h: how long a class of pages takes at rest, and how much slower one run of it was.
 *
 * Times are compared as logarithms, so that one very slow page weighs no more than one very quick
 * one. A load is the mean number of pages in progress during a run. */
#ifndef STINTD_ADMIT_SHIELD_TIMING_H
#define STINTD_ADMIT_SHIELD_TIMING_H

#include <stdbool.h>
#include <stdint.h>

#define SECOND_US INT64_C(1000000)
/* Loads and demands are counted in thousandths of a slot. */
#define ONE_SLOT INT64_C(1000)

/* A slowdown is a base-2 logarithm, times 256: these stand for 1.15, 1.4, 1.6... times as slow. */
enum {
    SLOWER_1_15 = 52,
    SLOWER_1_4 = 124,
    SLOWER_1_6 = 174,
    SLOWER_2 = 256,
    SLOWER_2_5 = 338,
    SLOWER_3 = 406,
    SLOWER_8 = 768
};

/* A zeroed struct knows nothing. */
struct timing {
    int64_t cost_us;   /* the mean time at rest */
    int64_t rest;      /* the mean of its logarithm */
    int64_t rest_load; /* the lowest load at which those were measured */
    int samples;       /* how many the means stand for */
};

int64_t timing_log(int64_t value);
/* `value`, divided by a slowdown. */
int64_t timing_divide(int64_t value, int64_t slowdown);
/* Ignores a run under more load than the earlier ones. */
void timing_learn(struct timing *timing, int64_t time_us, int64_t load);
int64_t timing_slowdown(const struct timing *timing, int64_t time_us);

#endif
