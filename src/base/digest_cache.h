/* digest_cache.h: remembers the digests of the keys that were sent lately, since SHA-256 is a sixth
 * of a request's work. It holds no key, only a keyed hash of each. For the loop's thread alone. */
#ifndef STINTD_BASE_DIGEST_CACHE_H
#define STINTD_BASE_DIGEST_CACHE_H

#include "base/digest.h"

/* As digest_text. */
char *digest_cached(struct span data, char text[DIGEST_TEXT_SIZE]);

#endif
