#include "config.h"

#include "front/server.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "front/connection.h"
#include "front/control.h"
#include "front/reload.h"
#include "front/web_servers.h"

#define ACCEPTS_PER_TURN 64
#define PAUSE_MS 50
#define STOP_CHECK_MS 10
#define STOP_WITHIN_MS MINUTE_MS
/* Connections beyond max_requests: idle ones, and those still sending their variables. */
#define SPARE_CONNECTIONS 4096
/* Its connection, two spool files and a CGI's four pipes. */
#define DESCRIPTORS_PER_REQUEST 7

struct server {
    struct event_base *loop;
    struct gateway *gateway;
    struct listener listener;
    struct control control;
    struct connections connections;
    int64_t most_connections;
    struct event incoming;
    struct event signals[4];
    char *const *argv;
    struct reloader reloader;
    struct task task;
    int64_t stop_by_ms; /* 0 until it is told to stop */
};

static void pause_accepting(struct server *server, const char *cause)
{
    if (connections_shed(&server->connections)) {
        log_fault("event=overloaded cause=\"an idle connection gives way: %s\"", cause);
        return;
    }
    log_fault("event=overloaded cause=\"new connections must wait: %s\"", cause);
    event_del(&server->incoming);
    task_wake_at(&server->task, clock_steady_ms() + PAUSE_MS);
}

/* False when there is nothing more to do for now. */
static bool accept_one(struct server *server)
{
    if (server->connections.count >= server->most_connections) {
        pause_accepting(server, "too many are open");
        return false;
    }
    const int fd = compat_accept(server->listener.fd);
    if (fd < 0) {
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            pause_accepting(server, strerror(errno));
        return false;
    }
    if (server->listener.tcp && !web_servers_include_peer(fd)) {
        close(fd);
        return true;
    }
    if (server->listener.tcp)
        socket_no_delay(fd);
    connections_add(&server->connections, fd);
    return true;
}

static void on_incoming(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    for (int i = 0; i < ACCEPTS_PER_TURN && accept_one(context); i++)
        continue;
}

static void run(void *context)
{
    struct server *server = context;
    const int64_t now_ms = clock_steady_ms();

    if (server->stop_by_ms == 0 && event_add(&server->incoming, NULL) == 0)
        return;
    if (server->stop_by_ms == 0)
        task_wake_at(&server->task, now_ms + PAUSE_MS);
    else if (now_ms >= server->stop_by_ms ||
             (server->connections.count == 0 && gateway_idle(server->gateway)))
        event_base_loopbreak(server->loop);
    else
        task_wake_at(&server->task, now_ms + STOP_CHECK_MS);
}

static void stop_listening(struct server *server)
{
    if (server->listener.fd < 0)
        return;
    control_stop(&server->control);
    listener_remove(&server->listener);
    /* The web server has already sent requests on the connections that wait to be accepted. */
    while (server->stop_by_ms != 0 && accept_one(server))
        continue;
    event_del(&server->incoming);
    close(server->listener.fd);
    server->listener.fd = -1;
}

static void on_stop_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct server *server = context;
    const bool again = server->stop_by_ms != 0;

    (void)what;
    log_info("event=stopping signal=%d", signal_number);
    server->stop_by_ms = clock_steady_ms() + (again ? 0 : STOP_WITHIN_MS);
    stop_listening(server);
    connections_wind_down(&server->connections);
    gateway_wind_down(server->gateway);
    task_wake(&server->task);
}

/* Connections get at most half of the descriptors, so that their requests can be served. */
static void size_to(struct server *server, const struct conf *conf)
{
    const int64_t wanted = conf->max_requests + SPARE_CONNECTIONS;
    const int64_t limit =
        descriptors_raise_limit(2 * wanted + DESCRIPTORS_PER_REQUEST * conf->max_requests);

    server->most_connections = min64(wanted, limit / 2);
}

static void after_reload(void *context)
{
    struct server *server = context;

    size_to(server, gateway_conf(server->gateway));
}

static void on_reload_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct server *server = context;

    (void)signal_number;
    (void)what;
    reloader_ask(&server->reloader);
}

static void on_replace_signal(evutil_socket_t signal_number, short what, void *context)
{
    const struct server *server = context;

    (void)signal_number;
    (void)what;
    if (server->argv != NULL && server->listener.fd >= 0)
        replace_start_successor(server->argv, server->listener.fd);
    else
        log_error("event=replace_error cause=\"SIGUSR2 is for a daemon in the foreground with an "
                  "inherited socket; run stintd -r\"");
}

struct server *server_new(struct conf *conf, const struct listener *listener,
                          const struct listener *control, const char *usual_log, char *const *argv)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR2};
    struct server *server = calloc(1, sizeof *server);
    struct event_base *loop = task_loop_new();
    struct gateway *gateway = server != NULL && loop != NULL ? gateway_new(loop, conf) : NULL;
    bool obeys = true;

    if (gateway == NULL) {
        log_error("event=fatal cause=\"cannot set up the event loop\"");
        if (loop != NULL)
            event_base_free(loop);
        free(server);
        return NULL;
    }
    server->loop = loop;
    server->gateway = gateway;
    server->listener = *listener;
    server->argv = argv;
    server->reloader = (struct reloader){.gateway = gateway,
                                         .started_with = conf,
                                         .usual_log = usual_log,
                                         .after = after_reload,
                                         .context = server};
    reloader_start(&server->reloader, loop);
    size_to(server, conf);
    connections_init(&server->connections, loop, gateway);
    control_start(&server->control, loop, control,
                  &(struct command_context){gateway, &server->reloader, listener->fd});
    event_assign(&server->incoming, loop, listener->fd, EV_READ | EV_PERSIST, on_incoming, server);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        evsignal_assign(&server->signals[i], loop, signals[i],
                        signals[i] == SIGHUP    ? on_reload_signal
                        : signals[i] == SIGUSR2 ? on_replace_signal
                                                : on_stop_signal,
                        server);
        obeys &= event_add(&server->signals[i], NULL) == 0;
    }
    task_init(&server->task, loop, run, server);
    if (!obeys) {
        log_error("event=fatal cause=\"cannot watch for signals\"");
        server_free(server);
        return NULL;
    }
    task_wake(&server->task);
    return server;
}

struct event_base *server_loop(const struct server *server)
{
    return server->loop;
}

void server_run(struct server *server)
{
    log_info("event=started version=%s listen=%s", PACKAGE_VERSION, server->listener.name);
    event_base_dispatch(server->loop);
    gateway_settle(server->gateway);
    if (server->connections.count > 0)
        log_error("event=cut_off connections=%" PRId64, server->connections.count);
}

void server_free(struct server *server)
{
    stop_listening(server);
    connections_free(&server->connections);
    reloader_stop(&server->reloader);
    gateway_free(server->gateway);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++)
        event_del(&server->signals[i]);
    task_cancel(&server->task);
    event_base_free(server->loop);
    free(server);
}
