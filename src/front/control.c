#include "config.h"

#include "front/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/log.h"

#define CALLERS_MAX 16
#define SILENCE_MS (30 * SECOND_MS)
#define PAUSE_MS 100
#define RELOAD_CHECK_MS 20
/* Of the clock, after which requests get their turn. */
#define TURN_MS 2

struct caller {
    struct list in_control;
    struct control *control;
    struct task task;
    struct stream stream;
    struct buffer in, out;
    uint64_t sent;
    int64_t deadline_ms;
    uint64_t reload; /* that it waits for, or 0 */
    bool dismissed;  /* it gets its last answer, and no more */
};

static void caller_free(struct caller *caller)
{
    list_remove(&caller->in_control);
    caller->control->caller_count--;
    task_cancel(&caller->task);
    stream_close(&caller->stream);
    buffer_clear(&caller->in);
    buffer_clear(&caller->out);
    free(caller);
}

static void dismiss(struct caller *caller, const char *why)
{
    buffer_printf(&caller->out, "no %s\n", why);
    caller->dismissed = true;
}

/* False if the reload is still under way. */
static bool answer_reload(struct caller *caller)
{
    const struct command_context *daemon = &caller->control->daemon;

    if (daemon->reloader->ended < caller->reload)
        return false;
    caller->reload = 0;
    caller->dismissed = !commands_answer_reload(daemon, &caller->out);
    return true;
}

/* False if there is no whole command. */
static bool run_one(struct caller *caller)
{
    char command[COMMAND_LONGEST + 1];
    struct span line;
    const bool whole = buffer_peek_line(&caller->in, &line);

    if ((whole ? line.length : buffer_length(&caller->in)) > COMMAND_LONGEST)
        dismiss(caller, "the order is too long");
    if (!whole || caller->dismissed)
        return false;
    memcpy(command, line.text, line.length);
    command[line.length] = '\0';
    buffer_drain(&caller->in, line.length + 1);
    /* A descriptor cannot wait in the buffer, so this is known only when no answer is pending. */
    if (strcmp(command, "listener") == 0 && buffer_empty(&caller->out)) {
        replace_send_listener(caller->stream.fd, caller->control->daemon.listener_fd);
        return true;
    }
    caller->dismissed =
        !commands_dispatch(&caller->control->daemon, command, &caller->out, &caller->reload);
    return true;
}

static void serve(void *context)
{
    struct caller *caller = context;
    struct stream *stream = &caller->stream;
    const int64_t began_ms = clock_steady_ms();
    bool more = true;

    while (more && !buffer_full(&caller->out) && clock_steady_ms() - began_ms < TURN_MS)
        more = caller->reload != 0 ? answer_reload(caller) : run_one(caller);
    stream_flush(stream);

    const int64_t now_ms = clock_steady_ms();
    const bool waiting = !more && caller->reload != 0;
    if (stream->sent != caller->sent)
        caller->deadline_ms = now_ms + SILENCE_MS;
    caller->sent = stream->sent;
    if (stream->write_error != 0 || now_ms >= caller->deadline_ms ||
        (!more && !waiting && buffer_empty(&caller->out) && (caller->dismissed || stream->ended))) {
        caller_free(caller);
        return;
    }
    stream_want_input(stream, !more && !waiting && !caller->dismissed);
    if (waiting)
        task_wake_at(&caller->task, now_ms + RELOAD_CHECK_MS);
    else
        task_wake_at(&caller->task,
                     more && !buffer_full(&caller->out) ? now_ms : caller->deadline_ms);
}

static void admit(struct control *control, int fd)
{
    static const char busy[] = "no too many are connected to the control socket\n";
    struct caller *caller = control->caller_count < CALLERS_MAX ? calloc(1, sizeof *caller) : NULL;

    if (caller == NULL) {
        send(fd, busy, sizeof busy - 1, 0);
        close(fd);
        return;
    }
    list_append(&control->callers, &caller->in_control);
    control->caller_count++;
    caller->control = control;
    caller->deadline_ms = clock_steady_ms() + SILENCE_MS;
    task_init(&caller->task, task_loop(&control->resume), serve, caller);
    stream_open(&caller->stream, fd, &caller->task, &caller->in, &caller->out);
    task_wake(&caller->task);
}

static void on_incoming(evutil_socket_t listener, short what, void *context)
{
    struct control *control = context;
    const int fd = compat_accept(listener);

    (void)what;
    if (fd >= 0) {
        admit(control, fd);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        log_fault("event=overloaded cause=\"the control socket must wait: %s\"", strerror(errno));
        event_del(&control->incoming);
        task_wake_at(&control->resume, clock_steady_ms() + PAUSE_MS);
    }
}

static void resume(void *context)
{
    struct control *control = context;

    if (event_add(&control->incoming, NULL) != 0)
        task_wake_at(&control->resume, clock_steady_ms() + PAUSE_MS);
}

void control_start(struct control *control, struct event_base *loop,
                   const struct listener *listener, const struct command_context *daemon)
{
    *control = (struct control){.listener = *listener, .daemon = *daemon};
    if (listener->fd < 0)
        return;
    list_init(&control->callers);
    task_init(&control->resume, loop, resume, control);
    event_assign(&control->incoming, loop, listener->fd, EV_READ | EV_PERSIST, on_incoming,
                 control);
    resume(control);
}

void control_stop(struct control *control)
{
    if (control->listener.fd < 0)
        return;
    LIST_EACH (at, &control->callers)
        caller_free(CONTAINER_OF(at, struct caller, in_control));
    task_cancel(&control->resume);
    event_del(&control->incoming);
    listener_remove(&control->listener);
    close(control->listener.fd);
    control->listener.fd = -1;
}
