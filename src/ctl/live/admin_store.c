#include "config.h"

#include "ctl/live/admin_store.h"

#include <stdarg.h>

bool admin_store_open(struct admin_store *store, struct ctl *ctl)
{
    *store = (struct admin_store){.ctl = ctl,
                                  .ops = ctl->conf->redis.enabled ? &admin_store_in_redis
                                                                  : &admin_store_in_daemon};
    return store->ops->open(store);
}

void admin_store_close(struct admin_store *store)
{
    store->ops->close(store);
}

enum ctl_status admin_store_finish(struct admin_store *store, bool well)
{
    admin_store_close(store);
    return well ? CTL_FINE : ctl_fail(store->ctl, "%s", store->trouble);
}

bool admin_store_fail(struct admin_store *store, const char *format, ...)
{
    FORMAT_INTO(store->trouble, format);
    return false;
}
