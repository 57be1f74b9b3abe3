#include "config.h"

#include "admit/shield/visit.h"

#include <string.h>

#include "admit/match.h"
#include "proto/accept.h"
#include "proto/set_cookie.h"

#define COOKIES_READ 64
#define COOKIE_NAME_SIZE 128
/* A visitor who has been refused for this long is in a real shortage, which haste does not help. */
#define HASTY_MS (15 * SECOND_MS)
#define QUICK_RETRY_MS SECOND_MS
#define SLOW_RETRY_MS (3 * SECOND_MS)
#define OVERDRAWN_RETRY_MS (10 * SECOND_MS)

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

/* Apache runs an error page as a GET. */
static const char *method_of(const struct vars *vars)
{
    const char *first = vars_get(vars, "REDIRECT_REQUEST_METHOD");

    return first != NULL ? first : or_empty(vars_get(vars, "REQUEST_METHOD"));
}

const struct shield_conf *visit_shield(struct facts *facts)
{
    const struct conf *conf = facts->conf;

    for (size_t i = 0; i < conf->shield_count; i++)
        if (conditions_hold(facts, &conf->shields[i].conditions, MATCH_WIDELY))
            return &conf->shields[i];
    return NULL;
}

void visit_read(struct visit *visit, struct facts *facts, const struct shield_keys *keys)
{
    const struct paths *paths = &facts->paths;
    const char *cookies = vars_filled(facts->vars, "HTTP_COOKIE");
    const char *user = facts_variable(facts, "REMOTE_USER");
    const bool rewritten = strcmp(paths->served, paths->requested) != 0;

    visit->address = (struct page_address){
        .host = facts_true_host(facts),
        .method = method_of(facts->vars),
        .path = paths->requested,
        .query = or_empty(vars_get(facts->vars, "QUERY_STRING")),
        .script = rewritten ? or_empty(vars_get(facts->vars, "SCRIPT_NAME")) : ""};
    visit->has_cookie =
        shield_cookie_read(&keys->current, cookies, facts->now_ms, &visit->cookie) ||
        (keys->has_previous &&
         shield_cookie_read(&keys->previous, cookies, facts->now_ms, &visit->cookie));
    if (user != NULL && *user != '\0')
        visit->member =
            shield_login_id(&keys->current, visit->address.host, span_of(""), span_of(user));
}

static bool any_glob(const struct strings *globs, const char *text)
{
    for (size_t i = 0; i < globs->count; i++)
        if (text_glob(globs->items[i], text))
            return true;
    return false;
}

static bool names_login(struct admission *admission, struct span name)
{
    const struct conf *conf = admission->facts.conf;
    char text[COOKIE_NAME_SIZE];

    if (name.length >= sizeof text)
        return false;
    memcpy(text, name.text, name.length);
    text[name.length] = '\0';
    for (const struct login_conf *login = conf->logins; login < conf->logins + conf->login_count;
         login++)
        if (any_glob(&login->cookies, text) &&
            conditions_hold(&admission->facts, &login->conditions, MATCH_NARROWLY))
            return true;
    return any_glob(&admission->shield->login_cookies, text);
}

size_t visit_logins(const struct visit *visit, struct admission *admission,
                    const struct shield_key *key, uint64_t ids[VISIT_LOGINS_MAX])
{
    struct span value;
    struct span name;
    size_t count = 0;

    if (admission->facts.conf->login_count == 0 && admission->shield->login_cookies.count == 0)
        return 0;
    struct span rest = span_of(vars_get(admission->facts.vars, "HTTP_COOKIE"));
    for (int read = 0;
         read < COOKIES_READ && count < VISIT_LOGINS_MAX && span_next(&rest, ";", &value); read++)
        if (span_next(&value, "=", &name) && value.text != NULL &&
            names_login(admission, span_trim(name)))
            ids[count++] =
                shield_login_id(key, visit->address.host, span_trim(name), span_trim(value));
    return count;
}

uint64_t visit_new_login(const struct visit *visit, struct admission *admission,
                         const struct shield_key *key, struct span field)
{
    struct span name;
    struct span value;

    if (strcmp(visit->address.method, "POST") != 0 ||
        !set_cookie_read(field, admission->facts.now_ms, &name, &value) ||
        !names_login(admission, name))
        return 0;
    return shield_login_id(key, visit->address.host, name, value);
}

enum rank visit_rank(const struct visit *visit)
{
    if (visit->member != 0)
        return RANK_MEMBER;
    return !visit->has_cookie        ? RANK_NEW
           : visit->cookie.confirmed ? RANK_CONFIRMED
                                     : RANK_RETURNING;
}

