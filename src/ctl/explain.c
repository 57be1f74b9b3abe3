/* explain.c: what a gateway would do with one request, and why. It asks the gateway's own policy
 * and store, in the order of gateway/admission.c, and spends nothing. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/reasons.h"
#include "ctl/live/sample.h"
#include "ctl/live/survey.h"
#include "gateway/monitor.h"
#include "gateway/quota.h"
#include "gateway/standing.h"

struct story {
    struct ctl *ctl;
    struct facts facts;
    struct admin_store store;
    bool knows_counts;
    struct overrides overrides;
    const struct override *standing;
    const struct handler *handler;
    struct limit_query query;
    bool conflict; /* of API keys, and it matters */
    bool capped;   /* by `running`, which only the daemon can judge */
};

struct ending {
    const char *verdict, *why;
    int64_t status; /* of the gateway's own answer, or 0 */
    const struct counter *over;
};

static void tell(struct ctl *ctl, const char *name, const char *text)
{
    json_text(&ctl->out, name, text);
    if (text != NULL && *text != '\0')
        ctl_say(ctl, "%-8s %s", name, text);
}

static void tell_request(struct story *story)
{
    struct ctl *ctl = story->ctl;
    struct facts *facts = &story->facts;
    /* On a copy: that the key was asked for can decide the verdict. */
    struct facts asked = *facts;
    const struct api_key *key = facts_key(&asked);

    tell(ctl, "client", facts->address_text);
    tell(ctl, "key", key->name != NULL ? key->name : key->id);
    tell(ctl, "plan", key->plan);
    tell(ctl, "method", vars_get(facts->vars, "REQUEST_METHOD"));
    tell(ctl, "host", facts_host(facts));
    tell(ctl, "path", facts->paths.served);
    tell(ctl, "handler", story->handler != NULL ? story->handler->name : NULL);

    json_open(&ctl->out, "handlers_passed", '[');
    for (size_t i = 0; i < ctl->conf->handler_count; i++) {
        const struct handler *handler = &ctl->conf->handlers[i];
        if (handler == story->handler)
            break;
        const char *why = reason_against_handler(&asked, handler);
        json_open(&ctl->out, NULL, '{');
        json_text(&ctl->out, "name", handler->name);
        json_text(&ctl->out, "why", why);
        json_close(&ctl->out, '}');
        ctl_say(ctl, "%-8s not %s: %s", story->handler == NULL && i == 0 ? "handler" : "",
                handler->name, why);
    }
    json_close(&ctl->out, ']');
}

/* Why no limit is asked, or NULL. */
static const char *freedom_of(const struct story *story)
{
    if (monitor_serves(story->handler))
        return "no limit holds this page back";
    if (facts_address_in(&story->facts, &story->ctl->conf->exempt))
        return "the address is in exempt";
    if (story->standing != NULL && story->standing->kind == OVERRIDE_ALLOW)
        return ctl_must(
            arena_printf(&story->ctl->arena, "%s is allowed by hand", story->standing->client));
    return NULL;
}

