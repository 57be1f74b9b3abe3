#include "config.h"

#include "pages/shield_page.h"

#include <string.h>

#include "admit/shield/visit.h"
#include "pages/header.h"
#include "pages/refusal_page.h"
#include "pages/reload.h"

static const char *const notices[] = {
    [OFFER_RELOAD] = "This page will reload by itself.",
    [OFFER_COOKIE_HINT] = "This page will reload by itself. If it keeps coming back, allow cookies "
                          "for this site: they keep your place in the queue.",
    [OFFER_BUTTON] = "Press the button to go ahead of the crawlers.",
    [OFFER_SEND_AGAIN] = "Your form was not sent. Keep this page open, and reload it to send the "
                         "form again.",
};

bool shield_page_add_cookie(const struct admission *admission, struct buffer *to)
{
    const struct shield_answer *answer = admission->decision.shield;

    if (answer == NULL || *answer->cookie == '\0')
        return true;
    const bool https = span_is(span_of(vars_get(admission->facts.vars, "HTTPS")), "on");
    return buffer_add_text(to, "Set-Cookie: " SHIELD_COOKIE "=") &&
           buffer_add_text(to, answer->cookie) && buffer_add_text(to, "; Path=/; Max-Age=") &&
           buffer_add_number(to, SHIELD_COOKIE_LIFE_S) &&
           buffer_add_text(to, "; HttpOnly; SameSite=Lax") &&
           buffer_add_text(to, https ? "; Secure\r\n" : "\r\n");
}

bool shield_page_answers(const struct decision *decision)
{
    return decision->kind == DECISION_CONFIRM ||
           (decision->kind == DECISION_SHIELD && decision->shield->offer != OFFER_NOTHING);
}

static bool reloads(const struct shield_answer *answer)
{
    return answer->offer == OFFER_RELOAD || answer->offer == OFFER_COOKIE_HINT;
}

static bool add_button(const struct admission *admission, struct buffer *body)
{
    const char *url = reload_url(&admission->facts, true);

    return url != NULL && buffer_add_text(body, "<form id=\"stintd\" method=\"post\" action=\"") &&
           buffer_add_text(body, url) &&
           buffer_add_text(body, strchr(url, '?') != NULL ? "&amp;" : "?") &&
           buffer_add_text(body, SHIELD_TOKEN_PARAM "=") &&
           buffer_add_text(body, admission->decision.shield->token) &&
           buffer_add_text(body, "\"><button autofocus>Continue</button></form>\n<script>"
                                 "document.getElementById(\"stintd\").action += location.hash"
                                 "</script>\n");
}

static bool add_top(const char *notice, struct buffer *body)
{
    return buffer_add_text(body, (const char *)embedded_head_html) &&
           buffer_add_text(body, "<title>" OVERLOAD_TITLE "</title>\n<main>\n<h1>" OVERLOAD_TITLE
                                 "</h1>\n<p>" OVERLOAD_REASON "</p>\n<p>") &&
           buffer_add_text(body, notice) && buffer_add_text(body, "</p>\n");
}

/* The site's own refusal_page takes the place of ours. The button then follows it. */
static bool write_body(const struct admission *admission, int64_t wait_s, struct buffer *body)
{
    const struct shield_answer *answer = admission->decision.shield;
    const char *notice = notices[answer->offer];
    const bool own = refusal_page_is_own(admission);

    return (own ? refusal_page_write(admission, wait_s, notice, body) : add_top(notice, body)) &&
           (answer->offer != OFFER_BUTTON || add_button(admission, body)) &&
           (!reloads(answer) || reload_add_script(wait_s, body)) &&
           (own || buffer_add_text(body, "</main>\n"));
}

static bool write_refusal(const struct admission *admission, struct buffer *to)
{
    const int64_t wait_s = decision_retry_after_s(&admission->decision);
    struct buffer body = {0};
    const bool written = write_body(admission, wait_s, &body) &&
                         buffer_add_text(to, "Status: 429 Too Many Requests\r\n"
                                             "Content-Type: text/html; charset=utf-8\r\n"
                                             "Cache-Control: no-store\r\nContent-Length: ") &&
                         buffer_add_number(to, (int64_t)buffer_length(&body)) &&
                         buffer_add_text(to, "\r\nRetry-After: ") &&
                         buffer_add_number(to, wait_s) && buffer_add_text(to, "\r\n") &&
                         (admission->request_id == NULL ||
                          header_add(to, "X-Request-Id: ", admission->request_id)) &&
                         (!reloads(admission->decision.shield) ||
                          reload_add_header(&admission->facts, wait_s, to)) &&
                         shield_page_add_cookie(admission, to) && buffer_add_text(to, "\r\n") &&
                         buffer_move_all(&body, to);

    buffer_clear(&body);
    return written;
}

bool shield_page_write(const struct admission *admission, struct buffer *to)
{
    if (admission->decision.kind == DECISION_SHIELD)
        return write_refusal(admission, to);

    const char *url = reload_url(&admission->facts, false);
    return url != NULL &&
           buffer_add_text(to, "Status: 303 See Other\r\nCache-Control: no-store\r\n"
                               "Content-Length: 0\r\nContent-Type: text/plain\r\nLocation: ") &&
           buffer_add_text(to, url) && buffer_add_text(to, "\r\n") &&
           shield_page_add_cookie(admission, to) && buffer_add_text(to, "\r\n");
}
