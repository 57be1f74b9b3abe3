/* body.c: the request's body, on its way to the handler: streamed, or spooled first. */
#include "config.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "admit/match.h"
#include "base/scratch.h"
#include "gateway/request.h"

/* No limit has judged the request yet, so a slow body is not waited for. */
#define PEEK_WITHIN_MS 1000

/* nginx keeps the first request's CONTENT_LENGTH on a subrequest that has no body. */
static bool is_subrequest(const struct request *request)
{
    return request->body_read == 0 &&
           (vars_method_is(&request->vars, "GET") || vars_method_is(&request->vars, "HEAD"));
}

/* False, after a log line, if the body is not as long as it was said to be. */
static bool read_from_front(struct request *request, struct buffer *to)
{
    const size_t before = buffer_length(to);
    const int64_t announced = request->body_length;

    request->body_ended = request->front->read_body(request->front, to) == BODY_ENDED;
    request->body_read += (int64_t)(buffer_length(to) - before);
    if (announced == LENGTH_UNKNOWN || request->body_read == announced || request->front == NULL ||
        (request->body_read < announced && (!request->body_ended || is_subrequest(request))))
        return true;
    request_log_fault(request, "bad_request", "the body is %s than its CONTENT_LENGTH of %" PRId64,
                      request->body_read < announced ? "shorter" : "longer", announced);
    return false;
}

static enum step refuse_as_too_large(struct request *request)
{
    request_log_fault(request, "body_too_large", "the body does not fit in max_spool");
    return answer_failure(request, 413);
}

static enum step refuse_to_spool(struct request *request, enum spool_result result)
{
    if (result == SPOOL_FULL)
        request_log_fault(request, "overloaded", "other requests have filled max_spool");
    else
        request_log_fault(request, "spool_error", "cannot spool the body in %s: %s",
                          scratch_folder(), strerror(errno));
    return answer_failure(request, 503);
}

static void give_length(struct request *request)
{
    struct vars *vars = &request->vars;

    if (request->body_length == LENGTH_UNKNOWN &&
        (request->body_read > 0 || vars_announce_body(vars))) {
        vars_set(vars, "CONTENT_LENGTH",
                 arena_printf(&vars->arena, "%" PRId64, request->body_read));
        vars_remove(vars, "HTTP_TRANSFER_ENCODING");
    }
}

/* Reads the whole body into the spool, and then goes on to `next`. */
static enum step spool_body(struct request *request, enum step next)
{
    const int64_t before = request->body_read;
    struct spool *spool = &request->body;

    if (request->front == NULL)
        return STEP_FLUSH;

    if (request->body_length > spool->budget->size)
        return refuse_as_too_large(request);
    if (!read_from_front(request, &spool->tail))
        return answer_failure(request, 400);
    if (request->front == NULL)
        return STEP_FLUSH;

    if (request->body_read > spool->budget->size)
        return refuse_as_too_large(request);
    const enum spool_result result = fairness_spill(request, spool);
    if (result != SPOOL_OK)
        return refuse_to_spool(request, result);
    if (request->body_ended) {
        give_length(request);
        return next;
    }
    if (request->front_blocks)
        task_wake(&request->task);
    if (!request_timed_out(request, request->admission.handler->timeout_ms,
                           request->body_read > before))
        return STEP_WAIT;
    return body_timed_out(request);
}

enum step step_peek(struct request *request)
{
    struct buffer *body = &request->body.tail;

    if (request->front != NULL && !read_from_front(request, body))
        return answer_failure(request, 400);
    if (request->front == NULL)
        return STEP_FLUSH;
    if (request->body_read == request->body_length) {

        match_give_body(&request->admission.facts, buffer_bytes(body));
        return STEP_PLAN;
    }
    if (request->front_blocks)
        task_wake(&request->task);
    return request->body_ended || request_timed_out(request, PEEK_WITHIN_MS, false) ? STEP_PLAN
                                                                                    : STEP_WAIT;
}

enum step step_buffer(struct request *request)
{
    return spool_body(request, STEP_SHIELD);
}

enum step step_spool(struct request *request)
{
    return spool_body(request, STEP_CALL);
}

enum step body_timed_out(struct request *request)
{
    request_log_fault(request, "body_timeout", "the client stopped sending its body");
    return answer_failure(request, 408);
}

void body_discard(struct request *request)
{
    if (!request->body_ended && !request->front_blocks)
        request->body_ended =
            request->front->read_body(request->front, &request->body.tail) == BODY_ENDED;
    spool_clear(&request->body);
}

enum step body_forward(struct request *request)
{
    struct call *call = request->call;

    if (call->body_ended || buffer_full(&call->body))
        return STEP_RELAY;
    if (!spool_empty(&request->body)) {
        struct buffer *next = spool_next(&request->body);
        if (next == NULL)
            return refuse_to_spool(request, SPOOL_ERROR);
        if (!buffer_move_all(next, &call->body))
            return refuse_to_spool(request, SPOOL_ERROR);
    } else if (!request->body_ended && !read_from_front(request, &call->body)) {
        return answer_failure(request, 400);
    }
    call->body_ended = request->body_ended && spool_empty(&request->body);
    return STEP_RELAY;
}
