#include "config.h"

#include "gateway/waiters.h"

#include "base/util.h"

#define WORKERS_PER_WAITER 4

static struct waiter *waiter_at(struct list *member)
{
    return CONTAINER_OF(member, struct waiter, in_all);
}

bool waiters_join(struct waiters *waiters, struct waiter *waiter, int workers, uint64_t client,
                  struct task *owner)
{
    struct waiter *greediest = NULL;

    if (workers == 0 || waiter->among != NULL || waiter->displaced)
        return !waiter->displaced;
    *waiter = (struct waiter){.owner = owner, .client = client};
    LIST_EACH (at, &waiters->all) {
        struct waiter *other = waiter_at(at);
        waiter->rank += other->client == client;
        if (greediest == NULL || other->rank >= greediest->rank)
            greediest = other;
    }
    if (waiters->count >= workers / WORKERS_PER_WAITER) {
        if (greediest == NULL || greediest->rank <= waiter->rank)
            return false;
        waiters_leave(greediest);
        greediest->displaced = true;
        task_wake(greediest->owner);
    }
    waiter->among = waiters;
    list_append(&waiters->all, &waiter->in_all);
    waiters->count++;
    return true;
}

int waiters_room(const struct waiters *waiters, int workers)
{
    return workers / WORKERS_PER_WAITER - waiters->count;
}

void waiters_leave(struct waiter *waiter)
{
    struct waiters *waiters = waiter->among;

    if (waiters == NULL)
        return;
    for (struct list *at = waiter->in_all.next; at != &waiters->all; at = at->next)
        waiter_at(at)->rank -= waiter_at(at)->client == waiter->client;
    list_remove(&waiter->in_all);
    waiters->count--;
    waiter->among = NULL;
}
