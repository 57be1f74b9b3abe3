/* overrides.h: the bans and allow entries that an administrator has set by hand. No I/O.
 * Each is named as its member of the sorted set PREFIX:overrides: "ban:ip=192.0.2.0/24" or
 * "allow:key=acme". Add them, seal the list, then ask. A zeroed struct is an empty list. */
#ifndef STINTD_ADMIT_OVERRIDES_H
#define STINTD_ADMIT_OVERRIDES_H

#include <stddef.h>

#include "base/addr.h"

#define OVERRIDES_MAX 10000
#define OVERRIDE_MEMBER_LONGEST 512
#define OVERRIDES_KEY_SUFFIX ":overrides"
/* Stands for the limit of a manual ban. No section can have this name. */
#define OVERRIDE_LIMIT_NAME "(manual)"
#define OVERRIDE_LONGEST_MS (3660 * INT64_C(86400000))

enum override_kind { OVERRIDE_BAN, OVERRIDE_ALLOW, OVERRIDE_KINDS };
extern const char *const override_names[OVERRIDE_KINDS];
extern const char overrides_full[];

struct override {
    char *member;
    enum override_kind kind;
    const char *client;     /* the end of `member`: "ip=192.0.2.7" */
    const char *key_id;     /* the end of that; or NULL, and then it is for */
    struct network network; /* these addresses */
    int64_t ends_ms;        /* by the store's clock */
};

struct overrides {
    struct override *items;
    size_t count, room;
    int64_t skew_ms;     /* the store's clock less our own */
    int64_t keys_end_ms; /* when the last of those for a key ends */
    /* For each size of network in the list, the bits that vary within it. */
    struct addr host_masks[ADDR_BITS + 1];
    size_t mask_count;
};

/* A member of another form is left out. False if memory runs out. */
bool overrides_add(struct overrides *list, const char *member, int64_t ends_ms);
/* Also drops those that have ended, and repeats. */
void overrides_seal(struct overrides *list, int64_t wall_ms);
/* In a sealed list, lets one last for `ms` from now; 0 lifts it. Returns NULL, or what is wrong. */
const char *overrides_set(struct overrides *list, const char *member, int64_t ms, int64_t wall_ms);
void overrides_free(struct overrides *list);

/* `wall_ms`, here and elsewhere, is this host's time. Returns the store's. */
int64_t overrides_now_ms(const struct overrides *list, int64_t wall_ms);
/* Of those in force for this address or this key, the one that ends last; or NULL. Either may be
 * NULL. */
const struct override *overrides_find(const struct overrides *list, enum override_kind kind,
                                      const struct addr *address, const char *key_id,
                                      int64_t wall_ms);

#endif
