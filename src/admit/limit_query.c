#include "config.h"

#include "admit/limit_query.h"

#include <string.h>

/* Keeps a level within what Lua counts exactly, however long a handler has run. */
#define OVERDRAFT_MAX (INT64_C(1) << 50)

/* NULL if memory ran out. The caller fills it in. */
static struct counter *next_counter(struct limit_query *query, struct arena *arena)
{
    struct counter *counters = arena_grow(arena, query->counters, query->count, sizeof *counters);

    if (counters == NULL)
        return NULL;
    query->counters = counters;
    return &counters[query->count++];
}

static void push(struct limit_query *query, struct arena *arena, struct counter counter)
{
    struct counter *place = next_counter(query, arena);

    if (place != NULL)
        *place = counter;
}

/* In a replay, a client may be the host unknown.example.org. */
static bool is_unknown(const char *client)
{
    const char *found = strstr(client, "ip=unknown");
    const char *after = found != NULL ? found + strlen("ip=unknown") : NULL;
    return after != NULL && (*after == '\0' || *after == ',');
}

#define LEVEL_MAX (INT64_C(1) << 52)

static int64_t capped_product(int64_t a, int64_t b)
{
    return a > LEVEL_MAX / b ? LEVEL_MAX : a * b;
}

/* What the algorithm needs besides the rate. A leaky bucket's queue is measured in the cheapest
 * request, so that no mix of costs overfills it. */
static int64_t extra_for(const struct limit *limit, const struct quota *quota,
                         const struct rate *rate)
{
    if (limit->algorithm == LEAKY_BUCKET)
        return min64(capped_product(limit->queue, limit->least_cost * rate->window_ms),
                     capped_product(limit->wait_ms, rate->quota));
    if (limit->algorithm == TOKEN_BUCKET)
        return quota->burst > 0 ? quota->burst : rate->quota;
    return limit->algorithm == FIXED_WINDOW && limit->align == ALIGN_CLOCK;
}

static inline char *put(char *to, struct span part, char separator)
{
    memcpy(to, part.text, part.length);
    to[part.length] = separator;
    return to + part.length + 1;
}

/* A key is PREFIX:ALGORITHM:LIMIT:WINDOW:{CLIENT}. Users' data lives under these keys: changing
 * their form needs a migration. */
void limit_query_add(struct limit_query *query, struct arena *arena, const char *prefix,
                     const struct limit *limit, const struct quota *quota, const char *client,
                     int64_t cost)
{
    if (cost == 0)
        return;
    const struct span start = span_of(prefix);
    const struct span algorithm = span_of(algorithm_names[limit->algorithm]);
    const struct span name = span_of(limit->name);
    const struct span who = span_of(client);
    const size_t head_length = start.length + algorithm.length + name.length + strlen(":::");
    const char *head = NULL;

    for (size_t i = 0; i < quota->rates.count; i++) {
        const struct rate *rate = &quota->rates.items[i];
        const struct span window = span_of(rate->window_text);
        char *key = arena_alloc(arena, head_length + window.length + who.length + sizeof ":{}");
        struct counter *counter = key != NULL ? next_counter(query, arena) : NULL;
        if (counter == NULL)
            return;
        if (head != NULL)
            put(key, (struct span){head, head_length - 1}, ':');
        else
            put(put(put(key, start, ':'), algorithm, ':'), name, ':');
        head = key;
        char *end = put(key + head_length, window, ':');
        *end++ = '{';
        *put(end, who, '}') = '\0';
        *counter = (struct counter){
            .key = key,
            .client = client,
            .limit = limit,
            .rate = rate,
            .cost = cost,
            .extra = extra_for(limit, quota, rate),
            .action = limit->count == COUNT_REQUESTS ? ACTION_CHARGE : ACTION_CHECK,
        };
    }
    limit_query_add_ban(query, arena, prefix, limit, quota, client);
}

void limit_query_add_ban(struct limit_query *query, struct arena *arena, const char *prefix,
                         const struct limit *limit, const struct quota *quota, const char *client)
{
    /* Everyone whose address is not known would share the ban. */
    if (limit->ban == NULL || is_unknown(client))
        return;
    const char *key = arena_join(arena, prefix, ":ban:", limit->name, ":{", client, "}", JOIN_END);
    push(query, arena,
         (struct counter){
             .key = key,
             .client = client,
             .limit = limit->ban,
             .rate = &quota->ban_rate,
             .cost = quota->ban_rate.quota,
             .action = ACTION_CHECK,
             .is_ban = true,
         });
}

void limit_query_make_peek(struct limit_query *query)
{
    for (size_t i = 0; i < query->count; i++)
        query->counters[i].action = ACTION_PEEK;
}

