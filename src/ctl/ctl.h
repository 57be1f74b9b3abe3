/* ctl.h: what stintctl's commands share: their arguments, the configuration, and how they end.
 * With --json a command prints exactly one object, which it finds open in `out`. */
#ifndef STINTD_CTL_CTL_H
#define STINTD_CTL_CTL_H

#include "base/json.h"
#include "conf/conf.h"

enum ctl_status { CTL_FINE, CTL_FINDING, CTL_USAGE };

struct ctl {
    const struct command *command;
    const char *path; /* of the configuration */
    char **args;      /* after the command's name, less the options taken so far */
    size_t count;
    bool json;
    struct json out;
    bool misused;       /* an option lacked its value */
    struct conf *conf;  /* once loaded */
    struct arena arena; /* until the command ends */
};

struct command {
    const char *name;
    const char *arguments;
    const char *summary;
    const char *help; /* what --help adds to the summary */
    enum ctl_status (*run)(struct ctl *ctl);
};

/* Takes an option and its value out of `args`: "-X GET" or "--top=5". NULL when there is no more
 * of it. */
const char *ctl_take_option(struct ctl *ctl, const char *name);
bool ctl_take_flag(struct ctl *ctl, const char *name);
/* Likewise for a number from 1 to `most`. `*number` stays if the option is absent. */
void ctl_take_number(struct ctl *ctl, const char *name, int64_t most, int64_t *number);
/* After the options have been taken. False, after the usage, if another is left or the number of
 * arguments is wrong. */
bool ctl_expect(struct ctl *ctl, size_t least, size_t most);
/* Sets `conf`. False after its mistakes have been printed. */
bool ctl_load(struct ctl *ctl);
bool ctl_load_for(struct ctl *ctl, enum conf_role role);
/* Likewise, but it prints nothing. */
void ctl_load_into(struct ctl *ctl, enum conf_role role, struct report *report);
/* The unset variable for which a secret setting, such as "password", holds a stand-in; or NULL. */
const char *ctl_lacks(const struct ctl *ctl, const char *setting);
/* After ctl_load. NULL, after the usage, if there is no such limit. */
const struct limit *ctl_find_limit(struct ctl *ctl, const char *name);

/* Each says what is wrong, also as the "error" of the JSON, and returns the exit code. */
enum ctl_status ctl_fail(struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);
enum ctl_status ctl_misuse(struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);
/* One line for people, and nothing with --json. Control characters are shown as \xNN. */
void ctl_say(struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same escaping, for a line on standard error. */
void ctl_warn(const char *format, ...) PRINTF_LIKE(1, 2);
/* Ends the program if `memory` is NULL. */
void *ctl_must(void *memory);
/* A copy that a terminal will only show. */
const char *ctl_printable(struct arena *arena, const char *text);

#endif
