#include "config.h"

#include "pages/form_page.h"

#include "pages/refusal_page.h"
#include "pages/reload.h"

bool form_page_answers(const struct admission *admission)
{
    const struct decision *decision = &admission->decision;
    const struct vars *vars = admission->facts.vars;

    return (decision->kind == DECISION_ERROR || decision->kind == DECISION_OVERLOADED) &&
           (decision->status >= 500 || decision->status == 408 || decision->status == 413) &&
           reload_method_is(vars, "POST") && vars_get(vars, "HTTP_X_REQUESTED_WITH") == NULL;
}

static const char *advice(const struct decision *decision)
{
    if (decision->status == 413)
        return "Go back, and send less.";
    if (decision->handler_was_called)
        return "Keep this page open, and look in another tab whether the form has taken effect. If "
               "it has not, reload this page to send it again.";
    return "Keep this page open, and reload it in a moment to send the form again.";
}

bool form_page_write(const struct admission *admission, const char *detail, struct buffer *body)
{
    const struct decision *decision = &admission->decision;
    const char *title =
        decision->handler_was_called ? "Your form may not have arrived" : "Your form was not sent";

    return buffer_printf(body,
                         "%s<title>%s</title>\n<main>\n<h1>%s</h1>\n<p>%s</p>\n"
                         "<p>Status %d: %s.</p>\n</main>\n",
                         (const char *)embedded_head_html, title, title, advice(decision),
                         decision->status, detail);
}
