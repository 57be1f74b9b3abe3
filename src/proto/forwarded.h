/* forwarded.h: reads the list of addresses that proxies put in a header.
 * It reads from the right, where the nearest proxy wrote, so that nothing which a client sent
 * before, not even an open quote, changes the meaning of what follows. */
#ifndef STINTD_PROTO_FORWARDED_H
#define STINTD_PROTO_FORWARDED_H

#include "base/addr.h"

enum hop_format {
    HOPS_ADDRESSES, /* X-Forwarded-For and its like: a port is optional */
    HOPS_WITH_PORT, /* CloudFront-Viewer-Address: always a port, and IPv6 has no brackets */
    HOPS_RFC_7239   /* Forwarded */
};

/* From the CGI variable of the header. */
enum hop_format forwarded_format(const char *variable);
/* Takes the last element off the list. It is empty where the list has two commas in a row. */
struct span forwarded_take_last(struct span *list, enum hop_format format);
/* The part of an element that names a host. Empty if there is none, or the element is malformed. */
struct span forwarded_node(struct span element, enum hop_format format);
bool forwarded_address(struct span node, enum hop_format format, struct addr *addr);
/* Whether it is how a web server names a peer on a Unix socket. */
bool forwarded_is_unix(struct span node);

#endif
