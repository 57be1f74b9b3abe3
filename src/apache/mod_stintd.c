/* mod_stintd.c: asks the stintd daemon before Apache runs a page. This file has the directives,
 * and the hooks that decide when to ask. All policy is the daemon's. */
#include "apache/module.h"

#include <unistd.h>

#include <apr_lib.h>

#define DEFAULT_SOCKET RUNSTATEDIR "/stintd/stintd.sock"
#define VISIT_KEY "mod_stintd"
#define USUAL_ANSWER_SIZE 2048

enum scope { SCOPE_UNSET, SCOPE_OFF, SCOPE_PROGRAMS, SCOPE_ALL };
enum on_failure { ON_FAILURE_UNSET, ON_FAILURE_ALLOW, ON_FAILURE_DENY };

struct place_conf {
    enum scope scope;
    enum on_failure on_failure;
};

struct server_conf {
    struct daemon *daemon;
};

static const struct place_conf *place_of(const request_rec *r)
{
    return ap_get_module_config(r->per_dir_config, &stintd_module);
}

static struct server_conf *conf_of(const server_rec *server)
{
    return ap_get_module_config(server->module_config, &stintd_module);
}

/* The request whose answer goes to the client. */
static request_rec *top_of(request_rec *r)
{
    while (r->main != NULL)
        r = r->main;
    return r;
}

/* It is kept with the pool, since a redirect or a DirectoryIndex replaces `request_config`. */
static struct visit *find_visit(request_rec *r)
{
    void *visit = NULL;

    apr_pool_userdata_get(&visit, VISIT_KEY, top_of(r)->pool);
    return visit;
}

static struct visit *begin_visit(request_rec *r)
{
    apr_pool_t *pool = top_of(r)->pool;
    struct visit *visit = apr_palloc(pool, sizeof *visit);

    *visit = (struct visit){.pool = pool,
                            .headers = apr_table_make(pool, 8),
                            .variables = apr_table_make(pool, 2),
                            .daemon = conf_of(r->server)->daemon,
                            .report_fd = -1};
    apr_pool_userdata_setn(visit, VISIT_KEY, NULL, pool);
    return visit;
}

/* Returns false if the request is to get 503 for want of a verdict. */
static bool ask(struct visit *visit, request_rec *r, enum module_question question)
{
    struct ap_varbuf message;
    struct ap_varbuf answer;

    stintd_put_question(&message, r, question);
    ap_varbuf_init(visit->pool, &answer, USUAL_ANSWER_SIZE);
    const int fd = stintd_daemon_ask(visit->daemon, r, &message, &answer);
    const enum verdict verdict = fd >= 0 ? stintd_read_answer(visit, &answer) : VERDICT_MALFORMED;

    if (verdict == VERDICT_PASS_AND_REPORT) {
        visit->report_fd = fd;
        visit->status_reported = false;
    } else if (verdict != VERDICT_MALFORMED) {
        stintd_daemon_keep(visit->daemon, fd);
    } else if (fd >= 0) {
        ap_log_rerror(APLOG_MARK, APLOG_ERR, 0, r, "stintd's answer has a malformed head");
        apr_table_clear(visit->headers);
        close(fd);
    } else if (fd == STINTD_QUEUED_TOO_LONG) {
        ap_log_rerror(APLOG_MARK, APLOG_ERR, 0, r, "stintd has queued the request past Timeout");
        return false;
    }
    return verdict != VERDICT_MALFORMED || place_of(r)->on_failure != ON_FAILURE_DENY;
}

/* A proxied application gets no variables, and suexec strips ours, so each is a header too. */
static const struct identity {
    const char *variable, *header;
} identities[] = {{"STINTD_KEY_NAME", "Stintd-Key-Name"}, {"STINTD_PLAN", "Stintd-Plan"}, {0}};

/* Applications read any punctuation in a header's name as an underscore. */
static bool reads_as(const char *name, const char *variable)
{
    for (; *name != '\0'; name++, variable++)
        if ((apr_isalnum(*name) ? apr_toupper(*name) : '_') != *variable)
            return false;
    return *variable == '\0';
}

