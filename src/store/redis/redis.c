#include "config.h"

#include "store/redis/redis.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/redis/cluster.h"
#include "store/redis/command.h"
#include "store/redis/discovery.h"
#include "store/redis/script.h"

#define RESENDS_MAX 8
/* More in one call saves nothing, and keeps Redis's other clients waiting. */
#define COUNTERS_PER_CALL 64
#define WEIGHT_PER_CALL 1024
#define BATCH_WAIT_MS 2
#define BATCH_SHARE 4 /* of the requests in progress */
#define NOT_A_COUNTER " holds something that is not a counter of ours; delete it"

struct redis {
    struct backend backend;
    struct task task;
    const struct redis_conf *conf;
    char overrides_key[96];
    struct topology topology;
    struct discovery discovery;
    bool one_slot_per_call; /* a cluster, even if it is named as one server */
    struct list unrouted;   /* jobs that are yet to be sent; the oldest comes first */
    struct list routed;
    int64_t load, batch_until_ms;
};

/* One command, or neighbouring counters of one slot. Its call also carries the groups that are
 * batched behind its own. */
struct part {
    struct connection_call call, asking;
    struct job *job;
    struct connection *connection;
    struct script_group group;
    const struct redis_command *command; /* or NULL */
    bool with_text, redirected_by_ask;
    int resends;
};

/* An operation under way. */
struct job {
    struct list in_redis;
    struct redis *redis;
    struct operation *operation;
    struct arena arena;
    struct redis_command commands[COMMANDS_MAX];
    size_t command_count;
    const char *key;     /* routes a part that has no counters */
    int64_t route_by_ms; /* 0 until it has to wait for discovery */
    bool excused;        /* that deadline has been moved once */
    bool checked;        /* a first round has found room in every part */
    bool by_key;         /* each counter is a part */
    bool divide_again;   /* Redis could not take a part whole, and has charged nothing of it */
    size_t part_count, parts_out;
    enum store_outcome outcome;
    struct part parts[];
};

static void start_round(struct job *job);

static const char *key_of(const struct part *part)
{
    return part->group.count > 0 ? part->group.counters->client : part->job->key;
}

static void note_outcome(struct part *part, enum store_outcome outcome, const char *cause)
{
    struct job *job = part->job;

    if (outcome > job->outcome) {
        job->outcome = outcome;
        job->operation->failed_for = key_of(part);
        operation_fail(job->operation, STORE_PENDING, "%s", cause);
    }
    if (outcome == STORE_FAILED)
        discovery_refresh(&job->redis->discovery, part->connection);
}

static void job_free(struct job *job)
{
    list_remove(&job->in_redis);
    arena_free(&job->arena);
    free(job);
}

static void finish(struct job *job)
{
    job->operation->outcome = job->outcome;
    job->operation->done(job->operation);
    job_free(job);
}

static void end_round(struct job *job)
{
    const struct limit_query *query = job->operation->query;

    if (job->outcome == STORE_DONE && job->divide_again) {
        job->divide_again = job->checked = false;
        start_round(job);
    } else if (job->outcome == STORE_DONE && job->parts->group.only_checks &&
               !limit_query_is_peek(query) && limit_query_worst(query, MODE_ENFORCE) == NULL) {
        job->checked = true;
        start_round(job);
    } else {
        finish(job);
    }
}

static void ignore_reply(struct connection_call *call, const redisReply *reply, const char *cause)
{
    (void)call;
    (void)reply;
    (void)cause;
}

static void send_part(struct part *part)
{
    static const char *asking[] = {"ASKING"};

    part->call.timeout_ms = part->asking.timeout_ms = part->job->redis->conf->timeout_ms;
    part->asking.done = ignore_reply;
    if (part->redirected_by_ask)
        connection_call(part->connection, &part->asking, COUNT_OF(asking), asking);
    if (part->command != NULL)
        connection_call(part->connection, &part->call, part->command->count, part->command->words);
    else
        script_call(part->connection, &part->call, &part->group, part->job->key, part->with_text);
}

