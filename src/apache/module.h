/* module.h: what the files of mod_stintd share. proto/module.h describes the protocol. */
#ifndef STINTD_APACHE_MODULE_H
#define STINTD_APACHE_MODULE_H

#include <stdbool.h>

#include <httpd.h>

#include <apr_strings.h>
#include <http_config.h>
#include <http_core.h>
#include <http_log.h>
#include <http_protocol.h>
#include <http_request.h>
#include <util_filter.h>
#include <util_varbuf.h>

#include "proto/module.h"

/* APR's macros for brigades cast `volatile` away, and clang blames their caller. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wcast-qual"
#endif

APLOG_USE_MODULE(stintd);

struct daemon;

/* What the module knows of one client's request, across its redirects and subrequests. */
struct visit {
    apr_pool_t *pool;
    bool asked;            /* about its page */
    bool password_checked; /* the daemon was asked before Apache checked it */
    bool unavailable;      /* no verdict came, and its programs get 503 */

    apr_table_t *headers, *variables; /* from the daemon */
    const char *status;               /* if the daemon answers in the page's place; else NULL */
    const char *body;
    apr_size_t body_length;
    bool head_sent, replaced;

    struct daemon *daemon;
    int report_fd; /* the connection on which the daemon awaits a report, or -1 */
    bool status_reported;
};

/* daemon.c: the connections to one daemon, and its health. */

/* `address` is a socket's path, or HOST:PORT. Returns NULL, or what is wrong with it. */
const char *stintd_daemon_new(apr_pool_t *pool, const char *address, struct daemon **made);
/* Call it before the workers are forked. May be repeated. */
apr_status_t stintd_daemon_share(struct daemon *daemon, apr_pool_t *pool, server_rec *main_server);
/* Whether a URL of mod_proxy's, "proxy:...", leads to this daemon. */
bool stintd_daemon_is_at(const struct daemon *daemon, const char *url);
/* Sends a question, and reads the content of the answer. Returns the connection, or one of: */
enum { STINTD_FAILED = -1, STINTD_QUEUED_TOO_LONG = -2 };
int stintd_daemon_ask(struct daemon *daemon, request_rec *r, const struct ap_varbuf *question,
                      struct ap_varbuf *answer);
/* Closes the connection and returns false if the daemon does not take it all. */
bool stintd_daemon_tell(struct daemon *daemon, int fd, const struct ap_varbuf *records);
/* Keeps a connection for a later request. */
void stintd_daemon_keep(struct daemon *daemon, int fd);

/* messages.c: requests to records, and answers to a visit's fields. */

enum verdict { VERDICT_MALFORMED, VERDICT_ANSWER, VERDICT_PASS, VERDICT_PASS_AND_REPORT };

/* Without the REDIRECT_ that each of Apache's redirects puts before it. */
const char *stintd_bare_name(const char *name);
/* With no content, the end of a stream. */
void stintd_put_records(struct ap_varbuf *to, int type, const char *content, apr_size_t length);
void stintd_put_question(struct ap_varbuf *to, request_rec *r, enum module_question question);
enum verdict stintd_read_answer(struct visit *visit, struct ap_varbuf *answer);

/* filters.c: the daemon's part in the client's answer, and the report of the page's run. */

void stintd_register_filters(void);
/* Adds the daemon's headers to the answer of `r`, or puts the daemon's answer in its place. */
void stintd_filter_head(struct visit *visit, request_rec *r);
/* Reports the answer of `r` and of its redirects. */
void stintd_filter_output(struct visit *visit, request_rec *r);
/* Reports the waits for the body of `r`. */
void stintd_filter_input(struct visit *visit, request_rec *r);
/* Ends the report, if one is open, with the status of `answered` unless that is NULL. */
void stintd_end_report(struct visit *visit, const request_rec *answered);

#endif
