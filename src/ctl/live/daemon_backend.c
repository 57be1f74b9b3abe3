#include "config.h"

#include "ctl/live/daemon_backend.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"

/* Commands sent before their answers are read; few enough that neither side's buffers fill. */
#define PIPELINE ((size_t)100)

static struct daemon *daemon_of(struct backend *backend)
{
    return &((struct daemon_backend *)backend)->daemon;
}

static bool answered(struct daemon *daemon, struct operation *operation)
{
    if (daemon_answer(daemon))
        operation->number = daemon->numbers[0];
    else
        operation_fail(operation, STORE_FAILED, "%s", daemon->trouble);
    return operation->outcome == STORE_DONE;
}

static void peek(struct backend *backend, struct operation *operation)
{
    struct daemon *daemon = daemon_of(backend);
    const struct limit_query *query = operation->query;
    const int64_t *numbers = daemon->numbers;

    for (size_t sent = 0, i = 0; i < query->count; i++) {
        for (; i % PIPELINE == 0 && sent < min_size(i + PIPELINE, query->count); sent++) {
            const struct counter *counter = &query->counters[sent];
            daemon_send(daemon, "peek %" PRId64 " %" PRId64 " %" PRId64 " %s", counter->cost,
                        counter->rate->quota, counter->extra, counter->key);
        }
        if (!answered(daemon, operation))
            return;
        query->counters[i].result =
            (struct limit_result){numbers[0], numbers[1], numbers[2], numbers[3], 0, numbers[4]};
    }
}

static void grant(struct backend *backend, struct operation *operation)
{
    struct daemon *daemon = daemon_of(backend);
    const struct counter *counter = operation->query->counters;

    daemon_send(daemon, "grant %" PRId64 " %" PRId64 " %" PRId64 " %s", counter->cost,
                counter->rate->quota, counter->extra, counter->key);
    if (answered(daemon, operation))
        *counter->balance =
            (struct balance){daemon->numbers[0], daemon->numbers[1], daemon->numbers[2]};
}

static void forget(struct backend *backend, struct operation *operation)
{
    daemon_send(daemon_of(backend), "forget %s", operation->key);
    answered(daemon_of(backend), operation);
}

static void scan(struct backend *backend, struct operation *operation)
{
    struct daemon *daemon = daemon_of(backend);

    daemon_send(daemon, "keys %" PRIu64, operation->cursor);
    if (!answered(daemon, operation))
        return;
    operation->cursor = (uint64_t)operation->number;
    for (size_t i = 0; i < daemon->lines.count; i++)
        operation->visit(operation, daemon->lines.items[i]);
}

static void read_overrides(struct backend *backend, struct operation *operation)
{
    struct daemon *daemon = daemon_of(backend);

    daemon_send(daemon, "overrides");
    if (!answered(daemon, operation))
        return;
    for (size_t i = 0; i < daemon->lines.count; i++) {
        struct span rest = span_of(daemon->lines.items[i]);
        struct span digits;
        int64_t ends_ms = 0;
        if (span_next(&rest, " ", &digits) && units_number(digits, &ends_ms) && rest.text != NULL &&
            !overrides_add(operation->overrides, rest.text, ends_ms))
            ctl_must(NULL);
    }
    overrides_seal(operation->overrides, clock_wall_ms());
}

static void set_override(struct backend *backend, struct operation *operation)
{
    daemon_send(daemon_of(backend), "override %" PRId64 " %s", operation->ms, operation->key);
    answered(daemon_of(backend), operation);
}

static void destroy(struct backend *backend)
{
    daemon_close(daemon_of(backend));
}

const struct backend_ops daemon_ops = {
    .name = "memory",
    .start = {[OP_DECIDE] = peek,
              [OP_FORGET] = forget,
              scan,
              read_overrides,
              set_override,
              [OP_GRANT] = grant},
    .destroy = destroy,
};
