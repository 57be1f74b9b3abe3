/* pool.h: the kept connections to one FastCGI handler.
 *
 * A kept connection holds one of the handler's workers even while idle. So `keepalive` is a hard
 * cap on connections, and calls queue for a lease, first come first served. With no `keepalive`
 * there is no cap, and nothing is kept.
 *
 * A worker may go on working after its answer, as with PHP's fastcgi_finish_request(). php-fpm
 * reads the end of a GET only when it is ready for the next request, so a connection with unread
 * bytes is passed over. */
#ifndef STINTD_HANDLER_POOL_H
#define STINTD_HANDLER_POOL_H

#include "handler/backend.h"

/* A call's right to one connection. It is part of the call; zeroed, it is unused. */
struct lease {
    struct list in_queue;
    struct pool *pool;
    struct task *owner;
    struct idle *kept; /* the connection that is reserved for it, or NULL */
    bool may_reuse;
    bool granted;
};

/* Grants the lease now, or later and wakes `owner`. A kept connection may die at any moment, so
 * only a request that can be sent again `may_reuse` one. False if memory runs out. */
bool lease_request(struct lease *lease, struct handlers *handlers, const struct handler *handler,
                   bool may_reuse, struct task *owner);
/* Puts one that is waiting first in the queue. */
void lease_hurry(struct lease *lease);
/* Once it is granted: opens the stream on its kept connection, if it has one. */
bool lease_reuse(struct lease *lease, struct stream *stream, struct buffer *in, struct buffer *out);
/* Offers a connection that is fit for another request. The stream is closed if it is taken. */
void lease_offer(struct lease *lease, struct stream *stream);
/* Ends it, granted or not. */
void lease_end(struct lease *lease);

/* For a new connection that no worker picks up: kept ones may hold them all. Each pool for that
 * server closes one connection, now or when the next is offered. */
void pools_free_worker(struct handlers *handlers, const struct endpoint *server,
                       const struct lease *waiting);
/* Closes every idle connection. */
void pools_close_idle(struct handlers *handlers);

#endif
