#include "config.h"

#include "store/redis/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <hiredis/async.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/tls.h"
#include "base/util.h"
#include "store/redis/attach.h"
#include "store/redis/lookup.h"

/* Opening may outlast the call that asked for it, or a distant server could never be reached. */
#define OPENING_MS SECOND_MS
/* Redis runs all that it has read before it replies. With this weight unanswered, which is some
 * 10 ms of work, further calls wait here. */
#define WEIGHT_IN_FLIGHT 4096
#define NEVER INT64_MAX

enum state { CLOSED, CONNECTING, LOGGING_IN, READY };

struct connection {
    struct task task;
    struct endpoint endpoint;
    const struct login *login;
    struct lookup *lookup;
    bool looked_up; /* for the calls now waiting */
    size_t address, addresses_tried;

    enum state state;
    redisAsyncContext *context;
    struct attachment attachment;
    int greetings; /* replies to AUTH, SELECT, ROLE or PING still to come */
    int64_t open_by_ms;
    char trouble[200]; /* why the connection must go; empty if it need not */

    struct list unsent, sent;
    int64_t sent_weight;
    int64_t heard_ms; /* when the server's present silence began */
    int64_t alarm_ms; /* when to look at the deadlines */
    bool excused;     /* a late alarm has restarted this silence once already */
};

void connection_drop(struct connection *connection, const char *cause)
{
    if (connection->trouble[0] == '\0')
        snprintf(connection->trouble, sizeof connection->trouble, "%s",
                 *cause ? cause : "connection closed");
    task_wake(&connection->task);
}

static struct connection_call *call_at(struct list *member)
{
    return CONTAINER_OF(member, struct connection_call, in_connection);
}

static void fail_all(struct list *calls, const char *cause)
{
    struct list failed;

    /* A `done` may make new calls, which must not fail with these. */
    list_init(&failed);
    while (!list_empty(calls))
        list_append(&failed, list_shift(calls));
    while (!list_empty(&failed)) {
        struct connection_call *call = call_at(list_shift(&failed));
        buffer_clear(&call->command);
        call->done(call, NULL, cause);
    }
}

static void drop_for_error(struct connection *connection, const redisAsyncContext *context)
{
    const char *tls_cause =
        connection->login->tls != NULL ? tls_failure(connection->login->tls) : NULL;

    connection_drop(connection, tls_cause != NULL ? tls_cause : context->c.errstr);
}

/* hiredis frees its context after this, whatever we do. */
static void on_disconnect(const redisAsyncContext *context, int status)
{
    struct connection *connection = context->data;

    (void)status;
    if (connection != NULL) {
        connection->context = NULL;
        drop_for_error(connection, context);
    }
}

static void on_connect(const redisAsyncContext *context, int status)
{
    struct connection *connection = context->data;

    if (status != REDIS_OK) {
        on_disconnect(context, status);
    } else if (connection != NULL) {
        connection->state = connection->greetings > 0 ? LOGGING_IN : READY;
        connection->addresses_tried = 0;
        connection->heard_ms = clock_steady_ms();
        task_wake(&connection->task);
    }
}

static bool expects_replies(const struct connection *connection)
{
    return connection->greetings > 0 || !list_empty(&connection->sent);
}

/* hiredis aborts on a reply that no command waits for. With its reader in error, it closes the
 * connection instead. */
static void bar_replies(struct connection *connection, bool barred)
{
    static const char cause[] = "it says more than it was asked; is it Redis?";
    redisReader *reader = connection->context->c.reader;

    reader->err = barred ? REDIS_ERR_PROTOCOL : 0;
    memcpy(reader->errstr, cause, sizeof cause);
}

static void after_reply(struct connection *connection)
{
    const redisReader *reader = connection->context->c.reader;

    connection->heard_ms = clock_steady_ms();
    connection->excused = false;
    /* hiredis reads on before our task runs. If bytes are left over, it must fail on them now. */
    if (!expects_replies(connection))
        bar_replies(connection, reader->pos < reader->len);
    if (!expects_replies(connection) || !list_empty(&connection->unsent))
        task_wake(&connection->task);
}

