/* calm.h: the shield while there is no overload. Private to shield.c.
 *
 * Fifty pages that only wait look just like fifty that fill the cores, until some have finished. So
 * when requests pile up, the shield first runs two at a time to measure their time at rest, and
 * then more and more. The others wait, and none is refused. A waiter holds no more of the web
 * server than it would if it ran. */
#ifndef STINTD_ADMIT_SHIELD_CALM_H
#define STINTD_ADMIT_SHIELD_CALM_H

#include "admit/shield/shield.h"

#define CALM_WAIT_US (8 * SECOND_US)

enum overdue { OVERDUE_RUNS, OVERDUE_WAITS_ON, OVERDUE_OVERLOAD };

bool calm_may_start(const struct shield *shield, const struct ticket *ticket);
void calm_note_arrival(struct shield *shield, const struct ticket *ticket, int64_t now_us);
void calm_note_departure(struct shield *shield, int64_t now_us);
void calm_tick(struct shield *shield, int64_t now_us);
/* For a waiter whose deadline has come. */
enum overdue calm_judge_overdue(struct shield *shield, struct ticket *ticket, int64_t now_us);
/* Whether an overload begins. With a fixed capacity, `queue_max` waiters are one. */
bool calm_has_ended(struct shield *shield, int64_t queue_max, int64_t now_us);

#endif
