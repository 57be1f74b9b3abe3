/* redis_replies.c: the input is what Redis says while the gateway judges two requests. Its first
 * byte picks one server, a Sentinel or a cluster; each | ends what is said in one turn. A request
 * that is answered is refused with a wait of a second or more, or goes on to its handler. */
#include "config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hiredis/async.h>

#include "base/compat.h"
#include "fuzz.h"
#include "gateway/gateway.h"
#include "store/redis/lookup.h"

#define CONNECTIONS_MAX 64
#define RULES(where)                                                                               \
    "[stintd]\nmemory = 64k\nmax_requests = 4\nheaders = ietf-10\n"                                \
    "[handler app]\nfastcgi = absent.sock\n"                                                       \
    "[limit a]\nrate = 9/hour\nban = 1h\ncount = status 5xx\n"                                     \
    "[redis]\ntimeout = 1min\n" where

struct server {
    int listener;
    int fds[CONNECTIONS_MAX];
    size_t count;
};

struct client {
    struct front front;
    struct request *request;
    struct buffer answer;
};

/* These three stand in for the real ones, so that whatever server a reply names, the gateway comes
 * back to ours, and asks no name server. */
redisAsyncContext *lookup_dial(const struct endpoint *endpoint, size_t index)
{
    (void)endpoint;
    (void)index;
    return redisAsyncConnectUnix(fuzz_path("redis.sock"));
}

void lookup_start(struct lookup **running, struct endpoint *endpoint, struct task *owner)
{
    (void)running;
    (void)endpoint;
    (void)owner;
}

void lookup_disown(struct lookup *lookup)
{
    (void)lookup;
}

static enum body_state read_body(struct front *front, struct buffer *to)
{
    (void)front;
    (void)to;
    return BODY_ENDED;
}

static void write_answer(struct front *front, enum channel channel, struct buffer *data)
{
    REQUIRE(channel == CHANNEL_ANSWER);
    buffer_move_all(data, &((struct client *)front)->answer);
}

static void finish(struct front *front, bool whole)
{
    struct client *client = (struct client *)front;

    buffer_add(&client->answer, "", 1);
    const char *text = fuzz_content(&client->answer).text;
    const char *wait = strstr(text, "\r\nRetry-After: ");
    REQUIRE(whole && strstr(text, "=-") == NULL);
    REQUIRE(text_starts(text, "Status: 502 ") ||
            (text_starts(text, "Status: 429 ") && wait != NULL &&
             strtoll(strchr(wait, ' '), NULL, 10) >= 1));
    buffer_clear(&client->answer);
    client->request = NULL;
}

static void ask(struct gateway *gateway, struct client *client)
{
    struct vars vars = {.count = 0};

    vars_set(&vars, "REMOTE_ADDR", "192.0.2.1");
    vars_set(&vars, "HTTP_ACCEPT", "text/html");
    client->request = request_start(gateway, &client->front, &vars);
}

/* Says it on the first connection that has asked something, or else on the newest. */
static void say(struct server *server, struct event_base *loop, struct span words)
{
    char question[16 * KIB];
    size_t at = 0;

    event_base_loop(loop, EVLOOP_NONBLOCK);
    for (int fd; server->count < CONNECTIONS_MAX && (fd = compat_accept(server->listener)) >= 0;)
        server->fds[server->count++] = fd;
    while (at < server->count && read(server->fds[at], question, sizeof question) <= 0)
        at++;
    if (server->count > 0)
        send(server->fds[min_size(at, server->count - 1)], words.text, words.length, 0);
    event_base_loop(loop, EVLOOP_NONBLOCK);
}

static void converse(struct conf *conf, int listener, struct span rest)
{
    struct event_base *loop = task_loop_new();
    struct gateway *gateway = gateway_new(loop, conf);
    struct server server = {.listener = listener};
    struct client client = {
        {.read_body = read_body, .write_answer = write_answer, .finish = finish},
        NULL,
        {NULL, 0, 0, 0}};
    struct span words;

    for (int asked = 0; span_next(&rest, "|", &words);) {
        if (client.request == NULL && asked++ < 2)
            ask(gateway, &client);
        say(&server, loop, words);
    }
    if (client.request != NULL)
        request_abandon(client.request);
    gateway_free(gateway);
    event_base_free(loop);
    buffer_clear(&client.answer);
    while (server.count > 0)
        close(server.fds[--server.count]);
    for (int fd; (fd = compat_accept(listener)) >= 0;)
        close(fd);
}

/* hiredis makes room for as many elements as an array says it has. That is not our parser. */
static bool has_vast_array(struct span input)
{
    for (size_t at = 0, digits = 0; at < input.length; at++) {
        if (input.text[at] == '|')
            continue;
        digits = strchr("*%~>", input.text[at]) != NULL                 ? 1
                 : digits > 0 && isdigit((unsigned char)input.text[at]) ? digits + 1
                                                                        : 0;
        if (digits > 6)
            return true;
    }
    return false;
}

void fuzz_one(struct span input)
{
    static struct conf *confs[3];
    static int listener;

    if (confs[0] == NULL) {
        confs[0] = fuzz_conf(RULES("server = redis.sock\npassword = p\n"));
        confs[1] = fuzz_conf(RULES("sentinels = redis.sock\nmaster = m\n"));
        confs[2] = fuzz_conf(RULES("cluster = redis.sock\n"));
        const struct socket_address *address = confs[0]->redis.server.addresses;
        listener = socket_open(address);
        REQUIRE(bind(listener, (const struct sockaddr *)&address->storage, address->length) == 0);
        REQUIRE(listen(listener, CONNECTIONS_MAX) == 0);
    }
    const int free_descriptor = fuzz_free_descriptor();
    if (input.length > 0 && !has_vast_array(input))
        converse(confs[(unsigned char)*input.text % COUNT_OF(confs)], listener,
                 (struct span){input.text + 1, input.length - 1});
    REQUIRE(fuzz_free_descriptor() == free_descriptor);
}
