/* snippet.c: the web server's side of a configuration: each route, in that server's language. */
#include "config.h"

#include <string.h>

#include "ctl/commands.h"
#include "ctl/documents.h"
#include "ctl/routes.h"

#define USUAL_ROOT "/var/www/html"
#define PHP_FILES "<FilesMatch \".+\\.ph(ar|p|tml)$\">"

struct snippet {
    struct ctl *ctl;
    const char *socket;  /* its path, or NULL */
    const char *host;    /* otherwise */
    const char *address; /* "unix:PATH" or "HOST:PORT" */
    struct routes routes;
    const struct handler *introduced;
    struct buffer text;
};

#define TEXT(snippet, ...)                                                                         \
    ((const char *)ctl_must(arena_printf(&(snippet)->ctl->arena, __VA_ARGS__)))
#define PUT(snippet, ...) ctl_must(buffer_printf(&(snippet)->text, __VA_ARGS__) ? (snippet) : NULL)

static bool any_names_authorization(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i].kind == SOURCE_BEARER ||
            text_equal(sources->items[i].name, "HTTP_AUTHORIZATION"))
            return true;
    return false;
}

static bool asks_for_authorization(const struct conditions *conditions)
{
    for (size_t i = 0; i < conditions->headers.count; i++)
        if (strcmp(conditions->headers.items[i].name, "HTTP_AUTHORIZATION") == 0)
            return true;
    return false;
}

static bool reads_authorization(const struct conf *conf)
{
    bool keys = conf_lists_keys(conf);
    bool header = false;

    for (const struct limit *limit = conf->limits; limit < conf->limits + conf->limit_count;
         limit++) {
        for (size_t i = 0; i < limit->per.count; i++)
            keys |= limit->per.items[i].kind == SOURCE_KEY;
        header |=
            any_names_authorization(&limit->per) || asks_for_authorization(&limit->conditions);
    }
    for (size_t i = 0; i < conf->match_count; i++)
        header |= asks_for_authorization(&conf->matches[i].conditions);
    for (size_t i = 0; i < conf->handler_count; i++)
        header |= asks_for_authorization(&conf->handlers[i].conditions);
    return header || (keys && any_names_authorization(&conf->key_sources));
}

static void introduce(struct snippet *snippet, const struct route *route)
{
    if (snippet->introduced == route->handler)
        return;
    snippet->introduced = route->handler;
    PUT(snippet, "\n# [handler %s]\n", route->handler->name);
    if (route->hosts != NULL)
        PUT(snippet, "# A client picks the Host header. With --host NAME, a site gets lines that "
                     "ignore it.\n");
    if (route->kind == ROUTE_PROGRAMS && route->prefix == NULL)
        PUT(snippet,
            "# Programs among the documents are named one by one, so that no upload runs. Delete "
            "any\n"
            "# that the site does not run now. For a new program, make this snippet again.\n");
    if (route->kind == ROUTE_PHP && strstr(route->handler->fastcgi.text, "php") == NULL)
        PUT(snippet, "# This takes it for php-fpm. To send it every URL, give it a mount.\n");
    if (route->kind == ROUTE_PHP && route->regex != NULL)
        PUT(snippet, "# Other PHP pages still need the site's own handler.\n");
    if (route->kind == ROUTE_URLS && route->regex == NULL)
        PUT(snippet, "# With no mount or path it gets every URL, static files too.\n");
}

static const char *urls_of(struct snippet *snippet, const struct route *route)
{
    return route->regex != NULL     ? route->regex
           : *route->ending != '\0' ? TEXT(snippet, "\\%s(/|$)", route->ending)
                                    : "^/";
}

