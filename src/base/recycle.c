#include "config.h"

#include "base/recycle.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* The sizes are the powers of two from here up. A larger block is not kept. */
#define SMALLEST KIB
#define SIZES 9
#if UNDER_ASAN
#define BYTES_KEPT 0 /* so that a use after free is still found */
#else
#define BYTES_KEPT (256 * KIB) /* of each size */
#endif

static struct shelf {
    void *first; /* each block starts with the address of the next */
    size_t bytes;
} shelves[SIZES];

static bool has_threads;
static pthread_t owner;

void recycle_keep_to_this_thread(void)
{
    if (has_threads)
        return;
    owner = pthread_self();
    has_threads = true;
}

static bool is_foreign_thread(void)
{
    return has_threads && !pthread_equal(pthread_self(), owner);
}

/* Tools that watch malloc and free must see every block. */
static size_t bytes_kept(void)
{
    static size_t most = SIZE_MAX;

    if (most == SIZE_MAX)
        most = getenv("STINTD_NO_RECYCLING") != NULL ? 0 : BYTES_KEPT;
    return most;
}

static size_t shelf_for(size_t size)
{
    size_t shelf = 0;

    while (shelf < SIZES && SMALLEST << shelf < size)
        shelf++;
    return shelf;
}

size_t recycle_size(size_t size)
{
    const size_t shelf = shelf_for(size);

    return shelf < SIZES ? SMALLEST << shelf : size;
}

void *recycle_take(size_t size)
{
    const size_t shelf = shelf_for(size);

    if (shelf == SIZES || is_foreign_thread() || shelves[shelf].first == NULL)
        return malloc(recycle_size(size));

    void **block = shelves[shelf].first;
    shelves[shelf].first = *block;
    shelves[shelf].bytes -= SMALLEST << shelf;
    return block;
}

void *recycle_calloc(size_t size)
{
    void *block = recycle_take(size);

    return block != NULL ? memset(block, 0, size) : NULL;
}

void recycle_give(void *block, size_t size)
{
    const size_t shelf = shelf_for(size);

    if (block == NULL || shelf == SIZES || is_foreign_thread() ||
        shelves[shelf].bytes + (SMALLEST << shelf) > bytes_kept()) {
        free(block);
        return;
    }
    *(void **)block = shelves[shelf].first;
    shelves[shelf].first = block;
    shelves[shelf].bytes += SMALLEST << shelf;
}
