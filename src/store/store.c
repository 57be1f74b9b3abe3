#include "config.h"

#include "store/store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/deny_cache.h"
#include "store/file/file.h"
#include "store/memory/backend.h"
#include "store/redis/redis.h"

#define RETIRE_CHECK_MS 50

/* A store that processes share, and what stands before it. A reload that changes its settings makes
 * a new one. */
struct shared_store {
    struct list in_store;
    struct store *store;
    struct conf *conf;
    struct backend *backend;
    struct breaker breaker;
    struct deny_cache *deny_cache;
    struct override_sync sync;
};

struct store {
    struct task task;
    struct memory_backend own;   /* it has no counters under stint.fcgi */
    struct shared_store *shared; /* or NULL */
    struct list retired;         /* shared stores that still have calls under way */
};

static void shared_free(struct shared_store *shared)
{
    if (shared == NULL)
        return;
    list_remove(&shared->in_store);
    if (shared->backend != NULL)
        shared->backend->ops->destroy(shared->backend);
    breaker_free(&shared->breaker);
    override_sync_free(&shared->sync);
    deny_cache_free(shared->deny_cache);
    conf_release(shared->conf);
    free(shared);
}

static struct shared_store *shared_new(struct store *store, struct conf *conf)
{
    struct shared_store *shared = calloc(1, sizeof *shared);
    struct event_base *loop = task_loop(&store->task);

    if (shared == NULL)
        return NULL;
    list_init(&shared->in_store);
    shared->store = store;
    shared->conf = conf_hold(conf);
    shared->backend =
        conf->state != NULL ? file_new(loop, conf, clock_wall_ms) : redis_new(loop, &conf->redis);
    shared->deny_cache = deny_cache_new();
    breaker_init(&shared->breaker, loop, shared->backend, &conf->redis);
    override_sync_init(&shared->sync, &shared->breaker, &store->own.overrides);
    if (shared->backend == NULL || shared->deny_cache == NULL) {
        shared_free(shared);
        return NULL;
    }
    if (conf->role == CONF_FOR_DAEMON)
        breaker_greet(&shared->breaker);
    return shared;
}

static void free_retired(void *context)
{
    struct store *store = context;

    LIST_EACH (at, &store->retired) {
        struct shared_store *shared = CONTAINER_OF(at, struct shared_store, in_store);
        if (shared->backend->ops->idle(shared->backend))
            shared_free(shared);
    }
    if (!list_empty(&store->retired))
        task_wake_at(&store->task, clock_steady_ms() + RETIRE_CHECK_MS);
}

