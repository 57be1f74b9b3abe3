/* who.h: the CLIENT of a command, and which counters are its own. It is never a pattern. */
#ifndef STINTD_CTL_LIVE_WHO_H
#define STINTD_CTL_LIVE_WHO_H

#include "admit/overrides.h"
#include "ctl/ctl.h"

#define WHO_HELP                                                                                   \
    "CLIENT is an address, a network, a key's name, key:KEY, or a client as top prints it.\n"

struct who {
    enum { WHO_NETWORK, WHO_KEY, WHO_OTHER } kind;
    const char *name;       /* as a gateway would have it: "ip=2001:db8::/64", "key=acme" */
    struct network network; /* as typed, so one IPv6 address is not yet its /64 */
    bool unlisted;          /* a key=NAME that the key file lacks */
};

/* Loads the configuration, and reads the first argument. */
enum ctl_status who_read(struct who *who, struct ctl *ctl);
/* Whether a limit that counts this client, such as "key=acme,ip=192.0.2.0/24", counts `who`. */
bool who_is_in(const struct who *who, struct span client);
/* Whether it reaches `who`, or some of it. */
bool who_is_under(const struct who *who, const struct override *override);
/* Whether it reaches nobody else. */
bool who_owns(const struct who *who, const struct override *override);
/* "deny" or "exempt" if that list of the configuration has it, or else NULL. */
const char *who_is_listed(const struct who *who, const struct conf *conf);

#endif
