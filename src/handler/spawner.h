/* spawner.h: the small process that forks the daemon's CGI programs, since a fork costs more the
 * larger its caller is. It is stintd executed afresh, so it holds nothing of the daemon's.
 * If that ends before it is ready, as when `user` may not execute the file or a library has gone,
 * the next one is a forked copy of the daemon.
 *
 * On one socket it gets the descriptors for each launch, and reports each exit. It never sees a
 * request, blocks all signals, and ends when that socket does. No call here waits for it. */
#ifndef STINTD_HANDLER_SPAWNER_H
#define STINTD_HANDLER_SPAWNER_H

#include "base/task.h"
#include "handler/launch.h"

/* A zeroed struct has no process. */
struct spawner {
    pid_t pid;
    int fd;
    struct event readable;
    int exec_error;
    bool ready;
    bool as_copy; /* this one, or the next if there is no process */
};

struct exit_report {
    pid_t pid;
    int status; /* of waitpid */
};

/* The start of stintd's main. If this process is a spawner, it does that work and exits. */
void spawner_main(int argc, char **argv);

/* `owner` is woken when there are reports. False and errno after a log line. */
bool spawner_start(struct spawner *spawner, struct task *owner);
/* Passes the descriptors on for launch(), and closes them here. False if it takes none now. */
bool spawner_send(const struct spawner *spawner, const int fds[CHILD_FDS]);
/* False if there is none now. */
bool spawner_next_report(struct spawner *spawner, struct exit_report *report);
/* Logs that waitpid has given this status for it, and forgets it. */
void spawner_died(struct spawner *spawner, int status);
void spawner_stop(struct spawner *spawner);

#endif
