/* relay.c: runs the handler, and passes its answer on byte for byte, with our headers added. */
#include "config.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "base/units.h"
#include "gateway/request.h"
#include "pages/identity.h"
#include "pages/rate_headers.h"

#define PROCESS_WAIT_MS (5 * SECOND_MS)
#define PROCESS_CHECK_MS 5
/* How long a call waits for a kept connection before it asks whether one client has most of them.
 */
#define LEASE_PATIENCE_MS 200

/* How many requests wait for a process of this one's handler. */
static int64_t count_awaiting(const struct request *request)
{
    int64_t count = 0;

    LIST_EACH (at, &request->gateway->requests) {
        const struct request *other = CONTAINER_OF(at, struct request, in_gateway);
        count += other->step == STEP_PROCESS && request_same_handler(other, request);
    }
    return count;
}

static enum step start_call(struct request *request)
{
    if (request->conf->usage)
        metering_note_run(request);
    request->call_started_ms = clock_steady_ms();
    request->call =
        call_start(request->gateway->handlers, request->conf, request->admission.handler,
                   &request->vars, request->admission.facts.paths.served, &request->task);
    if (request->call != NULL)
        return STEP_RELAY;
    request_log_fault(request, "overloaded", "out of memory");
    return answer_failure(request, 503);
}

/* A process that a greedy client has had to give up is kept for the request that waits for it. */
enum step step_call(struct request *request)
{
    const struct gateway *gateway = request->gateway;
    const int64_t room = handlers_room(gateway->handlers, request->admission.handler);

    if (room > gateway->awaiting_process || (room > 0 && room > count_awaiting(request)))
        return start_call(request);
    if (fairness_make_room(request, RESOURCE_PROCESSES) != FAIRNESS_NO_HOG)
        return STEP_PROCESS;
    if (room <= 0)
        return start_call(request);
    request_log_fault(request, "overloaded", "all of its processes are in use or promised");
    return answer_failure(request, 503);
}

enum step step_process(struct request *request)
{
    if (request->front == NULL)
        return STEP_FLUSH;
    if (handlers_room(request->gateway->handlers, request->admission.handler) > 0 ||
        request_timed_out(request, PROCESS_WAIT_MS, false))
        return start_call(request);
    task_wake_at(&request->task, clock_steady_ms() + PROCESS_CHECK_MS);
    return STEP_WAIT;
}

/* mod_cgi would do the first two for a CGI program; a server that speaks FastCGI does not. */
static bool pass_head(struct request *request, const char *text)
{
    const struct head *head = &request->head;
    struct buffer *to = &request->answer.tail;
    const bool cgi = request->admission.handler->kind != HANDLER_FASTCGI;
    const size_t replaced = cgi ? head->http_version : 0;
    bool added = replaced == 0 || buffer_printf(to, "Status:");

    added = added && buffer_add(to, text + replaced, head->length - replaced);
    if (cgi && head->has_location && head->status == 0)
        added = added && buffer_printf(to, "Status: 302 Found%s", head->newline);
    if (!rate_headers_in(&request->admission, head, text))
        added = added && rate_headers_add(&request->admission, to, head->newline);
    added = added && identity_add_headers(&request->admission, to, head->newline);
    buffer_drain(&request->call->out, head->length);
    request->answer_begun = true;
    return added;
}

static void note_cookies(struct request *request, struct span head)
{
    struct span field;

    while (head_next_field(&head, "Set-Cookie", &field)) {
        admit_note_set_cookie(&request->admission, field);
        shield_note_set_cookie(request, field);
    }
}

/* Reads the head as far as it has come, and charges for its status. */
static enum parse read_head(struct request *request, const char **text, const char **problem)
{
    const struct head *head = &request->head;
    const size_t length = min_size(buffer_length(&request->call->out), HEAD_MAX_SIZE);

    if (length == 0)
        return PARSE_MORE;
    *text = buffer_bytes(&request->call->out).text;
    const enum parse found = head_parse(&request->head, (struct span){*text, length}, problem);
    if (found == PARSE_DONE && request->conf->has_login_cookies)
        note_cookies(request, (struct span){*text, head->length});
    const int status = head->status ? head->status : head->has_location ? 302 : 200;
    if (found == PARSE_DONE && request->status == 0)
        stats_note_response(&request->gateway->stats, &request->admission, status);
    if (found == PARSE_DONE)
        outcome_note_status(request, status);
    else if (found == PARSE_BAD)
        outcome_note_status(request, 502);
    return found;
}

