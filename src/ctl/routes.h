/* routes.h: which URLs a web server must send to the daemon for each handler, and whether they are
 * files that it has to find first. Of a handler's conditions only `mount` and `path` narrow its
 * route; the daemon tests the rest. A route may be too wide, never so narrow as to be bypassed. */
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
    const char *ending;  /* of all its files, such as ".php"; or "" */
    const char *folders; /* a regex for those whose index page it has beyond `regex`, or NULL */
    const char *prefix;  /* the URL of a cgi_root outside the documents, or NULL */
};

/* In the order of the handlers, less repeats. `root` is the site's document root. */
struct route *routes_find(struct ctl *ctl, const char *root, size_t *count);
/* A regex for just this text. */
const char *routes_literal(struct ctl *ctl, const char *text);

#endif
