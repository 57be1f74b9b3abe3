/* health.h: which Redis servers are worth asking. After a failure one is not, until a probe
 * succeeds. The probe is a real call of the script, since a Redis that is full or read-only still
 * answers PING. Each change of state is one log line.
 *
 * An outage is tied to the client for whom it began, not to an address. It covers whichever server
 * counts for that client, so it follows a failover and spares a cluster's other nodes. */
#ifndef STINTD_STORE_HEALTH_H
#define STINTD_STORE_HEALTH_H

#include "base/list.h"
#include "store/redis/redis.h"

struct health {
    struct event_base *loop;
    struct redis *redis;
    const struct redis_conf *conf;
    struct list outages;
    struct limit_query greeting;
    int64_t pause_ms,
        shaky_until_ms; /* until then, a new outage goes on with the last one's pause */
    bool retired;
};

void health_init(struct health *health, struct event_base *loop, struct redis *redis,
                 const struct redis_conf *conf);
/* After redis_free. */
void health_free(struct health *health);
/* Connects now, so that the first request need not, and the log shows at once what is wrong. */
void health_greet(struct health *health);
/* For new settings. `heir` carries the outages on, and `health` probes and logs no more. */
void health_hand_over(struct health *health, struct health *heir);
bool health_is_down_for(const struct health *health, const char *client);
/* Whether every server that the query needs is well. */
bool health_allows(const struct health *health, const struct limit_query *query);
/* How many there are. Raises `longest_ms` to the age of the oldest. */
int64_t health_outages(const struct health *health, int64_t *longest_ms);
void health_note_failure(struct health *health, const struct limit_query *query,
                         const struct redis_result *result);

#endif
