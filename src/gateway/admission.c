/* admission.c: from a request's arrival to the verdict on it. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "admit/policy.h"
#include "base/clock.h"
#include "base/log.h"
#include "gateway/monitor.h"
#include "gateway/quota.h"
#include "gateway/reply.h"
#include "gateway/standing.h"

static void add_claims(struct request *request, enum mode mode)
{
    const struct conf *conf = request->conf;
    struct arena *arena = &request->vars.arena;
    struct claim claim;

    for (const struct limit *limit = conf->limits; limit < conf->limits + conf->limit_count;
         limit++) {
        if (limit->mode != (int)mode || quota_spares(&request->facts, request->handler, limit) ||
            !policy_claim(&request->facts, limit, &claim))
            continue;
        limit_query_add(&request->store_call.query, arena, conf->redis.prefix, limit, claim.quota,
                        claim.client, claim.cost);
        slots_add(&request->slots, arena, limit, claim.client, claim.cost);
    }
}

static enum step turn_away(struct request *request, int status, const char *event,
                           const char *cause)
{
    request_log_fault(request, event, "%s", cause);
    return reply_status(request, status, status < 500 ? cause : NULL);
}

static enum step apply_limits(struct request *request, bool allowed)
{
    request->exempt = allowed || facts_address_in(&request->facts, &request->conf->exempt);
    if (!request->exempt) {
        add_claims(request, MODE_ENFORCE);
        /* Only if a rule has asked for the key, and not on behalf of a limit that just watches. */
        if (request->facts.key.conflict)
            return turn_away(request, 400, "bad_request", "the request has two different API keys");
        add_claims(request, MODE_WATCH);
    }
    if (request->vars.arena.failed)
        return turn_away(request, 503, "overloaded", "out of memory");
    if (!outcome_needs_haste(request))
        return STEP_SLOTS;
    /* A client that is known to be over gets no room in the spool, and no place in a queue. */
    return store_refuses_at_once(request->gateway->store, &request->store_call) ? STEP_VERDICT
                                                                                : STEP_SPOOL;
}

enum step step_arrive(struct request *request)
{
    const struct conf *conf = request->conf;
    struct facts *facts = &request->facts;

    facts_init(facts, conf, &request->vars, clock_wall_ms());
    request->body_length = vars_content_length(&request->vars);
    if (request->front == NULL)
        return STEP_DONE;
    if (request->vars_too_large)
        return turn_away(request, 431, "bad_request", "the request's variables are over 256 KiB");
    if (facts_address_in(facts, &conf->deny)) {
        log_refusal(facts->address_text, "event=denied client=%s", facts->address_text);
        return reply_status(request, 403, "requests from this address are not accepted");
    }
    request->handler = policy_handler(facts);
    if (monitor_serves(request->handler))
        return monitor_answer(request);
    if (request->gateway->request_count > conf->max_requests)
        return turn_away(request, 503, "overloaded", "max_requests are already in progress");
    if (request->body_length == LENGTH_INVALID)
        return turn_away(request, 400, "bad_request", "CONTENT_LENGTH is not a number");

    if (request->handler == NULL && !request->vars.arena.failed)
        return turn_away(request, 404, "no_handler", "no handler matches this request");
    return STEP_STANDING;
}

static void log_over_limit(struct request *request, const struct counter *counter,
                           const char *store)
{
    struct facts *facts = &request->facts;
    const char *key = request->conf->keyring != NULL ? facts_key(facts)->name : facts->key.id;
    char subject[2 * LOG_FIELD_SIZE];
    char field[LOG_FIELD_SIZE];

    snprintf(subject, sizeof subject, "client=%s key=%s limit=%s", facts->address_text,
             log_field(key, field), counter->limit->name);
    log_refusal(subject, "event=refused %s rate=%s retry_after=%" PRId64 " mode=%s store=%s",
                subject, counter->rate->text, divide_up(counter->result.wait_ms, SECOND_MS),
                counter->limit->mode == MODE_WATCH ? "watch" : "enforce", store);
}

enum step step_standing(struct request *request)
{
    const struct overrides *list =
        store_overrides(request->gateway->store, &request->feed_wait, &request->task);

    if (list == NULL)
        return STEP_WAIT;
    const struct override *standing = standing_of(&request->facts, list);
    if (standing == NULL || standing->kind == OVERRIDE_ALLOW)
        return apply_limits(request, standing != NULL);
    const struct counter ban = standing_as_counter(standing, list);
    log_over_limit(request, &ban, "overrides");
    return reply_over_limit(request, &ban);
}

