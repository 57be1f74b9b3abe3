#include "config.h"

#include "store/redis/redis.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/redis/script.h"
#include "store/redis/topology.h"

#define RESENDS_MAX 8
/* More in one call saves nothing, and keeps Redis's other clients waiting. */
#define COUNTERS_PER_CALL 64
#define GATHER_MS 2
#define GATHER_SHARE 4 /* of the requests in progress */

struct redis {
    struct task task;
    const struct redis_conf *conf;
    struct topology *topology;
    struct list unrouted; /* jobs that are yet to be sent; the oldest comes first */
    struct list routed;
    int64_t load, gather_until_ms;
    int64_t held_since_ms; /* 0 unless jobs are being gathered */
};

/* Neighbouring counters of one slot. Its call also carries the decisions that follow its own. */
struct part {
    struct link_call call, asking;
    struct job *job;
    struct link *link;
    struct decision decision;
    bool with_text, redirected_by_ask;
    int resends;
};

struct job {
    struct list in_redis;
    struct redis *redis;
    struct limit_query *query;
    struct errand *errand; /* if it is one; the query then has no counters */
    redis_done *done;
    void *context;
    int64_t deadline_ms;
    enum script_charges charges;
    bool started;
    bool by_key;      /* each counter is a part */
    bool slot_moving; /* which makes that necessary */
    size_t part_count, parts_out;
    struct redis_result result;
    struct part parts[];
};

static void start_round(struct job *job);

static const char *client_of(const struct part *part)
{
    if (part->decision.count > 0)
        return part->decision.counters->client;
    return part->job->errand != NULL ? part->job->errand->client : "all";
}

static void note_result(struct part *part, enum redis_outcome outcome, const char *cause)
{
    struct redis_result *result = &part->job->result;

    if (outcome > result->outcome) {
        result->outcome = outcome;
        result->client = client_of(part);
        snprintf(result->cause, sizeof result->cause, "%s", cause);
    }
    if (outcome == REDIS_FAILED)
        topology_doubt(part->job->redis->topology, part->link);
}

static void finish(struct job *job)
{
    list_remove(&job->in_redis);
    job->done(job->context, &job->result);
    free(job);
}

static void end_round(struct job *job)
{
    const bool checked = job->charges == CHARGE_NOTHING && !limit_query_is_peek(job->query);

    if (job->result.outcome == REDIS_DECIDED && job->slot_moving) {
        job->slot_moving = false;
        job->by_key = true;
        job->charges = CHARGE_NOTHING;
        start_round(job);
    } else if (job->result.outcome == REDIS_DECIDED && checked &&
               limit_query_worst(job->query, MODE_ENFORCE) == NULL) {
        job->charges = limit_query_worst(job->query, MODE_WATCH) ? CHARGE_ENFORCED : CHARGE_ALL;
        start_round(job);
    } else {
        finish(job);
    }
}

static void ignore_reply(struct link_call *call, const redisReply *reply, const char *cause)
{
    (void)call;
    (void)reply;
    (void)cause;
}

static void send_part(struct part *part)
{
    static const char *asking[] = {"ASKING"};

    part->call.deadline_ms = part->asking.deadline_ms = part->job->deadline_ms;
    part->asking.done = ignore_reply;
    if (part->redirected_by_ask)
        link_call(part->link, &part->asking, COUNT_OF(asking), asking);
    if (part->job->errand != NULL)
        link_call(part->link, &part->call, part->job->errand->count, part->job->errand->words);
    else
        script_call(part->link, &part->call, &part->decision, part->with_text);
}

/* In a slot that is moving, a key that expires just as the script starts is no longer this node's.
 * The script fails at its first read of that key, and a second try is redirected. */
static bool key_has_left(const struct part *part, const char *error)
{
    return part->job->redis->topology->slots != NULL && strstr(error, "non local key") != NULL;
}

