/* api_key.c: finds a request's API key, and whose it is.
 * Two keys that disagree are a conflict, since we might count one while the handler uses the
 * other. */
#include "config.h"

#include <string.h>
#include <strings.h>

#include "admit/params.h"
#include "base/digest_cache.h"
#include "conf/keyring.h"

struct search {
    struct span value;
    struct key_search all;
};

/* What the key file or Redis says of one key. */
struct listing {
    const struct key_holder *holder; /* NULL unless it is valid */
    const struct key_holder *former; /* NULL unless it has expired */
    bool unchecked;
};

static struct listing listing_of(const struct facts *facts, struct span key)
{
    const struct key_lookups *lookups = facts->lookups;
    struct listing listing = {NULL, NULL, false};
    char digest[DIGEST_TEXT_SIZE];
    int64_t expires_ms = 0;

    if (facts->conf->keyring != NULL)
        listing.holder =
            keyring_find(facts->conf->keyring, digest_cached(key, digest), &expires_ms);
    for (size_t i = 0; lookups != NULL && i < lookups->count; i++) {
        const struct key_lookup *lookup = &lookups->items[i];
        if (!span_equal(lookup->key, key))
            continue;
        listing.holder = lookup->state == KEY_FOUND ? &lookup->holder : NULL;
        listing.unchecked = lookup->state == KEY_UNCHECKED;
        expires_ms = lookup->expires_ms;
    }
    if (expires_ms != 0 && facts->now_ms >= expires_ms)
        listing = (struct listing){.former = listing.holder};
    return listing;
}

bool facts_key_is_valid(const struct facts *facts, struct span key)
{
    return listing_of(facts, key).holder != NULL;
}

static void offer(struct search *search, struct span value)
{
    if (value.length == 0)
        return;
    if (search->all.each != NULL)
        search->all.each(search->all.context, value);
    if (search->value.length == 0)
        search->value = value;
    else if (!span_equal(value, search->value))
        search->all.conflict = true;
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
    const struct var *var = vars_find_redirected(vars, name);
    size_t at = 0;

    for (const char *rest; var != NULL && (rest = vars_next(vars, var->name, &at)) != NULL;) {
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
    const struct var *var = vars_find_redirected(vars, name);
    size_t at = 0;

    for (const char *value; var != NULL && (value = vars_next(vars, var->name, &at)) != NULL;)
        offer(search, span_of(value));
}

static struct search search_source(struct facts *facts, struct key_search where)
{
    const struct source *source = where.source;
    struct search search = {.all = where};

    if (source->kind == SOURCE_BEARER)
        search_header(&search, facts->vars, "HTTP_AUTHORIZATION", true);
    else if (source->kind == SOURCE_HEADER)
        search_header(&search, facts->vars, source->name, false);
    else if (source->kind == SOURCE_VAR)
        search_variable(&search, facts->vars, source->name);
    else
        search.value = params_key(facts, &search.all);
    return search;
}

const struct api_key *facts_key(struct facts *facts)
{
    const struct conf *conf = facts->conf;
    struct arena *arena = &facts->vars->arena;
    struct api_key *key = &facts->key;
    struct span chosen = {NULL, 0};
    char digest[DIGEST_TEXT_SIZE];

    if (key->read)
        return key;
    key->read = true;
    key->conflict = facts->lookups != NULL && facts->lookups->too_many;
    for (size_t i = 0; i < conf->key_sources.count; i++) {
        const struct search search =
            search_source(facts, (struct key_search){.source = &conf->key_sources.items[i]});
        key->conflict |= search.all.conflict;
        if (search.value.length == 0)
            continue;
        key->sent = true;
        if (!conf_lists_keys(conf)) {
            key->id = arena_strdup(arena, digest_cached(search.value, digest));
            break;
        }
        const struct listing listing = listing_of(facts, search.value);
        const struct key_holder *holder = listing.holder;
        if (listing.former != NULL)
            key->expired_name = arena_strdup(arena, listing.former->name);
        key->unchecked |= listing.unchecked;
        if (holder != NULL && chosen.length > 0) {
            key->conflict |= !span_equal(chosen, search.value);
        } else if (holder != NULL) {
            /* Copies, since a newer key file may replace this one during the request. */
            chosen = search.value;
            key->id = arena_strdup(arena, holder->id);
            key->name = arena_strdup(arena, holder->name);
            key->plan = holder->plan != NULL ? arena_strdup(arena, holder->plan) : NULL;
        }
    }
    key->unchecked &= chosen.length == 0;
    return key;
}

const struct api_key *facts_key_for_rule(struct facts *facts)
{
    facts->key_matters = true;
    return facts_key(facts);
}

void facts_each_key(struct facts *facts, void (*each)(void *context, struct span key),
                    void *context)
{
    for (size_t i = 0; i < facts->conf->key_sources.count; i++)
        search_source(facts, (struct key_search){.source = &facts->conf->key_sources.items[i],
                                                 .each = each,
                                                 .context = context});
}

struct id_list {
    struct facts *facts;
    struct strings ids;
};

static void add_id(void *context, struct span key)
{
    struct id_list *list = context;
    struct arena *arena = &list->facts->vars->arena;
    const struct key_holder *holder = listing_of(list->facts, key).holder;
    char digest[DIGEST_TEXT_SIZE];

    if (holder == NULL && conf_lists_keys(list->facts->conf))
        return;
    const char *id = arena_strdup(arena, holder != NULL ? holder->id : digest_cached(key, digest));
    const char **items = arena_grow(arena, list->ids.items, list->ids.count, sizeof id);
    if (id != NULL && items != NULL) {
        items[list->ids.count++] = id;
        list->ids.items = items;
    }
}

struct strings facts_key_ids(struct facts *facts)
{
    struct id_list list = {facts, {NULL, 0}};

    facts_each_key(facts, add_id, &list);
    return list.ids;
}
