#include "config.h"

#include "store/algorithm.h"

static const struct algorithm_ops *algorithm_of(const struct limit *limit)
{
    static const struct algorithm_ops *const all[] = {
        &fixed_window, &sliding_log, &sliding_counter, &token_bucket, &leaky_bucket,
    };
    return all[limit->algorithm];
}

static bool needs_no_room(const struct counter *counter)
{
    return counter->action == ACTION_FORCE || counter->action == ACTION_GRANT;
}

struct limit_result tally_read(const struct tally *tally, const struct counter *counter,
                               int64_t now_ms)
{
    static const struct tally unused;
    struct counter asked;

    /* A forced cost may be more than could ever fit, so no wait can be worked out for it. */
    if (needs_no_room(counter)) {
        asked = *counter;
        asked.cost = 1;
        counter = &asked;
    }
    struct limit_result result =
        algorithm_of(counter->limit)->read(tally != NULL ? tally : &unused, counter, now_ms);
    result.now_ms = now_ms;
    if (needs_no_room(counter))
        result.wait_ms = 0;
    return result;
}

bool counter_is_charged(const struct limit_query *query, struct counter *counter, bool refused)
{
    const bool charged = needs_no_room(counter) || (counter->action == ACTION_CHARGE && !refused &&
                                                    !limit_query_would_refuse(query, counter));

    if (!charged)
        counter->result.delay_ms = 0;
    return charged;
}

void tally_update(struct tally *tally, struct counter *counter, bool charged, int64_t now_ms)
{
    const struct algorithm_ops *algorithm = algorithm_of(counter->limit);
    struct limit_result *result = &counter->result;

    if (counter->action == ACTION_GRANT)
        *counter->balance = algorithm->grant(tally, counter, now_ms);
    if (counter->action == ACTION_GRANT || (charged && algorithm->charge(tally, counter, now_ms))) {
        const struct limit_result after = tally_read(tally, counter, now_ms);
        result->remaining = after.remaining;
        result->reset_ms = after.reset_ms;
    }
    tally->expires_ms = now_ms + result->reset_ms;
    if (result->wait_ms > 0 || counter->is_ban)
        tally->refused_until_ms = now_ms + (counter->is_ban ? result->reset_ms : result->wait_ms);
    else if (tally->refused_until_ms <= now_ms)
        tally->refused_until_ms = 0;
}

void tally_rewind(struct tally *tally, int64_t now_ms)
{
    int64_t *times = tally->more;

    tally->stamp_ms = min64(tally->stamp_ms, now_ms);
    for (int64_t i = 0; times != NULL && i < tally->used; i++)
        times[i] = min64(times[i], now_ms);
}
