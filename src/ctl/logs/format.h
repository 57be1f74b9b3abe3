/* format.h: an administrator's own format string: Apache's LogFormat, lighttpd's accesslog.format
 * or nginx's log_format. format.c compiles one, and format_match.c reads lines by it. */
#ifndef STINTD_CTL_LOGS_FORMAT_H
#define STINTD_CTL_LOGS_FORMAT_H

#include "ctl/logs/record.h"

#define FORMAT_ITEMS_MAX 256

struct format_item {
    enum { ITEM_TEXT, ITEM_VALUE, ITEM_TIME_PART } kind;
    struct span text;              /* what stands there literally */
    const struct meaning *meaning; /* of a value; NULL for one that is passed over */
    char conversion;               /* of a part of the time; see timestamp.h */
};

struct format {
    struct format_item items[FORMAT_ITEMS_MAX];
    size_t count;
    bool forwarded_leads; /* see struct record */
    bool has_date_parts;  /* enough of them to do without a whole time */
    bool escapes;         /* false for nginx's escape=none */
};

/* Takes the string, or the whole directive with its quotes. Returns NULL, or what is wrong. */
const char *format_compile(struct format *format, const char *text, struct arena *arena);
/* Passes over a prefix. False if the line does not fit. The fields point into `text` or `arena`. */
bool format_match(const struct format *format, struct span text, const struct netset *trusted,
                  struct arena *arena, struct line *line);

#endif
