#include "config.h"

#include "base/addr.h"

#include <arpa/inet.h>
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

/* Takes exactly what inet_pton does, without the copy that it needs. */
static bool parse_v4(struct span text, struct addr *addr)
{
    const char *at = text.text;
    const char *end = at + text.length;

    for (int i = 0; i < 4; i++) {
        if ((i > 0 && (at == end || *at++ != '.')) || at == end || *at < '0' || *at > '9')
            return false;
        int number = *at++ - '0';
        while (number > 0 && number < 100 && at < end && *at >= '0' && *at <= '9')
            number = 10 * number + (*at++ - '0');
        if (number > 255)
            return false;
        addr->bytes[V4_OFFSET + i] = (uint8_t)number;
    }
    memcpy(addr->bytes, v4_prefix, V4_OFFSET);
    return at == end;
}

bool addr_parse(struct span text, struct addr *addr)
{
    char copy[ADDR_WRITTEN_SIZE];

    if (text.length > 0 && parse_v4(text, addr))
        return true;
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
    struct network network = {*addr, *addr};
    const size_t whole = (size_t)bits / 8;

    if (whole < sizeof addr->bytes) {
        memset(network.first.bytes + whole, 0, sizeof addr->bytes - whole);
        memset(network.last.bytes + whole, 0xff, sizeof addr->bytes - whole);
        network.first.bytes[whole] = (uint8_t)(addr->bytes[whole] & ~(0xff >> bits % 8));
        network.last.bytes[whole] = (uint8_t)(addr->bytes[whole] | 0xff >> bits % 8);
    }
    return network;
}

/* inet_ntop does these with sprintf, which takes thousands of instructions. Each returns the end,
 * and adds no NUL. */
static inline char *format_byte(unsigned byte, char *text)
{
    if (byte >= 100)
        *text++ = (char)('0' + byte / 100);
    if (byte >= 10)
        *text++ = (char)('0' + byte / 10 % 10);
    *text++ = (char)('0' + byte % 10);
    return text;
}

static char *format_v4(const uint8_t *bytes, char *text)
{
    for (int i = 0; i < 4; i++) {
        text = format_byte(bytes[i], text);
        *text++ = '.';
    }
    return text - 1;
}

/* RFC 5952: the first of the longest runs of two or more zero groups is left out. */
static char *format_v6(const uint8_t *bytes, char *text)
{
    unsigned groups[8];
    int gap = -1;
    int gap_length = 1;

    for (int i = 0, run = 0; i < 8; i++) {
        groups[i] = (unsigned)bytes[2 * i] << 8 | bytes[2 * i + 1];
        run = groups[i] == 0 ? run + 1 : 0;
        if (run > gap_length) {
            gap = i + 1 - run;
            gap_length = run;
        }
    }
    if (gap == 0 && gap_length == 6) {
        text[0] = text[1] = ':';
        return format_v4(bytes + V4_OFFSET, text + 2);
    }
    for (int i = 0; i < 8; i++) {
        if (i == gap) {
            *text++ = ':';
            *text++ = ':';
            i += gap_length - 1;
            continue;
        }
        if (i > 0 && (gap < 0 || i != gap + gap_length))
            *text++ = ':';
        for (int shift = 12; shift >= 0; shift -= 4)
            if (shift == 0 || groups[i] >> shift != 0)
                *text++ = "0123456789abcdef"[groups[i] >> shift & 0xf];
    }
    return text;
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
    char *end = v4 ? format_v4(first.bytes + V4_OFFSET, text) : format_v6(first.bytes, text);

    if (bits < ADDR_BITS) {
        *end++ = '/';
        end = format_byte((unsigned)(v4 ? v4_bits : v6_bits), end);
    }
    *end = '\0';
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
