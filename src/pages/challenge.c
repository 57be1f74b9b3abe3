#include "config.h"

#include "pages/challenge.h"

#include <stdlib.h>
#include <string.h>

#include "admit/match.h"
#include "base/clock.h"
#include "base/digest.h"
#include "pages/reload.h"

#define SENT_MAX ((size_t)65536)
/* A page reloads by itself for waits up to these. The second is for one that sets the cookie. */
#define SHORT_WAIT_S 300
#define LONG_WAIT_S VISITOR_LIFE_S
/* Reloads slow down when the first has not helped. */
#define COOKIELESS_RELOAD_S 3
#define REPEATED_RELOAD_S 10

/* No one request proves that it is our reload: a link to the page also names it as referrer, and a
 * neighbour may open the same URL. So requests that each come just when the reload is due add up
 * their points. It takes two with that referrer, or more without, to be sure. */
#define EARLY_MS 500
#define LATE_MS 5000
enum { POINTS_PLAIN = 2, POINTS_REFERRER = 10, POINTS_LIKELY = 10, POINTS_SURE = 21 };

/* A browser that has been told to reload. A newer one may take its place. */
struct sent_challenge {
    uint32_t browser;
    int32_t points;
    int64_t due_ms; /* since 1970 */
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

/* The entry for this browser and page, which is new if there was none. NULL if memory runs out. */
static struct sent_challenge *entry_for(struct challenges *challenges, const struct facts *facts)
{
    struct vars *vars = facts->vars;
    uint8_t digest[DIGEST_SIZE];
    uint32_t words[2];

    if (challenges->sent == NULL)
        challenges->sent = calloc(SENT_MAX, sizeof *challenges->sent);
    if (challenges->sent == NULL)
        return NULL;
    digest_bytes(span_of(or_empty(arena_printf(&vars->arena, "%s %s %s", facts->address_text,
                                               or_empty(vars_get(vars, "REQUEST_URI")),
                                               or_empty(vars_get(vars, "HTTP_USER_AGENT"))))),
                 digest);
    memcpy(words, digest, sizeof words);

    struct sent_challenge *sent = &challenges->sent[words[0] % SENT_MAX];
    if (sent->browser != words[1])
        *sent = (struct sent_challenge){.browser = words[1]};
    return sent;
}

static int32_t points_of(const struct facts *facts, const struct sent_challenge *sent)
{
    const bool is_due = sent != NULL && facts->now_ms >= sent->due_ms - EARLY_MS &&
                        facts->now_ms <= sent->due_ms + LATE_MS;

    return (is_due ? sent->points : 0) +
           (refers_to_itself(facts->vars) ? POINTS_REFERRER : POINTS_PLAIN);
}

/* Even one that has expired, or was given to another address, shows that the browser keeps them. */
static bool brings_a_cookie(struct facts *facts)
{
    struct span value;
    size_t at = 0;

    return facts_next_cookie(facts, VISITOR_COOKIE, &at, &value);
}

/* `limit` may be the stand-in for a limit's ban, which has no conditions. */
static bool applies(struct facts *facts, const struct limit *limit)
{
    return conditions_hold(facts, &facts->conf->limits[limit->number].conditions, MATCH_WIDELY);
}

/* How long the request would wait as a known visitor's; or 0 if the same limit would refuse it. */
static int64_t wait_with_cookie_s(const struct admission *admission)
{
    const struct limit_query *query = admission->query;
    struct facts known = admission->facts;
    int64_t wait_ms = SECOND_MS;

    known.visitor = VISITOR_KNOWN;
    known.matched = NULL;
    if (admission->decision.limit == NULL || applies(&known, admission->decision.limit))
        return 0;
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        if (counter->limit->mode == MODE_ENFORCE && counter->result.wait_ms > wait_ms &&
            applies(&known, counter->limit))
            wait_ms = counter->result.wait_ms;
    }
    return divide_up(wait_ms, SECOND_MS);
}

/* Returns the points to remember. After the last reload they start anew, so that a person who has
 * then allowed cookies gets one. */
static int32_t plan_reload(struct challenge *plan, int32_t points, bool needs_cookie)
{
    if (needs_cookie && points >= POINTS_SURE)
        return 0;
    plan->reloads = true;
    plan->notice = "This page will reload by itself.";
    if (points >= POINTS_LIKELY)
        plan->wait_s = max64(plan->wait_s, needs_cookie ? COOKIELESS_RELOAD_S : REPEATED_RELOAD_S);
    if (points >= POINTS_LIKELY && needs_cookie)
        plan->notice = "This page will reload by itself. If it keeps coming back, allow cookies "
                       "for this site.";
    return (int32_t)min64(points, POINTS_SURE);
}

struct challenge challenge_plan(struct challenges *challenges, struct admission *admission)
{
    struct facts *facts = &admission->facts;
    const int64_t retry_after_s = decision_retry_after_s(&admission->decision);
    struct challenge plan = {.notice = ""};
    const bool sets_cookie = visitor_cookie(facts, plan.cookie);
    const int64_t with_cookie_s = sets_cookie ? wait_with_cookie_s(admission) : 0;

    plan.wait_s = with_cookie_s > 0 ? with_cookie_s : retry_after_s;
    if (reload_method_is(facts->vars, "POST"))
        plan.notice = "Your form was not sent. Keep this page open, and reload it then to send the "
                      "form again.";
    if (!reload_method_is(facts->vars, "GET") ||
        plan.wait_s > (sets_cookie ? LONG_WAIT_S : SHORT_WAIT_S))
        return plan;

    struct sent_challenge *sent = entry_for(challenges, facts);
    const bool needs_cookie = with_cookie_s == 1 && !brings_a_cookie(facts);
    const int32_t points = plan_reload(&plan, points_of(facts, sent), needs_cookie);
    if (sent != NULL) {
        sent->points = points;
        sent->due_ms = clock_wall_ms() + plan.wait_s * SECOND_MS;
    }
    if (!plan.reloads) {
        plan.wait_s = retry_after_s;
        plan.notice = "Your browser did not send back the cookie that lets people past the "
                      "crawlers. Allow cookies for this site, then reload the page.";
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
           (!plan->reloads || reload_add_header(facts, plan->wait_s, to));
}
