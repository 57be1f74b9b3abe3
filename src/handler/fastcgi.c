/* fastcgi.c: a call of a FastCGI handler.
 *
 * A request is sent twice in one case only: a GET or HEAD whose reused connection ends before any
 * byte of answer goes to a new connection. Any other request gets a new one from the start. */
#include "config.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "handler/pool.h"
#include "proto/fcgi.h"

#define REQUEST_ID 1
#define BACKLOG_PAUSE_MS 10
/* For a worker to pick up a new connection, before a kept one is closed to free its worker. */
#define PICK_UP_MS 25

struct fastcgi {
    struct call call;
    struct handlers *handlers;
    const struct vars *vars;
    const struct endpoint *endpoint;
    struct lease lease;
    struct stream stream;
    struct buffer in, out;
    size_t address;
    int64_t pick_up_ms;
    bool kept;      /* the connection has served an earlier request */
    bool body_sent; /* its end is in `out`, or has gone */
    bool had_body, body_cut, abandoned;
    bool reusable;
};

/* Those that have not changed go on as they came. php-fpm reads each record by itself, so a pair is
 * split only if it fits in none. */
static bool put_params(struct buffer *out, const struct vars *vars, struct buffer *content)
{
    const size_t unchanged = vars->wire.length <= FCGI_MAX_LENGTH ? vars->wire_count : 0;

    if (unchanged > 0 && !buffer_add(content, vars->wire.text, vars->wire.length))
        return false;
    for (size_t i = unchanged; i < vars->count; i++) {
        const struct var *var = &vars->items[i];
        const size_t size = FCGI_BODY_LEN + var->name.length + var->value.length;
        if (buffer_length(content) + size > FCGI_MAX_LENGTH &&
            !fcgi_put_stream(out, FCGI_PARAMS, REQUEST_ID, content))
            return false;
        if (!fcgi_put_pair(content, var->name, var->value))
            return false;
    }
    return fcgi_put_stream(out, FCGI_PARAMS, REQUEST_ID, content) &&
           fcgi_put(out, FCGI_PARAMS, REQUEST_ID, NULL, 0);
}

static bool put_head(struct fastcgi *self, bool keep)
{
    return fcgi_put_begin(&self->out, REQUEST_ID, keep) &&
           put_params(&self->out, self->vars, &self->in);
}

static bool may_repeat(const struct vars *vars)
{
    return (vars_method_is(vars, "GET") || vars_method_is(vars, "HEAD")) &&
           !vars_announce_body(vars);
}

static void start(struct call *call, struct handlers *handlers, const struct handler *handler,
                  const struct vars *vars, const char *program)
{
    struct fastcgi *self = (struct fastcgi *)call;
    const bool keep = handler->keepalive > 0;

    (void)program;
    self->handlers = handlers;
    self->vars = vars;
    self->endpoint = &handler->fastcgi;
    call->waiting_for = "all of its keepalive connections were in use";
    if (!put_head(self, keep) ||
        !lease_request(&self->lease, handlers, handler, keep && may_repeat(vars), call->owner))
        call_fail(call, CALL_BUSY, "%s", strerror(ENOMEM));
}

static void connection_failed(struct fastcgi *self, int error)
{
    if (!self->kept && ++self->address == self->endpoint->count)
        call_fail(&self->call, CALL_BROKEN, "cannot connect to %s: %s", self->endpoint->text,
                  strerror(error));
    self->kept = false;
    stream_close(&self->stream);
}

