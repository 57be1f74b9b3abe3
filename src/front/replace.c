#include "config.h"

#include "front/replace.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/descriptors.h"
#include "base/log.h"

#define PARENT_VARIABLE "STINTD_REPLACES"
#define PATIENCE_MS 5000
/* For a connect() that had found the old socket's file just before the rename. */
#define SETTLE_MS 5
/* A daemon opens its listener before nearly all other descriptors. */
#define DESCRIPTORS_SEARCHED 64

/* One line on the control socket, and the descriptor that came with it, or -1. */
struct answer {
    char text[128];
    int fd;
};

void replace_send_listener(int control_fd, int listener_fd)
{
    descriptors_send(control_fd, "ok\n", &listener_fd, 1);
}

/* Whether the answer, which is short enough to come in one piece, is "ok". */
static bool ask(int fd, const char *command, struct answer *answer)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};

    *answer = (struct answer){.fd = -1};
    return send(fd, command, strlen(command), 0) > 0 && poll(&readable, 1, PATIENCE_MS) > 0 &&
           descriptors_receive(fd, answer->text, sizeof answer->text - 1, &answer->fd, 1) > 0 &&
           text_starts(answer->text, "ok");
}

static int connect_to(const struct endpoint *path)
{
    const struct socket_address *address = &path->addresses[0];
    const int fd = path->count > 0 && path->port == 0 ? socket_open(address) : -1;

    if (fd < 0 || connect(fd, (const struct sockaddr *)&address->storage, address->length) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Keeps the descriptor, which may be -1, only if it listens where we are to. */
static void offer_socket(struct replacement *replacement, const struct endpoint *listen, int fd)
{
    struct endpoint theirs = {.port = 1, .count = 1};
    socklen_t size = sizeof theirs.addresses[0].storage;

    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&theirs.addresses[0].storage, &size) == 0 &&
        compat_is_listening(fd) && endpoint_same_socket(listen, &theirs))
        replacement->tcp_fd = fd;
    else if (fd >= 0)
        close(fd);
}

/* Returns the process that made the control socket, or 0. */
static pid_t ask_daemon(struct replacement *replacement, const struct conf *conf)
{
    const int fd = connect_to(&conf->control);
    struct answer answer;
    struct stat status;

    if (fd < 0)
        return 0;
    if (stat(conf->control.host, &status) == 0 && ask(fd, "status\n", &answer)) {
        replacement->old_pid = (pid_t)max64(strtol(answer.text + strlen("ok"), NULL, 10), 0);
        replacement->old_uid = status.st_uid;
    }
    if (replacement->old_pid != 0 && conf->listen.port != 0 && ask(fd, "listener\n", &answer))
        offer_socket(replacement, &conf->listen, answer.fd);
    const pid_t maker = compat_peer_pid(fd);
    close(fd);
    return maker;
}

static pid_t lock_holder(const char *path)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    const int fd = path != NULL ? open(path, O_RDONLY | O_NONBLOCK) : -1;

    if (fd < 0)
        return 0;
    const bool locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return locked ? (pid_t)max64(lock.l_pid, 0) : 0;
}

/* Whether a live process other than the old daemon made the Unix socket at `listen`. */
static bool belongs_to_another(const struct endpoint *listen, pid_t old_pid, pid_t control_maker)
{
    const int fd = connect_to(listen);

    if (fd < 0)
        return false;
    const pid_t maker = compat_peer_pid(fd);
    close(fd);
    return maker != 0 && maker != old_pid && maker != control_maker &&
           (kill(maker, 0) == 0 || errno == EPERM);
}

static bool refuse(const char *why)
{
    log_error("event=fatal cause=\"cannot replace the running daemon: %s\"", why);
    return false;
}

bool replace_is_successor(void)
{
    const char *parent = getenv(PARENT_VARIABLE);

    return parent != NULL && strtol(parent, NULL, 10) == getppid();
}

