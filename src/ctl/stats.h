/* stats.h: prints figures that the daemon sends as JSON. */
#ifndef STINTD_CTL_STATS_H
#define STINTD_CTL_STATS_H

#include "ctl/ctl.h"

/* Runs a command that takes only --control, and whose answer has the form of the statistics. */
enum ctl_status stats_show(struct ctl *ctl, const char *command);

#endif
