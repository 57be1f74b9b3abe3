/* uri.h: the paths, host and query of a request, read from its CGI variables.
 * Results live in the request's arena; when that fails they are empty. */
#ifndef STINTD_PROTO_URI_H
#define STINTD_PROTO_URI_H

#include "proto/vars.h"

/* Web servers normalise differently, and rewrite, so a request has two paths. */
struct paths {
    const char *requested; /* what the client asked for, decoded and normalised */
    const char *served;    /* what the web server made of it */
    const char *literal;   /* `requested` with its dot segments left in; NULL if it had none */
    bool devious;          /* it was sent with a dot segment or an encoded slash */
};

struct paths uri_paths(struct vars *vars);
/* A request target without the scheme and host that it may start with. */
const char *uri_without_origin(const char *uri);
/* In lower case, without port or final dot. */
const char *uri_host(struct vars *vars);
/* The query of REQUEST_URI if a rewrite has changed it, else NULL. */
const char *uri_original_query(const struct vars *vars);

/* Merges slashes and resolves dot segments in a path that starts with a slash, in place.
 * Returns whether there was a dot segment. */
bool uri_normalise(char *path);

#endif
