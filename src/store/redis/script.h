/* script.h: queries as one call of the Lua script, and the script's reply as results. */
#ifndef STINTD_STORE_REDIS_SCRIPT_H
#define STINTD_STORE_REDIS_SCRIPT_H

#include "admit/limit_query.h"
#include "store/redis/link.h"

/* The files of lua/, joined and embedded at build time. */
extern const unsigned char embedded_script_lua[];

enum script_charges { CHARGE_ALL, CHARGE_ENFORCED, CHARGE_NOTHING };

/* Counters that are charged together or not at all. What is not charged is only checked. */
struct decision {
    struct counter *counters;
    size_t count;
    enum script_charges charges;
    struct decision *next; /* in the same call, or NULL */
    bool bad_key;          /* script_read's: one holds something else, so there are no results */
};

/* Sends the script's digest, or `with_text` all of it. */
void script_call(struct link *link, struct link_call *call, const struct decision *first,
                 bool with_text);
/* False, and nothing is changed, if this is not what the script returns. */
bool script_read(const redisReply *reply, struct decision *first);

#endif