static void on_greeting(redisAsyncContext *context, void *answer, void *errors_pass)
{
    struct connection *connection = context->data;
    const redisReply *reply = answer;

    if (connection == NULL || reply == NULL)
        return;
    if (reply->type == REDIS_REPLY_ERROR && errors_pass == NULL) {
        /* A server that lacks the command quotes its arguments, and so the password. */
        char *quotation = strstr(reply->str, ", with args");
        if (quotation != NULL)
            *quotation = '\0';
        connection_drop(connection, reply->str);
    } else if (reply->type == REDIS_REPLY_ARRAY && reply->elements > 0 &&
               text_equal(reply->element[0]->str, "slave")) {
        connection_drop(connection,
                        "its ROLE is replica, so it is READONLY or loses what it is given");
    }
    if (--connection->greetings == 0 && connection->trouble[0] == '\0')
        connection->state = READY;
    after_reply(connection);
}

static void on_reply(redisAsyncContext *context, void *reply, void *unused)
{
    struct connection *connection = context->data;

    (void)unused;
    if (connection != NULL && reply != NULL) {
        struct connection_call *call = call_at(list_shift(&connection->sent));
        connection->sent_weight -= call->weight;
        after_reply(connection);
        call->done(call, reply, NULL);
    }
}

static bool greet(struct connection *connection)
{
    const struct login *login = connection->login;
    const char *auth[] = {"AUTH", login->username, login->password};
    char database[24];
    const char *select[] = {"SELECT", database};
    int status = REDIS_OK;

    snprintf(database, sizeof database, "%" PRId64, login->database);
    connection->greetings = (login->password != NULL) + (login->database != 0);
    if (login->username == NULL)
        auth[1] = login->password;
    if (login->password != NULL)
        status = redisAsyncCommandArgv(connection->context, on_greeting, NULL,
                                       login->username != NULL ? 3 : 2, auth, NULL);
    if (login->database != 0 && status == REDIS_OK)
        status = redisAsyncCommandArgv(connection->context, on_greeting, NULL, 2, select, NULL);
    /* An error passes, since the ACL of version 0.1.0 has no ROLE. */
    if (login->master_only && status == REDIS_OK) {
        connection->greetings++;
        status = redisAsyncCommand(connection->context, on_greeting, connection, "ROLE");
    }
    /* A TLS handshake belongs to opening too, and only a reply shows that it is over. */
    if (login->tls != NULL && connection->greetings == 0) {
        connection->greetings = 1;
        status = redisAsyncCommand(connection->context, on_greeting, connection, "PING");
    }
    return status == REDIS_OK;
}

static void open_connection(struct connection *connection)
{
    const struct login *login = connection->login;
    redisAsyncContext *context = lookup_dial(&connection->endpoint, connection->address);

    connection->context = context;
    connection->state = CONNECTING;
    connection->open_by_ms =
        clock_steady_ms() + max64(OPENING_MS, call_at(connection->unsent.next)->timeout_ms);
    if (context == NULL || context->err != 0) {
        connection_drop(connection, context != NULL ? context->c.errstr : strerror(ENOMEM));
        return;
    }
    context->data = connection;
    fcntl(context->c.fd, F_SETFD, FD_CLOEXEC);
    attach(&connection->attachment, context, task_loop(&connection->task));
    if (login->tls != NULL &&
        !tls_start(login->tls, &context->c,
                   login->tls_name ? login->tls_name : connection->endpoint.host))
        drop_for_error(connection, context);
    else if (redisAsyncSetConnectCallback(context, on_connect) != REDIS_OK ||
             redisAsyncSetDisconnectCallback(context, on_disconnect) != REDIS_OK ||
             !greet(connection))
        connection_drop(connection, strerror(ENOMEM));
}

