/* pairs.h: steps through the NAME=VALUE pairs of a query or a Cookie header, as one of the parsers
 * that applications use would. It allocates nothing, and takes time in proportion to the text. */
#ifndef STINTD_PROTO_PAIRS_H
#define STINTD_PROTO_PAIRS_H

#include "base/text.h"

enum syntax {
    QUERY_AMPERSAND, /* PHP, and the URL standard: split at & */
    QUERY_SEMICOLON, /* PHP with arg_separator.input = ";&" */
    QUERY_CGI_PM,    /* split at & and ;, and %u0061 is "a" */
    QUERY_GIT,       /* cgit, through git's url.c: a&b is a=b, and =a=b is a=b */
    QUERY_OLD_GIT,   /* likewise, but %00 ends a name or value */
    COOKIE_PHP,      /* split at ;, and only values are decoded */
    COOKIE_OLD_PHP,  /* names are decoded too, and + is a space */
    COOKIE_CGI_PM,   /* likewise with %u0061, and also split at commas */
    COOKIE_QUOTED,   /* Python: a value may be in quotes, with \141 for "a" */
    SYNTAXES
};

#define SYNTAX_BIT(syntax) (1U << (syntax))
/* A buffer needs this many bytes more than its text has. */
#define PAIRS_SPARE 2

struct pairs {
    const char *rest; /* NULL is as good as "" */
    enum syntax syntax;
    char *buffer; /* the caller's, for the current pair */

    size_t number;         /* of the current pair, from 1 */
    struct span name;      /* decoded and terminated, at the start of `buffer`; it may hold a NUL */
    struct span raw_value; /* as it was sent */
};

/* False at the end. */
bool pairs_next(struct pairs *pairs);
/* Decodes the current value into the buffer, after the name. It may hold a NUL. */
char *pairs_value(const struct pairs *pairs, size_t *length);

/* How the current name compares with `wanted`, which has no index. Each includes those after it. */
enum likeness {
    NAME_DIFFERS,
    NAME_AS_ARRAY, /* PHP makes an array of that name: a[b] */
    NAME_AS_PHP,   /* PHP reads that name: "+a.b%00c" is a_b */
    NAME_EXACT
};
enum likeness pairs_name_is(const struct pairs *pairs, const char *wanted, bool any_case);

/* The syntaxes that it takes to read this query in every way, as a set of SYNTAX_BITs. For most
 * queries that is QUERY_AMPERSAND alone. */
unsigned pairs_query_syntaxes(const char *query);
/* Likewise for a Cookie header, where it is mostly COOKIE_PHP alone. */
unsigned pairs_cookie_syntaxes(const char *header);

#endif
