/* budget.h: how much handler time each cookie and member has lately asked for.
 * The table is bounded. Those who have used least are forgotten first, so nobody can clear a debt
 * by bringing many other cookies. A zeroed struct is empty. */
#ifndef STINTD_ADMIT_SHIELD_BUDGET_H
#define STINTD_ADMIT_SHIELD_BUDGET_H

#include "admit/shield/timing.h"

#define BUDGET_BURST_US (30 * SECOND_US)
/* A second of use is forgiven in so many seconds. */
#define BUDGET_REFILL 4

struct budgets {
    struct budget {
        uint64_t visitor;
        int64_t whole_at_us; /* when all of its use is forgiven */
    } sets[2048][4];
};

/* A negative time gives some back. Returns the use, including this. */
int64_t budget_charge(struct budgets *budgets, uint64_t visitor, int64_t time_us, int64_t now_us);

#endif
