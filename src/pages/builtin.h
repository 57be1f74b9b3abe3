/* builtin.h: the built-in pages. Each writes its body, and returns its own header lines, or NULL if
 * memory runs out. */
#ifndef STINTD_PAGES_BUILTIN_H
#define STINTD_PAGES_BUILTIN_H

#include "stats/stats.h"

#define REPLY_JSON "Content-Type: application/json\r\n"

/* What the store says at this moment. */
struct bans_now {
    const struct overrides *manual;
    const struct limit_query *peek; /* of recent_bans_query, with its results */
};

/* `query` is a peek, with its results. */
const char *quota_page_write(struct facts *facts, const struct limit_query *query,
                             struct buffer *body);
/* `metrics` or `status`, whichever the admission is for. */
const char *staff_page_write(struct admission *admission, struct stats *stats,
                             const struct gauges *gauges, const struct bans_now *bans,
                             struct buffer *body);

#endif
