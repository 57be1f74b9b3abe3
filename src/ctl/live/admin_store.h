/* admin_store.h: the live counters and overrides, wherever the configuration keeps them: in Redis,
 * which it reaches with the gateway's own code, or else in the daemon's memory. A call that returns
 * false has put the cause in `trouble`. */
#ifndef STINTD_CTL_LIVE_ADMIN_STORE_H
#define STINTD_CTL_LIVE_ADMIN_STORE_H

#include "admit/limit_query.h"
#include "admit/overrides.h"
#include "ctl/live/daemon.h"

/* Gets some keys, which are good until it returns. It may use the store. False stops the scan. */
typedef bool admin_store_visit(void *context, const struct strings *keys);

struct admin_store {
    struct ctl *ctl;
    const struct admin_store_ops *ops;
    void *state;
    bool absent;  /* the counts are the daemon's, and none is running */
    bool bad_key; /* the latest peek failed only because a key holds something else */
    char trouble[TROUBLE_SIZE];
};

struct admin_store_ops {
    bool (*open)(struct admin_store *store);
    void (*close)(struct admin_store *store);
    /* Other keys than were asked for may come too, and a key may come twice. */
    bool (*scan)(struct admin_store *store, bool only_bans, admin_store_visit *visit,
                 void *context);
    /* Fills in the results of a peek. */
    bool (*peek)(struct admin_store *store, struct limit_query *query);
    /* Adds 1 to `*count` if the key was there. */
    bool (*forget)(struct admin_store *store, const char *key, int64_t *count);
    /* The list starts empty, and is the caller's to free. */
    bool (*overrides)(struct admin_store *store, struct overrides *list);
    /* Lets one last for `ms` from now; 0 lifts it. */
    bool (*override)(struct admin_store *store, const char *member, int64_t ms, int64_t *ends_ms);
};

extern const struct admin_store_ops admin_store_in_redis, admin_store_in_daemon;

/* After ctl_load. It is to be closed even if this fails. */
bool admin_store_open(struct admin_store *store, struct ctl *ctl);
void admin_store_close(struct admin_store *store);
/* Closes it. Unless all went `well`, this reports the trouble. */
enum ctl_status admin_store_finish(struct admin_store *store, bool well);
/* Sets `trouble`, and returns false. */
bool admin_store_fail(struct admin_store *store, const char *format, ...) PRINTF_LIKE(2, 3);

/* admin_store_redis.c. For each master, a name that makes it the server. */
bool admin_store_masters(struct admin_store *store, struct strings *names);
/* As a gateway does, with the charges. */
bool admin_store_decide(struct admin_store *store, struct limit_query *query);
/* NULL if it is not known. */
const struct endpoint *admin_store_server_for(const struct admin_store *store, const char *name);

#endif
