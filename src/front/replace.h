/* replace.h: how a new daemon takes over from a running one, with no moment in which none listens.
 *
 * The new daemon makes its Unix sockets and pid file under staged names, and gets a copy of a TCP
 * socket. Once it is ready to serve, it renames them into place and sends the old one SIGTERM, on
 * which that finishes its requests. Until then the old one is not touched. Calls that fail have
 * logged why. */
#ifndef STINTD_FRONT_REPLACE_H
#define STINTD_FRONT_REPLACE_H

#include "conf/conf.h"

/* What a file's staged name ends in. */
#define REPLACE_STAGED "~"

struct replacement {
    pid_t old_pid; /* 0 if no daemon runs, so that this is a plain start */
    uid_t old_uid;
    int tcp_fd; /* its socket, if that has the address of `listen`; or -1 */
    pid_t committer;
    int commit_fd;
};

/* Finds the running daemon by its control socket, or else by the lock on `pid_file` (or NULL). */
bool replace_begin(struct replacement *replacement, const struct conf *conf, const char *pid_file);
/* Before root is dropped: forks the process that will rename or remove the staged files. `paths`
 * are their final names, the socket of the web server first; each may be NULL. */
bool replace_prepare(struct replacement *replacement, const char *const *paths, size_t count);
/* Takes over if `ready`, or else removes the staged files. Returns whether it has taken over. */
bool replace_end(struct replacement *replacement, bool ready);

/* The old daemon's side. Answers the control command "listener" with a copy of the socket. */
void replace_send_listener(int control_fd, int listener_fd);
/* Runs `argv` as a successor that inherits the socket, unless one is still starting. */
void replace_start_successor(char *const *argv, int listener_fd);
/* Whether this process is such a successor. */
bool replace_is_successor(void);

#endif
