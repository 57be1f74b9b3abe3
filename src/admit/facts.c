#include "config.h"

#include "admit/facts.h"

#include <string.h>

/* nginx sends a repeated header as several variables, in order. Under lighttpd a second variable
 * is the client's X_Forwarded_For, in a position of its choosing, so neither can be believed. */
static const char *client_header(struct vars *vars, const char *name)
{
    size_t size = 0;
    size_t count = 0;
    size_t at = 0;

    for (const char *value; (value = vars_next(vars, name, &at)) != NULL; count++)
        size += strlen(value) + strlen(", ");
    if (count < 2)
        return vars_filled(vars, name);
    char *joined = vars_from_nginx(vars) ? arena_alloc(&vars->arena, size) : NULL;
    if (joined == NULL)
        return NULL;

    size_t length = 0;
    at = 0;
    for (const char *value; (value = vars_next(vars, name, &at)) != NULL;)
        length +=
            (size_t)snprintf(joined + length, size - length, "%s%s", length ? ", " : "", value);
    vars_set(vars, name, joined);
    return joined;
}

static struct span take_last_hop(struct span *list)
{
    size_t start = list->length;

    while (start > 0 && list->text[start - 1] != ',')
        start--;
    const struct span hop = {list->text + start, list->length - start};
    list->length = start > 0 ? start - 1 : 0;
    return span_trim(hop);
}

/* The `for` of one element of a Forwarded header (RFC 7239). */
static struct span forwarded_for(struct span element)
{
    struct span pair;
    struct span name;

    while (span_next(&element, ";", &pair)) {
        if (!span_next(&pair, "=", &name) || !span_is(span_trim(name), "for"))
            continue;
        pair = span_trim(pair);
        return pair.length >= 2 && *pair.text == '"' ? (struct span){pair.text + 1, pair.length - 2}
                                                     : pair;
    }
    return span_of("");
}

static void find_address(struct facts *facts)
{
    const struct conf *conf = facts->conf;

    facts->has_address = addr_parse(span_of(vars_get(facts->vars, "REMOTE_ADDR")), &facts->address);
    if (!facts_address_in(facts, &conf->trusted_proxies))
        return;

    const bool standard = strcmp(conf->client_header, "HTTP_FORWARDED") == 0;
    struct span hops = span_of(client_header(facts->vars, conf->client_header));
    while (hops.length > 0 && facts_address_in(facts, &conf->trusted_proxies)) {
        const struct span hop = take_last_hop(&hops);
        facts->forwarded |= hop.length > 0;
        if (hop.length > 0)
            facts->has_address = addr_parse(standard ? forwarded_for(hop) : hop, &facts->address);
    }
}

void facts_init(struct facts *facts, const struct conf *conf, struct vars *vars, int64_t now_ms)
{
    *facts =
        (struct facts){.conf = conf, .vars = vars, .now_ms = now_ms, .address_text = "unknown"};
    facts->paths = uri_paths(vars);
    find_address(facts);
    if (facts->has_address)
        addr_format(&facts->address, ADDR_V4_BITS, ADDR_BITS, facts->address_text);
}

bool facts_address_in(const struct facts *facts, const struct netset *set)
{
    return facts->has_address && netset_contains(set, &facts->address);
}

const char *facts_host(struct facts *facts)
{
    if (facts->host == NULL)
        facts->host = uri_host(facts->vars);
    return facts->host;
}

const struct pairs *facts_params(struct facts *facts)
{
    struct vars *vars = facts->vars;

    if (!facts->has_params) {
        facts->params = uri_params(&vars->arena, vars_get(vars, "QUERY_STRING"));
        facts->original_params = uri_params(&vars->arena, uri_original_query(vars));
        facts->has_params = true;
    }
    return &facts->params;
}

const struct pairs *facts_cookies(struct facts *facts)
{
    if (!facts->has_cookies) {
        facts->cookies = uri_cookies(facts->vars);
        facts->has_cookies = true;
    }
    return &facts->cookies;
}

const char *facts_variable(const struct facts *facts, const char *name)
{
    const char *passed_as = vars_redirected_name(facts->vars, name);
    return vars_get(facts->vars, passed_as != NULL ? passed_as : name);
}

static char as_php_spells(char c)
{
    return (char)(c == '.' || c == ' ' || c == '[' ? '_' : c);
}

/* Letter case counts here, as it does for the handler: ?user=a&USER=b is user a. */
bool source_names(const struct source *source, const struct pair *pair)
{
    const char *wanted = source->name;
    const char *name = pair->name + strspn(pair->name, " ");

    while (*wanted != '\0' && as_php_spells(*wanted) == as_php_spells(*name)) {
        wanted++;
        name++;
    }
    return *wanted == '\0' && *name == '\0';
}
