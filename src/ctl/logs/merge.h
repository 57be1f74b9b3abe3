/* merge.h: reads several logs as one, always from the one whose next line is oldest. So rotated
 * files may come in any order, and those of several servers may overlap. A file is open only
 * while its time has come. A terminal is shown the progress. */
#ifndef STINTD_CTL_LOGS_MERGE_H
#define STINTD_CTL_LOGS_MERGE_H

#include "ctl/ctl.h"
#include "ctl/logs/parser.h"

#define MERGE_NAMED_MAX 5

struct merge {
    struct ctl *ctl;
    const struct parser_options *options;
    struct log *logs; /* by the time of their first line */
    size_t count, finished;
    struct log *current; /* whose line was handed out last */
    int64_t lines, skipped;
    struct unreadable {
        const char *path, *problem;
        int64_t number;
    } named[MERGE_NAMED_MAX]; /* the first that were skipped */
    const char *failure;      /* of the first file that was cut short or had no readable line */
    struct strings warnings;  /* of each such file, and each that is largely unreadable */
    int64_t bytes;            /* of all files; -1 if one is a pipe */
    int64_t progress_due_ms;  /* 0 without a terminal */
    bool progress_shown;
};

/* False, with `failure`, if a file cannot be opened. Call merge_close in either case. */
bool merge_open(struct merge *merge, struct ctl *ctl, const struct parser_options *options,
                char *const *paths, size_t count);
/* The next readable line, which lasts until the next call; NULL at the end. */
const struct line *merge_next(struct merge *merge);
void merge_close(struct merge *merge);

#endif
