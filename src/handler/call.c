#include "config.h"

#include "handler/call.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/recycle.h"
#include "handler/backend.h"
#include "handler/child.h"
#include "handler/pool.h"

struct handlers *handlers_new(struct event_base *loop)
{
    struct handlers *handlers = calloc(1, sizeof *handlers);

    if (handlers == NULL)
        return NULL;
    handlers->loop = loop;
    list_init(&handlers->pools);
    if (children_init(handlers))
        return handlers;
    free(handlers);
    return NULL;
}

void handlers_free(struct handlers *handlers)
{
    if (handlers == NULL)
        return;
    pools_close_idle(handlers);
    children_free(handlers);
    free(handlers);
}

void handlers_wind_down(struct handlers *handlers)
{
    handlers->stopping = true;
    pools_close_idle(handlers);
}

bool handlers_busy(const struct handlers *handlers)
{
    return !list_empty(&handlers->children);
}

int64_t handlers_room(const struct handlers *handlers, const struct handler *handler)
{
    return handler->kind == HANDLER_FASTCGI
               ? INT64_MAX
               : handler->processes - children_count(handlers, handler->name);
}

void call_fail(struct call *call, enum call_state state, const char *format, ...)
{
    va_list args;

    if (call->state != CALL_RUNNING)
        return;
    call->state = state;
    va_start(args, format);
    vsnprintf(call->cause, sizeof call->cause, format, args);
    va_end(args);
}

struct call *call_start(struct handlers *handlers, const struct conf *conf,
                        const struct handler *handler, struct vars *vars, const char *served_path,
                        struct task *owner)
{
    const struct call_ops *ops = handler->kind == HANDLER_FASTCGI ? &fastcgi_call : &cgi_call;
    const char *problem = NULL;
    const char *script = environment_prepare(vars, conf, handler, served_path, &problem);
    struct call *call = vars->arena.failed ? NULL : recycle_calloc(ops->size);
    char field[LOG_FIELD_SIZE];

    if (call == NULL)
        return NULL;
    call->ops = ops;
    call->owner = owner;

    if (problem != NULL)
        call_fail(call, CALL_NO_SCRIPT, "%s: %s", problem,
                  log_field(vars_get(vars, "SCRIPT_FILENAME"), field));
    else
        ops->start(call, handlers, handler, vars, script != NULL ? script : handler->cgi);
    return call;
}

void call_pump(struct call *call)
{
    if (call->state == CALL_RUNNING)
        call->ops->pump(call);
}

void call_abandon(struct call *call)
{
    if (call->state == CALL_RUNNING)
        call->ops->abandon(call);
}

void call_free(struct call *call)
{
    if (call == NULL)
        return;
    call->ops->release(call);
    buffer_clear(&call->body);
    buffer_clear(&call->out);
    buffer_clear(&call->err);
    recycle_give(call, call->ops->size);
}
