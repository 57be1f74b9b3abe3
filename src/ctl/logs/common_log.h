/* common_log.h: reads the Common Log Format and its relatives, with no format string to go by.
 *
 *     [PREFIX] [VHOST:PORT] CLIENT IDENT-OR-HOST USER [TIME] "REQUEST" STATUS SIZE
 *         ["REFERER" "AGENT" ["X-FORWARDED-FOR"]]
 *
 * That covers Apache's common, combined and vhost_combined, and lighttpd's and nginx's defaults.
 * CLIENT may be a forwarded list, and may be quoted. */
#ifndef STINTD_CTL_LOGS_COMMON_LOG_H
#define STINTD_CTL_LOGS_COMMON_LOG_H

#include "ctl/logs/line.h"

#define COMMON_LOG_TIME "10/Oct/2025:13:55:36 +0200"

/* The last time that was read, which the next line most likely has too. Start with zeros. */
struct time_cache {
    bool filled;
    char text[sizeof COMMON_LOG_TIME - 1];
    int64_t ms;
};

/* Returns NULL, or why the line cannot be read. The fields point into `text`. */
const char *common_log_read(struct span text, const struct netset *trusted,
                            struct time_cache *cache, struct line *line);

#endif
