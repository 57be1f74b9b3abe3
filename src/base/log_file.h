/* log_file.h: opens the log's file, so that no other user can steer root into writing elsewhere. */
#ifndef STINTD_BASE_LOG_FILE_H
#define STINTD_BASE_LOG_FILE_H

#include <sys/types.h>

/* Whom a file that root creates will belong to, so that it can be reopened after dropping root. */
void log_file_set_owner(uid_t uid, gid_t gid);
/* For appending; or -1 and errno. Root gets ELOOP for a symbolic link that is not root's. */
int log_file_open(const char *path);

#endif
