/* from_web_server.c: the input is what a web server sends on one connection to the daemon.
 * The daemon replies in whole records, begins each answer with a status or a verdict, and keeps
 * nothing of a connection that has closed. */
#include "config.h"

#include <string.h>
#include <unistd.h>

#include "front/connection.h"
#include "fuzz.h"
#include "proto/fcgi.h"
#include "proto/module.h"

static const char rules[] = "[stintd]\n"
                            "memory = 64k\nmax_requests = 4\nmax_spool = 1k\ncors = *\n"
                            "secret = 0123456789abcdef\n"
                            "trusted_proxies = 10.0.0.0/8\ndeny = 198.51.100.0/24\n"
                            "[keys]\nfrom = bearer header:K param:k cookie:k\n"
                            "[handler mounted]\nmount = /m\nfastcgi = absent.sock\n"
                            "[handler other]\nmethod = GET POST OPTIONS\nfastcgi = absent.sock\n"
                            "[match cheap]\nparam = a=b*\nheader = X=y\n"
                            "[limit keys]\nper = key host\nrate = 1/hour\nunless = cheap\n"
                            "[limit new]\npath = /n*\nvisitor = new\nrunning = 1\n"
                            "[limit guesses]\nparam = do=x\nrate = 1/hour\ncount = status 5xx\n"
                            "[shield]\npath = /s*\nrunning = 1\nlogin_cookie = session*\n";

static void settle(struct event_base *loop, int fd, struct buffer *replies)
{
    do
        event_base_loop(loop, EVLOOP_NONBLOCK);
    while (buffer_read(replies, fd) > 0);
}

static void check_replies(struct span rest)
{
    struct fuzz_record record;
    int answering = 0;

    while (fuzz_take_record(&rest, &record)) {
        const bool management =
            record.type == FCGI_GET_VALUES_RESULT || record.type == FCGI_UNKNOWN_TYPE;
        REQUIRE(management == (record.id == 0));
        const bool acknowledges = record.type == FCGI_STDERR && record.content.length == 0;
        REQUIRE(management || acknowledges || record.type == FCGI_STDOUT ||
                record.type == FCGI_END_REQUEST);
        if (record.type == FCGI_STDOUT && answering == 0) {
            REQUIRE(record.content.length > 8 &&
                    (memcmp(record.content.text, "Status: ", 8) == 0 ||
                     memcmp(record.content.text, MODULE_PASS, 8) == 0));
            answering = record.id;
        }
        REQUIRE(record.type != FCGI_STDOUT || record.id == answering);
        if (record.type == FCGI_END_REQUEST && record.id == answering)
            answering = 0;
    }
    REQUIRE(rest.length == 0);
}

static void converse(struct conf *conf, struct span input, size_t piece)
{
    struct event_base *loop = task_loop_new();
    struct gateway *gateway = gateway_new(loop, conf);
    struct buffer replies = {0};
    struct connections connections;
    int ends[2];

    REQUIRE(gateway != NULL && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    evutil_make_socket_nonblocking(ends[0]);
    evutil_make_socket_nonblocking(ends[1]);
    connections_init(&connections, loop, gateway);
    connections_add(&connections, ends[1]);
    for (size_t at = 0; at < input.length; at += piece) {
        if (write(ends[0], input.text + at, min_size(piece, input.length - at)) < 0)
            break;
        settle(loop, ends[0], &replies);
    }
    check_replies(fuzz_content(&replies));
    close(ends[0]);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    REQUIRE(connections.count == 0 && gateway_idle(gateway));

    buffer_clear(&replies);
    gateway_free(gateway);
    event_base_free(loop);
}

void fuzz_one(struct span input)
{
    static struct conf *conf;
    const int free_descriptor = fuzz_free_descriptor();

    if (conf == NULL)
        conf = fuzz_conf(rules);
    converse(conf, input, input.length / (1 + input.length % 4) + 1);
    REQUIRE(fuzz_free_descriptor() == free_descriptor);
}
