/* launch.h: from fork to exec of a CGI program, for the spawner and for stint.fcgi.
 *
 * Beside the program's three pipes, the new process has a socket to the gateway, its link:
 *
 *   to the process    the job: the program's path and its variables
 *   to the gateway    an int, the pid, or -errno if fork failed; then errno, if exec failed
 *
 * To cancel a launch, the gateway shuts its end down and then looks for the pid. The process sends
 * its pid and then looks for that shutdown. So either it can be signalled, or it runs nothing. */
#ifndef STINTD_HANDLER_LAUNCH_H
#define STINTD_HANDLER_LAUNCH_H

#include "base/buffer.h"
#include "proto/vars.h"

enum { CHILD_STDIN, CHILD_STDOUT, CHILD_STDERR, CHILD_PIPES, CHILD_LINK = CHILD_PIPES, CHILD_FDS };

/* False if memory runs out. */
bool launch_write_job(struct buffer *to, const char *program, const struct vars *vars);
/* Forks a process that gets these descriptors, and closes them here. */
void launch(const int fds[CHILD_FDS]);
/* As fork, but the child starts with all signals blocked, so that none of our handlers runs there.
 */
pid_t launch_fork(void);
/* Also for a gateway's start: it inherits its parent's mask, and needs SIGCHLD and SIGTERM. */
void launch_unblock_signals(void);

#endif
