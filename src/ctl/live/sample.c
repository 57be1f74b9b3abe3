#include "config.h"

#include "ctl/live/sample.h"

#include <ctype.h>
#include <string.h>

#include "base/addr.h"

static char *upper(struct vars *vars, struct span text)
{
    char *copy = ctl_must(arena_copy(&vars->arena, text.text, text.length));

    for (char *at = copy; *at != '\0'; at++)
        *at = (char)toupper((unsigned char)*at);
    return copy;
}

static void add_header(struct ctl *ctl, struct vars *vars, const char *line)
{
    struct span value = span_of(line);
    struct span word = {"", 0};

    span_next(&value, ":", &word);
    char *name = upper(vars, span_trim(word));
    if (value.text == NULL || !text_made_of(name, TEXT_TOKEN)) {
        ctl_misuse(ctl, "-H needs a header, as in -H 'X-API-Key: 1234'");
        return;
    }
    for (char *at = name; *at != '\0'; at++)
        *at = (char)(isalnum((unsigned char)*at) ? *at : '_');
    if (strcmp(name, "CONTENT_TYPE") != 0 && strcmp(name, "CONTENT_LENGTH") != 0)
        name = ctl_must(arena_printf(&vars->arena, "HTTP_%s", name));
    const char *before = vars_get(vars, name);
    const char *joint = strcmp(name, "HTTP_COOKIE") == 0 ? "; " : ", ";
    value = span_trim(value);
    vars_set(vars, name,
             ctl_must(arena_printf(&vars->arena, "%s%s%.*s", before != NULL ? before : "",
                                   before != NULL ? joint : "", (int)value.length, value.text)));
}

static void set_default(struct vars *vars, const char *name, const char *text, size_t length)
{
    if (vars_get(vars, name) == NULL)
        vars_set(vars, name, ctl_must(arena_copy(&vars->arena, text, length)));
}

/* "https://example.org/a?b", "example.org/a?b" or "/a?b". */
static void add_url(struct vars *vars, const char *url)
{
    const char *after_scheme = url + strspn(url, TEXT_LETTERS);
    const char *host = text_starts(after_scheme, "://") ? after_scheme + strlen("://") : url;
    const char *path = host + strcspn(host, "/?#");
    const char *target = ctl_must(arena_printf(&vars->arena, "%s%.*s", *path == '/' ? "" : "/",
                                               (int)strcspn(path, "#"), path));
    const char *query = target + strcspn(target, "?");
    char *script = ctl_must(arena_copy(&vars->arena, target, (size_t)(query - target)));

    if (path > host)
        set_default(vars, "HTTP_HOST", host, (size_t)(path - host));
    if (span_is((struct span){url, (size_t)(host - url)}, "https://"))
        set_default(vars, "HTTPS", "on", strlen("on"));
    query += *query == '?';
    set_default(vars, "REQUEST_URI", target, strlen(target));
    set_default(vars, "QUERY_STRING", query, strlen(query));
    set_default(vars, "SCRIPT_NAME", script, text_percent_decode(script, ""));
}

bool sample_read(struct ctl *ctl, struct vars *vars, bool *names_script)
{
    struct addr address;

    vars_set(vars, "REQUEST_METHOD", "GET");
    for (const char *method; (method = ctl_take_option(ctl, "-X")) != NULL;) {
        if (!text_made_of(method, TEXT_TOKEN))
            ctl_misuse(ctl, "-X needs a method, such as POST");
        vars_set(vars, "REQUEST_METHOD", upper(vars, span_of(method)));
    }
    for (const char *header; (header = ctl_take_option(ctl, "-H")) != NULL;)
        add_header(ctl, vars, header);
    for (const char *pair; (pair = ctl_take_option(ctl, "--var")) != NULL;) {
        const size_t length = strcspn(pair, "=");
        if (length == 0 || pair[length] == '\0')
            ctl_misuse(ctl, "--var needs NAME=VALUE, as in REMOTE_USER=alice");
        else
            vars_set(vars, ctl_must(arena_copy(&vars->arena, pair, length)), pair + length + 1);
    }
    if (!ctl_expect(ctl, 2, 2))
        return false;
    if (!addr_parse(span_of(ctl->args[0]), &address) && strcmp(ctl->args[0], "unknown") != 0) {
        ctl_misuse(ctl, "\"%s\" is not an address such as 192.0.2.7", ctl->args[0]);
        return false;
    }
    vars_set(vars, "REMOTE_ADDR", ctl->args[0]);
    *names_script = vars_get(vars, "SCRIPT_NAME") != NULL;
    add_url(vars, ctl->args[1]);
    return true;
}