/* After these errors the script has written nothing, so sending it again is no repeat. */
static bool resent(struct part *part, const char *error)
{
    struct redis *redis = part->job->redis;
    struct connection *elsewhere = cluster_redirection(&redis->topology, part->connection, error);
    /* In a slot that is moving, a key that expires just as the script starts is no longer this
     * node's. The script fails at its first read of that key, and a second try is redirected. */
    const bool key_has_left = redis->topology.slots != NULL && strstr(error, "non local key");

    if (++part->resends > RESENDS_MAX)
        return false;
    if (elsewhere != NULL) {
        part->redirected_by_ask = text_starts(error, "ASK");
        if (!part->redirected_by_ask)
            discovery_refresh(&redis->discovery, part->connection);
        part->connection = elsewhere;
    } else if (text_starts(error, "NOSCRIPT") && !part->with_text) {
        part->with_text = true;
    } else if (!key_has_left) {
        return false;
    }
    send_part(part);
    return true;
}

static bool is_about_the_server(const char *error)
{
    static const char *const codes[] = {
        "NOAUTH",      "DENIED", "LOADING", "BUSY",     "MASTERDOWN",
        "CLUSTERDOWN", "MOVED",  "ASK",     "READONLY", "ERR max number of clients"};

    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (text_starts(error, codes[i]))
            return true;
    return false;
}

static void read_error(struct part *part, const char *error)
{
    struct job *job = part->job;

    if (text_starts(error, "TRYAGAIN") && part->group.count > 1) {
        /* While a slot moves, several keys together may be on neither node; one alone always is. */
        job->divide_again = job->by_key = true;
    } else if (part->command != NULL && !is_about_the_server(error)) {
        note_outcome(part, STORE_REJECTED, error);
    } else if (strstr(error, "CROSSSLOT") != NULL && part->group.may_cross_slots) {
        job->divide_again = job->redis->one_slot_per_call = true;
    } else {
        const bool redirected = text_starts(error, "MOVED") && job->redis->topology.slots == NULL;
        note_outcome(part, STORE_FAILED,
                     redirected ? "it is part of a cluster; name it in cluster, not server"
                                : error);
        connection_drop(part->connection, error);
    }
}

static void end_part(struct part *part, const redisReply *reply, const char *cause)
{
    if (reply == NULL) {
        note_outcome(part, STORE_FAILED, cause);
    } else if (reply->type == REDIS_REPLY_ERROR) {
        if (resent(part, reply->str))
            return;
        read_error(part, reply->str);
    } else if (part->group.bad_key) {
        note_outcome(part, STORE_REJECTED,
                     part->group.count > 1 ? "WRONGTYPE: this or another key" NOT_A_COUNTER
                                           : "WRONGTYPE: the key" NOT_A_COUNTER);
    }
    if (--part->job->parts_out == 0)
        end_round(part->job);
}

static void on_reply(struct connection_call *call, const redisReply *reply, const char *cause)
{
    struct part *part = (struct part *)call;

    if (reply != NULL && reply->type != REDIS_REPLY_ERROR &&
        !(part->command != NULL ? part->command->read(part->job->operation, reply)
                                : script_read(reply, &part->group))) {
        cause = part->command != NULL ? "the reply is not what the command returns"
                                      : "the reply is not what the script returns";
        reply = NULL;
        connection_drop(part->connection, cause);
    }
    for (struct script_group *next = &part->group; next != NULL;) {
        part = CONTAINER_OF(next, struct part, group);
        next = next->next;
        part->group.next = NULL;
        end_part(part, reply, cause);
    }
}

static size_t divide_query(struct job *job)
{
    const struct limit_query *query = job->operation->query;
    const bool by_slot = job->redis->one_slot_per_call;
    struct part *part = job->parts;

    *part = (struct part){.group = {.counters = query->counters, .may_cross_slots = !by_slot}};
    for (size_t i = 0; i < query->count; i++, part->group.count++)
        if (i > 0 && by_slot &&
            (job->by_key || topology_slot(query->counters[i].client) !=
                                topology_slot(part->group.counters->client)))
            *++part = (struct part){.group.counters = &query->counters[i]};
    return (size_t)(part - job->parts) + 1;
}