static void tell_limits(struct story *story)
{
    static const char *const columns[] = {"name:LIMIT", "applies", "client", "cost", "why", NULL};
    struct ctl *ctl = story->ctl;
    const struct conf *conf = ctl->conf;
    struct text_table table = {.ctl = ctl, .columns = columns};
    struct claim claim;

    story->conflict = freedom_of(story) == NULL && story->facts.key.conflict;
    for (size_t i = 0; i < conf->limit_count; i++) {
        const struct limit *limit = &conf->limits[i];
        struct facts facts = story->facts;
        const char *freedom = quota_spares(&facts, story->handler, limit)
                                  ? "only a limit that gives its very path holds the quota page"
                                  : freedom_of(story);
        const bool applies = freedom == NULL && policy_claim(&facts, limit, &claim);
        story->conflict |= freedom == NULL && limit->mode == MODE_ENFORCE && facts.key.conflict;
        story->capped |= applies && limit->mode == MODE_ENFORCE && limit->running > 0;
        text_table_text(&table, limit->name);
        text_table_text(&table, !applies ? "no" : limit->mode == MODE_WATCH ? "watch" : "yes");
        text_table_text(&table, applies ? claim.client : NULL);
        if (applies) {
            text_table_number(&table, claim.cost);
            limit_query_add(&story->query, &ctl->arena, conf->redis.prefix, limit, claim.quota,
                            claim.client, claim.cost);
        } else {
            text_table_text(&table, NULL);
        }
        text_table_text(&table, freedom != NULL
                                    ? freedom
                                    : reason_for_limit(&facts, limit, applies ? &claim : NULL));
    }
    ctl_must(ctl->arena.failed || story->facts.vars->arena.failed ? NULL : ctl);
    ctl_say(ctl, "%s", "");
    text_table_print(&table, "limits", "There are no limits.");
}

static void tell_counters(struct story *story)
{
    static const char *const columns[] = {SURVEY_COLUMNS, NULL};
    struct text_table table = {.ctl = story->ctl, .columns = columns};
    struct limit_query *query = &story->query;

    limit_query_make_peek(query);
    if (story->knows_counts && query->count > 0)
        story->knows_counts = story->store.ops->peek(&story->store, query);
    for (size_t i = 0; story->knows_counts && i < query->count; i++)
        if (!query->counters[i].is_ban)
            survey_add_cells(&table, &query->counters[i]);
    if (table.count > 0)
        ctl_say(story->ctl, "%s", "");
    text_table_print(&table, "counters", NULL);
}

static struct ending refusal(struct story *story, const struct counter *over)
{
    struct arena *arena = &story->ctl->arena;
    const struct limit_query *query = &story->query;
    const char *name = over->limit->name;
    const char *why = over->is_ban
                          ? arena_printf(arena, "%s has banned %s", name, over->client)
                          : arena_printf(arena, "%s (%s) is used up", name, over->rate->text);
    struct counter *longest = ctl_must(arena_alloc(arena, sizeof *longest));

    /* Where a limit has a ban that has not begun, this request would begin it. */
    *longest = *over;
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *used_up = &query->counters[i];
        for (size_t b = i + 1; used_up->result.wait_ms > 0 && b < query->count; b++) {
            const struct counter *ban = &query->counters[b];
            if (ban->limit != used_up->limit->ban || ban->limit->mode != MODE_ENFORCE ||
                ban->result.wait_ms > 0 || ban->rate->window_ms <= longest->result.wait_ms)
                continue;
            *longest = *ban;
            longest->result.wait_ms = ban->rate->window_ms;
            why = arena_printf(arena, "%s (%s) is used up, and this request would start its ban",
                               ban->limit->name, used_up->rate->text);
        }
    }
    return (struct ending){"refuse", ctl_must(arena_strdup(arena, why)), longest->limit->status,
                           longest};
}

static struct ending conclude(struct story *story, struct counter *manual_ban)
{
    const struct counter *over = limit_query_worst(&story->query, MODE_ENFORCE);
    const char *freedom = freedom_of(story);

