/* connection.h: the connection to one Redis server. It connects and logs in when there is something
 * to send, and never blocks. No command is ever sent twice.
 *
 * A server that keeps answering is up. So a call times out only when the server has been silent for
 * its timeout, or when it has spent BACKLOG_MS behind other calls. That fails all calls and closes
 * the connection. Time for which this process was held up does not count. */
#ifndef STINTD_STORE_REDIS_CONNECTION_H
#define STINTD_STORE_REDIS_CONNECTION_H

#include <hiredis/hiredis.h>

#include "base/buffer.h"
#include "base/endpoint.h"
#include "base/list.h"
#include "base/task.h"

#define BACKLOG_MS (5 * SECOND_MS)
/* A timer that is this late shows that this process, or its host, was held up. */
#define HELD_UP_MS 20

struct connection;

/* Borrowed for as long as the connection lives. */
struct login {
    const char *username, *password;
    int64_t database;
    struct tls *tls;      /* or NULL */
    const char *tls_name; /* NULL for the host that is dialled */
    bool master_only;     /* ask for its ROLE, and refuse a replica */
};

/* The caller's, and untouched from connection_call until `done` runs. That happens once, later,
 * from the loop: with a reply, which may be an error, or with NULL and a cause. */
struct connection_call {
    void (*done)(struct connection_call *call, const redisReply *reply, const char *cause);
    int64_t timeout_ms;
    int64_t weight; /* about how many commands it makes Redis run; may be 0 */
    /* The connection's: */
    struct list in_connection;
    int64_t since_ms;
    struct buffer command; /* empty if memory ran out */
};

struct connection *connection_new(struct event_base *loop, const struct endpoint *endpoint,
                                  const struct login *login);
/* Forgets its calls without running them. Not from inside a `done`. Takes NULL too. */
void connection_free(struct connection *connection);
const struct endpoint *connection_endpoint(const struct connection *connection);
/* Whether it has no call. */
bool connection_idle(const struct connection *connection);
/* No word may hold a NUL. With `words` NULL, the call fails as if memory had run out. */
void connection_call(struct connection *connection, struct connection_call *call, size_t count,
                     const char **words);
/* Closes the connection soon, failing what was sent on it, and looks the name up again. */
void connection_drop(struct connection *connection, const char *cause);

#endif
