#include "config.h"

#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/util.h"

static struct rlimit original;
static bool raised;

void descriptors_silence(int fd)
{
    const int null = open("/dev/null", O_RDWR);

    if (null >= 0 && null != fd) {
        dup2(null, fd);
        close(null);
    }
}

void descriptors_fill_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            descriptors_silence(fd);
}

int64_t descriptors_raise_limit(int64_t wanted)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= (rlim_t)wanted)
        return wanted;
    const struct rlimit before = limit;
    limit.rlim_cur = limit.rlim_max < (rlim_t)wanted ? limit.rlim_max : (rlim_t)wanted;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        return (int64_t)before.rlim_cur;
    if (!raised)
        original = before;
    raised = true;
    return (int64_t)limit.rlim_cur;
}

void descriptors_restore_limit(void)
{
    if (raised)
        setrlimit(RLIMIT_NOFILE, &original);
}

void descriptors_close(const int *fds, size_t count)
{
    const int error = errno;

    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    errno = error;
}

struct message {
    struct msghdr header;
    struct iovec part;
    union {
        long aligned;
        unsigned char bytes[64];
    } rights;
};

static void message_init(struct message *message, void *bytes, size_t size, size_t count)
{
    REQUIRE(CMSG_SPACE(count * sizeof(int)) <= sizeof message->rights);
    memset(message, 0, sizeof *message);
    message->part = (struct iovec){.iov_base = bytes, .iov_len = size};
    message->header.msg_iov = &message->part;
    message->header.msg_iovlen = 1;
    message->header.msg_control = message->rights.bytes;
    message->header.msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof(int));
}

bool descriptors_send(int socket, const char *text, const int *fds, size_t count)
{
    const struct cmsghdr rights = {.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof *fds),
                                   .cmsg_level = SOL_SOCKET,
                                   .cmsg_type = SCM_RIGHTS};
    struct message message;
    char copy[16];

    message_init(&message, copy, min_size(strlen(text), sizeof copy), count);
    memcpy(copy, text, message.part.iov_len);
    memcpy(message.rights.bytes, &rights, sizeof rights);
    memcpy(message.rights.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
    return sendmsg(socket, &message.header, 0) > 0;
}

ssize_t descriptors_receive(int socket, void *to, size_t size, int *fds, size_t count)
{
    struct message message;
    struct cmsghdr rights;

    message_init(&message, to, size, count);
    const ssize_t length = recvmsg(socket, &message.header, 0);
    memcpy(&rights, message.rights.bytes, sizeof rights);
    for (size_t i = 0; i < count; i++) {
        fds[i] = -1;
        if (rights.cmsg_type == SCM_RIGHTS && rights.cmsg_len >= CMSG_LEN((i + 1) * sizeof *fds))
            memcpy(&fds[i], message.rights.bytes + CMSG_LEN(i * sizeof *fds), sizeof *fds);
    }
    return length;
}
