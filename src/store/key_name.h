/* key_name.h: the way back from a key that limit_query_add has made to its client and its counter.
 */
#ifndef STINTD_STORE_KEY_NAME_H
#define STINTD_STORE_KEY_NAME_H

#include "admit/limit_query.h"

struct key_name {
    bool is_ban;
    struct span limit, client;
};

/* False if it is not a counter or ban under this prefix. Its limit need not exist. */
bool key_name_read(const char *prefix, const char *key, struct key_name *name);
/* The counters that these rules keep in the key: one for each plan that has its window, with that
 * of `plan` first. They are to be peeked at, with the cost of the cheapest request. */
struct limit_query key_name_counters(const struct conf *conf, struct arena *arena, const char *key,
                                     const char *plan);
/* The key that says that this counter's `warn` has been logged. NULL if memory runs out. */
char *key_name_of_warning(struct arena *arena, const char *prefix, const char *key);

#endif
