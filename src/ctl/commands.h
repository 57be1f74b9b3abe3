/* commands.h: stintctl's commands, in the order of its help. Each is defined in its own file. */
#ifndef STINTD_CTL_COMMANDS_H
#define STINTD_CTL_COMMANDS_H

#include "ctl/ctl.h"

/* clang-format off */
#define EACH_COMMAND(X) \
    X(check) \
    X(explain) \
    X(show) \
    X(top) \
    X(bans) \
    X(reset) \
    X(ban) \
    X(unban) \
    X(allow) \
    X(grant) \
    X(stats) \
    X(shield) \
    X(reload) \
    X(key) \
    X(usage) \
    X(networks) \
    X(replay) \
    X(suggest) \
    X(snippet)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
EACH_COMMAND(DECLARE_COMMAND)

#endif