static void log_new_bans(struct request *request)
{
    const struct limit_query *query = &request->store_call.query;

    for (size_t i = 0; i < query->count; i++) {
        const struct counter *ban = &query->counters[i];
        if (ban->ban_begins && ban->result.wait_ms > 0)
            log_ban(ban->key, "event=banned client=%s limit=%s seconds=%" PRId64 " mode=%s",
                    request->facts.address_text, ban->limit->name,
                    divide_up(ban->result.wait_ms, SECOND_MS),
                    ban->limit->mode == MODE_WATCH ? "watch" : "enforce");
    }
}

/* A full cap is told as a rate that is over for a second. */
static enum step turn_away_at(struct request *request, const struct slot *slot)
{
    struct rate rate = {.text = "in-progress"};
    const struct counter over = {
        .limit = slot->limit,
        .rate = &rate,
        .result = {.now_ms = clock_wall_ms(), .wait_ms = SECOND_MS},
    };

    if (slot->kind == SLOT_RUNNING)
        snprintf(rate.text, sizeof rate.text, "%" PRId64 "-at-once", slot->limit->running);
    log_over_limit(request, &over, "slots");
    return slot->limit->mode == MODE_WATCH ? STEP_ASK : reply_over_limit(request, &over);
}

enum step step_slots(struct request *request)
{
    struct slots *slots = &request->slots;

    if (slots->count == 0)
        return STEP_ASK;
    const enum slots_result result = slots_take(slots, &request->gateway->gates, &request->task);
    if (result == SLOTS_NO_MEMORY)
        return turn_away(request, 503, "overloaded", "out of memory");
    return result == SLOTS_REFUSED ? turn_away_at(request, slots->blocker) : STEP_QUEUE;
}

enum step step_queue(struct request *request)
{
    const struct slots *slots = &request->slots;

    if (request->front == NULL)
        return STEP_DONE;
    if (!slots->granted)
        return request_timed_out(request, slots->blocker->limit->wait_ms, false)
                   ? turn_away_at(request, slots->blocker)
                   : STEP_WAIT;
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].over)
            turn_away_at(request, &slots->items[i]);
    return STEP_ASK;
}

enum step step_ask(struct request *request)
{
    if (request->store_call.query.count == 0)
        return STEP_DELAY;
    store_ask(request->gateway->store, &request->store_call, &request->task);
    stats_note_asked(request);
    return STEP_VERDICT;
}

/* One line for each watching limit that is over, on its rate with the longest wait. */
static void log_watched(struct request *request)
{
    const struct limit_query *query = &request->store_call.query;

    for (size_t first = 0, next = 0; first < query->count; first = next) {
        while (next < query->count &&
               query->counters[next].limit->name == query->counters[first].limit->name)
            next++;
        const struct limit_query one = {.counters = query->counters + first, .count = next - first};
        const struct counter *over = limit_query_worst(&one, MODE_WATCH);
        if (over != NULL)
            log_over_limit(request, over,
                           (query->decided_by == DECIDER_FALLBACK ? "memory"
                            : query->decided_by == DECIDER_NONE
                                ? "none"
                                : decider_names[query->decided_by]));
    }
}

enum step step_verdict(struct request *request)
{
    const struct limit_query *query = &request->store_call.query;

    if (query->verdict == VERDICT_PENDING)
        return STEP_WAIT;
    stats_note_verdict(request);
    if (query->verdict == VERDICT_UNAVAILABLE)
        return reply_status(request, 503, NULL);
    log_new_bans(request);
    if (query->verdict == VERDICT_PASS) {
        slots_learn(&request->slots, query, false);
        log_watched(request);
        return STEP_DELAY;
    }
    const struct counter *over = limit_query_worst(query, MODE_ENFORCE);
    log_over_limit(request, over,
                   (query->decided_by == DECIDER_FALLBACK ? "memory"
                    : query->decided_by == DECIDER_NONE   ? "none"
                                                          : decider_names[query->decided_by]));
    return reply_over_limit(request, over);
}

enum step step_delay(struct request *request)
{
    const struct limit_query *query = &request->store_call.query;
    int64_t delay_ms = 0;

    for (size_t i = 0; i < query->count; i++)
        if (query->counters[i].limit->mode == MODE_ENFORCE)
            delay_ms = max64(delay_ms, query->counters[i].result.delay_ms);
    if (request->front == NULL)
        return STEP_DONE;
    request->admitted = true;
    stats_note_admitted(request);
    return delay_ms == 0 || request_timed_out(request, delay_ms, false) ? STEP_SPOOL : STEP_WAIT;
}
