#include "config.h"

#include "handler/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/descriptors.h"
#include "conf/ini.h"

#define TERM_TO_KILL_MS SECOND_MS
/* Killed members stay in the group as zombies until init collects them, and it may never. */
#define KILL_TO_GONE_MS (SECOND_MS / 4)
#define CHECK_GROUP_MS 20
#define SPAWNS_AVERAGED 8
/* While vfork() takes this much longer than fork(), it gets a fiftieth of the loop's time. */
#define VFORK_SLOW_US 1000
#define VFORK_PAUSE_FACTOR 50
/* A fourth pipe, closed by a successful exec, brings errno back from a failed one. */
#define FAILURE_PIPE CHILD_PIPES

enum phase { RUNNING, TERMINATED, KILLED };

struct child {
    struct list in_handlers;
    struct task task;
    struct task *owner; /* NULL once it is released */
    pid_t pid;
    enum phase phase;
    int64_t deadline_ms;
    int failure_fd;
    bool collected;
    bool gone; /* its whole group; the number may be in use again, so it gets no signal */
    struct child_end end;
    char handler_name[INI_NAME_MAX + 1];
};

static struct child *child_at(struct list *member)
{
    return CONTAINER_OF(member, struct child, in_handlers);
}

static void child_free(struct child *child)
{
    list_remove(&child->in_handlers);
    task_cancel(&child->task);
    close(child->failure_fd);
    free(child);
}

/* A group's number is not reused while the group has a member. So once the leader is collected,
 * the group is polled. A new process with that number also shows that it had emptied. */
static void check_group(struct child *child)
{
    if (child->collected && !child->gone)
        child->gone = kill(-child->pid, 0) != 0 || kill(child->pid, 0) == 0;
}

static void signal_group(struct child *child, int signal_number)
{
    check_group(child);
    if (!child->gone)
        kill(-child->pid, signal_number);
}

static void collect(struct child *child, int status)
{
    child->collected = true;
    child->end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->end.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (child->end.exit_status != 0 &&
        read(child->failure_fd, &child->end.start_error, sizeof(int)) != sizeof(int))
        child->end.start_error = 0;
    check_group(child);
    task_wake(&child->task);
    if (child->owner != NULL)
        task_wake(child->owner);
}

static void on_child_ended(evutil_socket_t signal_number, short what, void *context)
{
    struct handlers *handlers = context;
    int status = 0;

    (void)signal_number;
    (void)what;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        LIST_EACH (at, &handlers->children)
            if (child_at(at)->pid == pid && !child_at(at)->collected)
                collect(child_at(at), status);
}

static void run(void *context)
{
    struct child *child = context;
    const int64_t now_ms = clock_steady_ms();
    const bool due = now_ms >= child->deadline_ms;

    check_group(child);
    if (due && child->phase == TERMINATED) {
        signal_group(child, SIGKILL);
        child->phase = KILLED;
        child->deadline_ms = now_ms + KILL_TO_GONE_MS;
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

const struct child_end *child_end(const struct child *child)
{
    return child->collected ? &child->end : NULL;
}

static void become(const char *program, char *const *environment, int pipes[][2]) NO_RETURN;

/* It may share the parent's memory, so it writes only to its own stack frame. Descriptors 0 to 2
 * are always open in our processes, so no pipe has one of those numbers. */
static void become(const char *program, char *const *environment, int pipes[][2])
{
    static const int ours[] = {SIGPIPE, SIGTERM, SIGINT,  SIGHUP, SIGQUIT,
                               SIGALRM, SIGXFSZ, SIGUSR1, SIGUSR2};
    char name[PATH_MAX];
    char folder[PATH_MAX];
    char *const arguments[] = {name, NULL};
    sigset_t none;

    setpgid(0, 0);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        signal(ours[i], SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int fd = 0; fd <= FAILURE_PIPE; fd++)
        dup2(pipes[fd][fd != CHILD_STDIN], fd);
    fcntl(FAILURE_PIPE, F_SETFD, FD_CLOEXEC);
    compat_close_from(FAILURE_PIPE + 1);
    descriptors_restore_limit();

    snprintf(name, sizeof name, "%s", program);
    snprintf(folder, sizeof folder, "%.*s/", (int)(strrchr(program, '/') - program), program);
    if (chdir(folder) == 0)
        execve(program, arguments, environment);
    const int error = errno;
    _exit(write(FAILURE_PIPE, &error, sizeof error) > 0 ? 127 : 126);
}

/* Signals stay blocked until the child has dropped our handlers, which would report to our loop.
 */
static pid_t fork_program(const char *program, char *const *environment, int pipes[][2],
                          bool by_vfork)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t pid = by_vfork ? vfork() : fork();
    if (pid == 0)
        become(program, environment, pipes);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const int error = errno;
    if (pid > 0)
        setpgid(pid, pid);
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return pid;
}

/* fork() costs more the larger the daemon is, and vfork() does not. But vfork() holds the loop
 * until the child has had the CPU and opened the program. So it is only for local disks, and is
 * paused when it gets slow. posix_spawn() waits just so, and cannot set the descriptor limit. */
static pid_t spawn(struct spawn_times *times, const struct handler *handler, const char *program,
                   char *const *environment, int pipes[][2])
{
    const int64_t began_us = clock_steady_us();
    const bool by_vfork = handler->on_local_disk && began_us >= times->paused_until_us;
    const pid_t pid = fork_program(program, environment, pipes, by_vfork);
    const int64_t took_us = clock_steady_us() - began_us;

    if (!by_vfork) {
        times->fork_us += (took_us - times->fork_us) / SPAWNS_AVERAGED;
        return pid;
    }
    times->vfork_us += (took_us - times->vfork_us) / SPAWNS_AVERAGED;
    if (times->vfork_us > times->fork_us + VFORK_SLOW_US)
        times->paused_until_us = began_us + took_us * VFORK_PAUSE_FACTOR;
    return pid;
}

struct child *child_start(struct handlers *handlers, const struct handler *handler,
                          const char *program, char *const *environment, int fds[CHILD_PIPES],
                          struct task *owner)
{
    struct child *child = calloc(1, sizeof *child);
    int pipes[FAILURE_PIPE + 1][2];
    int made = 0;

    while (child != NULL && made <= FAILURE_PIPE && pipe(pipes[made]) == 0)
        made++;
    const pid_t pid = made > FAILURE_PIPE
                          ? spawn(&handlers->spawn_times, handler, program, environment, pipes)
                          : -1;
    const int error = errno;
    for (int i = 0; i < made; i++) {
        const int our_end = pipes[i][i == CHILD_STDIN];
        close(pipes[i][i != CHILD_STDIN]);
        if (pid < 0)
            close(our_end);
        else
            fcntl(our_end, F_SETFL, O_NONBLOCK);
        if (i < CHILD_PIPES)
            fds[i] = our_end;
    }
    if (pid < 0) {
        free(child);
        errno = error;
        return NULL;
    }
    child->pid = pid;
    child->owner = owner;
    child->deadline_ms = INT64_MAX;
    child->failure_fd = pipes[FAILURE_PIPE][0];
    snprintf(child->handler_name, sizeof child->handler_name, "%s", handler->name);
    task_init(&child->task, handlers->loop, run, child);
    list_append(&handlers->children, &child->in_handlers);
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

bool children_init(struct handlers *handlers)
{
    list_init(&handlers->children);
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
    event_del(&handlers->child_ended);
}
