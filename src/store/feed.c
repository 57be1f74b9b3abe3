#include "config.h"

#include "store/feed.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"

#define FRESH_FOR_MS SECOND_MS
#define TIME_MAX_MS (INT64_C(1) << 47)

static bool read_clock(void *context, const redisReply *reply)
{
    struct fetch *fetch = context;
    int64_t seconds = 0;
    int64_t microseconds = 0;

    if (!reply_is_texts(reply) || reply->elements != 2 ||
        !units_number(span_of(reply->element[0]->str), &seconds) ||
        !units_number(span_of(reply->element[1]->str), &microseconds) ||
        seconds > TIME_MAX_MS / SECOND_MS || microseconds > 1000000)
        return false;
    fetch->list.skew_ms = seconds * SECOND_MS + microseconds / 1000 - clock_wall_ms();
    return true;
}

static bool read_members(void *context, const redisReply *reply)
{
    struct fetch *fetch = context;

    if (!reply_is_texts(reply) || reply->elements % 2 != 0 || reply->elements / 2 > OVERRIDES_MAX)
        return false;
    for (size_t i = 0; i < reply->elements; i += 2) {
        const double score = strtod(reply->element[i + 1]->str, NULL);
        const int64_t ends_ms = score > (double)TIME_MAX_MS ? TIME_MAX_MS
                                : score > 0                 ? (int64_t)score
                                                            : 0;
        if (!overrides_add(&fetch->list, reply->element[i]->str, ends_ms))
            return false;
    }
    return true;
}

static void on_errand_done(void *context, const struct redis_result *result)
{
    struct fetch *fetch = context;

    if (result->outcome > fetch->result.outcome)
        fetch->result = *result;
    if (--fetch->errands_out > 0)
        return;
    overrides_seal(&fetch->list, clock_wall_ms());
    fetch->done(fetch);
}

bool fetch_start(struct fetch *fetch, struct redis *redis, const char *prefix)
{
    static const struct redis_result no_memory = {REDIS_BAD_KEY, NULL, "out of memory"};
    const char *time[] = {"TIME"};
    const char *range[] = {"ZRANGE", fetch->key, "-10000", "-1", "WITHSCORES"};

    snprintf(fetch->key, sizeof fetch->key, "%s" OVERRIDES_KEY_SUFFIX, prefix);
    errand_set(&fetch->clock, fetch->key, time, COUNT_OF(time), read_clock);
    errand_set(&fetch->members, fetch->key, range, COUNT_OF(range), read_members);
    fetch->result.outcome = REDIS_DECIDED;
    if (!redis_send(redis, &fetch->clock, on_errand_done, fetch))
        return false;
    fetch->errands_out = 2;
    if (!redis_send(redis, &fetch->members, on_errand_done, fetch))
        on_errand_done(fetch, &no_memory);
    return true;
}

static void on_fetched(struct fetch *fetch)
{
    static const struct limit_query no_counters;
    struct feed *feed = CONTAINER_OF(fetch, struct feed, fetch);
    const enum redis_outcome outcome = fetch->result.outcome;

    if (outcome == REDIS_DECIDED) {
        const struct overrides old = *feed->list;
        *feed->list = fetch->list;
        fetch->list = old;
        feed->complained = false;
    } else if (outcome == REDIS_FAILED) {
        health_note_failure(feed->health, &no_counters, &fetch->result);
    } else if (!feed->complained) {
        log_error("event=overrides_unread key=%s cause=\"%s\"", fetch->key, fetch->result.cause);
        feed->complained = true;
    }
    overrides_free(&fetch->list);
    while (!list_empty(&feed->waiters)) {
        struct feed_wait *wait =
            CONTAINER_OF(list_shift(&feed->waiters), struct feed_wait, in_feed);
        wait->over = true;
        task_wake(wait->owner);
    }
}

void feed_init(struct feed *feed, struct health *health, struct overrides *list)
{
    *feed = (struct feed){.fetch.done = on_fetched, .health = health, .list = list};
    list_init(&feed->waiters);
}

void feed_free(struct feed *feed)
{
    overrides_free(&feed->fetch.list);
}

/* False if there is no reading to wait for. */
static bool refresh(struct feed *feed)
{
    const struct health *health = feed->health;
    const int64_t now_ms = clock_steady_ms();
    char key[sizeof feed->fetch.key];

    if (now_ms < feed->fresh_until_ms)
        return false;
    snprintf(key, sizeof key, "%s" OVERRIDES_KEY_SUFFIX, health->conf->prefix);
    if (health_is_down_for(health, key) ||
        !fetch_start(&feed->fetch, health->redis, health->conf->prefix))
        return false;
    feed->fresh_until_ms = now_ms + FRESH_FOR_MS;
    return true;
}

bool feed_await(struct feed *feed, struct feed_wait *wait, struct task *owner)
{
    if (feed->fetch.errands_out == 0 && !refresh(feed))
        return true;
    wait->owner = owner;
    list_append(&feed->waiters, &wait->in_feed);
    return false;
}
