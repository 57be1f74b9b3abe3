/* control.h: the socket on which stintctl gives the daemon its commands. Only a few may be
 * connected at once, each until it has been silent for too long, and none can hold up a request. */
#ifndef STINTD_FRONT_CONTROL_H
#define STINTD_FRONT_CONTROL_H

#include "base/list.h"
#include "front/commands.h"
#include "front/listener.h"

struct control {
    struct listener listener;
    struct command_context daemon;
    struct event incoming;
    struct task resume;
    struct list callers;
    size_t caller_count;
};

/* Takes over the listener, which may have no descriptor. */
void control_start(struct control *control, struct event_base *loop,
                   const struct listener *listener, const struct command_context *daemon);
/* Hangs up on all, and removes the socket. May be repeated. */
void control_stop(struct control *control);

#endif
