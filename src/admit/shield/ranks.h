/* ranks.h: the order of the shield's queue, and who outranks the flood. Private to shield.c. */
#ifndef STINTD_ADMIT_SHIELD_RANKS_H
#define STINTD_ADMIT_SHIELD_RANKS_H

#include "admit/shield/shield.h"

/* For a request of a flooded class: charges its budget, settles its rank, and gives its lane. */
enum lane ranks_place(struct shield *shield, struct ticket *ticket, int64_t now_us);
/* Whether `a` goes before `b`. */
bool ranks_before(const struct ticket *a, const struct ticket *b, int64_t now_us);
/* Refills the reserved shares, and lets the recent sums decay. */
/* It was let ahead of the flood, but has turned out to be among the first of it. */
bool ranks_overtaken(const struct shield *shield, const struct ticket *ticket);
void ranks_tick(struct shield *shield, int64_t ticks);

#endif
