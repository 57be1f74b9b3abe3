/* endpoint.h: where a socket listens or connects: a path, host:port, [v6]:port or a bare port. */
#ifndef STINTD_BASE_ENDPOINT_H
#define STINTD_BASE_ENDPOINT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define ENDPOINT_HOST_SIZE 256
#define ENDPOINT_ADDRESSES 4

struct socket_address {
    struct sockaddr_storage storage;
    socklen_t length;
};

struct endpoint {
    char text[ENDPOINT_HOST_SIZE + 8]; /* for messages and comparisons; empty if not set */
    char host[ENDPOINT_HOST_SIZE];     /* or the path */
    uint16_t port;                     /* 0 for a path */
    bool named;                        /* the host is a name, and its addresses may change */
    size_t count;                      /* 0 until a name has been looked up */
    struct socket_address addresses[ENDPOINT_ADDRESSES];
};

struct addrinfo;

/* These return NULL, or what is wrong. None of them looks a name up. */
const char *endpoint_set_path(struct endpoint *endpoint, const char *path);
const char *endpoint_set_host(struct endpoint *endpoint, const char *host, int64_t port);
/* Reads anything but a path. Without a port it takes `default_port`, unless that is 0. */
const char *endpoint_parse(struct endpoint *endpoint, const char *text, uint16_t default_port);

/* Looks the name up, and blocks while it does. Returns NULL, or what is wrong. */
const char *endpoint_resolve(struct endpoint *endpoint);
/* Takes the result of a lookup made elsewhere. */
void endpoint_set_addresses(struct endpoint *endpoint, const struct addrinfo *found);

/* Whether both name one socket, however they spell it. */
bool endpoint_same_socket(const struct endpoint *a, const struct endpoint *b);

/* A non-blocking, close-on-exec stream socket of the address's family, or -1. */
int socket_open(const struct socket_address *address);
/* Sends small writes at once. Does nothing to a socket that is not TCP. */
void socket_no_delay(int fd);

#endif
