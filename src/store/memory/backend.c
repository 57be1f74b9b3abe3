#include "config.h"

#include "store/memory/backend.h"

#include "base/clock.h"

static struct memory_backend *own(struct backend *backend)
{
    return (struct memory_backend *)backend;
}

static void decide(struct backend *backend, struct operation *operation)
{
    memory_decide(own(backend)->memory, operation->query, clock_wall_ms());
}

static void use_value(struct backend *backend, struct operation *operation)
{
    struct memory *memory = own(backend)->memory;
    const char *known = memory_get(memory, operation->key, clock_wall_ms());

    if (operation->kind == OP_GET || (operation->kind == OP_SET_IF_ABSENT && known != NULL))
        snprintf(operation->value, sizeof operation->value, "%s", known != NULL ? known : "");
    else if (!memory_set(memory, operation->key, operation->value, operation->ms, clock_wall_ms()))
        operation_fail(operation, STORE_NO_MEMORY, "out of memory");
}

static void forget(struct backend *backend, struct operation *operation)
{
    operation->number = memory_forget(own(backend)->memory, operation->key, clock_wall_ms());
}

static void visit(void *context, const char *key)
{
    struct operation *operation = context;

    operation->visit(operation, key);
}

static void scan(struct backend *backend, struct operation *operation)
{
    operation->cursor =
        (uint64_t)memory_scan(own(backend)->memory, (int64_t)operation->cursor, visit, operation);
}

static void read_overrides(struct backend *backend, struct operation *operation)
{
    const struct overrides *list = &own(backend)->overrides;

    /* After a reload that drops [redis], the list is still on the clock that Redis had. */
    for (size_t i = 0; i < list->count; i++)
        if (!overrides_add(operation->overrides, list->items[i].member,
                           list->items[i].ends_ms - list->skew_ms))
            operation_fail(operation, STORE_NO_MEMORY, "out of memory");
    overrides_seal(operation->overrides, clock_wall_ms());
}

static void set_override(struct backend *backend, struct operation *operation)
{
    const char *problem =
        overrides_set(&own(backend)->overrides, operation->key, operation->ms, clock_wall_ms());

    operation->number = clock_wall_ms() + operation->ms;
    if (problem != NULL)
        operation_fail(operation, STORE_REJECTED, "%s", problem);
}

static void destroy(struct backend *backend)
{
    memory_free(own(backend)->memory);
    overrides_free(&own(backend)->overrides);
}

const struct backend_ops memory_ops = {
    .name = "memory",
    .decider = DECIDER_MEMORY,
    .start = {decide, use_value, use_value, use_value, forget, scan, read_overrides,
              set_override, [OP_GRANT] = decide},
    .destroy = destroy,
};
