/* shield.c: what the daemon's shields see: the load, the ranks and the busiest classes of pages. */
#include "config.h"

#include "ctl/commands.h"
#include "ctl/stats.h"

static enum ctl_status run(struct ctl *ctl)
{
    return stats_show(ctl, "shield");
}

const struct command shield_command = {
    "shield", "[--control SOCKET]", "say whether the site is overloaded, and who is being served",
    "Prints each shield's state and capacity, the requests served and refused at each rank, and "
    "the\n"
    "busiest classes of pages with their cost, demand and refusals.\n\n"
    "  --control SOCKET  the daemon's control socket; stintctl then reads no configuration\n",
    run};
