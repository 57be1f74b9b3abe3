/* admin_store_daemon.c: the store of a daemon that counts in its own memory. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "ctl/live/admin_store.h"

/* Orders sent before their answers are read; few enough that neither side's buffers fill. */
#define PIPELINE ((size_t)100)

static bool answered(struct admin_store *store)
{
    struct daemon *daemon = store->state;

    return daemon_answer(daemon) || admin_store_fail(store, "%s", daemon->trouble);
}

static bool open_socket(struct admin_store *store)
{
    struct daemon *daemon = ctl_must(arena_alloc(&store->ctl->arena, sizeof *daemon));

    store->state = daemon;
    if (daemon_open(daemon, &store->ctl->conf->control))
        return true;
    store->absent = daemon->absent;
    return admin_store_fail(store, "%s%s", daemon->trouble,
                            daemon->absent ? "; without [redis], all counts and bans live in it"
                                           : "");
}

static void close_socket(struct admin_store *store)
{
    daemon_close(store->state);
}

static bool scan(struct admin_store *store, bool only_bans, admin_store_visit *visit, void *context)
{
    struct daemon *daemon = store->state;
    int64_t cursor = 0;
    bool well = true;

    (void)only_bans;
    do {
        daemon_send(daemon, "keys %" PRId64, cursor);
        if (!answered(store))
            return false;
        cursor = daemon->numbers[0];
        /* The visitor's own orders would free these. */
        const struct strings keys = daemon->lines;
        struct arena arena = daemon->arena;
        memset(&daemon->arena, 0, sizeof daemon->arena);
        well = visit(context, &keys);
        arena_free(&arena);
    } while (well && cursor != 0);
    return well;
}

static bool peek(struct admin_store *store, struct limit_query *query)
{
    struct daemon *daemon = store->state;
    const int64_t *numbers = daemon->numbers;

    for (size_t sent = 0, i = 0; i < query->count; i++) {
        for (; i % PIPELINE == 0 && sent < min_size(i + PIPELINE, query->count); sent++) {
            const struct counter *counter = &query->counters[sent];
            daemon_send(daemon, "peek %" PRId64 " %" PRId64 " %" PRId64 " %s", counter->cost,
                        counter->rate->quota, counter->extra, counter->key);
        }
        if (!answered(store))
            return false;
        query->counters[i].result =
            (struct limit_result){numbers[0], numbers[1], numbers[2], numbers[3], 0};
    }
    return true;
}

static bool forget(struct admin_store *store, const char *key, int64_t *count)
{
    struct daemon *daemon = store->state;

    daemon_send(daemon, "forget %s", key);
    if (!answered(store))
        return false;
    *count += daemon->numbers[0];
    return true;
}

static bool read_overrides(struct admin_store *store, struct overrides *list)
{
    struct daemon *daemon = store->state;

    daemon_send(daemon, "overrides");
    if (!answered(store))
        return false;
    for (size_t i = 0; i < daemon->lines.count; i++) {
        struct span rest = span_of(daemon->lines.items[i]);
        struct span digits;
        int64_t ends_ms = 0;
        if (span_next(&rest, " ", &digits) && units_number(digits, &ends_ms) && rest.text != NULL &&
            !overrides_add(list, rest.text, ends_ms))
            ctl_must(NULL);
    }
    overrides_seal(list, clock_wall_ms());
    return true;
}

static bool set_override(struct admin_store *store, const char *member, int64_t ms,
                         int64_t *ends_ms)
{
    struct daemon *daemon = store->state;

    daemon_send(daemon, "override %" PRId64 " %s", ms, member);
    if (!answered(store))
        return false;
    *ends_ms = daemon->numbers[0];
    return true;
}

const struct admin_store_ops admin_store_in_daemon = {
    open_socket, close_socket, scan, peek, forget, read_overrides, set_override};
