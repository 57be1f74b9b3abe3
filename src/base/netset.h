/* netset.h: a set of networks. Add them all, seal it, then ask. A zeroed struct is an empty set.
 * An IPv6 network holds no IPv4 address, even one such as ::/0 that spans their mapped form. */
#ifndef STINTD_BASE_NETSET_H
#define STINTD_BASE_NETSET_H

#include "base/addr.h"
#include "base/arena.h"

/* The ranges that reach into one slice. */
struct netset_slice {
    uint32_t first, count;
};

/* The networks of one family. An index cuts the span from the first to the last into equal slices,
 * two for each network, so that a lookup has only its own slice to search. */
struct netset_family {
    struct network *ranges; /* once sealed: sorted, and none overlaps another */
    size_t count;
    struct netset_slice *index;
    size_t slices;
    uint64_t base; /* where the first slice starts */
    int shift;     /* a slice is 2^shift wide */
};

struct netset {
    struct netset_family v4, v6;
    struct arena *arena; /* borrowed */
    size_t count;
    const struct netset **parts; /* other sets that it includes, which may change */
    size_t part_count;
    bool given; /* true once sealed, which tells an empty list from an absent one */
};

bool netset_add(struct netset *set, struct arena *arena, const struct network *network);
/* Borrows `part`. */
bool netset_include(struct netset *set, struct arena *arena, const struct netset *part);
/* If memory runs out, the arena says so, and the set must not be used. */
void netset_seal(struct netset *set);
/* Likewise, and moves it to `arena`, so that the one in which it grew can be freed. */
void netset_seal_into(struct netset *set, struct arena *arena);
bool netset_contains(const struct netset *set, const struct addr *addr);

#endif
