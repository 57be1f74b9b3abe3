/* messages.c: writes the question and reads the answer. The variables are made here, and not by
 * ap_add_common_vars, which would change what the page sees and withhold Authorization. */
#include "apache/module.h"

#include <ap_mpm.h>
#include <apr_lib.h>
#include <fastcgi.h>
#include <http_vhost.h>
#include <util_script.h>

#define USUAL_SIZE 2000
#define STATUS_MAX 599

static void put(struct ap_varbuf *to, const void *bytes, apr_size_t length)
{
    ap_varbuf_strmemcat(to, bytes, (int)length);
}

void stintd_put_records(struct ap_varbuf *to, int type, const char *content, apr_size_t length)
{
    do {
        const apr_size_t part = length < FCGI_MAX_LENGTH ? length : FCGI_MAX_LENGTH;
        const apr_byte_t header[FCGI_HEADER_LEN] = {FCGI_VERSION_1,          (apr_byte_t)type, 0, 1,
                                                    (apr_byte_t)(part >> 8), (apr_byte_t)part};
        put(to, header, sizeof header);
        put(to, content, part);
        content += part;
        length -= part;
    } while (length > 0);
}

static char *put_length(char *at, apr_size_t length)
{
    if (length > 127) {
        *at++ = (char)(length >> 24 | 0x80);
        *at++ = (char)(length >> 16);
        *at++ = (char)(length >> 8);
    }
    *at++ = (char)length;
    return at;
}

/* Returns where the name was put. */
static char *put_pair(struct ap_varbuf *to, const char *prefix, const char *name, const char *value)
{
    const apr_size_t lengths[] = {strlen(prefix), strlen(name), value != NULL ? strlen(value) : 0};

    ap_varbuf_grow(to, to->strlen + 8 + lengths[0] + lengths[1] + lengths[2]);
    char *at = put_length(put_length(to->buf + to->strlen, lengths[0] + lengths[1]), lengths[2]);
    memcpy(at, prefix, lengths[0]);
    at += lengths[0];
    memcpy(at, name, lengths[1]);
    memcpy(at + lengths[1], value != NULL ? value : "", lengths[2] + 1);
    to->strlen = (apr_size_t)(at - to->buf) + lengths[1] + lengths[2];
    return at;
}

static void put_variable(struct ap_varbuf *to, const char *name, const char *value)
{
    put_pair(to, "", name, value);
}

const char *stintd_bare_name(const char *name)
{
    while (strncmp(name, "REDIRECT_", 9) == 0)
        name += 9;
    return name;
}

/* SetEnv must not stand in for a header or a user, under its own name or a redirect's. */
static int put_setting(void *to, const char *name, const char *value)
{
    const char *bare = stintd_bare_name(name);

    if (strncmp(bare, "HTTP_", 5) != 0 && strcmp(bare, "REMOTE_USER") != 0)
        put_variable(to, name, value);
    return 1;
}

/* As for a CGI program, X_Forwarded_For is dropped, or it would pass for X-Forwarded-For. */
static int put_header(void *to, const char *name, const char *value)
{
    apr_size_t length = 0;

    while (apr_isalnum(name[length]) || name[length] == '-')
        length++;
    if (name[length] != '\0' || strcasecmp(name, "Proxy-Authorization") == 0)
        return 1;
    const bool of_body =
        strcasecmp(name, "Content-Type") == 0 || strcasecmp(name, "Content-Length") == 0;
    char *copy = put_pair(to, of_body ? "" : "HTTP_", name, value);
    for (apr_size_t i = 0; i < length; i++)
        copy[i] = (char)(name[i] == '-' ? '_' : apr_toupper(name[i]));
    return 1;
}

/* Apache notes the name before it checks the password, and leaves it there after a 401. */
static const char *verified_user(const request_rec *r)
{
    const char *user = NULL;

    for (; r != NULL; r = r->prev != NULL ? r->prev : r->main) {
        if (r->status == HTTP_UNAUTHORIZED)
            return NULL;
        if (user == NULL)
            user = r->user;
    }
    return user;
}

