/* cors.h: recognises requests from scripts of the origins in `cors`. */
#ifndef STINTD_ADMIT_CORS_H
#define STINTD_ADMIT_CORS_H

#include "admit/facts.h"

/* The item of `cors` that admits this request's origin, or NULL. */
const char *cors_origin(const struct facts *facts);
/* A preflight's list of methods or headers, if it is safe to repeat in a header; else NULL. */
const char *cors_asked_for(const struct facts *facts, const char *variable);
bool cors_is_preflight(const struct facts *facts);

#endif