/* `test` is an Apache expression, or NULL. */
static void put_apache_handler(struct snippet *snippet, int indent, const char *test)
{
    if (test != NULL) {
        PUT(snippet, "%*s<If \"%s\">\n", indent, "", test);
        put_apache_handler(snippet, indent + 4, NULL);
        PUT(snippet, "%*s</If>\n", indent, "");
        return;
    }
    if (snippet->socket != NULL)
        PUT(snippet, "%*sSetHandler \"proxy:%s|fcgi://stintd\"\n", indent, "", snippet->address);
    else
        PUT(snippet, "%*sSetHandler \"proxy:fcgi://%s\"\n", indent, "", snippet->address);
    if (reads_authorization(snippet->ctl->conf))
        PUT(snippet, "%*sCGIPassAuth On\n", indent, "");
}

static const char *host_test(struct snippet *snippet, const struct route *route)
{
    if (route->hosts == NULL)
        return NULL;
    return TEXT(snippet, "(%%{HTTP_HOST} =~ m#%s# || %%{SERVER_NAME} =~ m#%s#)", route->hosts,
                route->hosts);
}

static const char *both(struct snippet *snippet, const char *test, const char *more)
{
    return test != NULL ? TEXT(snippet, "%s && %s", test, more) : more;
}

/* php-fpm knows nothing of the ways in which .htaccess switches PHP off. */
static struct documents survey_php(struct snippet *snippet)
{
    struct ctl *ctl = snippet->ctl;
    const struct documents found =
        documents_survey(ctl, snippet->routes.root, snippet->routes.root);

    if (found.unreadable != NULL)
        ctl_warn("%s cannot be read; if PHP is off there, deny its PHP files yourself",
                 found.unreadable);
    for (size_t i = 0; i < found.own_php.count; i++)
        PUT(snippet, "# %s/.htaccess sets a handler; try its pages with stintctl check URL.\n",
            ctl_printable(&ctl->arena, found.own_php.items[i]));
    for (size_t i = 0; i < found.no_php.count; i++)
        PUT(snippet,
            "# This folder's .htaccess switches PHP off, which would not hold for php-fpm.\n"
            "<DirectoryMatch \"^%s(/|$)\">\n    " PHP_FILES "\n        Require all denied\n"
            "    </FilesMatch>\n</DirectoryMatch>\n",
            routes_literal(ctl, found.no_php.items[i]));
    return found;
}

static void put_apache_php(struct snippet *snippet, const struct route *route,
                           const struct documents *found)
{
    const char *test = host_test(snippet, route);

    if (route->regex != NULL)
        test = both(snippet, test, TEXT(snippet, "%%{REQUEST_URI} =~ m#%s#", route->regex));
    /* Apache applies <If> last, so it would overrule these folders' own SetHandler. */
    for (size_t i = 0; test != NULL && i < found->own_php.count; i++)
        test = both(snippet, test,
                    TEXT(snippet, "%%{REQUEST_FILENAME} !~ m#^%s/#",
                         routes_literal(snippet->ctl, found->own_php.items[i])));
    PUT(snippet, "<Directory \"%s\">\n    " PHP_FILES "\n", snippet->routes.root);
    put_apache_handler(snippet, 8, test);
    PUT(snippet, "    </FilesMatch>\n</Directory>\n");
}

static void put_apache(struct snippet *snippet)
{
    struct documents found = {.unreadable = NULL};
    bool surveyed = false;

    PUT(snippet, "# For the virtual host. Modules: proxy proxy_fcgi\n"
                 "# SetHandler acts after Apache's access checks, so the site's passwords hold.\n");
    if (reads_authorization(snippet->ctl->conf))
        PUT(snippet, "# Without CGIPassAuth, Apache withholds the Authorization header.\n");
    for (const struct route *route = snippet->routes.items;
         route < snippet->routes.items + snippet->routes.count; route++) {
        introduce(snippet, route);
        if (route->kind == ROUTE_PHP) {
            if (!surveyed)
                found = survey_php(snippet);
            surveyed = true;
            put_apache_php(snippet, route, &found);
            continue;
        }
        if (route->prefix != NULL)
            PUT(snippet,
                "# Keep the site's own ScriptAlias \"%s/\" \"%s/\", and its access rules.\n",
                route->prefix, route->handler->cgi_root);
        PUT(snippet, "<LocationMatch \"%s\">\n", urls_of(snippet, route));
        put_apache_handler(snippet, 4, host_test(snippet, route));
        PUT(snippet, "</LocationMatch>\n");
    }
}

