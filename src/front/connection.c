#include "config.h"

#include "front/connection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/recycle.h"
#include "front/protocol.h"

#define KEPT_MS (10 * MINUTE_MS)
#define ARRIVAL_MS (30 * SECOND_MS) /* for a request's variables */
#define SHED_AFTER_MS SECOND_MS
#define CHECK_PEER_MS SECOND_MS  /* while its input is held back, so that no read would tell */
#define ACKNOWLEDGE_MS SECOND_MS /* mod_stintd takes two seconds of silence for a failure */

enum state {
    AWAITING,  /* a BEGIN_REQUEST */
    RECEIVING, /* its variables */
    SERVING,
    CLOSING,   /* once the output has gone */
    LINGERING, /* half-closed; a full close now would make the web server lose our answer */
    CLOSED
};

struct connection {
    struct front front;
    struct list in_all;
    struct connections *all;
    struct task task;
    struct stream stream;
    struct buffer in, out;
    struct buffer content; /* the variables so far; then the body not yet taken */
    enum state state;
    int64_t since_ms; /* in this state */
    int64_t stalled_since_ms, ended_at_ms;
    uint64_t sent_before;
    bool has_served;

    uint16_t id;
    bool keep, vars_too_large, errors_written;
    bool body_ended;
    int64_t body_due; /* bytes announced and not yet here */
    struct request *request;
    int64_t acknowledged_ms;
    bool reporting; /* mod_stintd has its verdict, and the body is its report */
};

static void enter(struct connection *connection, enum state state)
{
    struct connections *all = connection->all;

    connection->state = state;
    connection->since_ms = clock_steady_ms();
    list_remove(&connection->in_all);
    list_append(state == SERVING ? &all->serving : &all->resting, &connection->in_all);
    task_wake(&connection->task);
}

static void abandon_request(struct connection *connection)
{
    if (connection->request != NULL)
        request_abandon(connection->request);
    connection->request = NULL;
}

static void drop(struct connection *connection, const char *format, ...) PRINTF_LIKE(2, 3);

static void drop(struct connection *connection, const char *format, ...)
{
    char cause[256];
    FORMAT_INTO(cause, format);
    log_fault("event=connection_error cause=\"%s\"", cause);
    abandon_request(connection);
    enter(connection, CLOSED);
}

static void check_memory(struct connection *connection, bool enough)
{
    if (!enough)
        drop(connection, "%s", strerror(ENOMEM));
}

static void end_request(struct connection *connection, uint8_t protocol_status)
{
    /* With a body still on its way, web servers lose track of where the next request starts. */
    const bool reusable = connection->keep && !connection->all->closing &&
                          (connection->body_ended || connection->body_due == 0);

    buffer_clear(&connection->content);
    connection->has_served = true;
    enter(connection, reusable ? AWAITING : CLOSING);
    if (!connection->reporting)
        check_memory(connection, fcgi_put_end(&connection->out, connection->id, protocol_status));
}

static enum body_state read_body(struct front *front, struct buffer *to)
{
    struct connection *connection = (struct connection *)front;

    if (buffer_full(&connection->content))
        task_wake(&connection->task);
    check_memory(connection, buffer_move_all(&connection->content, to));
    return connection->body_ended ? BODY_ENDED : BODY_MORE;
}

static void write_answer(struct front *front, enum channel channel, struct buffer *data)
{
    struct connection *connection = (struct connection *)front;
    const uint8_t type = channel == CHANNEL_ANSWER ? FCGI_STDOUT : FCGI_STDERR;

    if (buffer_full(&connection->out))
        return;
    connection->errors_written |= channel == CHANNEL_ERRORS;
    check_memory(connection, fcgi_put_stream(&connection->out, type, connection->id, data));
    task_wake(&connection->task);
}

static void await_report(struct front *front, struct buffer *verdict)
{
    struct connection *connection = (struct connection *)front;
    struct buffer *out = &connection->out;

    connection->reporting = true;
    check_memory(connection, fcgi_put_stream(out, FCGI_STDOUT, connection->id, verdict) &&
                                 fcgi_put_end(out, connection->id, FCGI_REQUEST_COMPLETE));
    task_wake(&connection->task);
}

static void finish(struct front *front, bool whole)
{
    struct connection *connection = (struct connection *)front;
    struct buffer *out = &connection->out;

    connection->request = NULL;
    if (!whole)
        enter(connection, CLOSING);
    else if (connection->reporting || ((!connection->errors_written ||
                                        fcgi_put(out, FCGI_STDERR, connection->id, NULL, 0)) &&
                                       fcgi_put(out, FCGI_STDOUT, connection->id, NULL, 0)))
        end_request(connection, FCGI_REQUEST_COMPLETE);
    else
        check_memory(connection, false);
}