/* Of two variables with one name the daemon takes the last, so these prevail over SetEnv. */
static void put_request(struct ap_varbuf *to, request_rec *r)
{
    const char *line = r->the_request != NULL ? r->the_request : "";
    const char *info = r->path_info != NULL ? r->path_info : "";
    const apr_size_t script =
        *info != '\0' ? (apr_size_t)ap_find_path_info(r->uri, info) : strlen(r->uri);

    ap_getword_white(r->pool, &line);
    put_variable(to, "REQUEST_URI", ap_getword_white(r->pool, &line));
    put_variable(to, "REQUEST_METHOD", r->method);
    put_variable(to, "REQUEST_SCHEME", ap_http_scheme(r));
    put_variable(to, "QUERY_STRING", r->args);
    put_variable(to, "SCRIPT_NAME", apr_pstrmemdup(r->pool, r->uri, script));
    put_variable(to, "PATH_INFO", info);
    put_variable(to, "SCRIPT_FILENAME", r->filename);
    put_variable(to, "DOCUMENT_ROOT", ap_document_root(r));
    put_variable(to, "REMOTE_ADDR", r->useragent_ip);
    put_variable(to, "REMOTE_USER", verified_user(r));
    put_variable(to, "SERVER_NAME", r->server->server_hostname);
    put_variable(to, "SERVER_ADDR", r->connection->local_ip);
    put_variable(to, "SERVER_PORT", apr_itoa(r->pool, ap_get_server_port(r)));
    put_variable(to, "SERVER_PROTOCOL", r->protocol);
}

static int most_workers(void)
{
    int processes = 1;
    int threads = 1;

    ap_mpm_query(AP_MPMQ_MAX_DAEMONS, &processes);
    ap_mpm_query(AP_MPMQ_MAX_THREADS, &threads);
    const int workers = processes * (threads > 0 ? threads : 1);
    return workers < 0xffff ? workers : 0xffff;
}

static bool has_foreign_host(request_rec *r)
{
    return r->server->is_virtual && r->hostname != NULL &&
           !ap_matches_request_vhost(r, r->hostname, r->server->port);
}

void stintd_put_question(struct ap_varbuf *to, request_rec *r, enum module_question question)
{
    const int workers = most_workers();
    const apr_byte_t begin[] = {MODULE_ROLE >> 8,
                                MODULE_ROLE & 0xff,
                                FCGI_KEEP_CONN,
                                MODULE_VERSION,
                                (apr_byte_t)question,
                                has_foreign_host(r) ? MODULE_FOREIGN_HOST : 0,
                                (apr_byte_t)(workers >> 8),
                                (apr_byte_t)workers};
    struct ap_varbuf pairs;

    ap_varbuf_init(r->pool, &pairs, USUAL_SIZE);
    pairs.strlen = 0;
    apr_table_do(put_setting, &pairs, r->subprocess_env, NULL);
    apr_table_do(put_header, &pairs, r->headers_in, NULL);
    put_request(&pairs, r);

    ap_varbuf_init(r->pool, to, pairs.strlen + 4 * sizeof begin);
    to->strlen = 0;
    stintd_put_records(to, FCGI_BEGIN_REQUEST, (const char *)begin, sizeof begin);
    stintd_put_records(to, FCGI_PARAMS, pairs.buf, pairs.strlen);
    stintd_put_records(to, FCGI_PARAMS, "", 0);
}

static bool skip(char **text, const char *prefix)
{
    const bool found = strncmp(*text, prefix, strlen(prefix)) == 0;

    *text += found ? strlen(prefix) : 0;
    return found;
}

enum verdict stintd_read_answer(struct visit *visit, struct ap_varbuf *answer)
{
    char *line = answer->buf;
    const char *status = "200 OK";
    const enum verdict verdict = skip(&line, MODULE_PASS)              ? VERDICT_PASS
                                 : skip(&line, MODULE_PASS_AND_REPORT) ? VERDICT_PASS_AND_REPORT
                                                                       : VERDICT_ANSWER;

    apr_table_clear(visit->headers);
    while (!skip(&line, "\r\n")) {
        char *value = line + strcspn(line, ":\r");
        char *end = strstr(value, "\r\n");
        if (*value != ':' || end == NULL)
            return VERDICT_MALFORMED;
        *value++ = *end = '\0';
        value += strspn(value, " ");
        if (strcmp(line, "Status") == 0)
            status = value;
        else if (skip(&line, MODULE_VARIABLE))
            apr_table_setn(visit->variables, line, value);
        else
            apr_table_addn(visit->headers, line, value);
        line = end + 2;
    }
    if (apr_atoi64(status) < HTTP_OK || apr_atoi64(status) > STATUS_MAX)
        return VERDICT_MALFORMED;
    if (verdict == VERDICT_ANSWER) {
        visit->status = status;
        visit->body = line;
        visit->body_length = answer->strlen - (apr_size_t)(line - answer->buf);
    }
    return verdict;
}
