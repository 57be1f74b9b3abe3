/* redis.h: the store that counts in Redis, with one script call for the requests that come
 * together. Each is still decided by itself, and atomically.
 *
 * With eight or more requests in progress, an operation may wait for others to batch with: 2 ms, or
 * a tick of the kernel's clock. It then waits behind earlier calls, and fails only if Redis is
 * silent for the timeout; see connection.h.
 *
 * On a cluster, a request whose clients lie in different slots is first checked in each, then
 * charged in each. A race there may spend a unit for nothing, but never admits too many. */
#ifndef STINTD_STORE_REDIS_REDIS_H
#define STINTD_STORE_REDIS_REDIS_H

#include "store/backend.h"

/* `conf` is borrowed for as long as the store lives. NULL if memory runs out. A query with no
 * counters only proves that the script runs. */
struct backend *redis_new(struct event_base *loop, const struct redis_conf *conf);

#endif
