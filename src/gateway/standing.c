#include "config.h"

#include "gateway/standing.h"

#include "base/clock.h"

const struct override *standing_of(struct facts *facts, const struct overrides *list)
{
    if (list->count == 0)
        return NULL;
    const struct addr *address = facts->has_address ? &facts->address : NULL;
    const char *key_id =
        list->keys_end_ms > overrides_now_ms(list, clock_wall_ms()) ? facts_key(facts)->id : NULL;
    const struct override *ban =
        overrides_find(list, OVERRIDE_BAN, address, key_id, clock_wall_ms());

    if (ban != NULL)
        return ban;
    /* With two keys, the handler might serve the one that is not allowed. */
    return overrides_find(list, OVERRIDE_ALLOW, address, facts->key.conflict ? NULL : key_id,
                          clock_wall_ms());
}

struct counter standing_as_counter(const struct override *ban, const struct overrides *list)
{
    static const struct limit limit = {.name = OVERRIDE_LIMIT_NAME, .status = 429};
    static const struct rate rate = {.text = "ban"};
    const int64_t now_ms = overrides_now_ms(list, clock_wall_ms());

    return (struct counter){
        .limit = &limit,
        .rate = &rate,
        .is_manual_ban = true,
        .result = {.now_ms = now_ms, .wait_ms = max64(ban->ends_ms - now_ms, 1)},
    };
}
