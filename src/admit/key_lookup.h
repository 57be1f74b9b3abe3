/* key_lookup.h: with `[keys] store = redis`, what the store says of the keys that a request
 * carries. admit/ lists them and reads the answers; its caller fetches those in between. */
#ifndef STINTD_ADMIT_KEY_LOOKUP_H
#define STINTD_ADMIT_KEY_LOOKUP_H

#include "conf/conf.h"
#include "conf/keyring.h"
#include "proto/vars.h"

#define KEY_LOOKUPS_MAX 16

struct key_lookup {
    struct span key;
    char digest[DIGEST_WHOLE_TEXT_SIZE];
    enum { KEY_UNCHECKED, KEY_ABSENT, KEY_FOUND } state;
    struct key_holder holder;
    int64_t expires_ms; /* 0 for never */
};

struct key_lookups {
    struct key_lookup *items;
    size_t count;
    bool too_many;       /* the request has more keys than are looked up */
    struct arena *arena; /* the request's */
};

/* Every text that might be the request's key, each still unchecked. */
struct key_lookups key_lookups_for(const struct conf *conf, struct vars *vars);
/* Copies the holder into the arena. If memory runs out, the key stays unchecked. */
void key_lookup_found(struct key_lookup *lookup, struct arena *arena,
                      const struct key_holder *holder, int64_t expires_ms);

#endif