bool store_reconfigure(struct store *store, struct conf *conf)
{
    struct shared_store *old = store->shared;
    struct shared_store *next = NULL;

    if (old != NULL && redis_conf_equal(&old->conf->redis, &conf->redis) &&
        text_equal(old->conf->state, conf->state) &&
        (conf->state == NULL || old->conf->memory == conf->memory))
        return true;
    if (conf_shares_counts(conf) && (next = shared_new(store, conf)) == NULL)
        return false;
    store->shared = next;
    if (old == NULL)
        return true;
    /* A new password, say, during an outage must not free those who were refused. */
    if (next != NULL) {
        struct deny_cache *empty = next->deny_cache;
        next->deny_cache = old->deny_cache;
        old->deny_cache = empty;
    }
    breaker_retire(&old->breaker, next != NULL ? &next->breaker : NULL);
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
    store->own.backend.ops = &memory_ops;
    store->own.memory = daemon ? memory_new(conf->memory) : NULL;
    if ((store->own.memory != NULL || !daemon) && store_reconfigure(store, conf))
        return store;
    store_free(store);
    return NULL;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    shared_free(store->shared);
    LIST_EACH (at, &store->retired)
        shared_free(CONTAINER_OF(at, struct shared_store, in_store));
    memory_ops.destroy(&store->own.backend);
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

static bool is_remembered(struct shared_store *shared, struct limit_query *query, bool is_up)
{
    if (!deny_cache_refuses(shared->deny_cache, query, is_up, clock_steady_ms()))
        return false;
    limit_query_conclude(query, DECIDER_REMEMBERED);
    return true;
}

static void apply_on_failure(struct shared_store *shared, struct limit_query *query)
{
    const int policy = shared->conf->redis.on_failure;

    if (is_remembered(shared, query, false))
        return;
    if (policy == ON_FAILURE_LOCAL) {
        local_decide(shared->store->own.memory, query, clock_wall_ms());
        query->decided_by = DECIDER_FALLBACK;
    } else {
        limit_query_conclude(query, DECIDER_NONE);
        if (policy == ON_FAILURE_DENY && enforces_any(query))
            query->verdict = VERDICT_UNAVAILABLE;
    }
}

/* Takes the outcome of the call's query, or of a ban that it has started. Gives the verdict, or
 * returns true if there is another ban to start. */
static bool take_outcome(struct store_call *call)
{
    struct operation *operation = &call->operation;
    struct shared_store *shared = operation->shared;

    breaker_note(&shared->breaker, operation);
    if (operation->outcome == STORE_REJECTED)
        for (size_t i = 0; i < operation->query->count; i++)
            log_fault("event=%s_bad_key key=%s cause=\"%s\"", shared->backend->ops->name,
                      operation->query->counters[i].key, operation->cause);
    if (operation->query == &call->ban) {
        limit_query_ban_started(&call->ban);
    } else if (operation->outcome != STORE_DONE) {
        apply_on_failure(shared, &call->query);
        return false;
    }
    operation->query = &call->ban;
    if (limit_query_next_ban(&call->query, &call->ban))
        return true;
    if (!limit_query_is_peek(&call->query))
        deny_cache_note(shared->deny_cache, &call->query, clock_steady_ms());
    limit_query_conclude(&call->query, shared->backend->ops->decider);
    return false;
}

static void run_call(struct store_call *call)
{
    while (backend_start(call->operation.shared->backend, &call->operation) && take_outcome(call))
        continue;
}

static void on_decided(struct operation *operation)
{
    struct store_call *call = CONTAINER_OF(operation, struct store_call, operation);

    if (take_outcome(call))
        run_call(call);
    if (call->query.verdict != VERDICT_PENDING)
        task_wake(operation->owner);
}

bool store_refuses_at_once(struct store *store, struct store_call *call)
{
    struct shared_store *shared = store->shared;
    struct limit_query *query = &call->query;
    const bool is_up = shared != NULL && breaker_allows(&shared->breaker, query);

    if (shared != NULL && is_remembered(shared, query, is_up))
        return true;
    /* A refusal that is due to be checked has left its results; this request is to check it. */
    call->checks_a_refusal = limit_query_worst(query, MODE_ENFORCE) != NULL;
    for (size_t i = 0; i < query->count; i++)
        query->counters[i].result = (struct limit_result){0};

    const int64_t now_ms = clock_wall_ms();
    if (is_up || (shared != NULL && shared->conf->redis.on_failure != ON_FAILURE_LOCAL) ||
        !memory_refuses(store->own.memory, query, now_ms))
        return false;
    local_decide(store->own.memory, query, now_ms);
    query->decided_by = shared != NULL ? DECIDER_FALLBACK : DECIDER_MEMORY;
    return true;
}

void store_ask(struct store *store, struct store_call *call, struct task *owner)
{
    struct shared_store *shared = store->shared;
    struct limit_query *query = &call->query;

    query->verdict = VERDICT_PENDING;
    if (shared == NULL) {
        local_decide(store->own.memory, query, clock_wall_ms());
    } else if (!breaker_allows(&shared->breaker, query)) {
        apply_on_failure(shared, query);
    } else if (call->checks_a_refusal || limit_query_is_peek(query) ||
               !is_remembered(shared, query, true)) {
        call->operation = (struct operation){
            .query = query, .done = on_decided, .shared = shared, .owner = owner};
        run_call(call);
    }
}

static void on_done(struct operation *operation)
{
    breaker_note(&operation->shared->breaker, operation);
    task_wake(operation->owner);
}

void store_run(struct store *store, struct operation *operation, struct task *owner)
{
    struct shared_store *shared = store->shared;

    operation->done = on_done;
    operation->shared = shared;
    operation->owner = owner;
    if (shared == NULL && store->own.memory == NULL)
        operation_fail(operation, STORE_FAILED, "there is no store");
    else if (shared == NULL)
        backend_start(&store->own.backend, operation);
    else if (breaker_is_open_for(&shared->breaker, operation->key))
        operation_fail(operation, STORE_FAILED, "the store is down");
    else if (backend_start(shared->backend, operation))
        breaker_note(&shared->breaker, operation);
}

void store_note_load(struct store *store, int64_t requests)
{
    if (store->shared != NULL && store->shared->backend->ops->note_load != NULL)
        store->shared->backend->ops->note_load(store->shared->backend, requests);
}

const struct overrides *store_overrides(struct store *store, struct override_wait *wait,
                                        struct task *owner)
{
    /* A reload may have retired the store that it waits for. */
    const bool ready =
        wait->owner != NULL
            ? wait->over
            : store->shared == NULL || override_sync_await(&store->shared->sync, wait, owner);

    return ready ? &store->own.overrides : NULL;
}

const struct overrides *store_watch(struct store *store)
{
    if (store->shared != NULL)
        override_sync_want(&store->shared->sync);
    return &store->own.overrides;
}

struct backend *store_own_memory(struct store *store)
{
    return store->shared == NULL ? &store->own.backend : NULL;
}

void store_rewind(struct store *store)
{
    if (store->own.memory != NULL)
        memory_rewind(store->own.memory, clock_wall_ms());
}

struct store_state store_state(const struct store *store)
{
    const struct memory *memory = store->own.memory;
    struct store_state state = {memory != NULL ? (int64_t)memory_used(memory) : 0, 0, 0};

    if (store->shared != NULL)
        state.servers_down = breaker_outages(&store->shared->breaker, &state.down_ms);
    return state;
}
