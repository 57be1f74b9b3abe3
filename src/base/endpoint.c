#include "config.h"

#include "base/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/compat.h"
#include "base/text.h"

const char *endpoint_set_path(struct endpoint *endpoint, const char *path)
{
    struct sockaddr_un local;

    if (strlen(path) >= sizeof local.sun_path)
        return "is too long for the path of a socket (about 100 bytes at most)";
    memset(&local, 0, sizeof local);
    local.sun_family = AF_UNIX;
    snprintf(local.sun_path, sizeof local.sun_path, "%s", path);

    memset(endpoint, 0, sizeof *endpoint);
    snprintf(endpoint->host, sizeof endpoint->host, "%s", path);
    snprintf(endpoint->text, sizeof endpoint->text, "%s", path);
    memcpy(&endpoint->addresses[0].storage, &local, sizeof local);
    endpoint->addresses[0].length = sizeof local;
    endpoint->count = 1;
    return NULL;
}

void endpoint_set_addresses(struct endpoint *endpoint, const struct addrinfo *found)
{
    endpoint->count = 0;
    for (; found != NULL && endpoint->count < ENDPOINT_ADDRESSES; found = found->ai_next) {
        struct socket_address *address = &endpoint->addresses[endpoint->count++];
        memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
        address->length = found->ai_addrlen;
    }
}

static const char *look_up(struct endpoint *endpoint, int flags)
{
    const struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    char port[8];

    snprintf(port, sizeof port, "%u", (unsigned)endpoint->port);
    const int error = getaddrinfo(endpoint->host, port, &hints, &found);
    if (error != 0)
        return gai_strerror(error);
    endpoint_set_addresses(endpoint, found);
    freeaddrinfo(found);
    return NULL;
}

const char *endpoint_resolve(struct endpoint *endpoint)
{
    return endpoint->named ? look_up(endpoint, 0) : NULL;
}

const char *endpoint_set_host(struct endpoint *endpoint, const char *host, int64_t port)
{
    if (port < 1 || port > UINT16_MAX)
        return "needs a port from 1 to 65535";
    if (strlen(host) >= sizeof endpoint->host ||
        !text_made_of(host, TEXT_LETTERS TEXT_DIGITS ".-_:%"))
        return "is not a path, host:port or [IPv6 address]:port";

    memset(endpoint, 0, sizeof *endpoint);
    snprintf(endpoint->host, sizeof endpoint->host, "%s", host);
    endpoint->port = (uint16_t)port;
    const bool v6 = strchr(host, ':') != NULL;
    snprintf(endpoint->text, sizeof endpoint->text, "%s%s%s:%u", v6 ? "[" : "", host, v6 ? "]" : "",
             (unsigned)endpoint->port);
    endpoint->named = look_up(endpoint, AI_NUMERICHOST) != NULL;
    if (endpoint->named && (v6 || text_made_of(host, TEXT_DIGITS ".")))
        return "has an address that is not valid";
    return NULL;
}

const char *endpoint_parse(struct endpoint *endpoint, const char *text, uint16_t default_port)
{
    char host[ENDPOINT_HOST_SIZE + 1];

    if (text_made_of(text, TEXT_DIGITS))
        return endpoint_set_host(endpoint, "127.0.0.1", strtoll(text, NULL, 10));

    const size_t bracket = *text == '[';
    const size_t length = strcspn(text + bracket, bracket ? "]" : ":");
    const char *rest = text + bracket + length;
    if (bracket && *rest++ != ']')
        return "lacks the ] that closes an IPv6 address";
    if (*rest != '\0' && strchr(rest + 1, ':') != NULL)
        return "needs brackets around an IPv6 address, as in [::1]:9000";
    if (*rest == '\0' && default_port == 0)
        return "needs a port, as in 127.0.0.1:9000, or a slash if it is a path";
    if (*rest != '\0' && (*rest != ':' || !text_made_of(rest + 1, TEXT_DIGITS)))
        return "needs a port from 1 to 65535";

    snprintf(host, sizeof host, "%.*s", (int)length, text + bracket);
    return endpoint_set_host(endpoint, host, *rest ? strtoll(rest + 1, NULL, 10) : default_port);
}

bool endpoint_same_socket(const struct endpoint *a, const struct endpoint *b)
{
    struct stat one;
    struct stat other;

    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++)
            if (!memcmp(&a->addresses[i].storage, &b->addresses[j].storage, a->addresses[i].length))
                return true;
    return a->port == 0 && b->port == 0 && stat(a->host, &one) == 0 && stat(b->host, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

int socket_open(const struct socket_address *address)
{
    const int fd = compat_socket(address->storage.ss_family);
    if (fd >= 0 && address->storage.ss_family != AF_UNIX)
        socket_no_delay(fd);
    return fd;
}

void socket_no_delay(int fd)
{
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}
