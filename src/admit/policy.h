/* policy.h: which handler serves a request, and what each limit asks of it. No I/O. */
#ifndef STINTD_ADMIT_POLICY_H
#define STINTD_ADMIT_POLICY_H

#include "admit/client.h"

/* What one limit asks of a request. */
struct claim {
    const struct limit *limit;
    const struct quota *quota;
    const char *client;
    int64_t cost;                        /* 0 if only `running` applies */
    size_t first_counter, counter_count; /* its part of the admission's query */
    bool is_extra;     /* a further client of the claim before it; see client_names */
    bool over_cap;     /* the limit only watches, and had no slot free */
    bool end_unknown;  /* nobody will say when the request ends, so it takes no slot */
    bool runs_nothing; /* only its password is checked, so `running` does not apply */
    bool checks_ban;   /* though it has no cost */
};

/* What a request adds to the `cost` of its key's usage, and the limit that says so, or NULL. */
struct price {
    const struct limit *limit;
    int64_t cost;
};

/* The first that matches, or NULL. */
const struct handler *policy_handler(struct facts *facts);
const struct handler *policy_builtin(struct facts *facts);
/* Returns how many: none if the limit does not apply, or is free or unlimited for this request, and
 * more than one only if parsers differ on who the client is. */
size_t policy_claims(struct facts *facts, const struct limit *limit,
                     struct claim claims[CLIENT_NAMES_MAX]);
/* By the limit per key that applies and has the longest window, whatever the plan. Limits on time
 * or on failures are left out. With no such limit the cost is 1. */
struct price policy_price(struct facts *facts);

/* How many of the claim's client may run at once. */
static inline int64_t claim_running(const struct claim *claim)
{
    return claim->quota->running > 0 ? claim->quota->running : claim->limit->running;
}

#endif
