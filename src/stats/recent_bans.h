/* recent_bans.h: the bans that this daemon has seen its limits begin or apply, in a table of fixed
 * size. stintctl lifts a ban in the store, so they are only candidates: the status page asks the
 * store which of them still hold. */
#ifndef STINTD_STATS_RECENT_BANS_H
#define STINTD_STATS_RECENT_BANS_H

#include "admit/facts.h"
#include "admit/limit_query.h"
#include "conf/ini.h"

#define RECENT_BANS_MAX 32
/* With its site's name before it. */
#define RULE_NAME_SIZE (2 * INI_NAME_MAX + 2)

/* Zeroed, it is empty. Times are of the steady clock. */
struct recent_bans {
    struct recent_ban {
        char limit[RULE_NAME_SIZE];
        char client[256];
        int64_t ends_ms;
    } items[RECENT_BANS_MAX];
    int64_t unlisted_until_ms; /* when the last of those ends that had no room */
};

/* `counter` is a ban that holds. */
void recent_bans_note(struct recent_bans *bans, const struct counter *counter, int64_t now_ms);
/* Makes the empty query a peek at those that may still hold. It lives in the request's arena. */
void recent_bans_query(const struct recent_bans *bans, const struct facts *facts, int64_t now_ms,
                       struct limit_query *query);

#endif