    if (facts_address_in(&story->facts, &story->ctl->conf->deny))
        return (struct ending){"deny", "the address is in deny", 403, NULL};
    if (story->handler == NULL)
        return (struct ending){"invalid", "no handler matches", 404, NULL};
    if (monitor_serves(story->handler)) {
        const char *objection = monitor_objection(&story->facts, story->handler);
        return objection != NULL ? (struct ending){"deny", objection, 403, NULL}
                                 : (struct ending){"pass", freedom, 0, NULL};
    }
    if (story->standing != NULL && story->standing->kind == OVERRIDE_BAN) {
        *manual_ban = standing_as_counter(story->standing, &story->overrides);
        return (struct ending){"refuse",
                               ctl_must(arena_printf(&story->ctl->arena, "%s is banned by hand",
                                                     story->standing->client)),
                               manual_ban->limit->status, manual_ban};
    }
    if (story->conflict)
        return (struct ending){"invalid", "the request has two different API keys", 400, NULL};
    if (!story->knows_counts && !story->store.absent)
        return (struct ending){"unknown", "the counts and bans cannot be read", 0, NULL};
    if (over != NULL)
        return refusal(story, over);
    if (story->store.absent)
        return (struct ending){"pass", "stintd is not running, so nothing has been used", 0, NULL};
    return (struct ending){"pass",
                           freedom != NULL ? freedom
                           : story->capped
                               ? "no rate refuses it, but running may if many are in progress"
                               : "no limit refuses it",
                           0, NULL};
}

static void tell_ending(struct story *story)
{
    struct ctl *ctl = story->ctl;
    struct counter manual_ban;
    const struct ending ending = conclude(story, &manual_ban);
    const int64_t wait_ms = ending.over != NULL ? ending.over->result.wait_ms : 0;
    char wait[UNITS_TEXT_SIZE];
    char status[32] = "";

    json_text(&ctl->out, "verdict", ending.verdict);
    json_text(&ctl->out, "why", ending.why);
    json_text(&ctl->out, "limit", ending.over != NULL ? ending.over->limit->name : NULL);
    json_number(&ctl->out, "status", ending.status);
    json_number(&ctl->out, "retry_after", divide_up(wait_ms, SECOND_MS));
    if (ending.status != 0)
        snprintf(status, sizeof status, " (%" PRId64 ")", ending.status);
    ctl_say(ctl, "%s", "");
    ctl_say(ctl, "verdict  %s%s: %s%s%s", ending.verdict, status, ending.why,
            wait_ms > 0 ? "; retry after " : "",
            wait_ms > 0 ? units_format_roughly(wait_ms, wait) : "");
}

static enum ctl_status explain(struct ctl *ctl, struct vars *vars)
{
    struct story story = {.ctl = ctl};
    const char *variable = ctl_lacks(ctl, "secret");

    if (variable != NULL && vars_get(vars, "HTTP_COOKIE") != NULL)
        ctl_warn("${%s} is not set, so every visitor counts as new", variable);
    facts_init(&story.facts, ctl->conf, vars, clock_wall_ms());
    story.handler = policy_handler(&story.facts);
    story.knows_counts = admin_store_open(&story.store, ctl) &&
                         story.store.ops->overrides(&story.store, &story.overrides);
    story.standing = standing_of(&story.facts, &story.overrides);
    tell_request(&story);
    tell_limits(&story);
    tell_counters(&story);
    tell_ending(&story);
    overrides_free(&story.overrides);
    return admin_store_finish(&story.store, story.knows_counts || story.store.absent);
}

static enum ctl_status run(struct ctl *ctl)
{
    struct vars vars;

    memset(&vars, 0, sizeof vars);
    const enum ctl_status status = !sample_read(ctl, &vars) ? CTL_USAGE
                                   : !ctl_load(ctl)         ? CTL_FINDING
                                                            : explain(ctl, &vars);
    vars_free(&vars);
    return status;
}

const struct command explain_command = {
    "explain", "ADDRESS URL [-X METHOD] [-H HEADER]... [--var NAME=VALUE]...",
    "say what would happen to a request, and why",
    "Prints the client, the handler, why each limit applies or not, its cost, what is left, and\n"
    "the verdict. It spends nothing. URL is whole, or just a path.\n\n"
    "  -X METHOD         the method (GET)\n"
    "  -H HEADER         a header, as in -H 'X-API-Key: 1234'\n"
    "  --var NAME=VALUE  a variable of the web server, such as REMOTE_USER, or SCRIPT_NAME after "
    "a\n"
    "                    rewrite\n",
    run};
