#include "config.h"

#include "admit/shield/timing.h"

#include "base/util.h"

/* Added to every time, so that the jitter of very quick pages is no slowdown. */
#define JITTER_US 2000
/* Up to this load, any site is taken to be at rest. */
#define LOAD_AT_REST (5 * ONE_SLOT / 2)
#define SAMPLES_MAX 32

/* Linear between the powers of two, which is at most 6% off. */
int64_t timing_log(int64_t value)
{
    int bits = 0;

    value = max64(value, 1);
    for (int step = 32; step > 0; step /= 2)
        if (value >> (bits + step) != 0)
            bits += step;
    return (int64_t)(bits - 1) * SLOWER_2 + (value * SLOWER_2 >> bits);
}

int64_t timing_divide(int64_t value, int64_t slowdown)
{
    slowdown = max64(slowdown, 0);
    return (value * SLOWER_2 / (SLOWER_2 + slowdown % SLOWER_2)) >> (slowdown / SLOWER_2);
}

void timing_learn(struct timing *timing, int64_t time_us, int64_t load)
{
    load = max64(load, LOAD_AT_REST);
    if (timing->samples > 0 && load > timing->rest_load * 9 / 8)
        return;
    if (timing->samples == 0 || load < timing->rest_load * 2 / 3) {
        timing->samples = 0;
        timing->rest_load = load;
    }
    if (timing->samples < SAMPLES_MAX)
        timing->samples++;
    timing->cost_us += (time_us - timing->cost_us) / timing->samples;
    timing->rest += (timing_log(time_us + JITTER_US) - timing->rest) / timing->samples;
}

int64_t timing_slowdown(const struct timing *timing, int64_t time_us)
{
    return timing_log(time_us + JITTER_US) - timing->rest;
}
