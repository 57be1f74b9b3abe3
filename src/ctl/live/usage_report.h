/* usage_report.h: reads the recorded usage of some days, and sums it by name. */
#ifndef STINTD_CTL_LIVE_USAGE_REPORT_H
#define STINTD_CTL_LIVE_USAGE_REPORT_H

#include "base/table.h"
#include "ctl/live/admin_store.h"
#include "store/usage/usage.h"

struct usage_sum {
    struct table_entry in_table;
    struct usage_row row; /* its day is the one that was added last */
    const char *id;
};

/* Set the days and `id` of `search`, and `daily`; leave the rest zero. */
struct usage_report {
    struct usage_search search;
    bool daily;
    struct usage_sum **sums; /* by name, and then by day. In the command's arena */
    size_t count;

    struct table table;
    struct arena *arena;
};

bool usage_report_read(struct usage_report *report, struct admin_store *store);
/* The first day of this day's month. */
int64_t usage_month_start(int64_t day);

#endif
