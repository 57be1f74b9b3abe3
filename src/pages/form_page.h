/* form_page.h: tells a person what became of a posted form that the gateway could not deliver, or
 * that the application did not answer. Refusals by a limit or the shield have their own pages. */
#ifndef STINTD_PAGES_FORM_PAGE_H
#define STINTD_PAGES_FORM_PAGE_H

#include "admit/admit.h"
#include "base/buffer.h"

/* Whether this decision gets the page, if the request asks for HTML. */
bool form_page_answers(const struct admission *admission);
/* `detail` is the gateway's own text, and is not escaped. False if memory runs out. */
bool form_page_write(const struct admission *admission, const char *detail, struct buffer *body);

#endif
