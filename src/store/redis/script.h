/* script.h: queries as one call of the Lua script, and the script's reply as results. */
#ifndef STINTD_STORE_REDIS_SCRIPT_H
#define STINTD_STORE_REDIS_SCRIPT_H

#include "admit/limit_query.h"
#include "store/redis/connection.h"

/* The files of lua/, joined and embedded at build time. */
extern const unsigned char embedded_script_lua[];

/* Counters that are charged together or not at all. */
struct script_group {
    struct counter *counters;
    size_t count;
    bool only_checks;                  /* nothing is charged, since other groups may refuse */
    const struct limit_query *checked; /* the whole query, if it has been checked like that */
    bool may_cross_slots;
    struct script_group *next; /* in the same call, or NULL */
    bool bad_key; /* script_read's: one holds something else, so there are no results */
};

/* Sends the script's digest, or `with_text` all of it. With no counters it names `any_key`, since
 * a proxy takes no command without a key. */
void script_call(struct connection *connection, struct connection_call *call,
                 const struct script_group *first, const char *any_key, bool with_text);
/* About how many commands it makes the script run. */
int64_t script_weight(const struct script_group *group);
/* False, and nothing is changed, if this is not what the script returns. */
bool script_read(const redisReply *reply, struct script_group *first);

#endif
