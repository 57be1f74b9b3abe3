#include "config.h"

#include "admit/params.h"

#include <string.h>

/* PHP drops the pairs after this many, unless its max_input_vars is changed. */
#define PHP_MAX_INPUT_VARS 1000
/* A shorter text before a cookie's first & is taken for a label, as in user&bob or v=1&id=7. */
#define SHORTEST_ID 16

/* Moves to the first syntax of the set that is not before `*syntax`. */
static bool next_syntax(unsigned set, enum syntax *syntax)
{
    while (set >> *syntax != 0 && !(set & SYNTAX_BIT(*syntax)))
        ++*syntax;
    return set >> *syntax != 0;
}

/* To a program in C the text ends at a NUL, and to the others it goes on. */
static bool glob_in_any_case(const char *pattern, char *text, size_t length)
{
    if (text_glob(pattern, text_lower(text)))
        return true;
    if (strlen(text) == length)
        return false;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(text[i] == '\0' ? '\1' : text[i]);
    return text_glob(pattern, text_lower(text));
}

/* DokuWiki reads do[search] as do=search. */
static bool index_matches(const struct pairs *pairs, const char *pattern)
{
    char *index = strchr(pairs->buffer, '[') + 1;
    char *end = strchr(index, ']');

    *end = '\0';
    const bool matches = text_glob(pattern, text_lower(index));
    *end = ']';
    return matches;
}

static bool value_could_be(const struct pairs *pairs, const struct term *term, bool array)
{
    size_t length = 0;

    if (term->value == NULL)
        return true;
    char *value = pairs_value(pairs, &length);
    return glob_in_any_case(term->folded_value, value, length) ||
           (array && index_matches(pairs, term->folded_value));
}

static bool could_be(const struct pairs *pairs, const struct terms *terms)
{
    enum likeness likeness = NAME_DIFFERS;

    for (const struct term *term = terms->items; term < terms->items + terms->count; term++) {
        if (!term->repeats_name)
            likeness = pairs_name_is(pairs, term->name, true);
        if (likeness != NAME_DIFFERS && value_could_be(pairs, term, likeness == NAME_AS_ARRAY))
            return true;
    }
    return false;
}

static bool any_could_be(struct facts *facts, const struct pair_list *list,
                         const struct terms *terms)
{
    for (enum syntax syntax = 0; next_syntax(list->syntaxes, &syntax); syntax++)
        for (struct pairs pairs = facts_pairs(facts, list, syntax); pairs_next(&pairs);)
            if (could_be(&pairs, terms))
                return true;
    return false;
}

bool params_match_widely(struct facts *facts, const struct terms *terms, bool also_original)
{
    return any_could_be(facts, facts_query(facts), terms) ||
           (also_original && any_could_be(facts, &facts->original_query, terms));
}

static bool is_exactly(const struct pairs *pairs, const struct terms *terms)
{
    size_t length = 0;
    const char *value = pairs_value(pairs, &length);

    for (const struct term *term = terms->items; term < terms->items + terms->count; term++)
        if (pairs_name_is(pairs, term->name, false) == NAME_EXACT && strlen(value) == length &&
            (term->value == NULL || text_glob(term->value, value)))
            return true;
    return false;
}

/* CGI.pm forgets all parameters if this one is true. */
static bool resets_cgi_pm(const struct pairs *pairs)
{
    return *pairs->name.text == '.' && strcmp(pairs->name.text, ".defaults") == 0;
}

/* In each syntax, whatever could be read as `name` is exactly one of the terms. */
static bool all_agree(struct facts *facts, const struct pair_list *list, const char *name,
                      const struct terms *terms, bool required)
{
    for (enum syntax syntax = 0; next_syntax(list->syntaxes, &syntax); syntax++) {
        bool seen = false;
        for (struct pairs pairs = facts_pairs(facts, list, syntax); pairs_next(&pairs);) {
            if (required && resets_cgi_pm(&pairs))
                return false;
            if (pairs_name_is(&pairs, name, true) == NAME_DIFFERS)
                continue;
            if (!is_exactly(&pairs, terms))
                return false;
            seen |= pairs.number <= PHP_MAX_INPUT_VARS;
        }
        if (required && !seen)
            return false;
    }
    return true;
}

