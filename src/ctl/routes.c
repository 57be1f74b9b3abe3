#include "config.h"

#include "ctl/routes.h"

#include <ctype.h>
#include <string.h>

#define USUAL_PROGRAMS "/cgi-bin"
#define TEXT(ctl, ...) ((const char *)ctl_must(arena_printf(&(ctl)->arena, __VA_ARGS__)))

/* Unusual ASCII becomes \xNN, which all three servers pass to PCRE as it is. The rest stays, since
 * lighttpd's PCRE reads UTF-8 and the others' reads bytes. */
static char *put_literal(char *to, char c)
{
    const bool plain =
        isalnum((unsigned char)c) || (unsigned char)c >= 0x80 || strchr("/_-:", c) != NULL;
    return to + snprintf(to, sizeof "\\xNN",
                         plain      ? "%c"
                         : c == '.' ? "\\%c"
                                    : "\\x%02x",
                         (unsigned char)c);
}

/* A glob's [...] becomes any character, so the regex may match more, never less. */
static const char *regex_of(struct ctl *ctl, const char *text, bool is_glob)
{
    char *regex = ctl_must(arena_alloc(&ctl->arena, strlen("\\xNN") * strlen(text) + 1));
    char *to = regex;

    for (const char *at = text; *at != '\0'; at++) {
        const char *set_end = is_glob && *at == '[' && at[1] != '\0' ? strchr(at + 2, ']') : NULL;
        if (set_end != NULL || (is_glob && strchr("*?", *at) != NULL)) {
            *to++ = '.';
            if (*at == '*')
                *to++ = '*';
            at = set_end != NULL ? set_end + strspn(set_end + 1, "]") : at;
        } else {
            at += is_glob && *at == '\\' && at[1] != '\0';
            to = put_literal(to, *at);
        }
    }
    return regex;
}

const char *routes_literal(struct ctl *ctl, const char *text)
{
    return regex_of(ctl, text, false);
}

/* /a.php/x runs a.php too. */
static const char *whole_regex_of(struct ctl *ctl, const char *glob, bool names_files)
{
    const char *regex = regex_of(ctl, glob, true);
    const int length = (int)strlen(regex);

    if (length >= 2 && strcmp(regex + length - 2, ".*") == 0)
        return TEXT(ctl, "%.*s", length - 2, regex);
    return TEXT(ctl, names_files ? "%s(/|$)" : "%s$", regex);
}

static const char *either(struct ctl *ctl, const char *so_far, const char *one)
{
    return so_far != NULL ? TEXT(ctl, "%s|%s", so_far, one) : one;
}

/* Any of the alternatives, if there are some, under the handler's mount, if it has one. */
static const char *within_mount(struct ctl *ctl, const struct handler *handler, const char *regex)
{
    if (regex != NULL && strchr(regex, '|') != NULL)
        regex = TEXT(ctl, "(%s)", regex);
    if (handler->mount == NULL || *handler->mount == '\0')
        return regex != NULL ? TEXT(ctl, "^%s", regex) : NULL;
    const char *mount = routes_literal(ctl, handler->mount);
    return regex != NULL ? TEXT(ctl, "^(?=%s(/|$))%s", mount, regex) : TEXT(ctl, "^%s(/|$)", mount);
}

static const char *scope_of(struct ctl *ctl, const struct route *route)
{
    const struct strings *paths = &route->handler->conditions.paths;
    const char *regex = NULL;

    for (size_t i = 0; i < paths->count; i++)
        regex = either(ctl, regex, whole_regex_of(ctl, paths->items[i], route->kind != ROUTE_URLS));
    return within_mount(ctl, route->handler, regex);
}