/* Returns a part for which no server is known, or NULL. */
static struct part *divide(struct job *job)
{
    job->part_count = job->command_count > 0 ? job->command_count : divide_query(job);
    for (size_t i = 0; i < job->part_count; i++) {
        struct part *part = &job->parts[i];
        if (job->command_count > 0)
            *part = (struct part){.command = &job->commands[i]};
        part->job = job;
        part->call.done = on_reply;
        part->group.only_checks = part->command == NULL && job->part_count > 1 && !job->checked;
        part->group.checked = job->checked ? job->operation->query : NULL;
        part->connection = topology_route(&job->redis->topology, key_of(part));
        if (part->connection == NULL)
            return part;
    }
    return NULL;
}

/* The parts that are to share one call, which costs Redis about half as much as one each. */
struct batch {
    struct part *first, *last;
    size_t counters;
    int64_t weight;
};

static void send_batch(struct batch *batch)
{
    if (batch->first != NULL)
        send_part(batch->first);
    *batch = (struct batch){NULL, NULL, 0, 0};
}

static void add_to_batch(struct batch *batch, struct part *part)
{
    const int64_t weight = script_weight(&part->group);

    if (!part->group.may_cross_slots) {
        send_batch(batch);
        send_part(part);
        return;
    }
    if (batch->first != NULL && (batch->first->connection != part->connection ||
                                 batch->counters + part->group.count > COUNTERS_PER_CALL ||
                                 batch->weight + weight > WEIGHT_PER_CALL))
        send_batch(batch);
    if (batch->first == NULL)
        batch->first = part;
    else
        batch->last->group.next = &part->group;
    batch->last = part;
    batch->counters += part->group.count;
    batch->weight += weight;
}

/* It is sent later, with the others that have come by then. */
static void start_round(struct job *job)
{
    list_remove(&job->in_redis);
    list_append(&job->redis->unrouted, &job->in_redis);
    task_wake(&job->redis->task);
}

/* A busy gateway lets a moment pass after each call, so that the next one carries more. Only a
 * small share of its requests may wait like that, or the handlers would run short of work. */
static bool waits_for_batch(const struct redis *redis, int64_t now_ms)
{
    int64_t wanted = min64(redis->load / BATCH_SHARE, COUNTERS_PER_CALL);

    if (now_ms >= redis->batch_until_ms || redis->one_slot_per_call)
        return false;
    LIST_EACH (at, &redis->unrouted)
        if (--wanted <= 0)
            return false;
    return true;
}

/* For a job whose server is not known. False once it has waited long enough. */
static bool waits_for_discovery(struct job *job, int64_t now_ms)
{
    const bool held_up = job->route_by_ms != 0 && now_ms >= job->route_by_ms + HELD_UP_MS;

    if (job->route_by_ms == 0)
        discovery_refresh(&job->redis->discovery, NULL);
    if (job->route_by_ms == 0 || (held_up && !job->excused))
        job->route_by_ms = now_ms + job->redis->conf->timeout_ms;
    job->excused |= held_up;
    return now_ms < job->route_by_ms && discovery_asking(&job->redis->discovery);
}

