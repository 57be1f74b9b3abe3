/* sorter.h: puts lines in the order of their time, as far as a fixed amount of memory allows.
 * Apache writes a line when the request ends, with the time at which it began, so its logs are
 * never quite in order. Lines of one second keep their order.
 *
 * A line that comes after its turn is passed on with the time that the clock has reached. A long
 * run of such lines is an older log joined to a newer one: the clock is then set back. */
#ifndef STINTD_CTL_LOGS_SORTER_H
#define STINTD_CTL_LOGS_SORTER_H

#include "ctl/logs/line.h"

#define SORTER_STRAYS_MAX 64

/* Set the first three, and leave the rest zero. */
struct sorter {
    size_t budget;
    /* The line's fields are unescaped, and each is followed by a NUL. */
    void (*pass_on)(void *context, const struct line *line);
    void *context;

    int64_t late;     /* lines that were given another time */
    int64_t restarts; /* how often the clock was set back */

    struct run *heap;
    size_t count, capacity, bytes;
    struct chunk *chunk; /* that the next line goes in, or NULL */
    struct held *last;   /* the newest line, while it is held */
    int64_t runs, clock_ms;
    struct held *strays[SORTER_STRAYS_MAX];
    size_t stray_count;
};

void sorter_add(struct sorter *sorter, const struct line *line);
/* Passes on all that it still holds, and frees its memory. */
void sorter_finish(struct sorter *sorter);

#endif
