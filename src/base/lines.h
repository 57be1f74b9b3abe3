/* lines.h: reads a text file line by line, however it was saved: with a UTF-8 byte order mark,
 * with LF, CRLF or CR, with or without a final newline. Every file that people edit comes through
 * here. */
#ifndef STINTD_BASE_LINES_H
#define STINTD_BASE_LINES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text.h"

#define LINES_LONGEST 4096

/* Enough of a file's status to notice that it has changed. All zero if it is missing. */
struct stamp {
    int64_t device, inode, size, changed_ns, modified_ns;
};

struct lines {
    FILE *file;
    struct span rest; /* of a text in memory, if there is no file */
    struct stamp stamp;
    int number;
    const char *problem; /* why this line cannot be used, or NULL; its text is then empty */
    bool unusual;        /* there was a byte order mark or a lone CR, or it cannot be read twice */
    bool ended;
    char text[LINES_LONGEST + 1];
};

/* Returns NULL, or why the file cannot be read. */
const char *lines_open(struct lines *lines, const char *path);
/* Borrows the text, and need not be closed. */
void lines_of_text(struct lines *lines, struct span text);
bool lines_next(struct lines *lines);
void lines_close(struct lines *lines);
/* Cuts off a comment: # or ; at the start or after a blank. Returns the trimmed rest. */
char *lines_without_comment(char *text);

struct stamp stamp_of(const char *path);
struct stamp stamp_of_open(int fd);
bool stamp_equal(const struct stamp *a, const struct stamp *b);

#endif