static void read_begin(struct connection *connection, const struct fcgi_record *record)
{
    uint8_t body[FCGI_BODY_LEN];

    if (!fcgi_take_body(&connection->in, record, body)) {
        drop(connection, "malformed FastCGI: BEGIN_REQUEST has %zu bytes, not 8", record->length);
    } else if (connection->state != AWAITING && record->id == connection->id) {
        drop(connection, "malformed FastCGI: BEGIN_REQUEST for a request that is still arriving");
    } else if (connection->state != AWAITING) {
        check_memory(connection, fcgi_put_end(&connection->out, record->id, FCGI_CANT_MPX_CONN));
    } else {
        connection->id = record->id;
        connection->keep = body[2] & FCGI_KEEP_CONN;
        connection->vars_too_large = connection->errors_written = connection->body_ended = false;
        connection->reporting = false;
        connection->body_due = LENGTH_UNKNOWN;
        enter(connection, RECEIVING);
        if (!protocol_read_question(body, &connection->front.question))
            end_request(connection, FCGI_UNKNOWN_ROLE);
    }
}

/* After a freeze, Apache may have answered 503 long ago. That must not reach an invoice, so with
 * usage records it is worth a system call. The module sends nothing while it awaits a verdict. */
static bool module_gave_up(const struct connection *connection)
{
    char byte = 0;

    return connection->front.question.from_module &&
           gateway_conf(connection->all->gateway)->usage &&
           recv(connection->stream.fd, &byte, 1, MSG_PEEK) == 0;
}

static void start_request(struct connection *connection)
{
    struct vars vars;

    memset(&vars, 0, sizeof vars);
    if (!vars_add_fcgi(&vars, buffer_bytes(&connection->content))) {
        drop(connection, "malformed FastCGI: a name or value in PARAMS is longer than the stream");
    } else if (!protocol_accepts_asker(&connection->front.question, &vars)) {
        end_request(connection, FCGI_UNKNOWN_ROLE);
    } else if (module_gave_up(connection)) {
        enter(connection, CLOSED);
    } else {
        if (connection->front.question.from_module)
            connection->body_due = 0;
        else if (!connection->vars_too_large)
            connection->body_due = vars_announce_body(&vars) ? vars_content_length(&vars) : 0;
        enter(connection, SERVING);
        connection->acknowledged_ms = connection->since_ms;
        connection->request = request_start(connection->all->gateway, &connection->front,
                                            connection->vars_too_large ? NULL : &vars);
        check_memory(connection, connection->request != NULL);
    }
    buffer_clear(&connection->content);
    arena_free(&vars.arena);
}

static void read_params(struct connection *connection, const struct fcgi_record *record)
{
    check_memory(connection, fcgi_take(&connection->in, record, &connection->content));
    connection->vars_too_large |= buffer_length(&connection->content) > VARS_MAX_SIZE;
    if (connection->vars_too_large)
        buffer_clear(&connection->content);
    if (record->length == 0 && connection->state == RECEIVING)
        start_request(connection);
}

static void read_stdin(struct connection *connection, const struct fcgi_record *record)
{
    connection->body_ended = record->length == 0;
    connection->body_due -= (int64_t)record->length;
    request_wake(connection->request);
    check_memory(connection, fcgi_take(&connection->in, record, &connection->content));
}

static void read_record(struct connection *connection, const struct fcgi_record *record)
{
    const bool ours = connection->state != AWAITING && record->id == connection->id;

    if (record->id == FCGI_NULL_REQUEST_ID) {
        check_memory(connection,
                     protocol_manage(&connection->in, record, &connection->out,
                                     gateway_conf(connection->all->gateway)->max_requests));
    } else if (record->type == FCGI_BEGIN_REQUEST) {
        read_begin(connection, record);
    } else if (!ours) {
        /* The protocol says to ignore these; most often it is the late end of an empty body. */
        if (!connection->has_served && connection->state == AWAITING)
            log_fault("event=connection_error cause=\"malformed FastCGI: a record of type %u "
                      "before any BEGIN_REQUEST\"",
                      (unsigned)record->type);
        fcgi_take(&connection->in, record, NULL);
    } else if (record->type == FCGI_ABORT_REQUEST) {
        fcgi_take(&connection->in, record, NULL);
        abandon_request(connection);
        end_request(connection, FCGI_REQUEST_COMPLETE);
    } else if (record->type == FCGI_PARAMS && connection->state == RECEIVING) {
        read_params(connection, record);
    } else if (record->type == FCGI_STDIN && connection->state == SERVING &&
               !connection->body_ended) {
        read_stdin(connection, record);
    } else {
        drop(connection, "malformed FastCGI: an unexpected record of type %u %s",
             (unsigned)record->type,
             connection->state == RECEIVING ? "before the end of PARAMS" : "after PARAMS");
    }
}