static void put_lighttpd_route(struct snippet *snippet, const struct route *route,
                               const char *daemon)
{
    if (*route->ending != '\0' && route->regex == NULL) {
        PUT(snippet, "fastcgi.server %s (\"%s\" => ((%s)))\n",
            route->hosts ? "=" : "+=", route->ending, daemon);
        return;
    }
    /* Conditions are judged before a folder's URL becomes that of its index page. */
    PUT(snippet, "$HTTP[\"url\"] =~ \"%s%s%s\" {\n", urls_of(snippet, route),
        route->folders != NULL ? "|" : "", route->folders != NULL ? route->folders : "");
    if (route->prefix != NULL)
        PUT(snippet, "    alias.url += (\"%s/\" => \"%s/\")\n", route->prefix,
            route->handler->cgi_root);
    PUT(snippet, "    fastcgi.server = (\"%s\" => ((%s%s)))\n}\n", route->ending, daemon,
        route->kind == ROUTE_URLS ? ", \"check-local\" => \"disable\"" : "");
}

static const char *lighttpd_daemon(struct snippet *snippet)
{
    return snippet->socket != NULL ? TEXT(snippet, "\"socket\" => \"%s\"", snippet->socket)
                                   : TEXT(snippet, "\"host\" => \"%s\", \"port\" => %d",
                                          snippet->host, snippet->ctl->conf->listen.port);
}

static void put_lighttpd(struct snippet *snippet)
{
    const char *daemon = lighttpd_daemon(snippet);

    PUT(snippet,
        "# For lighttpd.conf, in place of the site's own fastcgi.server and cgi.assign for these\n"
        "# URLs. Put it after the line that loads mod_auth, so that the site's passwords hold.\n\n"
        "server.modules += (\"mod_fastcgi\")\n");
    /* The last condition that holds wins here, and the first handler in the daemon. */
    for (size_t i = snippet->routes.count; i-- > 0;) {
        const struct route *route = &snippet->routes.items[i];
        introduce(snippet, route);
        if (route->hosts != NULL)
            PUT(snippet, "$HTTP[\"host\"] =~ \"%s\" {\n", route->hosts);
        put_lighttpd_route(snippet, route, daemon);
        if (route->hosts != NULL)
            PUT(snippet, "}\n");
    }
}

static bool is_builtin_page(const struct route *route)
{
    return route->handler->kind == HANDLER_BUILTIN && route->regex != NULL;
}

static void put_apache_module(struct snippet *snippet)
{
    PUT(snippet,
        "# For the server's main configuration. Pages run as they did, and as the same user.\n\n"
        "<IfModule !stintd_module>\n    LoadModule stintd_module \"%s\"\n</IfModule>\n"
        "StintdSocket \"%s\"\nStintd On\n",
        PKGLIBEXECDIR "/mod_stintd.so",
        snippet->socket != NULL ? snippet->socket : snippet->address);
    for (const struct route *route = snippet->routes.items;
         route < snippet->routes.items + snippet->routes.count; route++)
        if (is_builtin_page(route))
            PUT(snippet,
                "\n# [handler %s]: no site's front controller may take its URL.\n"
                "<LocationMatch \"%s\">\n"
                "    <IfModule rewrite_module>\n        RewriteEngine Off\n    </IfModule>\n"
                "    <IfModule dir_module>\n        FallbackResource disabled\n    </IfModule>\n"
                "</LocationMatch>\n",
                route->handler->name, route->regex);
}

