/* json_log.h: reads a line that is a JSON object, with Jansson. It is a request, by the names that
 * record.h knows, or it wraps a line, as Docker's and journalctl's objects do. */
#ifndef STINTD_CTL_LOGS_JSON_LOG_H
#define STINTD_CTL_LOGS_JSON_LOG_H

#include "base/arena.h"
#include "ctl/logs/line.h"

/* Returns NULL, or why it is no request. If it wraps a line, that is put in `wrapped`, and the
 * result means nothing. All text is copied to `arena`. */
const char *json_log_read(struct span text, const struct netset *trusted, struct arena *arena,
                          struct line *line, struct span *wrapped);

#endif