static void close_connection(struct connection *connection)
{
    if (connection->context != NULL) {
        connection->context->data = NULL;
        redisAsyncFree(connection->context);
    }
    connection->context = NULL;
    connection->sent_weight = 0;
    connection->state = CLOSED;
}

static void handle_trouble(struct connection *connection)
{
    char cause[sizeof connection->trouble];
    /* What was never sent gets a new connection, unless it is connecting that fails. */
    bool try_again = connection->state == READY || connection->state == CLOSED;

    memcpy(cause, connection->trouble, sizeof cause);
    connection->trouble[0] = '\0';
    if (connection->state == CONNECTING) {
        connection->address++;
        try_again = ++connection->addresses_tried < connection->endpoint.count;
    }
    close_connection(connection);
    lookup_start(&connection->lookup, &connection->endpoint, &connection->task);
    if (!try_again) {
        connection->addresses_tried = 0;
        while (!list_empty(&connection->unsent))
            list_append(&connection->sent, list_shift(&connection->unsent));
    }
    fail_all(&connection->sent, cause);
}

static int64_t deadline_of(const struct connection *connection, const struct connection_call *call)
{
    return min64(max64(connection->heard_ms, call->since_ms), call->since_ms + BACKLOG_MS) +
           call->timeout_ms;
}

/* The server has not had its chance if the alarm is late, or if its reply is waiting to be read. */
static void excuse_own_delay(struct connection *connection, int64_t now_ms)
{
    const int64_t late_ms = now_ms - connection->alarm_ms;
    char byte = 0;

    if (late_ms >= HELD_UP_MS && !connection->excused) {
        connection->excused = true;
        connection->heard_ms = now_ms;
        connection->open_by_ms += late_ms;
        LIST_EACH (at, &connection->sent)
            call_at(at)->since_ms += min64(late_ms, now_ms - call_at(at)->since_ms);
        LIST_EACH (at, &connection->unsent)
            call_at(at)->since_ms += min64(late_ms, now_ms - call_at(at)->since_ms);
    } else if (connection->context != NULL &&
               recv(connection->context->c.fd, &byte, 1, MSG_PEEK) > 0) {
        connection->heard_ms = now_ms;
    }
}

static void check_deadlines(struct connection *connection, int64_t now_ms)
{
    static const char silence[] = "no answer within the timeout";
    struct list late;

    excuse_own_delay(connection, now_ms);
    list_init(&late);
    connection->alarm_ms = NEVER;
    LIST_EACH (at, &connection->sent)
        connection->alarm_ms = min64(connection->alarm_ms, deadline_of(connection, call_at(at)));
    const bool timed_out = connection->alarm_ms <= now_ms;
    if (timed_out)
        connection_drop(connection, silence);
    LIST_EACH (at, &connection->unsent) {
        const int64_t deadline_ms = deadline_of(connection, call_at(at));
        if (timed_out || deadline_ms <= now_ms) {
            list_remove(at);
            list_append(&late, at);
        } else {
            connection->alarm_ms = min64(connection->alarm_ms, deadline_ms);
        }
    }
    if (timed_out || connection->alarm_ms == NEVER)
        connection->excused = false;
    fail_all(&late, connection->endpoint.count > 0 ? silence : "its name does not resolve");
}

static void await_address(struct connection *connection)
{
    if (!connection->looked_up)
        lookup_start(&connection->lookup, &connection->endpoint, &connection->task);
    connection->looked_up = connection->lookup != NULL;
    if (connection->lookup == NULL && connection->endpoint.count == 0)
        fail_all(&connection->unsent, "its name does not resolve");
}

