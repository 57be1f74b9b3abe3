/* builtin.h: who may see the built-in pages, and which limits hold for them. */
#ifndef STINTD_ADMIT_BUILTIN_H
#define STINTD_ADMIT_BUILTIN_H

#include "admit/decision.h"
#include "admit/facts.h"

/* `metrics` and `status` answer only loopback clients, unless their section gives `ip`. */
struct decision builtin_judge_staff_page(const struct facts *facts, const struct handler *handler);
/* For a request that the limits have let through. */
struct decision builtin_judge_quota_page(struct facts *facts, const struct handler *handler);
/* Whether the request is for the quota page, and free of this limit. Only a limit that gives the
 * page's exact path holds it; that keeps it from being flooded, or used to try out keys. */
bool builtin_quota_spares(const struct facts *facts, const struct handler *handler,
                          const struct limit *limit);

#endif