/* False if there is nothing more to try for now. */
static bool open_connection(struct fastcgi *self)
{
    const struct socket_address *address = &self->endpoint->addresses[self->address];
    struct call *call = &self->call;

    call->pump_at_ms = 0;
    call->waiting_for = "it did not accept the connection";
    self->kept = lease_reuse(&self->lease, &self->stream, &self->in, &self->out);
    if (self->kept)
        return true;
    const int fd = socket_open(address);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        call_fail(call, CALL_BUSY, "cannot open a socket: %s", strerror(errno));
    if (fd < 0) {
        connection_failed(self, errno);
        return true;
    }
    stream_open(&self->stream, fd, call->owner, &self->in, &self->out);
    self->pick_up_ms = PICK_UP_MS;
    if (!list_empty(&self->handlers->pools))
        call->pump_at_ms = clock_steady_ms() + PICK_UP_MS;
    if (connect(fd, (const struct sockaddr *)&address->storage, address->length) == 0)
        return true;
    if (errno == EINPROGRESS) {
        stream_await_connection(&self->stream);
    } else if (errno == EAGAIN) {
        /* A Unix socket's backlog is full, and nothing will tell us when it has room. */
        stream_close(&self->stream);
        call->pump_at_ms = clock_steady_ms() + BACKLOG_PAUSE_MS;
        return false;
    } else {
        connection_failed(self, errno);
    }
    return true;
}

static void queue_body(struct fastcgi *self)
{
    struct call *call = &self->call;

    if (self->stream.write_error != 0 && self->stream.sent > 0)
        buffer_clear(&call->body);
    if (self->body_sent || self->body_cut || buffer_full(&self->out))
        return;
    self->had_body |= !buffer_empty(&call->body);
    self->body_sent = call->body_ended;
    if (!fcgi_put_stream(&self->out, FCGI_STDIN, REQUEST_ID, &call->body) ||
        (self->body_sent && !fcgi_put(&self->out, FCGI_STDIN, REQUEST_ID, NULL, 0)))
        call_fail(call, CALL_BROKEN, "%s", strerror(ENOMEM));
}

static void send_request(struct fastcgi *self)
{
    struct stream *stream = &self->stream;

    queue_body(self);
    while (self->call.state == CALL_RUNNING && self->lease.granted) {
        if (!stream->open && !open_connection(self))
            return;
        if (!stream->open)
            continue;
        stream_flush(stream);
        if (stream->write_error == 0 || stream->sent > 0)
            break;
        connection_failed(self, stream->write_error);
    }
    /* The write may have made room, and then nothing else would wake us. */
    if (stream->open && !buffer_full(&self->out) && !self->body_sent) {
        queue_body(self);
        stream_flush(stream);
    }
}

static void read_end(struct fastcgi *self, const struct fcgi_record *record)
{
    static const char *const refusals[] = {
        [FCGI_CANT_MPX_CONN] = "FCGI_CANT_MPX_CONN",
        [FCGI_OVERLOADED] = "FCGI_OVERLOADED",
        [FCGI_UNKNOWN_ROLE] = "FCGI_UNKNOWN_ROLE",
    };
    struct call *call = &self->call;
    uint8_t body[FCGI_BODY_LEN];

    if (!fcgi_take_body(&self->in, record, body)) {
        call_fail(call, CALL_BROKEN, "malformed FastCGI: END_REQUEST has %zu bytes, not 8",
                  record->length);
    } else if (body[4] != FCGI_REQUEST_COMPLETE) {
        call_fail(call, CALL_BROKEN, "it refused the request with %s",
                  body[4] < COUNT_OF(refusals) ? refusals[body[4]] : "an unknown protocol status");
    } else {
        call->state = CALL_DONE;
        /* A handler that has left some of a body unread would lose the next request. */
        self->reusable = !self->had_body && self->body_sent && buffer_empty(&self->out) &&
                         buffer_empty(&self->in) && !self->stream.ended;
    }
}

static void read_record(struct fastcgi *self, const struct fcgi_record *record)
{
    struct call *call = &self->call;

    if (record->id != REQUEST_ID)
        call_fail(call, CALL_BROKEN, "malformed FastCGI: a record for request id %u, not 1",
                  (unsigned)record->id);
    else if (record->type == FCGI_END_REQUEST)
        read_end(self, record);
    else if (record->type != FCGI_STDOUT && record->type != FCGI_STDERR)
        call_fail(call, CALL_BROKEN, "malformed FastCGI: a record of type %u",
                  (unsigned)record->type);
    else if (!fcgi_take(&self->in, record, record->type == FCGI_STDOUT ? &call->out : &call->err))
        call_fail(call, CALL_BROKEN, "%s", strerror(ENOMEM));
}

