/* facts.h: what the rules may ask about one request. No I/O. The costlier answers are worked out
 * when first asked for. All live in the request's arena; if that fails they are merely empty, and
 * the caller must not act on them. */
#ifndef STINTD_ADMIT_FACTS_H
#define STINTD_ADMIT_FACTS_H

#include "admit/key_lookup.h"
#include "proto/pairs.h"
#include "proto/uri.h"

struct api_key {
    bool read;
    bool sent;
    bool unchecked;           /* it has no usable key, and one of its keys could not be looked up */
    bool conflict;            /* the request carries two keys that disagree */
    const char *id;           /* its part of a client's name, or NULL without a usable key */
    const char *name;         /* from the key file or Redis, or NULL */
    const char *plan;         /* likewise */
    const char *expired_name; /* the holder of an expired key that it carries, or NULL */
};

/* A query or a Cookie header. */
struct pair_list {
    struct span text;
    unsigned syntaxes; /* the SYNTAX_BITs that read it differently; none if it is empty */
};

struct facts {
    const struct conf *conf;
    struct vars *vars;
    int64_t now_ms; /* since 1970, at its arrival */
    struct paths paths;
    bool has_address;
    bool forwarded;  /* a trusted proxy named the client */
    bool translated; /* it came by NAT64, and `address` is the IPv4 address inside */
    struct addr address;
    char address_text[ADDR_TEXT_SIZE]; /* or "unknown" */

    const char *body; /* NULL unless a condition asks about it, and it is short and has come */
    const char *host;
    const char *server_name; /* of the virtual host, if the web server vouches for it; else NULL */
    bool foreign_host;       /* `host` is none of that virtual host's names */
    bool has_query;
    struct pair_list query, original_query, cookies;
    char *scratch;
    size_t scratch_size;
    const struct key_lookups *lookups; /* with the keys in Redis; NULL counts as none found */
    struct api_key key;
    bool key_matters; /* a rule has read it */
    int visitor;      /* VISITOR_ANY until it is asked */
    uint8_t *matched; /* what is already known of each [match] */
};

/* Under nginx this also joins a repeated `client_header` in `vars`. */
void facts_init(struct facts *facts, const struct conf *conf, struct vars *vars, int64_t now_ms);
bool facts_address_in(const struct facts *facts, const struct netset *set);
/* Believes SERVER_NAME to be the virtual host's own name, whatever the client sent. */
void facts_note_virtual_host(struct facts *facts, bool foreign_host);
const char *facts_host(struct facts *facts);
/* The same, but the virtual host's name in place of one that the client made up. */
const char *facts_true_host(struct facts *facts);
/* QUERY_STRING. Also fills in `original_query`: the one that a rewrite replaced. */
const struct pair_list *facts_query(struct facts *facts);
const struct pair_list *facts_cookies(struct facts *facts);
/* Room for text that is needed only until the next call. NULL if memory runs out. */
char *facts_scratch(struct facts *facts, size_t size);
/* Starts to read a list. The reader uses the scratch room, so only one can be at work. */
struct pairs facts_pairs(struct facts *facts, const struct pair_list *list, enum syntax syntax);
/* For stintd's own parameters; params.h reads the application's. The last value, or NULL. */
const char *facts_param(struct facts *facts, const char *name);
/* Steps through the cookies of one name. Start with `*at` as 0. A value is decoded and terminated,
 * and lies in the scratch room. */
bool facts_next_cookie(struct facts *facts, const char *name, size_t *at, struct span *value);
/* A variable under its own name or, after a rewrite, Apache's name for it. NULL if absent. */
const char *facts_variable(const struct facts *facts, const char *name);

/* api_key.c */
const struct api_key *facts_key(struct facts *facts);
/* The same, for a rule whose verdict depends on it. Only then are two different keys an error. */
const struct api_key *facts_key_for_rule(struct facts *facts);
/* Whether that key is listed, and has not expired. */
bool facts_key_is_valid(const struct facts *facts, struct span key);
/* Visits every text that might be the request's key. */
void facts_each_key(struct facts *facts, void (*each)(void *context, struct span key),
                    void *context);
/* The ids of all the keys that the request carries. */
struct strings facts_key_ids(struct facts *facts);

#endif
