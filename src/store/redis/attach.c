#include "config.h"

#include "store/redis/attach.h"

static void on_ready(evutil_socket_t fd, short what, void *connection)
{
    (void)fd;
    if (what & EV_READ)
        redisAsyncHandleRead(connection);
    else
        redisAsyncHandleWrite(connection);
}

/* hiredis takes no error from these. If libevent fails, the call meets its deadline instead. */
static void start_reading(void *attachment)
{
    event_add(&((struct attachment *)attachment)->readable, NULL);
}

static void stop_reading(void *attachment)
{
    event_del(&((struct attachment *)attachment)->readable);
}

static void start_writing(void *attachment)
{
    event_add(&((struct attachment *)attachment)->writable, NULL);
}

static void stop_writing(void *attachment)
{
    event_del(&((struct attachment *)attachment)->writable);
}

static void detach(void *attachment)
{
    stop_reading(attachment);
    stop_writing(attachment);
}

void attach(struct attachment *attachment, redisAsyncContext *connection, struct event_base *loop)
{
    const int fd = connection->c.fd;

    event_assign(&attachment->readable, loop, fd, EV_READ | EV_PERSIST, on_ready, connection);
    event_assign(&attachment->writable, loop, fd, EV_WRITE | EV_PERSIST, on_ready, connection);
    connection->ev.data = attachment;
    connection->ev.addRead = start_reading;
    connection->ev.delRead = stop_reading;
    connection->ev.addWrite = start_writing;
    connection->ev.delWrite = stop_writing;
    connection->ev.cleanup = detach;
}
