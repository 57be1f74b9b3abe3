/* web_servers.h: FCGI_WEB_SERVER_ADDRS, FastCGI's list of the addresses that may connect. */
#ifndef STINTD_FRONT_WEB_SERVERS_H
#define STINTD_FRONT_WEB_SERVERS_H

#include <stdbool.h>

/* False, after a log line, for a TCP peer that the variable does not list. As in libfcgi, a Unix
 * socket is left to its file's permissions. */
bool web_servers_include_peer(int fd);

#endif
