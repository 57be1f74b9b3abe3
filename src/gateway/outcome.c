/* outcome.c: what follows from a handler's run: the charges for its status and for its time, and
 * the release of its slots. A guard is held until its charge has reached the store.
 *
 * A FastCGI handler cannot be stopped, so one that the gateway has given up on is an overrun: it
 * keeps its slots, and its time counts, until it ends or another `timeout` has passed. */
#include "config.h"

#include "base/clock.h"
#include "gateway/request.h"

static struct store_call *charge(struct request *request, const struct limit_query *query)
{
    struct store_call *call =
        query->count > 0 ? arena_alloc(&request->vars.arena, sizeof *call) : NULL;

    if (call == NULL || request->vars.arena.failed)
        return NULL;
    call->query = *query;
    store_ask(request->gateway->store, call, &request->task);
    return call;
}

static bool under_way(const struct store_call *call)
{
    return call != NULL && call->query.verdict == VERDICT_PENDING;
}

void outcome_note_status(struct request *request, int status)
{
    if (request->status != 0 || request->call_started_ms == 0)
        return;
    request->status = status;
    if (request->price.limit != NULL)
        metering_note_status(request, status);
    struct limit_query query = {.count = 0};
    limit_query_for_status(&query, &request->store_call.query, &request->vars.arena, status);
    request->status_charge = charge(request, &query);
    outcome_pending(request);
}

enum step outcome_end_call(struct request *request)
{
    struct call *call = request->call;

    spool_clear(&request->body);
    if (call == NULL)
        return STEP_FLUSH;
    buffer_move_all(&call->err, &request->errors);
    if (request->answer_begun && !buffer_move_all(&call->out, &request->answer.tail)) {
        request_log_fault(request, "overloaded", "out of memory");
        request->answer_cut = true;
    }
    /* A front that blocks cannot wait for the handler once it has answered. */
    if (request->front_blocks || !outcome_must_buffer(request))
        return STEP_FLUSH;
    call_abandon(call);
    return call->state == CALL_RUNNING ? STEP_OVERRUN : STEP_FLUSH;
}

void outcome_note_end(struct request *request)
{
    shield_release(request, request->status != 0 &&
                                (request->call == NULL || request->call->state == CALL_DONE));
    call_free(request->call);
    request->call = NULL;
    if (request->status == 0)
        slots_release(&request->slots, SLOT_GUARD);
    if (request->call_started_ms != 0) {
        const int64_t ms = clock_steady_ms() - request->call_started_ms;
        stats_note_run(&request->gateway->stats, &request->admission, ms);
        struct limit_query query = {.count = 0};
        limit_query_for_time(&query, &request->store_call.query, &request->vars.arena, ms);
        request->time_charge = charge(request, &query);
        request->call_started_ms = 0;
    }
    slots_release(&request->slots, SLOT_RUNNING);
}

static void note_warnings(struct request *request, const struct store_call *charged)
{
    if (request->conf->has_warnings)
        quota_warnings_note(&request->gateway->warnings, &request->admission.facts,
                            &charged->query);
}

bool outcome_pending(struct request *request)
{
    if (under_way(request->status_charge))
        return true;
    if (request->status_charge != NULL) {
        slots_learn(&request->slots, &request->status_charge->query, true);
        limit_query_take_readings(&request->store_call.query, &request->status_charge->query);
        note_warnings(request, request->status_charge);
        request->status_charge = NULL;
    }
    if (request->status != 0 && request->slots.count > 0)
        slots_release(&request->slots, SLOT_GUARD);
    if (request->time_charge != NULL && !under_way(request->time_charge)) {
        note_warnings(request, request->time_charge);
        request->time_charge = NULL;
    }
    return request->time_charge != NULL;
}

bool outcome_must_buffer(const struct request *request)
{
    const struct limit_query *query = &request->store_call.query;

    for (size_t i = 0; i < query->count; i++)
        if (query->counters[i].limit->count == COUNT_TIME &&
            query->counters[i].limit->mode == MODE_ENFORCE)
            return true;
    return slots_matter(&request->slots) ||
           (request->admission.shield != NULL && request->admission.shield->mode == MODE_ENFORCE);
}
