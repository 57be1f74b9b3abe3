/* shield.c: takes a request through its shield. That comes before the limits, so that a refusal
 * spends no rate and costs no call to the store. A request that then waits for a limit gives its
 * slot back, and comes here again. */
#include "config.h"

#include "gateway/shield.h"

#include "base/clock.h"
#include "gateway/request.h"

void shield_wake_waiter(struct ticket *ticket)
{
    task_wake(&CONTAINER_OF(ticket, struct shield_call, ticket)->request->task);
}

bool shield_must_ask(const struct request *request)
{
    const struct shield_call *call = request->shield;

    return call != NULL && call->ticket.state == TICKET_UNUSED;
}

void shield_release(struct request *request, bool ran)
{
    struct shield_call *call = request->shield;

    if (call == NULL || call->ticket.state == TICKET_UNUSED || call->ticket.state == TICKET_REFUSED)
        return;
    call->ticket.idle_us = request->page_run.waited_ms * 1000;
    shield_leave(&call->live->shield, &call->ticket, ran, clock_steady_us());
}

void shield_call_free(struct request *request)
{
    if (request->shield == NULL)
        return;
    shield_release(request, false);
    live_shield_release(request->shield->live);
}

/* NULL if there is no such shield any more, or no memory; the request then goes on without. */
static struct shield_call *begin_call(struct request *request)
{
    struct admission *admission = &request->admission;
    const struct shields *shields = request->gateway->shields;
    struct live_shield *live = shields_find(shields, admission->shield);
    struct shield_call *call =
        live != NULL ? arena_alloc(&request->vars.arena, sizeof *call) : NULL;

    if (call != NULL) {
        call->request = request;
        call->live = live;
        live->holders++;
        visit_read(&call->visit, &admission->facts, &shields->keys);
    }
    return call;
}

/* A waiter holds one of Apache's workers, so the overloaded shields share what the limits leave. */
static int64_t waiters_max_for(const struct shield_call *call)
{
    const struct gateway *gateway = call->request->gateway;
    const int workers = call->request->admission.question.workers;
    int64_t sharing = 1;

    if (workers == 0)
        return INT64_MAX;
    for (size_t i = 0; i < gateway->shields->count; i++) {
        const struct shield *other = gateway->shields->rows[i].shield;
        sharing += other != &call->live->shield && other->overloaded && !other->watch;
    }
    return max64(1, waiters_room(&gateway->waiters, workers) / sharing);
}

static void arrive(struct shield_call *call)
{
    const struct admission *admission = &call->request->admission;
    struct shield *shield = &call->live->shield;
    const int64_t now_us = clock_steady_us();

    shield->waiters_max = waiters_max_for(call);
    call->ticket = visit_ticket(&call->visit, admission, now_us);
    call->ticket.cls = classes_find(
        &shield->classes, &call->visit.address, true,
        call->visit.has_cookie && now_us - call->ticket.born_us < SHIELD_REPEAT_US, now_us);
    shield_arrive(shield, &call->ticket, now_us);
}

/* Returns whether it still waits. */
static bool await_slot(struct shield_call *call)
{
    const struct ticket *ticket = &call->ticket;
    const int64_t now_us = clock_steady_us();

    if (now_us >= ticket->deadline_us)
        shield_tick(&call->live->shield, now_us);
    if (ticket->state == TICKET_WAITING)
        task_wake_at(&call->request->task,
                     min64(divide_up(ticket->deadline_us, 1000),
                           fairness_next_look_ms(ticket->arrived_us / 1000, now_us / 1000)));
    return ticket->state == TICKET_WAITING;
}

static enum step refuse(struct shield_call *call)
{
    struct request *request = call->request;
    struct shields *shields = request->gateway->shields;

    shields->cookies_made++;
    visit_refuse(&call->visit, &request->admission, &call->ticket, &shields->keys.current,
                 siphash(shields->seed, &shields->cookies_made, sizeof shields->cookies_made));
    return answer_decision(request);
}

bool shield_takes_button(struct request *request)
{
    struct admission *admission = &request->admission;
    const struct shield_keys *keys = &request->gateway->shields->keys;
    struct visit *visit =
        visit_is_button(admission) ? arena_alloc(&request->vars.arena, sizeof *visit) : NULL;

    if (visit == NULL)
        return false;
    /* All shields share the cookie, so any of them may confirm it. */
    admission->shield = visit_shield(&admission->facts);
    if (admission->shield == NULL)
        admission->shield = request->conf->shields;
    visit_read(visit, &admission->facts, keys);
    visit_confirm(visit, admission, &keys->current);
    return true;
}

enum step step_shield(struct request *request)
{
    struct admission *admission = &request->admission;
    struct shields *shields = request->gateway->shields;
    const enum step next = admission->admitted ? STEP_SERVE : STEP_SLOTS;
    struct shield_call *call = request->shield;

    if (call == NULL &&
        (admission->shield == NULL || (call = request->shield = begin_call(request)) == NULL))
        return next;
    if (call->ticket.state == TICKET_UNUSED && !shield_find_login(shields, call))
        return STEP_WAIT;
    if (request->front == NULL)
        return STEP_FLUSH;
    if (call->ticket.state == TICKET_UNUSED)
        arrive(call);
    if (call->ticket.state != TICKET_RUNNING)
        fairness_free_slot(request);
    if (call->ticket.state == TICKET_WAITING && await_slot(call))
        return STEP_WAIT;
    return call->ticket.state == TICKET_REFUSED ? refuse(call) : next;
}
