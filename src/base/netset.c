#include "config.h"

#include "base/netset.h"

#include <stdlib.h>
#include <string.h>

static int compare_addrs(const struct addr *a, const struct addr *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

bool netset_add(struct netset *set, struct arena *arena, const struct network *network)
{
    struct netset_family *family =
        addr_is_v4(&network->first) && addr_is_v4(&network->last) ? &set->v4 : &set->v6;
    struct network *ranges = arena_grow(arena, family->ranges, family->count, sizeof *ranges);

    if (ranges == NULL)
        return false;
    family->ranges = ranges;
    ranges[family->count++] = *network;
    set->arena = arena;
    set->count++;
    return true;
}

bool netset_include(struct netset *set, struct arena *arena, const struct netset *part)
{
    const struct netset **parts =
        arena_grow(arena, set->parts, set->part_count, sizeof(const struct netset *));

    if (parts == NULL)
        return false;
    set->parts = parts;
    parts[set->part_count++] = part;
    return true;
}

static int by_first(const void *a, const void *b)
{
    return compare_addrs(&((const struct network *)a)->first, &((const struct network *)b)->first);
}

static void sort_and_merge(struct netset_family *family)
{
    qsort(family->ranges, family->count, sizeof *family->ranges, by_first);
    struct network *kept = family->ranges;
    for (size_t i = 1; i < family->count; i++) {
        const struct network *next = &family->ranges[i];
        if (compare_addrs(&next->first, &kept->last) > 0)
            *++kept = *next;
        else if (compare_addrs(&next->last, &kept->last) > 0)
            kept->last = next->last;
    }
    family->count = (size_t)(kept - family->ranges) + 1;
}

/* The half of an address that orders it within its family. */
static uint64_t position_of(const struct addr *addr, bool v4)
{
    const uint8_t *b = addr->bytes + (v4 ? 8 : 0);
    return (uint64_t)b[0] << 56 | (uint64_t)b[1] << 48 | (uint64_t)b[2] << 40 |
           (uint64_t)b[3] << 32 | (uint64_t)b[4] << 24 | (uint64_t)b[5] << 16 |
           (uint64_t)b[6] << 8 | b[7];
}

/* The first and last slices also take what lies beyond them. */
static size_t slice_of(const struct netset_family *family, uint64_t position)
{
    const uint64_t slice = position > family->base ? (position - family->base) >> family->shift : 0;
    return slice < family->slices ? (size_t)slice : family->slices - 1;
}

static void seal_family(struct netset_family *family, bool v4, struct arena *arena, bool move)
{
    if (family->count == 0)
        return;
    sort_and_merge(family);
    if (move) {
        const size_t size = family->count * sizeof *family->ranges;
        struct network *moved = arena_alloc(arena, size);
        if (moved == NULL) {
            *family = (struct netset_family){.ranges = NULL};
            return;
        }
        family->ranges = memcpy(moved, family->ranges, size);
    }
    family->slices = 2 * family->count;
    family->base = position_of(&family->ranges[0].first, v4);
    const uint64_t span = position_of(&family->ranges[family->count - 1].first, v4) - family->base;
    while (span >> family->shift >= family->slices)
        family->shift++;

    family->index = arena_alloc(arena, family->slices * sizeof *family->index);
    for (size_t i = family->count; family->index != NULL && i-- > 0;) {
        const struct network *range = &family->ranges[i];
        const size_t last = slice_of(family, position_of(&range->last, v4));
        for (size_t at = slice_of(family, position_of(&range->first, v4)); at <= last; at++)
            family->index[at] = (struct netset_slice){(uint32_t)i, family->index[at].count + 1};
    }
}

void netset_seal_into(struct netset *set, struct arena *arena)
{
    seal_family(&set->v4, true, arena, arena != set->arena);
    seal_family(&set->v6, false, arena, arena != set->arena);
    set->arena = arena;
    set->given = true;
}

void netset_seal(struct netset *set)
{
    netset_seal_into(set, set->arena);
}

static int by_containment(const void *addr, const void *range)
{
    const struct network *network = range;
    if (compare_addrs(addr, &network->first) < 0)
        return -1;
    return compare_addrs(addr, &network->last) > 0;
}

bool netset_contains(const struct netset *set, const struct addr *addr)
{
    const bool v4 = addr_is_v4(addr);
    const struct netset_family *family = v4 ? &set->v4 : &set->v6;

    for (size_t i = 0; i < set->part_count; i++)
        if (netset_contains(set->parts[i], addr))
            return true;
    if (family->index == NULL)
        return false;
    const struct netset_slice slice = family->index[slice_of(family, position_of(addr, v4))];
    return bsearch(addr, family->ranges + slice.first, slice.count, sizeof *family->ranges,
                   by_containment) != NULL;
}
