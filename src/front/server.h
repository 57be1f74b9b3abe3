/* server.h: the daemon's front. It accepts connections until SIGTERM or SIGINT, and then finishes
 * the requests in progress. A second signal, or a minute's wait, cuts those off. SIGHUP reloads. */
#ifndef STINTD_FRONT_SERVER_H
#define STINTD_FRONT_SERVER_H

#include "front/listener.h"

struct server;

/* Takes over the listeners, and borrows `conf`. `usual_log` is the log of a file that names none.
 * SIGUSR2 starts `argv` as its successor, unless that is NULL. NULL after a log line. */
struct server *server_new(struct conf *conf, const struct listener *listener,
                          const struct listener *control, const char *usual_log, char *const *argv);
struct event_base *server_loop(const struct server *server);
void server_run(struct server *server);
void server_free(struct server *server);

#endif
