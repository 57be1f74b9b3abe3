/* redis.h: the store that counts in Redis, with one script call for the requests that come
 * together. Each is still decided by itself, and atomically.
 *
 * On a cluster, a request whose clients lie in different slots is first checked in each, then
 * charged in each. A race there may spend a unit for nothing, but never admits too many. */
#ifndef STINTD_STORE_REDIS_REDIS_H
#define STINTD_STORE_REDIS_REDIS_H

#include <hiredis/hiredis.h>

#include "admit/limit_query.h"
#include "base/task.h"

struct redis;

struct redis_result {
    enum redis_outcome {
        REDIS_DECIDED, /* the results are filled in */
        REDIS_BAD_KEY, /* a key of this query holds something else; Redis itself is well */
        REDIS_FAILED
    } outcome;
    const char *client; /* for whom it went wrong */
    char cause[400];
};

typedef void redis_done(void *context, const struct redis_result *result);

#define ERRAND_WORDS 8

/* Any other command. An error that is about the command and not the server is REDIS_BAD_KEY. */
struct errand {
    const char *client; /* it goes to the server for this client, or this key without a tag */
    const char *words[ERRAND_WORDS];
    size_t count;
    /* Gets a reply that is no error. False if that is not what the command returns. */
    bool (*read)(void *context, const redisReply *reply);
};

/* `conf` is borrowed for as long as the store lives. */
struct redis *redis_new(struct event_base *loop, const struct redis_conf *conf);
/* Forgets the queries under way. Not from inside a `done`. Takes NULL too. */
void redis_free(struct redis *redis);
/* `done` runs once, later, within the timeout. A query with no counters only proves that the
 * script runs. False if memory runs out. */
bool redis_ask(struct redis *redis, struct limit_query *query, redis_done *done, void *context);
/* Likewise. The errand and its texts must stay until `done` runs. */
bool redis_send(struct redis *redis, struct errand *errand, redis_done *done, void *context);
void errand_set(struct errand *errand, const char *client, const char *const *words, size_t count,
                bool (*read)(void *context, const redisReply *reply));
/* Whether it is an array of strings. */
bool reply_is_texts(const redisReply *reply);
/* How many requests are in progress. With eight or more, a call may wait for company: 2 ms, or a
 * tick of the kernel's clock, which comes on top of the timeout. */
void redis_note_load(struct redis *redis, int64_t requests);
bool redis_idle(const struct redis *redis);
/* The server that counts for this client now, or NULL if none is known. The same server gives the
 * same pointer, which is good until the loop runs again. */
const struct endpoint *redis_server_for(const struct redis *redis, const char *client);

#endif
