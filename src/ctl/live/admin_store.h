/* admin_store.h: stintctl's way to the live counters and overrides. It runs the operations of
 * store/backend.h and waits for each: on the shared store, with the gateway's own code, or else on
 * the daemon's memory. A call that returns false has put the cause in `trouble`. */
#ifndef STINTD_CTL_LIVE_ADMIN_STORE_H
#define STINTD_CTL_LIVE_ADMIN_STORE_H

#include "ctl/live/daemon.h"
#include "store/backend.h"

/* Gets some keys, which are good until it returns. It may use the store. False stops the scan. */
typedef bool admin_store_visit(void *context, const struct strings *keys);

struct admin_store {
    struct ctl *ctl;
    struct backend *backend;
    struct event_base *loop;
    struct redis_conf redis;
    uid_t owner; /* root uses the state file as this user and group; 0 for as itself */
    gid_t group;
    bool absent;  /* the counts are the daemon's, and none is running */
    bool bad_key; /* the latest operation was STORE_REJECTED */
    char trouble[TROUBLE_SIZE];
};

/* After ctl_load. It is to be closed even if this fails. */
bool admin_store_open(struct admin_store *store, struct ctl *ctl);
void admin_store_close(struct admin_store *store);
/* Closes it. Unless all went `well`, this reports the trouble. */
enum ctl_status admin_store_finish(struct admin_store *store, bool well);
/* Sets `trouble`, and returns false. */
bool admin_store_fail(struct admin_store *store, const char *format, ...) PRINTF_LIKE(2, 3);

/* Any operation; `done` is this one's to set. */
bool admin_store_run(struct admin_store *store, struct operation *operation);
/* Fills in the results. The daemon takes only a peek. */
bool admin_store_decide(struct admin_store *store, struct limit_query *query);
/* Gives the counter more units, or with 0 only reads its balance. */
bool admin_store_grant(struct admin_store *store, const struct counter *counter, int64_t units,
                       struct balance *balance);
/* The keys that start with the prefix, a colon and `kind`, on every server. Other keys may come
 * too, and a key may come twice. */
bool admin_store_scan(struct admin_store *store, const char *kind, admin_store_visit *visit,
                      void *context);
/* Adds 1 to `*count` if the key was there. */
bool admin_store_forget(struct admin_store *store, const char *key, int64_t *count);
/* The list starts empty, and is the caller's to free. */
bool admin_store_overrides(struct admin_store *store, struct overrides *list);
/* Lets one last for `ms` from now; 0 lifts it. */
bool admin_store_override(struct admin_store *store, const char *member, int64_t ms,
                          int64_t *ends_ms);
/* For each server, a hash tag that leads to it. */
bool admin_store_masters(struct admin_store *store, struct strings *tags);

#endif
