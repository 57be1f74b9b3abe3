/* breaker.h: the circuit breaker. After a failure a server is not asked until a probe succeeds. The
 * probe really counts, since a Redis that is full or read-only still answers PING. Each change of
 * state is one log line.
 *
 * An outage is tied to the client for whom it began, not to an address. It covers whichever server
 * counts for that client, so it follows a failover and spares a cluster's other nodes. */
#ifndef STINTD_STORE_BREAKER_H
#define STINTD_STORE_BREAKER_H

#include "base/list.h"
#include "store/backend.h"

struct breaker {
    struct event_base *loop;
    struct backend *backend;
    const struct redis_conf *conf;
    struct list outages;
    struct limit_query no_counters;
    struct operation greeting;
    int64_t pause_ms;       /* between the probes of the last outage */
    int64_t shaky_until_ms; /* until then, a new outage goes on with that pause */
    bool retired;
};

void breaker_init(struct breaker *breaker, struct event_base *loop, struct backend *backend,
                  const struct redis_conf *conf);
/* After the backend is destroyed. */
void breaker_free(struct breaker *breaker);
/* Connects now, so that the first request need not, and the log shows at once what is wrong. */
void breaker_greet(struct breaker *breaker);
/* For new settings: it probes and logs no more. `heir`, unless NULL, takes over its outages. */
void breaker_retire(struct breaker *breaker, struct breaker *heir);
/* Whether the server for this client or key is down. */
bool breaker_is_open_for(const struct breaker *breaker, const char *key);
/* Whether every server that the query needs is up. */
bool breaker_allows(const struct breaker *breaker, const struct limit_query *query);
/* How many there are. Raises `longest_ms` to the age of the oldest. */
int64_t breaker_outages(const struct breaker *breaker, int64_t *longest_ms);
/* Starts an outage if the operation, which is over, has failed. */
void breaker_note(struct breaker *breaker, const struct operation *operation);

#endif
