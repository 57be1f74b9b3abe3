/* prospect.h: which limits a caller may meet, judged from a request for something else.
 * What tells who it is (address, key, host, headers) is taken from that request. What it would ask
 * for (method, parameters and, unless it is given, the path) could be anything. */
#ifndef STINTD_ADMIT_PROSPECT_H
#define STINTD_ADMIT_PROSPECT_H

#include "admit/facts.h"
#include "admit/limit_query.h"

/* Adds those limits' counters to `query`, as a peek. The path, if any, is in ?path=. A failure
 * shows in the request's arena. */
void prospect_query(struct facts *facts, struct limit_query *query);

#endif
