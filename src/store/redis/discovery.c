#include "config.h"

#include "store/redis/discovery.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "store/redis/cluster.h"
#include "store/redis/command.h"

#define ASK_WITHIN_MS SECOND_MS
#define ASK_AT_MOST_EVERY_MS 100
/* After a planned failover the old master takes writes for a while, so no error would tell us. */
#define ASK_SENTINELS_EVERY_MS 500

static bool uses_sentinels(const struct discovery *discovery)
{
    return discovery->conf->sentinels.count > 0;
}

/* During a failover the sentinels disagree, and one that is cut off may be wrong for long. So we
 * follow one of them, and change to another only if ours is silent, or if the master has failed and
 * the other names a different one. Returns NULL, or what is wrong with the reply. */
static const char *read_master(const struct discovery_source *source, const redisReply *reply)
{
    struct discovery *discovery = source->discovery;
    struct topology *topology = discovery->topology;
    struct connection *named = NULL;
    int64_t port = 0;

    if (reply->type == REDIS_REPLY_NIL)
        return "it knows no master of that name";
    if (reply_is_texts(reply) && reply->elements == 2 &&
        units_number(span_of(reply->element[1]->str), &port))
        named = topology_node(topology, reply->element[0]->str, port);
    if (named == NULL)
        return "its answer is not the address of a master";

    if (discovery->trusted == NULL || (discovery->master_failed && named != topology->master))
        discovery->trusted = source;
    if (discovery->trusted == source && named != topology->master) {
        if (topology->master != NULL)
            log_info("event=redis_master server=%s", connection_endpoint(named)->text);
        topology->master = named;
        discovery->master_failed = false;
    }
    return NULL;
}

static void on_answer(struct connection_call *call, const redisReply *reply, const char *cause)
{
    struct discovery_source *source = (struct discovery_source *)call;
    struct discovery *discovery = source->discovery;
    const char *server = connection_endpoint(source->connection)->text;
    const bool sentinels = uses_sentinels(discovery);

    if (reply != NULL && reply->type == REDIS_REPLY_ERROR)
        cause = reply->str;
    else if (reply != NULL)
        cause = sentinels ? read_master(source, reply)
                          : cluster_read(discovery->topology, source->connection, reply);

    if (cause != NULL)
        snprintf(discovery->trouble, sizeof discovery->trouble, "%s: %s", server, cause);
    else
        discovery->trouble[0] = '\0';
    if (cause != NULL && discovery->trusted == source)
        discovery->trusted = NULL;
    if (sentinels && cause != NULL && !source->failed)
        log_error("event=sentinel_down server=%s cause=\"%s\"", server, cause);
    else if (sentinels && cause == NULL && source->failed)
        log_info("event=sentinel_up server=%s", server);
    source->failed = cause != NULL;
    source->asking = false;
    task_wake(discovery->on_news);
}

static void ask_sources(struct discovery *discovery)
{
    const char *of_sentinel[] = {"SENTINEL", "get-master-addr-by-name", discovery->conf->master};
    const char *of_node[] = {"CLUSTER", "SLOTS"};
    const struct topology *topology = discovery->topology;
    const bool sentinels = uses_sentinels(discovery);
    const size_t extra = sentinels ? 0 : min_size(EXTRA_SOURCES, topology->node_count);

    for (size_t i = 0; i < discovery->seed_count + extra; i++) {
        struct discovery_source *source = &discovery->sources[i];
        if (source->asking)
            continue;
        if (i >= discovery->seed_count)
            source->connection = topology->nodes[discovery->next_node++ % topology->node_count];
        source->discovery = discovery;
        source->asking = true;
        source->call.done = on_answer;
        source->call.timeout_ms = max64(ASK_WITHIN_MS, discovery->conf->timeout_ms);
        connection_call(source->connection, &source->call,
                        sentinels ? COUNT_OF(of_sentinel) : COUNT_OF(of_node),
                        sentinels ? of_sentinel : of_node);
    }
}

static int64_t next_ask_ms(const struct discovery *discovery)
{
    if (discovery->wanted)
        return discovery->asked_ms + ASK_AT_MOST_EVERY_MS;
    return uses_sentinels(discovery) ? discovery->asked_ms + ASK_SENTINELS_EVERY_MS : INT64_MAX;
}

static void run(void *context)
{
    struct discovery *discovery = context;
    const int64_t now_ms = clock_steady_ms();

    if (now_ms >= next_ask_ms(discovery)) {
        topology_prune(discovery->topology);
        ask_sources(discovery);
        discovery->asked_ms = now_ms;
        discovery->wanted = false;
    }
    if (next_ask_ms(discovery) != INT64_MAX)
        task_wake_at(&discovery->task, next_ask_ms(discovery));
}

void discovery_refresh(struct discovery *discovery, const struct connection *failed)
{
    discovery->master_failed |= failed == discovery->topology->master;
    discovery->wanted = discovery->seed_count > 0;
    task_wake(&discovery->task);
}

bool discovery_asking(const struct discovery *discovery)
{
    for (size_t i = 0; i < COUNT_OF(discovery->sources); i++)
        if (discovery->sources[i].asking)
            return true;
    return discovery->wanted;
}

bool discovery_init(struct discovery *discovery, struct topology *topology,
                    const struct redis_conf *conf, struct task *on_news)
{
    const bool sentinels = conf->sentinels.count > 0;
    const struct endpoints *seeds = sentinels ? &conf->sentinels : &conf->cluster;

    task_init(&discovery->task, task_loop(on_news), run, discovery);
    discovery->conf = conf;
    discovery->topology = topology;
    discovery->on_news = on_news;
    discovery->asked_ms = clock_steady_ms() - SECOND_MS;
    discovery->sentinel_login =
        (struct login){conf->sentinel_username, conf->sentinel_password, 0,
                       conf->tls_context,       conf->tls_name,          false};
    for (size_t i = 0; i < seeds->count; i++) {
        struct connection *seed =
            connection_new(task_loop(on_news), &seeds->items[i],
                           sentinels ? &discovery->sentinel_login : &topology->login);
        if (seed == NULL)
            return false;
        discovery->sources[discovery->seed_count++].connection = seed;
    }
    return true;
}

void discovery_free(struct discovery *discovery)
{
    for (size_t i = 0; i < discovery->seed_count; i++)
        connection_free(discovery->sources[i].connection);
    task_cancel(&discovery->task);
}
