/* discovery.h: keeps a topology up to date by asking the sentinels, or the nodes of a cluster. */
#ifndef STINTD_STORE_REDIS_DISCOVERY_H
#define STINTD_STORE_REDIS_DISCOVERY_H

#include "store/redis/topology.h"

/* Nodes that are asked beside the configured ones, so that a cluster can outlive all of those. */
#define EXTRA_SOURCES 2

/* A sentinel or node that is asked. */
struct discovery_source {
    struct connection_call call;
    struct discovery *discovery;
    struct connection *connection;
    bool asking, failed;
};

struct discovery {
    struct task task;
    const struct redis_conf *conf;
    struct topology *topology;
    struct task *on_news;
    struct login sentinel_login;

    struct discovery_source sources[SEEDS_MAX + EXTRA_SOURCES];
    size_t seed_count, next_node;
    int64_t asked_ms;
    bool wanted;                            /* they are to be asked soon */
    bool master_failed;                     /* since it was named */
    const struct discovery_source *trusted; /* the sentinel that named it */
    char trouble[400];                      /* why the latest source failed, if it did */
};

/* Takes a zeroed struct. `on_news` is woken by each answer. False if memory runs out; it is to be
 * freed even then. */
bool discovery_init(struct discovery *discovery, struct topology *topology,
                    const struct redis_conf *conf, struct task *on_news);
void discovery_free(struct discovery *discovery);
/* Asks again soon, because this server has failed, or because none was known (NULL). */
void discovery_refresh(struct discovery *discovery, const struct connection *failed);
/* Whether an answer may yet come. */
bool discovery_asking(const struct discovery *discovery);

#endif
