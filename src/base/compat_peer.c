/* compat_peer.c: what some kernels can tell about the process at the other end of a socket. */
#include "config.h"

#include "base/compat.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef HAVE_LINUX_INET_DIAG_H

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/syscall.h>

#define STATE_ESTABLISHED 1

pid_t compat_peer_pid(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

static void split_address(const struct sockaddr_storage *from, void *address, void *port)
{
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;

    memcpy(&v4, from, sizeof v4);
    memcpy(&v6, from, sizeof v6);
    if (from->ss_family == AF_INET)
        memcpy(address, &v4.sin_addr, sizeof v4.sin_addr);
    else
        memcpy(address, &v6.sin6_addr, sizeof v6.sin6_addr);
    memcpy(port, from->ss_family == AF_INET ? &v4.sin_port : &v6.sin6_port, sizeof v4.sin_port);
}

/* Looks up the other end of the connection, which is found only if it is on this host. */
static enum peer_progress tcp_progress(int fd)
{
    struct sockaddr_storage ours = {0};
    struct sockaddr_storage theirs = {0};
    socklen_t size = sizeof ours;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } query = {{.nlmsg_len = sizeof query,
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_protocol = IPPROTO_TCP,
                .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } reply;

    if (getsockname(fd, (struct sockaddr *)&ours, &size) != 0 ||
        getpeername(fd, (struct sockaddr *)&theirs, &size) != 0)
        return PEER_UNKNOWN;
    query.body.sdiag_family = (uint8_t)ours.ss_family;
    split_address(&theirs, query.body.id.idiag_src, &query.body.id.idiag_sport);
    split_address(&ours, query.body.id.idiag_dst, &query.body.id.idiag_dport);

    const int kernel = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return PEER_UNKNOWN;
    const bool found = send(kernel, &query, sizeof query, MSG_DONTWAIT) == sizeof query &&
                       recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                       reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                       reply.body.idiag_state == STATE_ESTABLISHED;
    close(kernel);
    return !found ? PEER_UNKNOWN : reply.body.idiag_rqueue > 0 ? PEER_BEHIND : PEER_CAUGHT_UP;
}

enum peer_progress compat_peer_progress(int fd, bool tcp)
{
    int unread = 0;

    if (tcp)
        return tcp_progress(fd);
    return ioctl(fd, TIOCOUTQ, &unread) != 0 ? PEER_UNKNOWN
           : unread > 0                      ? PEER_BEHIND
                                             : PEER_CAUGHT_UP;
}

#else

pid_t compat_peer_pid(int fd)
{
    (void)fd;
    return 0;
}

enum peer_progress compat_peer_progress(int fd, bool tcp)
{
    (void)fd;
    (void)tcp;
    return PEER_UNKNOWN;
}

#endif

int compat_copy_descriptor(pid_t pid, int fd)
{
#ifdef SYS_pidfd_getfd
    const int process = (int)syscall(SYS_pidfd_open, pid, 0);

    if (process < 0)
        return -1;
    const int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
#else
    (void)pid;
    (void)fd;
    return -1;
#endif
}
