/* shield_page.h: the shield's own answers. No step needs JavaScript; a script only keeps the URL's
 * fragment. A flood gets these by the thousand, so nothing in them is formatted.
 * Each returns false if memory runs out. */
#ifndef STINTD_PAGES_SHIELD_PAGE_H
#define STINTD_PAGES_SHIELD_PAGE_H

#include "base/buffer.h"

#include "admit/admit.h"

/* Whether the decision's answer is one of these: a refusal that is a page, or the button's. */
bool shield_page_answers(const struct decision *decision);
bool shield_page_write(const struct admission *admission, struct buffer *to);
/* The Set-Cookie line for any other refusal of the shield; nothing for other decisions. */
bool shield_page_add_cookie(const struct admission *admission, struct buffer *to);

#endif
