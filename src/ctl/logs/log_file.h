/* log_file.h: the bytes of a log, unpacked. zlib reads plain and gzip files, and libarchive the
 * other kinds. A file is known by its first bytes, so its name does not matter. */
#ifndef STINTD_CTL_LOGS_LOG_FILE_H
#define STINTD_CTL_LOGS_LOG_FILE_H

#include <stddef.h>
#include <stdint.h>

struct log_file;

/* "-" is standard input. NULL, with errno, if it cannot be opened. */
struct log_file *log_file_open(const char *path);
/* Returns 0 at the end. If the end came early, `*failure` says why, in words that last. */
size_t log_file_read(struct log_file *file, char *to, size_t size, const char **failure);
/* How much of the file, as it is on disk, has been read. */
int64_t log_file_offset(const struct log_file *file);
void log_file_close(struct log_file *file);

#endif
