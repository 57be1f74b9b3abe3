#include "config.h"

#include "proto/vars.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "proto/fcgi.h"

#define REDIRECT "REDIRECT_"
#define USUAL_COUNT 32
#define CHAIN_SEARCHED 8

static bool is_named(const struct var *var, struct span name)
{
    return var->name.length == name.length && memcmp(var->name.text, name.text, name.length) == 0;
}

static bool is_redirected(struct span name)
{
    return name.length > strlen(REDIRECT) && memcmp(name.text, REDIRECT, strlen(REDIRECT)) == 0;
}

static struct span without_redirect(struct span name)
{
    return (struct span){name.text + strlen(REDIRECT), name.length - strlen(REDIRECT)};
}

/* REDIRECT_STATUS describes the redirect itself. */
static bool was_renamed(const struct var *var)
{
    return is_redirected(var->name) && !is_named(var, span_of(REDIRECT "STATUS"));
}

/* A client can choose names that share a bucket, so a long chain is not searched: it counts as
 * having a repeat. */
static void check_for_repeat(struct vars *vars, const struct var *var)
{
    int steps = 0;

    for (uint32_t at = var->older; at != 0 && !vars->may_repeat; at = vars->items[at - 1].older)
        vars->may_repeat = ++steps > CHAIN_SEARCHED || is_named(&vars->items[at - 1], var->name);
}

/* There must be room for it. */
static inline void append(struct vars *vars, struct span name, struct span value)
{
    struct var *var = &vars->items[vars->count++];
    uint32_t *newest = &vars->newest[vars_bucket(name)];

    *var = (struct var){name, value, *newest};
    *newest = (uint32_t)vars->count;
    if (var->older != 0)
        check_for_repeat(vars, var);
    if (*name.text == *REDIRECT && was_renamed(var))
        vars->has_redirected = true;
}

static void forget_all(struct vars *vars)
{
    memset(vars->newest, 0, sizeof vars->newest);
    vars->count = vars->wire_count = vars->wire.length = 0;
    vars->may_repeat = vars->has_redirected = false;
}

/* Closes the gaps of those whose value has been set to NULL. */
static void compact(struct vars *vars)
{
    const size_t count = vars->count;

    forget_all(vars);
    for (size_t i = 0; i < count; i++)
        if (vars->items[i].value.text != NULL)
            append(vars, vars->items[i].name, vars->items[i].value);
}

static bool grow(struct vars *vars)
{
    const size_t room = vars->room > 0 ? 2 * vars->room : USUAL_COUNT;
    struct var *items = arena_take(&vars->arena, room * sizeof *items);

    if (items == NULL)
        return false;
    vars->items = vars->count > 0 ? memcpy(items, vars->items, vars->count * sizeof *items) : items;
    vars->room = room;
    return true;
}

void vars_lend(struct vars *vars, struct span name, struct span value)
{
    if (vars->count < vars->room || grow(vars))
        append(vars, name, value);
}

void vars_add(struct vars *vars, struct span name, struct span value)
{
    name.text = arena_copy(&vars->arena, name.text, name.length);
    value.text = arena_copy(&vars->arena, value.text, value.length);
    if (name.text != NULL && value.text != NULL)
        vars_lend(vars, name, value);
}

/* It keeps two copies: one to pass on, and one in which each value is terminated where it lies, by
 * a NUL in place of the next pair's first length. */
bool vars_add_fcgi(struct vars *vars, struct span params)
{
    char *wire = params.length > 0 ? arena_take(&vars->arena, 2 * params.length + 1) : NULL;

    if (wire == NULL)
        return true;
    char *texts = memcpy(wire + params.length, params.text, params.length);
    struct span rest = {memcpy(wire, params.text, params.length), params.length};
    while (rest.length > 0) {
        struct span name;
        struct span value;
        if (!fcgi_take_pair(&rest, &name, &value))
            return false;
        char *text = texts + (value.text - wire);
        text[value.length] = '\0';
        if (vars->count < vars->room || grow(vars))
            append(vars, name, (struct span){text, value.length});
    }
    vars->wire = (struct span){wire, params.length};
    vars->wire_count = vars->count;
    return true;
}

bool vars_add_environment(struct vars *vars, char *const *environment)
{
    size_t size = 0;

    for (; *environment != NULL; environment++) {
        struct span value = span_of(*environment);
        struct span name;
        size += value.length + 1;
        if (size > VARS_MAX_SIZE)
            return false;
        if (span_next(&value, "=", &name) && value.text != NULL)
            vars_add(vars, name, value);
    }
    return true;
}

void vars_remove(struct vars *vars, const char *name)
{
    const struct span unwanted = span_of(name);

    if (vars_find(vars, unwanted) == NULL)
        return;
    for (size_t i = 0; i < vars->count; i++)
        if (is_named(&vars->items[i], unwanted))
            vars->items[i].value.text = NULL;
    compact(vars);
}

