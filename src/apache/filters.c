/* filters.c: the head filter stands before Apache writes the answer's head, so it can add to it or
 * replace the answer. The other two stand next to the client, and only watch. */
#include "apache/module.h"

#include <fastcgi.h>

#define HOLD_MAX 65536    /* of a server-parsed page, before the first program that it includes */
#define COOKIES_MAX 32768 /* in a report */

struct head_filter {
    struct visit *visit;
    apr_bucket_brigade *held;
};

static ap_filter_rec_t *head_handle, *output_handle, *input_handle;

static void put_line(struct ap_varbuf *lines, const char *word, const char *value)
{
    const char *line = apr_pstrcat(lines->pool, word, value, "\n", NULL);

    ap_varbuf_strmemcat(lines, line, (int)strlen(line));
}

static int put_cookie(void *context, const char *name, const char *value)
{
    struct ap_varbuf *lines = context;

    (void)name;
    if (lines->strlen + strlen(value) < COOKIES_MAX && strchr(value, '\n') == NULL)
        put_line(lines, MODULE_SAYS_COOKIE, value);
    return 1;
}

/* Sends the status of `answered` if that is news, and then `line`; NULL stands for the end. */
static void report(struct visit *visit, const request_rec *answered, const char *line)
{
    char space[64];
    struct ap_varbuf records = {.buf = space, .avail = sizeof space - 1, .pool = visit->pool};

    if (visit->report_fd < 0)
        return;
    if (answered != NULL && !visit->status_reported) {
        struct ap_varbuf lines;
        ap_varbuf_init(visit->pool, &lines, sizeof space);
        lines.strlen = 0;
        apr_table_do(put_cookie, &lines, answered->headers_out, "Set-Cookie", NULL);
        apr_table_do(put_cookie, &lines, answered->err_headers_out, "Set-Cookie", NULL);
        put_line(&lines, MODULE_SAYS_STATUS, apr_itoa(visit->pool, answered->status));
        stintd_put_records(&records, FCGI_STDIN, lines.buf, lines.strlen);
        visit->status_reported = true;
    }
    stintd_put_records(&records, FCGI_STDIN, line ? line : "", line ? strlen(line) : 0);
    const bool told = stintd_daemon_tell(visit->daemon, visit->report_fd, &records);
    if (told && line == NULL)
        stintd_daemon_keep(visit->daemon, visit->report_fd);
    if (!told || line == NULL)
        visit->report_fd = -1;
}

void stintd_end_report(struct visit *visit, const request_rec *answered)
{
    report(visit, answered, NULL);
}

static bool has_bucket(apr_bucket_brigade *brigade, const apr_bucket_type_t *type)
{
    for (apr_bucket *bucket = APR_BRIGADE_LAST(brigade); bucket != APR_BRIGADE_SENTINEL(brigade);
         bucket = APR_BUCKET_PREV(bucket))
        if (bucket->type == type)
            return true;
    return false;
}

/* The end is reported before it is sent, so that the client's next request finds the slot free. */
static apr_status_t watch_output(ap_filter_t *filter, apr_bucket_brigade *brigade)
{
    struct visit *visit = filter->ctx;

    report(visit, filter->r,
           has_bucket(brigade, &apr_bucket_type_eos) ? NULL : MODULE_SAYS_CLIENT "\n");
    const apr_status_t status = ap_pass_brigade(filter->next, brigade);
    report(visit, NULL, MODULE_SAYS_PAGE "\n");
    return status;
}

static apr_status_t watch_input(ap_filter_t *filter, apr_bucket_brigade *brigade,
                                ap_input_mode_t mode, apr_read_type_e block, apr_off_t bytes)
{
    if (block == APR_BLOCK_READ)
        report(filter->ctx, NULL, MODULE_SAYS_CLIENT "\n");
    const apr_status_t status = ap_get_brigade(filter->next, brigade, mode, block, bytes);
    if (block == APR_BLOCK_READ)
        report(filter->ctx, NULL, MODULE_SAYS_PAGE "\n");
    return status;
}

