/* admission.c: takes a request through admit/, and waits for what that needs: the manual bans, a
 * slot, the store's verdict and a leaky bucket's turn. */
#include "config.h"

#include "admit/match.h"
#include "base/clock.h"
#include "gateway/request.h"
#include "pages/identity.h"

enum step step_keys(struct request *request)
{
    struct key_wait *wait = &request->key_wait;

    if (request->conf->key_store != KEY_STORE_REDIS)
        return STEP_ARRIVE;
    if (request->admission.lookups == NULL)
        wait->lookups = key_lookups_for(request->conf, &request->vars);
    request->admission.lookups = &wait->lookups;
    return wait->lookups.count == 0 ||
                   key_cache_find(request->gateway->key_cache, wait, &request->task)
               ? STEP_ARRIVE
               : STEP_WAIT;
}

enum step step_arrive(struct request *request)
{
    struct admission *admission = &request->admission;

    admission->query = &request->store_call.query;
    request->body_length = vars_content_length(&request->vars);
    if (admission->question.kind != QUESTION_FORWARD)
        verdict_prepare(request);
    if (request->vars_too_large)
        admit_refuse(admission, DECISION_BAD_REQUEST, 431,
                     "the request's variables are over 256 KiB");
    const bool goes_on = admit_identify(admission, request->conf, &request->vars, clock_wall_ms());
    if (request->front == NULL || probe_answer(request))
        return STEP_FLUSH;
    if (admission->question.kind == QUESTION_BUILTIN && admission->handler == NULL)
        return STEP_PASS;
    request->client = fairness_client(&admission->facts);
    if (goes_on && (request->gateway->places_taken < request->conf->max_requests ||
                    fairness_make_room(request, RESOURCE_REQUESTS) == FAIRNESS_SHED)) {
        request->has_place = true;
        request->gateway->places_taken++;
        return !request->body_ended && match_wants_body(&admission->facts) ? STEP_PEEK : STEP_PLAN;
    }
    admit_refuse(admission, DECISION_OVERLOADED, 503, "max_requests are already in progress");
    return answer_decision(request);
}

enum step step_plan(struct request *request)
{
    struct admission *admission = &request->admission;
    struct store *store = request->gateway->store;
    const struct overrides *overrides =
        store_overrides(store, &request->override_wait, &request->task);

    if (overrides == NULL)
        return STEP_WAIT;
    if (request->conf->shield_count > 0 && shield_takes_button(request))
        return answer_decision(request);
    const bool goes_on = admit_plan(admission, overrides);
    if (admission->block != NULL && (goes_on || admission->decision.kind == DECISION_BLOCKED)) {
        request_log_block(request);
        stats_note_block(&request->gateway->stats, admission);
    }
    if (!goes_on)
        return answer_decision(request);
    for (size_t i = 0; i < admission->claim_count; i++)
        slots_add(&request->slots, &request->vars.arena, &admission->claims[i]);
    if (!outcome_must_buffer(request))
        return STEP_SHIELD;
    /* A client that is known to be over gets no room in the spool, and no place in a queue. */
    if (store_refuses_at_once(store, &request->store_call))
        return STEP_VERDICT;
    return admission->question.kind == QUESTION_FORWARD ? STEP_BUFFER : STEP_SHIELD;
}

static struct decision cap_refusal(const struct request *request, const struct slot *slot)
{
    return admit_cap_refusal(&request->admission, slot->claim, slot->kind == SLOT_GUARD);
}

/* Apache may have reported the end of the client's last request on a connection that the loop has
 * yet to read. So before a refusal, let one turn find that report, and the next try again. */
static bool looks_again(struct request *request)
{
    if (request->slots.state != SLOTS_REFUSED || !request->admission.question.from_module ||
        request->slot_tries++ >= 2)
        return false;
    slots_release(&request->slots, SLOT_ANY);
    task_wake_at(&request->task, clock_steady_ms());
    return true;
}

enum step step_slots(struct request *request)
{
    if (!request->vars.arena.failed)
        slots_take(&request->slots, &request->gateway->semaphores, request->client, &request->task);
    if (looks_again(request))
        return STEP_WAIT;
    if (request->slots.state != SLOTS_UNASKED && request->slots.state != SLOTS_NO_MEMORY)
        return STEP_QUEUE;
    admit_refuse(&request->admission, DECISION_OVERLOADED, 503, "out of memory");
    return answer_decision(request);
}

static enum step await_slots(struct request *request)
{
    const struct slot *blocker = request->slots.blocker;
    const int64_t since_ms = request->deadline_ms - blocker->claim->limit->wait_ms;

    if (slot_is_shared(blocker))
        task_wake_at(&request->task, min64(request->deadline_ms,
                                           fairness_next_look_ms(since_ms, clock_steady_ms())));
    return STEP_WAIT;
}

enum step step_queue(struct request *request)
{
    const struct slots *slots = &request->slots;

