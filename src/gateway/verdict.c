/* verdict.c: takes the place of the handler's call when the web server runs the page itself. It
 * says "pass", and then follows mod_stintd's report, so that outcome.c makes the same charges and
 * releases as for a forwarded request. proto/module.h describes what is said. */
#include "config.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "gateway/request.h"
#include "pages/identity.h"
#include "pages/rate_headers.h"
#include "proto/module.h"

/* How long, in all, a page may wait for its client and keep a slot that other clients need. */
#define SLOW_CLIENT_MS (3 * SECOND_MS)
#define REPORT_WITHIN_MS HOUR_MS

/* An authorizer gets no SCRIPT_NAME. But lighttpd names the new URL after a rewrite, and a folder's
 * index page is the end of SCRIPT_FILENAME. */
static void name_script(struct vars *vars)
{
    const char *rewritten = vars_filled(vars, "REDIRECT_URI");
    const char *uri = rewritten != NULL ? rewritten : vars_filled(vars, "REQUEST_URI");
    const char *file = vars_filled(vars, "SCRIPT_FILENAME");
    const char *name = file != NULL ? strrchr(file, '/') : NULL;
    char *path = uri != NULL ? arena_copy(&vars->arena, uri, strcspn(uri, "?")) : NULL;

    if (path == NULL || *path != '/')
        return;
    text_percent_decode(path, "");
    const bool is_index = name != NULL && strrchr(path, '/')[1] == '\0' && !strstr(path, name);
    vars_set(vars, "SCRIPT_NAME",
             is_index ? arena_join(&vars->arena, path, name + 1, JOIN_END) : path);
}

void verdict_prepare(struct request *request)
{
    request->body_length = 0;
    request->body_ended = true;
    if (!request->admission.question.from_module)
        name_script(&request->vars);
}

/* Whether anything depends on how the page's run turns out. */
static bool needs_report(const struct request *request)
{
    const struct admission *admission = &request->admission;

    for (size_t i = 0; i < admission->claim_count; i++)
        if (admission->claims[i].cost > 0 && admission->claims[i].limit->count != COUNT_REQUESTS)
            return true;
    return request->slots.count > 0 || request->shield != NULL;
}

static void log_unusable_limits(struct admission *admission)
{
    const struct shield_conf *shield = visit_shield(&admission->facts);

    if (shield != NULL)
        log_fault("event=unusable shield=%s cause=\"it does nothing here, since an authorizer is "
                  "not told when a request ends; forward these requests\"",
                  shield->name);
    for (size_t i = 0; i < admission->claim_count; i++) {
        const struct limit *limit = admission->claims[i].limit;
        if (limit->running > 0 || limit->count != COUNT_REQUESTS)
            log_fault("event=unusable limit=%s cause=\"its %s does nothing here, since an "
                      "authorizer is not told how a request ends; forward these requests\"",
                      limit->name, limit->count != COUNT_REQUESTS ? "count" : "running");
    }
}

static bool write_pass(struct request *request, const char *first_line, struct buffer *to)
{
    const struct question *question = &request->admission.question;
    /* lighttpd drops an authorizer's headers. */
    const bool with_rates = question->from_module && question->kind == QUESTION_PAGE;

    return buffer_add(to, first_line, strlen(first_line)) &&
           (!with_rates || rate_headers_add(&request->admission, to, "\r\n")) &&
           identity_add_variables(&request->admission, to) &&
           (!with_rates || identity_add_headers(&request->admission, to, "\r\n")) &&
           buffer_add(to, "\r\n", 2);
}

enum step step_pass(struct request *request)
{
    const bool from_module = request->admission.question.from_module;

    if (request->conf->usage)
        metering_note_run(request);
    const bool reports = from_module && (request->price.limit != NULL || needs_report(request));
    if (!from_module)
        log_unusable_limits(&request->admission);
    request->answer_cut = !write_pass(request,
                                      !from_module ? "Status: 200 OK\r\n"
                                      : reports    ? MODULE_PASS_AND_REPORT
                                                   : MODULE_PASS,
                                      &request->answer.tail);
    if (request->answer_cut)
        request_log_fault(request, "overloaded", "out of memory");
    if (!reports || request->answer_cut || request->front == NULL)
        return STEP_FLUSH;
    request->call_started_ms = clock_steady_ms();
    request->front->await_report(request->front, &request->answer.tail);
    return STEP_REPORT;
}

/* The wait for a client is not the page's time, so the start of its run moves up. */
static void end_client_wait(struct request *request)
{
    struct page_run *run = &request->page_run;
    const int64_t waited_ms = run->waits_since_ms ? clock_steady_ms() - run->waits_since_ms : 0;

    run->waited_ms += waited_ms;
    run->waits_since_ms = 0;
    request->call_started_ms += waited_ms;
}

static bool take_word(struct span *line, const char *word)
{
    const size_t length = strlen(word);

    if (line->length < length || memcmp(line->text, word, length) != 0)
        return false;
    *line = (struct span){line->text + length, line->length - length};
    return true;
}

static void read_line(struct request *request, struct span line)
{
    int64_t status = 0;

    if (span_is(line, MODULE_SAYS_CLIENT) || span_is(line, MODULE_SAYS_PAGE)) {
        end_client_wait(request);
        if (span_is(line, MODULE_SAYS_CLIENT))
            request->page_run.waits_since_ms = clock_steady_ms();
    } else if (take_word(&line, MODULE_SAYS_COOKIE)) {
        admit_note_set_cookie(&request->admission, line);
        shield_note_set_cookie(request, line);
    } else if (take_word(&line, MODULE_SAYS_STATUS) && units_number(line, &status) && status > 0) {
        outcome_note_status(request, status < STATUS_END ? (int)status : 502);
    }
}

/* Returns whether more is to come. A line with no end cannot grow for ever: it ends the report. */
static bool read_report(struct request *request)
{
    struct buffer *lines = &request->body.tail;
    const bool ended = request->front->read_body(request->front, lines) == BODY_ENDED;

    struct span line;

    for (; buffer_peek_line(lines, &line); buffer_drain(lines, line.length + 1))
        read_line(request, line);
    return !ended && !buffer_full(lines);
}

/* When a client that stays as slow as now loses the shared slots; INT64_MAX if it is not slow. */
static int64_t check_slow_client(struct request *request)
{
    const struct page_run *run = &request->page_run;
    const int64_t ends_ms = run->waits_since_ms + SLOW_CLIENT_MS - run->waited_ms;

    if (run->waits_since_ms == 0)
        return INT64_MAX;
    if (clock_steady_ms() < ends_ms)
        return ends_ms;
    slots_release(&request->slots, SLOT_SHARED);
    shield_release(request, false);
    return INT64_MAX;
}

enum step step_report(struct request *request)
{
    if (request->front != NULL && read_report(request) &&
        !request_timed_out(request, REPORT_WITHIN_MS, false)) {
        outcome_pending(request);
        task_wake_at(&request->task, min64(check_slow_client(request), request->deadline_ms));
        return STEP_WAIT;
    }
    end_client_wait(request);
    /* The connection's next request need not wait for this one's charges. */
    if (request->front != NULL)
        request->front->finish(request->front, true);
    request->front = NULL;
    return STEP_FLUSH;
}
