/* header.h: writes the lines of an answer's head. printf would be a third of a refusal's work. Each
 * returns false if memory runs out. */
#ifndef STINTD_PAGES_HEADER_H
#define STINTD_PAGES_HEADER_H

#include "base/buffer.h"

/* `start` is the name, with its colon and space. */
static inline bool header_add(struct buffer *to, const char *start, const char *value)
{
    return buffer_add_text(to, start) && buffer_add_text(to, value) && buffer_add_text(to, "\r\n");
}

static inline bool header_add_number(struct buffer *to, const char *start, int64_t value)
{
    return buffer_add_text(to, start) && buffer_add_number(to, value) &&
           buffer_add_text(to, "\r\n");
}

#endif
