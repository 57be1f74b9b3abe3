/* vars.h: the CGI variables of one request, in the order they came, duplicates included.
 * Of a name that comes twice the last counts, as it does for php-fpm and for a shell. */
#ifndef STINTD_PROTO_VARS_H
#define STINTD_PROTO_VARS_H

#include <string.h>

#include "base/arena.h"
#include "base/text.h"

/* The most that a request's variables may take on the wire. */
#define VARS_MAX_SIZE (256 * KIB)
#define LENGTH_UNKNOWN (-1)
#define LENGTH_INVALID (-2)

/* Only the value is followed by a NUL. Either may hold one. */
struct var {
    struct span name, value;
    uint32_t older; /* the place, from 1, of the one before it in its bucket; or 0 */
};

#define VARS_BUCKETS 64

/* A zeroed struct is empty. When memory runs out a change is lost and `arena.failed` is set. */
struct vars {
    struct arena arena; /* the request's: the layers above allocate from it too */
    struct var *items;
    size_t count, room;
    uint32_t newest[VARS_BUCKETS]; /* the place, from 1, of the last in each bucket; or 0 */
    bool may_repeat;               /* some name may be there twice */
    bool has_redirected;           /* some name starts with REDIRECT_, apart from REDIRECT_STATUS */
    /* The first `wire_count` are still as they came over FastCGI, in these bytes. */
    struct span wire;
    size_t wire_count;
};

void vars_add(struct vars *vars, struct span name, struct span value);
/* Likewise, but it borrows the two texts. */
void vars_lend(struct vars *vars, struct span name, struct span value);
/* Fills empty `vars` with the pairs of a FastCGI PARAMS stream. False if they are malformed. */
bool vars_add_fcgi(struct vars *vars, struct span params);
/* Adds NAME=value strings, up to a NULL. False if they are over VARS_MAX_SIZE. */
bool vars_add_environment(struct vars *vars, char *const *environment);
void vars_set(struct vars *vars, const char *name, const char *value);
void vars_remove(struct vars *vars, const char *name);
/* Also under every name that rewrites give it. */
void vars_remove_every_form(struct vars *vars, const char *name);
/* Drops all but the last of each name. */
void vars_dedupe(struct vars *vars);
void vars_free(struct vars *vars);

static inline size_t vars_bucket(struct span name)
{
    return name.length == 0
               ? 0
               : (name.length * 7 + (size_t)(unsigned char)name.text[name.length - 1] * 3 +
                  (unsigned char)name.text[name.length / 2]) %
                     VARS_BUCKETS;
}

/* The last variable of that name, or NULL. Inline, so that the bucket of a constant name is a
 * constant, and comparing it takes no call. */
static inline const struct var *vars_find(const struct vars *vars, struct span name)
{
    for (uint32_t at = vars->newest[vars_bucket(name)]; at != 0; at = vars->items[at - 1].older) {
        const struct var *var = &vars->items[at - 1];
        if (var->name.length == name.length && memcmp(var->name.text, name.text, name.length) == 0)
            return var;
    }
    return NULL;
}

/* NULL if it is absent. */
static inline const char *vars_get(const struct vars *vars, const char *name)
{
    const struct var *var = vars_find(vars, (struct span){name, strlen(name)});

    return var != NULL ? var->value.text : NULL;
}

/* NULL if it is absent or empty; nginx sends every variable, needed or not. */
static inline const char *vars_filled(const struct vars *vars, const char *name)
{
    const char *value = vars_get(vars, name);

    return value != NULL && *value != '\0' ? value : NULL;
}

/* Steps through the values of one name. Start with `*at` as 0. NULL at the end. */
const char *vars_next(const struct vars *vars, struct span name, size_t *at);
/* The variable as Apache passed it: under its name, or with the REDIRECT_ prefixes that rewrites
 * put before it. NULL if none of those has a value. */
const struct var *vars_find_redirected(const struct vars *vars, const char *name);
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
