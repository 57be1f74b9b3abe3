#include "config.h"

#include "admit/client.h"

#include <string.h>

#include "base/digest.h"

/* As in PHP: the first cookie of a name, and the last parameter. */
static struct span pair_value(const struct pairs *pairs, const struct source *source)
{
    struct span value = {NULL, 0};

    for (size_t i = 0; i < pairs->count; i++) {
        if (source_names(source, &pairs->items[i])) {
            value = pairs->items[i].value;
            if (source->kind == SOURCE_COOKIE)
                break;
        }
    }
    return value;
}

static struct span value_of(struct facts *facts, const struct source *source)
{
    switch (source->kind) {
    case SOURCE_USER:
        return span_of(facts_variable(facts, "REMOTE_USER"));
    case SOURCE_PATH:
        return span_of(facts->paths.requested);
    case SOURCE_HOST:
        return span_of(facts_host(facts));
    case SOURCE_COOKIE:
        return pair_value(facts_cookies(facts), source);
    case SOURCE_PARAM: {
        const struct span value = pair_value(facts_params(facts), source);
        return value.text != NULL ? value : pair_value(&facts->original_params, source);
    }
    default:
        return span_of(facts_variable(facts, source->name));
    }
}

static const char *address_part(const struct facts *facts, const struct source *source,
                                char text[ADDR_TEXT_SIZE])
{
    if (!facts->has_address || (addr_is_v4(&facts->address) && source->v4_bits == ADDR_V4_BITS))
        return facts->address_text;
    return addr_format(&facts->address, source->v4_bits, source->v6_bits, text);
}

/* NULL if the request has no such value. */
static const char *part_of(struct facts *facts, const struct source *source,
                           char text[ADDR_TEXT_SIZE])
{
    if (source->kind == SOURCE_IP)
        return address_part(facts, source, text);
    if (source->kind == SOURCE_KEY)
        return facts_key_for_rule(facts)->id;
    const struct span value = value_of(facts, source);
    return value.length > 0 ? digest_text(value, text) : NULL;
}

const char *client_name(struct facts *facts, const struct sources *per)
{
    const char *name = "";
    bool has_address = false;
    char text[ADDR_TEXT_SIZE];

    if (per->items[0].kind == SOURCE_ALL)
        return "all";
    for (size_t i = 0; i < per->count; i++)
        has_address |= per->items[i].kind == SOURCE_IP;

    for (size_t i = 0; name != NULL && i < per->count; i++) {
        const struct source *source = &per->items[i];
        const char *word = source->word;
        const char *part = part_of(facts, source, text);
        /* Leaving a value out buys no freedom: the address stands in for it, once. */
        if (part == NULL && has_address)
            continue;
        if (part == NULL) {
            word = "ip";
            part = address_part(facts, source, text);
            has_address = true;
        }
        name = arena_join(&facts->vars->arena, name, *name ? "," : "", word, "=", part, JOIN_END);
    }
    return name;
}