    if (request->front == NULL)
        return STEP_FLUSH;
    if (slots->state != SLOTS_GRANTED && slot_is_shared(slots->blocker) &&
        fairness_free_slot(request) && slots->state == SLOTS_REFUSED)
        return STEP_SLOTS;
    if (slots->state == SLOTS_WAITING)
        shield_release(request, false);
    if (slots->state == SLOTS_WAITING && request_may_wait(request) &&
        !request_timed_out(request, slots->blocker->claim->limit->wait_ms, false))
        return await_slots(request);
    if (slots->state != SLOTS_GRANTED) {
        request->admission.decision = cap_refusal(request, slots->blocker);
        return answer_decision(request);
    }
    if (request->admission.admitted)
        return STEP_RECHECK;
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->items[i].claim->over_cap) {
            const struct decision watched = cap_refusal(request, &slots->items[i]);
            request_log_decision(request, &watched);
        }
    }
    return STEP_ASK;
}

enum step step_ask(struct request *request)
{
    const struct limit_query *query = &request->store_call.query;

    if (query->count > 0)
        store_ask(request->gateway->store, &request->store_call, &request->task);
    if (query->count > 0 && query->verdict == VERDICT_PENDING)
        request->asked_us = clock_steady_us();
    return STEP_VERDICT;
}

/* The enforced leaky bucket that makes the request wait longest, or NULL. */
static const struct claim *longest_delay(const struct admission *admission, int64_t *delay_ms)
{
    const struct claim *longest = NULL;

    *delay_ms = 0;
    for (size_t i = 0; i < admission->claim_count; i++) {
        const struct claim *claim = &admission->claims[i];
        if (claim->limit->mode == MODE_ENFORCE && admit_delay_ms(admission, claim) > *delay_ms) {
            longest = claim;
            *delay_ms = admit_delay_ms(admission, claim);
        }
    }
    return longest;
}

/* Whether the request would have to wait for its turn, but may not. That is then its decision. */
static bool cannot_be_delayed(struct request *request)
{
    struct admission *admission = &request->admission;
    int64_t delay_ms = 0;
    const struct claim *claim =
        admission->question.workers > 0 ? longest_delay(admission, &delay_ms) : NULL;

    if (claim == NULL || request_may_wait(request))
        return false;
    admission->decision = admit_cap_refusal(admission, claim, true);
    admission->decision.wait_ms = delay_ms;
    return true;
}

enum step step_verdict(struct request *request)
{
    struct admission *admission = &request->admission;
    struct stats *stats = &request->gateway->stats;
    struct decision watched;

    if (admission->query->count > 0) {
        if (admission->query->verdict == VERDICT_PENDING)
            return STEP_WAIT;
        stats_note_verdict(stats, admission,
                           request->asked_us != 0 ? clock_steady_us() - request->asked_us : -1);
        request_log_new_bans(request);
        if (request->conf->has_warnings)
            quota_warnings_note(&request->gateway->warnings, &admission->facts, admission->query);
    }
    const bool goes_on = admit_finish(admission);
    if (goes_on && cannot_be_delayed(request))
        admission->admitted = false;
    if (!admission->admitted)
        return answer_decision(request);

    slots_learn(&request->slots, admission->query, false);
    for (size_t i = 0; i < admission->claim_count; i++)
        if (admit_would_refuse(admission, &admission->claims[i], &watched))
            request_log_decision(request, &watched);
    if (request->front == NULL)
        return STEP_FLUSH;
    /* A request whose password is right is asked about again. */
    if (admission->question.kind != QUESTION_PASSWORD)
        stats_note_decision(stats, admission);
    return goes_on ? STEP_DELAY : answer_decision(request);
}

enum step step_delay(struct request *request)
{
    int64_t delay_ms = 0;

    if (request->front == NULL)
        return STEP_FLUSH;
    if (longest_delay(&request->admission, &delay_ms) == NULL)
        return STEP_SERVE;
    if (cannot_be_delayed(request))
        return answer_decision(request);
    /* Waiting holds no slot, so they are taken again afterwards. */
    slots_release(&request->slots, SLOT_ANY);
    shield_release(request, false);
    return request_timed_out(request, delay_ms, false) ? STEP_SLOTS : STEP_WAIT;
}

enum step step_recheck(struct request *request)
{
    struct admission *admission = &request->admission;
    struct store_call *call = request->recheck;

    if (call == NULL &&
        (call = request->recheck = arena_alloc(&request->vars.arena, sizeof *call)) != NULL) {
        limit_query_for_recheck(&call->query, admission->query, &request->vars.arena);
        if (call->query.count > 0)
            store_ask(request->gateway->store, call, &request->task);
    }
    if (call == NULL || call->query.count == 0)
        return STEP_SERVE;
    if (call->query.verdict == VERDICT_PENDING)
        return STEP_WAIT;
    limit_query_take_readings(admission->query, &call->query);
    slots_learn(&request->slots, &call->query, false);
    if (request->front == NULL)
        return STEP_FLUSH;
    return admit_finish(admission) ? STEP_SERVE : answer_decision(request);
}

enum step step_serve(struct request *request)
{
    if (shield_must_ask(request))
        return STEP_SHIELD;
    if (request->admission.handler == NULL)
        return STEP_PASS;
    if (request->admission.handler->builtin == BUILTIN_QUOTA)
        return STEP_QUOTA;
    identity_set_variables(&request->admission);
    /* PHP would take a body of unknown length for an empty one. */
    const bool streams = request->body_length != LENGTH_UNKNOWN && !request->front_blocks;
    return request->body_ended || streams ? STEP_CALL : STEP_SPOOL;
}
