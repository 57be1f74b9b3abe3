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
    if (!request->has_place)
        return 0;
    if (resource == RESOURCE_SPOOL)
        return request->body.written + request->answer.written;
    return resource == RESOURCE_REQUESTS ||
           (request->call != NULL &&
            strcmp(request->admission.handler->name, needy->admission.handler->name) == 0);
}

static enum loss loss_of(const struct request *request)
{
    const struct call *call = request->call;

    if (request->front == NULL || request->admission.exemption != EXEMPT_NOT)
        return LOSS_TOO_GREAT;
    switch (request->step) {
    case STEP_BUFFER:
    case STEP_QUEUE:
    case STEP_DELAY:
    case STEP_SPOOL:
        return LOSS_NOTHING;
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
    static const char *const names[] = {"max_requests", "max_spool", "the handler's processes",
                                        "the handler's keepalive connections"};
    const bool answered = request->answer_begun || request->step == STEP_FLUSH;

    request_log_fault(request, "overloaded", "it gives way, since its address has most of %s",
                      names[resource]);
    request->has_place = false;
    request->gateway->places_taken--;
    if (request->step != STEP_FLUSH)
        request_enter(request, answer_failure(request, 503));
    buffer_clear(&request->errors);
    if (answered) {
        spool_clear(&request->answer);
        request->answer_cut = true;
    }
    task_wake(&request->task);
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
        /* Only a stalled call gives its connection back; a FastCGI handler that is working works
         * on. */
        if (loss <= least && (resource != RESOURCE_CONNECTIONS || loss == LOSS_STALLED)) {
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

enum spool_result fairness_spill(const struct request *request, struct spool *spool)
{
    enum spool_result result = spool_spill(spool);

    while (result == SPOOL_FULL && fairness_make_room(request, RESOURCE_SPOOL) == FAIRNESS_SHED)
        result = spool_spill(spool);
    return result;
}
