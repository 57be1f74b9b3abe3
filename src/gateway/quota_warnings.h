/* quota_warnings.h: logs event=quota_warning for a limit's `warn`. Gateways agree on who logs it
 * through a value in the store, which lasts for the window. No request waits for that. */
#ifndef STINTD_GATEWAY_QUOTA_WARNINGS_H
#define STINTD_GATEWAY_QUOTA_WARNINGS_H

#include "admit/facts.h"
#include "base/list.h"
#include "store/store.h"

struct quota_warnings {
    struct task task;
    struct store *store;
    struct list pending;
    size_t pending_count;
    struct recent_warning *recent; /* NULL until the first one */
};

void quota_warnings_init(struct quota_warnings *warnings, struct event_base *loop,
                         struct store *store);
/* After store_free. */
void quota_warnings_free(struct quota_warnings *warnings);
/* Looks at the results of a check or a charge. */
void quota_warnings_note(struct quota_warnings *warnings, struct facts *facts,
                         const struct limit_query *query);
/* Whether none is waiting for the store's answer. */
bool quota_warnings_idle(const struct quota_warnings *warnings);

#endif
