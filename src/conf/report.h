/* report.h: the mistakes and warnings found in one reading of the configuration.
 * A zeroed struct is an empty report. */
#ifndef STINTD_CONF_REPORT_H
#define STINTD_CONF_REPORT_H

#include <stdarg.h>

#include "base/arena.h"

#define REPORT_MAX 200

struct place {
    const char *file;
    int line;            /* 0 for the file as a whole */
    const char *section; /* or NULL */
};

struct report {
    struct arena arena;
    struct finding {
        const char *file, *text;
        int line;
        bool is_error;
    } findings[REPORT_MAX];
    size_t count;
    size_t errors, omitted;
};

void report_error(struct report *report, struct place place, const char *format, ...)
    PRINTF_LIKE(3, 4);
void report_warning(struct report *report, struct place place, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Adds all that `from` has found. */
void report_append(struct report *report, const struct report *from);
/* Whether there are more mistakes than can be shown, so that reading on would be of no use. */
bool report_has_enough(const struct report *report);
/* Each as "file:line: [section] what is wrong", in the order of the lines. */
void report_print(const struct report *report);
void report_log(const struct report *report, bool with_warnings);
void report_free(struct report *report);

#endif
