#include "config.h"

#include "handler/pool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "conf/ini.h"

#define IDLE_SECONDS 10
/* A worker needs a moment to clean up after a request. Past this, it is taken to be working. */
#define CLEAN_UP_MS 20

/* It lives while it has a lease or an idle connection. */
struct pool {
    struct list in_handlers;
    struct handlers *handlers;
    struct task task;
    char name[INI_NAME_MAX + 1];
    struct endpoint endpoint;
    int64_t cap, granted, idle_count;
    struct list idle; /* the oldest first */
    struct list waiting;
    bool close_next;
};

struct idle {
    struct list in_pool;
    struct pool *pool;
    struct lease *lease; /* once it is reserved, and so out of the pool's list */
    int64_t since_ms;
    struct event event;
};

static struct pool *pool_at(struct list *member)
{
    return CONTAINER_OF(member, struct pool, in_handlers);
}

static struct idle *idle_at(struct list *member)
{
    return CONTAINER_OF(member, struct idle, in_pool);
}

static int take_idle(struct idle *idle)
{
    const int fd = event_get_fd(&idle->event);

    event_del(&idle->event);
    list_remove(&idle->in_pool);
    if (idle->lease != NULL)
        idle->lease->kept = NULL;
    else
        idle->pool->idle_count--;
    free(idle);
    return fd;
}

/* The newest comes first, so that spare connections time out and free their workers. */
static struct idle *find_ready(const struct pool *pool)
{
    for (struct list *at = pool->idle.prev; at != &pool->idle; at = at->prev)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): take_idle unlinks what it frees. */
        if (compat_peer_progress(event_get_fd(&idle_at(at)->event), pool->endpoint.port != 0) !=
            PEER_BEHIND)
            return idle_at(at);
    return NULL;
}

/* Whether a new connection may be opened although no idle one is ready. Those with a working
 * worker count towards the cap; but if all are such, one gives way, as other workers may be free.
 */
static bool make_room(struct pool *pool)
{
    if (pool->granted + pool->idle_count < pool->cap)
        return true;
    REQUIRE(!list_empty(&pool->idle));
    const int64_t now_ms = clock_steady_ms();
    const bool all_working = now_ms - idle_at(pool->idle.prev)->since_ms >= CLEAN_UP_MS;

    if (all_working && pool->granted == 0) {
        close(take_idle(idle_at(list_shift(&pool->idle))));
        return true;
    }
    /* No event says when a worker reads. */
    task_wake_at(&pool->task, now_ms + (all_working ? CLEAN_UP_MS : 1));
    return false;
}

/* Grants the leases that can be served, and frees the pool if it is unused. */
static void run(void *context)
{
    struct pool *pool = context;

    while (!list_empty(&pool->waiting) && pool->granted < pool->cap) {
        struct idle *ready = find_ready(pool);
        if (ready == NULL && !make_room(pool))
            break;
        struct lease *lease = CONTAINER_OF(list_shift(&pool->waiting), struct lease, in_queue);
        if (ready != NULL && lease->may_reuse) {
            list_remove(&ready->in_pool);
            pool->idle_count--;
            ready->lease = lease;
            lease->kept = ready;
        } else if (ready != NULL) {
            close(take_idle(ready));
        }
        lease->granted = true;
        pool->granted++;
        task_wake(lease->owner);
    }
    if (pool->granted == 0 && pool->idle_count == 0) {
        task_cancel(&pool->task);
        list_remove(&pool->in_handlers);
        free(pool);
    }
}

/* It has been idle for long, or the handler has closed it or sends something unasked. */
static void on_idle_event(evutil_socket_t fd, short what, void *context)
{
    struct idle *idle = context;
    struct pool *pool = idle->pool;

    (void)fd;
    (void)what;
    close(take_idle(idle));
    run(pool);
}

/* Here and below, the new owner watches the descriptor before the old one stops. libevent then has
 * no change to tell the kernel. */
