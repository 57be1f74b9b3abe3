/* shield.h: decides which requests run, wait or are refused when a site is overloaded.
 * No I/O and no clock: times are microseconds of a steady clock, passed in.
 *
 * While the site copes, nothing is refused. In an overload the flooded classes share the slots,
 * rank orders their queue, and a full queue drops its lowest. */
#ifndef STINTD_ADMIT_SHIELD_SHIELD_H
#define STINTD_ADMIT_SHIELD_SHIELD_H

#include "admit/shield/budget.h"
#include "admit/shield/capacity.h"
#include "admit/shield/classes.h"
#include "base/list.h"
#include "base/util.h"

/* A cookie younger than this belongs to someone who is still reloading the same page. */
#define SHIELD_REPEAT_US (60 * SECOND_US)
#define SHIELD_AGE_BANDS 11

enum rank { RANK_NEW, RANK_RETURNING, RANK_CONFIRMED, RANK_WELCOME, RANK_MEMBER, RANKS };
extern const char *const rank_names[RANKS];

enum ticket_state { TICKET_UNUSED, TICKET_WAITING, TICKET_RUNNING, TICKET_REFUSED };

/* One request. The caller zeroes it and fills in the first group. */
struct ticket {
    struct page_class *cls;
    enum rank rank;   /* by its cookie or login; lowered while its budget is overdrawn */
    uint64_t visitor; /* whose budget pays; 0 for nobody's */
    int64_t born_us;  /* of its cookie */
    bool welcome;     /* it comes from a `welcome` network */
    bool can_retry;   /* a refusal would be shown as a page, which can be asked for again */

    int64_t idle_us; /* at its end: how long the page had to wait for its client */

    enum ticket_state state;
    int64_t deadline_us; /* while it waits, call shield_tick by then */
    bool over;           /* in watch mode: it would have been refused */
    bool overdrawn;

    struct list in_queue; /* or among those that hold a slot */
    enum lane {
        LANE_OPEN,    /* its class is not flooded */
        LANE_FAST,    /* it outranks the flood, so it may take an extra slot */
        LANE_CROWDED, /* it ranks with the flood */
        LANE_WAITS,   /* its class only waits, and takes no slot */
        LANES
    } lane;
    bool lucky;     /* it has the lowest rank's share */
    bool released;  /* it has run for so long that it lost its slot */
    bool measuring; /* it runs with few others, to find its class's time at rest */
    int64_t arrived_us, started_us, busy_at_start, charged_us, used_us;
};

static inline struct ticket *ticket_at(struct list *link)
{
    return CONTAINER_OF(link, struct ticket, in_queue);
}

struct shield {
    struct classes classes;
    struct capacity capacity;
    struct budgets budgets;
    bool watch;                                /* it holds nothing back */
    int64_t waiters_max;                       /* the web server's bound on them, for an overload */
    void (*on_decided)(struct ticket *ticket); /* one that waited now runs, or is refused */

    bool overloaded;
    int64_t changed_us, refused_us; /* when that last changed; the latest refusal */
    int64_t demand, flooded_classes;
    uint64_t overloads, served[RANKS], refused[RANKS];

    struct list queue, holding;
    int64_t waiting, running, waiting_in[LANES], running_in[LANES];
    int64_t measuring_us; /* since when few may run, to find times at rest; or 0 */
    int64_t draining_us, measure_again_us, runs_to_measure, measured_runs;
    int64_t open_share; /* of the slots, in thousandths, for the classes that are not flooded */
    int64_t pressed_us; /* since when requests have been waiting; 0 if none is */
    int64_t slowed_until_us; /* after this, with no further slow run, the evidence is stale */
    int64_t most_waiting, most_running, relaxed_us;
    int64_t busy, busy_us; /* the integral of `running` over time, and up to when */
    int64_t tick_us;
    int64_t asked_us[2 * SHIELD_AGE_BANDS]; /* recent, by rank and age, in flooded classes */
    int64_t welcome_credit_us, lowest_credit_us;
    int64_t flood_credit_us; /* the time of the flood's slots, less all that the site has done */
};

/* `shield` must be zeroed. Then set `on_decided`; `watch`, `waiters_max` and capacity_fix
 * may change at any time. */
void shield_init(struct shield *shield, int64_t cores, const uint8_t seed[SIPHASH_KEY_SIZE],
                 int64_t now_us);
/* Sets the ticket's state. Its class must have been found since the last call on this shield. */
void shield_arrive(struct shield *shield, struct ticket *ticket, int64_t now_us);
/* The request has ended or gone, in any state. Its time is learnt only if it `ran` to its end. */
void shield_leave(struct shield *shield, struct ticket *ticket, bool ran, int64_t now_us);
/* Call it about once a second, and at a waiting ticket's deadline. */
void shield_tick(struct shield *shield, int64_t now_us);

#endif
