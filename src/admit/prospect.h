/* prospect.h: which limits a caller may meet, judged from a request for something else.
 * What tells who it is (address, key, host, headers) is taken from that request. What it would ask
 * for (method, parameters and, unless it is given, the path) could be anything. */
#ifndef STINTD_ADMIT_PROSPECT_H
#define STINTD_ADMIT_PROSPECT_H

#include "admit/policy.h"

struct prospect {
    struct facts facts;
    bool has_path;
    uint8_t *judged; /* what is already known of each [match] */
};

/* `path` is decoded and normalised, or NULL. A failure shows in the request's arena. */
void prospect_init(struct prospect *prospect, const struct facts *facts, const char *path);
/* False if the limit cannot apply, or has no quota that is this caller's own. */
bool prospect_claim(struct prospect *prospect, const struct limit *limit, struct claim *claim);

#endif