static bool names_identity(const char *name)
{
    name = stintd_bare_name(name);
    if (strncmp(name, "HTTP_", 5) == 0)
        name += 5;
    for (const struct identity *at = identities; at->variable != NULL; at++)
        if (reads_as(name, at->variable))
            return true;
    return false;
}

static void remove_identity(apr_table_t *table)
{
    const apr_array_header_t *all = apr_table_elts(table);

    for (int i = 0; i < all->nelts;) {
        const char *name = APR_ARRAY_IDX(all, i, apr_table_entry_t).key;
        if (name != NULL && names_identity(name))
            apr_table_unset(table, name);
        else
            i++;
    }
}

static int set_variable(void *table, const char *name, const char *value)
{
    apr_table_setn(table, name, value);
    return 1;
}

/* A page trusts these, so none may come from the client or SetEnv, even while the daemon is down.
 */
static void set_variables(const struct visit *visit, request_rec *r)
{
    remove_identity(r->subprocess_env);
    remove_identity(r->headers_in);
    apr_table_do(set_variable, r->subprocess_env, visit->variables, NULL);
    for (const struct identity *at = identities; at->variable != NULL; at++) {
        const char *value = apr_table_get(visit->variables, at->variable);
        if (value != NULL)
            apr_table_setn(r->headers_in, at->header, value);
    }
}

/* Wrong passwords never reach a handler, so the daemon is asked before Apache checks one. After a
 * refusal any error will do: the head filter puts the daemon's answer in its place. */
static int before_password(request_rec *r)
{
    if (place_of(r)->scope <= SCOPE_OFF || apr_table_get(r->headers_in, "Authorization") == NULL)
        return DECLINED;
    struct visit *visit = find_visit(r);
    if (visit == NULL)
        visit = begin_visit(r);
    if (!visit->asked && !visit->password_checked) {
        visit->password_checked = true;
        if (!ask(visit, r, MODULE_ASKS_PASSWORD))
            return HTTP_SERVICE_UNAVAILABLE;
    }
    return visit->status != NULL ? HTTP_FORBIDDEN : DECLINED;
}

static void after_password(struct visit *visit, const request_rec *r)
{
    if (!visit->asked)
        stintd_end_report(visit, r->status == HTTP_UNAUTHORIZED ? r : NULL);
}

/* With no handler set, Apache uses the media type as one. That is how AddType runs a program. */
static bool runs_program(const char *handler)
{
    if (strchr(handler, '/') == NULL || strchr(handler, ':') != NULL)
        return *handler != '\0' && strcasecmp(handler, "default-handler") != 0 &&
               strcasecmp(handler, "send-as-is") != 0 && strcasecmp(handler, "none") != 0;
    return strncasecmp(handler, "application/x-httpd-", 20) == 0 ||
           strcasecmp(handler, DIR_MAGIC_TYPE) == 0;
}

static bool only_redirects(const char *handler)
{
    return strcmp(handler, "redirect-handler") == 0 || strcmp(handler, "type-map") == 0 ||
           strcmp(handler, "application/x-type-map") == 0;
}

/* ProxyPass and RewriteRule [P] leave their URL in `filename`, and Apache may have moved a
 * socket's path from there to a note. */
static bool is_forwarded(request_rec *r)
{
    const char *url = r->proxyreq != PROXYREQ_NONE && r->filename ? r->filename : r->handler;
    const char *path = r->proxyreq != PROXYREQ_NONE ? apr_table_get(r->notes, "uds_path") : NULL;

    return stintd_daemon_is_at(conf_of(r->server)->daemon,
                               path ? apr_pstrcat(r->pool, "proxy:unix:", path, NULL) : url);
}

/* MODULE_QUESTIONS if there is nothing to ask. */
static enum module_question question_for(request_rec *r)
{
    const enum scope scope = place_of(r)->scope;
    const bool program = runs_program(r->handler);