/* A script's call may ask for HTML too, but nobody would see the page. */
static bool shows_page(const struct vars *vars)
{
    return accept_choose(vars_get(vars, "HTTP_ACCEPT")) == MEDIA_HTML &&
           vars_get(vars, "HTTP_X_REQUESTED_WITH") == NULL &&
           !text_equal(vars_get(vars, "HTTP_SEC_FETCH_DEST"), "empty");
}

struct ticket visit_ticket(const struct visit *visit, const struct admission *admission,
                           int64_t now_us)
{
    const struct facts *facts = &admission->facts;
    const struct netset *welcome = &admission->shield->welcome;
    const int64_t age_ms = visit->has_cookie ? facts->now_ms - visit->cookie.born_ms : 0;

    return (struct ticket){.rank = visit_rank(visit),
                           .visitor = visit->member != 0  ? visit->member
                                      : visit->has_cookie ? visit->cookie.visitor
                                                          : 0,
                           .born_us = now_us - age_ms * 1000,
                           .welcome = welcome->given && facts_address_in(facts, welcome),
                           .can_retry = strcmp(visit->address.method, "GET") == 0 &&
                                        shows_page(facts->vars)};
}

/* The button puts it last. A rewrite may have dropped the query, so it is read as it was sent. */
static const char *find_token(const struct vars *vars)
{
    static const char start[] = SHIELD_TOKEN_PARAM "=";
    const char *uri = or_empty(vars_get(vars, "REQUEST_URI"));
    const char *query = strchr(uri, '?');
    const char *last = query != NULL ? strrchr(query, '&') : NULL;

    last = last != NULL ? last : query;
    return last != NULL && text_starts(last + 1, start) ? last + sizeof start : NULL;
}

bool visit_is_button(const struct admission *admission)
{
    const struct question *question = &admission->question;
    const struct vars *vars = admission->facts.vars;

    return (question->kind == QUESTION_FORWARD ||
            (question->from_module && question->kind != QUESTION_PASSWORD)) &&
           strcmp(method_of(vars), "POST") == 0 && find_token(vars) != NULL &&
           !vars_announce_body(vars);
}

void visit_confirm(struct visit *visit, struct admission *admission, const struct shield_key *key)
{
    const struct facts *facts = &admission->facts;
    const char *token = find_token(facts->vars);

    /* With a token that is no good, the page is asked for again, and offers a new one. */
    if (visit->has_cookie &&
        shield_token_valid(key, &visit->cookie, span_of(token), facts->now_ms)) {
        visit->cookie.confirmed = true;
        shield_cookie_write(key, &visit->cookie, facts->now_ms, visit->answer.cookie);
    }
    admission->decision = (struct decision){.kind = DECISION_CONFIRM,
                                            .status = 303,
                                            .rule = admission->shield->name,
                                            .shield = &visit->answer};
}

/* A reload names the page itself as its referrer. */
static bool is_reload(const struct vars *vars)
{
    const char *referrer = strstr(or_empty(vars_get(vars, "HTTP_REFERER")), "://");

    return referrer != NULL &&
           text_equal(strchr(referrer + strlen("://"), '/'), vars_get(vars, "REQUEST_URI"));
}

static enum offer choose_offer(const struct visit *visit, const struct ticket *ticket,
                               const struct vars *vars)
{
    if (!ticket->can_retry)
        return strcmp(visit->address.method, "POST") == 0 && shows_page(vars) ? OFFER_SEND_AGAIN
                                                                              : OFFER_NOTHING;
    if (!visit->has_cookie)
        return is_reload(vars) ? OFFER_COOKIE_HINT : OFFER_RELOAD;
    return ticket->rank == RANK_RETURNING ? OFFER_BUTTON : OFFER_RELOAD;
}

void visit_refuse(struct visit *visit, struct admission *admission, const struct ticket *ticket,
                  const struct shield_key *key, uint64_t fresh)
{
    const int64_t now_ms = admission->facts.now_ms;
    struct shield_answer *answer = &visit->answer;

    answer->offer = choose_offer(visit, ticket, admission->facts.vars);
    if (!visit->has_cookie)
        visit->cookie = (struct shield_cookie){.visitor = fresh | 1, .born_ms = now_ms};
    shield_cookie_write(key, &visit->cookie, now_ms, answer->cookie);
    if (answer->offer == OFFER_BUTTON)
        shield_token_write(key, &visit->cookie, now_ms, answer->token);

    const bool quick =
        answer->offer != OFFER_COOKIE_HINT && now_ms - visit->cookie.born_ms < HASTY_MS;
    admission->decision = (struct decision){.kind = DECISION_SHIELD,
                                            .status = 429,
                                            .rule = admission->shield->name,
                                            .rate = "overload",
                                            .now_ms = now_ms,
                                            .wait_ms = ticket->overdrawn ? OVERDRAWN_RETRY_MS
                                                       : quick           ? QUICK_RETRY_MS
                                                                         : SLOW_RETRY_MS,
                                            .shield = answer};
}
