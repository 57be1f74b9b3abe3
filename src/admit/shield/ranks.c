#include "config.h"

#include "admit/shield/ranks.h"

#include "base/util.h"

/* Beyond this, an older cookie is no better, so a hoard of old ones buys little. */
#define AGE_MAX_US (600 * SECOND_US)
/* These get one part in so many of the slots. */
#define WELCOME_SHARE 4
#define LOWEST_SHARE 20
#define WELCOME_BURST_S 8

const char *const rank_names[RANKS] = {"new", "returning", "confirmed", "welcome", "member"};

static int64_t age_of(const struct ticket *ticket, int64_t now_us)
{
    const bool by_cookie = ticket->rank == RANK_RETURNING || ticket->rank == RANK_CONFIRMED;
    return by_cookie ? max64(0, min64(now_us - ticket->born_us, AGE_MAX_US)) : 0;
}

/* Its place in `asked_us`: a band for each doubling of the age, in each of two ranks. */
static size_t band_of(const struct ticket *ticket, int64_t now_us)
{
    const int64_t age_s = age_of(ticket, now_us) / SECOND_US;
    const int64_t band =
        age_s * SECOND_US == AGE_MAX_US ? SHIELD_AGE_BANDS - 1 : timing_log(age_s) / SLOWER_2;

    return (size_t)(band + (ticket->rank == RANK_CONFIRMED ? SHIELD_AGE_BANDS : 0));
}

/* What is asked for at this rank and age, and above. The next younger band counts too, or a flood's
 * first cookies would outrank it each time that they age into an empty one. */
static int64_t asked_by_peers_us(const struct shield *shield, size_t band)
{
    int64_t asked_us = 0;

    for (size_t i = band - (band % SHIELD_AGE_BANDS > 0); i < COUNT_OF(shield->asked_us); i++)
        asked_us += shield->asked_us[i];
    return asked_us;
}

static bool outranks_flood(struct shield *shield, const struct ticket *ticket, int64_t cost_us,
                           int64_t now_us)
{
    const size_t band = band_of(ticket, now_us);
    const int64_t asked_us = asked_by_peers_us(shield, band);

    shield->asked_us[band] += cost_us;
    return asked_us <= shield->capacity.slots * CLASSES_RECENT_US / 2;
}

bool ranks_overtaken(const struct shield *shield, const struct ticket *ticket)
{
    return ticket->lane == LANE_FAST && ticket->rank < RANK_WELCOME &&
           asked_by_peers_us(shield, band_of(ticket, ticket->arrived_us)) >
               2 * shield->capacity.slots * CLASSES_RECENT_US;
}

enum lane ranks_place(struct shield *shield, struct ticket *ticket, int64_t now_us)
{
    const int64_t cost_us = class_cost_us(ticket->cls);

    /* Charged for asking, so that a cookie which a flood shares is overdrawn at once. */
    if (ticket->visitor != 0) {
        ticket->used_us = budget_charge(&shield->budgets, ticket->visitor, cost_us, now_us);
        ticket->charged_us = cost_us;
        ticket->overdrawn = ticket->used_us - cost_us > BUDGET_BURST_US;
        if (ticket->overdrawn)
            ticket->rank = RANK_NEW;
    }
    if (ticket->welcome && ticket->rank < RANK_WELCOME && shield->welcome_credit_us > 0) {
        shield->welcome_credit_us -= cost_us;
        ticket->rank = RANK_WELCOME;
    }
    if (ticket->rank >= RANK_WELCOME)
        return LANE_FAST;
    if (ticket->rank != RANK_NEW)
        return outranks_flood(shield, ticket, cost_us, now_us) ? LANE_FAST : LANE_CROWDED;
    /* git and the like cannot climb, so they go first in a class that the slots could serve. */
    if (!ticket->can_retry && ticket->cls->requests == 1 &&
        ticket->cls->demand < shield->capacity.slots * ONE_SLOT) {
        ticket->lucky = true;
        return LANE_CROWDED;
    }
    ticket->lucky = shield->lowest_credit_us > 0;
    if (ticket->lucky)
        shield->lowest_credit_us -= cost_us;
    return LANE_CROWDED;
}

bool ranks_before(const struct ticket *a, const struct ticket *b, int64_t now_us)
{
    if (a->lane != b->lane)
        return a->lane < b->lane;
    if (a->lucky != b->lucky)
        return a->lucky;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    if (age_of(a, now_us) != age_of(b, now_us))
        return age_of(a, now_us) > age_of(b, now_us);
    if (a->used_us - a->charged_us != b->used_us - b->charged_us)
        return a->used_us - a->charged_us < b->used_us - b->charged_us;
    if (a->can_retry != b->can_retry)
        return b->can_retry;
    if (a->cls->served_us != b->cls->served_us)
        return a->cls->served_us < b->cls->served_us;
    return a->arrived_us < b->arrived_us;
}

void ranks_tick(struct shield *shield, int64_t ticks)
{
    const int64_t slots = max64(2, shield->capacity.slots);
    const int64_t passed_us = ticks * CLASSES_TICK_US;

    shield->welcome_credit_us = min64(shield->welcome_credit_us + slots * passed_us / WELCOME_SHARE,
                                      slots * WELCOME_BURST_S * SECOND_US / WELCOME_SHARE);
    shield->lowest_credit_us = min64(shield->lowest_credit_us + slots * passed_us / LOWEST_SHARE,
                                     slots * CLASSES_TICK_US / LOWEST_SHARE);
    for (size_t i = 0; i < COUNT_OF(shield->asked_us); i++)
        for (int64_t tick = 0; tick < ticks && shield->asked_us[i] > 0; tick++)
            shield->asked_us[i] = shield->asked_us[i] * (CLASSES_DECAY - 1) / CLASSES_DECAY;
}
