/* request_log.c: the log lines about a request. */
#include "config.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "gateway/request.h"

#define ID_MAX 128
#define ID_CHARACTERS TEXT_LETTERS TEXT_DIGITS "-_@.:+/="
#define DETAILS_SIZE (5 * LOG_FIELD_SIZE)

void request_log_fault(const struct request *request, const char *event, const char *format, ...)
{
    const struct admission *admission = &request->admission;
    char cause[512];
    char path[LOG_FIELD_SIZE];

    FORMAT_INTO(cause, format);
    log_fault("event=%s client=%s handler=%s path=%s cause=\"%s\"", event,
              admission->facts.address_text,
              admission->handler != NULL ? admission->handler->name : "-",
              log_field(admission->facts.paths.served, path), cause);
}

static const char *mode_of(const struct limit *limit)
{
    return limit != NULL && limit->mode == MODE_WATCH ? "watch" : "enforce";
}

static const char *source_of(const struct admission *admission, const struct decision *decision)
{
    const enum decider decider = admission->query->decided_by;

    if (decision->counter == NULL)
        return decision->kind == DECISION_CAP ? "slots" : "overrides";
    return decider == DECIDER_NONE
               ? "none"
               : decider_names[decider == DECIDER_FALLBACK ? DECIDER_MEMORY : decider];
}

static const char *usable_id(const char *id)
{
    return id != NULL && text_made_of(id, ID_CHARACTERS) && strlen(id) <= ID_MAX ? id : NULL;
}

/* Apache's mod_unique_id sets UNIQUE_ID. A header counts only from a trusted proxy. */
static void choose_id(struct admission *admission)
{
    struct vars *vars = admission->facts.vars;
    const char *id = admission->request_id;
    char made[LOG_ID_SIZE];

    if (id == NULL)
        id = usable_id(vars_get(vars, "UNIQUE_ID"));
    if (id == NULL)
        id = usable_id(vars_get(vars, "REQUEST_ID"));
    if (id == NULL && admission->facts.forwarded)
        id = usable_id(vars_get(vars, "HTTP_X_REQUEST_ID"));
    admission->request_id = id != NULL ? id : arena_strdup(&vars->arena, log_new_id(made));
}

/* The fields that say which request it was. The query is left out, since it may hold a key. */
static const char *details_of(struct admission *admission, char details[DETAILS_SIZE])
{
    struct facts *facts = &admission->facts;
    char fields[4][LOG_FIELD_SIZE];

    snprintf(details, DETAILS_SIZE, "host=%s method=%s path=%s user_agent=%s request_id=%s",
             log_field(facts_host(facts), fields[0]),
             log_field(vars_get(facts->vars, "REQUEST_METHOD"), fields[1]),
             log_field(facts->paths.requested, fields[2]),
             log_field(vars_get(facts->vars, "HTTP_USER_AGENT"), fields[3]),
             admission->request_id != NULL ? admission->request_id : "-");
    return details;
}

/* The name of the request's key, or NULL if keys have no names or this one is not known. */
static const char *customer_of(struct facts *facts)
{
    return conf_lists_keys(facts->conf) ? facts_key(facts)->name : NULL;
}

/* An expired key is no key, but its holder is the one who will ask why it is blocked. */
static const char *customer_or_former(struct facts *facts)
{
    const char *customer = customer_of(facts);

    return customer != NULL ? customer : facts->key.expired_name;
}

static void log_wait(struct admission *admission, const struct decision *decision)
{
    struct facts *facts = &admission->facts;
    const char *customer = customer_of(facts);
    const char *key = customer != NULL ? customer : facts->key.id;
    struct log_subject *subject =
        log_refusal_due(facts->address_text, key, decision->rule, customer != NULL);
    char details[DETAILS_SIZE];
    char field[LOG_FIELD_SIZE];

    choose_id(admission);
    if (subject != NULL)
        log_refusal(subject,
                    "event=refused client=%s key=%s limit=%s rate=%s retry_after=%" PRId64
                    " mode=%s store=%s %s",
                    facts->address_text, log_field(key, field), decision->rule, decision->rate,
                    decision_retry_after_s(decision), mode_of(decision->limit),
                    source_of(admission, decision), details_of(admission, details));
}

static void log_denial(struct admission *admission)
{
    const char *client = admission->facts.address_text;
    struct log_subject *subject = log_refusal_due(client, NULL, NULL, false);
    char details[DETAILS_SIZE];

    choose_id(admission);
    if (subject != NULL)
        log_refusal(subject, "event=denied client=%s %s", client, details_of(admission, details));
}

void request_log_decision(struct request *request, const struct decision *decision)
{
    const char *event = decision->kind == DECISION_FORBIDDEN     ? "forbidden"
                        : decision->kind == DECISION_BAD_REQUEST ? "bad_request"
                        : decision->kind == DECISION_NO_HANDLER  ? "no_handler"
                        : decision->kind == DECISION_OVERLOADED  ? "overloaded"
                                                                 : NULL;

    /* The shield logs an overload as a whole, so its id is for the web server's log. */
    if (decision->kind == DECISION_SHIELD)
        choose_id(&request->admission);
    else if (decision_has_wait(decision))
        log_wait(&request->admission, decision);
    else if (decision->kind == DECISION_DENIED)
        log_denial(&request->admission);
    else if (event != NULL)
        request_log_fault(request, event, "%s", decision->cause);
}

void request_log_block(struct request *request)
{
    struct admission *admission = &request->admission;
    const struct block *block = admission->block;
    const char *client = admission->facts.address_text;
    const char *customer = customer_or_former(&admission->facts);
    struct log_subject *subject = log_refusal_due(client, customer, block->name, customer != NULL);
    char details[DETAILS_SIZE];
    char field[LOG_FIELD_SIZE];

    choose_id(admission);
    if (subject != NULL)
        log_refusal(subject,
                    "event=blocked client=%s block=%s status=%" PRId64 " mode=%s key=%s %s", client,
                    block->name, block->status, block->mode == MODE_WATCH ? "watch" : "enforce",
                    log_field(customer, field), details_of(admission, details));
}

void request_log_new_bans(const struct request *request)
{
    const struct limit_query *query = request->admission.query;

    for (size_t i = 0; i < query->count; i++) {
        const struct counter *ban = &query->counters[i];
        if (ban->ban_begins && ban->result.wait_ms > 0)
            log_ban(ban->key, "event=banned client=%s limit=%s seconds=%" PRId64 " mode=%s",
                    request->admission.facts.address_text, ban->limit->name,
                    divide_up(ban->result.wait_ms, SECOND_MS), mode_of(ban->limit));
    }
}
