#include "config.h"

#include "admit/shield/logins.h"

#define NEVER_SEEN_MS MINUTE_MS

/* The lowest bit of an id is always set. */
static size_t place_of(uint64_t id, size_t places)
{
    return (size_t)(id >> 1) % places;
}

enum login_state logins_find(const struct logins *logins, uint64_t id, int64_t now_ms)
{
    const struct known_login *set = logins->seen[place_of(id, COUNT_OF(logins->seen))];
    const struct known_login *never =
        &logins->never_seen[place_of(id, COUNT_OF(logins->never_seen))];

    for (size_t i = 0; i < COUNT_OF(logins->seen[0]); i++)
        if (set[i].id == id && now_ms < set[i].until_ms)
            return LOGIN_SEEN;
    return never->id == id && now_ms < never->until_ms ? LOGIN_NEVER_SEEN : LOGIN_UNKNOWN;
}

void logins_note(struct logins *logins, uint64_t id, enum login_state state, int64_t now_ms)
{
    struct known_login *set = logins->seen[place_of(id, COUNT_OF(logins->seen))];
    struct known_login *oldest = set;

    if (state != LOGIN_SEEN) {
        logins->never_seen[place_of(id, COUNT_OF(logins->never_seen))] =
            (struct known_login){id, now_ms + NEVER_SEEN_MS};
        return;
    }
    for (size_t i = 0; i < COUNT_OF(logins->seen[0]) && oldest->id != id; i++)
        if (set[i].id == id || set[i].until_ms < oldest->until_ms)
            oldest = &set[i];
    *oldest = (struct known_login){id, now_ms + LOGIN_LIFE_MS};
}