bool limit_query_is_peek(const struct limit_query *query)
{
    return query->count > 0 && query->counters->action == ACTION_PEEK;
}

bool limit_query_would_refuse(const struct limit_query *query, const struct counter *counter)
{
    for (size_t i = 0; counter->limit->mode == MODE_WATCH && i < query->count; i++)
        if (query->counters[i].limit->number == counter->limit->number &&
            query->counters[i].result.wait_ms > 0)
            return true;
    return false;
}

static void push_forced(struct limit_query *charge, struct arena *arena, struct counter counter,
                        int64_t cost)
{
    counter.action = ACTION_FORCE;
    counter.cost = cost;
    push(charge, arena, counter);
}

void limit_query_for_status(struct limit_query *charge, const struct limit_query *asked,
                            struct arena *arena, int status)
{
    for (size_t i = 0; i < asked->count; i++) {
        const struct counter *counter = &asked->counters[i];
        if (limit_counts_status(counter->limit, status) && !counter->logged_in &&
            !limit_query_would_refuse(asked, counter))
            push_forced(charge, arena, *counter, counter->cost);
    }
}

void limit_query_for_time(struct limit_query *charge, const struct limit_query *asked,
                          struct arena *arena, int64_t elapsed_ms)
{
    for (size_t i = 0; i < asked->count; i++) {
        const struct counter *counter = &asked->counters[i];
        const int64_t most_ms = counter->limit->algorithm == FIXED_WINDOW
                                    ? OVERDRAFT_MAX
                                    : OVERDRAFT_MAX / counter->rate->window_ms;
        if (counter->limit->count == COUNT_TIME && !limit_query_would_refuse(asked, counter))
            push_forced(charge, arena, *counter, min64(max64(elapsed_ms, 1), most_ms));
    }
}

void limit_query_for_recheck(struct limit_query *check, const struct limit_query *asked,
                             struct arena *arena)
{
    for (size_t i = 0; i < asked->count; i++)
        if (asked->counters[i].limit->count == COUNT_STATUS &&
            asked->counters[i].limit->mode == MODE_ENFORCE)
            push(check, arena, asked->counters[i]);
}

void limit_query_take_readings(struct limit_query *asked, const struct limit_query *charge)
{
    for (size_t a = 0, c = 0; a < asked->count && c < charge->count; a++)
        if (asked->counters[a].key == charge->counters[c].key)
            asked->counters[a].result = charge->counters[c++].result;
}

/* The first ban that the results call for, and that has not begun; or NULL. */
static struct counter *due_ban(struct limit_query *query)
{
    bool used_up = false;

    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        if (counter->is_ban && used_up && counter->limit == query->counters[i - 1].limit->ban &&
            counter->result.wait_ms == 0 && !counter->ban_begins)
            return counter;
        used_up = !counter->is_ban && (counter->result.wait_ms > 0 ||
                                       (used_up && counter->limit == query->counters[i - 1].limit));
    }
    return NULL;
}

void limit_query_foresee_bans(struct limit_query *query)
{
    for (struct counter *ban; (ban = due_ban(query)) != NULL;) {
        ban->ban_begins = true;
        ban->result.wait_ms = ban->rate->window_ms;
    }
}

bool limit_query_next_ban(struct limit_query *query, struct limit_query *ban)
{
    struct counter *counter = limit_query_is_peek(query) ? NULL : due_ban(query);

    if (counter == NULL)
        return false;
    counter->action = ACTION_CHARGE;
    counter->ban_begins = true;
    *ban = (struct limit_query){.counters = counter, .count = 1};
    return true;
}

void limit_query_ban_started(struct limit_query *ban)
{
    struct counter *counter = ban->counters;

    /* Requests that were refused together all ask for the ban, and it has room for only one. */
    counter->ban_begins = counter->result.wait_ms == 0;
    counter->action = ACTION_CHECK;
    counter->result.wait_ms = counter->result.reset_ms;
}

const struct counter *limit_query_worst(const struct limit_query *query, enum mode mode)
{
    const struct counter *worst = NULL;

    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        if (counter->limit->mode == (int)mode &&
            counter->result.wait_ms > (worst != NULL ? worst->result.wait_ms : 0))
            worst = counter;
    }
    return worst;
}

void limit_query_conclude(struct limit_query *query, enum decider decided_by)
{
    query->verdict = limit_query_worst(query, MODE_ENFORCE) != NULL ? VERDICT_REFUSE : VERDICT_PASS;
    query->decided_by = decided_by;
}

int64_t counter_capacity(const struct counter *counter)
{
    return counter->limit->algorithm == TOKEN_BUCKET ? counter->extra : counter->rate->quota;
}
