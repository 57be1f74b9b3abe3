/* answer.c: queues the gateway's own answers, which pages/ writes. */
#include "config.h"

#include "admit/prospect.h"
#include "base/clock.h"
#include "gateway/request.h"
#include "pages/builtin.h"
#include "pages/reply.h"

static enum step check_written(struct request *request, bool written)
{
    if (!written) {
        request_log_fault(request, "overloaded", "out of memory");
        spool_clear(&request->answer);
        request->answer_cut = true;
    }
    return STEP_FLUSH;
}

static enum step answer_page(struct request *request)
{
    struct admission *admission = &request->admission;
    struct buffer body = {0};
    const char *headers = NULL;

    if (admit_is_staff_page(admission)) {
        const struct gauges gauges = gateway_gauges(request->gateway);
        const struct bans_now bans = {store_watch(request->gateway->store), &request->peek->query};
        headers = staff_page_write(admission, &request->gateway->stats, &gauges, &bans, &body);
    } else {
        headers = quota_page_write(&admission->facts, &request->peek->query, &body);
    }
    const bool written =
        headers != NULL && reply_page(admission, headers, &body, &request->answer.tail);
    buffer_clear(&body);
    return check_written(request, written);
}

enum step answer_decision(struct request *request)
{
    struct admission *admission = &request->admission;
    struct gateway *gateway = request->gateway;

    if (admission->decision.kind == DECISION_STAFF_PAGE)
        return STEP_STAFF_PAGE;
    request_log_decision(request, &admission->decision);
    if (request->conf->usage)
        metering_note_decision(request);
    if (admission->admitted)
        stats_note_failure(&gateway->stats, admission, admission->decision.status);
    else
        stats_note_decision(&gateway->stats, admission);
    return check_written(request,
                         reply_decision(admission, &gateway->challenges, &request->answer.tail));
}

enum step answer_failure(struct request *request, int status)
{
    const bool called = request->call != NULL && request->call->state != CALL_BUSY;
    const enum step next = outcome_end_call(request);

    outcome_note_status(request, status);
    request->answer_cut = request->answer_begun;
    if (!request->answer_begun) {
        admit_refuse(&request->admission, DECISION_ERROR, status, NULL);
        request->admission.decision.handler_was_called = called;
        answer_decision(request);
    }
    return next;
}

/* The status page first asks the store which bans still hold. */
enum step step_staff_page(struct request *request)
{
    struct admission *admission = &request->admission;
    struct store_call *peek = request->peek;

    if (peek == NULL) {
        if ((peek = request->peek = arena_alloc(&request->vars.arena, sizeof *peek)) == NULL)
            return check_written(request, false);
        if (admission->handler->builtin == BUILTIN_STATUS)
            recent_bans_query(&request->gateway->stats.recent_bans, &admission->facts,
                              clock_steady_ms(), &peek->query);
        if (request->vars.arena.failed)
            return check_written(request, false);
        if (peek->query.count > 0)
            store_ask(request->gateway->store, peek, &request->task);
    }
    return peek->query.count > 0 && peek->query.verdict == VERDICT_PENDING ? STEP_WAIT
                                                                           : answer_page(request);
}

/* Looking spends nothing, and starts no ban. */
enum step step_quota(struct request *request)
{
    struct admission *admission = &request->admission;

    if (request->peek == NULL) {
        request->peek = arena_alloc(&request->vars.arena, sizeof *request->peek);
        if (request->peek != NULL && admission->exemption == EXEMPT_NOT)
            prospect_query(&admission->facts, &request->peek->query);
        if (request->peek == NULL || request->vars.arena.failed) {
            admit_refuse(admission, DECISION_OVERLOADED, 503, "out of memory");
            return answer_decision(request);
        }
        if (request->peek->query.count == 0)
            return answer_page(request);
        store_ask(request->gateway->store, request->peek, &request->task);
    }
    if (request->peek->query.verdict == VERDICT_PENDING)
        return STEP_WAIT;
    const enum decider decider = request->peek->query.decided_by;
    /* The fallback would show a month's quota as untouched. */
    if (decider != DECIDER_FALLBACK && decider != DECIDER_NONE && decider != DECIDER_REMEMBERED)
        return answer_page(request);
    admit_refuse(admission, DECISION_ERROR, 503, "quotas cannot be read just now");
    return answer_decision(request);
}