bool replace_begin(struct replacement *replacement, const struct conf *conf, const char *pid_file)
{
    *replacement = (struct replacement){.old_uid = geteuid(), .tcp_fd = -1};
    if (replace_is_successor()) {
        replacement->old_pid = getppid();
        return true;
    }
    const pid_t control_maker = ask_daemon(replacement, conf);
    if (replacement->old_pid == 0)
        replacement->old_pid = lock_holder(pid_file);
    const pid_t pid = replacement->old_pid;
    if (pid == 0)
        return true;
    if (pid == 1)
        return refuse("it is process 1, and its container would end with it");
    if (kill(pid, 0) != 0)
        return refuse(strerror(errno));
    if (belongs_to_another(&conf->listen, pid, control_maker))
        return refuse("another program holds the socket; under systemd, send the daemon SIGUSR2");
    for (int fd = 0; conf->listen.port != 0 && replacement->tcp_fd < 0 && fd < DESCRIPTORS_SEARCHED;
         fd++)
        offer_socket(replacement, &conf->listen, compat_copy_descriptor(pid, fd));
    return true;
}

/* The control socket's owner has named the process, so the signal has only that user's rights. */
static bool signal_old(const struct replacement *replacement)
{
    poll(NULL, 0, SETTLE_MS);
    return (geteuid() != 0 || setuid(replacement->old_uid) == 0) &&
           kill(replacement->old_pid, SIGTERM) == 0;
}

/* Once the web server's socket is ours there is no way back, so later failures are only logged. */
static bool commit(const struct replacement *replacement, bool ready, const char *const *paths,
                   size_t count)
{
    char staged[PATH_MAX + sizeof REPLACE_STAGED];

    for (size_t i = 0; i < count; i++) {
        if (paths[i] == NULL)
            continue;
        snprintf(staged, sizeof staged, "%s" REPLACE_STAGED, paths[i]);
        if (ready && rename(staged, paths[i]) == 0)
            continue;
        if (ready)
            log_error("event=replace_error cause=\"cannot replace %s: %s\"", paths[i],
                      strerror(errno));
        ready &= i > 0;
        unlink(staged);
    }
    if (ready && !signal_old(replacement))
        log_error("event=replace_error cause=\"cannot stop process %ld: %s\"",
                  (long)replacement->old_pid, strerror(errno));
    return ready;
}

bool replace_prepare(struct replacement *replacement, const char *const *paths, size_t count)
{
    int ends[2];
    char ready = 0;

    if (replacement->old_pid == 0)
        return true;
    const pid_t pid = pipe(ends) == 0 ? fork() : -1;
    if (pid < 0)
        return refuse(strerror(errno));
    close(ends[pid == 0]);
    if (pid == 0)
        _exit(!commit(replacement, read(ends[0], &ready, 1) == 1, paths, count));
    replacement->committer = pid;
    replacement->commit_fd = ends[1];
    return true;
}

/* Otherwise systemd would take the old daemon's exit for that of the service. */
static void name_main_process(pid_t pid)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char text[32];

    if (path == NULL || strlen(path) >= sizeof address.sun_path || !replace_is_successor())
        return;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (*path == '@')
        address.sun_path[0] = '\0';
    const int length = snprintf(text, sizeof text, "MAINPID=%ld\n", (long)pid);
    const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (fd < 0)
        return;
    sendto(fd, text, (size_t)length, 0, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}

bool replace_end(struct replacement *replacement, bool ready)
{
    int status = 0;

    if (replacement->committer == 0)
        return ready;
    if (ready)
        name_main_process(getpid());
    const bool asked = ready && write(replacement->commit_fd, "", 1) == 1;
    close(replacement->commit_fd);
    while (waitpid(replacement->committer, &status, 0) < 0 && errno == EINTR)
        continue;
    if (asked && status == 0)
        log_info("event=replaced pid=%ld", (long)replacement->old_pid);
    else if (ready)
        name_main_process(replacement->old_pid);
    return asked && status == 0;
}

void replace_start_successor(char *const *argv, int listener_fd)
{
    static pid_t pid;
    char parent[32];

    if (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        log_error("event=replace_error cause=\"process %ld is still starting\"", (long)pid);
        return;
    }
    snprintf(parent, sizeof parent, "%ld", (long)getpid());
    pid = fork();
    if (pid > 0)
        return;
    if (pid == 0 && dup2(listener_fd, STDIN_FILENO) == 0 &&
        setenv(PARENT_VARIABLE, parent, 1) == 0) {
        compat_close_from(STDERR_FILENO + 1);
        descriptors_restore_limit();
        execvp(argv[0], argv);
    }
    log_error("event=replace_error cause=\"cannot start %s: %s\"", argv[0], strerror(errno));
    if (pid == 0)
        _exit(EXIT_FAILURE);
}