/* Reads the records that can be acted on. Returns whether it stopped for lack of input. */
static bool read_records(struct connection *connection)
{
    struct fcgi_record record;

    while (connection->state <= SERVING) {
        const enum parse found = fcgi_peek(&connection->in, &record);
        if (found == PARSE_MORE)
            return true;
        if (found == PARSE_BAD) {
            drop(connection, "the peer does not speak FastCGI version 1 (is it sending HTTP?)");
            break;
        }
        const bool serving = connection->state == SERVING;
        const bool is_body = record.type == FCGI_STDIN;
        const bool next_request = record.type == FCGI_BEGIN_REQUEST && record.id == connection->id;
        if (is_body ? serving && buffer_full(&connection->content)
                    : (buffer_full(&connection->out) && record.type != FCGI_ABORT_REQUEST) ||
                          (serving && connection->body_ended && next_request))
            break;
        read_record(connection, &record);
    }
    return false;
}

/* The web server will send no more, and all that it sent has been read. */
static void handle_end_of_input(struct connection *connection, int64_t now_ms)
{
    const bool mid_record = !buffer_empty(&connection->in);

    if (connection->state == AWAITING && !mid_record) {
        connection->body_ended = true;
        enter(connection, CLOSING);
    } else if (connection->state == SERVING && connection->reporting) {
        /* A worker has died. What it did report still counts. */
        connection->body_ended = true;
        request_wake(connection->request);
    } else if (connection->state != SERVING ||
               (!connection->body_ended && connection->front.question.kind == QUESTION_FORWARD)) {
        drop(connection, "the web server closed the connection %s%s",
             connection->state == SERVING ? "before the end of the request's body"
                                          : "before the end of the request's variables",
             mid_record ? ", in the middle of a record" : "");
    } else if (protocol_hung_up(connection->stream.fd, &connection->ended_at_ms, now_ms)) {
        abandon_request(connection);
        enter(connection, CLOSED);
    }
}

static void write_output(struct connection *connection, int64_t now_ms)
{
    struct stream *stream = &connection->stream;

    stream_flush(stream);
    const bool progress = stream->sent != connection->sent_before;
    connection->sent_before = stream->sent;
    if (progress && connection->request != NULL)
        request_wake(connection->request);
    if (progress)
        connection->ended_at_ms = 0;
    if (progress || buffer_empty(&connection->out) || connection->stalled_since_ms == 0)
        connection->stalled_since_ms = buffer_empty(&connection->out) ? 0 : now_ms;

    if (stream->write_error != 0) {
        abandon_request(connection);
        enter(connection, CLOSED);
    } else if (connection->state == CLOSING && buffer_empty(&connection->out)) {
        if (!connection->body_ended)
            shutdown(stream->fd, SHUT_WR);
        enter(connection, connection->body_ended ? CLOSED : LINGERING);
    }
}

static int64_t deadline_of(const struct connection *connection)
{
    const bool closing = connection->all->closing;
    const int64_t since_ms = connection->since_ms;

    if (connection->stalled_since_ms != 0)
        return connection->stalled_since_ms + PROTOCOL_STALL_MS;
    if (connection->state == AWAITING && connection->has_served)
        return since_ms + (closing ? 0 : KEPT_MS);
    if (connection->state == LINGERING)
        return since_ms + (closing ? SECOND_MS : PROTOCOL_LINGER_MS);
    if (connection->state <= RECEIVING)
        return since_ms + (closing ? SECOND_MS : ARRIVAL_MS);
    return connection->ended_at_ms != 0 ? connection->ended_at_ms + PROTOCOL_HALF_CLOSE_MS
                                        : INT64_MAX;
}

static void time_out(struct connection *connection)
{
    if (connection->stalled_since_ms != 0)
        drop(connection, "the web server has taken none of the answer for 5 minutes");
    else if (connection->state == RECEIVING ||
             (connection->state == AWAITING && !buffer_empty(&connection->in)))
        drop(connection, "the request's variables did not arrive in time");
    else if (connection->state != SERVING)
        enter(connection, CLOSED);
}

