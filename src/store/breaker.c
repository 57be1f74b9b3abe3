#include "config.h"

#include "store/breaker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "base/log.h"

#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 500
/* The first makes the probe's keys. Only the second runs the commands for a key that exists. */
#define SUCCESSES_NEEDED 2
/* An overloaded or nearly full Redis passes each probe, and fails again under the real load. */
#define SHAKY_MS (2 * SECOND_MS)
#define CAUSES_LOGGED 8

struct outage {
    struct list in_breaker;
    struct task task;
    struct breaker *breaker;
    int64_t since_ms, pause_ms;
    int successes;  /* in a row */
    bool inherited; /* and its cause under the new settings is yet to be logged */
    const char *causes[CAUSES_LOGGED];
    size_t cause_count;
    const char *client;
    struct arena arena;
    struct limit limits[ALGORITHMS];
    struct quota quota;
    struct limit_query query;
    struct operation probe;
};

static struct outage *outage_at(struct list *member)
{
    return CONTAINER_OF(member, struct outage, in_breaker);
}

static void outage_free(struct outage *outage)
{
    list_remove(&outage->in_breaker);
    task_cancel(&outage->task);
    arena_free(&outage->arena);
    free(outage);
}

static const char *server_name(const struct breaker *breaker, const char *client)
{
    const char *server = breaker->backend->ops->server_for(breaker->backend, client);
    return server != NULL ? server : "unknown";
}

bool breaker_is_open_for(const struct breaker *breaker, const char *key)
{
    const struct backend *backend = breaker->backend;

    LIST_EACH (at, &breaker->outages)
        if (backend->ops->server_for(backend, key) ==
            backend->ops->server_for(backend, outage_at(at)->client))
            return true;
    return false;
}

bool breaker_allows(const struct breaker *breaker, const struct limit_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        if (breaker_is_open_for(breaker, query->counters[i].client))
            return false;
    return true;
}

int64_t breaker_outages(const struct breaker *breaker, int64_t *longest_ms)
{
    int64_t count = 0;

    LIST_EACH (at, &breaker->outages) {
        *longest_ms = max64(*longest_ms, clock_steady_ms() - outage_at(at)->since_ms);
        count++;
    }
    return count;
}

/* With jitter, so that many gateways do not return to a weak server in step. */
static void probe_later(struct outage *outage)
{
    uint16_t dice = 0;

    evutil_secure_rng_get_bytes(&dice, sizeof dice);
    task_wake_at(&outage->task,
                 clock_steady_ms() + outage->pause_ms - dice % (outage->pause_ms / 2));
    outage->pause_ms = min64(2 * outage->pause_ms, LONGEST_PAUSE_MS);
}

static void log_down(const struct breaker *breaker, const char *client, const char *cause)
{
    log_error("event=%s_down server=%s on_failure=%s cause=\"%s\"", breaker->backend->ops->name,
              server_name(breaker, client), on_failure_names[breaker->conf->on_failure], cause);
}

/* False if this outage has had that cause, or too many. */
static bool note_cause(struct outage *outage, const char *cause)
{
    for (size_t i = 0; i < outage->cause_count; i++)
        if (text_equal(outage->causes[i], cause))
            return false;
    if (outage->cause_count == CAUSES_LOGGED)
        return false;
    outage->causes[outage->cause_count++] = arena_strdup(&outage->arena, cause);
    return true;
}

/* Redis may be back but lack our user, say. Causes within the first second are not logged. */
static void log_new_cause(struct outage *outage, const char *cause)
{
    const bool lasting = clock_steady_ms() - outage->since_ms >= SECOND_MS;

    if (outage->inherited) {
        note_cause(outage, cause);
        log_down(outage->breaker, outage->client, cause);
    } else if (lasting && note_cause(outage, cause)) {
        log_error("event=%s_still_down server=%s cause=\"%s\"", outage->breaker->backend->ops->name,
                  server_name(outage->breaker, outage->client), cause);
    }
    outage->inherited = false;
}

static void on_probed(struct operation *probe)
{
    struct outage *outage = CONTAINER_OF(probe, struct outage, probe);

    if (outage->breaker->retired)
        return;
    if (probe->outcome == STORE_NO_MEMORY) {
        probe_later(outage);
    } else if (probe->outcome == STORE_FAILED) {
        log_new_cause(outage, probe->cause);
        outage->successes = 0;
        probe_later(outage);
    } else if (++outage->successes < SUCCESSES_NEEDED) {
        task_wake(&outage->task);
    } else {
        log_info("event=%s_up server=%s down_ms=%" PRId64, outage->breaker->backend->ops->name,
                 server_name(outage->breaker, outage->client),
                 clock_steady_ms() - outage->since_ms);
        outage->breaker->pause_ms = outage->pause_ms;
        outage->breaker->shaky_until_ms = clock_steady_ms() + SHAKY_MS;
        outage_free(outage);
    }
}

