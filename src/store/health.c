#include "config.h"

#include "store/health.h"

#include <inttypes.h>
#include <stdlib.h>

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
    struct list in_health;
    struct task task;
    struct health *health;
    int64_t since_ms, pause_ms;
    int successes;  /* in a row */
    bool inherited; /* and its cause under the new settings is yet to be logged */
    const char *causes[CAUSES_LOGGED];
    size_t cause_count;
    const char *client;
    struct arena arena;
    struct limit limits[ALGORITHMS];
    struct quota quota;
    struct limit_query probe;
};

static struct outage *outage_at(struct list *member)
{
    return CONTAINER_OF(member, struct outage, in_health);
}

static void outage_free(struct outage *outage)
{
    list_remove(&outage->in_health);
    task_cancel(&outage->task);
    arena_free(&outage->arena);
    free(outage);
}

static const char *server_name(const struct health *health, const char *client)
{
    const struct endpoint *server = redis_server_for(health->redis, client);
    return server != NULL ? server->text : "unknown";
}

bool health_is_down_for(const struct health *health, const char *client)
{
    LIST_EACH (at, &health->outages)
        if (redis_server_for(health->redis, client) ==
            redis_server_for(health->redis, outage_at(at)->client))
            return true;
    return false;
}

bool health_allows(const struct health *health, const struct limit_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        if (health_is_down_for(health, query->counters[i].client))
            return false;
    return true;
}

int64_t health_outages(const struct health *health, int64_t *longest_ms)
{
    int64_t count = 0;

    LIST_EACH (at, &health->outages) {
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

static void log_down(const struct health *health, const char *client, const char *cause)
{
    log_error("event=redis_down server=%s on_failure=%s cause=\"%s\"", server_name(health, client),
              on_failure_names[health->conf->on_failure], cause);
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

/* Redis may be back but lack our user, say. The passing causes of a short outage are not news. */
static void log_new_cause(struct outage *outage, const char *cause)
{
    const bool lasting = clock_steady_ms() - outage->since_ms >= SECOND_MS;

    if (outage->inherited) {
        note_cause(outage, cause);
        log_down(outage->health, outage->client, cause);
    } else if (lasting && note_cause(outage, cause)) {
        log_error("event=redis_still_down server=%s cause=\"%s\"",
                  server_name(outage->health, outage->client), cause);
    }
    outage->inherited = false;
}

static void on_probed(void *context, const struct redis_result *result)
{
    struct outage *outage = context;

    if (outage->health->retired)
        return;
    if (result->outcome == REDIS_FAILED) {
        log_new_cause(outage, result->cause);
        outage->successes = 0;
        probe_later(outage);
    } else if (++outage->successes < SUCCESSES_NEEDED) {
        task_wake(&outage->task);
    } else {
        log_info("event=redis_up server=%s down_ms=%" PRId64,
                 server_name(outage->health, outage->client), clock_steady_ms() - outage->since_ms);
        outage->health->pause_ms = outage->pause_ms;
        outage->health->shaky_until_ms = clock_steady_ms() + SHAKY_MS;
        outage_free(outage);
    }
}

static void probe(void *context)
{
    struct outage *outage = context;

    if (!outage->health->retired &&
        !redis_ask(outage->health->redis, &outage->probe, on_probed, outage))
        probe_later(outage);
}

/* It uses the algorithms of the call that failed, in case an ACL lacks one of their commands. Its
 * name is one that no limit can have, and its keys last a second. */
static void prepare_probe(struct outage *outage, const struct limit_query *failed)
{
    rates_parse("10000/s", &outage->quota.rates);
    for (size_t i = 0; i <= failed->count; i++) {
        const int algorithm =
            i < failed->count ? failed->counters[i].limit->algorithm : FIXED_WINDOW;
        struct limit *limit = &outage->limits[algorithm];
        if (limit->name != NULL)
            continue;
        *limit = (struct limit){.name = "(probe)", .algorithm = algorithm, .least_cost = 1};
        limit_query_add(&outage->probe, &outage->arena, outage->health->conf->prefix, limit,
                        &outage->quota, outage->client, 1);
    }
}

/* NULL if memory runs out. */
static struct outage *outage_new(struct health *health, const char *client,
                                 const struct limit_query *failed)
{
    struct outage *outage = calloc(1, sizeof *outage);

    if (outage == NULL)
        return NULL;
    list_append(&health->outages, &outage->in_health);
    task_init(&outage->task, health->loop, probe, outage);
    outage->health = health;
    outage->since_ms = clock_steady_ms();
    outage->pause_ms =
        outage->since_ms < health->shaky_until_ms ? health->pause_ms : FIRST_PAUSE_MS;
    outage->client = arena_strdup(&outage->arena, client);
    if (outage->client != NULL)
        prepare_probe(outage, failed);
    if (!outage->arena.failed)
        return outage;
    outage_free(outage);
    return NULL;
}

void health_note_failure(struct health *health, const struct limit_query *query,
                         const struct redis_result *result)
{
    if (health->retired || health_is_down_for(health, result->client))
        return;
    log_down(health, result->client, result->cause);
    struct outage *outage = outage_new(health, result->client, query);
    if (outage != NULL) {
        note_cause(outage, result->cause);
        probe_later(outage);
    }
}

void health_hand_over(struct health *health, struct health *heir)
{
    health->retired = true;
    LIST_EACH (at, &health->outages) {
        const struct outage *old = outage_at(at);
        struct outage *outage = outage_new(heir, old->client, &old->probe);
        if (outage != NULL) {
            outage->since_ms = old->since_ms;
            outage->inherited = true;
            task_wake(&outage->task);
        }
    }
}

static void on_greeted(void *context, const struct redis_result *result)
{
    struct health *health = context;

    if (result->outcome == REDIS_FAILED)
        health_note_failure(health, &health->greeting, result);
}

void health_greet(struct health *health)
{
    redis_ask(health->redis, &health->greeting, on_greeted, health);
}

void health_init(struct health *health, struct event_base *loop, struct redis *redis,
                 const struct redis_conf *conf)
{
    *health = (struct health){.loop = loop, .redis = redis, .conf = conf};
    list_init(&health->outages);
}

void health_free(struct health *health)
{
    LIST_EACH (at, &health->outages)
        outage_free(outage_at(at));
}
