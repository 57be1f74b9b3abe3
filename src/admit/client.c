#include "config.h"

#include "admit/client.h"

#include <string.h>

#include "base/digest_cache.h"

static struct span value_of(struct facts *facts, const struct source *source, size_t reading)
{
    switch (source->kind) {
    case SOURCE_USER:
        return span_of(facts_variable(facts, "REMOTE_USER"));
    case SOURCE_PATH:
        return span_of(facts->paths.requested);
    case SOURCE_HOST:
        return span_of(facts_true_host(facts));
    case SOURCE_COOKIE:
    case SOURCE_PARAM:
        return params_value(facts, source, reading);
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
static const char *part_of(struct facts *facts, const struct source *source, size_t reading,
                           char text[ADDR_TEXT_SIZE])
{
    if (source->kind == SOURCE_IP)
        return address_part(facts, source, text);
    if (source->kind == SOURCE_KEY)
        return facts_key_for_rule(facts)->id;
    const struct span value = value_of(facts, source, reading);
    return value.length > 0 ? digest_cached(value, text) : NULL;
}

/* Adds ",WORD=PART". */
static const char *with_part(struct arena *arena, const char *name, const char *word,
                             const char *part)
{
    const size_t part_size = strlen(part) + 1;
    char *longer =
        arena_alloc(arena, (*name ? strlen(name) + 1 : 0) + strlen(word) + 1 + part_size);
    char *end = longer;

    if (longer == NULL)
        return NULL;
    if (*name != '\0') {
        end = text_put(end, name);
        *end++ = ',';
    }
    end = text_put(end, word);
    *end++ = '=';
    memcpy(end, part, part_size);
    return longer;
}

static const char *name_of(struct facts *facts, const struct sources *per, size_t reading)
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
        const char *part = part_of(facts, source, reading, text);
        /* Leaving a value out buys no freedom: the address stands in for it, once. */
        if (part == NULL && has_address)
            continue;
        if (part == NULL) {
            word = "ip";
            part = address_part(facts, source, text);
            has_address = true;
        }
        name = with_part(&facts->vars->arena, name, word, part);
    }
    return name;
}

const char *client_name(struct facts *facts, const struct sources *per)
{
    return name_of(facts, per, 0);
}

static bool in_doubt(struct facts *facts, const struct sources *per)
{
    for (const struct source *source = per->items; source < per->items + per->count; source++)
        if ((source->kind == SOURCE_PARAM || source->kind == SOURCE_COOKIE) &&
            params_in_doubt(facts, source))
            return true;
    return false;
}

size_t client_names(struct facts *facts, const struct sources *per,
                    const char *names[CLIENT_NAMES_MAX])
{
    const size_t readings = in_doubt(facts, per) ? READINGS : 1;
    size_t count = 0;

    for (size_t reading = 0; reading < readings; reading++) {
        names[count] = name_of(facts, per, reading);
        if (names[count] == NULL)
            return 0;
        size_t same = 0;
        while (same < count && strcmp(names[same], names[count]) != 0)
            same++;
        count += same == count;
    }
    return count;
}