static void probe(void *context)
{
    struct outage *outage = context;

    if (!outage->breaker->retired && backend_start(outage->breaker->backend, &outage->probe))
        on_probed(&outage->probe);
}

/* It uses the algorithms of the call that failed, in case an ACL lacks one of their commands. Its
 * name is one that no limit can have, and its keys last a second. */
static void prepare_probe(struct outage *outage, const struct limit_query *failed)
{
    outage->probe = (struct operation){.query = &outage->query, .done = on_probed};
    rates_parse("10000/s", &outage->quota.rates);
    for (size_t i = 0; i <= failed->count; i++) {
        const int algorithm =
            i < failed->count ? failed->counters[i].limit->algorithm : FIXED_WINDOW;
        struct limit *limit = &outage->limits[algorithm];
        if (limit->name != NULL)
            continue;
        *limit = (struct limit){.name = "(probe)", .algorithm = algorithm, .least_cost = 1};
        limit_query_add(&outage->query, &outage->arena, outage->breaker->conf->prefix, limit,
                        &outage->quota, outage->client, 1);
    }
}

/* The probe's keys must lie in the slot of the key that failed. */
static const char *copy_tag(struct arena *arena, const char *key)
{
    const char *tag = strchr(key, '{') != NULL ? strchr(key, '{') + 1 : key;

    return arena_copy(arena, tag, strcspn(tag, "}"));
}

/* NULL if memory runs out. */
static struct outage *outage_new(struct breaker *breaker, const char *client,
                                 const struct limit_query *failed)
{
    struct outage *outage = calloc(1, sizeof *outage);

    if (outage == NULL)
        return NULL;
    list_append(&breaker->outages, &outage->in_breaker);
    task_init(&outage->task, breaker->loop, probe, outage);
    outage->breaker = breaker;
    outage->since_ms = clock_steady_ms();
    outage->pause_ms =
        outage->since_ms < breaker->shaky_until_ms ? breaker->pause_ms : FIRST_PAUSE_MS;
    outage->client = copy_tag(&outage->arena, client);
    if (outage->client != NULL)
        prepare_probe(outage, failed);
    if (!outage->arena.failed)
        return outage;
    outage_free(outage);
    return NULL;
}

void breaker_note(struct breaker *breaker, const struct operation *operation)
{
    if (operation->outcome != STORE_FAILED || breaker->retired ||
        breaker_is_open_for(breaker, operation->failed_for))
        return;
    log_down(breaker, operation->failed_for, operation->cause);
    struct outage *outage =
        outage_new(breaker, operation->failed_for,
                   operation->kind == OP_DECIDE ? operation->query : &breaker->no_counters);
    if (outage != NULL) {
        note_cause(outage, operation->cause);
        probe_later(outage);
    }
}

void breaker_retire(struct breaker *breaker, struct breaker *heir)
{
    breaker->retired = true;
    LIST_EACH (at, &breaker->outages) {
        const struct outage *old = outage_at(at);
        struct outage *outage = heir != NULL ? outage_new(heir, old->client, &old->query) : NULL;
        if (outage != NULL) {
            outage->since_ms = old->since_ms;
            outage->inherited = true;
            task_wake(&outage->task);
        }
    }
}

static void on_greeted(struct operation *greeting)
{
    breaker_note(CONTAINER_OF(greeting, struct breaker, greeting), greeting);
}

void breaker_greet(struct breaker *breaker)
{
    breaker->greeting = (struct operation){.query = &breaker->no_counters, .done = on_greeted};
    if (backend_start(breaker->backend, &breaker->greeting))
        on_greeted(&breaker->greeting);
}

void breaker_init(struct breaker *breaker, struct event_base *loop, struct backend *backend,
                  const struct redis_conf *conf)
{
    *breaker = (struct breaker){.loop = loop, .backend = backend, .conf = conf};
    list_init(&breaker->outages);
}

void breaker_free(struct breaker *breaker)
{
    LIST_EACH (at, &breaker->outages)
        outage_free(outage_at(at));
}
