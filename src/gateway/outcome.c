/* outcome.c: what follows from a handler's run: the charges for its status and for its time, and
 * the release of its slots. A guard is held until its charge has reached the store.
 *
 * A FastCGI handler cannot be stopped, so one that the gateway has given up on is an overrun: it
 * keeps its slots, and its time counts, until it ends or another `timeout` has passed. */
#include "config.h"

#include "base/clock.h"
#include "gateway/request.h"

static void charge(struct request *request, struct store_call *call)
{
    if (call->query.count > 0 && !request->vars.arena.failed)
        store_ask(request->gateway->store, call, &request->task);
    else
        call->query.count = 0;
}

static bool under_way(const struct store_call *call)
{
    return call->query.count > 0 && call->query.verdict == VERDICT_PENDING;
}

void outcome_note_status(struct request *request, int status)
{
    if (request->status != 0 || request->call_started_ms == 0)
        return;
    request->status = status;
    limit_query_for_status(&request->status_charge.query, &request->store_call.query,
                           &request->vars.arena, status);
    charge(request, &request->status_charge);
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
        limit_query_for_time(&request->time_charge.query, &request->store_call.query,
                             &request->vars.arena, ms);
        charge(request, &request->time_charge);
        request->call_started_ms = 0;
    }
    slots_release(&request->slots, SLOT_RUNNING);
}

bool outcome_pending(struct request *request)
{
    struct limit_query *charged = &request->status_charge.query;

    if (under_way(&request->status_charge))
        return true;
    if (request->status != 0) {
        slots_learn(&request->slots, charged, true);
        limit_query_take_readings(&request->store_call.query, charged);
        slots_release(&request->slots, SLOT_GUARD);
        charged->count = 0;
    }
    return under_way(&request->time_charge);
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
