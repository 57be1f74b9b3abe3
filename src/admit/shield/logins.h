/* logins.h: what this process knows of logins, so that the store is seldom asked.
 * Bounded; made-up values cannot push out real ones. A zeroed struct is empty. */
#ifndef STINTD_ADMIT_SHIELD_LOGINS_H
#define STINTD_ADMIT_SHIELD_LOGINS_H

#include "base/util.h"

#define LOGIN_LIFE_MS (30 * DAY_MS)

enum login_state { LOGIN_UNKNOWN, LOGIN_SEEN, LOGIN_NEVER_SEEN };

struct logins {
    struct known_login {
        uint64_t id;
        int64_t until_ms;
    } seen[1024][4], never_seen[1024];
};

enum login_state logins_find(const struct logins *logins, uint64_t id, int64_t now_ms);
void logins_note(struct logins *logins, uint64_t id, enum login_state state, int64_t now_ms);

#endif
