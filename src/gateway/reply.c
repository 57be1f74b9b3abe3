#include "config.h"

#include "gateway/reply.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "gateway/cors.h"
#include "gateway/rate_headers.h"
#include "gateway/refusal_page.h"
#include "gateway/second_try.h"
#include "proto/accept.h"

struct reply {
    int status;
    const char *detail; /* needs no escaping in JSON */
    const struct counter *over;
    int64_t retry_after_s;
};

static const struct status {
    int code;
    const char *reason, *error, *detail;
} statuses[] = {
    {400, "Bad Request", "bad_request", "the body is not as long as the request said"},
    {402, "Payment Required", NULL, NULL},
    {403, "Forbidden", "forbidden", NULL},
    {404, "Not Found", "not_found", "there is no such page"},
    {405, "Method Not Allowed", "method_not_allowed", "this page can only be read"},
    {408, "Request Timeout", "request_timeout", "the body did not arrive in time"},
    {413, "Content Too Large", "body_too_large", "the body is larger than this site accepts"},
    {429, "Too Many Requests", NULL, NULL},
    {431, "Request Header Fields Too Large", "headers_too_large", NULL},
    {502, "Bad Gateway", "bad_gateway", "the application failed to answer"},
    {503, "Service Unavailable", "unavailable", "the site cannot take this request just now"},
    {504, "Gateway Timeout", "gateway_timeout", "the application did not answer in time"},
    {0, "Refused", NULL, NULL},
};

static const struct status *status_of(int code)
{
    const struct status *status = statuses;
    while (status->code != code && status->code != 0)
        status++;
    return status;
}

static bool write_json(const struct reply *reply, struct evbuffer *body)
{
    const struct status *status = status_of(reply->status);
    bool written = evbuffer_add_printf(body,
                                       "{\"type\":\"about:blank\",\"title\":\"%s\",\"status\":%d,"
                                       "\"detail\":\"%s\",\"error\":\"%s\"",
                                       status->reason, reply->status, reply->detail,
                                       reply->over != NULL ? "rate_limited" : status->error) > 0;

    if (reply->over != NULL)
        written &= evbuffer_add_printf(body, ",\"limit\":\"%s\",\"rate\":\"%s\"",
                                       reply->over->limit->name, reply->over->rate->text) > 0;
    if (reply->retry_after_s > 0)
        written &= evbuffer_add_printf(body, ",\"retryAfter\":%" PRId64, reply->retry_after_s) > 0;
    return written && evbuffer_add_printf(body, "}\n") > 0;
}

/* Returns the body's type, or NULL if memory runs out. */
static const char *write_body(struct request *request, const struct reply *reply,
                              struct evbuffer *body, struct second_try *second_try)
{
    const enum media media = accept_choose(vars_get(&request->vars, "HTTP_ACCEPT"));

    if (media == MEDIA_JSON)
        return write_json(reply, body) ? "application/problem+json" : NULL;
    if (media == MEDIA_HTML && reply->over != NULL) {
        *second_try = second_try_plan(request, reply->retry_after_s);
        return refusal_page_write(request, reply->over, second_try->notice, body)
                   ? "text/html; charset=utf-8"
                   : NULL;
    }
    if (evbuffer_add_printf(body, "%s: %s.\n", status_of(reply->status)->reason, reply->detail) < 0)
        return NULL;
    return "text/plain; charset=utf-8";
}

static bool end_head(struct request *request, struct evbuffer *body)
{
    struct evbuffer *to = request->answer.tail;

    return evbuffer_add(to, "\r\n", 2) == 0 &&
           (vars_method_is(&request->vars, "HEAD") || evbuffer_add_buffer(to, body) == 0);
}

static bool write_reply(struct request *request, const struct reply *reply, struct evbuffer *body)
{
    struct evbuffer *to = request->answer.tail;
    struct second_try second_try = {.notice = ""};
    const char *type = write_body(request, reply, body, &second_try);

    if (type == NULL ||
        evbuffer_add_printf(to,
                            "Status: %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                            "Cache-Control: no-store\r\n",
                            reply->status, status_of(reply->status)->reason, type,
                            evbuffer_get_length(body)) < 0)
        return false;
    if (reply->status == 405 && evbuffer_add_printf(to, "Allow: GET, HEAD\r\n") < 0)
        return false;
    if (reply->retry_after_s > 0 &&
        evbuffer_add_printf(to, "Retry-After: %" PRId64 "\r\n", reply->retry_after_s) < 0)
        return false;
    return rate_headers_add(request, to, "\r\n") && cors_add_headers(request, to) &&
           second_try_add_headers(request, &second_try, to) && end_head(request, body);
}

static enum step conclude(struct request *request, struct evbuffer *body, bool written)
{
    if (!written) {
        request_log_fault(request, "overloaded", "out of memory");
        spool_clear(&request->answer);
        request->answer_cut = true;
    }
    buffer_free(body);
    return STEP_FLUSH;
}

static enum step send_reply(struct request *request, const struct reply *reply)
{
    struct evbuffer *body = evbuffer_new();

    return conclude(request, body,
                    body != NULL && reply->detail != NULL && write_reply(request, reply, body));
}

/* Scripts of other origins may read a caller's own quota, but not the pages for staff. */
static bool write_page(struct request *request, page_writer *write, struct evbuffer *body)
{
    struct evbuffer *to = request->answer.tail;
    const char *headers = write(request, body);

    return headers != NULL &&
           evbuffer_add_printf(to,
                               "Status: 200 OK\r\n%sContent-Length: %zu\r\n"
                               "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                               headers, evbuffer_get_length(body)) > 0 &&
           rate_headers_add(request, to, "\r\n") &&
           (request->handler->builtin != BUILTIN_QUOTA || cors_add_headers(request, to)) &&
           end_head(request, body);
}

enum step reply_page(struct request *request, page_writer *write)
{
    if (!vars_method_is(&request->vars, "GET") && !vars_method_is(&request->vars, "HEAD"))
        return reply_status(request, 405, NULL);
    struct evbuffer *body = evbuffer_new();
    return conclude(request, body, body != NULL && write_page(request, write, body));
}

enum step reply_preflight(struct request *request)
{
    request->answer_cut = !cors_answer_preflight(request, request->answer.tail);
    return STEP_FLUSH;
}

enum step reply_status(struct request *request, int status, const char *detail)
{
    const struct reply reply = {status, detail != NULL ? detail : status_of(status)->detail, NULL,
                                status == 503};

    stats_note_status(request, status);
    return send_reply(request, &reply);
}

enum step reply_over_limit(struct request *request, const struct counter *over)
{
    const int64_t seconds = divide_up(over->result.wait_ms, SECOND_MS);
    char wait[WAIT_TEXT_SIZE];

    stats_note_refused(request, over->limit);
    if (cors_is_preflight(request))
        return reply_preflight(request);
    wait_in_words(seconds, wait);
    const struct reply reply = {
        (int)over->limit->status,
        over->is_manual_ban
            ? arena_printf(&request->vars.arena, "the site has banned you; try again in %s", wait)
            : arena_printf(&request->vars.arena, "the limit '%s' (%s) is used up; try again in %s",
                           over->limit->name, over->rate->text, wait),
        over, seconds};
    return send_reply(request, &reply);
}
