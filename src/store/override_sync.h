/* override_sync.h: keeps a copy of the shared store's overrides. While requests keep coming it
 * reads them about once a second, and the old copy serves meanwhile. After a quiet spell the next
 * requests wait for a new copy. While the store cannot be read, the copy stays as it was. */
#ifndef STINTD_STORE_OVERRIDE_SYNC_H
#define STINTD_STORE_OVERRIDE_SYNC_H

#include "store/breaker.h"

/* A zeroed struct has not waited yet. */
struct override_wait {
    struct list in_sync;
    struct task *owner;
    bool over;
};

struct override_sync {
    struct task task;
    struct breaker *breaker;
    struct overrides *list, incoming;
    struct operation read;
    char key[96];
    struct list waiters;
    int64_t due_ms, wanted_ms; /* of the next read, and of the latest request */
    bool stale;                /* requests wait for the read that is pending */
    bool complained;
};

/* `breaker` and `list` are borrowed. */
void override_sync_init(struct override_sync *sync, struct breaker *breaker,
                        struct overrides *list);
/* After the backend is destroyed. Forgets the waiters. */
void override_sync_free(struct override_sync *sync);
/* Starts a read if one is due, and keeps them coming for a while. */
void override_sync_want(struct override_sync *sync);
/* True if the list can be used now. Otherwise `owner` is woken when the wait is `over`. */
bool override_sync_await(struct override_sync *sync, struct override_wait *wait,
                         struct task *owner);

#endif
