#include "config.h"

#include "base/worker.h"

#include "base/recycle.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/util.h"

/* musl's default is too small for deeply nested JSON. */
#define STACK_SIZE (2 * MIB)

struct worker {
    void (*run)(void *), (*discard)(void *);
    void *context;
    bool done, abandoned; /* under `lock` */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Of the thread and its owner, the one that leaves last frees the job. */
static void leave(struct worker *worker, bool *flag)
{
    pthread_mutex_lock(&lock);
    *flag = true;
    const bool last = worker->done && worker->abandoned;
    pthread_mutex_unlock(&lock);
    if (last) {
        worker->discard(worker->context);
        free(worker);
    }
}

static void *run_job(void *argument)
{
    struct worker *worker = argument;

    worker->run(worker->context);
    leave(worker, &worker->done);
    return NULL;
}

static int start_thread(struct worker *worker)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    int error = pthread_attr_init(&attributes);

    if (error != 0)
        return error;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    recycle_keep_to_this_thread();
    error = pthread_create(&thread, &attributes, run_job, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

struct worker *worker_start(void (*run)(void *), void (*discard)(void *), void *context)
{
    struct worker *worker = malloc(sizeof *worker);

    if (worker == NULL)
        return NULL;
    *worker = (struct worker){.run = run, .discard = discard, .context = context};
    const int error = start_thread(worker);
    if (error == 0)
        return worker;
    free(worker);
    errno = error;
    return NULL;
}

bool worker_is_done(struct worker *worker)
{
    pthread_mutex_lock(&lock);
    const bool done = worker->done;
    pthread_mutex_unlock(&lock);
    return done;
}

void worker_free(struct worker *worker)
{
    if (worker != NULL)
        leave(worker, &worker->abandoned);
}
