/* backend.h: the memory store behind the table of operations. Each is over at once. */
#ifndef STINTD_STORE_MEMORY_BACKEND_H
#define STINTD_STORE_MEMORY_BACKEND_H

#include "store/backend.h"
#include "store/memory/memory.h"

/* Set `backend.ops` to &memory_ops. Its `destroy` frees the members, and not the struct. */
struct memory_backend {
    struct backend backend;
    struct memory *memory;
    struct overrides overrides;
};

extern const struct backend_ops memory_ops;

#endif
