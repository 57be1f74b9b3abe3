/* probe.c: answers the probe of proto/probe.h. It runs no page, and is not counted. */
#include "config.h"

#include "proto/probe.h"

#include "gateway/request.h"

/* Not through a proxy on this host, which would make any visitor look local. */
static bool from_this_host(const struct vars *vars)
{
    const char *peer = vars_filled(vars, "REMOTE_ADDR");
    struct addr addr;

    return peer != NULL && vars_get(vars, "HTTP_X_FORWARDED_FOR") == NULL &&
           vars_get(vars, "HTTP_FORWARDED") == NULL &&
           (text_equal(peer, vars_get(vars, "SERVER_ADDR")) ||
            (addr_parse(span_of(peer), &addr) && addr_is_loopback(&addr)));
}

/* NULL for a question that is not about the page itself. */
static const char *way_of(const struct admission *admission)
{
    const struct question *question = &admission->question;

    if (question->kind == QUESTION_FORWARD)
        return admission->handler != NULL ? PROBE_FORWARDING : PROBE_NO_HANDLER;
    if (question->kind == QUESTION_PAGE ||
        (question->kind == QUESTION_BUILTIN && admission->handler != NULL))
        return question->from_module ? PROBE_MODULE : PROBE_AUTHORIZER;
    return NULL;
}

bool probe_answer(struct request *request)
{
    const char *way =
        vars_get(&request->vars, PROBE_VARIABLE) != NULL && from_this_host(&request->vars)
            ? way_of(&request->admission)
            : NULL;

    if (way == NULL)
        return false;
    request->answer_cut = !buffer_printf(&request->answer.tail,
                                         "Status: " PROBE_STATUS "\r\nContent-Type: text/plain\r\n"
                                         "Cache-Control: no-store\r\n" PROBE_HEADER ": %s\r\n\r\n",
                                         way);
    return true;
}
