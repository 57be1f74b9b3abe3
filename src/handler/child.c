#include "config.h"

#include "handler/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "conf/ini.h"

#define TERM_TO_KILL_MS SECOND_MS
/* Killed members stay in the group as zombies until init collects them, and it may never. */
#define KILL_TO_GONE_MS (SECOND_MS / 4)
#define CHECK_GROUP_MS 20
#define RESTART_EVERY_MS SECOND_MS
#define SEND_AGAIN_MS 5

enum phase { RUNNING, TERMINATED, KILLED };

struct child {
    struct list in_handlers;
    struct task task;
    struct task *owner; /* NULL once it is released */
    struct handlers *handlers;
    bool queued; /* `far_ends` have yet to go to the spawner */
    int far_ends[CHILD_FDS];
    struct stream link; /* see launch.h */
    struct buffer job;
    pid_t pid; /* 0 until it is read from the link */
    enum phase phase;
    int64_t deadline_ms;
    bool collected;
    bool gone; /* its whole group; the number may be in use again, so it gets no signal */
    struct child_end end;
    char handler_name[INI_NAME_MAX + 1];
};

static struct child *child_at(struct list *member)
{
    return CONTAINER_OF(member, struct child, in_handlers);
}

static void leave_queue(struct child *child)
{
    if (child->queued)
        descriptors_close(child->far_ends, CHILD_FDS);
    child->queued = false;
}

static void child_free(struct child *child)
{
    if (!child->handlers->runs_cgi)
        task_wake(&child->handlers->spawning);
    list_remove(&child->in_handlers);
    task_cancel(&child->task);
    leave_queue(child);
    stream_close(&child->link);
    buffer_clear(&child->job);
    free(child);
}

/* A group's number is not reused while the group has a member. So once the leader is collected,
 * the group is polled. A new process with that number also shows that it had emptied. */
static void check_group(struct child *child)
{
    if (child->collected && !child->gone)
        child->gone = kill(-child->pid, 0) != 0 || kill(child->pid, 0) == 0;
}

static void note_end(struct child *child, struct child_end end)
{
    child->collected = true;
    child->end = end;
    child->gone = child->pid == 0;
    leave_queue(child);
    check_group(child);
    task_wake(&child->task);
    if (child->owner != NULL)
        task_wake(child->owner);
}

/* No event watches the link: its news matters only after an exit, or the end of the output. */
static void read_pid(struct child *child)
{
    int number = 0;

    if (child->pid != 0 || child->collected || child->queued ||
        (read(child->link.fd, &number, sizeof number) < 0 && errno == EAGAIN))
        return;
    if (number > 0)
        child->pid = number;
    else
        note_end(child, (struct child_end){.fork_error = -number, .lost = number == 0});
}

static void collect(struct handlers *handlers, pid_t pid, int status)
{
    struct child_end end = {.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                            .exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0};

    LIST_EACH (at, &handlers->children) {
        struct child *child = child_at(at);
        read_pid(child);
        if (child->pid != pid || child->collected)
            continue;
        if (end.exit_status != 0 &&
            read(child->link.fd, &end.exec_error, sizeof(int)) != sizeof(int))
            end.exec_error = 0;
        note_end(child, end);
        return;
    }
}

static void take_reports(struct handlers *handlers)
{
    for (struct exit_report report; spawner_next_report(&handlers->spawner, &report);)
        collect(handlers, report.pid, report.status);
}

/* Also cancels a launch that is still under way. */
static void signal_group(struct child *child, int signal_number)
{
    shutdown(child->link.fd, SHUT_WR);
    read_pid(child);
    take_reports(child->handlers);
    if (child->pid == 0 && !child->collected)
        note_end(child, (struct child_end){.lost = true});
    check_group(child);
    if (!child->gone)
        kill(-child->pid, signal_number);
}

static void kill_group(struct child *child)
{
    signal_group(child, SIGKILL);
    child->phase = KILLED;
    child->deadline_ms = clock_steady_ms() + KILL_TO_GONE_MS;
}

/* Nobody would report the exit of its programs, after which their numbers may be reused. */
static void lose_spawner(struct handlers *handlers, int status)
{
    take_reports(handlers);
    spawner_died(&handlers->spawner, status);
    if (handlers->spawner.as_copy)
        handlers->restart_ms = 0;
    LIST_EACH (at, &handlers->children) {
        struct child *child = child_at(at);
        if (child->queued || child->collected)
            continue;
        kill_group(child);
        note_end(child, (struct child_end){.lost = true});
    }
    task_wake(&handlers->spawning);
}

static void on_child_ended(evutil_socket_t signal_number, short what, void *context)
{
    struct handlers *handlers = context;
    int status = 0;

    (void)signal_number;
    (void)what;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == handlers->spawner.pid)
            lose_spawner(handlers, status);
        else
            collect(handlers, pid, status);
}

/* Keeps a spawner running while one is needed, and sends it the queued children. */
static void run_spawner(void *context)
{
    struct handlers *handlers = context;
    const int64_t now_ms = clock_steady_ms();
    int error = 0;

    take_reports(handlers);
    if (!handlers->uses_spawner || (!handlers->runs_cgi && list_empty(&handlers->children))) {
        spawner_stop(&handlers->spawner);
        return;
    }
    if (handlers->spawner.pid == 0 && now_ms >= handlers->restart_ms) {
        handlers->restart_ms = now_ms + RESTART_EVERY_MS;
        error = spawner_start(&handlers->spawner, &handlers->spawning) ? 0 : errno;
    }
    LIST_EACH (at, &handlers->children) {
        struct child *child = child_at(at);
        if (child->queued && error != 0)
            note_end(child, (struct child_end){.fork_error = error});
        if (child->queued && !spawner_send(&handlers->spawner, child->far_ends)) {
            task_wake_at(&handlers->spawning, now_ms + SEND_AGAIN_MS);
            return;
        }
        child->queued = false;
    }
    if (handlers->spawner.pid == 0)
        task_wake_at(&handlers->spawning, handlers->restart_ms);
}

