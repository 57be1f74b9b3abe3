/* quota.h: the built-in `quota` page, where callers read their own quotas. Looking spends
 * nothing, and starts no ban. */
#ifndef STINTD_GATEWAY_QUOTA_H
#define STINTD_GATEWAY_QUOTA_H

#include "gateway/request.h"

/* Whether the request is for this page, and free of the limit. Only a limit that gives the page's
 * very path holds it: that is how a site keeps it from being flooded, or used to try out keys. */
bool quota_spares(const struct facts *facts, const struct handler *handler,
                  const struct limit *limit);

#endif
