/* prefix.h: finds the end of what syslog daemons, journalctl, container runtimes and their tools
 * put before a line. It goes by the marks that they have in common: a time of day, a tag that ends
 * in a colon, a bar, a name in brackets, a colour code, and the header of RFC 5424. */
#ifndef STINTD_CTL_LOGS_PREFIX_H
#define STINTD_CTL_LOGS_PREFIX_H

#include "base/text.h"

/* How many words a prefix may have. */
#define PREFIX_WORDS_MAX 16

struct prefix {
    struct span rest;     /* what follows the last mark; the whole text if there is none */
    bool host_may_follow; /* that mark is a time, after which syslog names the machine */
};

struct prefix prefix_skip(struct span text);

#endif
