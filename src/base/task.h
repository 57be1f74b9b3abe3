/* task.h: something that runs on the event loop when it is woken or its deadline comes.
 *
 * Connections, requests and handler calls never call into each other's logic. One changes shared
 * state and wakes the other, which then looks at everything afresh. So no callback runs inside
 * another, and an object may free itself from its own task. A wake only adds to a list. */
#ifndef STINTD_BASE_TASK_H
#define STINTD_BASE_TASK_H

#include <stdint.h>

#include <event2/event.h>
#include <event2/event_struct.h>

#include "base/list.h"

struct task {
    void (*run)(void *context);
    void *context;
    struct event_base *loop;
    struct list in_ready, in_later;
    int64_t deadline_ms; /* or INT64_MAX */
    int64_t timer_ms;    /* when `timer` goes off, or INT64_MAX while it is not set */
    struct event timer;
};

/* A loop whose timers stay right after a blocking call. A process has one at a time. NULL if it
 * cannot be made. */
struct event_base *task_loop_new(void);

void task_init(struct task *task, struct event_base *loop, void (*run)(void *), void *context);
struct event_base *task_loop(const struct task *task);
/* Runs it soon. Several wakes may give one run. */
void task_wake(struct task *task);
/* Runs it at about this time of the steady clock, unless it is woken sooner. Any run forgets the
 * deadline, so a task sets it anew each time, and compares the clock itself. */
void task_wake_at(struct task *task, int64_t deadline_ms);
/* Takes a zeroed struct too. */
void task_cancel(struct task *task);

#endif
