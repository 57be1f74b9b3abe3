/* journal.h: a backlog in a file, for as long as the store does not take it. The process that has
 * the backlog holds a lock on the file. One that nobody holds is left over, and any process with
 * the same configuration file may adopt it.
 *
 *     stintd usage 1
 *     WRITER FIRST
 *     sealed DAY ADMITTED REFUSED COST NAME    any number of these,
 *     open DAY ADMITTED REFUSED COST NAME      and of these
 *     end */
#ifndef STINTD_STORE_USAGE_JOURNAL_H
#define STINTD_STORE_USAGE_JOURNAL_H

#include "conf/conf.h"
#include "store/usage/backlog.h"

#define JOURNAL_PATH_SIZE 4096

/* A zeroed struct holds no file. */
struct journal {
    FILE *file;
    char path[JOURNAL_PATH_SIZE];
    bool has_open_rows;
};

/* Makes the file, or replaces it in one step. On failure errno is set, and the old one stays. */
bool journal_save(struct journal *journal, const struct conf *conf, const struct backlog *backlog,
                  bool sync);
/* For a journal that holds no file. Returns the backlog of one that is left over, or NULL. */
struct backlog *journal_adopt(struct journal *journal, const struct conf *conf);
void journal_remove(struct journal *journal);
/* Leaves the file to another process. */
void journal_release(struct journal *journal);

#endif
