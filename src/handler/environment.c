/* environment.c: the variables that a handler gets, and the script that they name.
 * A FastCGI handler gets what the web server sent, unchanged, since php-fpm depends on the details.
 */
#include "config.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "handler/backend.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define PROXY_MARK "proxy:"
#define CHAIN_VARIABLE "GATEWAY_PROGRAMS"

/* The served path's first `length` bytes name the script, and the rest is its path info. */
static void split_path(struct vars *vars, const char *served, size_t length)
{
    const char *info = served[length] != '\0' ? served + length : NULL;
    const char *root = vars_filled(vars, "DOCUMENT_ROOT");

    vars_set(vars, "SCRIPT_NAME", arena_copy(&vars->arena, served, length));
    vars_set(vars, "PATH_INFO", info);
    vars_set(vars, "PATH_TRANSLATED",
             info != NULL && root != NULL ? arena_printf(&vars->arena, "%s%s", root, info) : NULL);
}

/* Cuts the path after the first component that is not a folder. If that is a file, returns how
 * many components were cut off; else -1. */
static int cut_after_file(char *path)
{
    struct stat status;

    if (*path != '/' || strlen(path) >= PATH_MAX)
        return -1;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) ? 0 : -1;
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const bool exists = stat(path, &status) == 0;
        if (exists && S_ISREG(status.st_mode)) {
            int cut = 1;
            while ((slash = strchr(slash + 1, '/')) != NULL)
                cut++;
            return cut;
        }
        *slash = '/';
        if (!exists)
            break;
    }
    return -1;
}

/* `path` is a script's file followed by its path info. */
static bool point_at_script(struct vars *vars, char *path, const char *served)
{
    if (path != NULL && *path == '/' && strstr(path, "//") != NULL)
        uri_normalise(path);
    int cut = path != NULL ? cut_after_file(path) : -1;
    size_t length = strlen(served);

    if (cut < 0)
        return false;
    while (cut > 0 && length > 0)
        cut -= served[--length] == '/';
    vars_set(vars, "SCRIPT_FILENAME", path);
    split_path(vars, served, length);
    return true;
}

/* Under Apache's Action the variables describe the wrapper; make them describe its target. */
static void undo_action(struct vars *vars, const char *served)
{
    const char *target = vars_filled(vars, "PATH_TRANSLATED");

    if (target == NULL || !point_at_script(vars, arena_strdup(&vars->arena, target), served)) {
        vars_set(vars, "SCRIPT_FILENAME", target);
        split_path(vars, served, strlen(served));
    }
    vars_remove(vars, "REDIRECT_HANDLER");
    /* php-fpm would take this as the sign of an Action of its own, and run PATH_TRANSLATED. */
    vars_remove(vars, "REDIRECT_URL");
    vars_restore_redirected(vars);
}

/* SCRIPT_NAME is decoded, so a % or ? in it is part of a name. Read as URL syntax once more, it
 * would run a script under a path that neither its limits nor its passwords cover. */
static bool script_name_has(const struct vars *vars, char character)
{
    const char *name = vars_get(vars, "SCRIPT_NAME");
    return name != NULL && strchr(name, character) != NULL;
}

/* mod_proxy_fcgi sends proxy:fcgi://host/srv/a.cgi?query. Returns whether it did. */
static bool strip_proxy_prefix(struct vars *vars)
{
    const char *name = vars_get(vars, "SCRIPT_FILENAME");
    const char *host = name != NULL && text_starts(name, PROXY_MARK) ? strstr(name, "://") : NULL;

    if (host == NULL)
        return false;
    const char *path = host + strlen("://");
    path += strcspn(path, "/");
    const size_t length = script_name_has(vars, '?') ? strlen(path) : strcspn(path, "?");
    vars_set(vars, "SCRIPT_FILENAME", arena_copy(&vars->arena, path, length));
    return true;
}

/* Some set-ups name the script's file. ProxyPass appends the path info, still encoded, and a
 * lighttpd prefix names a folder and leaves the rest in PATH_INFO. */
