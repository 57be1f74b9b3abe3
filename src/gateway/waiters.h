/* waiters.h: a request that waits for its verdict holds one of Apache's workers, so only a quarter
 * of them may wait at once. When that many do, a client with fewer waiters takes the last place of
 * the client with most, so that no one client can keep the others from waiting. */
#ifndef STINTD_GATEWAY_WAITERS_H
#define STINTD_GATEWAY_WAITERS_H

#include "base/list.h"
#include "base/task.h"

struct waiters {
    struct list all; /* in order of arrival */
    int count;
};

/* A zeroed struct is not waiting. */
struct waiter {
    struct waiters *among;
    struct list in_all;
    struct task *owner;
    uint64_t client;
    int rank; /* how many of the same client came before it */
    bool displaced;
};

/* Call it each time before waiting. False if there is no place, or if another has taken this one's,
 * in which case `owner` was woken. With 0 `workers` there is no bound. */
bool waiters_join(struct waiters *waiters, struct waiter *waiter, int workers, uint64_t client,
                  struct task *owner);
/* How many more may wait. */
int waiters_room(const struct waiters *waiters, int workers);
/* May be repeated. */
void waiters_leave(struct waiter *waiter);

#endif