static void route_waiting_jobs(void *context)
{
    struct redis *redis = context;
    const struct discovery *discovery = &redis->discovery;
    const int64_t now_ms = clock_steady_ms();
    int64_t next_ms = INT64_MAX;
    struct batch batch = {NULL, NULL, 0, 0};

    if (list_empty(&redis->unrouted))
        return;
    if (waits_for_batch(redis, now_ms)) {
        task_wake_at(&redis->task, redis->batch_until_ms);
        return;
    }
    LIST_EACH (at, &redis->unrouted) {
        struct job *job = CONTAINER_OF(at, struct job, in_redis);
        struct part *lost = divide(job);
        if (lost == NULL) {
            list_remove(&job->in_redis);
            list_append(&redis->routed, &job->in_redis);
            job->parts_out = job->part_count;
            for (size_t i = 0; i < job->part_count; i++)
                add_to_batch(&batch, &job->parts[i]);
        } else if (waits_for_discovery(job, now_ms)) {
            next_ms = min64(next_ms, job->route_by_ms);
        } else {
            note_outcome(lost, STORE_FAILED,
                         *discovery->trouble           ? discovery->trouble
                         : discovery_asking(discovery) ? "no answer within the timeout"
                                                       : "no node serves the slot");
            finish(job);
        }
    }
    send_batch(&batch);
    redis->batch_until_ms = now_ms + BATCH_WAIT_MS;
    if (next_ms != INT64_MAX)
        task_wake_at(&redis->task, next_ms);
}

static void start(struct backend *backend, struct operation *operation)
{
    struct redis *redis = (struct redis *)backend;
    const bool decides = operation->kind == OP_DECIDE;
    const size_t most_parts = decides ? operation->query->count + 1 : COMMANDS_MAX;
    struct job *job = malloc(sizeof *job + most_parts * sizeof *job->parts);

    if (job != NULL) {
        *job = (struct job){.redis = redis, .operation = operation, .key = operation->key};
        list_init(&job->in_redis);
        if (decides || operation->kind == OP_READ_OVERRIDES || operation->kind == OP_SET_OVERRIDE)
            job->key = redis->overrides_key;
        if (!decides)
            job->command_count =
                commands_for(operation, redis->overrides_key, &job->arena, job->commands);
        if (!job->arena.failed) {
            operation->outcome = STORE_PENDING;
            start_round(job);
            return;
        }
        job_free(job);
    }
    operation_fail(operation, STORE_NO_MEMORY, "out of memory");
}

static void destroy(struct backend *backend)
{
    struct redis *redis = (struct redis *)backend;

    discovery_free(&redis->discovery);
    topology_free(&redis->topology);
    LIST_EACH (at, &redis->unrouted)
        job_free(CONTAINER_OF(at, struct job, in_redis));
    LIST_EACH (at, &redis->routed)
        job_free(CONTAINER_OF(at, struct job, in_redis));
    task_cancel(&redis->task);
    free(redis);
}

static bool idle(const struct backend *backend)
{
    const struct redis *redis = (const struct redis *)backend;

    return list_empty(&redis->unrouted) && list_empty(&redis->routed);
}

static const char *server_for(const struct backend *backend, const char *key)
{
    const struct connection *server =
        topology_route(&((const struct redis *)backend)->topology, key);

    return server != NULL ? connection_endpoint(server)->text : NULL;
}

static void note_load(struct backend *backend, int64_t requests)
{
    ((struct redis *)backend)->load = requests;
}

struct backend *redis_new(struct event_base *loop, const struct redis_conf *conf)
{
    static const struct backend_ops ops = {
        "redis",
        DECIDER_REDIS,
        {start, start, start, start, start, start, start, start, start, start, start, start},
        destroy,
        idle,
        server_for,
        note_load};
    struct redis *redis = calloc(1, sizeof *redis);

    if (redis == NULL)
        return NULL;
    redis->backend.ops = &ops;
    redis->conf = conf;
    redis->one_slot_per_call = conf->cluster.count > 0;
    snprintf(redis->overrides_key, sizeof redis->overrides_key, "%s" OVERRIDES_KEY_SUFFIX,
             conf->prefix);
    task_init(&redis->task, loop, route_waiting_jobs, redis);
    list_init(&redis->unrouted);
    list_init(&redis->routed);
    if (discovery_init(&redis->discovery, &redis->topology, conf, &redis->task) &&
        topology_init(&redis->topology, loop, conf))
        return &redis->backend;
    destroy(&redis->backend);
    return NULL;
}
