/* child.h: CGI processes, from fork until they are collected. Each leads a process group, so that
 * ending it ends what it started. A child outlives its call only until a deadline.
 *
 * The daemon's are forked and collected by the spawner, and stint.fcgi's by itself. Either way the
 * gateway keeps the time and sends the signals. */
#ifndef STINTD_HANDLER_CHILD_H
#define STINTD_HANDLER_CHILD_H

#include "handler/backend.h"

struct child;

struct child_end {
    int fork_error; /* errno, if there was no process for it */
    int exec_error; /* errno, if the program could not be run */
    bool lost;      /* with the spawner, or before it was launched */
    int signal;     /* that killed it, or 0 */
    int exit_status;
};

bool children_init(struct handlers *handlers);
void children_free(struct handlers *handlers);
int64_t children_count(const struct handlers *handlers, const char *handler_name);

/* Runs the program in its own folder, with only these variables and three descriptors. Our ends of
 * those, non-blocking, are put in `fds`. `owner` is woken when it ends. NULL and errno on failure.
 */
struct child *child_start(struct handlers *handlers, const struct handler *handler,
                          const char *program, const struct vars *vars, int fds[CHILD_PIPES],
                          struct task *owner);
/* Whether it still waits for its process. If the launch has failed, child_end then says so. */
bool child_pending(struct child *child);
/* NULL while it runs. */
const struct child_end *child_end(const struct child *child);
/* Ends its group, with SIGTERM and then SIGKILL. The owner is woken once child_gone holds. */
void child_stop(struct child *child);
bool child_gone(const struct child *child);
/* Gives the child up. Unless it is being stopped, it may run on for `grace_ms`. */
void child_release(struct child *child, int64_t grace_ms);

#endif
