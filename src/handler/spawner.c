#include "config.h"

#include "handler/spawner.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/descriptors.h"
#include "base/log.h"

/* After an upgrade an old daemon may execute the new file, so a new protocol needs a new flag. */
#define FLAG "--spawner"
#define TO_DAEMON STDIN_FILENO
#define INSTEAD "; a copy of the daemon starts CGI programs instead, more slowly"

extern char **environ; /* NOLINT(readability-redundant-declaration): only some headers have it */

static const char *own_path = "stintd";

/* With no pid it is about the spawner: 0 once it is ready, or the errno of its exec. */
static bool send_report(pid_t pid, int status)
{
    const struct exit_report report = {pid, status};

    return write(TO_DAEMON, &report, sizeof report) == sizeof report;
}

/* False once the daemon has gone. */
static bool launch_next(void)
{
    int fds[CHILD_FDS];
    char byte = 0;

    if (descriptors_receive(TO_DAEMON, &byte, 1, fds, CHILD_FDS) <= 0)
        return false;
    if (fds[CHILD_LINK] >= 0)
        launch(fds);
    else
        descriptors_close(fds, CHILD_FDS);
    return true;
}

static void interrupt(int signal_number)
{
    (void)signal_number;
}

static void serve(void)
{
    struct sigaction action = {.sa_flags = SA_NOCLDSTOP};
    sigset_t while_waiting;
    fd_set readable;
    int status = 0;

    compat_name_process("stintd-spawner");
    action.sa_handler = interrupt;
    sigaction(SIGCHLD, &action, NULL);
    sigfillset(&while_waiting);
    sigprocmask(SIG_SETMASK, &while_waiting, NULL);
    sigdelset(&while_waiting, SIGCHLD);
    send_report(0, 0);
    do {
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            send_report(pid, status);
        FD_ZERO(&readable);
        FD_SET(TO_DAEMON, &readable);
    } while (pselect(TO_DAEMON + 1, &readable, NULL, NULL, NULL, &while_waiting) < 0
                 ? errno == EINTR
                 : launch_next());
}

void spawner_main(int argc, char **argv)
{
    static char resolved[PATH_MAX];
    struct stat input;

    if (argc == 2 && strcmp(argv[1], FLAG) == 0 && fstat(TO_DAEMON, &input) == 0 &&
        S_ISSOCK(input.st_mode)) {
        serve();
        _exit(EXIT_SUCCESS);
    }
    if (argc > 0)
        own_path = strchr(argv[0], '/') != NULL && realpath(argv[0], resolved) ? resolved : argv[0];
}

/* The environment may hold passwords. Only PATH, LD_LIBRARY_PATH and their like are needed. */
static void keep_only_search_paths(void)
{
    char **kept = environ;

    for (char **entry = environ; *entry != NULL; entry++) {
        const char *word = strstr(*entry, "PATH");
        if (word != NULL && word < *entry + strcspn(*entry, "="))
            *kept++ = *entry;
    }
    *kept = NULL;
}

/* With a process group of its own, a stopped spawner gets SIGCONT when the daemon dies. */
static void become_spawner(int fd, bool as_copy)
{
    static char name[] = "stintd";
    static char flag[] = FLAG;
    char *const arguments[] = {name, flag, NULL};

    setpgid(0, 0);
    dup2(fd, TO_DAEMON);
    close(fd);
    descriptors_silence(STDOUT_FILENO);
    descriptors_silence(STDERR_FILENO);
    compat_close_from(STDERR_FILENO + 1);
    descriptors_restore_limit();
    if (as_copy) {
        serve();
        return;
    }
    keep_only_search_paths();
    compat_exec_self(own_path, arguments);
    send_report(0, errno);
}

static void on_readable(evutil_socket_t fd, short what, void *owner)
{
    (void)fd;
    (void)what;
    task_wake(owner);
}

static bool cannot_start(int error)
{
    log_fault("event=spawner_error cause=\"cannot start it: %s\"", strerror(error));
    errno = error;
    return false;
}

static void forget(struct spawner *spawner)
{
    event_del(&spawner->readable);
    close(spawner->fd);
    spawner->pid = 0;
    spawner->ready = false;
}

bool spawner_start(struct spawner *spawner, struct task *owner)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return cannot_start(errno);
    *spawner = (struct spawner){.fd = ends[0], .as_copy = spawner->as_copy};
    evutil_make_socket_nonblocking(ends[0]);
    event_assign(&spawner->readable, task_loop(owner), ends[0], EV_READ | EV_PERSIST, on_readable,
                 owner);
    spawner->pid = event_add(&spawner->readable, NULL) == 0 ? launch_fork() : -1;
    if (spawner->pid == 0) {
        become_spawner(ends[1], spawner->as_copy);
        _exit(EXIT_FAILURE);
    }
    const int error = errno;
    close(ends[1]);
    if (spawner->pid > 0)
        return true;
    forget(spawner);
    return cannot_start(error);
}

bool spawner_send(const struct spawner *spawner, const int fds[CHILD_FDS])
{
    if (!spawner->ready || !descriptors_send(spawner->fd, "+", fds, CHILD_FDS))
        return false;
    descriptors_close(fds, CHILD_FDS);
    return true;
}

bool spawner_next_report(struct spawner *spawner, struct exit_report *report)
{
    if (spawner->pid == 0)
        return false;
    const ssize_t count = read(spawner->fd, report, sizeof *report);
    if (count == sizeof *report && report->pid != 0)
        return true;
    if (count == sizeof *report) {
        spawner->exec_error = report->status;
        spawner->ready = report->status == 0;
    } else if (count >= 0 || errno != EAGAIN) {
        event_del(&spawner->readable); /* SIGCHLD follows */
    }
    return false;
}

void spawner_died(struct spawner *spawner, int status)
{
    const char *how = WIFSIGNALED(status) ? "was killed by signal" : "exited with status";
    const int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);

    spawner->as_copy = !spawner->ready && !spawner->as_copy;
    if (!spawner->as_copy)
        log_fault("event=spawner_error cause=\"it %s %d, and is started again\"", how, number);
    else if (spawner->exec_error != 0)
        log_error("event=spawner_error cause=\"cannot run %s as this user: %s" INSTEAD "\"",
                  own_path, strerror(spawner->exec_error));
    else
        log_error("event=spawner_error cause=\"%s " FLAG " %s %d" INSTEAD "\"", own_path, how,
                  number);
    forget(spawner);
}

void spawner_stop(struct spawner *spawner)
{
    if (spawner->pid == 0)
        return;
    kill(spawner->pid, SIGKILL);
    forget(spawner);
}
