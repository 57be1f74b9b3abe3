/* file_watch.h: has the key file and the address files read again when they change, and counts
 * the readings that fail. */
#ifndef STINTD_GATEWAY_FILE_WATCH_H
#define STINTD_GATEWAY_FILE_WATCH_H

#include "base/task.h"
#include "stats/stats.h"

struct file_watch {
    struct task task;
    const struct conf *conf;
    struct stats *stats;
};

void file_watch_init(struct file_watch *watch, struct event_base *loop, struct stats *stats);
/* Borrows `conf`, and watches its files from now on. */
void file_watch_follow(struct file_watch *watch, const struct conf *conf);
void file_watch_stop(struct file_watch *watch);

#endif
