#include "config.h"

#include "pages/reply.h"

#include <string.h>

#include "admit/cors.h"
#include "base/json.h"
#include "base/stream.h"
#include "pages/form_page.h"
#include "pages/header.h"
#include "pages/identity.h"
#include "pages/rate_headers.h"
#include "pages/refusal_page.h"
#include "pages/reload.h"
#include "pages/shield_page.h"
#include "proto/accept.h"

#define TYPE_HTML "text/html; charset=utf-8"

static const struct status {
    int code;
    const char *reason, *error, *detail;
} statuses[] = {
    {429, "Too Many Requests", NULL, NULL}, /* first, since a flood gets it */
    {400, "Bad Request", "bad_request", "the body is not as long as the request said"},
    {401, "Unauthorized", "unauthorized", NULL},
    {402, "Payment Required", NULL, NULL},
    {403, "Forbidden", "forbidden", "this page is not open to your address"},
    {404, "Not Found", "not_found", "there is no such page"},
    {405, "Method Not Allowed", "method_not_allowed", NULL},
    {408, "Request Timeout", "request_timeout", "the body did not arrive in time"},
    {410, "Gone", NULL, NULL},
    {413, "Content Too Large", "body_too_large", "the body is larger than this site accepts"},
    {431, "Request Header Fields Too Large", "headers_too_large", NULL},
    {451, "Unavailable For Legal Reasons", NULL, NULL},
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

static bool add_cors_headers(const struct facts *facts, struct buffer *to)
{
    const char *origin = cors_origin(facts);

    return origin == NULL ||
           buffer_printf(to,
                         "Access-Control-Allow-Origin: %s\r\n%sVary: Origin\r\n"
                         "Access-Control-Expose-Headers: Retry-After, X-RateLimit-Limit, "
                         "X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, RateLimit-Policy, "
                         "RateLimit-Limit, RateLimit-Remaining, RateLimit-Reset, X-Request-Id\r\n",
                         origin,
                         *origin != '*' ? "Access-Control-Allow-Credentials: true\r\n" : "");
}

static bool grant_preflight(const struct facts *facts, struct buffer *to)
{
    const char *headers = cors_asked_for(facts, "HTTP_ACCESS_CONTROL_REQUEST_HEADERS");

    return buffer_printf(to,
                         "Status: 204 No Content\r\nCache-Control: no-store\r\n"
                         "Access-Control-Max-Age: 0\r\nAccess-Control-Allow-Methods: %s\r\n",
                         cors_asked_for(facts, "HTTP_ACCESS_CONTROL_REQUEST_METHOD")) &&
           (headers == NULL ||
            buffer_printf(to, "Access-Control-Allow-Headers: %s\r\n", headers)) &&
           add_cors_headers(facts, to) && buffer_add(to, "\r\n", 2);
}

static bool asks_for_a_key(const struct decision *decision)
{
    return decision->kind == DECISION_BLOCKED && decision->status == 401;
}

static const char *fault_of_key(const struct api_key *key)
{
    if (key->id != NULL)
        return "this API key is not accepted here";
    return key->expired_name != NULL ? "the API key has expired"
           : key->sent               ? "the API key is not valid"
                                     : "this needs an API key";
}

/* What the client is told.  NULL if memory runs out. */
static const char *detail_of(struct admission *admission)
{
    const struct decision *decision = &admission->decision;
    struct arena *arena = &admission->facts.vars->arena;
    char wait[WAIT_TEXT_SIZE];

    /* The cause of these is for the administrator only. */
    if (decision->kind == DECISION_FORBIDDEN || decision->kind == DECISION_OVERLOADED)
        return status_of(decision->status)->detail;
    if (asks_for_a_key(decision) && decision->cause == NULL)
        return fault_of_key(facts_key(&admission->facts));
    if (decision->kind == DECISION_BLOCKED && decision->cause == NULL)
        return "this site does not accept this request";
    if (!decision_has_wait(decision))
        return decision->cause != NULL ? decision->cause : status_of(decision->status)->detail;
    wait_in_words(decision_retry_after_s(decision), wait);
    if (decision->kind == DECISION_SHIELD)
        return arena_join(arena, "the site is overloaded; try again in ", wait, JOIN_END);
    if (decision->kind == DECISION_MANUAL_BAN)
        return arena_join(arena, "the site has banned you; try again in ", wait, JOIN_END);
    return arena_join(arena, "the limit '", decision->rule, "' (", decision->rate,
                      ") is used up; try again in ", wait, JOIN_END);
}

static bool write_json(const struct admission *admission, const char *detail, struct buffer *body)
{
    const struct decision *decision = &admission->decision;
    const struct status *status = status_of(decision->status);
    const int64_t retry_after_s = decision_retry_after_s(decision);
    struct json json = {.to = body};

    json_open(&json, NULL, '{');
    json_text(&json, "type", "about:blank");
    json_text(&json, "title", status->reason);
    json_number(&json, "status", decision->status);
    json_text(&json, "detail", detail);
    json_text(&json, "error",
              decision_has_wait(decision)                                       ? "rate_limited"
              : decision->kind == DECISION_BLOCKED && !asks_for_a_key(decision) ? "blocked"
                                                                                : status->error);
    if (decision_has_wait(decision)) {
        json_text(&json, "limit", decision->rule);
        json_text(&json, "rate", decision->rate);
    }
    if (retry_after_s > 0)
        json_number(&json, "retryAfter", retry_after_s);
    if (admission->request_id != NULL)
        json_text(&json, "requestId", admission->request_id);
    json_close(&json, '}');
    return !json.failed && buffer_add(body, "\n", 1);
}

/* Returns the body's type, or NULL if memory runs out. */
static const char *write_body(struct admission *admission, struct challenges *challenges,
                              struct challenge *challenge, struct buffer *body)
{
    const struct decision *decision = &admission->decision;
    const enum media media = accept_choose(vars_get(admission->facts.vars, "HTTP_ACCEPT"));

    if (media == MEDIA_HTML && decision_has_wait(decision) && decision->kind != DECISION_SHIELD) {
        *challenge = challenge_plan(challenges, admission);
        return refusal_page_write(admission, challenge->wait_s, challenge->notice, body) &&
                       (!challenge->reloads || reload_add_script(challenge->wait_s, body))
                   ? TYPE_HTML
                   : NULL;
    }

    const char *detail = detail_of(admission);
    if (detail != NULL && media == MEDIA_HTML && form_page_answers(admission))
        return form_page_write(admission, detail, body) ? TYPE_HTML : NULL;
    if (detail != NULL && (media == MEDIA_JSON || asks_for_a_key(decision)))
        return write_json(admission, detail, body) ? "application/problem+json" : NULL;
    if (detail == NULL || !buffer_add_text(body, status_of(decision->status)->reason) ||
        !buffer_add_text(body, ": ") || !buffer_add_text(body, detail) ||
        !buffer_add_text(body, strchr(".!?", detail[strlen(detail) - 1]) != NULL ? "\n" : ".\n"))
        return NULL;
    return "text/plain; charset=utf-8";
}

static bool end_head(const struct facts *facts, struct buffer *body, struct buffer *to)
{
    return buffer_add(to, "\r\n", 2) &&
           (vars_method_is(facts->vars, "HEAD") || buffer_move_all(body, to));
}

static bool write_refusal(struct admission *admission, struct challenges *challenges,
                          struct buffer *body, struct buffer *to)
{
    const struct facts *facts = &admission->facts;
    const int status = admission->decision.status;
    const int64_t retry_after_s = decision_retry_after_s(&admission->decision);
    struct challenge challenge = {.notice = ""};
    const char *type = write_body(admission, challenges, &challenge, body);

    return type != NULL && buffer_add_text(to, "Status: ") && buffer_add_number(to, status) &&
           header_add(to, " ", status_of(status)->reason) &&
           header_add(to, "Content-Type: ", type) &&
           header_add_number(to, "Content-Length: ", (int64_t)buffer_length(body), "\r\n") &&
           buffer_add_text(to, "Cache-Control: no-store\r\n") &&
           (status != 405 || buffer_add_text(to, "Allow: GET, HEAD\r\n")) &&
           (retry_after_s == 0 || header_add_number(to, "Retry-After: ", retry_after_s, "\r\n")) &&
           (!asks_for_a_key(&admission->decision) || identity_add_challenge(admission, to)) &&
           identity_add_headers(admission, to, "\r\n") &&
           (!admission->question.from_module || identity_add_variables(admission, to)) &&
           rate_headers_add(admission, to, "\r\n") && add_cors_headers(facts, to) &&
           (admission->request_id == NULL ||
            header_add(to, "X-Request-Id: ", admission->request_id)) &&
           challenge_add_headers(facts, &challenge, to) && shield_page_add_cookie(admission, to) &&
           end_head(facts, body, to);
}

bool reply_decision(struct admission *admission, struct challenges *challenges, struct buffer *to)
{
    const struct decision *decision = &admission->decision;

    /* A browser hides a refused preflight from the script. So it is granted, and the request that
     * follows gets the refusal. */
    if (decision->kind == DECISION_PREFLIGHT ||
        (decision_has_wait(decision) && cors_is_preflight(&admission->facts)))
        return grant_preflight(&admission->facts, to);
    if (shield_page_answers(decision))
        return shield_page_write(admission, to);

    struct buffer body = {0};
    const bool written = write_refusal(admission, challenges, &body, to);
    buffer_clear(&body);
    return written;
}

/* Scripts of other origins may read a caller's own quota, but not the pages for staff. */
bool reply_page(const struct admission *admission, const char *headers, struct buffer *body,
                struct buffer *to)
{
    return buffer_printf(to,
                         "Status: 200 OK\r\n%sContent-Length: %zu\r\n"
                         "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                         headers, buffer_length(body)) &&
           rate_headers_add(admission, to, "\r\n") &&
           (admit_is_staff_page(admission) || add_cors_headers(&admission->facts, to)) &&
           end_head(&admission->facts, body, to);
}
