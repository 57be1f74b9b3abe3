/* refusal_page.h: fills in the HTML refusal page. Every value is escaped. */
#ifndef STINTD_PAGES_REFUSAL_PAGE_H
#define STINTD_PAGES_REFUSAL_PAGE_H

#include "base/buffer.h"

#include "admit/admit.h"

#define WAIT_TEXT_SIZE 64
#define OVERLOAD_TITLE "This site is busy"
#define OVERLOAD_REASON                                                                            \
    "It is getting more requests than it can serve, so it lets people in before crawlers."

/* www/head.html, embedded at build time: the start of the pages that are not made from a template.
 */
extern const unsigned char embedded_head_html[];

/* `wait_s` is the wait that the page names. `notice` must need no escapes, also in an attribute.
 * False if memory runs out. */
bool refusal_page_write(const struct admission *admission, int64_t wait_s, const char *notice,
                        struct buffer *to);
/* Whether the page for this request is the administrator's, and not the built-in one. */
bool refusal_page_is_own(const struct admission *admission);
/* "45 seconds", "3 minutes", "2 hours and 1 minute": rounded up, so never too early. Returns
 * `text`. */
const char *wait_in_words(int64_t seconds, char text[WAIT_TEXT_SIZE]);

#endif
