#include "config.h"

#include "pages/shield_page.h"

#include <string.h>

#include "admit/shield/visit.h"
#include "base/units.h"
#include "pages/refusal_page.h"

#define PIECES_MAX 24

#define WORDS_OF(number) #number
#define NUMBER_TEXT(number) WORDS_OF(number)

/* www/shield.html, embedded at build time: the page as far as its notice. */
extern const unsigned char embedded_shield_html[];

static const char *const notices[] = {
    [OFFER_RELOAD] = "This page will reload by itself.",
    [OFFER_COOKIE_HINT] = "This page will reload by itself. If it keeps coming back, allow cookies "
                          "for this site: they keep your place in the queue.",
    [OFFER_BUTTON] = "Press the button to go ahead of the crawlers.",
    [OFFER_SEND_AGAIN] = "Your form was not sent. Keep this page open, and reload it to send the "
                         "form again.",
};

/* Borrowed texts, to be written one after another. */
struct pieces {
    struct span items[PIECES_MAX];
    size_t count, length;
};

static void add(struct pieces *pieces, const char *text)
{
    REQUIRE(pieces->count < PIECES_MAX);
    pieces->items[pieces->count] = (struct span){text, strlen(text)};
    pieces->length += pieces->items[pieces->count++].length;
}

static bool copy_pieces(const struct pieces *pieces, struct buffer *to)
{
    for (size_t i = 0; i < pieces->count; i++)
        if (!buffer_add(to, pieces->items[i].text, pieces->items[i].length))
            return false;
    return true;
}

static bool write_pieces(const struct pieces *head, const struct pieces *body, struct buffer *to)
{
    return copy_pieces(head, to) && copy_pieces(body, to);
}

static const char *digits_of(uint64_t number, char text[UNITS_TEXT_SIZE])
{
    units_put_number(text, (int64_t)number);
    return text;
}

/* The request's own URL without the button's token, safe in a header and, with `for_html`, in an
 * attribute. It starts with exactly one slash and has no backslash, so it cannot name another
 * site. NULL if memory runs out. */
static const char *own_url(const struct facts *facts, bool for_html)
{
    const char *sent = vars_filled(facts->vars, "REQUEST_URI");
    const char *uri = sent != NULL ? uri_without_origin(sent) : facts->paths.requested;
    const char *token = strstr(uri, SHIELD_TOKEN_PARAM "=");
    const bool has_token = token != NULL && token > uri && (token[-1] == '?' || token[-1] == '&') &&
                           strchr(token, '&') == NULL;
    const char *end = has_token ? token - 1 : uri + strlen(uri);
    char *url = arena_alloc(&facts->vars->arena, strlen("&amp;") * (size_t)(end - uri) + 2);
    char *out = url;

    if (url == NULL)
        return NULL;
    *out++ = '/';
    for (uri += strspn(uri, "/"); uri < end; uri++) {
        const unsigned char c = (unsigned char)*uri;
        if (c <= '#' || c > '~' || c == '\'' || c == '<' || c == '>' || c == '\\') {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[c >> 4];
            *out++ = "0123456789ABCDEF"[c & 15];
        } else {
            *out++ = (char)c;
            for (const char *rest = for_html && c == '&' ? "amp;" : ""; *rest != '\0'; rest++)
                *out++ = *rest;
        }
    }
    return url;
}

static void add_cookie(struct pieces *head, const struct admission *admission)
{
    const char *value = admission->decision.shield->cookie;

    if (*value == '\0')
        return;
    add(head, "Set-Cookie: " SHIELD_COOKIE "=");
    add(head, value);
    add(head, "; Path=/; Max-Age=" NUMBER_TEXT(SHIELD_COOKIE_LIFE_S) "; HttpOnly; SameSite=Lax");
    add(head,
        span_is(span_of(vars_get(admission->facts.vars, "HTTPS")), "on") ? "; Secure\r\n" : "\r\n");
}

