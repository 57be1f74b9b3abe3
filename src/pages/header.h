/* header.h: writes the lines of an answer's head. printf would be a third of a refusal's work. Each
 * returns false if memory runs out. */
#ifndef STINTD_PAGES_HEADER_H
#define STINTD_PAGES_HEADER_H

#include "base/buffer.h"
#include "base/units.h"

/* Where the value goes, after `start`, with room for `most` bytes and the line's end; or NULL. */
static inline char *header_begin(struct buffer *to, const char *start, size_t most)
{
    const size_t length = strlen(start);
    char *line = buffer_room(to, length + most + sizeof "\r\n");

    return line != NULL ? text_put(line, start) : NULL;
}

static inline bool header_end(struct buffer *to, char *at, const char *newline)
{
    while (*newline != '\0')
        *at++ = *newline++;
    buffer_fill_to(to, at);
    return true;
}

/* `start` is the name, with its colon and space. */
static inline bool header_add(struct buffer *to, const char *start, const char *value)
{
    const size_t length = strlen(value);
    char *at = header_begin(to, start, length);

    return at != NULL && header_end(to, (char *)memcpy(at, value, length + 1) + length, "\r\n");
}

/* `newline` is LF or CRLF. */
static inline bool header_add_number(struct buffer *to, const char *start, int64_t value,
                                     const char *newline)
{
    char *at = header_begin(to, start, UNITS_TEXT_SIZE);

    return at != NULL && header_end(to, units_put_number(at, value), newline);
}

#endif
