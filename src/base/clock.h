/* clock.h: the two clocks. */
#ifndef STINTD_BASE_CLOCK_H
#define STINTD_BASE_CLOCK_H

#include <stdint.h>

#include "base/util.h"

/* Never steps. For deadlines. */
int64_t clock_steady_ms(void);
int64_t clock_steady_us(void);
/* Since 1970, UTC. */
int64_t clock_wall_ms(void);

#endif
