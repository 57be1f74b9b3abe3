/* descriptors.h: the process's supply of file descriptors. */
#ifndef STINTD_BASE_DESCRIPTORS_H
#define STINTD_BASE_DESCRIPTORS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Opens /dev/null as any of 0, 1 and 2 that is closed, so that no socket gets those numbers. */
void descriptors_fill_standard(void);
/* Puts /dev/null in the place of one descriptor. */
void descriptors_silence(int fd);
/* Raises the soft limit towards `wanted`. Returns the limit. */
int64_t descriptors_raise_limit(int64_t wanted);
/* For a child: old programs use select(), which breaks on high numbers. */
void descriptors_restore_limit(void);
/* Skips those that are -1, and keeps errno. */
void descriptors_close(const int *fds, size_t count);

/* Sends a short text and up to four descriptors over a Unix socket. */
bool descriptors_send(int socket, const char *text, const int *fds, size_t count);
/* As read does. Each of `fds` that did not come is -1. */
ssize_t descriptors_receive(int socket, void *to, size_t size, int *fds, size_t count);

#endif
