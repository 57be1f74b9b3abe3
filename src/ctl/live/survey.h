/* survey.h: finds the counters and bans that are in use, reads them, and tells them as rows.
 * Keys of limits that the configuration does not have are passed over. */
#ifndef STINTD_CTL_LIVE_SURVEY_H
#define STINTD_CTL_LIVE_SURVEY_H

#include "ctl/live/admin_store.h"
#include "ctl/live/who.h"
#include "ctl/text_table.h"

/* Set the first, and what is needed of the rest. */
struct survey {
    struct admin_store *store;
    const struct who *who; /* NULL for everyone */
    const char *limit;     /* NULL for all */
    bool only_bans;
    /* The counter is good until this returns, and may come again. */
    void (*visit)(struct survey *survey, const struct counter *counter);
    void *context;
};

bool survey_run(struct survey *survey);
/* In place of that, with no `visit`: all that it finds, once each, in the order of the limits. */
bool survey_collect(struct survey *survey, struct limit_query *found);

/* The plan of the key in a client's name; NULL if it has no key or no plan. */
bool survey_plan_of(struct admin_store *store, struct span client, const char **plan);

/* What a counter holds when it is whole, with its grants; for a leaky bucket, its places. */
int64_t survey_size(const struct counter *counter);
/* At most its size, unless the counter has a `balance`. */
int64_t survey_used(const struct counter *counter);

#define SURVEY_COLUMNS "limit", "rate", "used", "left", "reset", "retry_after", "state"
void survey_add_amount(struct text_table *table, const struct counter *counter, int64_t amount);
void survey_add_cells(struct text_table *table, const struct counter *counter);
/* Prints the bans among `found`, and the overrides that reach `who`, or all if that is NULL.
 * Returns the number of bans. */
size_t survey_print_bans(struct ctl *ctl, const struct limit_query *found,
                         const struct overrides *list, const struct who *who);

#endif
