/* parser.h: reads the lines of one log, each in whichever form it has. It takes off what a
 * container runtime wrapped around a line, and joins the pieces of one that it split. No I/O. */
#ifndef STINTD_CTL_LOGS_PARSER_H
#define STINTD_CTL_LOGS_PARSER_H

#include "ctl/logs/common_log.h"
#include "ctl/logs/format.h"

/* Servers take 8 KiB for the request and for each header, and an escape takes four bytes. */
#define PARSER_LINE_MAX (128 * KIB)
#define PARSER_TOO_LONG "it is longer than 128 KiB"
#define PARSER_UNFINISHED "its last piece is missing"
#define PARSER_FORMATS_MAX 8

struct parser_options {
    const struct format *formats[PARSER_FORMATS_MAX];
    size_t format_count;
    bool formats_only;            /* the common log format is not tried after them */
    const struct netset *trusted; /* NULL without trusted_proxies */
};

/* Set `options`, and leave the rest zero. */
struct parser {
    const struct parser_options *options;
    int64_t copies; /* how many lines the last text stands for; 0 for a piece of a longer one */

    struct time_cache cache;
    struct arena arena;
    char *pieces;
    size_t pieces_length; /* may be more than was kept */
};

/* Returns NULL, or why the line cannot be read. Its fields last as long as `text`, and until the
 * next call. */
const char *parser_read(struct parser *parser, struct span text, struct line *line);
void parser_free(struct parser *parser);

#endif
