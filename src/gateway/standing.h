/* standing.h: whether a request's client has been banned or allowed by hand. */
#ifndef STINTD_GATEWAY_STANDING_H
#define STINTD_GATEWAY_STANDING_H

#include "admit/facts.h"
#include "admit/limit_query.h"
#include "admit/overrides.h"

/* The ban if there is one, else the quota, else NULL. */
const struct override *standing_of(struct facts *facts, const struct overrides *list);
/* A ban as a rate that is over until the ban ends, which is how logs and answers tell it. */
struct counter standing_as_counter(const struct override *ban, const struct overrides *list);

#endif
