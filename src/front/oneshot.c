#include "config.h"

#include "front/oneshot.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "base/log.h"
#include "front/owner_conf.h"
#include "front/protocol.h"
#include "front/reload.h"

#define CONFIG_VARIABLE "STINTD_CONFIG"
#define READ_WITHIN_MS MINUTE_MS
#define CHILD_CHECK_MS 10

struct oneshot {
    struct front front;
    struct event_base *loop;
    struct gateway *gateway;
    char *conf_path;
    struct change_watch changes;
    const char *program_path;
    struct stamp program;
    struct event signals[2];
    bool stopping;

    struct exchange *exchange;
    struct request *request; /* NULL once it is finished or abandoned */
    bool whole;
    struct event peer_watch;
    int64_t peer_ended_at_ms;
};

static void interrupt(int signal_number)
{
    (void)signal_number;
}

/* It repeats, because libfcgi carries on after a write that was only cut short. */
void oneshot_alarm(int64_t ms)
{
    const struct itimerval timer = {{0, ms > 0 ? 100000 : 0}, {(time_t)(ms / SECOND_MS), 0}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void abandon(struct oneshot *oneshot)
{
    if (oneshot->request != NULL)
        request_abandon(oneshot->request);
    oneshot->request = NULL;
}

static void on_peer_event(evutil_socket_t fd, short what, void *context)
{
    static const struct timeval moment = {0, PROTOCOL_HALF_CLOSE_MS * 1000L};
    struct oneshot *oneshot = context;
    char byte = 0;

    if ((what & EV_READ) && recv(fd, &byte, 1, MSG_PEEK) > 0)
        return;
    if (protocol_hung_up(oneshot->exchange->peer, &oneshot->peer_ended_at_ms, clock_steady_ms())) {
        abandon(oneshot);
        return;
    }
    evtimer_assign(&oneshot->peer_watch, oneshot->loop, on_peer_event, oneshot);
    event_add(&oneshot->peer_watch, &moment);
}

static enum body_state read_body(struct front *front, struct buffer *to)
{
    struct oneshot *oneshot = (struct oneshot *)front;
    char bytes[STREAM_CHUNK];

    oneshot_alarm(READ_WITHIN_MS);
    const ssize_t count = oneshot->exchange->read(oneshot->exchange, bytes, sizeof bytes);
    oneshot_alarm(0);
    if (count < 0 || !buffer_add(to, bytes, (size_t)count)) {
        log_fault("event=connection_error cause=\"the request's body was cut off, malformed or "
                  "too slow\"");
        abandon(oneshot);
    } else if (count == 0 && oneshot->exchange->peer >= 0) {
        event_add(&oneshot->peer_watch, NULL);
    }
    return count == 0 ? BODY_ENDED : BODY_MORE;
}

static void write_answer(struct front *front, enum channel channel, struct buffer *data)
{
    struct oneshot *oneshot = (struct oneshot *)front;
    const char *bytes = buffer_bytes(data).text;

    oneshot_alarm(PROTOCOL_STALL_MS);
    if (!oneshot->exchange->write(oneshot->exchange, channel, bytes, buffer_length(data)))
        abandon(oneshot);
    oneshot_alarm(0);
    buffer_clear(data);
    oneshot->peer_ended_at_ms = 0;
}

static void finish(struct front *front, bool whole)
{
    struct oneshot *oneshot = (struct oneshot *)front;

    oneshot->request = NULL;
    oneshot->whole = whole;
}

/* To a plain CGI process, the signal means that the client has gone. */
static void on_stop_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct oneshot *oneshot = context;

    (void)signal_number;
    (void)what;
    if (oneshot->stopping || (oneshot->exchange != NULL && oneshot->exchange->peer < 0))
        abandon(oneshot);
    oneshot->stopping = true;
}

struct oneshot *oneshot_new(const char *program)
{
    static const int stop_signals[] = {SIGTERM, SIGUSR1};
    struct oneshot *oneshot = calloc(1, sizeof *oneshot);
    struct sigaction action;
    bool obeys = true;

    if (oneshot == NULL || (oneshot->loop = task_loop_new()) == NULL) {
        log_error("event=fatal cause=\"cannot set up the event loop\"");
        free(oneshot);
        return NULL;
    }
    oneshot->front = (struct front){
        .read_body = read_body, .write_answer = write_answer, .finish = finish, .blocks = true};
    oneshot->program_path = program;
    oneshot->program = stamp_of(program);
    memset(&action, 0, sizeof action);
    action.sa_handler = interrupt;
    sigaction(SIGALRM, &action, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        evsignal_assign(&oneshot->signals[i], oneshot->loop, stop_signals[i], on_stop_signal,
                        oneshot);
        obeys &= event_add(&oneshot->signals[i], NULL) == 0;
    }
    if (obeys)
        return oneshot;
    log_error("event=fatal cause=\"cannot watch for signals\"");
    oneshot_free(oneshot);
    return NULL;
}

static void close_gateway(struct oneshot *oneshot)
{
    static const struct timeval moment = {0, CHILD_CHECK_MS * 1000L};

    if (oneshot->gateway != NULL)
        gateway_settle(oneshot->gateway);
    const int64_t deadline_ms = clock_steady_ms() + 2 * SECOND_MS;
    while (oneshot->gateway != NULL && !gateway_idle(oneshot->gateway) &&
           clock_steady_ms() < deadline_ms) {
        event_base_loopexit(oneshot->loop, &moment);
        event_base_loop(oneshot->loop, EVLOOP_ONCE);
    }
    gateway_free(oneshot->gateway);
    oneshot->gateway = NULL;
    free(oneshot->conf_path);
    oneshot->conf_path = NULL;
}

void oneshot_free(struct oneshot *oneshot)
{
    close_gateway(oneshot);
    for (size_t i = 0; i < COUNT_OF(oneshot->signals); i++)
        event_del(&oneshot->signals[i]);
    event_base_free(oneshot->loop);
    free(oneshot);
}

/* The process's own environment comes first; Apache's SetEnv arrives only with each request.
 * NULL if neither names a file. */
static const char *named_conf(const struct vars *vars)
{
    const char *path = getenv(CONFIG_VARIABLE);
    const struct var *named = vars_find_redirected(vars, CONFIG_VARIABLE);

    if (path != NULL && *path != '\0')
        return path;
    return named != NULL ? named->value.text : NULL;
}

static bool open_gateway(struct oneshot *oneshot, const char *path)
{
    struct report report;

    if (oneshot->gateway != NULL && text_equal(path, oneshot->conf_path)) {
        reload_if_changed(oneshot->gateway, &oneshot->changes);
        return true;
    }
    close_gateway(oneshot);
    memset(&report, 0, sizeof report);
    struct conf *conf = reload_read(path, CONF_FOR_ONESHOT, &report);
    report_log(&report, false);
    report_free(&report);
    if (conf == NULL)
        return false;
    reload_log(conf, "stderr");
    memset(&oneshot->changes, 0, sizeof oneshot->changes);
    oneshot->gateway = gateway_new(oneshot->loop, conf);
    oneshot->conf_path = strdup(path);
    conf_release(conf);
    return oneshot->gateway != NULL;
}

static bool is_direct_call(const struct oneshot *oneshot, const struct vars *vars)
{
    const char *script = vars_filled(vars, "SCRIPT_FILENAME");

    if (script == NULL || vars_from_action(vars))
        return false;
    const struct stamp stamp = stamp_of(script);
    return stamp.inode != 0 && stamp_equal(&stamp, &oneshot->program);
}

#define PLAIN_ANSWER(status, text)                                                                 \
    "Status: " status "\r\nContent-Type: text/plain\r\nCache-Control: no-store\r\n\r\n" text "\n"

/* Opens the gateway for this request. Returns NULL, or the answer to give in its place. */
static const char *prepare(struct oneshot *oneshot, struct vars *vars)
{
    static const char cannot_start[] =
        PLAIN_ANSWER("500 Internal Server Error",
                     "The gateway cannot start. The web server's error log says why.");
    const char *problem = NULL;
    const char *named = named_conf(vars);
    const char *own = named == NULL ? owner_conf_find(oneshot->program_path, vars, &problem) : NULL;

    if (problem != NULL) {
        log_error("event=config_unsafe file=%s cause=\"%s\"", own, problem);
        return cannot_start;
    }
    if (!open_gateway(oneshot, named != NULL ? named : own != NULL ? own : CONF_DEFAULT_PATH)) {
        if (named == NULL && own == NULL && stamp_of(CONF_DEFAULT_PATH).inode == 0)
            log_error("event=config_missing cause=\"set " CONFIG_VARIABLE
                      "; on shared hosting, put " OWNER_CONF_NAME
                      " in a folder above this program\"");
        return cannot_start;
    }
    if (!is_direct_call(oneshot, vars))
        return NULL;
    /* A customer cannot make the web server hide this URL, which goes round the pages' passwords.
     */
    if (own != NULL)
        return PLAIN_ANSWER("403 Forbidden", "This program is not to be called by its own URL.");
    /* This program is the script, and PATH_TRANSLATED is whatever the client appended. No handler
     * may run either. */
    vars_remove(vars, "SCRIPT_FILENAME");
    vars_remove(vars, "PATH_TRANSLATED");
    return NULL;
}

static bool answer_plainly(struct exchange *exchange, const char *answer)
{
    oneshot_alarm(PROTOCOL_STALL_MS);
    const bool written = exchange->write(exchange, CHANNEL_ANSWER, answer, strlen(answer));
    oneshot_alarm(0);
    return written;
}

bool oneshot_serve(struct oneshot *oneshot, struct exchange *exchange)
{
    struct vars vars;

    memset(&vars, 0, sizeof vars);
    const bool fits = vars_add_environment(&vars, exchange->variables);
    const char *instead = prepare(oneshot, &vars);
    if (instead != NULL) {
        vars_free(&vars);
        return answer_plainly(exchange, instead);
    }
    vars_remove(&vars, "FCGI_ROLE");
    vars_remove(&vars, CONFIG_VARIABLE);
    vars_remove(&vars, "REDIRECT_" CONFIG_VARIABLE);

    oneshot->exchange = exchange;
    oneshot->whole = false;
    oneshot->peer_ended_at_ms = 0;
    event_assign(&oneshot->peer_watch, oneshot->loop, exchange->peer, EV_READ, on_peer_event,
                 oneshot);
    oneshot->request = request_start(oneshot->gateway, &oneshot->front, fits ? &vars : NULL);
    vars_free(&vars);
    while (oneshot->request != NULL)
        event_base_loop(oneshot->loop, EVLOOP_ONCE);
    event_del(&oneshot->peer_watch);
    oneshot->exchange = NULL;
    return oneshot->whole;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    *(bool *)context = true;
}

bool oneshot_await(struct oneshot *oneshot, int fd)
{
    struct event watch;
    bool readable = false;

    event_assign(&watch, oneshot->loop, fd, EV_READ, on_readable, &readable);
    if (event_add(&watch, NULL) != 0) {
        log_error("event=fatal cause=\"cannot watch for connections\"");
        return false;
    }
    while (!readable && !oneshot->stopping)
        event_base_loop(oneshot->loop, EVLOOP_ONCE);
    event_del(&watch);
    return !oneshot->stopping;
}