    if (scope <= SCOPE_OFF || (program && is_forwarded(r)))
        return MODULE_QUESTIONS;
    if (top_of(r)->status != HTTP_OK)
        return program ? MODULE_ASKS_ERROR_PAGE : MODULE_QUESTIONS;
    if (program || scope == SCOPE_ALL)
        return MODULE_ASKS_PAGE;
    return r->finfo.filetype == APR_NOFILE && r->main == NULL ? MODULE_ASKS_BUILTIN
                                                              : MODULE_QUESTIONS;
}

/* The head filter supplies the content. */
static int answer_for_daemon(const struct visit *visit, request_rec *r)
{
    if (r->main != NULL)
        return HTTP_FORBIDDEN;
    apr_bucket_brigade *end = apr_brigade_create(r->pool, r->connection->bucket_alloc);
    r->status = (int)apr_atoi64(visit->status);
    r->no_cache = 1;
    APR_BRIGADE_INSERT_TAIL(end, apr_bucket_eos_create(end->bucket_alloc));
    ap_pass_brigade(r->output_filters, end);
    return OK;
}

/* Runs first of all handlers: for the request, each of its redirects, and each page it includes. */
static int before_handler(request_rec *r)
{
    if (r->handler == NULL || only_redirects(r->handler))
        return DECLINED;
    const enum module_question question = question_for(r);
    const bool may_include = place_of(r)->scope > SCOPE_OFF && (ap_allow_options(r) & OPT_INCLUDES);
    struct visit *visit = find_visit(r);

    if (visit == NULL && question == MODULE_QUESTIONS && !may_include)
        return DECLINED;
    if (visit == NULL)
        visit = begin_visit(r);
    after_password(visit, top_of(r));
    if (question != MODULE_QUESTIONS && !visit->asked && visit->status == NULL) {
        visit->asked = question != MODULE_ASKS_BUILTIN;
        visit->unavailable = !ask(visit, r, question) && visit->asked;
        if (visit->report_fd >= 0)
            stintd_filter_output(visit, top_of(r));
    }
    if (visit->unavailable && question != MODULE_QUESTIONS)
        return HTTP_SERVICE_UNAVAILABLE;
    set_variables(visit, r);
    if (r->main == NULL && (visit->asked || visit->status != NULL || may_include))
        stintd_filter_head(visit, r);
    if (r->main == NULL && visit->report_fd >= 0)
        stintd_filter_input(visit, r);
    return visit->status != NULL ? answer_for_daemon(visit, r) : DECLINED;
}

/* Apache is about to send an error page of its own. */
static void before_error(request_rec *r)
{
    struct visit *visit = r->main == NULL ? find_visit(r) : NULL;

    if (visit == NULL)
        return;
    after_password(visit, r);
    set_variables(visit, r);
    if (visit->asked || visit->status != NULL)
        stintd_filter_head(visit, r);
}

/* A report is still open here if the answer was cut short, or went round the filters. */
static int after_request(request_rec *r)
{
    struct visit *visit = find_visit(r);

    if (visit == NULL)
        return DECLINED;
    while (r->next != NULL)
        r = r->next;
    after_password(visit, r);
    stintd_end_report(visit, r);
    return DECLINED;
}

static int share_daemons(apr_pool_t *pool, apr_pool_t *log, apr_pool_t *temporary, server_rec *all)
{
    struct server_conf *main_conf = conf_of(all);

    (void)log;
    (void)temporary;
    const char *problem = main_conf->daemon == NULL
                              ? stintd_daemon_new(pool, DEFAULT_SOCKET, &main_conf->daemon)
                              : NULL;
    if (problem != NULL) {
        ap_log_error(APLOG_MARK, APLOG_CRIT, 0, all, DEFAULT_SOCKET ": %s", problem);
        return HTTP_INTERNAL_SERVER_ERROR;
    }
    for (server_rec *server = all; server != NULL; server = server->next) {
        struct server_conf *conf = conf_of(server);
        if (conf->daemon == NULL)
            conf->daemon = main_conf->daemon;
        const apr_status_t status = stintd_daemon_share(conf->daemon, pool, all);
        if (status != APR_SUCCESS) {
            ap_log_error(APLOG_MARK, APLOG_CRIT, status, all, "cannot make shared memory");
            return HTTP_INTERNAL_SERVER_ERROR;
        }
    }
    return OK;
}

