/* request_log.c: the log lines about a request. */
#include "config.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/log.h"
#include "gateway/request.h"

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

static void log_wait(struct admission *admission, const struct decision *decision)
{
    struct facts *facts = &admission->facts;
    const char *key = conf_lists_keys(facts->conf) ? facts_key(facts)->name : facts->key.id;
    char subject[2 * LOG_FIELD_SIZE];
    char field[LOG_FIELD_SIZE];

    snprintf(subject, sizeof subject, "client=%s key=%s limit=%s", facts->address_text,
             log_field(key, field), decision->rule);
    log_refusal(subject, "event=refused %s rate=%s retry_after=%" PRId64 " mode=%s store=%s",
                subject, decision->rate, decision_retry_after_s(decision), mode_of(decision->limit),
                source_of(admission, decision));
}

void request_log_decision(struct request *request, const struct decision *decision)
{
    const char *client = request->admission.facts.address_text;
    const char *event = decision->kind == DECISION_FORBIDDEN     ? "forbidden"
                        : decision->kind == DECISION_BAD_REQUEST ? "bad_request"
                        : decision->kind == DECISION_NO_HANDLER  ? "no_handler"
                        : decision->kind == DECISION_OVERLOADED  ? "overloaded"
                                                                 : NULL;

    /* The shield logs an overload as a whole. */
    if (decision->kind == DECISION_SHIELD)
        return;
    if (decision_has_wait(decision))
        log_wait(&request->admission, decision);
    else if (decision->kind == DECISION_DENIED)
        log_refusal(client, "event=denied client=%s", client);
    else if (event != NULL)
        request_log_fault(request, event, "%s", decision->cause);
}

void request_log_block(const struct request *request)
{
    const struct block *block = request->admission.block;
    char subject[2 * LOG_FIELD_SIZE];

    snprintf(subject, sizeof subject, "client=%s block=%s", request->admission.facts.address_text,
             block->name);
    log_refusal(subject, "event=blocked %s status=%" PRId64 " mode=%s", subject, block->status,
                block->mode == MODE_WATCH ? "watch" : "enforce");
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
