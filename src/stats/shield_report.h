/* shield_report.h: the state of the shields, for stintctl, the status page and the log. */
#ifndef STINTD_STATS_SHIELD_REPORT_H
#define STINTD_STATS_SHIELD_REPORT_H

#include "admit/shield/shield.h"
#include "base/json.h"
#include "conf/conf.h"

#define SHIELD_CLASSES_SHOWN 30

struct shield_row {
    const struct shield_conf *conf;
    struct shield *shield;
};

/* What a shield would make of one request. */
struct shield_view {
    const char *name; /* of the shield; the caller's */
    bool overloaded;
    enum rank rank;
    const struct page_class *cls;
};

uint64_t shield_total(const uint64_t by_rank[RANKS]);
/* What is asked of it, as a part of its capacity. */
int64_t shield_percent(const struct shield *shield, int64_t demand);
/* Of the classes that have had requests, flooded ones first and then by demand. Returns how many.
 */
size_t shield_busiest_classes(const struct shield *shield, const struct page_class **classes,
                              size_t most);

/* The list "shields", of flat objects. */
void shields_write_json(const struct shield_row *rows, size_t count, struct json *json);
/* The lists "shield_ranks" and "shield_classes". Their names come from clients. */
void shields_write_details(const struct shield_row *rows, size_t count, struct json *json);

#endif
