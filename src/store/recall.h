/* recall.h: the refusals that Redis has given, remembered by key, quota and cost until they end.
 * So a flood does not reach Redis, and an outage frees nobody. Of the requests that a refusal
 * answers, one a second asks Redis again, so that a reset is felt. The table has a fixed size, and
 * forgets the refusal that was used longest ago. */
#ifndef STINTD_STORE_RECALL_H
#define STINTD_STORE_RECALL_H

#include "admit/limit_query.h"

struct recall;

struct recall *recall_new(void);
/* Takes NULL too. */
void recall_free(struct recall *recall);
/* Learns from the results that Redis has given. Times are of the steady clock. */
void recall_note(struct recall *recall, const struct limit_query *query, int64_t now_ms);
/* True, with results for the counters that are over, if the request is known to be refused.
 * If Redis `can_be_asked`, it is false when it is time to, or when only Redis knows the wait. */
bool recall_refuses(struct recall *recall, struct limit_query *query, bool can_be_asked,
                    int64_t now_ms);

#endif
