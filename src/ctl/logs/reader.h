/* reader.h: the lines of one log, in a buffer of fixed size. Blank lines, byte order
 * marks and the NULs that logrotate's copytruncate leaves are passed over. */
#ifndef STINTD_CTL_LOGS_READER_H
#define STINTD_CTL_LOGS_READER_H

#include "base/text.h"
#include "ctl/logs/log_file.h"

struct reader {
    struct log_file *file;
    char *buffer;
    size_t start, end; /* what has not been handed out */
    char line_end;     /* 0 until the first read */
    bool drained;
    int64_t number;      /* of the line last handed out */
    bool too_long;       /* that line is only the end of one that did not fit */
    const char *failure; /* why the file ended early, or NULL */
};

/* "-" is standard input. Returns NULL, or why the file cannot be read. */
const char *reader_open(struct reader *reader, const char *path);
/* The line lasts until the next call, and keeps any blanks at its end. False at the end. */
bool reader_next(struct reader *reader, struct span *line);
void reader_close(struct reader *reader);

#endif
