#include "config.h"

#include "conf/values.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "conf/keyring.h"
#include "conf/loader.h"

#define VARIABLE_CHARS TEXT_LETTERS TEXT_DIGITS "_-."

/* Runs `check` on each item, which may rewrite it in place, and keeps those that it accepts. */
static void parse_strings(struct setting *setting, bool (*check)(struct setting *, char *))
{
    struct strings *strings = setting->field;
    char *rest = setting->value;

    for (char *item; (item = setting_next_item(setting, &rest)) != NULL;)
        if (check(setting, item))
            *LOADER_PUSH(setting->loader, strings->items, strings->count) = item;
}

static bool refuse(struct setting *setting, const char *item, const char *problem)
{
    setting_error(setting, item, "%s", problem);
    return false;
}

static bool check_path(struct setting *setting, char *path)
{
    const char *query = strchr(path, '?');

    if (*path != '/' && *path != '*')
        return refuse(setting, path, "must start with / or *, as in /login or *.php");
    if (query != NULL && strchr(query, '=') != NULL)
        return refuse(setting, path, "has a query, which is not part of a path; use param");
    if (strstr(path, ",/") != NULL || strstr(path, ",*") != NULL)
        return refuse(setting, path, "could be one path or several; put a space after the comma");
    if (strstr(path, "//") != NULL || strstr(path, "/./") != NULL || strstr(path, "/../") != NULL)
        return refuse(setting, path, "can never match, since //, /./ and /../ are resolved first");
    if (strstr(path, "/.*") != NULL || path[strlen(path) - 1] == '$')
        report_warning(setting->loader->report, setting->place,
                       "path is read as a glob, not a regular expression: only * ? and [] are "
                       "special");
    return true;
}

void parse_paths(struct setting *setting)
{
    parse_strings(setting, check_path);
}

static bool check_host(struct setting *setting, char *host)
{
    char *last = text_lower(host) + strlen(host) - 1;

    if (*host == '[' && *last == ']' && strchr(host, ':') != NULL) {
        /* An IPv6 address, whose brackets must not be read as a set of characters. */
        *host = *last = '?';
        return true;
    }
    if (!text_made_of(host, VARIABLE_CHARS "*?[]!"))
        return refuse(setting, host, "must be an ASCII host name or glob, with no scheme or port");
    if (*host == '.')
        return refuse(setting, host, "starts with a dot; for subdomains write *.example.org");
    if (*last == '.')
        *last = '\0';
    return true;
}

void parse_hosts(struct setting *setting)
{
    parse_strings(setting, check_host);
}

static bool check_method(struct setting *setting, char *method)
{
    static const char *const usual[] = {"GET",   "HEAD",    "POST",  "PUT",    "DELETE",
                                        "PATCH", "OPTIONS", "TRACE", "CONNECT"};
    struct nearest nearest = {.typed = method};

    if (!text_made_of(method, TEXT_LETTERS "-_"))
        return refuse(setting, method, "is not an HTTP method");
    if (strcasecmp(method, "any") == 0 || strcasecmp(method, "all") == 0)
        return refuse(setting, method, "is not an HTTP method; leave method out to match all");
    for (char *at = method; *at != '\0'; at++)
        *at = (char)toupper((unsigned char)*at);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        nearest_offer(&nearest, usual[i]);
    if (nearest.distance != 1)
        return true;
    setting_error(setting, method, "is not an HTTP method%s",
                  loader_hint(setting->loader, &nearest));
    return false;
}

void parse_methods(struct setting *setting)
{
    parse_strings(setting, check_method);
}

static bool check_body(struct setting *setting, char *glob)
{
    return (setting->section->kind != SECTION_HANDLER && setting->section->kind != SECTION_SITE) ||
           refuse(setting, glob,
                  "cannot choose a handler or a site, since the body is read afterwards");
}

void parse_bodies(struct setting *setting)
{
    parse_strings(setting, check_body);
}

static bool check_cookie_name(struct setting *setting, char *glob)
{
    return text_made_of(glob, TEXT_TOKEN "?[]") ||
           refuse(setting, glob, "is not the name of a cookie, or a glob such as logged_in_*");
}

void parse_cookie_names(struct setting *setting)
{
    parse_strings(setting, check_cookie_name);
}

bool plan_name_valid(struct setting *setting, const char *name)
{
    const struct conf *conf = setting->loader->conf;
    struct report *report = setting->loader->report;

    if (!conf_lists_keys(conf))
        return refuse(setting, name, "is a plan, and plans need a [keys] file or store");
    if (!text_made_of(name, INI_NAME_CHARS))
        return refuse(setting, name, "is not the name of a plan: letters, digits and _ - .");
    /* After a mistake, the key file may be only partly read. */
    if (report->errors == 0 && conf->keyring != NULL && !keyring_has_plan(conf->keyring, name))
        report_warning(report, setting->place, "%s: no key in the key file has the plan \"%s\"",
                       setting->key, name);
    return true;
}

static bool check_plan(struct setting *setting, char *plan)
{
    return plan_name_valid(setting, text_lower(plan));
}

void parse_plans(struct setting *setting)
{
    parse_strings(setting, check_plan);
}

static bool check_origin(struct setting *setting, char *origin)
{
    char *host = strstr(text_lower(origin), "://");

    if (strcmp(origin, "*") == 0)
        return true;
    char *slash = host != NULL ? strchr(host + strlen("://"), '/') : NULL;
    if (slash != NULL && slash[1] == '\0')
        *slash = '\0';
    return (host != NULL && text_made_of(host + strlen("://"), VARIABLE_CHARS ":[]")) ||
           refuse(setting, origin, "is not * or an origin such as https://app.example.org");
}