/* Tells mod_stintd that its request is queued, and the daemon alive. Returns when to do so next. */
static int64_t acknowledge(struct connection *connection, int64_t now_ms)
{
    if (connection->state != SERVING || !connection->front.question.from_module ||
        connection->reporting)
        return INT64_MAX;
    if (now_ms >= connection->acknowledged_ms + ACKNOWLEDGE_MS) {
        connection->acknowledged_ms = now_ms;
        check_memory(connection, fcgi_put(&connection->out, FCGI_STDERR, connection->id, NULL, 0));
    }
    return connection->acknowledged_ms + ACKNOWLEDGE_MS;
}

static void connection_free(struct connection *connection)
{
    abandon_request(connection);
    stream_close(&connection->stream);
    task_cancel(&connection->task);
    buffer_clear(&connection->in);
    buffer_clear(&connection->out);
    buffer_clear(&connection->content);
    list_remove(&connection->in_all);
    connection->all->count--;
    recycle_give(connection, sizeof *connection);
}

static void run(void *context)
{
    struct connection *connection = context;
    struct stream *stream = &connection->stream;
    const int64_t now_ms = clock_steady_ms();

    if (connection->state != CLOSED)
        write_output(connection, now_ms);
    const bool starved = read_records(connection);
    if (connection->state > SERVING)
        buffer_clear(&connection->in);
    else if (starved && stream->ended)
        handle_end_of_input(connection, now_ms);
    else if (!starved && connection->state == SERVING && protocol_closed(stream->fd))
        drop(connection, "the web server closed the connection before its request was read");

    const int64_t acknowledge_ms = acknowledge(connection, now_ms);
    if (connection->state != CLOSED && !buffer_empty(&connection->out)) {
        const uint64_t sent = stream->sent;
        write_output(connection, now_ms);
        /* Records may be waiting for the room that this has made. */
        if (stream->sent != sent && !starved)
            task_wake(&connection->task);
    }

    if (connection->state == LINGERING && stream->ended)
        enter(connection, CLOSED);
    else if (connection->state != CLOSED && now_ms >= deadline_of(connection))
        time_out(connection);
    if (connection->state == CLOSED) {
        connection_free(connection);
        return;
    }
    const bool reading = starved || connection->state > SERVING;
    const int64_t wake_ms =
        min64(deadline_of(connection),
              reading ? acknowledge_ms : min64(acknowledge_ms, now_ms + CHECK_PEER_MS));
    stream_want_input(stream, reading);
    if (wake_ms != INT64_MAX)
        task_wake_at(&connection->task, wake_ms);
}

void connections_init(struct connections *all, struct event_base *loop, struct gateway *gateway)
{
    *all = (struct connections){.loop = loop, .gateway = gateway};
    list_init(&all->resting);
    list_init(&all->serving);
}

void connections_add(struct connections *all, int fd)
{
    struct connection *connection = recycle_calloc(sizeof *connection);

    if (connection == NULL) {
        log_fault("event=connection_error cause=\"%s\"", strerror(ENOMEM));
        close(fd);
        return;
    }
    connection->front = (struct front){.read_body = read_body,
                                       .write_answer = write_answer,
                                       .finish = finish,
                                       .await_report = await_report};
    connection->all = all;
    all->count++;
    list_init(&connection->in_all);
    task_init(&connection->task, all->loop, run, connection);
    stream_open(&connection->stream, fd, &connection->task, &connection->in, &connection->out);
    enter(connection, AWAITING);
}

static struct connection *connection_at(struct list *member)
{
    return CONTAINER_OF(member, struct connection, in_all);
}

bool connections_shed(struct connections *all)
{
    struct connection *victim = NULL;

    /* One whose answer is still unread goes only if no other can. */
    LIST_EACH (at, &all->resting) {
        struct connection *connection = connection_at(at);
        if (connection->since_ms > clock_steady_ms() - SHED_AFTER_MS)
            break;
        if (victim == NULL || buffer_empty(&connection->out))
            victim = connection;
        if (buffer_empty(&victim->out))
            break;
    }
    if (victim != NULL)
        connection_free(victim);
    return victim != NULL;
}

void connections_wind_down(struct connections *all)
{
    all->closing = true;
    LIST_EACH (at, &all->resting)
        task_wake(&connection_at(at)->task);
}

void connections_free(struct connections *all)
{
    LIST_EACH (at, &all->resting)
        connection_free(connection_at(at));
    LIST_EACH (at, &all->serving)
        connection_free(connection_at(at));
}