/* The worker has retired or was restarted, most likely before it saw the request. */
static void send_again(struct fastcgi *self)
{
    stream_close(&self->stream);
    buffer_clear(&self->out);
    self->kept = self->body_sent = false;
    if (!put_head(self, true))
        call_fail(&self->call, CALL_BROKEN, "%s", strerror(ENOMEM));
}

static void await_pick_up(struct fastcgi *self)
{
    struct call *call = &self->call;
    const int64_t now_ms = clock_steady_ms();

    if (self->stream.received == 0 && now_ms < call->pump_at_ms)
        return;
    call->pump_at_ms = 0;
    if (self->stream.received > 0 ||
        compat_peer_progress(self->stream.fd, self->endpoint->port != 0) == PEER_CAUGHT_UP)
        return;
    pools_free_worker(self->handlers, self->endpoint, &self->lease);
    self->pick_up_ms = min64(2 * self->pick_up_ms, SECOND_MS);
    call->pump_at_ms = now_ms + self->pick_up_ms;
}

static void read_answer(struct fastcgi *self)
{
    struct call *call = &self->call;
    const struct stream *stream = &self->stream;
    struct fcgi_record record;
    enum parse found = PARSE_MORE;

    while (call->state == CALL_RUNNING && (found = fcgi_peek(&self->in, &record)) == PARSE_DONE)
        read_record(self, &record);
    if (found == PARSE_BAD)
        call_fail(call, CALL_BROKEN, "%s does not speak FastCGI version 1", self->endpoint->text);
    else if (stream->ended && stream->received == 0 && self->kept && !self->had_body &&
             !self->abandoned)
        send_again(self);
    else if (stream->ended)
        call_fail(call, CALL_BROKEN, "it closed the connection %s%s%s",
                  buffer_empty(&self->in) ? "before END_REQUEST" : "in the middle of a record",
                  stream->read_error ? ": " : "",
                  stream->read_error ? strerror(stream->read_error) : "");
}

static void pump(struct call *call)
{
    struct fastcgi *self = (struct fastcgi *)call;
    struct stream *stream = &self->stream;

    if (stream->open && stream->sent > 0)
        read_answer(self);
    if (call->state == CALL_RUNNING)
        send_request(self);
    call->queued = !self->lease.granted;
    if (stream->open && stream->write_error == ENOMEM)
        call_fail(call, CALL_BROKEN, "%s", strerror(ENOMEM));
    if (stream->open && call->pump_at_ms != 0)
        await_pick_up(self);
    if (stream->open && stream->sent > 0) {
        stream_want_input(stream, !buffer_full(&call->out) && !buffer_full(&call->err));
        call->moved = stream->sent + stream->received;
        call->waiting_for = NULL;
    }
}

void call_hurry(struct call *call)
{
    lease_hurry(&((struct fastcgi *)call)->lease);
}

static void abandon(struct call *call)
{
    struct fastcgi *self = (struct fastcgi *)call;

    self->abandoned = true;
    if (!self->stream.open || self->stream.sent == 0) {
        call_fail(call, CALL_BROKEN, "it was never sent");
    } else if (!call->body_ended) {
        /* With no closing record, the handler can tell that the body is not whole. */
        self->body_cut = true;
        buffer_clear(&self->out);
        shutdown(self->stream.fd, SHUT_WR);
    }
}

static void release(struct call *call)
{
    struct fastcgi *self = (struct fastcgi *)call;

    if (self->reusable)
        lease_offer(&self->lease, &self->stream);
    stream_close(&self->stream);
    lease_end(&self->lease);
    buffer_clear(&self->in);
    buffer_clear(&self->out);
}

const struct call_ops fastcgi_call = {sizeof(struct fastcgi), start, pump, abandon, release};
