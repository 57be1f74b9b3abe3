/* reasons.h: puts into words why a section applies to a request or does not. The answers are those
 * of admit/, which is asked about one condition at a time. */
#ifndef STINTD_CTL_LIVE_REASONS_H
#define STINTD_CTL_LIVE_REASONS_H

#include "admit/policy.h"

/* The texts live in the request's arena. `claim` is NULL if the limit made none. */
const char *reason_for_limit(struct facts *facts, const struct limit *limit,
                             const struct claim *claim);
/* For a handler that was passed over. */
const char *reason_against_handler(struct facts *facts, const struct handler *handler);

#endif