/* Returns NULL, or what is wrong with the handler's answer. The head waits for its charge, so that
 * the client's next request, and our headers, see that. */
static const char *take_head(struct request *request)
{
    const char *text = NULL;
    const char *problem = NULL;
    const enum parse found =
        request->answer_begun ? PARSE_MORE : read_head(request, &text, &problem);

    if (found == PARSE_DONE && !outcome_pending(request))
        return pass_head(request, text) ? NULL : strerror(ENOMEM);
    return found == PARSE_BAD ? problem : NULL;
}

/* Gives the front what it has room for. False if the spool cannot be read. */
static bool write_to_front(struct request *request, struct buffer *errors, bool answer_too)
{
    if (!buffer_empty(errors))
        request->front->write_answer(request->front, CHANNEL_ERRORS, errors);
    if (!answer_too || request->front == NULL || spool_empty(&request->answer))
        return true;
    struct buffer *next = spool_next(&request->answer);
    if (next == NULL) {
        request_log_fault(request, "spool_error", "cannot read the answer back from %s: %s",
                          scratch_folder(), strerror(errno));
        spool_clear(&request->answer);
        request->answer_cut = true;
        return false;
    }
    request->front->write_answer(request->front, CHANNEL_ANSWER, next);
    if (buffer_empty(next) && !spool_empty(&request->answer))
        task_wake(&request->task);
    return true;
}

/* A peer that is still sending the body may not read until it is done, and nginx stops sending as
 * soon as an answer begins. Either would stall a handler that answers as it reads; so until the
 * body is in, the answer may go to the spool. So may one that would hold a slot, but as that can
 * stream instead, it takes no room from others. */
static bool pass_answer(struct request *request)
{
    struct spool *answer = &request->answer;
    const bool uploading = !request->body_ended && request->body_read < request->body_length;
    const enum spool_result spilled = uploading ? fairness_spill(request, answer)
                                      : outcome_must_buffer(request) ? spool_spill(answer)
                                                                     : SPOOL_OK;
    const bool hold = uploading && spilled == SPOOL_OK && vars_from_nginx(&request->vars);

    if (spilled == SPOOL_ERROR && !request->spool_failed)
        request_log_fault(request, "spool_error",
                          "cannot spool the answer in %s: %s; the handler waits for the client",
                          scratch_folder(), strerror(errno));
    request->spool_failed |= spilled == SPOOL_ERROR;
    if (request->answer_begun && !buffer_full(&answer->tail) &&
        !buffer_move_all(&request->call->out, &answer->tail)) {
        request_log_fault(request, "overloaded", "out of memory");
        return false;
    }
    return write_to_front(request, &request->call->err, !hold);
}

static enum step conclude(struct request *request)
{
    const struct call *call = request->call;

    if (call->state == CALL_DONE && request->answer_begun) {
        if (*call->cause != '\0')
            request_log_fault(request, "handler_error", "%s", call->cause);
        return outcome_end_call(request);
    }
    if (call->state == CALL_DONE) {
        request_log_fault(request, "handler_error", "it ended %s%s%s",
                          buffer_empty(&call->out) ? "without an answer"
                                                   : "before the blank line after its headers",
                          *call->cause ? "; " : "", call->cause);
        return answer_failure(request, 502);
    }
    request_log_fault(request,
                      call->state == CALL_BUSY        ? "overloaded"
                      : call->state == CALL_NO_SCRIPT ? "no_script"
                                                      : "handler_error",
                      "%s%s", call->cause, request->answer_begun ? "; the answer is cut off" : "");
    return answer_failure(request, call->state == CALL_BUSY        ? 503
                                   : call->state == CALL_NO_SCRIPT ? 404
                                                                   : 502);
}

/* For a call that waits for a kept connection. */
static void overtake_greedy(struct request *request)
{
    const int64_t now_ms = clock_steady_ms();

    if (now_ms >= request->call_started_ms + LEASE_PATIENCE_MS &&
        (fairness_make_room(request, RESOURCE_CONNECTIONS) == FAIRNESS_SHED ||
         fairness_make_room(request, RESOURCE_CONNECTION_QUEUE) != FAIRNESS_NO_HOG))
        call_hurry(request->call);
    task_wake_at(&request->task, min64(min64(request->deadline_ms, request_call_ends_ms(request)),
                                       fairness_next_look_ms(request->call_started_ms, now_ms)));
}

