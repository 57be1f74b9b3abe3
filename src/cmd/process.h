/* process.h: what makes a process a daemon. Each call that fails has logged why. */
#ifndef STINTD_CMD_PROCESS_H
#define STINTD_CMD_PROCESS_H

#include <stdbool.h>

/* Forks into a new session. The parent stays until process_ready, so that its exit status says
 * whether the daemon came up; only the child returns. */
bool process_detach(void);
/* Lets that parent go, and leaves the terminal. */
void process_ready(bool keep_stderr);
/* Writes and locks the file, which also keeps a second daemon from starting. If `staged`, it
 * is written under its staged name (front/replace.h). */
bool process_write_pid(const char *path, bool staged);
/* Writes it again if it is missing. A daemon of version 0.1 removes it as it exits, whosever it is.
 */
void process_restore_pid(void);
void process_remove_pid(void);
/* For good, with that user's groups. */
bool process_become(const char *user);

#endif
