/* fetch.h: gets the head of a page from the web server on this host, wherever its URL points. */
#ifndef STINTD_CTL_LIVE_FETCH_H
#define STINTD_CTL_LIVE_FETCH_H

#include "ctl/ctl.h"

struct fetch {
    const char *url;
    struct strings headers; /* "Name: value", to send */

    bool https;
    const char *authority, *target;
    struct endpoint server;
};

struct fetched {
    int status;          /* 0 if there was no answer */
    const char *head;    /* its header lines */
    const char *trouble; /* or why there was none */
};

/* Reads `url`, and picks the address: the host's own if that is local, or else loopback. Returns
 * NULL, or what is wrong with the URL. */
const char *fetch_prepare(struct ctl *ctl, struct fetch *fetch);
void fetch_add_header(struct ctl *ctl, struct fetch *fetch, const char *header);
/* HTTPS takes the curl program, and the certificate is not checked. */
struct fetched fetch_get(struct ctl *ctl, const struct fetch *fetch);

#endif
