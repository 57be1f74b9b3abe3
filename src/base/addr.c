#include "config.h"

#include "base/addr.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define V4_OFFSET 12

static const uint8_t v4_prefix[V4_OFFSET] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
static const uint8_t nat64_prefix[V4_OFFSET] = {0, 0x64, 0xff, 0x9b};

static bool parse_bare(const char *text, struct addr *addr)
{
    memcpy(addr->bytes, v4_prefix, V4_OFFSET);
    return inet_pton(AF_INET, text, addr->bytes + V4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, addr->bytes) == 1;
}

bool addr_parse(struct span text, struct addr *addr)
{
    char copy[ADDR_WRITTEN_SIZE];

    text = span_trim(text);
    if (text.length == 0 || text.length >= sizeof copy)
        return false;
    memcpy(copy, text.text, text.length);
    copy[text.length] = '\0';

    char *start = copy;
    char *colon = strchr(copy, ':');
    if (*start == '[') {
        char *end = strchr(++start, ']');
        if (end == NULL)
            return false;
        *end = '\0';
    } else if (colon != NULL && strchr(colon + 1, ':') == NULL) {
        *colon = '\0';
    }
    start[strcspn(start, "%")] = '\0';
    return parse_bare(start, addr);
}

bool addr_is_v4(const struct addr *addr)
{
    return memcmp(addr->bytes, v4_prefix, V4_OFFSET) == 0;
}

/* RFC 6052 keeps these out of the prefix, and they are the ones that lists of trust name. */
static bool is_private_v4(const uint8_t *bytes)
{
    return bytes[0] == 0 || bytes[0] == 10 || bytes[0] == 127 ||
           (bytes[0] == 100 && bytes[1] >> 6 == 1) || (bytes[0] == 169 && bytes[1] == 254) ||
           (bytes[0] == 172 && bytes[1] >> 4 == 1) || (bytes[0] == 192 && bytes[1] == 168);
}

bool addr_from_nat64(struct addr *addr)
{
    if (memcmp(addr->bytes, nat64_prefix, V4_OFFSET) != 0 || is_private_v4(addr->bytes + V4_OFFSET))
        return false;
    memcpy(addr->bytes, v4_prefix, V4_OFFSET);
    return true;
}

struct addr addr_to_nat64(const struct addr *v4)
{
    struct addr addr = *v4;

    memcpy(addr.bytes, nat64_prefix, V4_OFFSET);
    return addr;
}

static struct network network_around(const struct addr *addr, int bits)
{
    struct network network;
    for (int i = 0; i < (int)sizeof addr->bytes; i++) {
        const int kept = bits - 8 * i;
        const uint8_t host = kept >= 8 ? 0 : (uint8_t)(0xff >> (kept > 0 ? kept : 0));
        network.first.bytes[i] = (uint8_t)(addr->bytes[i] & ~host);
        network.last.bytes[i] = (uint8_t)(addr->bytes[i] | host);
    }
    return network;
}

/* inet_ntop does this with sprintf, which is slow enough to show in a replay. */
static void format_v4(const uint8_t *bytes, char *text)
{
    for (int i = 0; i < 4; i++) {
        if (bytes[i] >= 100)
            *text++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *text++ = (char)('0' + bytes[i] / 10 % 10);
        *text++ = (char)('0' + bytes[i] % 10);
        *text++ = i < 3 ? '.' : '\0';
    }
}

bool addr_is_loopback(const struct addr *addr)
{
    static const struct addr v6 = {.bytes = {[15] = 1}};

    return addr_is_v4(addr) ? addr->bytes[12] == 127 : memcmp(addr, &v6, sizeof v6) == 0;
}

char *addr_format(const struct addr *addr, int v4_bits, int v6_bits, char text[ADDR_TEXT_SIZE])
{
    const bool v4 = addr_is_v4(addr);
    const int bits = v4 ? ADDR_BITS - ADDR_V4_BITS + v4_bits : v6_bits;
    const struct addr first = bits < ADDR_BITS ? network_around(addr, bits).first : *addr;

    if (v4)
        format_v4(first.bytes + V4_OFFSET, text);
    else
        inet_ntop(AF_INET6, first.bytes, text, ADDR_TEXT_SIZE);
    if (bits < ADDR_BITS) {
        const size_t length = strlen(text);
        snprintf(text + length, ADDR_TEXT_SIZE - length, "/%d", v4 ? v4_bits : v6_bits);
    }
    return text;
}

const char *network_parse(const char *text, struct network *network)
{
    static const char not_one[] = "is not an address or a network such as 192.0.2.0/24";
    char bare[ADDR_TEXT_SIZE];
    struct addr addr;
    const size_t length = strcspn(text, "/");
    const size_t bracket = length > 2 && text[0] == '[' && text[length - 1] == ']';

    if (length >= sizeof bare)
        return not_one;
    memcpy(bare, text + bracket, length - 2 * bracket);
    bare[length - 2 * bracket] = '\0';
    if (!parse_bare(bare, &addr))
        return not_one;

    const int longest = strchr(bare, ':') != NULL ? ADDR_BITS : ADDR_V4_BITS;
    long bits = longest;
    if (text[length] == '/') {
        if (!text_made_of(text + length + 1, TEXT_DIGITS))
            return "needs a prefix length after the slash, as in 192.0.2.0/24";
        bits = strtol(text + length + 1, NULL, 10);
        if (bits > longest)
            return "has a prefix longer than the address (32 for IPv4, 128 for IPv6)";
    }
    *network = network_around(&addr, ADDR_BITS - longest + (int)bits);
    return NULL;
}

bool network_holds(const struct network *network, const struct addr *addr)
{
    return addr_is_v4(addr) == (addr_is_v4(&network->first) && addr_is_v4(&network->last)) &&
           memcmp(&network->first, addr, sizeof *addr) <= 0 &&
           memcmp(addr, &network->last, sizeof *addr) <= 0;
}