/* After these errors the script has written nothing, so sending it again is no repeat. */
static bool resent(struct part *part, const char *error)
{
    struct link *elsewhere = cluster_redirection(part->job->redis->topology, part->link, error);

    if (++part->resends > RESENDS_MAX)
        return false;
    if (elsewhere != NULL) {
        part->link = elsewhere;
        part->redirected_by_ask = text_starts(error, "ASK");
    } else if (text_starts(error, "NOSCRIPT") && !part->with_text) {
        part->with_text = true;
    } else if (!key_has_left(part, error)) {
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
    /* While a slot moves, several keys together may be on neither node; one alone always is. */
    if (text_starts(error, "TRYAGAIN") && part->decision.count > 1) {
        part->job->slot_moving = true;
    } else if (part->job->errand != NULL && !is_about_the_server(error)) {
        note_result(part, REDIS_BAD_KEY, error);
    } else {
        const bool redirected = text_starts(error, "MOVED") && !part->job->redis->topology->slots;
        note_result(part, REDIS_FAILED,
                    redirected ? "it is part of a cluster; name it in cluster, not server" : error);
        link_drop(part->link, error);
    }
}

static void end_part(struct part *part, const redisReply *reply, const char *cause)
{
    if (reply == NULL) {
        note_result(part, REDIS_FAILED, cause);
    } else if (reply->type == REDIS_REPLY_ERROR) {
        if (resent(part, reply->str))
            return;
        read_error(part, reply->str);
    } else if (part->decision.bad_key) {
        note_result(part, REDIS_BAD_KEY, "WRONGTYPE a key holds something else");
    }
    if (--part->job->parts_out == 0)
        end_round(part->job);
}

static void on_reply(struct link_call *call, const redisReply *reply, const char *cause)
{
    struct part *part = (struct part *)call;
    const struct errand *errand = part->job->errand;

    if (reply != NULL && reply->type != REDIS_REPLY_ERROR &&
        !(errand != NULL ? errand->read(part->job->context, reply)
                         : script_read(reply, &part->decision))) {
        cause = errand != NULL ? "the reply is not what the command returns"
                               : "the reply is not what the script returns";
        reply = NULL;
        link_drop(part->link, cause);
    }
    for (struct decision *next = &part->decision; next != NULL;) {
        part = CONTAINER_OF(next, struct part, decision);
        next = next->next;
        part->decision.next = NULL;
        end_part(part, reply, cause);
    }
}

/* Returns a part for which no server is known, or NULL. */
static struct part *divide(struct job *job)
{
    const struct topology *topology = job->redis->topology;
    struct counter *counters = job->query->counters;
    struct part *part = job->parts;

    *part = (struct part){.decision.counters = counters};
    for (size_t i = 0; i < job->query->count; i++, part->decision.count++)
        if (i > 0 && topology->slots != NULL &&
            (job->by_key || cluster_slot(counters[i].client) != cluster_slot(client_of(part))))
            *++part = (struct part){.decision.counters = &counters[i]};
    job->part_count = (size_t)(part - job->parts) + 1;

    for (part = job->parts; part < job->parts + job->part_count; part++) {
        part->job = job;
        part->call.done = on_reply;
        part->link = topology_route(topology, client_of(part));
        if (part->link == NULL)
            return part;
    }
    return NULL;
}

/* The parts that are to share one call, which costs Redis about half as much as one each. */
struct batch {
    struct part *first, *last;
    size_t counters;
};

static void send_batch(struct batch *batch)
{
    if (batch->first != NULL)
        send_part(batch->first);
    *batch = (struct batch){NULL, NULL, 0};
}

/* On a cluster a call can name only one slot, so nothing is shared there. */
static void add_to_batch(struct batch *batch, struct part *part)
{
    if (part->job->errand != NULL || part->job->redis->topology->slots != NULL) {
        send_batch(batch);
        send_part(part);
        return;
    }
    if (batch->first != NULL && (batch->first->link != part->link ||
                                 batch->counters + part->decision.count > COUNTERS_PER_CALL))
        send_batch(batch);
    if (batch->first == NULL)
        batch->first = part;
    else
        batch->last->decision.next = &part->decision;
    batch->last = part;
    batch->counters += part->decision.count;
}

static void send_parts(struct job *job, struct batch *batch)
{
    list_remove(&job->in_redis);
    list_append(&job->redis->routed, &job->in_redis);
    if (job->part_count > 1 && !job->started)
        job->charges = CHARGE_NOTHING;
    job->started = true;
    job->parts_out = job->part_count;
    for (size_t i = 0; i < job->part_count; i++) {
        job->parts[i].decision.charges = job->charges;
        add_to_batch(batch, &job->parts[i]);
    }
}

/* It is sent later, with the others that have come by then. */
static void start_round(struct job *job)
{
    struct redis *redis = job->redis;

    if (divide(job) != NULL)
        topology_doubt(redis->topology, NULL);
    list_remove(&job->in_redis);
    list_append(&redis->unrouted, &job->in_redis);
    task_wake(&redis->task);
}

/* A busy gateway lets a moment pass after each call, so that the next one carries more. Only a
 * small share of its requests may wait like that, or the handlers would run short of work. */
static bool gathering(const struct redis *redis, int64_t now_ms)
{
    int64_t wanted = min64(redis->load / GATHER_SHARE, COUNTERS_PER_CALL);

    if (now_ms >= redis->gather_until_ms || redis->topology->slots != NULL)
        return false;
    LIST_EACH (at, &redis->unrouted)
        if (--wanted <= 0)
            return false;
    return true;
}

/* Gathering is our own delay, and may be long if we are held up. It is no part of the timeout. */
static void end_gathering(struct redis *redis, int64_t now_ms)
{
    LIST_EACH (at, &redis->unrouted) {
        struct job *job = CONTAINER_OF(at, struct job, in_redis);
        job->deadline_ms = min64(job->deadline_ms + now_ms - redis->held_since_ms,
                                 now_ms + redis->conf->timeout_ms);
    }
    redis->held_since_ms = 0;
}

static void route_waiting_jobs(void *context)
{
    struct redis *redis = context;
    const struct topology *topology = redis->topology;
    const int64_t now_ms = clock_steady_ms();
    int64_t next_ms = INT64_MAX;
    struct batch batch = {NULL, NULL, 0};

    if (list_empty(&redis->unrouted))
        return;
    if (gathering(redis, now_ms)) {
        if (redis->held_since_ms == 0)
            redis->held_since_ms = now_ms;
        task_wake_at(&redis->task, redis->gather_until_ms);
        return;
    }
    if (redis->held_since_ms != 0)
        end_gathering(redis, now_ms);
    LIST_EACH (at, &redis->unrouted) {
        struct job *job = CONTAINER_OF(at, struct job, in_redis);
        struct part *lost = divide(job);
        if (lost == NULL) {
            send_parts(job, &batch);
        } else if (now_ms < job->deadline_ms && topology_asking(topology)) {
            next_ms = min64(next_ms, job->deadline_ms);
        } else {
            note_result(lost, REDIS_FAILED,
                        *topology->trouble          ? topology->trouble
                        : topology_asking(topology) ? "no answer within the timeout"
                                                    : "no node serves the slot");
            finish(job);
        }
    }
    send_batch(&batch);
    /* A job that waits for a server is not held again, or its deadline would keep moving. */
    redis->gather_until_ms = next_ms == INT64_MAX ? now_ms + GATHER_MS : 0;
    if (next_ms != INT64_MAX)
        task_wake_at(&redis->task, next_ms);
}

static bool start_job(struct redis *redis, struct limit_query *query, struct errand *errand,
                      redis_done *done, void *context)
{
    const size_t most_parts = redis->topology->slots != NULL ? query->count + 1 : 1;
    struct job *job = malloc(sizeof *job + most_parts * sizeof *job->parts);

    if (job == NULL)
        return false;
    *job = (struct job){.redis = redis, .query = query, .done = done, .context = context};
    job->errand = errand;
    job->deadline_ms = clock_steady_ms() + redis->conf->timeout_ms;
    list_init(&job->in_redis);
    start_round(job);
    return true;
}

bool redis_ask(struct redis *redis, struct limit_query *query, redis_done *done, void *context)
{
    return start_job(redis, query, NULL, done, context);
}

bool redis_send(struct redis *redis, struct errand *errand, redis_done *done, void *context)
{
    static struct limit_query no_counters;

    return start_job(redis, &no_counters, errand, done, context);
}

void errand_set(struct errand *errand, const char *client, const char *const *words, size_t count,
                bool (*read)(void *context, const redisReply *reply))
{
    REQUIRE(count <= ERRAND_WORDS);
    *errand = (struct errand){.client = client, .count = count, .read = read};
    memcpy(errand->words, words, count * sizeof *words);
}

bool reply_is_texts(const redisReply *reply)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        if (reply->element[i]->type != REDIS_REPLY_STRING)
            return false;
    return reply->type == REDIS_REPLY_ARRAY;
}

