#include "config.h"

#include "admit/admit.h"

#include <inttypes.h>
#include <string.h>

#include "admit/builtin.h"
#include "admit/cors.h"
#include "admit/match.h"
#include "admit/shield/visit.h"
#include "proto/set_cookie.h"

static bool undecided(const struct admission *admission)
{
    return admission->decision.kind == DECISION_PASS;
}

static bool decide(struct admission *admission, struct decision decision)
{
    if (undecided(admission))
        admission->decision = decision;
    return undecided(admission);
}

bool admit_refuse(struct admission *admission, enum decision_kind kind, int status,
                  const char *cause)
{
    return decide(admission, (struct decision){.kind = kind, .status = status, .cause = cause});
}

bool admit_is_staff_page(const struct admission *admission)
{
    const struct handler *handler = admission->handler;

    return handler != NULL &&
           (handler->builtin == BUILTIN_METRICS || handler->builtin == BUILTIN_STATUS);
}

struct question admit_usual_question(const struct conf *conf)
{
    for (size_t i = 0; i < conf->handler_count; i++)
        if (conf->handlers[i].kind != HANDLER_BUILTIN)
            return (struct question){.kind = QUESTION_FORWARD};
    return (struct question){.kind = QUESTION_PAGE, .from_module = true};
}

/* A built-in page must not stand in for an error page, which may be that of its own password. */
static const struct handler *choose_handler(struct admission *admission)
{
    const struct question *question = &admission->question;

    if (question->kind == QUESTION_FORWARD)
        return policy_handler(&admission->facts);
    return question->from_module &&
                   (question->kind == QUESTION_PAGE || question->kind == QUESTION_BUILTIN)
               ? policy_builtin(&admission->facts)
               : NULL;
}

/* A key that could not be looked up may be good, so it must not be blocked or sent to another
 * handler for being invalid. */
static void refuse_unchecked_key(struct admission *admission)
{
    if (admission->facts.key_matters && facts_key(&admission->facts)->unchecked)
        admit_refuse(admission, DECISION_ERROR, 503, "the API key cannot be checked just now");
}

bool admit_identify(struct admission *admission, const struct conf *conf, struct vars *vars,
                    int64_t now_ms)
{
    struct facts *facts = &admission->facts;

    facts_init(facts, conf, vars, now_ms);
    facts->lookups = admission->lookups;
    if (admission->question.from_module)
        facts_note_virtual_host(facts, admission->question.foreign_host);
    if (facts_address_in(facts, &conf->deny))
        admit_refuse(admission, DECISION_DENIED, 403,
                     "requests from this address are not accepted");
    admission->handler = choose_handler(admission);
    refuse_unchecked_key(admission);
    if (facts_address_in(facts, &conf->exempt))
        admission->exemption = EXEMPT_ADDRESS;

    if (admit_is_staff_page(admission)) {
        admission->exemption = EXEMPT_STAFF_PAGE;
        return decide(admission, builtin_judge_staff_page(facts, admission->handler));
    }
    if (vars_content_length(vars) == LENGTH_INVALID)
        return admit_refuse(admission, DECISION_BAD_REQUEST, 400, "CONTENT_LENGTH is not a number");
    if (admission->handler == NULL && admission->question.kind == QUESTION_FORWARD &&
        !vars->arena.failed)
        return admit_refuse(admission, DECISION_NO_HANDLER, 404, "no handler matches this request");
    return undecided(admission);
}

/* Whether a banned key is sent behind another, which the handler might serve. */
static bool hides_banned_key(struct facts *facts, const struct overrides *list)
{
    const struct strings ids = facts_key_ids(facts);

    if (facts->lookups != NULL && facts->lookups->too_many)
        return true;
    for (size_t i = 0; i < ids.count; i++)
        if (overrides_find(list, OVERRIDE_BAN, NULL, ids.items[i], facts->now_ms) != NULL)
            return true;
    return false;
}

/* The ban if there is one, else the allow entry. With two keys, neither counts as allowed. */
static const struct override *find_override(struct facts *facts, const struct overrides *list)
{
    const struct addr *address = facts->has_address ? &facts->address : NULL;
    const struct api_key none = {.id = NULL};
    const struct api_key *key =
        list->keys_end_ms > overrides_now_ms(list, facts->now_ms) ? facts_key(facts) : &none;
    const struct override *ban =
        overrides_find(list, OVERRIDE_BAN, address, key->id, facts->now_ms);

    if (ban != NULL)
        return ban;
    facts->key_matters |= key->conflict && hides_banned_key(facts, list);
    return overrides_find(list, OVERRIDE_ALLOW, address, key->conflict ? NULL : key->id,
                          facts->now_ms);
}