bool params_match_narrowly(struct facts *facts, const struct terms *terms)
{
    if (facts_query(facts)->text.length == 0)
        return false;
    /* Without a php.ini, a cookie overrides the query in $_REQUEST too. */
    struct pair_list cookies = *facts_cookies(facts);
    cookies.syntaxes &= SYNTAX_BIT(COOKIE_PHP) | SYNTAX_BIT(COOKIE_OLD_PHP);

    for (const struct term *term = terms->items; term < terms->items + terms->count; term++) {
        if (!term->repeats_name && all_agree(facts, facts_query(facts), term->name, terms, true) &&
            all_agree(facts, &facts->original_query, term->name, terms, false) &&
            all_agree(facts, &cookies, term->name, terms, false))
            return true;
    }
    return false;
}

struct reading {
    enum syntax syntax;
    enum { FIRST, LAST } choice;
    enum {
        EXACT_NAMES,
        PHP_NAMES,  /* as far as max_input_vars */
        UNLESS_LOST /* likewise, but no value if a setting of the parser could drop any */
    } names;
};

/* The first of each table names the client wherever one name is shown. */
static const struct reading query_readings[READINGS] = {
    {QUERY_SEMICOLON, LAST, PHP_NAMES},   {QUERY_AMPERSAND, LAST, PHP_NAMES},
    {QUERY_CGI_PM, FIRST, EXACT_NAMES},   {QUERY_AMPERSAND, FIRST, EXACT_NAMES},
    {QUERY_AMPERSAND, LAST, EXACT_NAMES}, {QUERY_GIT, LAST, EXACT_NAMES},
    {QUERY_OLD_GIT, LAST, EXACT_NAMES},   {QUERY_CGI_PM, LAST, UNLESS_LOST},
};

static const struct reading cookie_readings[READINGS] = {
    {COOKIE_PHP, FIRST, PHP_NAMES},      {COOKIE_OLD_PHP, FIRST, PHP_NAMES},
    {COOKIE_CGI_PM, FIRST, EXACT_NAMES}, {COOKIE_QUOTED, FIRST, EXACT_NAMES},
    {COOKIE_QUOTED, LAST, EXACT_NAMES},  {COOKIE_PHP, FIRST, EXACT_NAMES},
    {COOKIE_PHP, LAST, EXACT_NAMES},     {COOKIE_PHP, FIRST, UNLESS_LOST},
};

/* CGI.pm splits a cookie's value at &, and gives the first part to most programs. A label there is
 * the same for everyone, so it reads as no value. */
static void cut_as_cgi_pm(struct span *raw)
{
    const char *cut = memchr(raw->text, '&', raw->length);

    if (cut != NULL)
        raw->length = cut - raw->text >= SHORTEST_ID ? (size_t)(cut - raw->text) : 0;
}

/* The text is NULL if the name is not there. */
static struct span value_in(struct facts *facts, const struct pair_list *list, const char *name,
                            const struct reading *reading)
{
    const enum likeness least = reading->names == EXACT_NAMES ? NAME_EXACT : NAME_AS_ARRAY;
    struct pairs pairs = facts_pairs(facts, list, reading->syntax);
    struct span raw = {NULL, 0};

    while (pairs_next(&pairs)) {
        const enum likeness likeness = pairs_name_is(&pairs, name, false);
        const bool late = pairs.number > PHP_MAX_INPUT_VARS;
        if (reading->names == UNLESS_LOST && (resets_cgi_pm(&pairs) || (late && likeness >= least)))
            return span_of("");
        if (likeness < least || (late && reading->names == PHP_NAMES))
            continue;
        /* An array replaces a value, even an earlier cookie's. */
        if (likeness == NAME_AS_ARRAY)
            raw = span_of("");
        else if (raw.text == NULL || reading->choice == LAST)
            raw = pairs.raw_value;
    }
    if (raw.text == NULL)
        return raw;
    if (reading->syntax == COOKIE_CGI_PM)
        cut_as_cgi_pm(&raw);
    pairs.name.length = 0;
    pairs.raw_value = raw;
    raw.text = pairs_value(&pairs, &raw.length);
    return raw;
}

struct span params_value(struct facts *facts, const struct source *source, size_t reading)
{
    if (source->kind == SOURCE_COOKIE)
        return value_in(facts, facts_cookies(facts), source->name, &cookie_readings[reading]);

