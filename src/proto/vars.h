/* vars.h: the CGI variables of one request, in the order they came, duplicates included.
 * Of a name that comes twice the last counts, as it does for php-fpm and for a shell. */
#ifndef STINTD_PROTO_VARS_H
#define STINTD_PROTO_VARS_H

#include "base/arena.h"
#include "base/text.h"

/* The most that a request's variables may take on the wire. */
#define VARS_MAX_SIZE (256 * KIB)
#define LENGTH_UNKNOWN (-1)
#define LENGTH_INVALID (-2)

/* Both spans are followed by a NUL, but may hold one too. */
struct var {
    struct span name, value;
};

/* A zeroed struct is empty. When memory runs out a change is lost and `arena.failed` is set. */
struct vars {
    struct arena arena; /* the request's: the layers above allocate from it too */
    struct var *items;
    size_t count;
};

void vars_add(struct vars *vars, struct span name, struct span value);
/* Adds the pairs of a FastCGI PARAMS stream. False if they are malformed. */
bool vars_add_fcgi(struct vars *vars, struct span params);
/* Adds NAME=value strings, up to a NULL. False if they are over VARS_MAX_SIZE. */
bool vars_add_environment(struct vars *vars, char *const *environment);
void vars_set(struct vars *vars, const char *name, const char *value);
void vars_remove(struct vars *vars, const char *name);
/* Drops all but the last of each name. */
void vars_dedupe(struct vars *vars);
void vars_free(struct vars *vars);

/* NULL if it is absent. */
const char *vars_get(const struct vars *vars, const char *name);
/* NULL if it is absent or empty; nginx sends every variable, needed or not. */
const char *vars_filled(const struct vars *vars, const char *name);
/* Steps through the values of one name. Start with `*at` as 0. NULL at the end. */
const char *vars_next(const struct vars *vars, const char *name, size_t *at);
/* The name under which Apache passed this variable: as it is, or with the REDIRECT_ prefixes that
 * rewrites put before it. NULL if none of those has a value. */
const char *vars_redirected_name(const struct vars *vars, const char *name);
/* Sets each absent NAME from REDIRECT_NAME. After an internal redirect, Apache passes REMOTE_USER
 * and the first folder's SetEnv values only in that form. */
void vars_restore_redirected(struct vars *vars);

/* CONTENT_LENGTH as a number, LENGTH_UNKNOWN or LENGTH_INVALID. */
int64_t vars_content_length(const struct vars *vars);
/* Whether the variables say that a body follows, of known length or not. */
bool vars_announce_body(const struct vars *vars);
bool vars_method_is(const struct vars *vars, const char *method);
bool vars_from_nginx(const struct vars *vars);
/* Whether Apache's Action sent the request here, so that PATH_INFO names the real script. */
bool vars_from_action(const struct vars *vars);

#endif