static const char *folders_of(struct ctl *ctl, const struct route *route)
{
    const struct strings *paths = &route->handler->conditions.paths;
    const char *regex = NULL;

    for (size_t i = 0; *route->ending != '\0' && i < paths->count; i++) {
        const char *glob = paths->items[i];
        const char *name = strchr(glob, '/') != NULL ? strrchr(glob, '/') + 1 : glob;
        if (strcmp(name, "*") == 0 || !text_glob(name, TEXT(ctl, "index%s", route->ending)))
            continue;
        const char *folder = regex_of(ctl, TEXT(ctl, "%.*s", (int)(name - glob), glob), true);
        regex = either(ctl, regex, TEXT(ctl, *name == '*' ? "%s(.*/)?$" : "%s$", folder));
    }
    return regex != NULL ? within_mount(ctl, route->handler, regex) : NULL;
}

/* php-fpm runs the file that the web server names. Any other FastCGI server takes whole URLs. */
static bool serves_php(const struct handler *handler)
{
    const struct strings *paths = &handler->conditions.paths;

    for (size_t i = 0; i < handler->env.count; i++)
        if (strcmp(handler->env.items[i].name, "SCRIPT_FILENAME") == 0)
            return false;
    return handler->kind == HANDLER_FASTCGI &&
           (strstr(handler->name, "php") != NULL || strstr(handler->fastcgi.text, "php") != NULL ||
            (paths->count > 0 ? strstr(paths->items[0], ".php") != NULL : handler->mount == NULL));
}

static bool lies_in(const char *path, const char *folder)
{
    return text_starts(path, folder) && strchr("/", path[strlen(folder)]) != NULL;
}

/* Such as /cgi-bin, for a mount or for the path of all below it. */
static const char *prefix_of(struct ctl *ctl, const struct handler *handler)
{
    const struct strings *paths = &handler->conditions.paths;

    if (handler->mount != NULL)
        return handler->mount;
    const char *path = paths->count > 0 ? paths->items[0] : "";
    size_t length = strcspn(path, "*?[\\");
    while (length > 0 && path[--length] != '/')
        continue;
    return length > 0 ? TEXT(ctl, "%.*s", (int)length, path) : USUAL_PROGRAMS;
}

static bool all_contain(const struct strings *paths, const char *ending)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strstr(paths->items[i], ending) == NULL)
            return false;
    return paths->count > 0;
}

static void place_programs(struct ctl *ctl, struct route *route, const char *root)
{
    const struct handler *handler = route->handler;
    const char *url = lies_in(handler->cgi_root, root) ? handler->cgi_root + strlen(root)
                                                       : (route->prefix = prefix_of(ctl, handler));

    if (all_contain(&handler->conditions.paths, ".cgi") || (route->regex == NULL && *url == '\0'))
        route->ending = ".cgi";
    else if (route->regex == NULL)
        route->regex = TEXT(ctl, "^%s/", routes_literal(ctl, url));
}

static struct route route_of(struct ctl *ctl, const struct handler *handler, const char *root)
{
    struct route route = {.handler = handler, .kind = ROUTE_URLS, .ending = ""};

    if (handler->kind == HANDLER_CGI_ROOT) {
        route.kind = ROUTE_PROGRAMS;
    } else if (serves_php(handler)) {
        route.kind = ROUTE_PHP;
        route.ending = ".php";
    }
    route.regex = scope_of(ctl, &route);
    if (route.kind == ROUTE_PROGRAMS)
        place_programs(ctl, &route, root);
    route.folders = folders_of(ctl, &route);
    return route;
}

struct route *routes_find(struct ctl *ctl, const char *root, size_t *count)
{
    const struct conf *conf = ctl->conf;
    struct route *routes = ctl_must(arena_alloc(&ctl->arena, conf->handler_count * sizeof *routes));

    *count = 0;
    for (size_t h = 0; h < conf->handler_count; h++) {
        const struct route route = route_of(ctl, &conf->handlers[h], root);
        bool repeated = false;
        for (size_t i = 0; i < *count; i++)
            repeated |= routes[i].kind == route.kind && text_equal(routes[i].regex, route.regex);
        if (!repeated)
            routes[(*count)++] = route;
    }
    return routes;
}
