/* deny_cache.h: the refusals that the shared store has given, remembered by key, quota and cost
 * until they end. So a flood does not reach that store, and an outage frees nobody. Of the requests
 * that a refusal answers, one a second asks the store again, so that a reset is felt. The table has
 * a fixed size, and forgets the refusal that was used longest ago. */
#ifndef STINTD_STORE_DENY_CACHE_H
#define STINTD_STORE_DENY_CACHE_H

#include "admit/limit_query.h"

struct deny_cache;

struct deny_cache *deny_cache_new(void);
/* Takes NULL too. */
void deny_cache_free(struct deny_cache *cache);
/* Learns from the results that the store has given. Times are of the steady clock. */
void deny_cache_note(struct deny_cache *cache, const struct limit_query *query, int64_t now_ms);
/* True, with results for the counters that are over, if the request is known to be refused.
 * If the store `can_be_asked`, it is false when that is due, or when only the store knows the wait.
 */
bool deny_cache_refuses(struct deny_cache *cache, struct limit_query *query, bool can_be_asked,
                        int64_t now_ms);

#endif
