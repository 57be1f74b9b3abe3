/* explain.c: what a gateway would do with one request, and why. It drives admit/ as the gateway
 * does, but only peeks at the counters, and prints the trace. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "admit/admit.h"
#include "base/clock.h"
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/key_directory.h"
#include "ctl/live/reasons.h"
#include "ctl/live/sample.h"
#include "ctl/live/shield_view.h"
#include "ctl/live/survey.h"

#define WORDS(trace, ...) ((const char *)ctl_must(arena_printf(&(trace)->ctl->arena, __VA_ARGS__)))

struct trace {
    struct ctl *ctl;
    struct admin_store store;
    bool knows_counts;
    bool held_by_shield;
    struct overrides overrides;
    struct key_lookups lookups;
    struct limit_query query;
    struct admission admission;
};

static void tell(struct ctl *ctl, const char *name, const char *text)
{
    json_text(&ctl->out, name, text);
    if (text != NULL && *text != '\0')
        ctl_say(ctl, "%-8s %s", name, text);
}

static void tell_request(struct trace *trace)
{
    struct ctl *ctl = trace->ctl;
    struct facts *facts = &trace->admission.facts;
    const struct handler *chosen = trace->admission.handler;
    const struct api_key *key = facts_key(facts);

    tell(ctl, "client", facts->address_text);
    tell(ctl, "key", key->name != NULL ? key->name : key->id);
    if (key->id == NULL && key->sent && !key->unchecked)
        ctl_say(ctl, "%-8s %s", "key",
                key->expired_name != NULL ? WORDS(trace, "(expired) %s", key->expired_name)
                                          : "(unknown)");
    tell(ctl, "plan", key->plan);
    tell(ctl, "method", vars_get(facts->vars, "REQUEST_METHOD"));
    tell(ctl, "host", facts_host(facts));
    tell(ctl, "path", facts->paths.served);
    tell(ctl, "handler", chosen != NULL ? chosen->name : NULL);
    if (chosen == NULL && trace->admission.question.kind != QUESTION_FORWARD)
        ctl_say(ctl, "%-8s none: the web server runs the page, if the verdict lets it", "handler");

    json_open(&ctl->out, "handlers_passed", '[');
    for (size_t i = 0; i < ctl->conf->handler_count; i++) {
        const struct handler *handler = &ctl->conf->handlers[i];
        if (handler == chosen)
            break;
        const char *why = reason_against_handler(facts, handler);
        json_open(&ctl->out, NULL, '{');
        json_text(&ctl->out, "name", handler->name);
        json_text(&ctl->out, "why", why);
        json_close(&ctl->out, '}');
        ctl_say(ctl, "%-8s not %s: %s",
                trace->admission.question.kind == QUESTION_FORWARD && chosen == NULL && i == 0
                    ? "handler"
                    : "",
                handler->name, why);
    }
    json_close(&ctl->out, ']');
}

static const char *exemption_in_words(const struct trace *trace, enum exemption exemption)
{
    static const char *const words[] = {
        [EXEMPT_STAFF_PAGE] = "no limit holds this page back",
        [EXEMPT_ADDRESS] = "the address is in exempt",
        [EXEMPT_QUOTA_PAGE] = "only a limit that gives its very path holds the quota page",
    };

    return exemption == EXEMPT_BY_HAND
               ? WORDS(trace, "%s is allowed by hand", trace->admission.override->client)
               : words[exemption];
}

static const struct claim *claim_of(const struct admission *admission, const struct limit *limit)
{
    for (size_t i = 0; i < admission->claim_count; i++)
        if (admission->claims[i].limit == limit)
            return &admission->claims[i];
    return NULL;
}

static void tell_limits(struct trace *trace)
{
    static const char *const columns[] = {"name:LIMIT", "applies", "client", "cost", "why", NULL};
    struct ctl *ctl = trace->ctl;
    struct admission *admission = &trace->admission;
    struct text_table table = {.ctl = ctl, .columns = columns};

    for (size_t i = 0; i < ctl->conf->limit_count; i++) {
        const struct limit *limit = &ctl->conf->limits[i];
        const struct claim *claim = claim_of(admission, limit);
        const char *exemption = exemption_in_words(trace, admit_exemption(admission, limit));
        text_table_text(&table, limit->name);
        text_table_text(&table, claim == NULL ? "no" : limit->mode == MODE_WATCH ? "watch" : "yes");
        text_table_text(&table, claim != NULL ? claim->client : NULL);
        if (claim != NULL)
            text_table_number(&table, claim->cost);
        else
            text_table_text(&table, NULL);
        text_table_text(&table, exemption != NULL
                                    ? exemption
                                    : reason_for_limit(&admission->facts, limit, claim));
    }
    ctl_say(ctl, "%s", "");
    text_table_print(&table, "limits", "There are no limits.");
}

static void tell_counters(struct trace *trace)
{
    static const char *const columns[] = {SURVEY_COLUMNS, NULL};
    struct text_table table = {.ctl = trace->ctl, .columns = columns};

    for (size_t i = 0; trace->knows_counts && i < trace->ctl->conf->limit_count; i++) {
        const struct claim *claim = claim_of(&trace->admission, &trace->ctl->conf->limits[i]);
        for (size_t c = 0; claim != NULL && c < claim->counter_count; c++)
            if (!trace->query.counters[claim->first_counter + c].is_ban)
                survey_add_cells(&table, &trace->query.counters[claim->first_counter + c]);
    }
    if (table.count > 0)
        ctl_say(trace->ctl, "%s", "");
    text_table_print(&table, "counters", NULL);
}

static const char *why_it_passes(const struct trace *trace)
{
    const struct admission *admission = &trace->admission;

    if (trace->store.absent && !admit_is_staff_page(admission))
        return "stintd is not running, so nothing has been used";
    if (admission->exemption != EXEMPT_NOT)
        return exemption_in_words(trace, admission->exemption);
    if (trace->held_by_shield)
        return "no limit refuses it, but the shield may, since its class is flooded";
    for (size_t i = 0; i < admission->claim_count; i++)
        if (admission->claims[i].limit->mode == MODE_ENFORCE &&
            admission->claims[i].limit->running > 0)
            return "no rate refuses it, but running may if many are in progress";
    return "no limit refuses it";
}

static const char *why_of(const struct trace *trace)
{
    const struct decision *decision = &trace->admission.decision;
    const struct counter *over = decision->counter;

    switch (decision->kind) {
    case DECISION_PASS:
    case DECISION_STAFF_PAGE:
        return why_it_passes(trace);
    case DECISION_PREFLIGHT:
        return "stintd answers this CORS preflight itself";
    case DECISION_DENIED:
        return "the address is in deny";
    case DECISION_BLOCKED:
        return WORDS(trace, "[block %s] holds", decision->rule);
    case DECISION_NO_HANDLER:
        return "no handler matches";
    case DECISION_MANUAL_BAN:
        return WORDS(trace, "%s is banned by hand", trace->admission.override->client);
    case DECISION_RATE:
        return WORDS(trace, "%s (%s) is used up", decision->rule, decision->rate);
    case DECISION_BAN:
        if (!over->ban_begins)
            return WORDS(trace, "%s has banned %s", decision->rule, over->client);
        while ((--over)->result.wait_ms == 0)
            continue;
        return WORDS(trace, "%s (%s) is used up, and this request would start its ban",
                     decision->rule, over->rate->text);
    default:
        return decision->cause;
    }
}

static const char *verdict_of(const struct decision *decision)
{
    if (decision->status < 400)
        return "pass";
    return decision_has_wait(decision)                                     ? "refuse"
           : decision->status == 403 || decision->kind == DECISION_BLOCKED ? "deny"
                                                                           : "invalid";
}

static void tell_decision(struct trace *trace)
{
    struct ctl *ctl = trace->ctl;
    const struct decision *decision = &trace->admission.decision;
    const bool unknown = (decision->kind == DECISION_PASS || decision->kind == DECISION_ERROR) &&
                         !trace->knows_counts && !trace->store.absent;
    const char *verdict = unknown ? "unknown" : verdict_of(decision);
    const char *why = unknown ? "the counts and bans cannot be read" : why_of(trace);
    char wait[UNITS_TEXT_SIZE];

    json_text(&ctl->out, "verdict", verdict);
    json_text(&ctl->out, "why", why);
    json_text(&ctl->out, "limit", decision->rule);
    json_number(&ctl->out, "status", decision->status);
    json_number(&ctl->out, "retry_after", decision_retry_after_s(decision));
    ctl_say(ctl, "%s", "");
    ctl_say(ctl, "verdict  %s%s: %s%s%s", verdict,
            decision->status != 0 ? WORDS(trace, " (%d)", decision->status) : "", why,
            decision_has_wait(decision) ? "; retry after " : "",
            decision_has_wait(decision) ? units_format_roughly(decision->wait_ms, wait) : "");
}

static void plan(struct trace *trace, struct vars *vars)
{
    trace->query = (struct limit_query){.count = 0};
    trace->admission = (struct admission){.query = &trace->query,
                                          .lookups = &trace->lookups,
                                          .question = admit_usual_question(trace->ctl->conf)};
    admit_identify(&trace->admission, trace->ctl->conf, vars, clock_wall_ms());
    admit_plan(&trace->admission, &trace->overrides);
    ctl_must(vars->arena.failed ? NULL : vars);
}

/* Whether the script changes the plan: it finds a handler, or brings a limit under the same one. */
static bool matters(const struct admission *with, const struct admission *without)
{
    if (without->decision.kind == DECISION_NO_HANDLER || with->handler != without->handler)
        return without->decision.kind == DECISION_NO_HANDLER && with->handler != NULL &&
               with->handler->kind != HANDLER_BUILTIN;
    if (with->block != NULL && without->block == NULL)
        return true;
    for (size_t i = 0; i < with->claim_count; i++)
        if (claim_of(without, with->claims[i].limit) == NULL)
            return true;
    return false;
}

