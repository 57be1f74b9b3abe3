/* recycle.h: memory that each request needs for a moment. A few freed blocks of each size are kept
 * for the next, which costs a fraction of malloc and free. The environment variable
 * STINTD_NO_RECYCLING turns that off, for valgrind and the like. */
#ifndef STINTD_BASE_RECYCLE_H
#define STINTD_BASE_RECYCLE_H

#include <stddef.h>

/* How much a block that is asked for with this size can really hold. */
size_t recycle_size(size_t size);
/* Not zeroed. NULL if memory runs out. */
void *recycle_take(size_t size);
/* Zeroed. */
void *recycle_calloc(size_t size);
/* `size` is the one asked for, or the real one. Takes NULL too. */
void recycle_give(void *block, size_t size);

/* Call it before starting a thread. Other threads then get plain malloc and free. */
void recycle_keep_to_this_thread(void);

#endif
