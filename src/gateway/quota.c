#include "config.h"

#include "gateway/quota.h"

#include <string.h>

#include "admit/prospect.h"
#include "base/clock.h"
#include "gateway/cors.h"
#include "gateway/reply.h"

bool quota_spares(const struct facts *facts, const struct handler *handler,
                  const struct limit *limit)
{
    const struct strings *paths = &limit->conditions.paths;

    if (handler == NULL || handler->builtin != BUILTIN_QUOTA)
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], facts->paths.served) == 0)
            return false;
    return true;
}

/* From ?path=, which may have a query of its own. NULL without one. */
static char *path_asked_about(struct facts *facts)
{
    const struct pairs *params = facts_params(facts);
    char *path = NULL;

    for (size_t i = params->count; path == NULL && i-- > 0;) {
        const char *value = params->items[i].value.text;
        if (strcmp(params->items[i].name, "path") == 0)
            path = arena_printf(&facts->vars->arena, "/%.*s", (int)strcspn(value, "?"), value);
    }
    if (path != NULL)
        uri_normalise(path);
    return path;
}

static void add_counters(struct request *request, struct limit_query *query)
{
    const struct conf *conf = request->conf;
    struct prospect prospect;
    struct claim claim;

    prospect_init(&prospect, &request->facts, path_asked_about(&request->facts));
    for (const struct limit *limit = conf->limits; limit < conf->limits + conf->limit_count;
         limit++)
        if (limit->mode == MODE_ENFORCE && prospect_claim(&prospect, limit, &claim))
            limit_query_add(query, &request->vars.arena, conf->redis.prefix, limit, claim.quota,
                            claim.client, claim.cost);
    limit_query_make_peek(query);
}

/* Until the ban of this counter's limit ends, or 0. A ban's counter follows those of the rates. */
static int64_t banned_ms(const struct limit_query *query, const struct counter *counter)
{
    const struct counter *end = query->counters + query->count;
    const struct counter *next = counter;

    while (next < end && next->limit == counter->limit)
        next++;
    return next < end && next->is_ban ? next->result.wait_ms : 0;
}

static void write_rate(const struct counter *counter, int64_t ban_ms, struct json *json)
{
    const struct limit_result *result = &counter->result;

    json_open(json, NULL, '{');
    json_text(json, "name", counter->limit->name);
    json_text(json, "rate", counter->rate->text);
    json_text(json, "unit", counter->rate->is_time ? "ms" : "requests");
    json_number(json, "limit", counter_capacity(counter));
    json_number(json, "remaining", ban_ms > 0 ? 0 : result->remaining);
    json_number(json, "reset",
                divide_up(result->now_ms + max64(result->reset_ms, ban_ms), SECOND_MS));
    json_number(json, "retryAfter", divide_up(max64(result->wait_ms, ban_ms), SECOND_MS));
    json_bool(json, "banned", ban_ms > 0);
    json_close(json, '}');
}

static const char *write_allowances(struct request *request, struct evbuffer *body)
{
    const struct limit_query *query = &request->peek->query;
    const struct api_key *key = facts_key(&request->facts);
    struct json json = {.to = body};

    json_open(&json, NULL, '{');
    json_text(&json, "address", request->facts.address_text);
    json_text(&json, "key", key->name != NULL ? key->name : key->id);
    json_text(&json, "plan", key->plan);
    json_open(&json, "limits", '[');
    for (size_t i = 0; i < query->count; i++)
        if (!query->counters[i].is_ban)
            write_rate(&query->counters[i], banned_ms(query, &query->counters[i]), &json);
    json_close(&json, ']');
    json_close(&json, '}');
    return json.failed || evbuffer_add(body, "\n", 1) != 0 ? NULL : REPLY_JSON;
}

static enum step ask(struct request *request)
{
    const char *mount = request->handler->mount;
    struct arena *arena = &request->vars.arena;

    /* It has one path, or a limit on that path could be stepped round. */
    if (mount != NULL && *mount != '\0' && strcmp(mount, request->facts.paths.served) != 0)
        return reply_status(request, 404, NULL);
    if (cors_is_preflight(request))
        return reply_preflight(request);
    if (facts_key(&request->facts)->conflict)
        return reply_status(request, 400, "the request has two different API keys");

    request->peek = arena_alloc(arena, sizeof *request->peek);
    if (request->peek != NULL && !request->exempt)
        add_counters(request, &request->peek->query);
    if (request->peek == NULL || arena->failed) {
        request_log_fault(request, "overloaded", "out of memory");
        return reply_status(request, 503, NULL);
    }
    if (request->peek->query.count == 0)
        return reply_page(request, write_allowances);
    store_ask(request->gateway->store, request->peek, &request->task);
    return STEP_QUOTA;
}

enum step step_quota(struct request *request)
{
    if (request->peek == NULL)
        return ask(request);
    const struct limit_query *query = &request->peek->query;
    if (query->verdict == VERDICT_PENDING)
        return STEP_WAIT;
    /* The fallback would show a month's quota as untouched. */
    if (request->conf->redis.enabled && query->decided_by != DECIDER_REDIS)
        return reply_status(request, 503, "allowances cannot be read just now");
    return reply_page(request, write_allowances);
}