static void put_lighttpd_authorizer(struct snippet *snippet)
{
    const char *daemon = lighttpd_daemon(snippet);

    PUT(snippet,
        "# For lighttpd.conf, after mod_auth is loaded, and before mod_cgi, mod_scgi and "
        "mod_proxy.\n"
        "# An authorizer is not told how a request ends, so `running` and `count` do nothing.\n\n"
        "server.modules += (\"mod_fastcgi\")\n"
        "var.stintd_authorizer = ((%s,\n"
        "    \"mode\" => \"authorizer\", \"check-local\" => \"disable\"))\n\n"
        "# Add the start of the URLs of each SCGI or proxied application.\n"
        "fastcgi.server += (\"php\" => var.stintd_authorizer, \".cgi\" => var.stintd_authorizer,\n"
        "    \"/cgi-bin/\" => var.stintd_authorizer)\n",
        daemon);
    /* An authorizer cannot show a page, so these are forwarded. */
    for (const struct route *route = snippet->routes.items;
         route < snippet->routes.items + snippet->routes.count; route++) {
        if (is_builtin_page(route)) {
            PUT(snippet, "\n# [handler %s]\n", route->handler->name);
            put_lighttpd_route(snippet, route, daemon);
        }
    }
}

static void put_nginx_location(struct snippet *snippet, const struct route *route)
{
    const char *regex = urls_of(snippet, route);

    if (route->kind == ROUTE_PHP) {
        PUT(snippet,
            "location ~ \"%s\\.php(/|$)\" {\n"
            "    fastcgi_split_path_info ^(.+?\\.php)(/.*)$;\n"
            "    # try_files empties $fastcgi_path_info, so it is saved first.\n"
            "    set $stintd_path_info $fastcgi_path_info;\n"
            "    try_files $fastcgi_script_name =404;\n"
            "    include fastcgi_params;\n"
            "    fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;\n"
            "    fastcgi_param PATH_INFO $stintd_path_info;\n",
            route->regex != NULL ? TEXT(snippet, "^(?=%s).*", regex + 1) : "");
    } else if (route->prefix != NULL) {
        PUT(snippet,
            "location ~ \"^(?=%s)%s/(?<stintd_program>.*)\" {\n"
            "    include fastcgi_params;\n"
            "    fastcgi_param SCRIPT_FILENAME \"%s/$stintd_program\";\n",
            regex + 1, routes_literal(snippet->ctl, route->prefix), route->handler->cgi_root);
    } else {
        PUT(snippet,
            "location ~ \"%s\" {\n"
            "    include fastcgi_params;\n"
            "    fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;\n",
            regex);
    }
}

static void put_nginx(struct snippet *snippet)
{
    PUT(snippet,
        "# For the server block, in place of the site's own locations for these URLs. Copy their\n"
        "# auth_basic, allow and deny lines here: one location does not inherit from another.\n");
    for (size_t i = 0; i < snippet->routes.count; i++) {
        introduce(snippet, &snippet->routes.items[i]);
        put_nginx_location(snippet, &snippet->routes.items[i]);
        PUT(snippet, "    fastcgi_pass \"%s\";\n}\n", snippet->address);
    }
}

static void find_daemon(struct snippet *snippet)
{
    const struct endpoint *listen = &snippet->ctl->conf->listen;
    const char *host = listen->host;

    if (listen->port == 0) {
        snippet->socket = host;
        snippet->address = TEXT(snippet, "unix:%s", host);
        return;
    }
    snippet->host = strcmp(host, "0.0.0.0") == 0 ? "127.0.0.1"
                    : strcmp(host, "::") == 0    ? "::1"
                                                 : host;
    snippet->address =
        TEXT(snippet, strchr(host, ':') != NULL ? "[%s]:%d" : "%s:%d", snippet->host, listen->port);
}