void parse_origins(struct setting *setting)
{
    parse_strings(setting, check_origin);
}

const char *header_variable(struct setting *setting, const char *header)
{
    const bool bare =
        strcasecmp(header, "Content-Type") == 0 || strcasecmp(header, "Content-Length") == 0;

    if (!text_made_of(header, VARIABLE_CHARS)) {
        refuse(setting, header, "is not the name of a header, such as X-API-Key");
        return NULL;
    }
    if (text_starts(header, "HTTP_")) {
        refuse(setting, header, "is a CGI variable; give the header's own name, as in X-API-Key");
        return NULL;
    }
    char *name = loader_must(
        arena_printf(&setting->loader->conf->arena, "%s%s", bare ? "" : "HTTP_", header));
    for (char *at = name; *at != '\0'; at++)
        *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    return name;
}

void parse_header_name(struct setting *setting)
{
    *(const char **)setting->field = header_variable(setting, setting->value);
}

/* Messages name the term alone, since its value could be a token. */
static bool judge_comma(struct setting *setting, const struct term *term)
{
    const char *comma = strchr(term->value, ',');

    if (comma != NULL && strchr(comma, '=') != NULL)
        return refuse(setting, term->name,
                      "could be one item or several; put a space after the comma");
    if (comma != NULL)
        report_warning(setting->loader->report, setting->place,
                       "%s: the comma is read as part of the value; write alternatives as a=1 a=2, "
                       "or ? for a comma that is meant",
                       setting->key);
    return true;
}

/* Splits each item at its first "=", and has `name` check and complete the term. */
static void parse_terms(struct setting *setting, bool (*name)(struct setting *, struct term *))
{
    struct loader *loader = setting->loader;
    struct terms *terms = setting->field;
    char *rest = setting->value;

    for (char *item; (item = setting_next_item(setting, &rest)) != NULL;) {
        struct term term = {.name = item};
        char *equals = strchr(item, '=');
        if (equals == item) {
            refuse(setting, item, "lacks a name; write name=value with no spaces around the =");
            return;
        }
        if (equals != NULL) {
            *equals = '\0';
            term.value = equals + 1;
            if (!(setting->option->flags & OPTION_SECRET) && !judge_comma(setting, &term))
                continue;
            term.folded_value = text_lower(loader_strdup(loader, term.value));
        }
        if (!name(setting, &term))
            continue;
        term.repeats_name =
            terms->count > 0 && strcmp(terms->items[terms->count - 1].name, term.name) == 0;
        *LOADER_PUSH(loader, terms->items, terms->count) = term;
    }
}

static bool name_param(struct setting *setting, struct term *term)
{
    const char *bracket = strchr(term->name, '[');

    if (strpbrk(term->name, "?&*,") != NULL)
        return refuse(setting, term->name, "is not the name of a parameter: ? & * , are not taken");
    if (bracket != NULL && strchr(bracket, ']') != NULL)
        return refuse(setting, term->name, "has brackets; write a=b, which also matches a[b]");
    return true;
}

void parse_params(struct setting *setting)
{
    parse_terms(setting, name_param);
}

static bool name_header(struct setting *setting, struct term *term)
{
    term->name = header_variable(setting, term->name);
    return term->name != NULL;
}

void parse_headers(struct setting *setting)
{
    parse_terms(setting, name_header);
}

static bool name_var(struct setting *setting, struct term *term)
{
    return text_made_of(term->name, VARIABLE_CHARS) ||
           refuse(setting, term->name, "does not start with the name of a variable");
}

void parse_vars(struct setting *setting)
{
    parse_terms(setting, name_var);
}

static bool name_env(struct setting *setting, struct term *term)
{
    if (term->value == NULL)
        return refuse(setting, NULL, "must be a list of NAME=value; write a space in one as %20");
    term->value = setting_expand(setting, term->value);
    return term->value != NULL && name_var(setting, term);
}

void parse_env(struct setting *setting)
{
    parse_terms(setting, name_env);
}

static const struct match *match_named(const struct conf *conf, const char *name)
{
    for (size_t i = 0; i < conf->match_count; i++)
        if (strcasecmp(conf->matches[i].name, name) == 0)
            return &conf->matches[i];
    return NULL;
}

/* In a site's files, its own sections come first. */
const struct match *find_match(struct setting *setting, const char *name)
{
    struct conf *conf = setting->loader->conf;
    const char *site = setting->section->site;
    const char *own =
        site != NULL ? loader_must(arena_printf(&conf->arena, "%s.%s", site, name)) : name;
    const struct match *found = match_named(conf, own);
    struct nearest nearest = {.typed = own};

    if (found == NULL)
        found = match_named(conf, name);
    if (found != NULL)
        return found;
    for (size_t i = 0; i < conf->match_count; i++)
        nearest_offer(&nearest, conf->matches[i].name);
    setting_error(setting, name, "names no [match] section%s",
                  loader_hint(setting->loader, &nearest));
    return NULL;
}

void parse_matches(struct setting *setting)
{
    struct match_list *list = setting->field;
    char *rest = setting->value;

    for (const char *name; (name = setting_next_item(setting, &rest)) != NULL;) {
        const struct match *match = find_match(setting, name);
        /* NOLINTBEGIN(bugprone-sizeof-expression): the items are pointers. */
        if (match != NULL)
            *LOADER_PUSH(setting->loader, list->items, list->count) = match;
        /* NOLINTEND(bugprone-sizeof-expression) */
    }
}
