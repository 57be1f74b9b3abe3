#include "config.h"

#include "gateway/spool.h"

#include <errno.h>
#include <unistd.h>

#include "base/scratch.h"

static void close_file(struct spool *spool)
{
    if (spool->written > 0) {
        close(spool->fd);
        spool->budget->used -= spool->written;
    }
    spool->written = spool->read = 0;
}

void spool_clear(struct spool *spool)
{
    close_file(spool);
    buffer_clear(&spool->head);
    buffer_clear(&spool->tail);
}

bool spool_empty(const struct spool *spool)
{
    return spool->written == 0 && buffer_empty(&spool->tail) && buffer_empty(&spool->head);
}

bool spool_budget_spent(const struct spool_budget *budget)
{
    return budget->size - budget->used < (int64_t)(4 * STREAM_CHUNK);
}

static bool open_file(struct spool *spool)
{
    char path[SCRATCH_PATH_SIZE];

    spool->fd = scratch_create(path);
    if (spool->fd >= 0)
        unlink(path);
    return spool->fd >= 0;
}

enum spool_result spool_spill(struct spool *spool)
{
    struct spool_budget *budget = spool->budget;

    if (!buffer_full(&spool->tail))
        return SPOOL_OK;
    if ((int64_t)buffer_length(&spool->tail) > budget->size - budget->used)
        return SPOOL_FULL;
    if (spool->written == 0 && !open_file(spool))
        return SPOOL_ERROR;
    while (!buffer_empty(&spool->tail)) {
        const ssize_t count = buffer_write(&spool->tail, spool->fd);
        if (count <= 0) {
            const int error = errno;
            if (spool->written == 0)
                close(spool->fd);
            errno = error;
            return SPOOL_ERROR;
        }
        spool->written += count;
        budget->used += count;
    }
    return SPOOL_OK;
}

struct buffer *spool_next(struct spool *spool)
{
    char bytes[STREAM_CHUNK];

    if (!buffer_empty(&spool->head))
        return &spool->head;
    if (spool->written == 0)
        return &spool->tail;
    const ssize_t count = pread(spool->fd, bytes, sizeof bytes, (off_t)spool->read);
    if (count <= 0 || !buffer_add(&spool->head, bytes, (size_t)count))
        return NULL;
    spool->read += count;
    if (spool->read == spool->written)
        close_file(spool);
    return &spool->head;
}
