/* admin_store_redis.c: the store in one Redis, behind sentinels or in a cluster. Each call runs a
 * loop of its own until Redis has answered. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "ctl/live/admin_store.h"
#include "store/feed.h"

/* No visitor waits for stintctl, so it is more patient than a gateway. */
#define PATIENCE_MS (5 * SECOND_MS)
/* The decimal numbers below this, taken as names, reach every slot of a cluster. */
#define NAMES_FOR_ALL_SLOTS 109758

extern const unsigned char embedded_override_lua[];

struct session {
    struct redis_conf conf;
    struct event_base *loop;
    struct redis *redis;
    const char *overrides_key;
    struct fetch fetch;

    /* Of the latest call: */
    bool answered;
    struct redis_result result;
    int64_t number;
    char cursor[24];
    struct arena arena;
    struct strings keys;
};

static const struct cure {
    const char *sign, *words;
} cures[] = {
    {"READONLY", "it is a replica; name the master in [redis], or use sentinels"},
    {"OOM", "it is full; raise its maxmemory, or set maxmemory-policy to volatile-ttl"},
    {"MISCONF", "it cannot save to disk; mend that, or set stop-writes-on-bgsave-error to no"},
    {"NOREPLICAS", "it lacks the replicas that its min-replicas-to-write asks for"},
    {"NOAUTH", "set password in [redis]"},
    {"WRONGPASS", "mend username and password in [redis]"},
    {"NOPERM", "grant this user the ACL in the manual's redis.md"},
    {"executing the script", "grant this user the ACL in the manual's redis.md"},
    {"ACL failure", "grant this user the ACL in the manual's redis.md"},
    {"WRONGTYPE", "another program uses this key; delete it, or choose another prefix"},
    {"Connection refused", "start it, or mend its address in [redis]"},
    {"No such file", "start it, or mend its address in [redis]"},
    {"Permission denied", "its unixsocketperm must let this user in"},
    {"no answer", "see whether it is stalled, wants TLS, or is behind a firewall"},
};

const struct endpoint *admin_store_server_for(const struct admin_store *store, const char *name)
{
    const struct session *session = store->state;

    return redis_server_for(session->redis, name);
}

static void on_done(void *context, const struct redis_result *result)
{
    struct session *session = context;

    session->result = *result;
    session->answered = true;
}

static bool await(struct admin_store *store, bool started)
{
    struct session *session = store->state;
    const struct redis_result *result = &session->result;

    ctl_must(started ? session : NULL);
    session->answered = false;
    while (!session->answered)
        event_base_loop(session->loop, EVLOOP_ONCE);
    store->bad_key = result->outcome == REDIS_BAD_KEY;
    if (result->outcome == REDIS_DECIDED)
        return true;

    const struct endpoint *server =
        result->client != NULL ? admin_store_server_for(store, result->client) : NULL;
    const char *cure = NULL;
    for (size_t i = 0; cure == NULL && i < COUNT_OF(cures); i++)
        if (strstr(result->cause, cures[i].sign) != NULL)
            cure = cures[i].words;
    /* What follows in the error of a script only names its digest and line. */
    const char *place = strstr(result->cause, " script: ");
    int length =
        (int)(place != NULL && strstr(place, ", on @") != NULL ? (size_t)(place - result->cause)
                                                               : strlen(result->cause));
    length -= length > 0 && result->cause[length - 1] == '.';
    return admin_store_fail(store, "Redis%s%s: %.*s%s%s", server != NULL ? " at " : "",
                            server != NULL ? server->text : "", length, result->cause,
                            cure != NULL ? "; " : "", cure != NULL ? cure : "");
}

static bool send_errand(struct admin_store *store, const char *client, const char *const *words,
                        size_t count, bool (*read)(void *, const redisReply *))
{
    struct session *session = store->state;
    struct errand errand;

    errand_set(&errand, client, words, count, read);
    return await(store, redis_send(session->redis, &errand, on_done, session));
}

static bool read_number(void *context, const redisReply *reply)
{
    struct session *session = context;

    session->number = reply->integer;
    return reply->type == REDIS_REPLY_INTEGER;
}

static bool open_session(struct admin_store *store)
{
    struct ctl *ctl = store->ctl;
    struct session *session = ctl_must(arena_alloc(&ctl->arena, sizeof *session));
    const char *variable = ctl_lacks(ctl, "password");

    store->state = session;
    session->conf = ctl->conf->redis;
    session->conf.timeout_ms = max64(session->conf.timeout_ms, PATIENCE_MS);
    session->overrides_key =
        ctl_must(arena_printf(&ctl->arena, "%s" OVERRIDES_KEY_SUFFIX, session->conf.prefix));
    if (variable == NULL)
        variable = ctl_lacks(ctl, "sentinel_password");
    if (variable != NULL)
        return admin_store_fail(
            store,
            "this needs Redis's password, and ${%s} is not set; export it, or run "
            "stintctl as a user who can read it in the file `environment` beside %s",
            variable, ctl->path);
    session->loop = ctl_must(task_loop_new());
    session->redis = ctl_must(redis_new(session->loop, &session->conf));
    return true;
}