void lease_offer(struct lease *lease, struct stream *stream)
{
    const struct timeval longest = {IDLE_SECONDS, 0};
    struct pool *pool = lease->pool;

    if (pool == NULL)
        return;
    const bool keep = pool->granted + pool->idle_count <= pool->cap && !pool->close_next &&
                      !pool->handlers->stopping;
    struct idle *idle = keep ? malloc(sizeof *idle) : NULL;

    pool->close_next = false;
    if (idle == NULL)
        return;
    idle->pool = pool;
    idle->lease = NULL;
    idle->since_ms = clock_steady_ms();
    list_append(&pool->idle, &idle->in_pool);
    pool->idle_count++;
    event_assign(&idle->event, pool->handlers->loop, stream->fd, EV_READ, on_idle_event, idle);
    if (event_add(&idle->event, &longest) == 0)
        stream_detach(stream);
    else
        take_idle(idle);
}

bool lease_reuse(struct lease *lease, struct stream *stream, struct buffer *in, struct buffer *out)
{
    if (lease->kept == NULL)
        return false;
    stream_open(stream, event_get_fd(&lease->kept->event), lease->owner, in, out);
    stream_want_input(stream, true);
    take_idle(lease->kept);
    return true;
}

static struct pool *pool_for(struct handlers *handlers, const struct handler *handler)
{
    LIST_EACH (at, &handlers->pools)
        if (strcmp(pool_at(at)->name, handler->name) == 0 &&
            strcmp(pool_at(at)->endpoint.text, handler->fastcgi.text) == 0)
            return pool_at(at);

    struct pool *pool = calloc(1, sizeof *pool);
    if (pool != NULL) {
        pool->handlers = handlers;
        task_init(&pool->task, handlers->loop, run, pool);
        snprintf(pool->name, sizeof pool->name, "%s", handler->name);
        pool->endpoint = handler->fastcgi;
        list_init(&pool->idle);
        list_init(&pool->waiting);
        list_append(&handlers->pools, &pool->in_handlers);
    }
    return pool;
}

bool lease_request(struct lease *lease, struct handlers *handlers, const struct handler *handler,
                   bool may_reuse, struct task *owner)
{
    *lease =
        (struct lease){.owner = owner, .may_reuse = may_reuse, .granted = handler->keepalive == 0};
    if (lease->granted)
        return true;
    lease->pool = pool_for(handlers, handler);
    if (lease->pool == NULL)
        return false;
    lease->pool->cap = handler->keepalive;
    list_append(&lease->pool->waiting, &lease->in_queue);
    run(lease->pool);
    return true;
}

void lease_hurry(struct lease *lease)
{
    if (lease->pool == NULL || lease->granted)
        return;
    list_remove(&lease->in_queue);
    list_append(lease->pool->waiting.next, &lease->in_queue);
}

void lease_end(struct lease *lease)
{
    struct pool *pool = lease->pool;

    if (pool == NULL)
        return;
    if (lease->kept != NULL)
        close(take_idle(lease->kept));
    lease->pool = NULL;
    list_remove(&lease->in_queue);
    pool->granted -= lease->granted;
    run(pool);
}

void pools_free_worker(struct handlers *handlers, const struct endpoint *server,
                       const struct lease *waiting)
{
    LIST_EACH (at, &handlers->pools) {
        struct pool *pool = pool_at(at);
        if (!endpoint_same_socket(&pool->endpoint, server))
            continue;
        struct idle *ready = find_ready(pool);
        if (ready != NULL)
            close(take_idle(ready));
        else if (pool->granted > (waiting->pool == pool))
            pool->close_next = true;
        run(pool);
    }
}

void pools_close_idle(struct handlers *handlers)
{
    LIST_EACH (at, &handlers->pools) {
        LIST_EACH (member, &pool_at(at)->idle)
            close(take_idle(idle_at(member)));
        run(pool_at(at));
    }
}
