/* topology.h: the Redis servers that hold counts, and which of them has a key: the one that is
 * configured, the master that the sentinels name, or the node of a cluster that serves its slot. */
#ifndef STINTD_STORE_REDIS_TOPOLOGY_H
#define STINTD_STORE_REDIS_TOPOLOGY_H

#include "conf/conf.h"
#include "store/redis/connection.h"

#define CLUSTER_SLOTS 16384
#define NODES_MAX 1024

struct topology {
    struct event_base *loop;
    struct login login;
    struct connection *nodes[NODES_MAX];
    size_t node_count, checking_at;
    struct connection *master; /* unless it is a cluster */
    struct connection **slots; /* if it is */
};

/* Takes a zeroed struct. False if memory runs out; it is to be freed even then. */
bool topology_init(struct topology *topology, struct event_base *loop,
                   const struct redis_conf *conf);
void topology_free(struct topology *topology);
/* Of a key, or of a client, which is the hash tag of its keys. */
unsigned topology_slot(const char *key);
/* NULL if that is not known. */
struct connection *topology_route(const struct topology *topology, const char *key);
/* The connection to a server that Redis has named, made if need be. NULL for an unusable name. */
struct connection *topology_node(struct topology *topology, const char *host, int64_t port);
/* Looks at one node, and frees it if it is not in use. That keeps up with servers that leave. */
void topology_prune(struct topology *topology);

#endif
