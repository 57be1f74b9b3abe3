#include "config.h"

#include "store/file/file.h"

#ifdef HAVE_LMDB
#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"
#include "store/file/operations.h"

/* The daemon can count in its memory meanwhile. The others cannot, and may be hundreds. */
#define DAEMON_LOCK_WAIT_MS SECOND_MS
#define OTHER_LOCK_WAIT_MS (5 * SECOND_MS)
#define LONGEST_PAUSE_MS 16

struct file {
    struct backend backend;
    struct task task;
    struct database database;
    int64_t (*clock)(void);
    struct list waiters;
    int64_t lock_wait_ms;
    int64_t paused_ms; /* since the lock was last had. Time for which we were held up is left out */
};

struct waiter {
    struct list in_file;
    struct operation *operation;
};

static void attempt(struct file *file, struct operation *operation)
{
    file_attempt(&file->database, operation, file->clock);
    if (operation->outcome != STORE_PENDING)
        file->paused_ms = 0;
}

static void retry_later(struct file *file)
{
    const int64_t pause_ms = min64(1 + file->paused_ms / 2, LONGEST_PAUSE_MS);

    file->paused_ms += pause_ms;
    task_wake_at(&file->task, clock_steady_ms() + pause_ms);
}

static void finish_waiter(struct list *waiters)
{
    struct waiter *waiter = CONTAINER_OF(list_shift(waiters), struct waiter, in_file);

    waiter->operation->done(waiter->operation);
    free(waiter);
}

static struct operation *first_waiting(const struct list *waiters)
{
    return CONTAINER_OF(waiters->next, struct waiter, in_file)->operation;
}

static void give_up(struct file *file)
{
    struct list late;

    /* A `done` may start new operations, which get a wait of their own. */
    list_init(&late);
    while (!list_empty(&file->waiters))
        list_append(&late, list_shift(&file->waiters));
    file->paused_ms = 0;
    while (!list_empty(&late)) {
        operation_fail(first_waiting(&late), STORE_FAILED,
                       "another process has held its lock for %d s; is one stopped?",
                       (int)(file->lock_wait_ms / SECOND_MS));
        finish_waiter(&late);
    }
}

static void serve_waiter(void *context)
{
    struct file *file = context;

    if (list_empty(&file->waiters))
        return;
    attempt(file, first_waiting(&file->waiters));
    if (first_waiting(&file->waiters)->outcome != STORE_PENDING) {
        finish_waiter(&file->waiters);
        task_wake(&file->task);
    } else if (file->paused_ms < file->lock_wait_ms) {
        retry_later(file);
    } else {
        give_up(file);
    }
}

static void start(struct backend *backend, struct operation *operation)
{
    struct file *file = (struct file *)backend;
    const bool first = list_empty(&file->waiters);

    operation->outcome = STORE_PENDING;
    if (first)
        attempt(file, operation);
    if (operation->outcome != STORE_PENDING)
        return;
    struct waiter *waiter = malloc(sizeof *waiter);
    if (waiter == NULL) {
        operation_fail(operation, STORE_NO_MEMORY, "out of memory");
        return;
    }
    waiter->operation = operation;
    list_append(&file->waiters, &waiter->in_file);
    if (first)
        retry_later(file);
}

static void destroy(struct backend *backend)
{
    struct file *file = (struct file *)backend;

    LIST_EACH (at, &file->waiters)
        free(CONTAINER_OF(at, struct waiter, in_file));
    database_close(&file->database);
    task_cancel(&file->task);
    free(file);
}

static bool idle(const struct backend *backend)
{
    return list_empty(&((const struct file *)backend)->waiters);
}

static const char *server_for(const struct backend *backend, const char *key)
{
    (void)key;
    return ((const struct file *)backend)->database.path;
}

struct backend *file_new(struct event_base *loop, const struct conf *conf, int64_t (*clock)(void))
{
    static const struct backend_ops ops = {
        "state",
        DECIDER_FILE,
        {start, start, start, start, start, start, start, start, [OP_GRANT] = start, start, start},
        destroy,
        idle,
        server_for,
        NULL};
    struct file *file = calloc(1, sizeof *file);
    const uint64_t size =
        (uint64_t)conf->memory < SIZE_MAX / 4 ? (uint64_t)conf->memory : SIZE_MAX / 4;

    if (file == NULL)
        return NULL;
    file->backend.ops = &ops;
    file->database = (struct database){.path = conf->state, .size = (size_t)size, .fd = -1};
    file->clock = clock;
    file->lock_wait_ms = conf->role == CONF_FOR_DAEMON ? DAEMON_LOCK_WAIT_MS : OTHER_LOCK_WAIT_MS;
    task_init(&file->task, loop, serve_waiter, file);
    list_init(&file->waiters);
    return &file->backend;
}
#else
struct backend *file_new(struct event_base *loop, const struct conf *conf, int64_t (*clock)(void))
{
    (void)loop;
    (void)clock;
    REQUIRE(conf->state == NULL); /* such a configuration does not load */
    return NULL;
}
#endif
