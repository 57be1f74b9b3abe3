/* metering.c: what a request adds to its key's usage. Each function is for `usage = yes` only. */
#include "config.h"

#include "gateway/request.h"

static void note(struct request *request, struct usage_row row)
{
    struct facts *facts = &request->admission.facts;

    row.name = facts_key(facts)->name;
    row.day = facts->now_ms / DAY_MS;
    if (row.name != NULL)
        recorder_note(request->gateway->recorder, &row);
}

void metering_note_run(struct request *request)
{
    const struct question *question = &request->admission.question;
    struct facts *facts = &request->admission.facts;

    if ((question->kind != QUESTION_FORWARD && question->kind != QUESTION_PAGE) ||
        facts_key(facts)->name == NULL)
        return;
    const struct price price = policy_price(facts);
    /* An authorizer is never told the status. */
    const bool waits = price.limit != NULL && price.limit->count == COUNT_STATUS &&
                       (question->kind == QUESTION_FORWARD || question->from_module);
    if (waits)
        request->price = price;
    note(request, (struct usage_row){.admitted = 1, .cost = waits ? 0 : price.cost});
}

void metering_note_status(struct request *request, int status)
{
    if (limit_counts_status(request->price.limit, status))
        note(request, (struct usage_row){.cost = request->price.cost});
}

void metering_note_decision(struct request *request)
{
    const struct decision *decision = &request->admission.decision;

    if (request->admission.question.kind != QUESTION_ERROR_PAGE &&
        (decision_has_wait(decision) || decision->kind == DECISION_BLOCKED))
        note(request, (struct usage_row){.refused = 1});
}
