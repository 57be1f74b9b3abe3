/* call.h: one run of a handler, FastCGI or CGI.
 *
 * The owner puts the request's body in `body` and takes the answer from `out` and `err`. It runs
 * call_pump after it has changed those and whenever it is woken. The call stops reading while
 * `out` or `err` is full, and keeps no time: deadlines are the owner's. */
#ifndef STINTD_HANDLER_CALL_H
#define STINTD_HANDLER_CALL_H

#include "base/stream.h"
#include "conf/conf.h"
#include "proto/uri.h"

enum call_state {
    CALL_RUNNING,
    CALL_DONE,
    CALL_BROKEN,    /* absent, or it failed */
    CALL_BUSY,      /* over `processes` */
    CALL_NO_SCRIPT, /* cgi_root has no such script */
};

/* What calls share: kept connections and child processes. */
struct handlers;

struct call {
    struct buffer body, out, err;
    bool body_ended; /* the owner's to set */
    enum call_state state;
    char cause[320];         /* why it failed; for CALL_DONE, empty or something worth logging */
    uint64_t moved;          /* grows with every byte to or from the handler */
    const char *waiting_for; /* for a timeout's log line, before any byte has moved; or NULL */
    int64_t pump_at_ms;      /* if not 0, it also wants a pump at this time */

    bool queued; /* it waits for a kept connection */

    const struct call_ops *ops;
    struct task *owner;
};

struct handlers *handlers_new(struct event_base *loop);
/* At the start and after a reload. A daemon has a spawner while it runs CGI programs. */
void handlers_configure(struct handlers *handlers, const struct conf *conf);
/* After its calls. Kills the children that are left. Takes NULL too. */
void handlers_free(struct handlers *handlers);
/* Keeps no more connections, so that the next daemon finds the workers free. */
void handlers_wind_down(struct handlers *handlers);
/* Whether a child process has yet to be collected. */
bool handlers_busy(const struct handlers *handlers);

/* How many more calls of it can start now; INT64_MAX unless it is a CGI handler. */
int64_t handlers_room(const struct handlers *handlers, const struct handler *handler);

/* Rewrites `vars` for the handler and starts it. The call borrows them, and may have failed
 * already. NULL if memory runs out. */
struct call *call_start(struct handlers *handlers, const struct conf *conf,
                        const struct handler *handler, struct vars *vars, const char *served_path,
                        struct task *owner);
void call_pump(struct call *call);
/* Moves a call that is `queued` to the front. */
void call_hurry(struct call *call);
/* Nobody wants the answer, or the rest of the body will not come. The call stays CALL_RUNNING
 * while the handler still works: until a CGI's process group, which is signalled, is gone, or until
 * a FastCGI handler has answered. May be repeated. */
void call_abandon(struct call *call);
/* Ends the handler's work, as far as that is possible. Takes NULL too. */
void call_free(struct call *call);

#endif