static void close_session(struct admin_store *store)
{
    struct session *session = store->state;

    redis_free(session->redis);
    if (session->loop != NULL)
        event_base_free(session->loop);
    arena_free(&session->arena);
}

bool admin_store_decide(struct admin_store *store, struct limit_query *query)
{
    struct session *session = store->state;

    return await(store, redis_ask(session->redis, query, on_done, session));
}

static bool read_anything(void *context, const redisReply *reply)
{
    (void)context;
    (void)reply;
    return true;
}

bool admin_store_masters(struct admin_store *store, struct strings *names)
{
    static const char *const time[] = {"TIME"};
    const struct session *session = store->state;
    struct arena *arena = &store->ctl->arena;
    const struct endpoint **known = NULL;
    const int name_count = session->conf.cluster.count > 0 ? NAMES_FOR_ALL_SLOTS : 1;
    char name[16];

    *names = (struct strings){NULL, 0};
    /* Any command makes it learn where the servers are. */
    const bool answers = send_errand(store, "0", time, COUNT_OF(time), read_anything);
    for (int number = 0; number < name_count; number++) {
        snprintf(name, sizeof name, "%d", number);
        const struct endpoint *server = admin_store_server_for(store, name);
        size_t at = 0;
        while (at < names->count && known[at] != server)
            at++;
        if (server == NULL || at < names->count)
            continue;
        known = ctl_must(arena_grow(arena, known, at, sizeof(const struct endpoint *)));
        names->items = ctl_must(arena_grow(arena, names->items, at, sizeof *names->items));
        known[at] = server;
        names->items[names->count++] = ctl_must(arena_strdup(arena, name));
    }
    /* Of several, the one that was asked may be the only one in trouble. */
    return answers || names->count > 1;
}

static bool read_keys(void *context, const redisReply *reply)
{
    struct session *session = context;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 ||
        reply->element[0]->type != REDIS_REPLY_STRING || !reply_is_texts(reply->element[1]))
        return false;
    const redisReply *keys = reply->element[1];
    snprintf(session->cursor, sizeof session->cursor, "%s", reply->element[0]->str);
    arena_free(&session->arena);
    session->keys = (struct strings){
        ctl_must(arena_alloc(&session->arena, (keys->elements + 1) * sizeof(char *))),
        keys->elements};
    for (size_t i = 0; i < keys->elements; i++)
        session->keys.items[i] = ctl_must(arena_strdup(&session->arena, keys->element[i]->str));
    return true;
}

/* A prefix has no character that is special in a pattern. */
static bool scan(struct admin_store *store, bool only_bans, admin_store_visit *visit, void *context)
{
    struct session *session = store->state;
    const char *pattern = ctl_must(
        arena_printf(&store->ctl->arena, "%s:%s*", session->conf.prefix, only_bans ? "ban:" : ""));
    const char *words[] = {"SCAN", session->cursor, "MATCH", pattern, "COUNT", "1000"};
    struct strings masters;
    bool well = admin_store_masters(store, &masters);

    for (size_t i = 0; well && i < masters.count; i++) {
        snprintf(session->cursor, sizeof session->cursor, "0");
        do
            well = send_errand(store, masters.items[i], words, COUNT_OF(words), read_keys) &&
                   visit(context, &session->keys);
        while (well && strcmp(session->cursor, "0") != 0);
    }
    return well;
}

static bool forget(struct admin_store *store, const char *key, int64_t *count)
{
    const struct session *session = store->state;
    const char *words[] = {"DEL", key};
    const char *tag = strchr(key, '{') + 1;
    const char *client = ctl_must(arena_copy(&store->ctl->arena, tag, strcspn(tag, "}")));

    if (!send_errand(store, client, words, COUNT_OF(words), read_number))
        return false;
    *count += session->number;
    return true;
}

static void on_fetched(struct fetch *fetch)
{
    on_done(CONTAINER_OF(fetch, struct session, fetch), &fetch->result);
}

static bool read_overrides(struct admin_store *store, struct overrides *list)
{
    struct session *session = store->state;

    session->fetch = (struct fetch){.done = on_fetched};
    const bool well =
        await(store, fetch_start(&session->fetch, session->redis, session->conf.prefix));
    *list = session->fetch.list;
    return well;
}

static bool set_override(struct admin_store *store, const char *member, int64_t ms,
                         int64_t *ends_ms)
{
    const struct session *session = store->state;
    struct arena *arena = &store->ctl->arena;
    const char *key = session->overrides_key;
    const char *lift[] = {"ZREM", key, member};

    if (ms == 0)
        return send_errand(store, key, lift, COUNT_OF(lift), read_number);
    const char *set[] = {"EVAL",
                         (const char *)embedded_override_lua,
                         "1",
                         key,
                         member,
                         ctl_must(arena_printf(arena, "%" PRId64, ms)),
                         ctl_must(arena_printf(arena, "%d", OVERRIDES_MAX))};
    if (!send_errand(store, key, set, COUNT_OF(set), read_number))
        return false;
    *ends_ms = session->number;
    return *ends_ms > 0 || admin_store_fail(store, "%s", overrides_full);
}

const struct admin_store_ops admin_store_in_redis = {
    open_session, close_session, scan, admin_store_decide, forget, read_overrides, set_override};
