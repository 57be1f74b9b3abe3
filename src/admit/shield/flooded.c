/* flooded.c: finds the classes that ask for more than their share. */
#include "config.h"

#include "admit/shield/classes.h"
#include "base/util.h"

#define COST_BANDS 80 /* two for each doubling */

/* The max-min fair share: parts that want less get what they want, and the others this much. */
static int64_t fair_share(const struct page_class *cls, int64_t allowance)
{
    int64_t share = 0;

    for (int round = 0; round < 8; round++) {
        int64_t left = allowance - (cls->demand <= share ? cls->demand : 0);
        int64_t wanting = cls->demand > share;
        for (const struct page_class *child = cls->children; child; child = child->sibling) {
            if (child->demand_below > share)
                wanting++;
            else
                left -= child->demand_below;
        }
        if (wanting == 0)
            return allowance;
        if (left / wanting <= share)
            break;
        share = left / wanting;
    }
    return share;
}

/* Sharing branch by branch means that a flood gains nothing by splitting into many classes. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth of the tree is bounded. */
static void share_out(struct page_class *cls, int64_t allowance)
{
    const int64_t share = fair_share(cls, allowance);

    cls->share = max64(share, 1);
    cls->flooded = class_next_demand(cls) > (cls->flooded ? share * 2 / 3 : share);
    for (struct page_class *child = cls->children; child != NULL; child = child->sibling)
        share_out(child, share);
}

static size_t cost_band(const struct page_class *cls)
{
    return min_size((size_t)(timing_log(class_cost_us(cls)) / (SLOWER_2 / 2)), COST_BANDS - 1);
}

/* Among very many flooded siblings, a fair share is too small even for a light class. So those
 * that cost far less than the flood are spared, the cheapest first, as far as `allowance` goes. */
static int spare_cheap_classes(struct classes *classes, int64_t allowance)
{
    struct page_class *const end = classes->items + classes->used;
    int64_t light[COST_BANDS] = {0};
    int64_t demand = 1;
    int64_t bands = 0;
    int flooded = 0;

    for (struct page_class *cls = classes->items; cls < end; cls++) {
        if (cls->id == 0 || !cls->flooded)
            continue;
        demand += cls->demand;
        bands += cls->demand * (int64_t)cost_band(cls);
        if (cls->demand <= allowance)
            light[cost_band(cls)] += class_next_demand(cls);
    }
    size_t spared = 0;
    for (int64_t sum = light[0]; (int64_t)spared + 3 <= bands / demand && sum <= allowance;)
        sum += light[++spared];
    for (struct page_class *cls = classes->items; cls < end; cls++) {
        if (cls->id == 0 || !cls->flooded)
            continue;
        cls->flooded = cls->demand > allowance || cost_band(cls) >= spared;
        flooded += cls->flooded;
    }
    return flooded;
}

int classes_mark_flooded(struct classes *classes, int64_t capacity, int64_t for_cheap)
{
    share_out(&classes->items[0], capacity);
    return spare_cheap_classes(classes, for_cheap);
}

void classes_clear_flooded(struct classes *classes)
{
    for (size_t i = 0; i < classes->used; i++) {
        classes->items[i].flooded = false;
        classes->items[i].share = 0;
    }
}
