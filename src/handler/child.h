/* child.h: CGI processes, from fork until they are collected. Each leads a process group, so that
 * ending it ends what it started. A child outlives its call only until a deadline. */
#ifndef STINTD_HANDLER_CHILD_H
#define STINTD_HANDLER_CHILD_H

#include "handler/backend.h"

enum { CHILD_STDIN, CHILD_STDOUT, CHILD_STDERR, CHILD_PIPES };

struct child;

struct child_end {
    int start_error; /* errno, if the program could not be run at all */
    int signal;      /* that killed it, or 0 */
    int exit_status;
};

bool children_init(struct handlers *handlers);
void children_free(struct handlers *handlers);
int64_t children_count(const struct handlers *handlers, const char *handler_name);

/* Runs the program in its own folder, with only these variables and three descriptors. Our ends of
 * those, non-blocking, are put in `fds`. `owner` is woken when it ends. NULL and errno on failure.
 */
struct child *child_start(struct handlers *handlers, const struct handler *handler,
                          const char *program, char *const *environment, int fds[CHILD_PIPES],
                          struct task *owner);
/* NULL while it runs. */
const struct child_end *child_end(const struct child *child);
/* Ends its group, with SIGTERM and then SIGKILL. The owner is woken once child_gone holds. */
void child_stop(struct child *child);
bool child_gone(const struct child *child);
/* Gives the child up. Unless it is being stopped, it may run on for `grace_ms`. */
void child_release(struct child *child, int64_t grace_ms);

#endif
