/* reply.h: the gateway's own answers, head and body. Both return false if memory runs out. */
#ifndef STINTD_PAGES_REPLY_H
#define STINTD_PAGES_REPLY_H

#include "admit/admit.h"
#include "pages/challenge.h"

/* The answer that the admission's decision calls for. */
bool reply_decision(struct admission *admission, struct challenges *challenges, struct buffer *to);
/* A built-in page, from its own header lines and its body. */
bool reply_page(const struct admission *admission, const char *headers, struct buffer *body,
                struct buffer *to);

#endif
