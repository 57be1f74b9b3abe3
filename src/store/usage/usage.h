/* usage.h: what each name has used on each UTC day, as the stores take and give it.
 *
 * A writer numbers its rows from 0, and the store keeps its mark: how many of them it has added.
 * So a row may be sent any number of times, and is added once. */
#ifndef STINTD_STORE_USAGE_USAGE_H
#define STINTD_STORE_USAGE_USAGE_H

#include "base/text.h"
#include "base/util.h"

/* After the prefix. docs/usage.md gives the layout to other programs, so a change needs a v2. */
#define USAGE_KEY_STEM ":{usage}:v1:"
/* From the latest write, so that a day is kept for 400 more. */
#define USAGE_KEPT_MS (401 * DAY_MS)
/* Sums stop here, where Lua still counts exactly. */
#define USAGE_SUM_MAX (INT64_C(1) << 52)
#define USAGE_DATE_SIZE 11
#define USAGE_TEXT_SIZE 200

struct usage_row {
    const char *name;
    int64_t day; /* since 1970 */
    int64_t admitted, refused, cost;
};

/* For OP_ADD_USAGE. If the mark is below `first`, the store has lost rows, and adds none. */
struct usage_batch {
    const char *writer;
    int64_t first; /* the number of rows[0] */
    const struct usage_row *rows;
    size_t count;
    bool is_oldest; /* the writer has no earlier rows, so these are added whatever the mark is */
    bool is_last;   /* it has no rows, and none can still be on its way: drop the mark */
};

/* For OP_READ_USAGE, which visits some rows and moves `day` on. It is to be run until that is past
 * `last_day`. A row may come twice, but then before any later day of its name. */
struct usage_search {
    int64_t day, last_day;
    const char *id; /* a name's keyring_id, or NULL for all */
    void (*visit)(struct usage_search *search, const struct usage_row *row);
};

/* Adds the three figures. */
void usage_add(struct usage_row *sum, const struct usage_row *row);
/* "2027-01-31". Returns `date`. */
char *usage_date(int64_t day, char date[USAGE_DATE_SIZE]);
/* "ADMITTED REFUSED COST NAME", as every store keeps a row. Returns `text`. */
char *usage_write(const struct usage_row *row, char text[USAGE_TEXT_SIZE]);
/* Leaves `day` alone. The name points into the text. */
bool usage_read(const char *text, struct usage_row *row);

#endif
