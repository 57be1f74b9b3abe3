/* checkup_redis.c: whether each master, or the state file, counts. It runs the real script, since a
 * Redis that is full or read-only still answers PING. No limit can have the name of its keys, which
 * last seconds. */
#include "config.h"

#include <inttypes.h>
#include <libgen.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "ctl/live/admin_store.h"
#include "ctl/live/checkup.h"
#include "ctl/live/key_directory.h"
#include "store/redis/command.h"

/* The first makes the keys, and the others run the commands for keys that exist. */
#define ROUNDS 3
#define SPREAD_CLIENTS 24

/* Returns the time of the quickest round, or -1. */
static int64_t count_something(struct admin_store *store, const char *client)
{
    const struct conf *conf = store->ctl->conf;
    struct limit limits[ALGORITHMS] = {{.name = NULL}};
    struct quota quota = {.plan = NULL};
    struct limit_query query = {0};
    int64_t best_ms = INT64_MAX;

    rates_parse("10000/s", &quota.rates);
    for (size_t i = 0; i <= conf->limit_count; i++) {
        const int algorithm = i < conf->limit_count ? conf->limits[i].algorithm : FIXED_WINDOW;
        if (limits[algorithm].name != NULL)
            continue;
        limits[algorithm] = (struct limit){.name = "(check)",
                                           .algorithm = algorithm,
                                           .least_cost = 1,
                                           .queue = ROUNDS,
                                           .wait_ms = SECOND_MS};
        limit_query_add(&query, &store->ctl->arena, conf->redis.prefix, &limits[algorithm], &quota,
                        client, 1);
    }
    ctl_must(store->ctl->arena.failed ? NULL : store);
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t began_ms = clock_steady_ms();
        if (!admin_store_decide(store, &query))
            return -1;
        best_ms = min64(best_ms, clock_steady_ms() - began_ms);
    }
    return best_ms;
}

static bool check_master(struct checkup *checkup, struct admin_store *store, const char *client)
{
    const int64_t timeout_ms = checkup->ctl->conf->redis.timeout_ms;
    const int64_t took_ms = count_something(store, client);
    const char *server = store->backend->ops->server_for(store->backend, client);

    if (took_ms < 0 || server == NULL) {
        checkup_note(checkup, GRADE_PROBLEM, "%s", store->trouble);
        return false;
    }
    checkup_note(checkup, GRADE_OK, "%s runs the script and writes", server);
    if (2 * took_ms > timeout_ms)
        checkup_note(checkup, GRADE_WARNING,
                     "%s took %" PRId64 "ms, and the timeout is %" PRId64 "ms; raise timeout",
                     server, took_ms, timeout_ms);
    checkup_persistence(checkup, store, client);
    checkup_eviction(checkup, store, client);
    return true;
}

/* One call carries the keys of many clients. A proxy before several servers sends it to one of
 * them, where a call for one of those clients alone would not find its key. */
static void check_spread(struct checkup *checkup, struct admin_store *store)
{
    static const struct limit limit = {.name = "(check)", .least_cost = 1};
    struct arena *arena = &store->ctl->arena;
    struct quota quota = {.plan = NULL};
    struct limit_query all = {0};
    char client[DIGEST_TEXT_SIZE] = "";

    rates_parse("10000/10s", &quota.rates);
    for (int i = 0; i < SPREAD_CLIENTS; i++)
        limit_query_add(&all, arena, store->redis.prefix, &limit, &quota,
                        ctl_must(arena_strdup(arena, digest_text(span_of(client), client))), 1);
    ctl_must(arena->failed ? NULL : arena);
    bool well = admin_store_decide(store, &all);
    limit_query_make_peek(&all);
    for (size_t i = 0; well && i < all.count; i++) {
        struct counter *counter = &all.counters[i];
        const int64_t ends_ms = counter->result.now_ms + counter->result.reset_ms;
        well = admin_store_decide(store, &(struct limit_query){.counters = counter, .count = 1});
        if (well && counter->result.reset_ms == 0 && counter->result.now_ms < ends_ms)
            well = admin_store_fail(store,
                                    "%s is a proxy that spreads keys over several servers, so "
                                    "clients would be counted apart on each; give stintd a pool of "
                                    "one server, or a Redis Cluster in cluster",
                                    store->redis.server.text);
    }
    if (!well)
        checkup_note(checkup, GRADE_PROBLEM, "%s", store->trouble);
}

