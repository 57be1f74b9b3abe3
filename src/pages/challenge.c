#include "config.h"

#include "pages/challenge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"

#define SENT_MAX ((size_t)65536)
#define LATE_RETURN_S 30
/* A known visitor who is refused again meets a real overload, so the next reload waits longer. */
#define REPEATED_RELOAD_S 10

/* A browser that has been told to reload. A newer one may take its place. */
struct sent_challenge {
    uint32_t browser;
    uint32_t until_s; /* of the steady clock */
};

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

/* A reload names the page itself as its referrer. This needs no memory, so it works under plain
 * CGI and across gateways; but not every browser sends it. */
static bool refers_to_itself(const struct vars *vars)
{
    const char *referrer = strstr(or_empty(vars_get(vars, "HTTP_REFERER")), "://");
    const char *host = or_empty(vars_get(vars, "HTTP_HOST"));

    if (referrer == NULL || !text_starts(referrer + strlen("://"), host))
        return false;
    /* nginx, as Debian sets it up, leaves the port out of HTTP_HOST. */
    const char *path = referrer + strlen("://") + strlen(host);
    return text_equal(path + strspn(path, ":" TEXT_DIGITS), vars_get(vars, "REQUEST_URI"));
}

/* Whether this browser was sent to reload this page a moment ago. Notes that it is now. */
static bool was_told_to_reload(struct challenges *challenges, const struct facts *facts,
                               int64_t retry_after_s)
{
    struct vars *vars = facts->vars;
    const uint32_t now_s = (uint32_t)(clock_steady_ms() / SECOND_MS);
    uint8_t digest[DIGEST_SIZE];
    uint32_t words[2];

    if (challenges->sent == NULL)
        challenges->sent = calloc(SENT_MAX, sizeof *challenges->sent);
    if (challenges->sent == NULL)
        return false;
    digest_bytes(span_of(or_empty(arena_printf(&vars->arena, "%s %s %s", facts->address_text,
                                               or_empty(vars_get(vars, "REQUEST_URI")),
                                               or_empty(vars_get(vars, "HTTP_USER_AGENT"))))),
                 digest);
    memcpy(words, digest, sizeof words);

    struct sent_challenge *sent = &challenges->sent[words[0] % SENT_MAX];
    const bool seen = sent->browser == words[1] && sent->until_s >= now_s;
    *sent = (struct sent_challenge){words[1], now_s + (uint32_t)retry_after_s + LATE_RETURN_S};
    return seen;
}

/* Even one that has expired, or was given to another address, shows that the browser keeps them. */
static bool brings_a_cookie(struct facts *facts)
{
    struct span value;
    size_t at = 0;

    return facts_next_cookie(facts, VISITOR_COOKIE, &at, &value);
}

struct challenge challenge_plan(struct challenges *challenges, struct facts *facts,
                                int64_t retry_after_s)
{
    struct challenge plan = {.notice = ""};

    if (vars_method_is(facts->vars, "POST"))
        plan.notice = "Your form was not sent. Keep this page open, and reload it then to send the "
                      "form again.";
    if (!visitor_cookie(facts, plan.cookie) || !vars_method_is(facts->vars, "GET"))
        return plan;
    const bool again =
        was_told_to_reload(challenges, facts, retry_after_s) || refers_to_itself(facts->vars);
    if (again && !brings_a_cookie(facts)) {
        plan.notice = "Your browser did not send back this site's cookie, which lets people past "
                      "the crawlers. Allow cookies for this site, then reload the page.";
    } else if (again && retry_after_s < REPEATED_RELOAD_S) {
        plan.reload_after_s = REPEATED_RELOAD_S;
        plan.notice = "The site is still busy, so this page will reload by itself in 10 seconds.";
    } else {
        plan.reload_after_s = retry_after_s;
        plan.notice = "This page will reload by itself.";
    }
    return plan;
}

bool challenge_add_headers(const struct facts *facts, const struct challenge *plan,
                           struct buffer *to)
{
    const bool https = span_is(span_of(vars_get(facts->vars, "HTTPS")), "on");

    return (*plan->cookie == '\0' ||
            buffer_printf(to,
                          "Set-Cookie: " VISITOR_COOKIE
                          "=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Lax%s\r\n",
                          plan->cookie, VISITOR_LIFE_S, https ? "; Secure" : "")) &&
           (plan->reload_after_s == 0 ||
            buffer_printf(to, "Refresh: %" PRId64 "\r\n", plan->reload_after_s));
}
