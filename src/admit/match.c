#include "config.h"

#include "admit/match.h"

#include <stdlib.h>
#include <string.h>

#include "admit/visitor.h"

enum known { NOT_KNOWN, KNOWN_FALSE, KNOWN_TRUE };

static bool any_glob(const struct strings *patterns, const char *text)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (text_glob(patterns->items[i], text))
            return true;
    return false;
}

static bool path_holds(const struct paths *paths, const struct strings *patterns,
                       enum stance stance)
{
    if (stance == MATCH_NARROWLY)
        return !paths->devious && any_glob(patterns, paths->requested);
    return any_glob(patterns, paths->served) ||
           (stance == MATCH_WIDELY && strcmp(paths->requested, paths->served) != 0 &&
            any_glob(patterns, paths->requested));
}

/* HEAD costs a handler as much as GET does. */
static bool method_holds(const struct vars *vars, const struct strings *methods)
{
    for (size_t i = 0; i < methods->count; i++)
        if (vars_method_is(vars, methods->items[i]) ||
            (strcmp(methods->items[i], "GET") == 0 && vars_method_is(vars, "HEAD")))
            return true;
    return false;
}

static bool holds_in_any_case(struct facts *facts, const struct term *term, const char *value)
{
    if (term->value == NULL)
        return true;
    char *folded = text_lower(strdup(value));
    const bool holds = folded != NULL && text_glob(term->folded_value, folded);
    facts->vars->arena.failed |= folded == NULL;
    free(folded);
    return holds;
}

static bool any_param_widely(struct facts *facts, const struct pairs *params,
                             const struct terms *terms)
{
    for (size_t p = 0; p < params->count; p++) {
        const struct pair *pair = &params->items[p];
        for (const struct term *term = terms->items; term < terms->items + terms->count; term++)
            if (strcmp(pair->folded_name, term->folded_name) == 0 &&
                (holds_in_any_case(facts, term, pair->value.text) ||
                 (pair->index != NULL && holds_in_any_case(facts, term, pair->index))))
                return true;
    }
    return false;
}

static bool param_is_exactly(const struct pair *pair, const struct terms *terms)
{
    for (const struct term *term = terms->items; term < terms->items + terms->count; term++)
        if (strcmp(pair->name, term->name) == 0 && strlen(pair->value.text) == pair->value.length &&
            (term->value == NULL || text_glob(term->value, pair->value.text)))
            return true;
    return false;
}

/* Some listed parameter is there, and everything that could be read as it is a listed item. */
static bool any_param_narrowly(const struct pairs *params, const struct terms *terms)
{
    for (const struct term *term = terms->items; term < terms->items + terms->count; term++) {
        size_t seen = 0;
        size_t exact = 0;
        for (size_t p = 0; p < params->count; p++) {
            if (strcmp(params->items[p].folded_name, term->folded_name) == 0) {
                seen++;
                exact += param_is_exactly(&params->items[p], terms);
            }
        }
        if (seen > 0 && exact == seen)
            return true;
    }
    return false;
}

static bool param_holds(struct facts *facts, const struct terms *terms, enum stance stance)
{
    const struct pairs *params = facts_params(facts);

    if (stance == MATCH_NARROWLY)
        return any_param_narrowly(params, terms);
    return any_param_widely(facts, params, terms) ||
           (stance == MATCH_WIDELY && any_param_widely(facts, &facts->original_params, terms));
}

static bool variable_holds(struct facts *facts, const struct terms *terms, enum stance stance)
{
    for (const struct term *term = terms->items; term < terms->items + terms->count; term++) {
        const char *value = facts_variable(facts, term->name);
        if (value == NULL || (term->value == NULL && *value == '\0'))
            continue;
        if (term->value == NULL ||
            (stance == MATCH_NARROWLY ? text_glob(term->value, value)
                                      : holds_in_any_case(facts, term, value)))
            return true;
    }
    return false;
}

static bool plan_holds(struct facts *facts, const struct strings *plans)
{
    const char *plan = facts_key_for_rule(facts)->plan;
    return plan != NULL && any_glob(plans, plan);
}

static bool any_match(struct facts *facts, const struct match_list *list, enum stance stance)
{
    for (size_t i = 0; i < list->count; i++)
        if (match_holds(facts, list->items[i], stance))
            return true;
    return false;
}

bool conditions_hold(struct facts *facts, const struct conditions *conditions, enum stance stance)
{
    const struct conditions *c = conditions;
    const enum stance opposite = stance == MATCH_NARROWLY ? MATCH_WIDELY : MATCH_NARROWLY;

    return (c->paths.count == 0 || path_holds(&facts->paths, &c->paths, stance)) &&
           (c->methods.count == 0 || method_holds(facts->vars, &c->methods)) &&
           (c->hosts.count == 0 || any_glob(&c->hosts, facts_host(facts))) &&
           (!c->ips.given || facts_address_in(facts, &c->ips)) &&
           (c->params.count == 0 || param_holds(facts, &c->params, stance)) &&
           (c->headers.count == 0 || variable_holds(facts, &c->headers, stance)) &&
           (c->vars.count == 0 || variable_holds(facts, &c->vars, stance)) &&
           (c->visitor == VISITOR_ANY || visitor_known(facts) == (c->visitor == VISITOR_KNOWN)) &&
           (c->when.count == 0 || any_match(facts, &c->when, stance)) &&
           (c->plans.count == 0 || plan_holds(facts, &c->plans)) &&
           !any_match(facts, &c->unless, opposite);
}

bool match_holds(struct facts *facts, const struct match *match, enum stance stance)
{
    const struct conf *conf = facts->conf;

    if (facts->matched == NULL)
        facts->matched = arena_alloc(&facts->vars->arena, conf->match_count * STANCES);
    if (facts->matched == NULL)
        return false;
    uint8_t *known = &facts->matched[(size_t)(match - conf->matches) * STANCES + stance];
    if (*known == NOT_KNOWN)
        *known = conditions_hold(facts, &match->conditions, stance) ? KNOWN_TRUE : KNOWN_FALSE;
    return *known == KNOWN_TRUE;
}
