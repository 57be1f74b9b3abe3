/* identity.h: tells the handler and the web server whose key a request brought. Nothing is told
 * unless the key is valid and the only one. Those that append return false if memory runs out. */
#ifndef STINTD_PAGES_IDENTITY_H
#define STINTD_PAGES_IDENTITY_H

#include "base/buffer.h"

#include "admit/admit.h"

/* Sets STINTD_KEY_NAME and STINTD_PLAN among the request's variables, and removes any that came. */
void identity_set_variables(struct admission *admission);
/* The same as "Variable-" lines, for a web server that runs the page itself. */
bool identity_add_variables(struct admission *admission, struct buffer *to);
/* The headers that `name_header` and `plan_header` ask for. */
bool identity_add_headers(struct admission *admission, struct buffer *to, const char *newline);
/* The WWW-Authenticate header of a 401. */
bool identity_add_challenge(struct admission *admission, struct buffer *to);

#endif
