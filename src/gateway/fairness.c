/* fairness.c: keeps one address from shutting the others out of what all requests share.
 *
 * An address may use all of a resource while nobody else wants it. When another finds it exhausted,
 * and that address has more than half, one of its requests is shed: the one that loses least. This
 * keeps no state, so it costs nothing until something runs out. */
#include "config.h"

#include <string.h>

#include "gateway/majority.h"
#include "gateway/request.h"

/* Only the oldest requests are looked at, so that a refusal stays cheap under any max_requests. */
#define SAMPLE_MAX 2048
#define LOOK_AGAIN_MS 200

/* What shedding a request would destroy. */
enum loss { LOSS_NOTHING, LOSS_STALLED, LOSS_REPEATABLE, LOSS_TOO_GREAT };

uint64_t fairness_client(const struct facts *facts)
{
    uint64_t client = 0;

    if (facts->has_address)
        memcpy(&client, facts->address.bytes + (addr_is_v4(&facts->address) ? sizeof client : 0),
               sizeof client);
    return client;
}

static int64_t share_of(const struct request *request, enum resource resource,
                        const struct request *needy)
{
    const struct call *call = request->call;

    if (!request->has_place)
        return 0;
    switch (resource) {
    case RESOURCE_REQUESTS:
        return 1;
    case RESOURCE_SPOOL:
        return request->body.written + request->answer.written;
    case RESOURCE_SLOTS:
        if (needy->step == STEP_SHIELD)
            return request->shield != NULL && request->shield->live == needy->shield->live &&
                   request->shield->ticket.state == TICKET_RUNNING;
        return slots_hold_with(&request->slots, needy->slots.blocker);
    case RESOURCE_PROCESSES:
        /* The needy address's own waiters count, so that it gets no more than its share. */
        return (call != NULL ||
                (request->step == STEP_PROCESS && request->client == needy->client)) &&
               request_same_handler(request, needy);
    default:
        return call != NULL && (!call->queued || resource == RESOURCE_CONNECTION_QUEUE) &&
               request_same_handler(request, needy);
    }
}

static enum loss loss_of(const struct request *request)
{
    const struct call *call = request->call;

    if (request->front == NULL || request->admission.exemption != EXEMPT_NOT)
        return LOSS_TOO_GREAT;
    switch (request->step) {
    case STEP_PEEK:
    case STEP_BUFFER:
    case STEP_QUEUE:
    case STEP_DELAY:
    case STEP_SPOOL:
    case STEP_PROCESS:
        return LOSS_NOTHING;
    case STEP_SHIELD:
        /* Until it is in the queue, the store may be writing a login into it. */
        return request->shield != NULL && request->shield->ticket.state == TICKET_WAITING
                   ? LOSS_NOTHING
                   : LOSS_TOO_GREAT;
    case STEP_FLUSH:
        return spool_empty(&request->answer) && buffer_empty(&request->errors) ? LOSS_TOO_GREAT
                                                                               : LOSS_STALLED;
    case STEP_RELAY:
        if (call->queued)
            return LOSS_NOTHING;
        if (!request->body_ended || !spool_empty(&request->answer) || buffer_full(&call->err))
            return LOSS_STALLED;
        return vars_method_is(&request->vars, "GET") || vars_method_is(&request->vars, "HEAD")
                   ? LOSS_REPEATABLE
                   : LOSS_TOO_GREAT;
    default:
        return LOSS_TOO_GREAT;
    }
}

static void shed(struct request *request, enum resource resource)
{
    static const char *const names[] = {
        [RESOURCE_REQUESTS] = "max_requests",
        [RESOURCE_SPOOL] = "max_spool",
        [RESOURCE_PROCESSES] = "the handler's processes",
        [RESOURCE_CONNECTIONS] = "the handler's keepalive connections",
        [RESOURCE_CONNECTION_QUEUE] = "the handler's keepalive connections",
        [RESOURCE_SLOTS] = "the slots",
    };
    const bool answered = request->answer_begun || request->step == STEP_FLUSH;

    request_log_fault(request, "overloaded", "it gives way, since its address has most of %s",
                      names[resource]);
    request->has_place = false;
    request->gateway->places_taken--;
    if (request->step != STEP_FLUSH)
        request_enter(request, answer_failure(request, 503));
    if (resource == RESOURCE_SLOTS) {
        slots_release(&request->slots, SLOT_SHARED);
        shield_release(request, false);
    }
    buffer_clear(&request->errors);
    if (answered) {
        spool_clear(&request->answer);
        request->answer_cut = true;
    }
    task_wake(&request->task);
}

static bool frees_any(const struct request *request, enum loss loss, enum resource resource)
{
    if (resource == RESOURCE_SLOTS)
        return loss == LOSS_STALLED && buffer_full(&request->answer.tail);
    /* Only a stalled call gives its connection back; a FastCGI handler that is working works on. */
    return loss == LOSS_STALLED ||
           (resource != RESOURCE_CONNECTIONS && resource != RESOURCE_CONNECTION_QUEUE);
}

enum fairness fairness_make_room(const struct request *needy, enum resource resource)
{
    const struct list *all = &needy->gateway->requests;
    struct majority majority = {0, 0, 0};
    struct request *victim = NULL;
    enum loss least = LOSS_REPEATABLE;
    int64_t share = 0;
    struct list *end = all->next;

    for (size_t seen = 0; end != all && seen < SAMPLE_MAX; end = end->next, seen++) {
        const struct request *request = CONTAINER_OF(end, struct request, in_gateway);
        majority_vote(&majority, request->client, share_of(request, resource, needy));
    }
    for (struct list *at = all->next; majority.candidate != needy->client && at != end;
         at = at->next) {
        struct request *request = CONTAINER_OF(at, struct request, in_gateway);
        const int64_t part =
            request->client == majority.candidate ? share_of(request, resource, needy) : 0;
        const enum loss loss = part > 0 ? loss_of(request) : LOSS_TOO_GREAT;
        share += part;
        if (loss <= least && frees_any(request, loss, resource)) {
            victim = request;
            least = loss;
        }
    }
    if (share < 2 || 2 * share <= majority.total)
        return FAIRNESS_NO_HOG;
    if (victim == NULL)
        return FAIRNESS_HOG_STAYS;
    shed(victim, resource);
    return FAIRNESS_SHED;
}

/* Each look takes a pass over all requests, so they grow rarer as the wait goes on. */
int64_t fairness_next_look_ms(int64_t since_ms, int64_t now_ms)
{
    return now_ms + max64(LOOK_AGAIN_MS, (now_ms - since_ms) / 2);
}

bool fairness_free_slot(const struct request *needy)
{
    return spool_budget_spent(&needy->gateway->spool_budget) &&
           fairness_make_room(needy, RESOURCE_SLOTS) == FAIRNESS_SHED;
}

enum spool_result fairness_spill(const struct request *request, struct spool *spool)
{
    enum spool_result result = spool_spill(spool);

    while (result == SPOOL_FULL && fairness_make_room(request, RESOURCE_SPOOL) == FAIRNESS_SHED)
        result = spool_spill(spool);
    return result;
}
