/* checkup.h: the state of one `stintctl check`, which its files share. */
#ifndef STINTD_CTL_LIVE_CHECKUP_H
#define STINTD_CTL_LIVE_CHECKUP_H

#include "ctl/ctl.h"
#include "ctl/live/admin_store.h"
#include "ctl/live/fetch.h"
#include "ctl/live/rights.h"

enum grade { GRADE_OK, GRADE_WARNING, GRADE_PROBLEM, GRADES };

struct checkup {
    struct ctl *ctl;
    struct account gateway; /* whom it runs as */
    const char *subject;    /* of the next notes */
    int64_t grades[GRADES];
};

/* What is not ok reads "cause; cure". */
void checkup_note(struct checkup *checkup, enum grade grade, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* False, after a note that ends in `cure`, if the gateway's user lacks that right. */
bool checkup_rights(struct checkup *checkup, const char *path, enum right right, const char *cure);

void checkup_handler(struct checkup *checkup, const struct handler *handler);
/* Returns the way in which the page went through stintd (proto/probe.h), or NULL. */
const char *checkup_url(struct checkup *checkup, struct fetch *fetch);
void checkup_redis(struct checkup *checkup);
void checkup_state(struct checkup *checkup);
/* These two are for the master that has this hash tag. */
void checkup_persistence(struct checkup *checkup, struct admin_store *store, const char *tag);
void checkup_eviction(struct checkup *checkup, struct admin_store *store, const char *tag);
void checkup_usage(struct checkup *checkup, struct admin_store *store);

#endif