/* While the handler is `held_back` by a slow client, the deadline is the front's. */
static enum step await_handler(struct request *request, bool held_back)
{
    const struct call *call = request->call;
    const bool progress = call->moved != request->moved || held_back;
    char timeout[UNITS_TEXT_SIZE];

    if (clock_steady_ms() >= request_call_ends_ms(request)) {
        request_log_fault(request, "handler_timeout", "it has run for its max_time of %s",
                          units_format_duration(request->admission.handler->max_time_ms, timeout));
        return answer_failure(request, 504);
    }
    request->moved = call->moved;
    if (!request_timed_out(request, request->admission.handler->timeout_ms, progress)) {
        if (call->queued)
            overtake_greedy(request);
        return STEP_WAIT;
    }
    const char *why = call->waiting_for;
    if (why == NULL && !call->body_ended && buffer_empty(&call->body))
        return body_timed_out(request);
    request_log_fault(request, "handler_timeout", "no byte either way within the timeout of %s%s%s",
                      units_format_duration(request->admission.handler->timeout_ms, timeout),
                      why ? "; " : "", why ? why : "");
    return answer_failure(request, 504);
}

enum step step_relay(struct request *request)
{
    struct call *call = request->call;

    if (request->front == NULL) {
        call_abandon(call);
        return STEP_DRAIN;
    }
    const enum step next = body_forward(request);
    if (next != STEP_RELAY)
        return next;
    const bool body_was_waiting = buffer_full(&call->body) || !spool_empty(&request->body);
    call_pump(call);

    const char *problem = take_head(request);
    if (problem != NULL) {
        request_log_fault(request, "handler_error", "%s", problem);
        return answer_failure(request, 502);
    }
    if (outcome_pending(request))
        return STEP_WAIT;
    if (call->state != CALL_RUNNING)
        return conclude(request);
    const bool output_was_full = buffer_full(&call->out) || buffer_full(&call->err);
    if (!pass_answer(request))
        return answer_failure(request, 503);

    /* Where this run has made room, go round again: no event would say so. */
    if ((body_was_waiting && !buffer_full(&call->body)) ||
        (output_was_full && !buffer_full(&call->out) && !buffer_full(&call->err)) ||
        (request->answer_begun && !buffer_empty(&call->out) && !buffer_full(&request->answer.tail)))
        task_wake(&request->task);
    return await_handler(request, output_was_full);
}

/* Lets a call that nobody listens to run on. */
static void pump_unheard(struct request *request)
{
    struct call *call = request->call;

    if (!call->body_ended || request->step == STEP_OVERRUN)
        buffer_clear(&call->body);
    call_pump(call);
    if (buffer_full(&call->out) || buffer_full(&call->err))
        task_wake(&request->task);
    buffer_clear(&call->err);
}

enum step step_drain(struct request *request)
{
    struct call *call = request->call;
    const char *text = NULL;
    const char *problem = NULL;

    spool_clear(&request->answer);
    pump_unheard(request);
    /* Hanging up must not make a wrong guess free. */
    if (request->status != 0 || read_head(request, &text, &problem) != PARSE_MORE)
        buffer_clear(&call->out);
    outcome_pending(request);
    if (call->state == CALL_RUNNING && clock_steady_ms() < request_call_ends_ms(request) &&
        !request_timed_out(request, request->admission.handler->timeout_ms, false))
        return STEP_WAIT;
    return outcome_end_call(request);
}

/* Sends what is left of the answer, and ends it once the charges are made. Returns whether it has.
 */
static bool deliver(struct request *request)
{
    const bool pending = outcome_pending(request);

    if (request->front != NULL)
        write_to_front(request, &request->errors, true);
    if (request->front != NULL &&
        !(spool_empty(&request->answer) && buffer_empty(&request->errors))) {
        body_discard(request);
        return false;
    }
    if (request->front != NULL && !pending) {
        request->front->finish(request->front, !request->answer_cut);
        request->front = NULL;
    }
    return !pending;
}

enum step step_overrun(struct request *request)
{
    deliver(request);
    pump_unheard(request);
    buffer_clear(&request->call->out);
    return request->call->state == CALL_RUNNING &&
                   !request_timed_out(request, request->admission.handler->timeout_ms, false)
               ? STEP_WAIT
               : STEP_FLUSH;
}

enum step step_flush(struct request *request)
{
    return deliver(request) ? STEP_DONE : STEP_WAIT;
}
