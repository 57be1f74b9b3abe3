#include "config.h"

#include "base/stream.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define BULK (STREAM_CHUNK / 4)

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

void stream_read(struct stream *stream)
{
    if (stream->in_bulk && stream->in->size - stream->in->end < BULK)
        buffer_grow(stream->in, STREAM_CHUNK);
    const ssize_t count = buffer_read(stream->in, stream->fd);
    const int error = count < 0 ? errno : 0;

    stream->in_bulk = count >= (ssize_t)BULK;
    if (count > 0) {
        stream->received += (uint64_t)count;
    } else if (count == 0 || !would_block()) {
        stream->read_error = error;
        stream_want_input(stream, false);
        stream->ended = true;
    }
    if (buffer_empty(stream->in))
        buffer_clear(stream->in);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct stream *stream = context;

    if (what & EV_READ) {
        stream_read(stream);
    } else {
        socklen_t size = sizeof stream->write_error;
        if (stream->connecting)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &stream->write_error, &size);
        stream->connecting = stream->awaits_room = false;
        stream_flush(stream);
    }
    task_wake(stream->owner);
}

void stream_open(struct stream *stream, int fd, struct task *owner, struct buffer *in,
                 struct buffer *out)
{
    *stream = (struct stream){.open = true, .fd = fd, .in = in, .out = out, .owner = owner};
    event_assign(&stream->readable, task_loop(owner), fd, EV_READ | EV_PERSIST, on_ready, stream);
}

static void await_room(struct stream *stream)
{
    event_assign(&stream->writable, task_loop(stream->owner), stream->fd, EV_WRITE, on_ready,
                 stream);
    stream->awaits_room = event_add(&stream->writable, NULL) == 0;
    if (!stream->awaits_room) {
        stream->write_error = ENOMEM;
        task_wake(stream->owner);
    }
}

void stream_await_connection(struct stream *stream)
{
    stream->connecting = true;
    await_room(stream);
}

void stream_want_input(struct stream *stream, bool wanted)
{
    if (!stream->open || stream->ended || wanted == stream->reading)
        return;
    stream->reading = wanted;
    if (!wanted) {
        event_del(&stream->readable);
    } else if (event_add(&stream->readable, NULL) != 0) {
        stream->reading = false;
        stream->read_error = ENOMEM;
        stream->ended = true;
        task_wake(stream->owner);
    }
}

void stream_flush(struct stream *stream)
{
    if (!stream->open || buffer_empty(stream->out) || stream->awaits_room)
        return;
    if (stream->write_error == 0) {
        const ssize_t count = buffer_write(stream->out, stream->fd);
        if (count >= 0)
            stream->sent += (uint64_t)count;
        else if (!would_block())
            stream->write_error = errno;
    }
    if (stream->write_error == 0 && !buffer_empty(stream->out))
        await_room(stream);
}

int stream_detach(struct stream *stream)
{
    stream_want_input(stream, false);
    if (stream->awaits_room)
        event_del(&stream->writable);
    stream->open = false;
    return stream->fd;
}

void stream_close(struct stream *stream)
{
    if (stream->open)
        close(stream_detach(stream));
}
