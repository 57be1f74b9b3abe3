#include "config.h"

#include "proto/uri.h"

#include <string.h>

bool uri_normalise(char *path)
{
    const char *in = path;
    char *out = path;
    bool had_dots = false;

    while (*in != '\0') {
        in += strspn(in, "/");
        const struct span segment = {in, strcspn(in, "/")};
        const bool dots = *in == '.' && (segment.length == 1 || span_is(segment, ".."));
        const bool up = dots && segment.length == 2;
        in += segment.length;
        if (dots) {
            had_dots = true;
            while (up && out > path && *--out != '/')
                continue;
            if (*in == '\0')
                *out++ = '/';
        } else {
            *out++ = '/';
            memmove(out, segment.text, segment.length);
            out += segment.length;
        }
    }
    *out = '\0';
    return had_dots;
}

const char *uri_without_origin(const char *uri)
{
    if (*uri == '/')
        return uri;
    const char *after_scheme = uri + strspn(uri, TEXT_LETTERS TEXT_DIGITS "+-.");
    if (after_scheme == uri || !text_starts(after_scheme, "://"))
        return uri;
    const char *host = after_scheme + strlen("://");
    return host + strcspn(host, "/?#");
}

static bool has_encoded_slash(const char *path)
{
    return strstr(path, "%2f") != NULL || strstr(path, "%2F") != NULL;
}

static char *with_slashes_merged(struct vars *vars, const char *path)
{
    char *copy = arena_alloc(&vars->arena, strlen(path) + 1);

    for (char *out = copy; out != NULL && *path != '\0'; path++)
        if (path[0] != '/' || path[1] != '/')
            *out++ = *path;
    return copy;
}

/* The length of a path with nothing to decode or normalise, as most are; else 0. */
static size_t plain_length(const char *uri)
{
    const size_t length = strcspn(uri, "?#%");

    if (*uri != '/' || uri[length] == '%')
        return 0;
    for (size_t i = 0; i < length; i++)
        if (uri[i] == '/' && (uri[i + 1] == '/' || uri[i + 1] == '.'))
            return 0;
    return length;
}

static void read_requested(struct vars *vars, struct paths *paths)
{
    const char *uri = vars_filled(vars, "REQUEST_URI");
    if (uri == NULL)
        return;
    const size_t plain = plain_length(uri);
    if (plain > 0) {
        paths->requested = arena_copy(&vars->arena, uri, plain);
        return;
    }
    uri = uri_without_origin(uri);
    const size_t length = strcspn(uri, "?#");
    char *path = arena_alloc(&vars->arena, length + 2);
    if (path == NULL)
        return;
    *path = '/';
    memcpy(path + 1, uri, length);
    if (strchr(path, '%') != NULL) {
        paths->devious = has_encoded_slash(path);
        text_percent_decode(path, "");
    }
    const char *literal = strstr(path, "/.") != NULL ? with_slashes_merged(vars, path) : NULL;
    if (uri_normalise(path)) {
        paths->devious = true;
        paths->literal = literal;
    }
    paths->requested = path;
}

/* nginx set-ups for cgit and git often have `PATH_INFO $uri` beside a SCRIPT_NAME that is the whole
 * path already. A request for /a.php/a.php has the same two values, but asked for both. */
static bool is_repeated(const struct vars *vars, const char *script, const char *info,
                        const char *requested)
{
    if (script == NULL || !text_equal(script, info))
        return false;
    if (requested != NULL && text_starts(requested, script) &&
        strcmp(requested + strlen(script), info) == 0)
        return false;
    return text_equal(requested, info) || text_equal(vars_get(vars, "DOCUMENT_URI"), info);
}

static void read_served(struct vars *vars, struct paths *paths)
{
    const char *script = vars_from_action(vars) ? NULL : vars_filled(vars, "SCRIPT_NAME");
    const char *info = vars_filled(vars, "PATH_INFO");
    if (script == NULL && info == NULL)
        return;
    if (info == NULL && !paths->devious && text_equal(script, paths->requested))
        return;
    if (is_repeated(vars, script, info, paths->requested))
        info = NULL;
    char *path = arena_join(&vars->arena, "/", script ? script : "", info ? info : "", JOIN_END);
    if (path == NULL)
        return;
    const bool had_dots = uri_normalise(path);
    paths->served = path;
    if (paths->requested == NULL) {
        paths->requested = path;
        paths->devious = had_dots;
    }
}

struct paths uri_paths(struct vars *vars)
{
    struct paths paths = {.devious = false};

    read_requested(vars, &paths);
    read_served(vars, &paths);
    if (paths.requested == NULL)
        paths.requested = "/";
    if (paths.served == NULL)
        paths.served = paths.requested;
    return paths;
}

const char *uri_host(struct vars *vars)
{
    const char *sent = vars_filled(vars, "HTTP_HOST");
    if (sent == NULL)
        sent = vars_filled(vars, "SERVER_NAME");
    if (sent == NULL)
        return "";

    const char *bracket = *sent == '[' ? strchr(sent, ']') : NULL;
    size_t length = bracket != NULL ? (size_t)(bracket - sent) + 1 : strcspn(sent, ":");
    while (length > 0 && sent[length - 1] == '.')
        length--;
    const char *host = text_lower(arena_copy(&vars->arena, sent, length));
    return host != NULL ? host : "";
}

const char *uri_original_query(const struct vars *vars)
{
    const char *uri = vars_get(vars, "REQUEST_URI");
    const char *mark = uri != NULL ? strchr(uri, '?') : NULL;
    return mark != NULL && !text_equal(mark + 1, vars_get(vars, "QUERY_STRING")) ? mark + 1 : NULL;
}
