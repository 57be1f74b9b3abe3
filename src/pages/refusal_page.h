/* refusal_page.h: fills in the HTML refusal page. Every value is escaped. */
#ifndef STINTD_PAGES_REFUSAL_PAGE_H
#define STINTD_PAGES_REFUSAL_PAGE_H

#include "base/buffer.h"

#include "admit/admit.h"

#define WAIT_TEXT_SIZE 48

/* False if memory runs out. */
bool refusal_page_write(const struct admission *admission, const char *notice, struct buffer *to);
/* Whether the page for this request is the administrator's, and not the built-in one. */
bool refusal_page_is_own(const struct admission *admission);
/* "45 seconds", "3 minutes": rounded up, so never too early. Returns `text`. */
const char *wait_in_words(int64_t seconds, char text[WAIT_TEXT_SIZE]);

#endif
