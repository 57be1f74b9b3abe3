/* shield_view.h: asks the daemon what its shield makes of a request, for `explain`. */
#ifndef STINTD_CTL_LIVE_SHIELD_VIEW_H
#define STINTD_CTL_LIVE_SHIELD_VIEW_H

#include "admit/admit.h"
#include "ctl/ctl.h"

/* Prints the lines and the JSON member "shield". Returns whether the shield may refuse it now. */
bool shield_view_tell(struct ctl *ctl, const struct admission *admission);

#endif
