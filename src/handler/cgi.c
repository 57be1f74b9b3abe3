/* cgi.c: a call of a CGI program. Its three pipes are served at once, so that a program which
 * answers before it has read its input, or never reads it, cannot stall. */
#include "config.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "handler/child.h"

/* Only the exit status tells a whole answer from a crash, and it follows the end of the output
 * closely. A program that closes its output and works on is not waited for any longer. */
#define EXIT_WAIT_MS 250

struct cgi {
    struct call call;
    struct child *child;
    struct stream pipes[CHILD_PIPES];
    int64_t timeout_ms;
    const char *program;
    bool abandoned;
};

static void start(struct call *call, struct handlers *handlers, const struct handler *handler,
                  const struct vars *vars, const char *program)
{
    struct cgi *cgi = (struct cgi *)call;
    int fds[CHILD_PIPES];

    if (handlers_room(handlers, handler) <= 0) {
        call_fail(call, CALL_BUSY, "all %" PRId64 " of its processes are in use",
                  handler->processes);
        return;
    }
    cgi->child = child_start(handlers, handler, program, vars, fds, call->owner);
    if (cgi->child == NULL) {
        call_fail(call, CALL_BUSY, "cannot start a process: %s", strerror(errno));
    } else {
        cgi->program = program;
        cgi->timeout_ms = handler->timeout_ms;
        stream_open(&cgi->pipes[CHILD_STDIN], fds[CHILD_STDIN], call->owner, NULL, &call->body);
        stream_open(&cgi->pipes[CHILD_STDOUT], fds[CHILD_STDOUT], call->owner, &call->out, NULL);
        stream_open(&cgi->pipes[CHILD_STDERR], fds[CHILD_STDERR], call->owner, &call->err, NULL);
    }
}

static void write_body(struct cgi *cgi)
{
    struct stream *input = &cgi->pipes[CHILD_STDIN];
    struct call *call = &cgi->call;

    stream_flush(input);
    /* The pipe stays open, or the program would take a part of the body for all of it. */
    if (input->write_error == ENOMEM)
        call_fail(call, CALL_BROKEN, "cannot write to %s: %s", cgi->program, strerror(ENOMEM));
    else if (input->write_error != 0 || (call->body_ended && buffer_empty(&call->body)))
        stream_close(input);
    if (!input->open)
        buffer_clear(&call->body);
}

static void conclude(struct cgi *cgi, const struct child_end *end)
{
    struct call *call = &cgi->call;
    const int read_error = cgi->pipes[CHILD_STDOUT].read_error;

    if (!cgi->pipes[CHILD_STDERR].ended)
        stream_read(&cgi->pipes[CHILD_STDERR]);
    if (read_error != 0)
        call_fail(call, CALL_BROKEN, "cannot read from %s: %s", cgi->program, strerror(read_error));
    else if (end != NULL && end->fork_error != 0)
        call_fail(call, CALL_BUSY, "cannot start a process: %s", strerror(end->fork_error));
    else if (end != NULL && end->lost)
        call_fail(call, CALL_BROKEN, "%s was lost with the spawner", cgi->program);
    else if (end != NULL && end->exec_error != 0)
        call_fail(call, CALL_BROKEN, "cannot run %s: %s%s", cgi->program, strerror(end->exec_error),
                  end->exec_error == ENOENT ? " (the program, or what its #! line names)" : "");
    else if (end != NULL && end->signal != 0)
        call_fail(call, CALL_BROKEN, "%s was killed by signal %d (%s)", cgi->program, end->signal,
                  strsignal(end->signal));
    else if (end != NULL && end->exit_status != 0)
        call_fail(call, CALL_DONE, "%s exited with status %d", cgi->program, end->exit_status);
    else
        call->state = CALL_DONE;
}

static void pump(struct call *call)
{
    struct cgi *cgi = (struct cgi *)call;
    struct stream *output = &cgi->pipes[CHILD_STDOUT];
    struct stream *errors = &cgi->pipes[CHILD_STDERR];

    if (cgi->abandoned) {
        if (child_gone(cgi->child))
            call_fail(call, CALL_BROKEN, "it was ended");
        return;
    }
    call->waiting_for = child_pending(cgi->child) ? "the spawner has not started it" : NULL;
    write_body(cgi);
    stream_want_input(output, !buffer_full(&call->out));
    stream_want_input(errors, !buffer_full(&call->err));
    call->moved = cgi->pipes[CHILD_STDIN].sent + output->received + errors->received;
    if (!output->ended || call->state != CALL_RUNNING)
        return;

    const int64_t now_ms = clock_steady_ms();
    if (call->pump_at_ms == 0)
        call->pump_at_ms = now_ms + EXIT_WAIT_MS;
    if (child_end(cgi->child) != NULL || now_ms >= call->pump_at_ms)
        conclude(cgi, child_end(cgi->child));
}

static void close_pipes(struct cgi *cgi)
{
    for (size_t i = 0; i < COUNT_OF(cgi->pipes); i++)
        stream_close(&cgi->pipes[i]);
}

/* The signal goes first, so that the program cannot take a closed pipe for the end of the body. */
static void abandon(struct call *call)
{
    struct cgi *cgi = (struct cgi *)call;

    cgi->abandoned = true;
    call->pump_at_ms = 0;
    child_stop(cgi->child);
    close_pipes(cgi);
    pump(call);
}

static void release(struct call *call)
{
    struct cgi *cgi = (struct cgi *)call;

    if (cgi->child == NULL)
        return;
    if (call->state != CALL_DONE)
        child_stop(cgi->child);
    child_release(cgi->child, cgi->timeout_ms);
    close_pipes(cgi);
}

const struct call_ops cgi_call = {sizeof(struct cgi), start, pump, abandon, release};
