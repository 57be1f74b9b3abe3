/* second_try.h: what an HTML refusal does to let a person through next time: it sets the cookie of
 * known visitors, and has the browser reload. A browser that comes back without the cookie is told
 * so, and is not sent round again. */
#ifndef STINTD_GATEWAY_SECOND_TRY_H
#define STINTD_GATEWAY_SECOND_TRY_H

#include "admit/visitor.h"
#include "gateway/request.h"

struct second_try {
    char cookie[VISITOR_VALUE_SIZE]; /* to set; or empty */
    int64_t reload_after_s;          /* or 0 */
    const char *notice;              /* for the page; may be empty */
};

struct second_try second_try_plan(struct request *request, int64_t retry_after_s);
/* False if memory runs out. */
bool second_try_add_headers(const struct request *request, const struct second_try *plan,
                            struct evbuffer *to);

#endif
