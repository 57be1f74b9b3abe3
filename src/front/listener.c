#include "config.h"

#include "front/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <event2/util.h>

#include "base/compat.h"
#include "base/descriptors.h"
#include "base/exposure.h"
#include "base/log.h"
#include "base/units.h"

#define SYSTEMD_FIRST_FD 3
#define BACKLOG 4096
#define STAGED_SIZE (ENDPOINT_HOST_SIZE + 16)

static int64_t number_from(const char *variable)
{
    int64_t number = 0;
    return units_number(span_of(getenv(variable)), &number) ? number : 0;
}

static bool fail(const struct listener *listener, const char *name, const char *doing,
                 const char *why)
{
    log_error("event=%s cause=\"cannot %s %s: %s\"", listener->optional ? "no_control" : "fatal",
              doing, name, why);
    return false;
}

static void warn_if_exposed(const struct sockaddr_storage *address)
{
    const char *path = (const char *)address + offsetof(struct sockaddr_un, sun_path);

    /* A socket with no path is one of Linux's abstract ones, which have no permissions. */
    if (address->ss_family == AF_UNIX ? *path == '\0' || exposed_file(path, S_IWOTH)
                                      : exposed_address(address))
        log_error("event=exposed cause=\"%s can reach the inherited socket, and whoever connects "
                  "can run the handlers\"",
                  address->ss_family == AF_UNIX ? "every user" : "other hosts");
}

