/* gaps.h: what a configuration asks of a request that an access log cannot tell. */
#ifndef STINTD_CTL_LOGS_GAPS_H
#define STINTD_CTL_LOGS_GAPS_H

#include "ctl/logs/traffic.h"

/* Why no log can judge this limit, or NULL. Such a limit is left out, since its made-up refusals
 * would spare the other limits requests that they would really see. */
const char *gaps_rule_out(struct ctl *ctl, const struct limit *limit);
/* After the run: why these logs had nothing for this limit to count, or NULL. */
const char *gaps_in_counting(const struct traffic *traffic, const struct limit *limit);
/* What the lines read so far cannot tell about these conditions, or NULL. */
const char *gaps_in_conditions(const struct traffic *traffic, const struct conditions *conditions);
/* After the run: why the figures of another limit are only an estimate, or NULL. */
const char *gaps_in_limit(const struct traffic *traffic, const struct limit *limit);
/* After the run: notes each handler whose conditions these logs cannot judge. */
void gaps_note_handlers(struct traffic *traffic);

#endif
