/* params.h: what a request's parameters and cookies say, whichever parser its application uses.
 * The text is read afresh for each question, so a request keeps no list of its pairs. */
#ifndef STINTD_ADMIT_PARAMS_H
#define STINTD_ADMIT_PARAMS_H

#include "admit/facts.h"

/* Some parser could read one of the terms in QUERY_STRING or, with `also_original`, in the query
 * that a rewrite replaced. */
bool params_match_widely(struct facts *facts, const struct terms *terms, bool also_original);
/* Every parser must read one of the terms, and nothing else under its name. */
bool params_match_narrowly(struct facts *facts, const struct terms *terms);

/* The ways to get from a name to one value: a syntax, and a choice among duplicates. */
#define READINGS 8

/* These take a `param:` or `cookie:` source. */

/* False if every reading is sure to give the same value, as for nearly all requests. */
bool params_in_doubt(struct facts *facts, const struct source *source);
/* Empty if there is none. It lasts until the next question about the request. */
struct span params_value(struct facts *facts, const struct source *source, size_t reading);

struct key_search {
    const struct source *source;
    void (*each)(void *context, struct span key); /* gets every key that could be read; or NULL */
    void *context;
    bool conflict; /* set if the application might take another key than the one returned */
};

/* The API key there, or empty. */
struct span params_key(struct facts *facts, struct key_search *search);

#endif
