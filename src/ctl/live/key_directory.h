/* key_directory.h: whose a key is and what plan a name has, for stintctl: from the key file, or
 * from Redis. A call that returns false has put the cause in the store's `trouble`. With a key
 * file the store need not be open, but must have its `ctl`. */
#ifndef STINTD_CTL_LIVE_KEY_DIRECTORY_H
#define STINTD_CTL_LIVE_KEY_DIRECTORY_H

#include "ctl/live/admin_store.h"
#include "store/keys/layout.h"

/* "Redis", or the file's path. */
const char *key_directory_name(const struct conf *conf);
/* Answers the lookups, as a gateway's cache would. */
bool key_directory_look_up(struct admin_store *store, struct key_lookups *lookups);
/* The holder of that name or id, in any letter case; its `id` is NULL if there is none. In Redis,
 * a name that has no entry among the plans is found only with `thorough`, which walks all keys. */
bool key_directory_holder(struct admin_store *store, const char *name, bool thorough,
                          struct key_holder *holder);
/* Redis only: the plan of exactly that name, "" for none, or NULL if the name has no entry. */
bool key_directory_plan(struct admin_store *store, const char *name, const char **plan);
/* Redis only: visits each key that has a good record, some perhaps twice. */
bool key_directory_each(struct admin_store *store,
                        void (*visit)(void *context, const char *digest,
                                      const struct key_record *record),
                        void *context);

#endif
