"""Cookies of the shield from before a run, made as src/admit/shield/cookie.h describes."""
import hmac
import struct
import time

SECRET = "5d1f8e0b7a3c49d2b6e4f0a19c8d7e23"
MASK = (1 << 64) - 1


def siphash_1_3(key: bytes, message: bytes) -> int:
    k0, k1 = struct.unpack("<QQ", key)
    v = [k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d,
         k0 ^ 0x6c7967656e657261, k1 ^ 0x7465646279746573]

    def rotate(word: int, bits: int) -> int:
        return (word << bits | word >> 64 - bits) & MASK

    def mix(word: int) -> None:
        v[3] ^= word
        for a, b, bits, turn in (0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32):
            v[a] = v[a] + v[b] & MASK
            v[b] = rotate(v[b], bits) ^ v[a]
            v[a] = rotate(v[a], turn)
        v[0] ^= word

    padded = message + bytes(7 - len(message) % 8) + bytes([len(message)])
    for word, in struct.iter_unpack("<Q", padded):
        mix(word)
    v[2] ^= 0xff
    for _ in range(3):
        mix(0)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


def old_cookie(visitor: int, age_s: float, confirmed: bool) -> str:
    born_ms = int((time.time() - age_s) * 1000)
    value = f"1{'c' if confirmed else 'r'}{visitor:016x}{born_ms:012x}{born_ms:012x}"
    key = hmac.digest(SECRET.encode(), b"shield", "sha256")[:16]
    return f"stintd_shield={value}{siphash_1_3(key, value.encode()):016x}"
