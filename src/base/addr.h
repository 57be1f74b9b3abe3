/* addr.h: IP addresses and networks. IPv4 is held in its IPv4-mapped form, so that one
 * comparison serves both families and ::ffff:192.0.2.1 is 192.0.2.1. */
#ifndef STINTD_BASE_ADDR_H
#define STINTD_BASE_ADDR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define ADDR_TEXT_SIZE 52
/* Enough for one with brackets, a zone and a port. */
#define ADDR_WRITTEN_SIZE 80
#define ADDR_BITS 128
#define ADDR_V4_BITS 32

struct addr {
    uint8_t bytes[16];
};

struct network {
    struct addr first, last;
};

/* Reads an address as proxies write it: a port, brackets and a zone are dropped. */
bool addr_parse(struct span text, struct addr *addr);
bool addr_is_v4(const struct addr *addr);
/* If it is an IPv4 host as NAT64 shows it, in 64:ff9b::/96, makes it that IPv4 address. */
bool addr_from_nat64(struct addr *addr);
struct addr addr_to_nat64(const struct addr *v4);
bool addr_is_loopback(const struct addr *addr);
/* The network of that length around the address: "192.0.2.0/24", or "192.0.2.7" at full length.
 * Returns `text`. */
char *addr_format(const struct addr *addr, int v4_bits, int v6_bits, char text[ADDR_TEXT_SIZE]);
/* Reads ADDRESS or ADDRESS/BITS. Returns NULL, or what is wrong. */
const char *network_parse(const char *text, struct network *network);
/* An IPv6 network holds no IPv4 address, even one such as ::/0 that spans their mapped form. */
bool network_holds(const struct network *network, const struct addr *addr);

#endif
