/* key_editor.h: what `stintctl key` does to the key file, or to the keys in Redis. The
 * configuration is loaded. A function that returns false has said why. */
#ifndef STINTD_CTL_KEY_EDITOR_H
#define STINTD_CTL_KEY_EDITOR_H

#include "conf/keyring.h"
#include "ctl/ctl.h"

struct listed_key {
    const char *name, *plan, *digest;
    int64_t expires_ms; /* 0 for never */
    int line;           /* 0 in Redis */
};

struct listed_keys {
    struct listed_key *items;
    size_t count;
};

struct key_editor {
    /* Unless `plan_given`, the key takes the plan that its name has. */
    bool (*add)(struct ctl *ctl, struct listed_key *key, bool plan_given);
    bool (*list)(struct ctl *ctl, struct listed_keys *keys);
    /* These count the keys concerned. If there are none, they change nothing. */
    bool (*set_plan)(struct ctl *ctl, const char *name, const char *plan, int64_t *count);
    bool (*remove)(struct ctl *ctl, const char *name_or_digest, int64_t *count);
};

extern const struct key_editor key_editor_file, key_editor_redis;

/* key_editor_redis.c: adds the keys of a key file, and counts them. */
bool key_editor_import(struct ctl *ctl, const char *path, int64_t *count);

/* key.c: for both editors. */
void listed_keys_add(struct ctl *ctl, struct listed_keys *keys, struct listed_key key);
/* For a new key whose name has `plan` already. */
bool key_shares_plan(struct ctl *ctl, struct listed_key *key, bool plan_given, const char *plan);
/* Whether `start`, in lower case, is enough of the digest to name it. */
bool key_digest_starts(const char *digest, const char *start);
/* Whether so many matches by name and by digest leave no doubt of what is to be removed. */
bool key_choice_is_clear(struct ctl *ctl, int64_t by_name, int64_t by_digest);

#endif