void redis_note_load(struct redis *redis, int64_t requests)
{
    redis->load = requests;
}

bool redis_idle(const struct redis *redis)
{
    return list_empty(&redis->unrouted) && list_empty(&redis->routed);
}

const struct endpoint *redis_server_for(const struct redis *redis, const char *client)
{
    const struct link *link = topology_route(redis->topology, client);
    return link != NULL ? link_endpoint(link) : NULL;
}

struct redis *redis_new(struct event_base *loop, const struct redis_conf *conf)
{
    struct redis *redis = calloc(1, sizeof *redis);

    if (redis == NULL)
        return NULL;
    task_init(&redis->task, loop, route_waiting_jobs, redis);
    redis->conf = conf;
    list_init(&redis->unrouted);
    list_init(&redis->routed);
    redis->topology = topology_new(loop, conf, &redis->task);
    if (redis->topology != NULL)
        return redis;
    free(redis);
    return NULL;
}

void redis_free(struct redis *redis)
{
    if (redis == NULL)
        return;
    topology_free(redis->topology);
    LIST_EACH (at, &redis->unrouted)
        free(CONTAINER_OF(at, struct job, in_redis));
    LIST_EACH (at, &redis->routed)
        free(CONTAINER_OF(at, struct job, in_redis));
    task_cancel(&redis->task);
    free(redis);
}
