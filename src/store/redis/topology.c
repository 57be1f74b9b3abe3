#include "config.h"

#include "store/redis/topology.h"

#include <stdlib.h>
#include <string.h>

/* The CRC-16/XMODEM of the hash tag, or of the whole if there is none. */
unsigned topology_slot(const char *key)
{
    const char *open = strchr(key, '{');
    const char *close = open != NULL ? strchr(open, '}') : NULL;
    const bool tagged = close != NULL && close > open + 1;
    unsigned crc = 0;

    for (key = tagged ? open + 1 : key; tagged ? key < close : *key != '\0'; key++) {
        crc ^= (unsigned)(unsigned char)*key << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1) & 0xffff;
    }
    return crc % CLUSTER_SLOTS;
}

struct connection *topology_route(const struct topology *topology, const char *key)
{
    return topology->slots != NULL ? topology->slots[topology_slot(key)] : topology->master;
}

static struct connection *add_node(struct topology *topology, const struct endpoint *endpoint)
{
    struct connection *node = topology->node_count < NODES_MAX
                                  ? connection_new(topology->loop, endpoint, &topology->login)
                                  : NULL;
    if (node != NULL)
        topology->nodes[topology->node_count++] = node;
    return node;
}

struct connection *topology_node(struct topology *topology, const char *host, int64_t port)
{
    struct endpoint endpoint;

    for (size_t i = 0; i < topology->node_count; i++) {
        const struct endpoint *known = connection_endpoint(topology->nodes[i]);
        if (known->port == port && strcmp(known->host, host) == 0)
            return topology->nodes[i];
    }
    return endpoint_set_host(&endpoint, host, port) == NULL ? add_node(topology, &endpoint) : NULL;
}

static bool in_use(const struct topology *topology, const struct connection *node)
{
    for (size_t slot = 0; topology->slots != NULL && slot < CLUSTER_SLOTS; slot++)
        if (topology->slots[slot] == node)
            return true;
    return node == topology->master || !connection_idle(node);
}

void topology_prune(struct topology *topology)
{
    if (topology->node_count < 2)
        return;
    struct connection **node = &topology->nodes[topology->checking_at++ % topology->node_count];
    if (!in_use(topology, *node)) {
        connection_free(*node);
        *node = topology->nodes[--topology->node_count];
    }
}

bool topology_init(struct topology *topology, struct event_base *loop,
                   const struct redis_conf *conf)
{
    topology->loop = loop;
    topology->login = (struct login){conf->username,    conf->password, conf->database,
                                     conf->tls_context, conf->tls_name, conf->sentinels.count > 0};
    if (conf->cluster.count > 0)
        topology->slots = calloc(CLUSTER_SLOTS, sizeof(struct connection *));
    else if (conf->sentinels.count == 0)
        topology->master = add_node(topology, &conf->server);
    return topology->slots != NULL || topology->master != NULL || conf->sentinels.count > 0;
}

void topology_free(struct topology *topology)
{
    for (size_t i = 0; i < topology->node_count; i++)
        connection_free(topology->nodes[i]);
    free(topology->slots);
}
