#include "config.h"

#include "front/protocol.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "base/log.h"
#include "base/stream.h"
#include "proto/module.h"

bool protocol_accepts_role(int role)
{
    if (role == FCGI_RESPONDER)
        return true;
    log_fault("event=wrong_role role=%d cause=\"%s\"", role,
              role == FCGI_AUTHORIZER
                  ? "only the daemon is an authorizer, and only for lighttpd, since Apache would "
                    "drop the site's passwords or turn 429 into 401; use mod_stintd, or a responder"
                  : "stintd does not take this FastCGI role; set it up as a responder");
    return false;
}

bool protocol_read_question(const uint8_t begin[FCGI_BODY_LEN], struct question *question)
{
    static const enum question_kind kinds[MODULE_QUESTIONS] = {
        [MODULE_ASKS_PAGE] = QUESTION_PAGE,
        [MODULE_ASKS_ERROR_PAGE] = QUESTION_ERROR_PAGE,
        [MODULE_ASKS_PASSWORD] = QUESTION_PASSWORD,
        [MODULE_ASKS_BUILTIN] = QUESTION_BUILTIN,
    };
    const int role = begin[0] << 8 | begin[1];

    *question =
        (struct question){.kind = role == FCGI_AUTHORIZER ? QUESTION_PAGE : QUESTION_FORWARD};
    if (role != MODULE_ROLE)
        return role == FCGI_AUTHORIZER || protocol_accepts_role(role);
    if (begin[3] != MODULE_VERSION || begin[4] >= MODULE_QUESTIONS) {
        log_fault("event=wrong_role role=%d cause=\"mod_stintd speaks version %d of the protocol, "
                  "and this daemon version %d; upgrade both, and restart Apache\"",
                  role, begin[3], MODULE_VERSION);
        return false;
    }
    *question = (struct question){.kind = kinds[begin[4]],
                                  .from_module = true,
                                  .foreign_host = begin[5] & MODULE_FOREIGN_HOST,
                                  .workers = begin[6] << 8 | begin[7]};
    return true;
}

/* `server.tag` changes lighttpd's name, but it always sends REDIRECT_STATUS. Apache sends that only
 * after a redirect, and always sends SERVER_ADMIN. */
bool protocol_accepts_asker(const struct question *question, const struct vars *vars)
{
    return question->kind == QUESTION_FORWARD || question->from_module ||
           (vars_get(vars, "REDIRECT_STATUS") != NULL && vars_get(vars, "SERVER_ADMIN") == NULL) ||
           protocol_accepts_role(FCGI_AUTHORIZER);
}

static bool answer_query(struct span query, struct buffer *values, int64_t max_requests)
{
    static const char *const names[] = {FCGI_MAX_CONNS, FCGI_MAX_REQS, FCGI_MPXS_CONNS};
    bool asked[COUNT_OF(names)] = {false};
    bool answered = true;
    struct span name;
    struct span value;
    char most[24];

    snprintf(most, sizeof most, "%" PRId64, max_requests);
    while (fcgi_take_pair(&query, &name, &value))
        for (size_t i = 0; i < COUNT_OF(names); i++)
            asked[i] |= span_is(name, names[i]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (asked[i])
            answered &= fcgi_put_pair(values, span_of(names[i]), span_of(i < 2 ? most : "0"));
    return answered;
}

bool protocol_manage(struct buffer *in, const struct fcgi_record *record, struct buffer *out,
                     int64_t max_requests)
{
    if (record->type != FCGI_GET_VALUES) {
        const uint8_t body[FCGI_BODY_LEN] = {record->type};
        log_fault("event=connection_error cause=\"a FastCGI management record of unknown type %u\"",
                  (unsigned)record->type);
        fcgi_take(in, record, NULL);
        return fcgi_put(out, FCGI_UNKNOWN_TYPE, FCGI_NULL_REQUEST_ID, body, sizeof body);
    }
    const char *whole = buffer_bytes(in).text;
    struct buffer values = {0};
    const bool answered = answer_query((struct span){whole + FCGI_HEADER_LEN, record->length},
                                       &values, max_requests) &&
                          fcgi_put(out, FCGI_GET_VALUES_RESULT, FCGI_NULL_REQUEST_ID,
                                   buffer_bytes(&values).text, buffer_length(&values));

    buffer_clear(&values);
    fcgi_take(in, record, NULL);
    return answered;
}

bool protocol_closed(int fd)
{
    struct pollfd state = {.fd = fd, .events = POLLOUT};

    return poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR));
}

bool protocol_hung_up(int fd, int64_t *since_ms, int64_t now_ms)
{
    if (*since_ms == 0)
        *since_ms = now_ms;
    return now_ms >= *since_ms + PROTOCOL_HALF_CLOSE_MS || protocol_closed(fd);
}
