/* majority.h: finds the client that has more than half of something, with no table (Boyer and
 * Moore's vote). Vote once for each item; then add up the candidate's share to confirm it. */
#ifndef STINTD_GATEWAY_MAJORITY_H
#define STINTD_GATEWAY_MAJORITY_H

#include <stdint.h>

/* Start with it zeroed. */
struct majority {
    uint64_t candidate;
    int64_t lead, total;
};

static inline void majority_vote(struct majority *majority, uint64_t client, int64_t weight)
{
    majority->total += weight;
    majority->lead += client == majority->candidate ? weight : -weight;
    if (majority->lead < 0) {
        majority->candidate = client;
        majority->lead = -majority->lead;
    }
}

#endif
