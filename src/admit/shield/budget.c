#include "config.h"

#include "admit/shield/budget.h"

#include "base/util.h"

/* So that a cookie is good again a minute after its abuse has ended. */
#define DEBT_MAX_US (BUDGET_BURST_US * 3 / 2)

int64_t budget_charge(struct budgets *budgets, uint64_t visitor, int64_t time_us, int64_t now_us)
{
    struct budget *set = budgets->sets[visitor % COUNT_OF(budgets->sets)];
    struct budget *budget = set;

    for (size_t i = 0; i < COUNT_OF(budgets->sets[0]) && budget->visitor != visitor; i++)
        if (set[i].visitor == visitor || set[i].whole_at_us < budget->whole_at_us)
            budget = &set[i];
    if (budget->visitor != visitor)
        *budget = (struct budget){visitor, now_us};
    const int64_t before_us = max64(0, budget->whole_at_us - now_us) / BUDGET_REFILL;
    const int64_t used_us = max64(0, min64(before_us + time_us, DEBT_MAX_US));
    budget->whole_at_us = now_us + used_us * BUDGET_REFILL;
    return used_us;
}