static bool inherit(struct listener *listener, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;

    snprintf(listener->name, sizeof listener->name, "inherited");
    if (!compat_is_listening(fd) || getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return fail(listener, "socket", "use the inherited", "it is not a listening stream socket");
    warn_if_exposed(&address);
    listener->inherited = true;
    listener->tcp = address.ss_family != AF_UNIX;
    listener->fd = fd == STDIN_FILENO ? fcntl(fd, F_DUPFD, SYSTEMD_FIRST_FD) : fd;
    if (fd == STDIN_FILENO)
        descriptors_silence(fd);
    evutil_make_socket_nonblocking(listener->fd);
    evutil_make_socket_closeonexec(listener->fd);
    return true;
}

/* Only a socket that nobody answers on is removed. */
static bool clear_path(const struct listener *listener, const struct endpoint *endpoint)
{
    const struct socket_address *address = &endpoint->addresses[0];
    struct stat status;

    if (lstat(endpoint->host, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(listener, endpoint->text, "listen on",
                    "something that is not a socket is there");
    const int probe = socket_open(address);
    if (probe < 0)
        return fail(listener, endpoint->text, "listen on", strerror(errno));
    const int error =
        connect(probe, (const struct sockaddr *)&address->storage, address->length) ? errno : 0;
    close(probe);
    if (error == 0 || error == EAGAIN)
        return fail(listener, endpoint->text, "listen on",
                    "it is in use; is stintd already running?");
    if (error != ECONNREFUSED)
        return fail(listener, endpoint->text, "replace", strerror(error));
    return unlink(endpoint->host) == 0 ||
           fail(listener, endpoint->text, "replace", strerror(errno));
}

/* /run is emptied at each boot. */
static bool make_folder_for(const struct listener *listener, const char *path)
{
    char folder[ENDPOINT_HOST_SIZE];

    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    const mode_t mask = umask(0);
    const int error = mkdir(folder, 0755) == 0 ? 0 : errno;
    umask(mask);
    return error == 0 || *folder == '\0' || access(folder, F_OK) == 0 ||
           fail(listener, folder, "make the socket's folder", strerror(error));
}

static const char *staged_name(const struct listener *listener, char name[STAGED_SIZE])
{
    snprintf(name, STAGED_SIZE, "%s%s", listener->name, listener->staged ? REPLACE_STAGED : "");
    return name;
}

static bool give_away(const struct listener *listener, const struct conf *conf,
                      const char *group_name)
{
    const struct passwd *user = conf->user != NULL && geteuid() == 0 ? getpwnam(conf->user) : NULL;
    const struct group *group = group_name != NULL ? getgrnam(group_name) : NULL;
    const gid_t gid = group != NULL ? group->gr_gid : user != NULL ? user->pw_gid : (gid_t)-1;
    char name[STAGED_SIZE];

    return lchown(staged_name(listener, name), user != NULL ? user->pw_uid : (uid_t)-1, gid) == 0 ||
           fail(listener, listener->name, "set the owner and group of", strerror(errno));
}

/* Turns `endpoint` into its staged form. */
static bool stage(const struct listener *listener, struct endpoint *endpoint)
{
    char name[STAGED_SIZE];
    struct stat status;
    const char *problem = lstat(listener->name, &status) == 0 && !S_ISSOCK(status.st_mode)
                              ? "something that is not a socket is there"
                              : endpoint_set_path(endpoint, staged_name(listener, name));

    return problem == NULL || fail(listener, listener->name, "replace", problem);
}

static bool bind_to(struct listener *listener, const struct endpoint *wanted, int64_t mode)
{
    struct endpoint copy = *wanted;
    const struct endpoint *endpoint = &copy;
    const struct socket_address *address = &endpoint->addresses[0];

    /* A name such as localhost may list IPv6 first, but web servers try IPv4. */
    for (size_t i = endpoint->count; i-- > 0;)
        if (endpoint->addresses[i].storage.ss_family == AF_INET)
            address = &endpoint->addresses[i];
    snprintf(listener->name, sizeof listener->name, "%s", endpoint->text);
    listener->tcp = endpoint->port != 0;
    if (listener->staged && !stage(listener, &copy))
        return false;
    if (!listener->tcp &&
        !(make_folder_for(listener, endpoint->host) && clear_path(listener, endpoint)))
        return false;
    listener->fd = socket_open(address);
    if (listener->fd < 0)
        return fail(listener, endpoint->text, "listen on", strerror(errno));
    evutil_make_listen_socket_reuseable(listener->fd);

    const mode_t mask = umask((mode_t)(~mode & 0777));
    const int bound =
        bind(listener->fd, (const struct sockaddr *)&address->storage, address->length);
    umask(mask);
    if (bound != 0 && errno == EADDRINUSE && listener->tcp)
        return fail(listener, endpoint->text, "listen on",
                    "Address already in use; to replace a daemon on TCP with -r, it needs a "
                    "control socket");
    if (bound != 0)
        return fail(listener, endpoint->text, "listen on", strerror(errno));
    if (!listener->tcp)
        listener->file = stamp_of(endpoint->host);
    return true;
}

/* Last of all, so that nobody connects before the socket has its owner and group. */
static bool start_listening(const struct listener *listener)
{
    return listen(listener->fd, BACKLOG) == 0 ||
           fail(listener, listener->name, "listen on", strerror(errno));
}

bool listener_open(struct listener *listener, const struct conf *conf,
                   const struct replacement *replacement)
{
    const int64_t passed = number_from("LISTEN_PID") == getpid() ? number_from("LISTEN_FDS") : 0;

    *listener = (struct listener){.fd = -1};
    if (passed > 1)
        return fail(listener, "sockets", "use the inherited",
                    "there are several, and stintd takes one");
    if (passed == 1 || compat_is_listening(STDIN_FILENO))
        return inherit(listener, passed == 1 ? SYSTEMD_FIRST_FD : STDIN_FILENO);
    if (conf->listen.count == 0)
        return fail(listener, "anything", "listen on",
                    "[stintd] has no listen, and no socket was inherited");
    if (replacement->old_pid != 0 && replacement->tcp_fd >= 0) {
        *listener = (struct listener){.fd = replacement->tcp_fd, .tcp = true};
        snprintf(listener->name, sizeof listener->name, "%s", conf->listen.text);
        evutil_make_socket_closeonexec(listener->fd);
        return true;
    }
    listener->staged = replacement->old_pid != 0 && conf->listen.port == 0;
    if (bind_to(listener, &conf->listen, conf->listen_mode) &&
        (listener->tcp || give_away(listener, conf, conf->listen_group)) &&
        start_listening(listener))
        return true;
    listener_remove(listener);
    return false;
}

bool listener_open_control(struct listener *listener, const struct conf *conf,
                           const struct replacement *replacement)
{
    *listener = (struct listener){
        .fd = -1, .optional = !conf->control_given, .staged = replacement->old_pid != 0};
    if (conf->control.count == 0 && conf->listen.count > 0 && conf->listen.port == 0)
        fail(listener, conf->listen.text, "add .ctl to", "the path would be too long; set control");
    if (conf->control.count == 0 || (bind_to(listener, &conf->control, S_IRUSR | S_IWUSR) &&
                                     give_away(listener, conf, NULL) && start_listening(listener)))
        return true;
    listener_remove(listener);
    if (listener->fd >= 0)
        close(listener->fd);
    listener->fd = -1;
    return listener->optional;
}

void listener_remove(const struct listener *listener)
{
    char staged[STAGED_SIZE];
    const char *const names[] = {listener->name, staged_name(listener, staged)};

    for (size_t i = 0; listener->file.inode != 0 && i < COUNT_OF(names); i++)
        if (stamp_of(names[i]).inode == listener->file.inode)
            unlink(names[i]);
}
