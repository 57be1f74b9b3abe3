/* backlog.h: the usage that one process holds. An open row still takes additions. A sealed row has
 * its number and never changes, since the store may already have it. */
#ifndef STINTD_STORE_USAGE_BACKLOG_H
#define STINTD_STORE_USAGE_BACKLOG_H

#include "base/log.h"
#include "base/table.h"
#include "store/usage/usage.h"

/* Of open rows, and of sealed ones that are kept after the store has taken them. */
#define BACKLOG_ROWS_MAX ((size_t)100000)

struct backlog_row {
    struct table_entry in_table;
    struct backlog_row *next_open;
    struct usage_row row;
    int64_t stored_ms; /* when the store last took it */
    char key[];        /* the day in four letters, and the name */
};

struct backlog {
    char writer[LOG_ID_SIZE];
    int64_t first; /* the number of sealed[0] */
    struct backlog_row **sealed;
    size_t sealed_count;
    size_t stored_count; /* of those, how many the store has */
    struct backlog_row *open;
    struct table open_table;
};

/* With a new writer. NULL if memory runs out. */
struct backlog *backlog_new(void);
/* Takes NULL too. */
void backlog_free(struct backlog *backlog);
/* These three return false if memory runs out; nothing has changed then. */
bool backlog_add(struct backlog *backlog, const struct usage_row *row);
bool backlog_add_sealed(struct backlog *backlog, const struct usage_row *row);
bool backlog_seal(struct backlog *backlog);
void backlog_move_open(struct backlog *from, struct backlog *to);
/* Takes in the store's mark. Rows that it has had since before `keep_from_ms` are forgotten. */
void backlog_note_mark(struct backlog *backlog, int64_t mark, int64_t now_ms, int64_t keep_from_ms);
/* How many rows the store does not have. */
size_t backlog_unsent(const struct backlog *backlog);

#endif
