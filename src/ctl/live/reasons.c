#include "config.h"

#include "ctl/live/reasons.h"

#include "admit/match.h"
#include "ctl/ctl.h"

#define WORDS(facts, ...) ((const char *)ctl_must(arena_printf(&(facts)->vars->arena, __VA_ARGS__)))

struct trial {
    struct facts *facts;
    enum stance stance;
    const char *held;   /* the conditions that hold, so far */
    const char *failed; /* the first that does not, or NULL */
};

static const char *listed(struct facts *facts, const char *list, const char *item)
{
    return WORDS(facts, "%s%s%s", list, *list != '\0' ? " " : "", item);
}

static const char *strings_text(struct facts *facts, const struct strings *strings)
{
    const char *text = "";

    for (size_t i = 0; i < strings->count; i++)
        text = listed(facts, text, strings->items[i]);
    return text;
}

/* Without their values, which may be secrets. */
static const char *terms_text(struct facts *facts, const struct terms *terms)
{
    const char *text = "";

    for (size_t i = 0; i < terms->count; i++)
        text =
            listed(facts, text,
                   WORDS(facts, "%s%s", terms->items[i].name, terms->items[i].value ? "=..." : ""));
    return text;
}

/* An empty `wanted` is a condition that the section does not have. */
static void try_one(struct trial *trial, struct conditions one, const char *name,
                    const char *wanted, const char *seen)
{
    struct facts *facts = trial->facts;

    if (trial->failed != NULL || *wanted == '\0')
        return;
    if (conditions_hold(facts, &one, trial->stance))
        trial->held =
            WORDS(facts, "%s%s%s = %s", trial->held, *trial->held ? ", " : "", name, wanted);
    else if (seen != NULL)
        trial->failed = WORDS(facts, "%s = %s, but the request has %s", name, wanted,
                              *seen != '\0' ? seen : "none");
    else
        trial->failed = WORDS(facts, "%s = %s does not hold", name, wanted);
}

static struct trial try_all(struct facts *facts, const struct conditions *c, enum stance stance);

static void try_matches(struct trial *trial, const struct conditions *c)
{
    struct facts *facts = trial->facts;
    const char *holding = NULL;
    const char *names = "";

    for (size_t i = 0; i < c->when.count; i++) {
        names = listed(facts, names, c->when.items[i]->name);
        if (holding == NULL && match_holds(facts, c->when.items[i], trial->stance))
            holding = c->when.items[i]->name;
    }
    if (trial->failed == NULL && holding == NULL && c->when.count == 1) {
        const char *why = try_all(facts, &c->when.items[0]->conditions, trial->stance).failed;
        trial->failed = WORDS(facts, "when = %s does not hold: %s", names, why != NULL ? why : "?");
    }
    try_one(trial, (struct conditions){.when = c->when}, "when", holding ? holding : names, NULL);

    names = "";
    for (size_t i = 0; i < c->unless.count && trial->failed == NULL; i++) {
        const struct conditions one = {.unless = {&c->unless.items[i], 1}};
        names = listed(facts, names, c->unless.items[i]->name);
        if (!conditions_hold(facts, &one, trial->stance))
            trial->failed = WORDS(facts, "unless = %s lifts it", c->unless.items[i]->name);
    }
    if (c->unless.count > 0)
        trial->held = WORDS(
            facts, "%s%sunless = %s does not lift it%s", trial->held, *trial->held ? ", " : "",
            names, facts->paths.devious ? " (the path has a dot segment or an encoded slash)" : "");
}

static struct trial try_all(struct facts *facts, const struct conditions *c, enum stance stance)
{
    static const char *const key_states[] = {"", "valid", "invalid"};
    static const char *const visitors[] = {"", "new", "known"};
    struct trial trial = {facts, stance, "", NULL};
    const char *plan = c->plans.count > 0 ? facts_key(facts)->plan : NULL;

    if (c->site != NULL) {
        const char *why = try_all(facts, &c->site->conditions, stance).failed;
        if (why != NULL)
            trial.failed = WORDS(facts, "[site %s] does not hold: %s", c->site->name, why);
        trial.held = WORDS(facts, "[site %s] holds", c->site->name);
    }
    try_one(&trial, (struct conditions){.paths = c->paths}, "path", strings_text(facts, &c->paths),
            facts->paths.served);
    try_one(&trial, (struct conditions){.methods = c->methods}, "method",
            strings_text(facts, &c->methods), vars_get(facts->vars, "REQUEST_METHOD"));
    try_one(&trial, (struct conditions){.hosts = c->hosts}, "host", strings_text(facts, &c->hosts),
            facts_host(facts));
    try_one(&trial, (struct conditions){.ips = c->ips}, "ip", c->ips.given ? "..." : "",
            facts->address_text);
    try_one(&trial, (struct conditions){.params = c->params}, "param",
            terms_text(facts, &c->params), NULL);
    try_one(&trial, (struct conditions){.headers = c->headers}, "header",
            terms_text(facts, &c->headers), NULL);
    try_one(&trial, (struct conditions){.vars = c->vars}, "var", terms_text(facts, &c->vars), NULL);
    try_one(&trial, (struct conditions){.bodies = c->bodies}, "body",
            c->bodies.count > 0 ? "..." : "", NULL);
    try_one(&trial, (struct conditions){.visitor = c->visitor}, "visitor", visitors[c->visitor],
            NULL);
    try_one(&trial, (struct conditions){.key = c->key}, "key", key_states[c->key], NULL);
    try_one(&trial, (struct conditions){.plans = c->plans}, "plan", strings_text(facts, &c->plans),
            plan != NULL ? plan : "");
    try_matches(&trial, c);
    return trial;
}

const char *reason_for_limit(struct facts *facts, const struct limit *limit,
                             const struct claim *claim)
{
    const struct trial trial = try_all(facts, &limit->conditions, MATCH_WIDELY);

    if (trial.failed != NULL)
        return trial.failed;
    if (claim != NULL)
        return *trial.held != '\0' ? trial.held : "it has no conditions";
    const struct quota *quota =
        limit_quota(limit, limit->plan_count > 0 ? facts_key(facts)->plan : NULL);
    if (quota->rates.count > 0)
        return "the request costs 0";
    return quota->plan != NULL ? WORDS(facts, "the plan %s is unlimited", quota->plan)
                               : "it has no rate for this client's plan";
}

const char *reason_against_handler(struct facts *facts, const struct handler *handler)
{
    const char *failed = try_all(facts, &handler->conditions, MATCH_SERVED).failed;

    if (failed != NULL || handler->mount == NULL)
        return failed != NULL ? failed : "it does not serve this client";
    return WORDS(facts, "mount = %s, but the request has %s", handler->mount, facts->paths.served);
}
