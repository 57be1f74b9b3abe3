#include "config.h"

#include "store/store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/health.h"
#include "store/local.h"
#include "store/recall.h"

#define RETIRE_CHECK_MS 50

/* All that depends on the [redis] section. A reload that changes it makes a new one. */
struct backend {
    struct list in_store;
    struct store *store;
    struct conf *conf;
    struct redis *redis;
    struct health health;
    struct recall *recall;
    struct feed feed;
};

struct store {
    struct task task;
    struct memory *memory;   /* NULL under stint.fcgi, whose processes share none */
    struct backend *backend; /* NULL without [redis] */
    struct list retired;     /* backends that still have calls under way */
    struct overrides overrides;
};

static void backend_free(struct backend *backend)
{
    if (backend == NULL)
        return;
    list_remove(&backend->in_store);
    redis_free(backend->redis);
    health_free(&backend->health);
    feed_free(&backend->feed);
    recall_free(backend->recall);
    conf_release(backend->conf);
    free(backend);
}

static struct backend *backend_new(struct store *store, struct conf *conf)
{
    struct backend *backend = calloc(1, sizeof *backend);
    struct event_base *loop = task_loop(&store->task);

    if (backend == NULL)
        return NULL;
    list_init(&backend->in_store);
    backend->store = store;
    backend->conf = conf_hold(conf);
    backend->redis = redis_new(loop, &conf->redis);
    backend->recall = recall_new();
    health_init(&backend->health, loop, backend->redis, &conf->redis);
    feed_init(&backend->feed, &backend->health, &store->overrides);
    if (backend->redis == NULL || backend->recall == NULL) {
        backend_free(backend);
        return NULL;
    }
    if (conf->role == CONF_FOR_DAEMON)
        health_greet(&backend->health);
    return backend;
}

static void free_retired(void *context)
{
    struct store *store = context;

    LIST_EACH (at, &store->retired) {
        struct backend *backend = CONTAINER_OF(at, struct backend, in_store);
        if (redis_idle(backend->redis))
            backend_free(backend);
    }
    if (!list_empty(&store->retired))
        task_wake_at(&store->task, clock_steady_ms() + RETIRE_CHECK_MS);
}

bool store_reconfigure(struct store *store, struct conf *conf)
{
    struct backend *old = store->backend;
    struct backend *next = NULL;

    if (old != NULL && redis_conf_equal(&old->conf->redis, &conf->redis))
        return true;
    if (conf->redis.enabled && (next = backend_new(store, conf)) == NULL)
        return false;
    store->backend = next;
    if (old == NULL)
        return true;
    /* A new password, say, during an outage must not free those who were refused. */
    if (next != NULL) {
        struct recall *empty = next->recall;
        next->recall = old->recall;
        old->recall = empty;
        health_hand_over(&old->health, &next->health);
    }
    list_append(&store->retired, &old->in_store);
    task_wake(&store->task);
    return true;
}

struct store *store_new(struct event_base *loop, struct conf *conf)
{
    struct store *store = calloc(1, sizeof *store);
    const bool daemon = conf->role == CONF_FOR_DAEMON;

    if (store == NULL)
        return NULL;
    task_init(&store->task, loop, free_retired, store);
    list_init(&store->retired);
    store->memory = daemon ? memory_new(conf->memory) : NULL;
    if ((store->memory != NULL || !daemon) && store_reconfigure(store, conf))
        return store;
    store_free(store);
    return NULL;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    backend_free(store->backend);
    LIST_EACH (at, &store->retired)
        backend_free(CONTAINER_OF(at, struct backend, in_store));
    memory_free(store->memory);
    overrides_free(&store->overrides);
    task_cancel(&store->task);
    free(store);
}

static bool enforces_any(const struct limit_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        if (query->counters[i].limit->mode == MODE_ENFORCE)
            return true;
    return false;
}

static void decide_without_redis(struct backend *backend, struct limit_query *query)
{
    const int policy = backend->conf->redis.on_failure;

    if (recall_refuses(backend->recall, query, false, clock_steady_ms())) {
        limit_query_conclude(query, DECIDER_REMEMBERED);
    } else if (policy == ON_FAILURE_LOCAL) {
        local_decide(backend->store->memory, query, clock_wall_ms());
        query->decided_by = DECIDER_FALLBACK;
    } else {
        limit_query_conclude(query, DECIDER_NONE);
        if (policy == ON_FAILURE_DENY && enforces_any(query))
            query->verdict = VERDICT_UNAVAILABLE;
    }
}

