#include "config.h"

#include "base/siphash.h"

static inline uint64_t little_endian(const uint8_t *b)
{
    return (uint64_t)b[0] | (uint64_t)b[1] << 8 | (uint64_t)b[2] << 16 | (uint64_t)b[3] << 24 |
           (uint64_t)b[4] << 32 | (uint64_t)b[5] << 40 | (uint64_t)b[6] << 48 |
           (uint64_t)b[7] << 56;
}

static inline uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

/* One round, which takes in a word. */
static inline void mix(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
    v[0] ^= word;
}

uint64_t siphash(const uint8_t key[SIPHASH_KEY_SIZE], const void *data, size_t length)
{
    const uint64_t k0 = little_endian(key);
    const uint64_t k1 = little_endian(key + 8);
    uint64_t v[4] = {k0 ^ UINT64_C(0x736f6d6570736575), k1 ^ UINT64_C(0x646f72616e646f6d),
                     k0 ^ UINT64_C(0x6c7967656e657261), k1 ^ UINT64_C(0x7465646279746573)};
    const uint8_t *bytes = data;
    uint64_t last = (uint64_t)length << 56;

    for (; length >= 8; bytes += 8, length -= 8)
        mix(v, little_endian(bytes));
    if (length > 0 && bytes != data)
        last |= little_endian(bytes + length - 8) >> 8 * (8 - length);
    else
        for (size_t i = 0; i < length; i++)
            last |= (uint64_t)bytes[i] << 8 * i;
    mix(v, last);
    v[2] ^= 0xff;
    mix(v, 0);
    mix(v, 0);
    mix(v, 0);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