    const struct reading *how = &query_readings[reading];
    struct span value = value_in(facts, facts_query(facts), source->name, how);
    if (value.text == NULL)
        value = value_in(facts, &facts->original_query, source->name, how);
    /* To git, ?flag&user=bob has no user. That is too common a query to charge its address. */
    if (value.text == NULL && how->syntax >= QUERY_GIT)
        return params_value(facts, source, 0);
    return value;
}

/* Whether there is one way to read the list, and `name` is in it plainly and once at most. */
static bool is_plain(struct facts *facts, const struct pair_list *list, const char *name)
{
    size_t seen = 0;

    if ((list->syntaxes & (list->syntaxes - 1)) != 0)
        return false;
    for (enum syntax syntax = 0; next_syntax(list->syntaxes, &syntax); syntax++) {
        for (struct pairs pairs = facts_pairs(facts, list, syntax); pairs_next(&pairs);) {
            const enum likeness likeness = pairs_name_is(&pairs, name, false);
            if (resets_cgi_pm(&pairs) || pairs.number > PHP_MAX_INPUT_VARS ||
                (likeness != NAME_DIFFERS && (likeness != NAME_EXACT || ++seen > 1)))
                return false;
        }
    }
    return true;
}

bool params_in_doubt(struct facts *facts, const struct source *source)
{
    if (source->kind == SOURCE_COOKIE)
        return !is_plain(facts, facts_cookies(facts), source->name);
    return !is_plain(facts, facts_query(facts), source->name) ||
           !is_plain(facts, &facts->original_query, source->name);
}

/* A key as one syntax reads it. */
struct sent_key {
    struct span value;
    const char *place; /* where it stands in the request */
};

static struct sent_key key_in(struct facts *facts, struct pairs pairs, struct key_search *search)
{
    struct sent_key key = {{NULL, 0}, NULL};

    while (pairs_next(&pairs)) {
        if (pairs_name_is(&pairs, search->source->name, false) < NAME_AS_PHP)
            continue;
        /* The key file tells a key from a label. */
        const char *cut = memchr(pairs.raw_value.text, '&', pairs.raw_value.length);
        if (pairs.syntax == COOKIE_CGI_PM && !conf_lists_keys(facts->conf))
            cut_as_cgi_pm(&pairs.raw_value);
        else if (pairs.syntax == COOKIE_CGI_PM && cut != NULL)
            pairs.raw_value.length = (size_t)(cut - pairs.raw_value.text);

        struct span value;
        value.text = pairs_value(&pairs, &value.length);
        if (value.length > 0 && search->each != NULL)
            search->each(search->context, value);
        if (value.length > 0 && key.place != NULL) {
            search->conflict |= !span_equal(value, key.value);
        } else if (value.length > 0) {
            value.text = arena_copy(&facts->vars->arena, value.text, value.length);
            key = (struct sent_key){value, value.text != NULL ? pairs.raw_value.text : NULL};
        }
    }
    return key;
}

/* Where syntaxes read one place differently, as in key=K;x, the application can accept only the
 * reading that is a real key: the one in the key file, or else the one with nothing appended. */
static struct span key_of(struct facts *facts, const struct pair_list *list,
                          struct key_search *search)
{
    struct sent_key best = {{NULL, 0}, NULL};

    for (enum syntax syntax = 0; next_syntax(list->syntaxes, &syntax); syntax++) {
        const struct sent_key key = key_in(facts, facts_pairs(facts, list, syntax), search);
        if (best.place == NULL)
            best = key;
        if (key.place == NULL || span_equal(key.value, best.value))
            continue;
        const bool listed = facts_key_is_valid(facts, key.value);
        const bool best_listed = facts_key_is_valid(facts, best.value);
        search->conflict |= key.place != best.place || (listed && best_listed);
        if (listed ||
            (!best_listed && key.value.length < best.value.length && syntax != COOKIE_QUOTED))
            best = key;
    }
    return best.value;
}

struct span params_key(struct facts *facts, struct key_search *search)
{
    if (search->source->kind == SOURCE_COOKIE)
        return key_of(facts, facts_cookies(facts), search);
    const struct span key = key_of(facts, facts_query(facts), search);
    return key.length > 0 ? key : key_of(facts, &facts->original_query, search);
}
