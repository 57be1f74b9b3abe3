#include "config.h"

#include "proto/vars.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "proto/fcgi.h"

#define REDIRECT "REDIRECT_"

static bool is_named(const struct var *var, struct span name)
{
    return var->name.length == name.length && memcmp(var->name.text, name.text, name.length) == 0;
}

void vars_add(struct vars *vars, struct span name, struct span value)
{
    struct var *items = arena_grow(&vars->arena, vars->items, vars->count, sizeof *items);
    char *text = arena_alloc(&vars->arena, name.length + value.length + 2);

    if (items == NULL || text == NULL)
        return;
    char *value_text = text + name.length + 1;
    memcpy(text, name.text, name.length);
    memcpy(value_text, value.text, value.length);
    items[vars->count++] = (struct var){{text, name.length}, {value_text, value.length}};
    vars->items = items;
}

bool vars_add_fcgi(struct vars *vars, struct span params)
{
    struct span name;
    struct span value;

    while (params.length > 0) {
        if (!fcgi_take_pair(&params, &name, &value))
            return false;
        vars_add(vars, name, value);
    }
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
    size_t kept = 0;

    for (size_t i = 0; i < vars->count; i++)
        if (!is_named(&vars->items[i], unwanted))
            vars->items[kept++] = vars->items[i];
    vars->count = kept;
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
    struct var **sorted = arena_alloc(&vars->arena, vars->count * sizeof(struct var *));
    size_t kept = 0;

    if (sorted == NULL)
        return;
    for (size_t i = 0; i < vars->count; i++)
        sorted[i] = &vars->items[i];
    qsort(sorted, vars->count, sizeof(struct var *), by_name_then_place);
    for (size_t i = 1; i < vars->count; i++)
        if (is_named(sorted[i - 1], sorted[i]->name))
            sorted[i - 1]->value.text = NULL;

    for (size_t i = 0; i < vars->count; i++)
        if (vars->items[i].value.text != NULL)
            vars->items[kept++] = vars->items[i];
    vars->count = kept;
}

void vars_free(struct vars *vars)
{
    arena_free(&vars->arena);
    memset(vars, 0, sizeof *vars);
}

const char *vars_get(const struct vars *vars, const char *name)
{
    const struct span wanted = span_of(name);
    for (size_t i = vars->count; i-- > 0;)
        if (is_named(&vars->items[i], wanted))
            return vars->items[i].value.text;
    return NULL;
}

const char *vars_filled(const struct vars *vars, const char *name)
{
    const char *value = vars_get(vars, name);
    return value != NULL && *value != '\0' ? value : NULL;
}

const char *vars_next(const struct vars *vars, const char *name, size_t *at)
{
    const struct span wanted = span_of(name);
    while (*at < vars->count) {
        const struct var *var = &vars->items[(*at)++];
        if (is_named(var, wanted))
            return var->value.text;
    }
    return NULL;
}

const char *vars_redirected_name(const struct vars *vars, const char *name)
{
    const size_t length = strlen(name);
    const struct span *best = NULL;

    for (size_t i = 0; i < vars->count; i++) {
        const struct var *var = &vars->items[i];
        struct span bare = var->name;
        while (bare.length > length && *bare.text == *REDIRECT && text_starts(bare.text, REDIRECT))
            bare = (struct span){bare.text + strlen(REDIRECT), bare.length - strlen(REDIRECT)};
        if (var->value.length > 0 && bare.length == length &&
            memcmp(bare.text, name, length) == 0 &&
            (best == NULL || var->name.length < best->length))
            best = &var->name;
    }
    return best != NULL ? best->text : NULL;
}

void vars_restore_redirected(struct vars *vars)
{
    const struct var *const given = vars->items;
    const size_t count = vars->count;

    vars->items = NULL;
    vars->count = 0;
    /* REDIRECT_STATUS describes the redirect itself. */
    for (size_t i = 0; i < count; i++)
        if (text_starts(given[i].name.text, REDIRECT) &&
            !is_named(&given[i], span_of(REDIRECT "STATUS")))
            vars_add(vars, span_of(given[i].name.text + strlen(REDIRECT)), given[i].value);
    /* Those that were given come last, and so prevail. */
    for (size_t i = 0; i < count; i++)
        vars_add(vars, given[i].name, given[i].value);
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