static void note_trouble(struct backend *backend, const struct limit_query *query,
                         const struct redis_result *result)
{
    if (result->outcome == REDIS_FAILED)
        health_note_failure(&backend->health, query, result);
    for (size_t i = 0; result->outcome == REDIS_BAD_KEY && i < query->count; i++)
        log_fault("event=redis_bad_key key=%s cause=\"WRONGTYPE: %s holds something that is not a "
                  "counter of ours; delete it\"",
                  query->counters[i].key, query->count > 1 ? "this or another key" : "the key");
}

static void on_ban_done(void *context, const struct redis_result *result);

/* Redis has given the results. Starts the bans that they call for, one by one, then concludes. */
static void follow_up(struct store_call *call)
{
    struct backend *backend = call->backend;

    while (limit_query_next_ban(&call->query, &call->ban)) {
        if (redis_ask(backend->redis, &call->ban, on_ban_done, call))
            return;
        limit_query_ban_started(&call->ban);
    }
    if (!limit_query_is_peek(&call->query))
        recall_note(backend->recall, &call->query, clock_steady_ms());
    limit_query_conclude(&call->query, DECIDER_REDIS);
    task_wake(call->owner);
}

static void on_ban_done(void *context, const struct redis_result *result)
{
    struct store_call *call = context;

    note_trouble(call->backend, &call->ban, result);
    limit_query_ban_started(&call->ban);
    follow_up(call);
}

static void on_redis_done(void *context, const struct redis_result *result)
{
    struct store_call *call = context;

    if (result->outcome == REDIS_DECIDED) {
        follow_up(call);
        return;
    }
    note_trouble(call->backend, &call->query, result);
    decide_without_redis(call->backend, &call->query);
    task_wake(call->owner);
}

static bool is_remembered(struct backend *backend, struct store_call *call, bool redis_is_well)
{
    if (!recall_refuses(backend->recall, &call->query, redis_is_well, clock_steady_ms()))
        return false;
    limit_query_conclude(&call->query, DECIDER_REMEMBERED);
    return true;
}

bool store_refuses_at_once(struct store *store, struct store_call *call)
{
    struct backend *backend = store->backend;
    struct limit_query *query = &call->query;
    const bool well = backend != NULL && health_allows(&backend->health, query);

    if (backend != NULL && is_remembered(backend, call, well))
        return true;
    /* A refusal that is due to be checked has left its results; this request is to check it. */
    call->checks_a_refusal = limit_query_worst(query, MODE_ENFORCE) != NULL;
    for (size_t i = 0; i < query->count; i++)
        query->counters[i].result = (struct limit_result){0, 0, 0, 0, 0};

    const int64_t now_ms = clock_wall_ms();
    if (well || (backend != NULL && backend->conf->redis.on_failure != ON_FAILURE_LOCAL) ||
        !memory_refuses(store->memory, query, now_ms))
        return false;
    local_decide(store->memory, query, now_ms);
    query->decided_by = backend != NULL ? DECIDER_FALLBACK : DECIDER_MEMORY;
    return true;
}

void store_ask(struct store *store, struct store_call *call, struct task *owner)
{
    struct backend *backend = store->backend;
    struct limit_query *query = &call->query;

    call->backend = backend;
    call->owner = owner;
    query->verdict = VERDICT_PENDING;
    if (backend == NULL) {
        local_decide(store->memory, query, clock_wall_ms());
        return;
    }
    const bool well = health_allows(&backend->health, query);
    if (well && !call->checks_a_refusal && !limit_query_is_peek(query) &&
        is_remembered(backend, call, true))
        return;
    if (!well || !redis_ask(backend->redis, query, on_redis_done, call))
        decide_without_redis(backend, query);
}

void store_note_load(struct store *store, int64_t requests)
{
    if (store->backend != NULL)
        redis_note_load(store->backend->redis, requests);
}

const struct overrides *store_overrides(struct store *store, struct feed_wait *wait,
                                        struct task *owner)
{
    /* A reload may have retired the feed that it waits for. */
    if (wait->owner != NULL)
        return wait->over ? &store->overrides : NULL;
    return store->backend == NULL || feed_await(&store->backend->feed, wait, owner)
               ? &store->overrides
               : NULL;
}

struct overrides *store_own_overrides(struct store *store)
{
    return store->backend == NULL ? &store->overrides : NULL;
}

struct memory *store_own_memory(struct store *store)
{
    return store->backend == NULL ? store->memory : NULL;
}

void store_rewind(struct store *store)
{
    if (store->memory != NULL)
        memory_rewind(store->memory, clock_wall_ms());
}

struct store_state store_state(const struct store *store)
{
    struct store_state state = {store->memory != NULL ? (int64_t)memory_used(store->memory) : 0, 0,
                                0};

    if (store->backend != NULL)
        state.servers_down = health_outages(&store->backend->health, &state.down_ms);
    return state;
}