static bool read_anything(struct operation *operation, const redisReply *reply)
{
    (void)operation;
    (void)reply;
    return true;
}

static void check_role(struct checkup *checkup, struct admin_store *store)
{
    const char *words[] = {"ROLE"};
    const struct redis_command role = {words, COUNT_OF(words), read_anything};

    if (!admin_store_run(store, &(struct operation){.kind = OP_REDIS, .key = "", .command = &role}))
        checkup_note(checkup, GRADE_WARNING,
                     "a replica that a sentinel names by mistake would not be noticed: %s",
                     store->trouble);
}

static void count_key(struct key_scan *scan, const char *digest, const char *record)
{
    scan->operation.number++;
    (void)digest;
    (void)record;
}

/* Runs the commands that a gateway needs for keys, so that a missing right shows. */
static void check_keys(struct checkup *checkup, struct admin_store *store)
{
    struct key_lookup lookup = {.digest = "(check)"};
    struct key_scan scan = {.visit = count_key};
    struct key_tables tables;
    const char *plan = NULL;

    key_tables_init(&tables, store->redis.prefix);
    key_scan_begin(&scan, &tables);
    if (!key_directory_look_up(store,
                               &(struct key_lookups){&lookup, 1, false, &store->ctl->arena}) ||
        !key_directory_plan(store, lookup.digest, &plan) ||
        !admin_store_run(store, &scan.operation)) {
        checkup_note(checkup, GRADE_PROBLEM, "API keys cannot be read: %s", store->trouble);
        return;
    }
    checkup_note(checkup, GRADE_OK, "the API keys can be read");
    if (scan.operation.number == 0 && key_scan_ended(&scan))
        checkup_note(checkup, GRADE_WARNING,
                     "there is no API key in %s, so every key is invalid; add or import them, or "
                     "mend prefix or database",
                     tables.digests);
}

static void check_the_rest(struct checkup *checkup, struct admin_store *store)
{
    struct overrides list = {0};

    if (!admin_store_overrides(store, &list))
        checkup_note(checkup, GRADE_PROBLEM, "manual bans cannot be read: %s", store->trouble);
    overrides_free(&list);
    if (store->ctl->conf->key_store == KEY_STORE_REDIS)
        check_keys(checkup, store);
    if (store->ctl->conf->usage)
        checkup_usage(checkup, store);
    if (store->redis.server.text[0] != '\0')
        check_spread(checkup, store);
    if (store->redis.sentinels.count > 0)
        check_role(checkup, store);
}

void checkup_redis(struct checkup *checkup)
{
    const struct endpoint *server = &checkup->ctl->conf->redis.server;
    struct admin_store store;
    struct strings masters = {NULL, 0};

    checkup->subject = "redis";
    if (server->count > 0 && server->port == 0 &&
        !checkup_rights(checkup, server->text, RIGHT_WRITE,
                        "set unixsocketperm 770 in redis.conf, and add the user to Redis's group"))
        return;
    if (admin_store_open(&store, checkup->ctl) && admin_store_masters(&store, &masters)) {
        bool well = true;
        for (size_t i = 0; i < masters.count; i++)
            well &= check_master(checkup, &store, masters.items[i]);
        if (well)
            check_the_rest(checkup, &store);
    } else {
        checkup_note(checkup, GRADE_PROBLEM, "%s", store.trouble);
    }
    admin_store_close(&store);
}

void checkup_state(struct checkup *checkup)
{
    static const char cure[] = "give the file and its folder to that user";
    const char *path = checkup->ctl->conf->state;
    const char *folder = dirname(ctl_must(arena_strdup(&checkup->ctl->arena, path)));
    struct admin_store store;

    checkup->subject = "state";
    if (!checkup_rights(checkup, folder, RIGHT_WRITE, cure))
        return;
    const bool opened = admin_store_open(&store, checkup->ctl);
    if (geteuid() == 0 && store.owner == 0) {
        store.owner = checkup->gateway.uid;
        store.group = checkup->gateway.gid;
    }
    if (!opened || count_something(&store, "0") < 0)
        checkup_note(checkup, GRADE_PROBLEM, "%s", store.trouble);
    else if (checkup_rights(checkup, path, RIGHT_WRITE, cure))
        checkup_note(checkup, GRADE_OK, "%s takes counts", path);
    if (opened && checkup->ctl->conf->usage)
        checkup_usage(checkup, &store);
    admin_store_close(&store);
}
