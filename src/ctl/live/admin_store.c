#include "config.h"

#include "ctl/live/admin_store.h"

#include <libgen.h>
#include <pwd.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "ctl/live/daemon_backend.h"
#include "store/file/file.h"
#include "store/redis/redis.h"

/* No visitor waits for stintctl, so it is more patient than a gateway. */
#define PATIENCE_MS (5 * SECOND_MS)
/* The decimal numbers below this, taken as hash tags, reach every slot of a cluster. */
#define TAGS_FOR_ALL_SLOTS 109758

static const struct cure {
    const char *sign, *words;
} cures[] = {
    {"ROLE is", "mend the sentinel that names it as the master"},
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

bool admin_store_fail(struct admin_store *store, const char *format, ...)
{
    FORMAT_INTO(store->trouble, format);
    return false;
}

static bool open_redis(struct admin_store *store)
{
    const struct ctl *ctl = store->ctl;
    const char *variable = ctl_lacks(ctl, "password");

    if (variable == NULL)
        variable = ctl_lacks(ctl, "sentinel_password");
    if (variable != NULL)
        return admin_store_fail(
            store,
            "this needs Redis's password, and ${%s} is not set; export it, or run "
            "stintctl as a user who can read it in the file `environment` beside %s",
            variable, ctl->path);
    store->redis.timeout_ms = max64(store->redis.timeout_ms, PATIENCE_MS);
    store->backend = ctl_must(redis_new(store->loop, &store->redis));
    return true;
}

static void warn_of_damage(const char *line, void *context)
{
    (void)context;
    if (strstr(line, "event=state_created") == NULL)
        fputs(line, stderr);
}

/* A file that root made would shut the gateway out, and whoever owns the folder could aim root at
 * another file. So root acts as the folder's owner, or else the file's, or else as `user`. */
static bool open_file(struct admin_store *store)
{
    const struct conf *conf = store->ctl->conf;
    const char *folder = dirname(ctl_must(arena_strdup(&store->ctl->arena, conf->state)));
    const struct passwd *user = conf->user != NULL ? getpwnam(conf->user) : NULL;
    struct stat status;

    if ((stat(folder, &status) != 0 || status.st_uid == 0) && lstat(conf->state, &status) != 0)
        status = (struct stat){.st_uid = user != NULL ? user->pw_uid : 0};
    if (geteuid() == 0) {
        user = getpwuid(status.st_uid);
        store->owner = status.st_uid;
        store->group = user != NULL ? user->pw_gid : status.st_gid;
    }
    log_divert(warn_of_damage, NULL);
    store->backend = ctl_must(file_new(store->loop, conf, clock_wall_ms));
    return true;
}

bool admin_store_open(struct admin_store *store, struct ctl *ctl)
{
    *store = (struct admin_store){
        .ctl = ctl, .loop = ctl_must(task_loop_new()), .redis = ctl->conf->redis};
    if (store->redis.enabled)
        return open_redis(store);
    if (ctl->conf->state != NULL)
        return open_file(store);

    struct daemon_backend *own = ctl_must(arena_alloc(&ctl->arena, sizeof *own));
    own->backend.ops = &daemon_ops;
    store->backend = &own->backend;
    if (daemon_open(&own->daemon, &ctl->conf->control))
        return true;
    store->absent = own->daemon.absent;
    return admin_store_fail(
        store, "%s%s", own->daemon.trouble,
        store->absent ? "; without [redis] or state, all counts and bans live in it" : "");
}

void admin_store_close(struct admin_store *store)
{
    if (store->backend != NULL)
        store->backend->ops->destroy(store->backend);
    event_base_free(store->loop);
}

enum ctl_status admin_store_finish(struct admin_store *store, bool well)
{
    admin_store_close(store);
    return well ? CTL_FINE : ctl_fail(store->ctl, "%s", store->trouble);
}

static bool blame_redis(struct admin_store *store, const struct operation *failed)
{
    const char *server = store->backend->ops->server_for(store->backend, failed->failed_for);
    const char *cause = failed->cause;
    const char *cure = NULL;

    for (size_t i = 0; cure == NULL && i < COUNT_OF(cures); i++)
        if (strstr(cause, cures[i].sign) != NULL)
            cure = cures[i].words;
    /* What follows in the error of a script only names its digest and line. */
    const char *place = strstr(cause, " script: ");
    int length = (int)(place != NULL && strstr(place, ", on @") != NULL ? (size_t)(place - cause)
                                                                        : strlen(cause));
    length -= length > 0 && cause[length - 1] == '.';
    return admin_store_fail(store, "Redis%s%s: %.*s%s%s", server != NULL ? " at " : "",
                            server != NULL ? server : "", length, cause, cure != NULL ? "; " : "",
                            cure != NULL ? cure : "");
}

static void on_done(struct operation *operation)
{
    (void)operation;
}

bool admin_store_run(struct admin_store *store, struct operation *operation)
{
    const gid_t own_group = getegid();

    operation->done = on_done;
    if (store->owner != 0 && (setegid(store->group) != 0 || seteuid(store->owner) != 0))
        return admin_store_fail(store, "cannot act as the owner of %s", store->ctl->conf->state);
    backend_start(store->backend, operation);
    while (operation->outcome == STORE_PENDING)
        event_base_loop(store->loop, EVLOOP_ONCE);
    REQUIRE(store->owner == 0 || (seteuid(0) == 0 && setegid(own_group) == 0));
    store->bad_key = operation->outcome == STORE_REJECTED;
    if (operation->outcome == STORE_DONE)
        return true;
    if (store->ctl->conf->state != NULL)
        return admin_store_fail(store, "the state file %s: %s", store->ctl->conf->state,
                                operation->cause);
    return store->redis.enabled ? blame_redis(store, operation)
                                : admin_store_fail(store, "%s", operation->cause);
}

bool admin_store_decide(struct admin_store *store, struct limit_query *query)
{
    return admin_store_run(store, &(struct operation){.kind = OP_DECIDE, .query = query});
}

bool admin_store_grant(struct admin_store *store, const struct counter *counter, int64_t units,
                       struct balance *balance)
{
    struct counter granted = *counter;
    struct limit_query one = {.counters = &granted, .count = 1};

    granted.action = ACTION_GRANT;
    granted.cost = units;
    granted.balance = balance;
    return admin_store_run(
        store, &(struct operation){.kind = OP_GRANT, .query = &one, .key = counter->key});
}

bool admin_store_masters(struct admin_store *store, struct strings *tags)
{
    struct arena *arena = &store->ctl->arena;
    const char **known = NULL;
    const bool cluster = store->redis.cluster.count > 0;
    /* Any call makes it learn where the servers are. */
    const bool answers = admin_store_decide(store, &(struct limit_query){0});
    char tag[16];

    *tags = (struct strings){NULL, 0};
    for (int number = 0; number < (cluster ? TAGS_FOR_ALL_SLOTS : 1); number++) {
        snprintf(tag, sizeof tag, "%d", number);
        const char *server = cluster ? store->backend->ops->server_for(store->backend, tag) : "";
        size_t at = 0;
        while (at < tags->count && known[at] != server)
            at++;
        if (server == NULL || at < tags->count)
            continue;
        known = ctl_must(arena_grow(arena, known, at, sizeof *known));
        tags->items = ctl_must(arena_grow(arena, tags->items, at, sizeof *tags->items));
        known[at] = server;
        tags->items[tags->count++] = ctl_must(arena_strdup(arena, tag));
    }
    /* Of several, the one that was asked may be the only one in trouble. */
    return answers || tags->count > 1;
}

struct slice {
    struct arena arena;
    struct strings keys;
};

static void collect_key(struct operation *scan, const char *key)
{
    struct slice *slice = scan->context;
    struct strings *keys = &slice->keys;

    keys->items = ctl_must(arena_grow(&slice->arena, keys->items, keys->count, sizeof key));
    keys->items[keys->count++] = ctl_must(arena_strdup(&slice->arena, key));
}

bool admin_store_scan(struct admin_store *store, const char *kind, admin_store_visit *visit,
                      void *context)
{
    struct arena *arena = &store->ctl->arena;
    struct operation scan = {.kind = OP_SCAN, .visit = collect_key};
    struct strings tags;
    bool well = admin_store_masters(store, &tags);

    scan.starting = ctl_must(arena_printf(arena, "%s:%s", store->redis.prefix, kind));
    for (size_t i = 0; well && i < tags.count; i++) {
        scan.key = ctl_must(arena_printf(arena, "%s:{%s}", store->redis.prefix, tags.items[i]));
        do {
            struct slice slice = {.keys.count = 0};
            scan.context = &slice;
            well = admin_store_run(store, &scan) && visit(context, &slice.keys);
            arena_free(&slice.arena);
        } while (well && scan.cursor != 0);
    }
    return well;
}

bool admin_store_forget(struct admin_store *store, const char *key, int64_t *count)
{
    struct operation forget = {.kind = OP_FORGET, .key = key};
    const bool well = admin_store_run(store, &forget);

    *count += forget.number;
    return well;
}

bool admin_store_overrides(struct admin_store *store, struct overrides *list)
{
    return admin_store_run(store,
                           &(struct operation){.kind = OP_READ_OVERRIDES, .overrides = list});
}

bool admin_store_override(struct admin_store *store, const char *member, int64_t ms,
                          int64_t *ends_ms)
{
    struct operation set = {.kind = OP_SET_OVERRIDE, .key = member, .ms = ms};

    if (!admin_store_run(store, &set))
        return false;
    *ends_ms = set.number;
    return ms == 0 || *ends_ms > 0 || admin_store_fail(store, "%s", overrides_full);
}
