/* cluster.h: reads Redis Cluster's map of slots and its redirections into a topology. */
#ifndef STINTD_STORE_REDIS_CLUSTER_H
#define STINTD_STORE_REDIS_CLUSTER_H

#include "store/redis/topology.h"

/* Returns NULL, or what is wrong with this reply to CLUSTER SLOTS. */
const char *cluster_read(struct topology *topology, const struct connection *from,
                         const redisReply *reply);
/* The node that a MOVED or ASK error points to, or NULL. MOVED is remembered. */
struct connection *cluster_redirection(struct topology *topology, const struct connection *from,
                                       const char *error);

#endif
