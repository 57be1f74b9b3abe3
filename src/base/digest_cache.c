#include "config.h"

#include "base/digest_cache.h"

#include <string.h>

#include <event2/util.h>

#include "base/siphash.h"

/* 640 KiB, of which only the pages in use take memory. */
#define SETS 2048
#define WAYS 8

static struct set {
    uint64_t hashes[WAYS]; /* 0 where there is none */
    char digests[WAYS][DIGEST_TEXT_SIZE - 1];
} sets[SETS];

char *digest_cached(struct span data, char text[DIGEST_TEXT_SIZE])
{
    static uint8_t seed[SIPHASH_KEY_SIZE];
    static uint64_t misses;

    if (misses == 0)
        evutil_secure_rng_get_bytes(seed, sizeof seed);
    const uint64_t hash = siphash(seed, data.text, data.length) | 1;
    struct set *set = &sets[(hash >> 1) % SETS];
    size_t way = 0;

    while (way < WAYS && set->hashes[way] != hash && set->hashes[way] != 0)
        way++;
    if (way < WAYS && set->hashes[way] == hash) {
        text[sizeof set->digests[way]] = '\0';
        return memcpy(text, set->digests[way], sizeof set->digests[way]);
    }
    misses++;
    way = way < WAYS ? way : (size_t)(misses % WAYS);
    set->hashes[way] = hash;
    memcpy(set->digests[way], digest_text(data, text), sizeof set->digests[way]);
    return text;
}
