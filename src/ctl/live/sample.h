/* sample.h: the CGI variables that a web server would send for the request on explain's command
 * line, if it rewrote nothing. */
#ifndef STINTD_CTL_LIVE_SAMPLE_H
#define STINTD_CTL_LIVE_SAMPLE_H

#include "ctl/ctl.h"
#include "proto/vars.h"

/* Takes all the options and arguments. False after the usage; `vars` is to be freed even then. */
bool sample_read(struct ctl *ctl, struct vars *vars, bool *names_script);

#endif
