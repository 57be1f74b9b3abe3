/* task.c: most deadlines are far off and never come, so those wait in a plain list that is looked
 * through once a second. Only a near one gets a libevent timer. */
#include "config.h"

#include "base/task.h"

#include "base/clock.h"

/* Tasks that keep waking each other must not shut out I/O. */
#define RUNS_PER_TURN 512
#define SWEEP_MS SECOND_MS
#define NEAR_MS (2 * SWEEP_MS)
#define NEVER INT64_MAX

static struct scheduler {
    struct list ready, later;
    struct event runner;
    bool runner_due;
    struct task sweeper;
} scheduler;

static void run_ready(evutil_socket_t fd, short what, void *context)
{
    static const struct timeval after_io = {0, 0};

    (void)fd;
    (void)what;
    (void)context;
    for (int i = 0; i < RUNS_PER_TURN && !list_empty(&scheduler.ready); i++) {
        struct task *task = CONTAINER_OF(list_shift(&scheduler.ready), struct task, in_ready);
        task->deadline_ms = NEVER;
        task->run(task->context);
    }
    scheduler.runner_due = !list_empty(&scheduler.ready);
    if (scheduler.runner_due && event_add(&scheduler.runner, &after_io) != 0)
        event_active(&scheduler.runner, EV_TIMEOUT, 1);
}

void task_wake(struct task *task)
{
    if (list_empty(&task->in_ready))
        list_append(&scheduler.ready, &task->in_ready);
    if (!scheduler.runner_due)
        event_active(&scheduler.runner, EV_TIMEOUT, 1);
    scheduler.runner_due = true;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct task *task = context;

    (void)fd;
    (void)what;
    task->timer_ms = NEVER;
    if (task->deadline_ms <= clock_steady_ms())
        task_wake(task);
    else if (task->deadline_ms != NEVER)
        task_wake_at(task, task->deadline_ms);
}

/* A timer that is set too early is left alone, and sets itself again when it goes off. */
void task_wake_at(struct task *task, int64_t deadline_ms)
{
    task->deadline_ms = deadline_ms;
    if (deadline_ms >= task->timer_ms || !list_empty(&task->in_ready))
        return;

    const int64_t now_ms = clock_steady_ms();
    const int64_t left_ms = max64(deadline_ms - now_ms, 0);
    if (left_ms >= NEAR_MS) {
        if (scheduler.sweeper.deadline_ms == NEVER)
            task_wake_at(&scheduler.sweeper, now_ms + SWEEP_MS);
        if (list_empty(&task->in_later))
            list_append(&scheduler.later, &task->in_later);
        return;
    }

    const struct timeval left = {(time_t)(left_ms / SECOND_MS),
                                 (suseconds_t)(left_ms % SECOND_MS * 1000)};
    if (task->timer_ms == NEVER)
        event_assign(&task->timer, task->loop, -1, 0, on_timer, task);
    /* With no memory for the timer, a run too soon is better than none. */
    if (event_add(&task->timer, &left) == 0)
        task->timer_ms = deadline_ms;
    else
        task_wake(task);
}

static void sweep(void *context)
{
    const int64_t now_ms = clock_steady_ms();

    (void)context;
    LIST_EACH (at, &scheduler.later) {
        struct task *task = CONTAINER_OF(at, struct task, in_later);
        if (task->deadline_ms == NEVER || task->deadline_ms - now_ms < NEAR_MS) {
            list_remove(at);
            task_wake_at(task, task->deadline_ms);
        }
    }
    if (!list_empty(&scheduler.later))
        task_wake_at(&scheduler.sweeper, now_ms + SWEEP_MS);
}

struct event_base *task_loop_new(void)
{
    struct event_config *config = event_config_new();

    if (config == NULL)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (loop != NULL) {
        list_init(&scheduler.ready);
        list_init(&scheduler.later);
        event_assign(&scheduler.runner, loop, -1, 0, run_ready, NULL);
        scheduler.runner_due = false;
        task_init(&scheduler.sweeper, loop, sweep, NULL);
    }
    return loop;
}

void task_init(struct task *task, struct event_base *loop, void (*run)(void *), void *context)
{
    task->run = run;
    task->context = context;
    task->loop = loop;
    task->deadline_ms = task->timer_ms = NEVER;
    list_init(&task->in_ready);
    list_init(&task->in_later);
}

struct event_base *task_loop(const struct task *task)
{
    return task->loop;
}

void task_cancel(struct task *task)
{
    if (task->loop == NULL)
        return;
    list_remove(&task->in_ready);
    list_remove(&task->in_later);
    if (task->timer_ms != NEVER)
        event_del(&task->timer);
    task->deadline_ms = task->timer_ms = NEVER;
}