static void apply_overrides(struct admission *admission, const struct overrides *list)
{
    const struct override *found = list->count > 0 ? find_override(&admission->facts, list) : NULL;
    const int64_t now_ms = overrides_now_ms(list, admission->facts.now_ms);

    admission->override = found;
    if (found != NULL && found->kind == OVERRIDE_BAN)
        decide(admission, (struct decision){.kind = DECISION_MANUAL_BAN,
                                            .status = 429,
                                            .rule = OVERRIDE_LIMIT_NAME,
                                            .rate = "ban",
                                            .now_ms = now_ms,
                                            .wait_ms = found->ends_ms - now_ms});
    else if (found != NULL && admission->exemption == EXEMPT_NOT)
        admission->exemption = EXEMPT_BY_HAND;
}

enum exemption admit_exemption(const struct admission *admission, const struct limit *limit)
{
    return builtin_quota_spares(&admission->facts, admission->handler, limit)
               ? EXEMPT_QUOTA_PAGE
               : admission->exemption;
}

/* Takes from a claim what this kind of question does not ask. Returns whether any is left. */
static bool narrow_claim(const struct question *question, struct claim *claim)
{
    const struct limit *limit = claim->limit;

    claim->end_unknown = question->kind != QUESTION_FORWARD && !question->from_module;
    claim->runs_nothing = question->kind == QUESTION_PASSWORD;
    if (question->kind != QUESTION_ERROR_PAGE &&
        (question->kind != QUESTION_PASSWORD || limit_counts_status(limit, 401)))
        return true;
    claim->checks_ban = claim->cost > 0 && limit->ban != NULL;
    claim->cost = 0;
    return claim->checks_ban || (!claim->runs_nothing && limit->running > 0);
}

static void add_claim(struct admission *admission, struct claim claim)
{
    struct arena *arena = &admission->facts.vars->arena;
    struct limit_query *query = admission->query;
    struct claim *claims =
        arena_grow(arena, admission->claims, admission->claim_count, sizeof claim);

    if (claims == NULL)
        return;
    claim.first_counter = query->count;
    limit_query_add(query, arena, admission->facts.conf->redis.prefix, claim.limit, claim.quota,
                    claim.client, claim.cost);
    if (claim.checks_ban)
        limit_query_add_ban(query, arena, admission->facts.conf->redis.prefix, claim.limit,
                            claim.quota, claim.client);
    claim.counter_count = query->count - claim.first_counter;
    claims[admission->claim_count++] = claim;
    admission->claims = claims;
}

static void add_claims(struct admission *admission, enum mode mode)
{
    const struct conf *conf = admission->facts.conf;
    struct claim claims[CLIENT_NAMES_MAX];

    for (size_t i = 0; i < conf->limit_count; i++) {
        const struct limit *limit = &conf->limits[i];
        if (limit->mode != (int)mode || (admission->skipped != NULL && admission->skipped[i]) ||
            admit_exemption(admission, limit) != EXEMPT_NOT)
            continue;
        const size_t count = policy_claims(&admission->facts, limit, claims);
        for (size_t c = 0; c < count; c++)
            if (narrow_claim(&admission->question, &claims[c]))
                add_claim(admission, claims[c]);
    }
}

/* An allow entry lifts limits only, so that it cannot open what a block has shut. */
static void find_block(struct admission *admission, enum mode mode)
{
    const struct conf *conf = admission->facts.conf;

    if (admission->exemption == EXEMPT_ADDRESS || admission->exemption == EXEMPT_STAFF_PAGE ||
        admission->question.kind == QUESTION_PASSWORD)
        return;
    for (size_t i = 0; admission->block == NULL && i < conf->block_count; i++)
        if (conf->blocks[i].mode == (int)mode &&
            conditions_hold(&admission->facts, &conf->blocks[i].conditions, MATCH_WIDELY))
            admission->block = &conf->blocks[i];
}

/* For a request whose verdict depends on its key. */
static void judge_key(struct admission *admission)
{
    const struct api_key *key = facts_key(&admission->facts);

    /* A browser sends no key with a preflight. It cannot go to the handler uncounted either, since
     * old programs run the page whatever the method is. */
    if (key->conflict)
        admit_refuse(admission, DECISION_BAD_REQUEST, 400,
                     "the request has two different API keys");
    else if (key->id == NULL && cors_is_preflight(&admission->facts))
        admit_refuse(admission, DECISION_PREFLIGHT, 204, NULL);
}