static void send_calls(struct connection *connection)
{
    const bool was_idle = list_empty(&connection->sent);
    bool added = false;

    while (!list_empty(&connection->unsent) && connection->trouble[0] == '\0' &&
           connection->sent_weight < WEIGHT_IN_FLIGHT) {
        struct connection_call *call = call_at(list_shift(&connection->unsent));
        list_append(&connection->sent, &call->in_connection);
        connection->sent_weight += call->weight;
        if (buffer_empty(&call->command) ||
            redisAsyncFormattedCommand(connection->context, on_reply, NULL,
                                       buffer_bytes(&call->command).text,
                                       buffer_length(&call->command)) != 0)
            connection_drop(connection, strerror(ENOMEM));
        buffer_clear(&call->command);
        added = true;
    }
    bar_replies(connection, !expects_replies(connection));
    /* Written now, so that the timeout does not run while the loop has other work. */
    if (added && connection->trouble[0] == '\0')
        redisAsyncHandleWrite(connection->context);
    if (added && was_idle)
        connection->heard_ms = clock_steady_ms();
}

static bool opening(const struct connection *connection)
{
    return connection->state == CONNECTING || connection->state == LOGGING_IN;
}

static void run(void *context)
{
    struct connection *connection = context;
    const int64_t now_ms = clock_steady_ms();

    if (now_ms >= connection->alarm_ms)
        check_deadlines(connection, now_ms);
    if (opening(connection) && now_ms >= connection->open_by_ms)
        connection_drop(connection, "no answer while connecting");
    if (connection->trouble[0] != '\0')
        handle_trouble(connection);

    if (connection->state == READY)
        send_calls(connection);
    else if (connection->state == CLOSED && !list_empty(&connection->unsent) &&
             connection->endpoint.count > 0)
        open_connection(connection);
    else if (connection->state == CLOSED && !list_empty(&connection->unsent))
        await_address(connection);

    const int64_t next_ms =
        min64(connection->alarm_ms, opening(connection) ? connection->open_by_ms : NEVER);
    if (next_ms != NEVER)
        task_wake_at(&connection->task, next_ms);
}

/* hiredis's own formatter calls sprintf for each word, which costs more than all the rest of a
 * call. */
static bool format_command(struct buffer *to, size_t count, const char **words)
{
    bool added = buffer_add_text(to, "*") && buffer_add_number(to, (int64_t)count);

    for (size_t i = 0; added && i < count; i++) {
        const size_t length = strlen(words[i]);
        added = buffer_add_text(to, "\r\n$") && buffer_add_number(to, (int64_t)length) &&
                buffer_add_text(to, "\r\n") && buffer_add(to, words[i], length);
    }
    return added && buffer_add_text(to, "\r\n");
}

void connection_call(struct connection *connection, struct connection_call *call, size_t count,
                     const char **words)
{
    call->command = (struct buffer){NULL, 0, 0, 0};
    if (words == NULL || !format_command(&call->command, count, words))
        buffer_clear(&call->command);
    list_append(&connection->unsent, &call->in_connection);
    call->since_ms = clock_steady_ms();
    connection->alarm_ms = min64(connection->alarm_ms, call->since_ms + call->timeout_ms);
    task_wake(&connection->task);
}

struct connection *connection_new(struct event_base *loop, const struct endpoint *endpoint,
                                  const struct login *login)
{
    struct connection *connection = calloc(1, sizeof *connection);

    if (connection != NULL) {
        task_init(&connection->task, loop, run, connection);
        connection->endpoint = *endpoint;
        connection->login = login;
        connection->alarm_ms = NEVER;
        list_init(&connection->unsent);
        list_init(&connection->sent);
    }
    return connection;
}

void connection_free(struct connection *connection)
{
    if (connection == NULL)
        return;
    close_connection(connection);
    LIST_EACH (at, &connection->unsent)
        buffer_clear(&call_at(at)->command);
    lookup_disown(connection->lookup);
    task_cancel(&connection->task);
    free(connection);
}

const struct endpoint *connection_endpoint(const struct connection *connection)
{
    return &connection->endpoint;
}

bool connection_idle(const struct connection *connection)
{
    return list_empty(&connection->unsent) && list_empty(&connection->sent);
}
