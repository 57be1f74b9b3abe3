/* challenge.h: what an HTML refusal by a limit does to let a person through next time: it sets the
 * cookie of known visitors, and has the browser reload. A browser that keeps coming back without a
 * cookie that would help is told so, and gets no further reload. */
#ifndef STINTD_PAGES_CHALLENGE_H
#define STINTD_PAGES_CHALLENGE_H

#include "base/buffer.h"

#include "admit/admit.h"
#include "admit/visitor.h"

/* The browsers that were lately told to reload. Zeroed, it is empty; free `sent` at the end. */
struct challenges {
    struct sent_challenge *sent;
};

struct challenge {
    char cookie[VISITOR_VALUE_SIZE]; /* to set; or empty */
    int64_t wait_s;     /* for the page; the cookie may make it shorter than Retry-After */
    bool reloads;       /* after that wait */
    const char *notice; /* for the page; may be empty */
};

struct challenge challenge_plan(struct challenges *challenges, struct admission *admission);
/* False if memory runs out. */
bool challenge_add_headers(const struct facts *facts, const struct challenge *plan,
                           struct buffer *to);

#endif
