#include "config.h"

#include "base/buffer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/recycle.h"
#include "base/units.h"

/* Left free at the front of a new block, for the header of a FastCGI record. */
#define HEADROOM 8
/* A block is handed on only if about this share of it is in use, so that few bytes never hold much
 * memory. */
#define FILL_TO_HAND_ON 8

void buffer_release(struct buffer *buffer)
{
    recycle_give(buffer->block, buffer->size);
    *buffer = (struct buffer){NULL, 0, 0, 0};
}

bool buffer_grow(struct buffer *buffer, size_t length)
{
    const size_t kept = buffer_length(buffer);

    if (length > SIZE_MAX / 4 - kept)
        return false;
    /* Growing by half at least keeps the cost of many small additions linear. */
    const size_t size = recycle_size(HEADROOM + kept + (length > kept / 2 ? length : kept / 2));
    char *block = recycle_take(size);
    if (block == NULL)
        return false;
    if (kept > 0)
        memcpy(block + HEADROOM, buffer->block + buffer->start, kept);
    buffer_clear(buffer);
    *buffer = (struct buffer){block, HEADROOM, HEADROOM + kept, size};
    return true;
}

bool buffer_add_number(struct buffer *buffer, int64_t number)
{
    char *room = buffer_room(buffer, UNITS_TEXT_SIZE);

    if (room != NULL)
        buffer_fill_to(buffer, units_put_number(room, number));
    return room != NULL;
}

bool buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    const size_t room = buffer->size - buffer->end;
    va_list again;

    va_copy(again, args);
    const size_t length =
        (size_t)vsnprintf(room > 0 ? buffer->block + buffer->end : NULL, room, format, again);
    va_end(again);
    if (length >= room && length > 0) {
        if (length == SIZE_MAX || !buffer_grow(buffer, length + 1))
            return false;
        vsnprintf(buffer->block + buffer->end, length + 1, format, args);
    }
    buffer->end += length;
    return true;
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const bool added = buffer_vprintf(buffer, format, args);
    va_end(args);
    return added;
}

bool buffer_try_prepend(struct buffer *buffer, const void *bytes, size_t length)
{
    if (buffer->start < length)
        return false;
    buffer->start -= length;
    memcpy(buffer->block + buffer->start, bytes, length);
    return true;
}

bool buffer_move(struct buffer *from, struct buffer *to, size_t length)
{
    const struct span bytes = buffer_bytes(from);
    const size_t rest = bytes.length - length;
    struct buffer kept = {NULL, 0, 0, 0};

    if (length == 0)
        return true;
    /* Whichever part is shorter is copied. */
    if (to->size == 0 && rest < length && length + KIB >= from->size / FILL_TO_HAND_ON) {
        if (!buffer_add(&kept, bytes.text + length, rest))
            return false;
        *to = (struct buffer){from->block, from->start, from->start + length, from->size};
        *from = kept;
        return true;
    }
    if (!buffer_add(to, bytes.text, length))
        return false;
    buffer_drain(from, length);
    return true;
}

bool buffer_peek_line(const struct buffer *buffer, struct span *line)
{
    const struct span bytes = buffer_bytes(buffer);
    const char *end = memchr(bytes.text, '\n', bytes.length);

    *line = (struct span){bytes.text, end != NULL ? (size_t)(end - bytes.text) : 0};
    return end != NULL;
}

/* What does not fit in the block is read onto the stack, so that a short message takes a small
 * block. */
ssize_t buffer_read(struct buffer *buffer, int fd)
{
    char more[STREAM_CHUNK];
    const size_t room = min_size(buffer->size - buffer->end, STREAM_CHUNK);
    const struct iovec parts[] = {{room > 0 ? buffer->block + buffer->end : more, room},
                                  {more, sizeof more - room}};
    const ssize_t count = room > 0 ? readv(fd, parts, 2) : read(fd, more, sizeof more);

    if (count <= 0)
        return count;
    buffer->end += min_size((size_t)count, room);
    if ((size_t)count <= room || buffer_add(buffer, more, (size_t)count - room))
        return count;
    errno = ENOMEM;
    return -1;
}

ssize_t buffer_write(struct buffer *buffer, int fd)
{
    const ssize_t count = write(fd, buffer_bytes(buffer).text, buffer_length(buffer));

    if (count > 0)
        buffer_drain(buffer, (size_t)count);
    return count;
}
