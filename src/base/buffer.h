/* buffer.h: a queue of bytes in one block. A zeroed struct is empty, and an empty one holds no
 * memory, so buffer_clear also frees it. Whatever adds returns false if memory runs out, and has
 * then added nothing.
 *
 * It is not libevent's evbuffer, which takes several times the instructions for a short message.
 * This one can be read where it lies, and hands its block on instead of copying it. */
#ifndef STINTD_BASE_BUFFER_H
#define STINTD_BASE_BUFFER_H

#include <stdarg.h>
#include <string.h>
#include <sys/types.h>

#include "base/text.h"
#include "base/util.h"

/* The most that one read brings, and the fill at which a buffer pushes back. */
#define STREAM_CHUNK (64 * KIB)

struct buffer {
    char *block;
    size_t start, end, size;
};

static inline size_t buffer_length(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline bool buffer_empty(const struct buffer *buffer)
{
    return buffer->end == buffer->start;
}

static inline bool buffer_full(const struct buffer *buffer)
{
    return buffer_length(buffer) >= STREAM_CHUNK;
}

/* Good until the buffer changes. */
static inline struct span buffer_bytes(const struct buffer *buffer)
{
    return (struct span){buffer->block != NULL ? buffer->block + buffer->start : "",
                         buffer_length(buffer)};
}

/* Makes room for so many more bytes. */
bool buffer_grow(struct buffer *buffer, size_t length);
void buffer_release(struct buffer *buffer);

static inline void buffer_clear(struct buffer *buffer)
{
    if (buffer->block != NULL)
        buffer_release(buffer);
}

static inline void buffer_drain(struct buffer *buffer, size_t length)
{
    if (length < buffer_length(buffer))
        buffer->start += length;
    else
        buffer_clear(buffer);
}

/* Where up to `length` more bytes can be written, which is not 0; or NULL. Then call
 * buffer_fill_to, with the end of at least one byte. */
static inline char *buffer_room(struct buffer *buffer, size_t length)
{
    return buffer->size - buffer->end >= length || buffer_grow(buffer, length)
               ? buffer->block + buffer->end
               : NULL;
}

static inline void buffer_fill_to(struct buffer *buffer, const char *end)
{
    buffer->end = (size_t)(end - buffer->block);
}

static inline bool buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length == 0)
        return true;
    if (buffer->size - buffer->end < length && !buffer_grow(buffer, length))
        return false;
    memcpy(buffer->block + buffer->end, bytes, length);
    buffer->end += length;
    return true;
}

static inline bool buffer_add_text(struct buffer *buffer, const char *text)
{
    return buffer_add(buffer, text, strlen(text));
}

bool buffer_add_number(struct buffer *buffer, int64_t number);
bool buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
bool buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);
/* Puts bytes at the front, if there is room for them where others were drained. */
bool buffer_try_prepend(struct buffer *buffer, const void *bytes, size_t length);

/* Moves the first `length` bytes. */
bool buffer_move(struct buffer *from, struct buffer *to, size_t length);

static inline bool buffer_move_all(struct buffer *from, struct buffer *to)
{
    return buffer_empty(from) || buffer_move(from, to, buffer_length(from));
}

/* The first line, without its LF. False if there is no whole one. */
bool buffer_peek_line(const struct buffer *buffer, struct span *line);

/* As read and write do. Without memory, errno is ENOMEM. */
ssize_t buffer_read(struct buffer *buffer, int fd);
ssize_t buffer_write(struct buffer *buffer, int fd);

#endif