static bool is_form_of(const struct var *var, struct span name)
{
    struct span bare = var->name;

    while (bare.length > name.length && is_redirected(bare))
        bare = without_redirect(bare);
    return bare.length == name.length && memcmp(bare.text, name.text, name.length) == 0;
}

void vars_remove_every_form(struct vars *vars, const char *name)
{
    const struct span unwanted = span_of(name);
    bool found = false;

    if (!vars->has_redirected && vars_find(vars, unwanted) == NULL)
        return;
    for (size_t i = 0; i < vars->count; i++) {
        if (is_form_of(&vars->items[i], unwanted)) {
            vars->items[i].value.text = NULL;
            found = true;
        }
    }
    if (found)
        compact(vars);
}

void vars_set(struct vars *vars, const char *name, const char *value)
{
    vars_remove(vars, name);
    if (value != NULL)
        vars_add(vars, span_of(name), span_of(value));
}

static int by_name_then_place(const void *left, const void *right)
{
    const struct var *a = *(struct var *const *)left;
    const struct var *b = *(struct var *const *)right;

    if (a->name.length != b->name.length)
        return a->name.length < b->name.length ? -1 : 1;
    const int order = memcmp(a->name.text, b->name.text, a->name.length);
    return order != 0 ? order : (a > b) - (a < b);
}

void vars_dedupe(struct vars *vars)
{
    struct var **sorted =
        vars->may_repeat ? arena_take(&vars->arena, vars->count * sizeof(struct var *)) : NULL;

    if (sorted == NULL)
        return;
    for (size_t i = 0; i < vars->count; i++)
        sorted[i] = &vars->items[i];
    qsort(sorted, vars->count, sizeof(struct var *), by_name_then_place);
    for (size_t i = 1; i < vars->count; i++)
        if (is_named(sorted[i - 1], sorted[i]->name))
            sorted[i - 1]->value.text = NULL;
    compact(vars);
}

void vars_free(struct vars *vars)
{
    arena_free(&vars->arena);
    memset(vars, 0, sizeof *vars);
}

const char *vars_next(const struct vars *vars, struct span name, size_t *at)
{
    if (!vars->may_repeat) {
        const struct var *only = *at < vars->count ? vars_find(vars, name) : NULL;
        *at = vars->count;
        return only != NULL ? only->value.text : NULL;
    }
    while (*at < vars->count) {
        const struct var *var = &vars->items[(*at)++];
        if (is_named(var, name))
            return var->value.text;
    }
    return NULL;
}

const struct var *vars_find_redirected(const struct vars *vars, const char *name)
{
    const struct span wanted = {name, strlen(name)};
    const struct var *best = NULL;

    if (!vars->may_repeat && !vars->has_redirected && strcmp(name, "STATUS") != 0) {
        best = vars_find(vars, wanted);
        return best != NULL && *best->value.text != '\0' ? best : NULL;
    }
    for (size_t i = 0; i < vars->count; i++) {
        const struct var *var = &vars->items[i];
        if (var->value.length > 0 && is_form_of(var, wanted) &&
            (best == NULL || var->name.length < best->name.length))
            best = var;
    }
    return best != NULL ? vars_find(vars, best->name) : NULL;
}

void vars_restore_redirected(struct vars *vars)
{
    const struct var *const given = vars->items;
    const size_t count = vars->count;

    forget_all(vars);
    vars->room = 0;
    for (size_t i = 0; i < count; i++)
        if (was_renamed(&given[i]))
            vars_lend(vars, without_redirect(given[i].name), given[i].value);
    /* Those that were given come last, and so prevail. */
    for (size_t i = 0; i < count; i++)
        vars_lend(vars, given[i].name, given[i].value);
    vars_dedupe(vars);
}

int64_t vars_content_length(const struct vars *vars)
{
    const char *text = vars_filled(vars, "CONTENT_LENGTH");
    int64_t length = 0;

    /* lighttpd says -1 while it streams a chunked body. */
    if (text == NULL || strcmp(text, "-1") == 0)
        return LENGTH_UNKNOWN;
    return units_number(span_of(text), &length) ? length : LENGTH_INVALID;
}

bool vars_announce_body(const struct vars *vars)
{
    const int64_t length = vars_content_length(vars);
    return length == LENGTH_UNKNOWN ? vars_filled(vars, "HTTP_TRANSFER_ENCODING") != NULL
                                    : length != 0;
}

bool vars_method_is(const struct vars *vars, const char *method)
{
    return span_is(span_of(vars_get(vars, "REQUEST_METHOD")), method);
}

bool vars_from_nginx(const struct vars *vars)
{
    const char *software = vars_get(vars, "SERVER_SOFTWARE");
    return software != NULL && text_starts(software, "nginx");
}

bool vars_from_action(const struct vars *vars)
{
    /* Behind mod_proxy_fcgi we are not the action: the script that we were given is. */
    const char *script = vars_get(vars, "SCRIPT_FILENAME");
    return vars_filled(vars, "REDIRECT_HANDLER") != NULL &&
           (script == NULL || !text_starts(script, "proxy:"));
}
