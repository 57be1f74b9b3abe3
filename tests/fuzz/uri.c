/* uri.c: the input is a request's target, host, cookies and Accept header, all at once. Paths come
 * out normal, no way of spelling one changes what it is read as, and no reading of the pairs is
 * overlooked. */
#include "config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "proto/accept.h"
#include "proto/pairs.h"
#include "proto/uri.h"

static void check_normal(struct arena *arena, const char *path)
{
    const char *closed = arena_printf(arena, "%s/", path);
    char *again = arena_strdup(arena, path);

    REQUIRE(*path == '/' && strstr(path, "//") == NULL);
    REQUIRE(strstr(closed, "/./") == NULL && strstr(closed, "/../") == NULL);
    REQUIRE(!uri_normalise(again) && strcmp(again, path) == 0);
}

/* Every byte as %XX. */
static const char *encoded(struct arena *arena, struct span text)
{
    static const char digits[] = "0123456789abcdef";
    char *result = arena_alloc(arena, 3 * text.length + 1);

    for (size_t i = 0; i < text.length; i++) {
        result[3 * i] = '%';
        result[3 * i + 1] = digits[(unsigned char)text.text[i] >> 4];
        result[3 * i + 2] = digits[text.text[i] & 15];
    }
    return result;
}

static void check_paths(struct vars *vars)
{
    struct arena *arena = &vars->arena;
    const struct paths paths = uri_paths(vars);

    check_normal(arena, paths.requested);
    check_normal(arena, paths.served);
    vars_set(vars, "REQUEST_URI",
             arena_printf(arena, "http://h//a/..%s?q", encoded(arena, span_of(paths.requested))));
    const struct paths respelt = uri_paths(vars);
    REQUIRE(respelt.devious && strcmp(respelt.requested, paths.requested) == 0);
}

/* Every pair as NAME=VALUE& in the plainest spelling. Each gets a buffer of the promised size. */
static struct buffer respelt(struct arena *arena, const char *text, enum syntax syntax)
{
    struct buffer all = {0};
    char *buffer = malloc(strlen(text) + PAIRS_SPARE);
    struct span value;

    for (struct pairs pairs = {.rest = text, .syntax = syntax, .buffer = buffer};
         pairs_next(&pairs);) {
        value.text = pairs_value(&pairs, &value.length);
        REQUIRE(value.text[value.length] == '\0' && pairs.name.text[pairs.name.length] == '\0');
        REQUIRE(strchr(pairs.name.text, ']') != NULL ||
                pairs_name_is(&pairs, pairs.name.text, false) >= NAME_AS_PHP);
        buffer_printf(&all, "%s=%s&", encoded(arena, pairs.name), encoded(arena, value));
    }
    free(buffer);
    return all;
}

/* The syntaxes that are said to be enough give every reading that there is. */
static void check_syntaxes(struct arena *arena, const char *text, unsigned enough,
                           enum syntax first, enum syntax end)
{
    struct buffer readings[SYNTAXES];

    for (enum syntax syntax = first; syntax < end; syntax++)
        readings[syntax] = respelt(arena, text, syntax);
    for (enum syntax syntax = first; syntax < end; syntax++) {
        bool covered = false;
        for (enum syntax other = first; other < end; other++)
            covered |= (enough & SYNTAX_BIT(other)) &&
                       fuzz_same(fuzz_content(&readings[syntax]), fuzz_content(&readings[other]));
        REQUIRE(covered);
    }
    for (enum syntax syntax = first; syntax < end; syntax++)
        buffer_clear(&readings[syntax]);
}

void fuzz_one(struct span input)
{
    static const char *const names[] = {"REQUEST_URI", "PATH_INFO", "HTTP_HOST"};
    struct vars vars = {.count = 0};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        vars_add(&vars, span_of(names[i]), input);
    const char *text = vars_get(&vars, "REQUEST_URI");
    const char *host = uri_host(&vars);

    for (const char *at = host; *at != '\0'; at++)
        REQUIRE(!isupper((unsigned char)*at) && (*at != ':' || *host == '[') &&
                (*at != '.' || at[1] != '\0'));
    REQUIRE(accept_choose(text) ==
            accept_choose(text_lower(arena_printf(&vars.arena, "image/png,%s", text))));
    check_syntaxes(&vars.arena, text, pairs_query_syntaxes(text), QUERY_AMPERSAND, COOKIE_PHP);
    check_syntaxes(&vars.arena, text, pairs_cookie_syntaxes(text), COOKIE_PHP, SYNTAXES);
    check_paths(&vars);
    vars_free(&vars);
}
