#include "config.h"

#include "store/backend.h"

#include <stdarg.h>

bool backend_start(struct backend *backend, struct operation *operation)
{
    operation->outcome = STORE_DONE;
    operation->failed_for = "all";
    if (backend->ops->start[operation->kind] != NULL)
        backend->ops->start[operation->kind](backend, operation);
    else
        operation_fail(operation, STORE_REJECTED, "the %s store cannot do that",
                       backend->ops->name);
    return operation->outcome != STORE_PENDING;
}

void operation_fail(struct operation *operation, enum store_outcome outcome, const char *format,
                    ...)
{
    operation->outcome = outcome;
    FORMAT_INTO(operation->cause, format);
}