/* A web server runs index.php for a folder's URL: its own or, after a rewrite, that of a folder
 * above. Returns the nearest that changes the plan, and leaves the plan for it; or NULL. */
static const char *try_index_scripts(struct trace *trace, struct vars *vars)
{
    const struct admission plain = trace->admission;
    const char *folder = plain.facts.paths.served;
    const char *given = vars_get(vars, "SCRIPT_NAME");

    for (size_t length = strlen(folder); length > 0; length--) {
        if (folder[length - 1] != '/')
            continue;
        const char *script = WORDS(trace, "%.*sindex.php", (int)length, folder);
        vars_set(vars, "SCRIPT_NAME", script);
        plan(trace, vars);
        if (matters(&trace->admission, &plain))
            return script;
    }
    vars_set(vars, "SCRIPT_NAME", given);
    plan(trace, vars);
    return NULL;
}

static enum ctl_status explain(struct ctl *ctl, struct vars *vars, bool names_script)
{
    struct trace trace = {.ctl = ctl};
    const char *variable = ctl_lacks(ctl, "secret");
    const char *script = NULL;

    if (variable != NULL && vars_get(vars, "HTTP_COOKIE") != NULL)
        ctl_warn("${%s} is not set, so every visitor counts as new", variable);
    trace.knows_counts = admin_store_open(&trace.store, ctl) &&
                         admin_store_overrides(&trace.store, &trace.overrides);
    if (ctl->conf->key_store == KEY_STORE_REDIS) {
        trace.lookups = key_lookups_for(ctl->conf, vars);
        trace.knows_counts =
            trace.knows_counts && key_directory_look_up(&trace.store, &trace.lookups);
    }
    plan(&trace, vars);
    const char *last_slash = strrchr(trace.admission.facts.paths.served, '/');
    if (!names_script && last_slash != NULL && last_slash[1] == '\0' &&
        strstr(trace.admission.facts.paths.served, ".php/") == NULL)
        script = try_index_scripts(&trace, vars);

