#include "config.h"

#include "front/web_servers.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/addr.h"
#include "base/log.h"

bool web_servers_include_peer(int fd)
{
    struct span rest = span_trim(span_of(getenv("FCGI_WEB_SERVER_ADDRS")));
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char text[2 * ADDR_TEXT_SIZE];
    struct addr peer;
    struct addr listed;

    if (rest.length == 0)
        return true;
    if (getpeername(fd, (struct sockaddr *)&address, &size) != 0)
        return false;
    if (address.ss_family != AF_INET && address.ss_family != AF_INET6)
        return true;
    if (getnameinfo((struct sockaddr *)&address, size, text, sizeof text, NULL, 0,
                    NI_NUMERICHOST) ||
        !addr_parse(span_of(text), &peer))
        return false;
    for (struct span item; span_next(&rest, ", \t", &item);)
        if (addr_parse(item, &listed) && memcmp(&listed, &peer, sizeof peer) == 0)
            return true;
    log_fault("event=connection_error cause=\"%s is not in FCGI_WEB_SERVER_ADDRS\"", text);
    return false;
}
