/* compat.h: what differs between systems. No other file asks which one it runs on. */
#ifndef STINTD_BASE_COMPAT_H
#define STINTD_BASE_COMPAT_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

/* Nothing rests on it: a child closes all that it has inherited. */
#ifndef O_CLOEXEC
#define O_CLOEXEC 0
#endif

enum peer_progress { PEER_UNKNOWN, PEER_BEHIND, PEER_CAUGHT_UP };

/* Whether the other end has read all that was sent. Only Linux tells, and only of its own host. */
enum peer_progress compat_peer_progress(int fd, bool tcp);
/* The process that made the Unix socket to which this one is connected; 0 if it is not known. */
pid_t compat_peer_pid(int fd);
/* A copy of another process's descriptor, or -1. It takes Linux 5.6 and the right to debug it. */
int compat_copy_descriptor(pid_t pid, int fd);
/* Executes this program again; returns only on failure. Linux finds the very file that runs, even
 * if it was replaced or its folder is closed to us. Other systems go by `path`, as execvp does. */
void compat_exec_self(const char *path, char *const *arguments);
/* Sets the name that top shows on Linux, which after compat_exec_self would be "exe". */
void compat_name_process(const char *name);
/* A stream socket that is non-blocking and close-on-exec, or -1. */
int compat_socket(int family);
/* Likewise, from a listening socket. */
int compat_accept(int listener);
bool compat_is_listening(int fd);
/* For a child after fork: closes every descriptor from `first` up. */
void compat_close_from(int first);
/* Takes on the user's supplementary groups. */
bool compat_init_groups(const char *user, gid_t group);
/* When a file's content and its status last changed, as numbers that are only good to compare. */
int64_t compat_modified_ns(const struct stat *status);
int64_t compat_changed_ns(const struct stat *status);
/* How many processors this process may use; 2 if the system does not say. */
int compat_cores(void);
size_t compat_strnlen(const char *text, size_t most);
/* As gmtime_r, from the year 1 on, but also past 2038 where time_t ends there. Returns `parts`. */
struct tm *compat_gmtime(int64_t seconds, struct tm *parts);

#endif