bool shield_page_add_cookie(const struct admission *admission, struct buffer *to)
{
    struct pieces head;
    struct pieces none;

    if (admission->decision.shield == NULL)
        return true;
    head.count = head.length = none.count = none.length = 0;
    add_cookie(&head, admission);
    return write_pieces(&head, &none, to);
}

bool shield_page_answers(const struct decision *decision)
{
    return decision->kind == DECISION_CONFIRM ||
           (decision->kind == DECISION_SHIELD && decision->shield->offer != OFFER_NOTHING);
}

static void add_button(struct pieces *body, const char *url, const char *token)
{
    add(body, "<form id=\"stintd\" method=\"post\" action=\"");
    add(body, url);
    add(body,
        strchr(url, '?') != NULL ? "&amp;" SHIELD_TOKEN_PARAM "=" : "?" SHIELD_TOKEN_PARAM "=");
    add(body, token);
    add(body, "\"><button autofocus>Continue</button></form>\n"
              "<script>document.getElementById(\"stintd\").action += location.hash</script>\n");
}

/* The site's own refusal_page takes the place of ours. The button then follows it. */
static bool add_top(struct pieces *body, const struct admission *admission, const char *notice)
{
    if (!refusal_page_is_own(admission)) {
        add(body, (const char *)embedded_shield_html);
        add(body, "<p>");
        add(body, notice);
        add(body, "</p>\n");
        return true;
    }

    struct buffer page = {0};
    const bool written = refusal_page_write(admission, notice, &page);
    const char *text = written ? arena_copy(&admission->facts.vars->arena, buffer_bytes(&page).text,
                                            buffer_length(&page))
                               : NULL;
    if (text != NULL)
        add(body, text);
    buffer_clear(&page);
    return text != NULL;
}

static bool write_refusal(const struct admission *admission, struct buffer *to)
{
    struct pieces head;
    struct pieces body;
    const struct shield_answer *answer = admission->decision.shield;
    const bool reloads = answer->offer == OFFER_RELOAD || answer->offer == OFFER_COOKIE_HINT;
    const char *url = own_url(&admission->facts, !reloads);
    char texts[2][UNITS_TEXT_SIZE];
    const char *wait_s =
        digits_of((uint64_t)decision_retry_after_s(&admission->decision), texts[0]);

    head.count = head.length = body.count = body.length = 0;
    if (url == NULL || !add_top(&body, admission, notices[answer->offer]))
        return false;
    if (answer->offer == OFFER_BUTTON)
        add_button(&body, url, answer->token);
    /* A bare Refresh would only scroll to the fragment, and one with a URL loses it. */
    if (reloads) {
        add(&body, "<script>if (location.hash) setTimeout(function () { location.reload() }, ");
        add(&body, wait_s);
        add(&body, "000 - 300)</script>\n");
    }
    if (!refusal_page_is_own(admission))
        add(&body, "</main>\n");

    add(&head, "Status: 429 Too Many Requests\r\nContent-Type: text/html; charset=utf-8\r\n"
               "Cache-Control: no-store\r\nContent-Length: ");
    add(&head, digits_of(body.length, texts[1]));
    add(&head, "\r\nRetry-After: ");
    add(&head, wait_s);
    if (reloads) {
        add(&head, "\r\nRefresh: ");
        add(&head, wait_s);
        add(&head, "; url=");
        add(&head, url);
    }
    add(&head, "\r\n");
    add_cookie(&head, admission);
    add(&head, "\r\n");
    return write_pieces(&head, &body, to);
}

bool shield_page_write(const struct admission *admission, struct buffer *to)
{
    struct pieces head;
    struct pieces body;

    head.count = head.length = body.count = body.length = 0;
    if (admission->decision.kind == DECISION_SHIELD)
        return write_refusal(admission, to);

    const char *url = own_url(&admission->facts, false);
    if (url == NULL)
        return false;
    add(&head, "Status: 303 See Other\r\nCache-Control: no-store\r\nContent-Length: 0\r\n"
               "Content-Type: text/plain\r\nLocation: ");
    add(&head, url);
    add(&head, "\r\n");
    add_cookie(&head, admission);
    add(&head, "\r\n");
    return write_pieces(&head, &body, to);
}