static void register_hooks(apr_pool_t *pool)
{
    (void)pool;
    stintd_register_filters();
    ap_hook_post_config(share_daemons, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_check_authn(before_password, NULL, NULL, APR_HOOK_REALLY_FIRST,
                        AP_AUTH_INTERNAL_PER_CONF);
    /* mod_proxy's handler is APR_HOOK_FIRST, and some others are APR_HOOK_REALLY_FIRST. */
    ap_hook_handler(before_handler, NULL, NULL, APR_HOOK_REALLY_FIRST - 1);
    ap_hook_insert_error_filter(before_error, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_log_transaction(after_request, NULL, NULL, APR_HOOK_REALLY_FIRST);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Apache fixes the type */
static void *new_place(apr_pool_t *pool, char *path)
{
    (void)path;
    return apr_pcalloc(pool, sizeof(struct place_conf));
}

static void *merge_places(apr_pool_t *pool, void *outer_conf, void *inner_conf)
{
    const struct place_conf *outer = outer_conf;
    struct place_conf *merged = apr_pmemdup(pool, inner_conf, sizeof *merged);

    if (merged->scope == SCOPE_UNSET)
        merged->scope = outer->scope;
    if (merged->on_failure == ON_FAILURE_UNSET)
        merged->on_failure = outer->on_failure;
    return merged;
}

static void *new_server(apr_pool_t *pool, server_rec *server)
{
    (void)server;
    return apr_pcalloc(pool, sizeof(struct server_conf));
}

static const char *set_socket(cmd_parms *command, void *place, const char *address)
{
    const char *problem =
        stintd_daemon_new(command->pool, address, &conf_of(command->server)->daemon);

    (void)place;
    return problem ? apr_psprintf(command->pool, "StintdSocket %s: %s", address, problem) : NULL;
}

static const char *set_scope(cmd_parms *command, void *conf, const char *word)
{
    struct place_conf *place = conf;

    (void)command;
    place->scope = strcasecmp(word, "On") == 0    ? SCOPE_PROGRAMS
                   : strcasecmp(word, "Off") == 0 ? SCOPE_OFF
                   : strcasecmp(word, "All") == 0 ? SCOPE_ALL
                                                  : SCOPE_UNSET;
    return place->scope == SCOPE_UNSET ? "Stintd must be On, Off or All" : NULL;
}

static const char *set_on_failure(cmd_parms *command, void *conf, const char *word)
{
    struct place_conf *place = conf;

    (void)command;
    place->on_failure = strcasecmp(word, "allow") == 0  ? ON_FAILURE_ALLOW
                        : strcasecmp(word, "deny") == 0 ? ON_FAILURE_DENY
                                                        : ON_FAILURE_UNSET;
    return place->on_failure == ON_FAILURE_UNSET ? "StintdOnFailure must be allow or deny" : NULL;
}

/* None has an OR_ flag, so none is allowed in .htaccess. */
static const command_rec commands[] = {
    AP_INIT_TAKE1("StintdSocket", set_socket, NULL, RSRC_CONF,
                  "the daemon's listen address: a socket's path, or HOST:PORT"),
    AP_INIT_TAKE1("Stintd", set_scope, NULL, RSRC_CONF | ACCESS_CONF,
                  "On to ask about programs, All to ask about files too, or Off"),
    AP_INIT_TAKE1("StintdOnFailure", set_on_failure, NULL, RSRC_CONF | ACCESS_CONF,
                  "allow to serve pages while the daemon gives no verdict, or deny for 503"),
    {.name = NULL},
};

module AP_MODULE_DECLARE_DATA stintd_module = {
    STANDARD20_MODULE_STUFF,
    .create_dir_config = new_place,
    .merge_dir_config = merge_places,
    .create_server_config = new_server,
    .cmds = commands,
    .register_hooks = register_hooks,
};
