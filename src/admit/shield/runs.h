/* runs.h: what the shield learns from a page that has finished. Private to shield.c. */
#ifndef STINTD_ADMIT_SHIELD_RUNS_H
#define STINTD_ADMIT_SHIELD_RUNS_H

#include "admit/shield/shield.h"

/* Whether requests pile up in a class whose time at rest is not known. */
bool runs_must_measure(const struct page_class *cls);
/* Call it while the ticket still counts as running. */
void runs_learn(struct shield *shield, const struct ticket *ticket, int64_t now_us);

#endif
