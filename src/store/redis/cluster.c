#include "config.h"

#include "store/redis/cluster.h"

#include <string.h>

#include "base/units.h"

/* An empty host means that of the node that was asked. */
static struct connection *node_at(struct topology *topology, const struct connection *asked,
                                  const char *host, int64_t port)
{
    return topology_node(topology, host != NULL && *host ? host : connection_endpoint(asked)->host,
                         port);
}

static bool is_slot(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0 &&
           reply->integer < CLUSTER_SLOTS;
}

/* [first slot, last slot, [host, port, ...] of the master, replicas ...] */
static bool read_range(struct topology *topology, const struct connection *from,
                       const redisReply *range)
{
    if (range->type != REDIS_REPLY_ARRAY || range->elements < 3 || !is_slot(range->element[0]) ||
        !is_slot(range->element[1]))
        return false;
    const redisReply *master = range->element[2];
    if (master->type != REDIS_REPLY_ARRAY || master->elements < 2 ||
        master->element[1]->type != REDIS_REPLY_INTEGER)
        return false;
    struct connection *connection =
        node_at(topology, from, master->element[0]->str, master->element[1]->integer);
    for (long long slot = range->element[0]->integer; slot <= range->element[1]->integer; slot++)
        topology->slots[slot] = connection;
    return true;
}

const char *cluster_read(struct topology *topology, const struct connection *from,
                         const redisReply *reply)
{
    static const char bad[] = "its answer is not a map of slots";

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements > CLUSTER_SLOTS)
        return bad;
    for (size_t i = 0; i < reply->elements; i++)
        if (!read_range(topology, from, reply->element[i]))
            return bad;
    return reply->elements > 0 ? NULL : "it knows of no slots; has the cluster been created?";
}

/* "MOVED 3999 192.0.2.5:6379". An IPv6 address has no brackets here. */
struct connection *cluster_redirection(struct topology *topology, const struct connection *from,
                                       const char *error)
{
    struct span rest = span_of(error);
    struct span kind;
    struct span digits;
    char host[ENDPOINT_HOST_SIZE];
    int64_t slot = 0;
    int64_t port = 0;

    if (topology->slots == NULL || !span_next(&rest, " ", &kind) ||
        !(span_is(kind, "MOVED") || span_is(kind, "ASK")) || !span_next(&rest, " ", &digits) ||
        !units_number(digits, &slot) || slot >= CLUSTER_SLOTS || rest.text == NULL)
        return NULL;
    const char *colon = strrchr(rest.text, ':');
    if (colon == NULL || !units_number(span_of(colon + 1), &port))
        return NULL;
    snprintf(host, sizeof host, "%.*s", (int)(colon - rest.text), rest.text);

    struct connection *connection = node_at(topology, from, host, port);
    if (connection != NULL && span_is(kind, "MOVED"))
        topology->slots[slot] = connection;
    return connection;
}
