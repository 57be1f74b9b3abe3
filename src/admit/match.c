#include "config.h"

#include "admit/match.h"

#include <string.h>
#include <strings.h>

#include "admit/params.h"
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
    if (any_glob(patterns, paths->served))
        return true;
    /* WordPress and MediaWiki read REQUEST_URI as it is, so /search/a/../../b is a search. */
    return stance == MATCH_WIDELY &&
           ((paths->requested != paths->served && strcmp(paths->requested, paths->served) != 0 &&
             any_glob(patterns, paths->requested)) ||
            (paths->literal != NULL && any_glob(patterns, paths->literal)));
}

/* HEAD costs a handler as much as GET does. Some programs take "post" for POST, and some do not. */
static bool method_holds(const struct vars *vars, const struct strings *methods, enum stance stance)
{
    int (*const compare)(const char *, const char *) =
        stance == MATCH_NARROWLY ? strcmp : strcasecmp;
    const char *method = vars_get(vars, "REQUEST_METHOD");

    for (size_t i = 0; method != NULL && i < methods->count; i++)
        if (compare(method, methods->items[i]) == 0 ||
            (strcmp(methods->items[i], "GET") == 0 && compare(method, "HEAD") == 0))
            return true;
    return false;
}

static bool holds_in_any_case(struct facts *facts, const struct term *term, const char *value)
{
    const size_t size = strlen(value) + 1;
    char *copy = facts_scratch(facts, size);

    return copy != NULL && text_glob(term->folded_value, text_lower(memcpy(copy, value, size)));
}

/* With other methods CGI.pm ignores the query, and in PHP's $_REQUEST a form overrides it. */
static bool query_is_all_there_is(const struct vars *vars)
{
    const char *method = vars_get(vars, "REQUEST_METHOD");
    return text_equal(method, "GET") || text_equal(method, "HEAD") || text_equal(method, "DELETE");
}

/* A section that names its methods says that the application reads the query with those. */
static bool param_holds(struct facts *facts, const struct conditions *c, enum stance stance)
{
    if (stance != MATCH_NARROWLY)
        return params_match_widely(facts, &c->params, stance == MATCH_WIDELY);
    return (c->methods.count > 0 || query_is_all_there_is(facts->vars)) &&
           params_match_narrowly(facts, &c->params);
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

static bool body_holds(const struct facts *facts, const struct strings *patterns,
                       enum stance stance)
{
    if (facts->body != NULL)
        return any_glob(patterns, facts->body);
    return vars_announce_body(facts->vars) ? stance == MATCH_WIDELY : any_glob(patterns, "");
}

static bool host_holds(struct facts *facts, const struct strings *patterns, enum stance stance)
{
    if (stance == MATCH_NARROWLY)
        return any_glob(patterns, facts_true_host(facts));
    return any_glob(patterns, facts_host(facts)) ||
           (facts->server_name != NULL && any_glob(patterns, facts->server_name));
}

static bool plan_holds(struct facts *facts, const struct strings *plans)
{
    const char *plan = facts_key_for_rule(facts)->plan;
    return plan != NULL && any_glob(plans, plan);
}

static bool key_holds(struct facts *facts, int state)
{
    return (facts_key_for_rule(facts)->id != NULL) == (state == KEY_VALID);
}

static bool own_match_holds(struct facts *facts, const struct match *match, enum stance stance);

/* Within a site, its conditions have been judged already. */
static bool any_match(struct facts *facts, const struct match_list *list, const struct site *within,
                      enum stance stance)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct match *match = list->items[i];
        if (match->conditions.site == within ? own_match_holds(facts, match, stance)
                                             : match_holds(facts, match, stance))
            return true;
    }
    return false;
}

static bool own_conditions_hold(struct facts *facts, const struct conditions *conditions,
                                enum stance stance)
{
    const struct conditions *c = conditions;
    const enum stance opposite = stance == MATCH_NARROWLY ? MATCH_WIDELY : MATCH_NARROWLY;

    return (c->paths.count == 0 || path_holds(&facts->paths, &c->paths, stance)) &&
           (c->methods.count == 0 || method_holds(facts->vars, &c->methods, stance)) &&
           (c->hosts.count == 0 || host_holds(facts, &c->hosts, stance)) &&
           (!c->ips.given || facts_address_in(facts, &c->ips)) &&
           (c->params.count == 0 || param_holds(facts, c, stance)) &&
           (c->headers.count == 0 || variable_holds(facts, &c->headers, stance)) &&
           (c->vars.count == 0 || variable_holds(facts, &c->vars, stance)) &&
           (c->bodies.count == 0 || body_holds(facts, &c->bodies, stance)) &&
           (c->visitor == VISITOR_ANY || visitor_known(facts) == (c->visitor == VISITOR_KNOWN)) &&
           (c->when.count == 0 || any_match(facts, &c->when, c->site, stance)) &&
           (c->plans.count == 0 || plan_holds(facts, &c->plans)) &&
           (c->unless.count == 0 || !any_match(facts, &c->unless, c->site, opposite)) &&
           (c->key == KEY_ANY || key_holds(facts, c->key));
}

static bool own_match_holds(struct facts *facts, const struct match *match, enum stance stance)
{
    const struct conf *conf = facts->conf;

    if (facts->matched == NULL)
        facts->matched = arena_alloc(&facts->vars->arena, conf->match_count * STANCES);
    if (facts->matched == NULL)
        return false;
    uint8_t *known = &facts->matched[(size_t)(match - conf->matches) * STANCES + stance];
    if (*known == NOT_KNOWN)
        *known = own_conditions_hold(facts, &match->conditions, stance) ? KNOWN_TRUE : KNOWN_FALSE;
    return *known == KNOWN_TRUE;
}

static bool site_holds(struct facts *facts, const struct site *site, enum stance stance)
{
    return site == NULL || own_match_holds(facts, site->match, stance);
}

bool conditions_hold(struct facts *facts, const struct conditions *conditions, enum stance stance)
{
    return site_holds(facts, conditions->site, stance) &&
           own_conditions_hold(facts, conditions, stance);
}

bool match_holds(struct facts *facts, const struct match *match, enum stance stance)
{
    return site_holds(facts, match->conditions.site, stance) &&
           own_match_holds(facts, match, stance);
}

bool match_wants_body(const struct facts *facts)
{
    if (facts->conf->body_paths.count == 0)
        return false;
    const int64_t length = vars_content_length(facts->vars);
    return length > 0 && length <= MATCH_BODY_MAX &&
           path_holds(&facts->paths, &facts->conf->body_paths, MATCH_WIDELY);
}

void match_give_body(struct facts *facts, struct span body)
{
    /* A glob would not see what follows a NUL. */
    if (memchr(body.text, '\0', body.length) == NULL)
        facts->body = arena_copy(&facts->vars->arena, body.text, body.length);
    facts->matched = NULL;
}
