/* quota.c: the built-in `quota` page, where callers read what they have left. */
#include "config.h"

#include "pages/builtin.h"

/* Until the ban of this counter's limit ends, or 0. A ban's counter follows those of the rates. */
static int64_t banned_ms(const struct limit_query *query, const struct counter *counter)
{
    const struct counter *end = query->counters + query->count;
    const struct counter *next = counter;

    while (next < end && next->limit == counter->limit)
        next++;
    return next < end && next->is_ban ? next->result.wait_ms : 0;
}

static void write_rate(const struct counter *counter, int64_t ban_ms, struct json *json)
{
    const struct limit_result *result = &counter->result;

    json_open(json, NULL, '{');
    json_text(json, "name", counter->limit->name);
    json_text(json, "rate", counter->rate->text);
    json_text(json, "unit", counter->rate->is_time ? "ms" : "requests");
    json_number(json, "limit", counter_capacity(counter));
    json_number(json, "remaining", ban_ms > 0 ? 0 : result->remaining);
    json_number(json, "reset",
                divide_up(result->now_ms + max64(result->reset_ms, ban_ms), SECOND_MS));
    json_number(json, "retryAfter", divide_up(max64(result->wait_ms, ban_ms), SECOND_MS));
    json_bool(json, "banned", ban_ms > 0);
    json_close(json, '}');
}

const char *quota_page_write(struct facts *facts, const struct limit_query *query,
                             struct buffer *body)
{
    const struct api_key *key = facts_key(facts);
    struct json json = {.to = body};

    json_open(&json, NULL, '{');
    json_text(&json, "address", facts->address_text);
    json_text(&json, "key", key->name != NULL ? key->name : key->id);
    json_text(&json, "plan", key->plan);
    json_open(&json, "limits", '[');
    for (size_t i = 0; i < query->count; i++)
        if (!query->counters[i].is_ban)
            write_rate(&query->counters[i], banned_ms(query, &query->counters[i]), &json);
    json_close(&json, ']');
    json_close(&json, '}');
    return json.failed || !buffer_add(body, "\n", 1) ? NULL : REPLY_JSON;
}
