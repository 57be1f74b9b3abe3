/* arena.h: memory that is released all at once, with the request or configuration that owns it.
 * A zeroed struct is an empty arena. Every call returns NULL when memory runs out and sets
 * `failed`, so a long computation may carry on and be checked once at its end. */
#ifndef STINTD_BASE_ARENA_H
#define STINTD_BASE_ARENA_H

#include <stdbool.h>

#include "base/util.h"

struct arena {
    struct arena_block *blocks;
    char *spare;
    size_t spare_size;
    bool failed;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size);
/* Likewise, but not zeroed. */
void *arena_take(struct arena *arena, size_t size);
/* Has the next `size` bytes of small allocations come from one block. The C library gives a large
 * block back to the system at once, which it does not do for many small ones. */
void arena_reserve(struct arena *arena, size_t size);
/* Returns `array`, or a copy of it, with room for one more than the `count` that it holds.
 * Only for arrays that start as NULL and grow by this call alone. */
void *arena_grow(struct arena *arena, void *array, size_t count, size_t item_size);
char *arena_strdup(struct arena *arena, const char *text);
/* Copies exactly `length` bytes and adds a NUL. */
char *arena_copy(struct arena *arena, const char *bytes, size_t length);
#define JOIN_END ((const char *)NULL)
/* At most 16 texts, up to JOIN_END, one after another. Several times as fast as arena_printf. */
char *arena_join(struct arena *arena, ...) ENDS_WITH_NULL;
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_free(struct arena *arena);

#endif