static bool find_script(struct vars *vars, const char *served, bool proxied)
{
    const char *name = vars_filled(vars, "SCRIPT_FILENAME");
    const char *info = vars_get(vars, "PATH_INFO");
    struct stat status;

    if (name == NULL)
        return false;
    if (*name == '/' && stat(name, &status) == 0 && S_ISREG(status.st_mode))
        return true;
    char *path = arena_printf(&vars->arena, "%s%s", name, info != NULL ? info : "");
    if (path == NULL || point_at_script(vars, path, served))
        return path != NULL;
    text_percent_decode(path, "/");
    if (proxied && point_at_script(vars, path, served) && !script_name_has(vars, '%'))
        return true;
    vars_set(vars, "SCRIPT_FILENAME", name);
    return false;
}

static const char *script_inside(struct vars *vars, const char *root, const char **problem)
{
    const char *name = vars_get(vars, "SCRIPT_FILENAME");
    char real_root[PATH_MAX];
    char real_script[PATH_MAX];

    if (name == NULL || realpath(root, real_root) == NULL || realpath(name, real_script) == NULL) {
        *problem = "cgi_root cannot be read for this script";
        return NULL;
    }
    const size_t length = strcmp(real_root, "/") == 0 ? 0 : strlen(real_root);
    if (strncmp(real_script, real_root, length) == 0 && real_script[length] == '/')
        return name;
    *problem = "the script is outside cgi_root";
    return NULL;
}

/* A wrapper that starts stint.fcgi can be the very program that stint.fcgi is to run. So programs
 * inherit a list of those above them, one a line. False if `program` is already in it. */
static bool extend_chain(struct vars *vars, const char *program)
{
    const char *chain = vars_filled(vars, CHAIN_VARIABLE);
    const size_t length = strlen(program);

    for (const char *at = chain; at != NULL && (at = strstr(at, program)) != NULL; at++)
        if ((at == chain || at[-1] == '\n') && (at[length] == '\n' || at[length] == '\0'))
            return false;
    vars_set(vars, CHAIN_VARIABLE,
             chain != NULL ? arena_printf(&vars->arena, "%s\n%s", chain, program) : program);
    return true;
}

const char *environment_prepare(struct vars *vars, const struct conf *conf,
                                const struct handler *handler, const char *served_path,
                                const char **problem)
{
    const char *script = NULL;

    vars_dedupe(vars);
    vars_remove_every_form(vars, "HTTP_PROXY");
    for (size_t i = 0; i < conf->hidden.count; i++)
        vars_remove_every_form(vars, conf->hidden.items[i]);
    if (vars_from_action(vars))
        undo_action(vars, served_path);

    if (handler->kind != HANDLER_FASTCGI) {
        const bool proxied = strip_proxy_prefix(vars);
        if (handler->kind == HANDLER_CGI_ROOT && find_script(vars, served_path, proxied))
            script = script_inside(vars, handler->cgi_root, problem);
        else if (handler->kind == HANDLER_CGI_ROOT)
            *problem = "the web server named no script that exists";
        /* The one program of `cgi` can only loop through gateways that run as CGI themselves. */
        const char *program = script != NULL || !getenv("REQUEST_METHOD") ? script : handler->cgi;
        if (program != NULL && !extend_chain(vars, program))
            *problem = "the script starts stint.fcgi, and so would run itself without end";
        if (vars_filled(vars, "PATH") == NULL)
            vars_set(vars, "PATH", DEFAULT_PATH);
        if (vars_filled(vars, "REDIRECT_STATUS") == NULL)
            vars_set(vars, "REDIRECT_STATUS", "200");
    }
    /* With cgi_root, the script that was found says where the path info starts. */
    if (handler->mount != NULL && handler->kind != HANDLER_CGI_ROOT)
        split_path(vars, served_path, strlen(handler->mount));
    for (size_t i = 0; i < handler->env.count; i++)
        vars_set(vars, handler->env.items[i].name, handler->env.items[i].value);
    return script;
}
