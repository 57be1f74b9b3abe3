/* api_key.c: finds a request's API key. It meters keys; checking them is the handler's job.
 * Two keys that disagree are a conflict, since we might count one while the handler uses the
 * other. */
#include "config.h"

#include <string.h>
#include <strings.h>

#include "admit/params.h"
#include "base/digest.h"
#include "conf/keyring.h"

struct search {
    struct span value;
    bool conflict;
    struct facts *facts;
    struct strings *ids; /* if not NULL, every key is added */
};

static void add_id(struct facts *facts, struct strings *ids, struct span value)
{
    const struct keyring *keyring = facts->conf->keyring;
    char digest[DIGEST_TEXT_SIZE];
    const char *id = digest_text(value, digest);

    if (keyring != NULL) {
        const struct key_holder *holder = keyring_find(keyring, digest);
        id = holder != NULL ? holder->id : NULL;
    }
    id = id != NULL ? arena_strdup(&facts->vars->arena, id) : NULL;
    const char **items =
        id != NULL ? arena_grow(&facts->vars->arena, ids->items, ids->count, sizeof id) : NULL;
    if (items != NULL) {
        items[ids->count++] = id;
        ids->items = items;
    }
}

static void offer(struct search *search, struct span value)
{
    if (value.length == 0)
        return;
    if (search->ids != NULL)
        add_id(search->facts, search->ids, value);
    if (search->value.length == 0)
        search->value = value;
    else if (value.length != search->value.length ||
             memcmp(value.text, search->value.text, value.length) != 0)
        search->conflict = true;
}

static struct span bearer_token(struct span credentials)
{
    struct span scheme;

    span_next(&credentials, TEXT_BLANKS, &scheme);
    return span_is(scheme, "Bearer") ? span_trim(credentials) : span_of("");
}

/* A repeated header comes as several variables, or as one joined by ", ". */
static void search_header(struct search *search, const struct vars *vars, const char *name,
                          bool bearer)
{
    size_t at = 0;

    name = vars_redirected_name(vars, name);
    for (const char *rest; name != NULL && (rest = vars_next(vars, name, &at)) != NULL;) {
        const char *end = rest + strlen(rest);
        while (rest < end) {
            const char *next = strchr(rest, ',');
            while (next != NULL && next[1] != ' ')
                next = strchr(next + 1, ',');
            if (next == NULL)
                next = end;
            const struct span value = span_trim((struct span){rest, (size_t)(next - rest)});
            offer(search, bearer ? bearer_token(value) : value);
            rest = next + (next < end);
        }
    }
}

static void search_variable(struct search *search, const struct vars *vars, const char *name)
{
    size_t at = 0;

    name = vars_redirected_name(vars, name);
    for (const char *value; name != NULL && (value = vars_next(vars, name, &at)) != NULL;)
        offer(search, span_of(value));
}

static void offer_id(void *context, struct span value)
{
    const struct search *search = context;
    add_id(search->facts, search->ids, value);
}

static struct search search_source(struct facts *facts, const struct source *source,
                                   struct strings *ids)
{
    struct search search = {.facts = facts, .ids = ids};

    if (source->kind == SOURCE_BEARER) {
        search_header(&search, facts->vars, "HTTP_AUTHORIZATION", true);
    } else if (source->kind == SOURCE_HEADER) {
        search_header(&search, facts->vars, source->name, false);
    } else if (source->kind == SOURCE_VAR) {
        search_variable(&search, facts->vars, source->name);
    } else {
        struct key_search pairs = {
            .source = source, .each = ids ? offer_id : NULL, .context = &search};
        search.value = params_key(facts, &pairs);
        search.conflict = pairs.conflict;
    }
    return search;
}

const struct api_key *facts_key(struct facts *facts)
{
    const struct conf *conf = facts->conf;
    struct arena *arena = &facts->vars->arena;
    struct api_key *key = &facts->key;
    char chosen[DIGEST_TEXT_SIZE] = "";
    char digest[DIGEST_TEXT_SIZE];

    for (size_t i = 0; !key->read && i < conf->key_sources.count; i++) {
        const struct search search = search_source(facts, &conf->key_sources.items[i], NULL);
        key->conflict |= search.conflict;
        if (search.value.length == 0)
            continue;
        digest_text(search.value, digest);
        if (conf->keyring == NULL) {
            key->id = arena_strdup(arena, digest);
            break;
        }
        const struct key_holder *holder = keyring_find(conf->keyring, digest);
        if (holder != NULL && *chosen != '\0') {
            key->conflict |= strcmp(chosen, digest) != 0;
        } else if (holder != NULL) {
            /* Copies, since a newer key file may replace this one during the request. */
            memcpy(chosen, digest, sizeof chosen);
            key->id = arena_strdup(arena, holder->id);
            key->name = arena_strdup(arena, holder->name);
            key->plan = holder->plan != NULL ? arena_strdup(arena, holder->plan) : NULL;
        }
    }
    key->read = true;
    return key;
}

const struct api_key *facts_key_for_rule(struct facts *facts)
{
    facts->key_matters = true;
    return facts_key(facts);
}

struct strings facts_key_ids(struct facts *facts)
{
    struct strings ids = {NULL, 0};

    for (size_t i = 0; i < facts->conf->key_sources.count; i++)
        search_source(facts, &facts->conf->key_sources.items[i], &ids);
    return ids;
}