/* The shield has to learn when the page ends, which an authorizer is not told. */
static void find_shield(struct admission *admission)
{
    const struct question *question = &admission->question;

    if (admission->facts.conf->shield_count > 0 && admission->exemption == EXEMPT_NOT &&
        (admission->handler == NULL || admission->handler->kind != HANDLER_BUILTIN) &&
        (question->kind == QUESTION_FORWARD ||
         (question->from_module && question->kind != QUESTION_PASSWORD)))
        admission->shield = visit_shield(&admission->facts);
}

bool admit_plan(struct admission *admission, const struct overrides *overrides)
{
    struct facts *facts = &admission->facts;

    apply_overrides(admission, overrides);
    find_block(admission, MODE_ENFORCE);
    refuse_unchecked_key(admission);
    add_claims(admission, MODE_ENFORCE);
    /* Before the watching rules read the key, since those must change no answer. */
    if (facts->key_matters &&
        (admission->exemption == EXEMPT_NOT ||
         (admission->exemption == EXEMPT_BY_HAND && facts->conf->block_count > 0)))
        judge_key(admission);
    if (admission->block != NULL)
        decide(admission, (struct decision){.kind = DECISION_BLOCKED,
                                            .status = (int)admission->block->status,
                                            .cause = admission->block->message,
                                            .rule = admission->block->name});
    find_block(admission, MODE_WATCH);
    add_claims(admission, MODE_WATCH);
    find_shield(admission);
    if (facts->vars->arena.failed)
        admit_refuse(admission, DECISION_OVERLOADED, 503, "out of memory");
    return undecided(admission);
}

static struct decision refusal_by(const struct counter *over)
{
    return (struct decision){.kind = over->is_ban ? DECISION_BAN : DECISION_RATE,
                             .status = (int)over->limit->status,
                             .rule = over->limit->name,
                             .rate = over->rate->text,
                             .now_ms = over->result.now_ms,
                             .wait_ms = over->result.wait_ms,
                             .limit = over->limit,
                             .counter = over};
}

struct decision admit_cap_refusal(const struct admission *admission, const struct claim *claim,
                                  bool guard)
{
    const struct limit *limit = claim->limit;
    const char *rate = guard ? NULL
                             : arena_printf(&admission->facts.vars->arena, "%" PRId64 "-at-once",
                                            claim_running(claim));

    return (struct decision){.kind = DECISION_CAP,
                             .status = (int)limit->status,
                             .rule = limit->name,
                             .rate = rate != NULL ? rate : "in-progress",
                             .now_ms = admission->facts.now_ms,
                             .wait_ms = SECOND_MS,
                             .limit = limit};
}

bool admit_finish(struct admission *admission)
{
    const struct counter *over = limit_query_worst(admission->query, MODE_ENFORCE);

    if (admission->query->verdict == VERDICT_UNAVAILABLE)
        return admit_refuse(admission, DECISION_ERROR, 503, NULL);
    if (over != NULL)
        return decide(admission, refusal_by(over));
    admission->admitted = undecided(admission);
    if (admission->admitted && admission->handler != NULL &&
        admission->handler->builtin == BUILTIN_QUOTA)
        return decide(admission, builtin_judge_quota_page(&admission->facts, admission->handler));
    return admission->admitted;
}

bool admit_would_refuse(const struct admission *admission, const struct claim *claim,
                        struct decision *refusal)
{
    if (claim->limit->mode != MODE_WATCH || claim->counter_count == 0)
        return false;

    const struct limit_query own = {.counters = admission->query->counters + claim->first_counter,
                                    .count = claim->counter_count};
    const struct counter *over = limit_query_worst(&own, MODE_WATCH);
    if (over != NULL)
        *refusal = refusal_by(over);
    return over != NULL;
}

int64_t admit_delay_ms(const struct admission *admission, const struct claim *claim)
{
    int64_t delay_ms = 0;

    for (size_t i = 0; i < claim->counter_count; i++)
        delay_ms =
            max64(delay_ms, admission->query->counters[claim->first_counter + i].result.delay_ms);
    return delay_ms;
}

void admit_note_set_cookie(struct admission *admission, struct span field)
{
    struct facts *facts = &admission->facts;
    struct limit_query *query = admission->query;
    struct span name;
    struct span value;

    for (size_t c = 0; c < query->count; c++) {
        struct counter *counter = &query->counters[c];
        const struct strings *globs = &counter->limit->login_cookies;
        if (globs->count == 0 || !set_cookie_read(field, facts->now_ms, &name, &value))
            continue;
        char *text = facts_scratch(facts, name.length + 1);
        if (text == NULL)
            return;
        snprintf(text, name.length + 1, "%.*s", (int)name.length, name.text);
        for (size_t i = 0; i < globs->count; i++)
            counter->logged_in |= text_glob(globs->items[i], text);
    }
}
