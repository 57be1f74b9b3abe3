#include "config.h"

#include "ctl/routes.h"

#include <ctype.h>
#include <string.h>

#include "ctl/documents.h"

#define USUAL_PROGRAMS "/cgi-bin"
#define ROUTES_MAX 1000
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

/* As gitweb has beside its program, for the web server to serve. */
static bool has_static_folder(struct ctl *ctl, const struct handler *handler)
{
    const char *program = handler->cgi;

    return handler->kind == HANDLER_CGI && strstr(strrchr(program, '/'), "gitweb") != NULL &&
           stamp_of(TEXT(ctl, "%.*s/static/", (int)(strrchr(program, '/') - program), program))
                   .inode != 0;
}

/* Any of the alternatives, if there are some, under the handler's mount, if it has one. */
static const char *within_mount(struct ctl *ctl, const struct handler *handler, const char *regex)
{
    if (regex != NULL && strchr(regex, '|') != NULL)
        regex = TEXT(ctl, "(%s)", regex);
    if (handler->mount == NULL || *handler->mount == '\0')
        return regex != NULL ? TEXT(ctl, "^%s", regex) : NULL;
    const char *mount = routes_literal(ctl, handler->mount);
    if (regex != NULL)
        return TEXT(ctl, "^(?=%s(/|$))%s", mount, regex);
    return TEXT(ctl, has_static_folder(ctl, handler) ? "^%s(?!/static/)(/|$)" : "^%s(/|$)", mount);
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

/* The Host header may have a final dot and a port, and any letter case. */
static const char *hosts_of(struct ctl *ctl, const struct handler *handler)
{
    const struct strings *hosts = &handler->conditions.hosts;
    const char *regex = NULL;

    for (size_t i = 0; i < hosts->count; i++)
        regex = either(ctl, regex, regex_of(ctl, hosts->items[i], true));
    return regex != NULL ? TEXT(ctl, "(?i)^(%s)\\.?(:[0-9]*)?$", regex) : NULL;
}

static bool any_glob(const struct strings *globs, const char *text)
{
    for (size_t i = 0; i < globs->count; i++)
        if (text_glob(globs->items[i], text))
            return true;
    return globs->count == 0;
}

static void add(struct ctl *ctl, struct routes *routes, const struct route *route)
{
    for (const struct route *old = routes->items; old < routes->items + routes->count; old++)
        if (old->kind == route->kind && text_equal(old->regex, route->regex) &&
            (old->hosts == NULL || text_equal(old->hosts, route->hosts)))
            return;
    routes->items = ctl_must(arena_grow(&ctl->arena, routes->items, routes->count, sizeof *route));
    routes->items[routes->count++] = *route;
}

/* NULL if the handler does not serve the program at this URL. */
static const char *regex_of_program(struct ctl *ctl, const struct handler *handler, const char *url)
{
    const struct strings *paths = &handler->conditions.paths;
    const char *below = TEXT(ctl, "%s/", url);
    const char *regex = NULL;

    if (handler->mount != NULL && !lies_in(url, handler->mount))
        return NULL;
    if (any_glob(paths, url) || any_glob(paths, below))
        return TEXT(ctl, "^%s(/|$)", routes_literal(ctl, url));
    for (size_t i = 0; i < paths->count; i++)
        if (text_starts(paths->items[i], below))
            regex = either(ctl, regex, whole_regex_of(ctl, paths->items[i], true));
    return regex != NULL ? TEXT(ctl, "^(%s)", regex) : NULL;
}

static bool add_listed_programs(struct ctl *ctl, struct routes *routes, struct route route,
                                const char *folder)
{
    const struct documents found = documents_survey(ctl, routes->root, folder);
    /* At the document root, an x bit alone is no sign of a program. */
    const bool only_cgi = route.regex == NULL && strlen(folder) <= strlen(routes->root) + 1;
    bool any = false;

    for (size_t i = 0; i < found.programs.count && routes->count <= ROUTES_MAX; i++) {
        const char *url = found.programs.items[i] + strlen(routes->root);
        const char *name = strrchr(url, '/') + 1;
        route.regex = regex_of_program(ctl, route.handler, url);
        route.ending = text_glob("*.cgi", name) ? ".cgi" : "";
        route.folders =
            strcmp(name, "index.cgi") != 0
                ? NULL
                : TEXT(ctl, "^%s$", routes_literal(ctl, TEXT(ctl, "%.*s", (int)(name - url), url)));
        if (route.regex == NULL || (only_cgi && *route.ending == '\0'))
            continue;
        add(ctl, routes, &route);
        any = true;
    }
    if (found.unreadable != NULL)
        ctl_warn("%s cannot be read, so its programs are left out", found.unreadable);
    if (!any)
        ctl_warn("[handler %s] is left out, since %s has no program for it", route.handler->name,
                 folder);
    if (routes->count > ROUTES_MAX)
        ctl_fail(ctl, "%s has over %d programs; narrow the path of [handler %s]", folder,
                 ROUTES_MAX, route.handler->name);
    return routes->count <= ROUTES_MAX;
}

static bool add_programs(struct ctl *ctl, struct routes *routes, struct route route)
{
    const struct handler *handler = route.handler;
    const char *folder = handler->cgi_root;

    if (*folder != '\0' && folder[strlen(folder) - 1] == '/')
        folder = TEXT(ctl, "%.*s", (int)strlen(folder) - 1, folder);
    route.prefix = prefix_of(ctl, handler);
    /* Such a cgi_root covers the documents, whatever else it holds. */
    if (lies_in(routes->root, folder) &&
        (*route.prefix == '\0' ||
         stamp_of(TEXT(ctl, "%s%s", routes->root, route.prefix)).inode != 0 ||
         route.regex == NULL || !text_starts(route.regex + 1, routes_literal(ctl, route.prefix))))
        folder = routes->root;
    if (lies_in(folder, routes->root)) {
        route.prefix = NULL;
        return add_listed_programs(ctl, routes, route, folder);
    }
    if (all_contain(&handler->conditions.paths, ".cgi") ||
        (route.regex == NULL && *route.prefix == '\0'))
        route.ending = ".cgi";
    else if (route.regex == NULL)
        route.regex = TEXT(ctl, "^%s/", routes_literal(ctl, route.prefix));
    route.folders = folders_of(ctl, &route);
    add(ctl, routes, &route);
    return true;
}

bool routes_find(struct ctl *ctl, struct routes *routes)
{
    const struct conf *conf = ctl->conf;

    for (size_t i = 0; i < conf->handler_count; i++) {
        const struct handler *handler = &conf->handlers[i];
        struct route route = {.handler = handler, .kind = ROUTE_URLS, .ending = ""};

        if (routes->host == NULL)
            route.hosts = hosts_of(ctl, handler);
        else if (!any_glob(&handler->conditions.hosts, routes->host))
            continue;
        if (handler->kind == HANDLER_CGI_ROOT) {
            route.kind = ROUTE_PROGRAMS;
        } else if (serves_php(handler)) {
            route.kind = ROUTE_PHP;
            route.ending = ".php";
        }
        route.regex = scope_of(ctl, &route);
        route.folders = folders_of(ctl, &route);
        if (route.kind != ROUTE_PROGRAMS)
            add(ctl, routes, &route);
        else if (!add_programs(ctl, routes, route))
            return false;
    }
    return true;
}
