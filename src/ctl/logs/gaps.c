#include "config.h"

#include "ctl/logs/gaps.h"

#include <string.h>

#include "base/clock.h"

#define NO_KEYS "a log has no API keys"
#define NO_HOSTS "these logs name no host; give one with --host"

struct search {
    const struct traffic *traffic;
    bool *seen;       /* for each [match] */
    const char *gaps; /* so far, or NULL */
};

/* With no `traffic`: whether any log could have it. */
static bool has_variable(const struct traffic *traffic, const char *name)
{
    static const char *const always[] = {"REMOTE_ADDR", "REMOTE_USER", "REQUEST_METHOD",
                                         "REQUEST_URI", "QUERY_STRING"};

    for (size_t i = 0; i < COUNT_OF(always); i++)
        if (strcmp(name, always[i]) == 0)
            return true;
    if (strcmp(name, "HTTP_USER_AGENT") == 0)
        return traffic == NULL || (traffic->logged & LOGGED_AGENT) != 0;
    if (strcmp(name, "HTTP_REFERER") == 0)
        return traffic == NULL || (traffic->logged & LOGGED_REFERER) != 0;
    if (strcmp(name, "HTTP_X_FORWARDED_FOR") == 0)
        return traffic == NULL || traffic->has_forwarded;
    return strcmp(name, "HTTP_HOST") == 0 && (traffic == NULL || traffic->has_hosts);
}

static bool has_source(const struct traffic *traffic, const struct source *source)
{
    if (source->kind == SOURCE_HEADER || source->kind == SOURCE_VAR)
        return has_variable(traffic, source->name);
    return source->kind != SOURCE_COOKIE && source->kind != SOURCE_BEARER;
}

/* A replay does not ask Redis, so keys that are kept there are as good as not logged. */
static size_t key_sources_logged(const struct conf *conf)
{
    size_t count = 0;

    for (size_t i = 0; conf->key_store != KEY_STORE_REDIS && i < conf->key_sources.count; i++)
        count += has_source(NULL, &conf->key_sources.items[i]);
    return count;
}

const char *gaps_rule_out(struct ctl *ctl, const struct limit *limit)
{
    const bool keyless = key_sources_logged(ctl->conf) == 0;

    if (limit->usual.rates.count == 0 && (keyless || limit->plan_count == 0))
        return limit->running > 0 ? "a log does not show which requests were running at once"
                                  : NO_KEYS;
    if (keyless && (limit->conditions.plans.count > 0 || limit->conditions.key != KEY_ANY))
        return NO_KEYS;
    for (size_t i = 0; i < limit->per.count; i++) {
        const struct source *source = &limit->per.items[i];
        if (source->kind == SOURCE_KEY && keyless)
            return NO_KEYS;
        if (!has_source(NULL, source))
            return ctl_must(arena_printf(&ctl->arena, "a log has no %s", source->word));
    }
    return NULL;
}

const char *gaps_in_counting(const struct traffic *traffic, const struct limit *limit)
{
    if (limit->count == COUNT_TIME && (traffic->logged & LOGGED_DURATION) == 0)
        return "these logs do not say how much time a request took; log %D or $request_time, and "
               "give --format";
    if (limit->count == COUNT_STATUS && (traffic->logged & LOGGED_STATUS) == 0 &&
        traffic->requests > 0)
        return "these logs have no status";
    return NULL;
}

static void add(struct search *search, const char *gap)
{
    if (search->gaps == NULL)
        search->gaps = gap;
    else if (strstr(search->gaps, gap) == NULL)
        search->gaps =
            ctl_must(arena_printf(&search->traffic->ctl->arena, "%s; %s", search->gaps, gap));
}

static void need_variable(struct search *search, const char *name)
{
    if (!has_variable(search->traffic, name))
        add(search, ctl_must(arena_printf(&search->traffic->ctl->arena,
                                          "these logs lack %s, so it counts as absent", name)));
}

static void need_key(struct search *search)
{
    const struct conf *conf = search->traffic->ctl->conf;

    if (conf->key_store == KEY_STORE_REDIS)
        add(search, "API keys in Redis are not looked up, so they count as absent");
    else if (key_sources_logged(conf) < conf->key_sources.count)
        add(search, "a log shows no API key that came in a header, so those count as absent");
}

