/* backend.h: what the two kinds of call share. Private to this folder. */
#ifndef STINTD_HANDLER_BACKEND_H
#define STINTD_HANDLER_BACKEND_H

#include "base/list.h"
#include "handler/call.h"
#include "handler/spawner.h"

struct handlers {
    struct event_base *loop;
    struct list pools;
    struct list children;
    struct event child_ended;
    struct spawner spawner;
    struct task spawning;
    int64_t restart_ms; /* no spawner is started before then */
    bool uses_spawner, runs_cgi;
    bool stopping; /* no connection is kept any more */
};

/* Each kind has a struct of `size` bytes that starts with a struct call, and gets it zeroed. */
struct call_ops {
    size_t size;
    void (*start)(struct call *, struct handlers *, const struct handler *, const struct vars *,
                  const char *program);
    void (*pump)(struct call *);
    void (*abandon)(struct call *);
    void (*release)(struct call *);
};

extern const struct call_ops fastcgi_call, cgi_call;

/* Ends a call that is still running. */
void call_fail(struct call *call, enum call_state state, const char *format, ...) PRINTF_LIKE(3, 4);

/* Turns the web server's variables into the handler's. For cgi_root it returns the script to run,
 * or NULL and `*problem`. */
const char *environment_prepare(struct vars *vars, const struct conf *conf,
                                const struct handler *handler, const char *served_path,
                                const char **problem);

#endif