static apr_status_t replace_answer(ap_filter_t *filter, struct visit *visit,
                                   apr_bucket_brigade *brigade)
{
    request_rec *r = filter->r;

    visit->head_sent = visit->replaced = true;
    r->status = (int)apr_atoi64(visit->status);
    r->status_line = visit->status;
    r->headers_out = visit->headers;
    r->content_encoding = NULL;
    r->content_languages = NULL;
    r->no_cache = 0;
    ap_set_content_type(r, apr_table_get(visit->headers, "Content-Type"));
    apr_brigade_cleanup(brigade);
    APR_BRIGADE_INSERT_TAIL(brigade, apr_bucket_pool_create(visit->body, visit->body_length,
                                                            visit->pool, brigade->bucket_alloc));
    APR_BRIGADE_INSERT_TAIL(brigade, apr_bucket_eos_create(brigade->bucket_alloc));
    return ap_pass_brigade(filter->next, brigade);
}

static int is_not_in_page(void *context, const char *name, const char *value)
{
    const request_rec *r = context;

    (void)value;
    return apr_table_get(r->headers_out, name) == NULL &&
           apr_table_get(r->err_headers_out, name) == NULL;
}

/* A server-parsed page may yet include a program, whose refusal needs the head to be unsent. */
static bool may_wait(apr_bucket_brigade *brigade)
{
    apr_off_t length = -1;

    apr_brigade_length(brigade, 0, &length);
    return length >= 0 && length < HOLD_MAX && !has_bucket(brigade, &apr_bucket_type_eos) &&
           !has_bucket(brigade, &apr_bucket_type_flush);
}

static apr_status_t edit_head(ap_filter_t *filter, apr_bucket_brigade *brigade)
{
    struct head_filter *state = filter->ctx;
    struct visit *visit = state->visit;
    request_rec *r = filter->r;

    if (visit->replaced)
        return apr_brigade_cleanup(brigade);
    if (visit->head_sent)
        return ap_pass_brigade(filter->next, brigade);
    if (state->held != NULL)
        APR_BRIGADE_PREPEND(brigade, state->held);
    if (visit->status != NULL)
        return replace_answer(filter, visit, brigade);
    if (!visit->asked && may_wait(brigade))
        return ap_save_brigade(filter, &state->held, &brigade, r->pool);
    /* A page that sends rate headers of its own keeps them, unmixed. */
    if (apr_table_do(is_not_in_page, r, visit->headers, NULL))
        r->headers_out = apr_table_overlay(r->pool, r->headers_out, visit->headers);
    visit->head_sent = true;
    return ap_pass_brigade(filter->next, brigade);
}

void stintd_filter_head(struct visit *visit, request_rec *r)
{
    struct head_filter *state = apr_palloc(r->pool, sizeof *state);

    *state = (struct head_filter){visit, NULL};
    ap_add_output_filter_handle(head_handle, state, r, r->connection);
}

void stintd_filter_output(struct visit *visit, request_rec *r)
{
    ap_add_output_filter_handle(output_handle, visit, r, r->connection);
}

void stintd_filter_input(struct visit *visit, request_rec *r)
{
    if (apr_table_get(r->headers_in, "Content-Length") != NULL ||
        apr_table_get(r->headers_in, "Transfer-Encoding") != NULL || r->proto_num >= 2000)
        ap_add_input_filter_handle(input_handle, visit, r, r->connection);
}

/* Apache carries a protocol filter over redirects and errors. The others are added anew. */
void stintd_register_filters(void)
{
    const ap_filter_type before_protocol = (ap_filter_type)(AP_FTYPE_PROTOCOL - 1);

    head_handle = ap_register_output_filter("STINTD_HEAD", edit_head, NULL, before_protocol);
    output_handle = ap_register_output_filter("STINTD_OUT", watch_output, NULL, AP_FTYPE_PROTOCOL);
    input_handle = ap_register_input_filter("STINTD_IN", watch_input, NULL, before_protocol);
}