/* Each server has its own escapes for these, or none. */
static bool can_be_quoted(struct ctl *ctl, const char *path)
{
    if (path == NULL ||
        (strpbrk(path, "\"\\$|") == NULL && strcmp(path, ctl_printable(&ctl->arena, path)) == 0))
        return true;
    ctl_fail(ctl, "%s has a character that a web server would read as syntax; rename it", path);
    return false;
}

static enum ctl_status print(struct snippet *snippet, void (*put)(struct snippet *))
{
    struct ctl *ctl = snippet->ctl;

    if (*ctl->conf->listen.text == '\0')
        return ctl_fail(ctl, "%s has no listen setting, so the daemon's address is not known",
                        ctl->path);
    if (put != put_apache_module && put != put_lighttpd_authorizer && ctl->conf->handler_count == 0)
        return ctl_fail(ctl,
                        "%s has no handler to forward to; try apache-module or lighttpd-authorizer",
                        ctl->path);
    find_daemon(snippet);
    if (!routes_find(ctl, &snippet->routes) || !can_be_quoted(ctl, snippet->socket) ||
        !can_be_quoted(ctl, snippet->routes.root))
        return CTL_FINDING;
    for (const struct route *route = snippet->routes.items;
         route < snippet->routes.items + snippet->routes.count; route++)
        if (!can_be_quoted(ctl, route->prefix) || !can_be_quoted(ctl, route->handler->cgi_root))
            return CTL_FINDING;

    PUT(snippet, "# Sends requests to the stintd daemon. Made by: stintctl snippet %s\n",
        ctl->args[0]);
    put(snippet);
    PUT(snippet, "%c", '\0');
    const char *text = buffer_bytes(&snippet->text).text;
    json_text(&ctl->out, "server", ctl->args[0]);
    json_text(&ctl->out, "snippet", text);
    if (!ctl->json)
        fputs(text, stdout);
    buffer_clear(&snippet->text);
    return CTL_FINE;
}

static enum ctl_status run(struct ctl *ctl)
{
    static const struct {
        const char *name;
        void (*put)(struct snippet *);
    } servers[] = {{"apache", put_apache},
                   {"apache-module", put_apache_module},
                   {"lighttpd", put_lighttpd},
                   {"lighttpd-authorizer", put_lighttpd_authorizer},
                   {"nginx", put_nginx}};
    const char *root = ctl_take_option(ctl, "--root");
    struct snippet snippet = {.ctl = ctl, .routes.root = USUAL_ROOT};
    const char *host = ctl_take_option(ctl, "--host");

    if (host != NULL)
        snippet.routes.host = text_lower(ctl_must(arena_strdup(&ctl->arena, host)));
    if (root != NULL && (*root != '/' || root[1] == '\0'))
        ctl_misuse(ctl, "--root needs the whole path of a folder, such as " USUAL_ROOT);
    else if (root != NULL)
        snippet.routes.root =
            TEXT(&snippet, "%.*s", (int)strlen(root) - (strrchr(root, '/')[1] == '\0'), root);
    if (!ctl_expect(ctl, 1, 1))
        return CTL_USAGE;
    for (size_t i = 0; i < COUNT_OF(servers); i++)
        if (span_is(span_of(ctl->args[0]), servers[i].name))
            return ctl_load(ctl) ? print(&snippet, servers[i].put) : CTL_FINDING;
    return ctl_misuse(ctl, "the web server is apache, lighttpd or nginx; or for verdicts, "
                           "apache-module or lighttpd-authorizer");
}

const struct command snippet_command = {
    "snippet",
    "[--root FOLDER] [--host NAME] apache|apache-module|lighttpd|lighttpd-authorizer|nginx",
    "print the web server's side of this configuration",
    "It sends the URLs of each handler to the daemon's listen address. With apache-module or\n"
    "lighttpd-authorizer, the web server only asks for verdicts, and runs the pages itself.\n\n"
    "  --root FOLDER  the site's document root (" USUAL_ROOT ")\n"
    "  --host NAME    only the handlers for this host, to go inside its virtual host\n",
    run};