static void search_conditions(struct search *search, const struct conditions *conditions);

static void search_match(struct search *search, const struct match *match)
{
    bool *seen = &search->seen[match - search->traffic->ctl->conf->matches];

    if (!*seen) {
        *seen = true;
        search_conditions(search, &match->conditions);
    }
}

static void search_conditions(struct search *search, const struct conditions *conditions)
{
    if (conditions->hosts.count > 0 && !search->traffic->has_hosts)
        add(search, NO_HOSTS);
    if (conditions->plans.count > 0 || conditions->key != KEY_ANY)
        need_key(search);
    if (conditions->bodies.count > 0)
        add(search, "a log has no bodies, so each counts as empty");
    if (conditions->visitor != VISITOR_ANY)
        add(search, "a log has no cookies, so every visitor counts as new");
    for (size_t i = 0; i < conditions->headers.count; i++)
        need_variable(search, conditions->headers.items[i].name);
    for (size_t i = 0; i < conditions->vars.count; i++)
        need_variable(search, conditions->vars.items[i].name);
    if (conditions->site != NULL)
        search_match(search, conditions->site->match);
    for (size_t i = 0; i < conditions->when.count; i++)
        search_match(search, conditions->when.items[i]);
    for (size_t i = 0; i < conditions->unless.count; i++)
        search_match(search, conditions->unless.items[i]);
}

static struct search search_from(const struct traffic *traffic, const struct conditions *conditions)
{
    struct ctl *ctl = traffic->ctl;
    struct search search = {
        traffic, ctl_must(arena_alloc(&ctl->arena, ctl->conf->match_count * sizeof(bool))), NULL};

    search_conditions(&search, conditions);
    return search;
}

/* Whether it could refuse a second's requests when they come at once, but not when spread out. */
static bool needs_finer_time(const struct limit *limit, const struct rate *rate)
{
    int64_t at_once = rate->quota;

    if (rate->window_ms == WINDOW_MONTH)
        return false;
    if (limit->algorithm == LEAKY_BUCKET)
        at_once = limit->queue + 1;
    else if (limit->usual.burst > 0)
        at_once = limit->usual.burst;
    return rate->quota * SECOND_MS / rate->window_ms > at_once;
}

const char *gaps_in_limit(const struct traffic *traffic, const struct limit *limit)
{
    struct search search = search_from(traffic, &limit->conditions);

    for (size_t i = 0; i < limit->cost_count; i++)
        search_match(&search, limit->costs[i].match);
    if (limit->plan_count > 0)
        need_key(&search);
    for (size_t i = 0; i < limit->per.count; i++) {
        const struct source *source = &limit->per.items[i];
        if (source->kind == SOURCE_KEY)
            need_key(&search);
        else if (source->kind == SOURCE_HOST && !traffic->has_hosts)
            add(&search, NO_HOSTS);
        else if (source->kind == SOURCE_HEADER || source->kind == SOURCE_VAR)
            need_variable(&search, source->name);
    }
    if (limit->count == COUNT_TIME && traffic->untimed > 0)
        add(&search, "some lines do not say how much time their request took");
    if (limit->running > 0)
        add(&search, "a log cannot judge running, so only the rate was tried");
    for (size_t i = 0; i < limit->usual.rates.count; i++)
        if (!traffic->has_fractions && limit->count != COUNT_TIME &&
            needs_finer_time(limit, &limit->usual.rates.items[i]))
            add(&search, "a log's times are whole seconds, so its requests come in bursts");
    return search.gaps;
}

const char *gaps_in_conditions(const struct traffic *traffic, const struct conditions *conditions)
{
    return search_from(traffic, conditions).gaps;
}

void gaps_note_handlers(struct traffic *traffic)
{
    const struct conf *conf = traffic->ctl->conf;

    for (size_t i = 0; i < conf->handler_count; i++) {
        const char *gaps = gaps_in_conditions(traffic, &conf->handlers[i].conditions);
        if (gaps != NULL)
            traffic_note(traffic, "[handler %s] may serve other requests: %s.",
                         conf->handlers[i].name, gaps);
    }
}
