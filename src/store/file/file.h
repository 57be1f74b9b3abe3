/* file.h: the store in a file that the processes of one host share, with the same verdicts as the
 * other stores. An operation is over at once, unless another process has the file's lock. It then
 * waits on the loop, and fails if the lock does not come free in time. */
#ifndef STINTD_STORE_FILE_FILE_H
#define STINTD_STORE_FILE_FILE_H

#include "store/backend.h"

/* For the `state` of `conf`, which is borrowed. The file is opened when it is first needed. `clock`
 * gives the time that is counted by. NULL if memory runs out. */
struct backend *file_new(struct event_base *loop, const struct conf *conf, int64_t (*clock)(void));

#endif
