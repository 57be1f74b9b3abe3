#include "config.h"

#include "ctl/live/call.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int await(int fd, short events, int64_t ms)
{
    struct pollfd watch = {.fd = fd, .events = events};
    const int ready = poll(&watch, 1, (int)ms);

    return ready > 0 ? 0 : ready == 0 ? ETIMEDOUT : errno;
}

static int connect_to(const struct socket_address *address, int64_t ms, int *fd)
{
    socklen_t size = sizeof(int);
    int error = 0;

    *fd = socket_open(address);
    if (*fd < 0)
        return errno;
    if (connect(*fd, (const struct sockaddr *)&address->storage, address->length) != 0)
        error = errno;
    if (error == EINPROGRESS && (error = await(*fd, POLLOUT, ms)) == 0)
        getsockopt(*fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) {
        close(*fd);
        *fd = -1;
    }
    return error;
}

int call_connect(const struct endpoint *endpoint, int64_t ms, int *fd)
{
    int error = EDESTADDRREQ;

    *fd = -1;
    for (size_t i = 0; i < endpoint->count && error != 0; i++)
        error = connect_to(&endpoint->addresses[i], ms, fd);
    return error;
}

int call_send(int fd, struct buffer *data, int64_t ms)
{
    int error = 0;

    while (error == 0 && buffer_length(data) > 0)
        if (buffer_write(data, fd) < 0)
            error = errno == EAGAIN ? await(fd, POLLOUT, ms) : errno;
    return error;
}

int call_receive(int fd, struct buffer *to, int64_t ms)
{
    const int error = await(fd, POLLIN, ms);

    if (error != 0)
        return error;
    const ssize_t count = buffer_read(to, fd);
    return count > 0 ? 0 : count == 0 ? ECONNRESET : errno;
}
