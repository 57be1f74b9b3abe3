#include "config.h"

#include "admit/facts.h"

#include <string.h>

#include "proto/forwarded.h"

/* nginx sends a repeated header as several variables, in order. Under lighttpd a second variable
 * is the client's X_Forwarded_For, in a position of its choosing, so neither can be believed. */
static const char *client_header(struct vars *vars, const char *name)
{
    size_t size = 0;
    size_t count = 0;
    size_t at = 0;

    for (const char *value; (value = vars_next(vars, span_of(name), &at)) != NULL; count++)
        size += strlen(value) + strlen(", ");
    if (count < 2)
        return vars_filled(vars, name);
    char *joined = vars_from_nginx(vars) ? arena_alloc(&vars->arena, size) : NULL;
    if (joined == NULL)
        return NULL;

    size_t length = 0;
    at = 0;
    for (const char *value; (value = vars_next(vars, span_of(name), &at)) != NULL;)
        length +=
            (size_t)snprintf(joined + length, size - length, "%s%s", length ? ", " : "", value);
    vars_set(vars, name, joined);
    return joined;
}

static bool is_proxy(const struct facts *facts, struct span node)
{
    return facts_address_in(facts, &facts->conf->trusted_proxies) ||
           (facts->conf->trusts_unix && forwarded_is_unix(node));
}

static void find_address(struct facts *facts)
{
    const struct conf *conf = facts->conf;
    struct span node = span_of(vars_get(facts->vars, "REMOTE_ADDR"));

    facts->has_address = addr_parse(node, &facts->address);
    if (!is_proxy(facts, node))
        return;

    const enum hop_format format = forwarded_format(conf->client_header);
    struct span hops = span_of(client_header(facts->vars, conf->client_header));
    while (hops.length > 0 && is_proxy(facts, node)) {
        const struct span element = forwarded_take_last(&hops, format);
        if (element.length == 0)
            continue;
        node = forwarded_node(element, format);
        facts->forwarded = true;
        facts->has_address = forwarded_address(node, format, &facts->address);
    }
}

void facts_init(struct facts *facts, const struct conf *conf, struct vars *vars, int64_t now_ms)
{
    *facts =
        (struct facts){.conf = conf, .vars = vars, .now_ms = now_ms, .address_text = "unknown"};
    facts->paths = uri_paths(vars);
    find_address(facts);
    facts->translated = facts->has_address && addr_from_nat64(&facts->address);
    if (facts->has_address)
        addr_format(&facts->address, ADDR_V4_BITS, ADDR_BITS, facts->address_text);
}

bool facts_address_in(const struct facts *facts, const struct netset *set)
{
    if (!set->given || !facts->has_address)
        return false;
    if (netset_contains(set, &facts->address))
        return true;
    if (!facts->translated)
        return false;
    const struct addr as_sent = addr_to_nat64(&facts->address);
    return netset_contains(set, &as_sent);
}

void facts_note_virtual_host(struct facts *facts, bool foreign_host)
{
    const char *name = vars_filled(facts->vars, "SERVER_NAME");

    facts->server_name = name != NULL ? text_lower(arena_strdup(&facts->vars->arena, name)) : NULL;
    facts->foreign_host = foreign_host && facts->server_name != NULL;
}

const char *facts_true_host(struct facts *facts)
{
    return facts->foreign_host ? facts->server_name : facts_host(facts);
}

const char *facts_host(struct facts *facts)
{
    if (facts->host == NULL)
        facts->host = uri_host(facts->vars);
    return facts->host;
}

static struct pair_list query_of(const char *text)
{
    const struct span query = span_of(text);
    return (struct pair_list){query, query.length > 0 ? pairs_query_syntaxes(text) : 0};
}

const struct pair_list *facts_query(struct facts *facts)
{
    if (!facts->has_query) {
        facts->query = query_of(vars_get(facts->vars, "QUERY_STRING"));
        facts->original_query = query_of(uri_original_query(facts->vars));
        facts->has_query = true;
    }
    return &facts->query;
}

/* Without its syntaxes, which stintd's own cookies do not need. */
static struct pair_list *cookie_header(struct facts *facts)
{
    if (facts->cookies.text.text == NULL)
        facts->cookies.text = span_of(vars_filled(facts->vars, "HTTP_COOKIE"));
    return &facts->cookies;
}

const struct pair_list *facts_cookies(struct facts *facts)
{
    struct pair_list *cookies = cookie_header(facts);

    if (cookies->syntaxes == 0 && cookies->text.length > 0)
        cookies->syntaxes = pairs_cookie_syntaxes(cookies->text.text);
    return cookies;
}

char *facts_scratch(struct facts *facts, size_t size)
{
    if (size > facts->scratch_size) {
        /* Doubling keeps the sum of the outgrown rooms below the last. */
        size = size > 2 * facts->scratch_size ? size : 2 * facts->scratch_size;
        facts->scratch = arena_alloc(&facts->vars->arena, size);
        facts->scratch_size = facts->scratch != NULL ? size : 0;
    }
    return facts->scratch;
}

struct pairs facts_pairs(struct facts *facts, const struct pair_list *list, enum syntax syntax)
{
    char *buffer =
        list->text.length > 0 ? facts_scratch(facts, list->text.length + PAIRS_SPARE) : NULL;

    return (struct pairs){
        .rest = buffer != NULL ? list->text.text : NULL, .syntax = syntax, .buffer = buffer};
}

const char *facts_param(struct facts *facts, const char *name)
{
    struct pairs pairs = facts_pairs(facts, facts_query(facts), QUERY_SEMICOLON);
    struct pairs last = {.number = 0};
    size_t length = 0;

    while (pairs_next(&pairs))
        if (strcmp(pairs.name.text, name) == 0)
            last = pairs;
    if (last.number == 0)
        return NULL;
    const char *value = pairs_value(&last, &length);
    return arena_copy(&facts->vars->arena, value, length);
}

bool facts_next_cookie(struct facts *facts, const char *name, size_t *at, struct span *value)
{
    struct pairs pairs = facts_pairs(facts, cookie_header(facts), COOKIE_PHP);

    if (pairs.rest == NULL)
        return false;
    for (pairs.rest += *at; pairs_next(&pairs);) {
        if (strcmp(pairs.name.text, name) == 0) {
            value->text = pairs_value(&pairs, &value->length);
            *at = (size_t)(pairs.rest - facts->cookies.text.text);
            return true;
        }
    }
    return false;
}

const char *facts_variable(const struct facts *facts, const char *name)
{
    const struct var *passed = vars_find_redirected(facts->vars, name);
    return passed != NULL ? passed->value.text : vars_get(facts->vars, name);
}
