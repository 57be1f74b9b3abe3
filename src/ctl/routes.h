/* routes.h: which URLs a web server must send to the daemon for each handler, and whether they are
 * files that it has to find first. Of a handler's conditions only `mount`, `path` and `host` narrow
 * its route; the daemon tests the rest. Programs among the documents get a route each, since a
 * pattern would also run files that visitors upload. */
#ifndef STINTD_CTL_ROUTES_H
#define STINTD_CTL_ROUTES_H

#include "ctl/ctl.h"

struct route {
    const struct handler *handler;
    enum {
        ROUTE_URLS,    /* no file stands behind them */
        ROUTE_PHP,     /* the PHP pages among them */
        ROUTE_PROGRAMS /* the programs in cgi_root */
    } kind;
    const char *regex;   /* starts with ^; NULL for the whole site */
    const char *hosts;   /* a regex for the Host header, or NULL for any */
    const char *ending;  /* of all its files, such as ".php"; or "" */
    const char *folders; /* a regex for those whose index page it has beyond `regex`, or NULL */
    const char *prefix;  /* the URL of a cgi_root outside the documents, or NULL */
};

struct routes {
    const char *root; /* the site's document root */
    const char
        *host; /* if not NULL, only this host's handlers count, and no route tests the host */
    struct route *items;
    size_t count;
};

/* Adds them in the order of the handlers, less repeats. False after an error. */
bool routes_find(struct ctl *ctl, struct routes *routes);
/* A regex for just this text. */
const char *routes_literal(struct ctl *ctl, const char *text);

#endif
