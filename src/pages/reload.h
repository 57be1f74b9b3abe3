/* reload.h: how a refusal leads the browser back to the page that it asked for. */
#ifndef STINTD_PAGES_RELOAD_H
#define STINTD_PAGES_RELOAD_H

#include "admit/facts.h"
#include "base/buffer.h"

/* The method that the browser used, and would use again. Apache runs an error page as a GET. */
bool reload_method_is(const struct vars *vars, const char *method);
/* The request's own URL without the shield's token, safe in a header and, with `for_html`, in an
 * attribute. It starts with exactly one slash and has no backslash, so it cannot name another
 * site. NULL if memory runs out. */
const char *reload_url(const struct facts *facts, bool for_html);

/* The header reloads without JavaScript, but drops the URL's fragment. The script, which goes at
 * the end of the body, keeps it. Both return false if memory runs out. */
bool reload_add_header(const struct facts *facts, int64_t after_s, struct buffer *head);
bool reload_add_script(int64_t after_s, struct buffer *body);

#endif