static void run(void *context)
{
    struct child *child = context;
    const int64_t now_ms = clock_steady_ms();
    const bool due = now_ms >= child->deadline_ms;

    check_group(child);
    if (due && child->phase == TERMINATED) {
        kill_group(child);
    } else if (due && child->phase == KILLED) {
        child->gone |= child->collected;
    } else if (due && !child->collected) {
        child_stop(child);
    }
    /* What a finished program has left in the background is its own affair. */
    if (child->owner == NULL && (child->gone || (child->collected && child->phase == RUNNING)))
        child_free(child);
    else if (child->gone)
        task_wake(child->owner);
    else if (child->collected)
        task_wake_at(&child->task, now_ms + CHECK_GROUP_MS);
    else if (child->phase != KILLED)
        task_wake_at(&child->task, child->deadline_ms);
}

void child_stop(struct child *child)
{
    if (child->phase != RUNNING)
        return;
    signal_group(child, SIGTERM);
    child->phase = TERMINATED;
    child->deadline_ms = clock_steady_ms() + TERM_TO_KILL_MS;
    task_wake(&child->task);
}

bool child_gone(const struct child *child)
{
    return child->gone;
}

void child_release(struct child *child, int64_t grace_ms)
{
    child->owner = NULL;
    if (child->phase == RUNNING)
        child->deadline_ms = clock_steady_ms() + grace_ms;
    task_wake(&child->task);
}

bool child_pending(struct child *child)
{
    read_pid(child);
    return child->pid == 0 && !child->collected;
}

const struct child_end *child_end(const struct child *child)
{
    return child->collected ? &child->end : NULL;
}

/* False and errno on failure. */
static bool open_ends(int ours[CHILD_FDS], int theirs[CHILD_FDS])
{
    for (size_t i = 0; i < CHILD_FDS; i++) {
        int ends[2];
        if ((i == CHILD_LINK ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0) {
            descriptors_close(ours, i);
            descriptors_close(theirs, i);
            return false;
        }
        ours[i] = ends[i == CHILD_STDIN];
        theirs[i] = ends[i != CHILD_STDIN];
        fcntl(ours[i], F_SETFL, O_NONBLOCK);
    }
    return true;
}

struct child *child_start(struct handlers *handlers, const struct handler *handler,
                          const char *program, const struct vars *vars, int fds[CHILD_PIPES],
                          struct task *owner)
{
    struct child *child = calloc(1, sizeof *child);
    int ours[CHILD_FDS];

    if (child == NULL || !open_ends(ours, child->far_ends)) {
        free(child);
        return NULL;
    }
    child->handlers = handlers;
    child->owner = owner;
    child->queued = true;
    child->deadline_ms = INT64_MAX;
    snprintf(child->handler_name, sizeof child->handler_name, "%s", handler->name);
    task_init(&child->task, handlers->loop, run, child);
    list_append(&handlers->children, &child->in_handlers);
    stream_open(&child->link, ours[CHILD_LINK], &child->task, NULL, &child->job);

    const bool written = launch_write_job(&child->job, program, vars);
    stream_flush(&child->link);
    if (!written || child->link.write_error != 0) {
        descriptors_close(ours, CHILD_PIPES);
        child_free(child);
        errno = ENOMEM;
        return NULL;
    }
    if (handlers->uses_spawner) {
        task_wake(&handlers->spawning);
    } else {
        launch(child->far_ends);
        child->queued = false;
    }
    memcpy(fds, ours, CHILD_PIPES * sizeof *fds);
    return child;
}

static bool is_working(const struct child *child)
{
    return child->phase == RUNNING ? !child->collected : !child->gone;
}

int64_t children_count(const struct handlers *handlers, const char *handler_name)
{
    int64_t count = 0;

    LIST_EACH (at, &handlers->children)
        count += is_working(child_at(at)) && strcmp(child_at(at)->handler_name, handler_name) == 0;
    return count;
}

void handlers_configure(struct handlers *handlers, const struct conf *conf)
{
    handlers->uses_spawner = conf->role == CONF_FOR_DAEMON;
    handlers->runs_cgi = conf_runs_cgi(conf);
    task_wake(&handlers->spawning);
}

bool children_init(struct handlers *handlers)
{
    list_init(&handlers->children);
    task_init(&handlers->spawning, handlers->loop, run_spawner, handlers);
    evsignal_assign(&handlers->child_ended, handlers->loop, SIGCHLD, on_child_ended, handlers);
    return event_add(&handlers->child_ended, NULL) == 0;
}

void children_free(struct handlers *handlers)
{
    LIST_EACH (at, &handlers->children) {
        if (is_working(child_at(at)))
            signal_group(child_at(at), SIGKILL);
        child_free(child_at(at));
    }
    spawner_stop(&handlers->spawner);
    task_cancel(&handlers->spawning);
    event_del(&handlers->child_ended);
}