    limit_query_make_peek(&trace.query);
    if (trace.knows_counts && trace.query.count > 0)
        trace.knows_counts = admin_store_decide(&trace.store, &trace.query);
    limit_query_foresee_bans(&trace.query);
    admit_finish(&trace.admission);

    tell_request(&trace);
    tell(ctl, "note",
         script == NULL ? NULL
                        : WORDS(&trace,
                                "the answer depends on the script that the web server runs. This "
                                "is for %s; name another with --var SCRIPT_NAME=PATH",
                                script));
    const struct block *block = trace.admission.block;
    tell(ctl, "block",
         block == NULL ? NULL
                       : WORDS(&trace, "%s%s", block->name,
                               block->mode == MODE_WATCH ? " (only watches)" : ""));
    trace.held_by_shield = shield_view_tell(ctl, &trace.admission);
    tell_limits(&trace);
    tell_counters(&trace);
    tell_decision(&trace);
    overrides_free(&trace.overrides);
    return admin_store_finish(&trace.store, trace.knows_counts || trace.store.absent);
}

static enum ctl_status run(struct ctl *ctl)
{
    struct vars vars;

    bool names_script = false;

    memset(&vars, 0, sizeof vars);
    const enum ctl_status status = !sample_read(ctl, &vars, &names_script) ? CTL_USAGE
                                   : !ctl_load(ctl)                        ? CTL_FINDING
                                                    : explain(ctl, &vars, names_script);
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
