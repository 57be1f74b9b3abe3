/* keyring.h: the key file, "KEY NAME [PLAN] [expires=DATE]" on each line. Only digests of the keys
 * are kept. Reading touches nothing but its arguments, so a worker thread may do it. */
#ifndef STINTD_CONF_KEYRING_H
#define STINTD_CONF_KEYRING_H

#include "base/digest.h"
#include "base/lines.h"
#include "conf/report.h"

#define KEYRING_NAME_LONGEST ((size_t)128)
#define KEYRING_ID_SIZE (3 * KEYRING_NAME_LONGEST + 1)
#define KEYRING_EXPIRY_MAX_S INT64_C(253402300799) /* the end of the year 9999 */
#define KEYRING_EXPIRY_MARK "expires="
#define KEYRING_DIGEST_MARK "sha256:"
/* This comment and a digest_text withdraw a key even while the file has a mistake. */
#define KEYRING_REVOKED_MARK "# revoked "

struct keyring;

/* Whom keys belong to. All keys of one name have the same holder. */
struct key_holder {
    const char *name; /* as written */
    const char *id;   /* in lower case, and safe inside a Redis key */
    const char *plan; /* in lower case, or NULL */
};

/* An empty one, for a file of about that many bytes. NULL if memory runs out. */
struct keyring *keyring_new(int64_t file_size);
/* Once only. A line with a mistake is reported under `path`, and left out. */
void keyring_read(struct keyring *keyring, struct span text, const char *path,
                  struct report *report);
void keyring_swap(struct keyring *a, struct keyring *b);
/* Forgets the keys that `newer` marks as revoked. */
void keyring_apply_revocations(struct keyring *keyring, const struct keyring *newer);
/* Takes NULL too. */
void keyring_free(struct keyring *keyring);

/* Reads the KEY of a line, and changes it. Returns NULL, or what is wrong. */
const char *keyring_digest(char *key, char digest[DIGEST_WHOLE_TEXT_SIZE]);
/* The date in a field that is an expiry, or NULL for another field. Takes NULL too. */
const char *keyring_expiry_in(const char *field);
/* Whether it has 1 to 128 bytes, and no control character. */
bool keyring_name_is_usable(const char *name);
/* Returns `id`. */
char *keyring_id(const char *name, char id[KEYRING_ID_SIZE]);
/* `digest` is the digest_text of a key. NULL if it is not listed. An expiry of 0 is never. */
const struct key_holder *keyring_find(const struct keyring *keyring, const char *digest,
                                      int64_t *expires_ms);
/* By its name or its id, in any letter case. NULL if there is none. */
const struct key_holder *keyring_holder(const struct keyring *keyring, const char *name);
bool keyring_has_plan(const struct keyring *keyring, const char *plan);
/* Whether the file holds a key itself, and not just digests. */
bool keyring_has_plain_keys(const struct keyring *keyring);
size_t keyring_count(const struct keyring *keyring);

#endif
