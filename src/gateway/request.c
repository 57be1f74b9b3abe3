/* request.c: the life of a request. It owns its memory, files, timers and call, and one function
 * releases them however far it got. */
#include "config.h"

#include "gateway/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/recycle.h"

static enum step (*const steps[])(struct request *) = {
    [STEP_KEYS] = step_keys,       [STEP_ARRIVE] = step_arrive,
    [STEP_PLAN] = step_plan,       [STEP_BUFFER] = step_buffer,
    [STEP_SLOTS] = step_slots,     [STEP_QUEUE] = step_queue,
    [STEP_SHIELD] = step_shield,   [STEP_ASK] = step_ask,
    [STEP_VERDICT] = step_verdict, [STEP_DELAY] = step_delay,
    [STEP_RECHECK] = step_recheck, [STEP_PROCESS] = step_process,
    [STEP_SERVE] = step_serve,     [STEP_QUOTA] = step_quota,
    [STEP_SPOOL] = step_spool,     [STEP_CALL] = step_call,
    [STEP_RELAY] = step_relay,     [STEP_DRAIN] = step_drain,
    [STEP_OVERRUN] = step_overrun, [STEP_FLUSH] = step_flush,
    [STEP_PEEK] = step_peek,       [STEP_PASS] = step_pass,
    [STEP_REPORT] = step_report,   [STEP_STAFF_PAGE] = step_staff_page,
};

void request_enter(struct request *request, enum step step)
{
    request->gateway->awaiting_process += (step == STEP_PROCESS) - (request->step == STEP_PROCESS);
    waiters_leave(&request->waiter);
    request->step = step;
    request->deadline_ms = 0;
    if (step == STEP_FLUSH)
        outcome_note_end(request);
}

static void run(void *context)
{
    struct request *request = context;

    while (request->step != STEP_DONE) {
        const enum step next = steps[request->step](request);
        if (next == STEP_WAIT)
            return;
        request_enter(request, next);
    }
    request_free(request);
}

struct request *request_start(struct gateway *gateway, struct front *front, struct vars *vars)
{
    struct request *request = recycle_take(sizeof *request);

    if (request == NULL)
        return NULL;
    memset(request, 0, offsetof(struct request, store_call.operation));
    request->gateway = gateway;
    request->conf = conf_hold(gateway->conf);
    request->front = front;
    request->front_blocks = front->blocks;
    request->admission.question = front->question;
    request->vars_too_large = vars == NULL;
    if (vars != NULL) {
        request->vars = *vars;
        vars->arena = (struct arena){.blocks = NULL};
    }
    list_append(&gateway->requests, &request->in_gateway);
    store_note_load(gateway->store, ++gateway->request_count);
    task_init(&request->task, gateway->loop, run, request);

    request->body.budget = request->answer.budget = &gateway->spool_budget;
    task_wake(&request->task);
    return request;
}

void request_wake(struct request *request)
{
    task_wake(&request->task);
}

void request_abandon(struct request *request)
{
    request->front = NULL;
    task_wake(&request->task);
}

void request_free(struct request *request)
{
    call_free(request->call);
    waiters_leave(&request->waiter);
    slots_release(&request->slots, SLOT_ANY);
    key_wait_cancel(&request->key_wait);
    shield_call_free(request);
    task_cancel(&request->task);
    spool_clear(&request->body);
    spool_clear(&request->answer);
    buffer_clear(&request->errors);
    arena_free(&request->vars.arena);
    conf_release(request->conf);
    list_remove(&request->in_gateway);
    request->gateway->request_count--;
    request->gateway->places_taken -= request->has_place;
    recycle_give(request, sizeof *request);
}

bool request_same_handler(const struct request *a, const struct request *b)
{
    return a->admission.handler == b->admission.handler ||
           strcmp(a->admission.handler->name, b->admission.handler->name) == 0;
}

int64_t request_call_ends_ms(const struct request *request)
{
    if (request->call == NULL || request->step == STEP_OVERRUN ||
        request->admission.handler->max_time_ms == 0)
        return INT64_MAX;
    return request->call_started_ms + request->admission.handler->max_time_ms;
}

bool request_may_wait(struct request *request)
{
    return waiters_join(&request->gateway->waiters, &request->waiter,
                        request->admission.question.workers, request->client, &request->task);
}

bool request_timed_out(struct request *request, int64_t ms, bool progress)
{
    const int64_t now_ms = clock_steady_ms();

    if (progress || request->deadline_ms == 0)
        request->deadline_ms = now_ms + ms;
    if (now_ms >= request->deadline_ms)
        return true;
    int64_t wake_ms = min64(request->deadline_ms, request_call_ends_ms(request));
    if (request->call != NULL && request->call->pump_at_ms != 0)
        wake_ms = min64(wake_ms, request->call->pump_at_ms);
    task_wake_at(&request->task, wake_ms);
    return false;
}
