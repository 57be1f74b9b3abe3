#include "config.h"

#include "pages/rate_headers.h"

#include <inttypes.h>

#include "pages/header.h"

/* A header lists no more policies than this; a web server's buffer for headers may be 4 KiB. */
#define POLICIES_MAX 8

struct view {
    const struct limit_query *query;
    const struct counter *counters[POLICIES_MAX]; /* the one to report comes first */
    size_t count;
    struct buffer *to;
    const char *newline;
    bool failed;
};

#define PRINT(view, ...) ((view)->failed |= !buffer_printf((view)->to, __VA_ARGS__))

static bool tighter(const struct limit_result *a, const struct limit_result *b)
{
    if (a->wait_ms != b->wait_ms)
        return a->wait_ms > b->wait_ms;
    return a->remaining != b->remaining ? a->remaining < b->remaining : a->reset_ms > b->reset_ms;
}

static void choose_counters(struct view *view)
{
    for (size_t i = 0; i < view->query->count; i++) {
        const struct counter *counter = &view->query->counters[i];
        /* Neither a ban nor time is a number of requests left, so they count only in a refusal. */
        if (counter->limit->mode != MODE_ENFORCE ||
            ((counter->is_ban || counter->rate->is_time) && counter->result.wait_ms == 0))
            continue;
        if (view->count > 0 && tighter(&counter->result, &view->counters[0]->result)) {
            const struct counter *displaced = view->counters[0];
            view->counters[0] = counter;
            counter = displaced;
        }
        if (view->count < POLICIES_MAX)
            view->counters[view->count++] = counter;
    }
}

/* On a refusal, both drafts want this to agree with Retry-After. */
static int64_t reset_seconds(const struct limit_result *result)
{
    return divide_up(result->wait_ms > 0 ? result->wait_ms : result->reset_ms, SECOND_MS);
}

/* The time in which the counter's whole capacity is granted. A month counts as its longest. */
static int64_t window_seconds(const struct counter *counter)
{
    const struct rate *rate = counter->rate;
    int64_t window_ms = rate->window_ms != WINDOW_MONTH ? rate->window_ms : 31 * DAY_MS;

    if (counter_capacity(counter) != rate->quota)
        window_ms = divide_up(window_ms * counter_capacity(counter), rate->quota);
    return divide_up(window_ms, SECOND_MS);
}

static void print_trio(struct view *view, const char *prefix, int64_t reset)
{
    const struct counter *counter = view->counters[0];
    const size_t length = strlen(prefix);
    struct buffer *to = view->to;

    view->failed |=
        !buffer_add(to, prefix, length) ||
        !header_add_number(to, "RateLimit-Limit: ", counter_capacity(counter), view->newline) ||
        !buffer_add(to, prefix, length) ||
        !header_add_number(to, "RateLimit-Remaining: ", counter->result.remaining, view->newline) ||
        !buffer_add(to, prefix, length) ||
        !header_add_number(to, "RateLimit-Reset: ", reset, view->newline);
}

/* Only its quota ties a policy to RateLimit-Limit, so no quota is listed twice. */
static void print_ietf_06(struct view *view)
{
    print_trio(view, "", reset_seconds(&view->counters[0]->result));
    for (size_t i = 0; i < view->count; i++) {
        const int64_t capacity = counter_capacity(view->counters[i]);
        size_t first = 0;
        while (counter_capacity(view->counters[first]) != capacity)
            first++;
        if (first == i)
            PRINT(view, "%s%" PRId64 ";w=%" PRId64, i == 0 ? "RateLimit-Policy: " : ", ", capacity,
                  window_seconds(view->counters[i]));
    }
    PRINT(view, "%s", view->newline);
}

static void print_policy_name(struct view *view, const char *before, const struct counter *counter)
{
    size_t of_limit = 0;

    for (size_t i = 0; i < view->query->count; i++)
        of_limit += view->query->counters[i].limit == counter->limit;
    PRINT(view, "%s\"%s%s%s\"", before, counter->limit->name, of_limit > 1 ? ":" : "",
          of_limit > 1 ? counter->rate->text : "");
}

/* A bucket gains a unit long before it is whole. Other algorithms tell only the later time. */
static int64_t seconds_until_more(const struct counter *counter)
{
    const struct limit_result *result = &counter->result;
    const struct rate *rate = counter->rate;
    const int algorithm = counter->limit->algorithm;

    if (result->wait_ms > 0 || result->reset_ms == 0 ||
        (algorithm != TOKEN_BUCKET && algorithm != LEAKY_BUCKET))
        return reset_seconds(result);
    const int64_t unit_ms =
        divide_up(rate->window_ms * (algorithm == LEAKY_BUCKET ? counter->limit->least_cost : 1),
                  rate->quota);
    const int64_t later_ms =
        algorithm == LEAKY_BUCKET
            ? 0
            : (counter_capacity(counter) - result->remaining - 1) * rate->window_ms / rate->quota;
    return divide_up(max64(min64(result->reset_ms - later_ms, unit_ms), 1), SECOND_MS);
}

static void print_ietf_10(struct view *view)
{
    const struct limit_result *result = &view->counters[0]->result;

    for (size_t i = 0; i < view->count; i++) {
        print_policy_name(view, i == 0 ? "RateLimit-Policy: " : ", ", view->counters[i]);
        PRINT(view, ";q=%" PRId64 ";w=%" PRId64, counter_capacity(view->counters[i]),
              window_seconds(view->counters[i]));
    }
    PRINT(view, "%s", view->newline);
    print_policy_name(view, "RateLimit: ", view->counters[0]);
    PRINT(view, ";r=%" PRId64 ";t=%" PRId64 "%s", result->remaining,
          seconds_until_more(view->counters[0]), view->newline);
}

bool rate_headers_add(const struct admission *admission, struct buffer *to, const char *newline)
{
    struct view view = {.query = admission->query, .to = to, .newline = newline};

    choose_counters(&view);
    if (view.count == 0 || view.counters[0]->result.now_ms == 0 || view.counters[0]->rate->is_time)
        return true;
    const struct limit_result *result = &view.counters[0]->result;
    if (admission->facts.conf->dialect == DIALECT_X_RATELIMIT)
        print_trio(&view, "X-", divide_up(result->now_ms + result->reset_ms, SECOND_MS));
    else if (admission->facts.conf->dialect == DIALECT_IETF_06)
        print_ietf_06(&view);
    else if (admission->facts.conf->dialect == DIALECT_IETF_10)
        print_ietf_10(&view);
    return !view.failed;
}

bool rate_headers_in(const struct admission *admission, const struct head *head, const char *text)
{
    return head_has_field(head, text,
                          admission->facts.conf->dialect == DIALECT_X_RATELIMIT ? "X-RateLimit-"
                                                                                : "RateLimit");
}
