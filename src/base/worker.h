/* worker.h: runs one job on a thread of its own, for work that would stop the event loop.
 * Until it is done, the job's context belongs to that thread. A job must not log, use libevent or
 * touch anything else that the loop uses. It gets no signals. */
#ifndef STINTD_BASE_WORKER_H
#define STINTD_BASE_WORKER_H

#include <stdbool.h>

struct worker;

/* NULL, with errno set, if there is no thread to be had. `discard` frees the context. */
struct worker *worker_start(void (*run)(void *), void (*discard)(void *), void *context);
bool worker_is_done(struct worker *worker);
/* Never waits: a job that still runs is discarded when it ends. Takes NULL too. */
void worker_free(struct worker *worker);

#endif
