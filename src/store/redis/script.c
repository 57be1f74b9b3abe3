#include "config.h"

#include "store/redis/script.h"

#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <sha.h>

#include "base/units.h"

#define NUMBER_SIZE 24
/* The argument for one counter, as decide.lua describes it. */
#define TERMS_SIZE (6 * NUMBER_SIZE)
#define RESULTS 4
#define BAD_KEY (-1)
#define RESULT_MAX (INT64_C(1) << 53)

static const char *script_digest(void)
{
    static char digest[2 * SHA_DIGEST_LENGTH + 1];

    if (digest[0] == '\0')
        SHA1_Data(embedded_script_lua, strlen((const char *)embedded_script_lua), digest);
    return digest;
}

static const char *role_of(const struct script_group *group, const struct counter *counter)
{
    if (counter->action == ACTION_PEEK)
        return "peek";
    if (counter->action == ACTION_FORCE)
        return group->only_checks ? "force-check" : "force";
    const bool only_checks =
        group->only_checks || counter->action == ACTION_CHECK ||
        (group->checked != NULL && limit_query_would_refuse(group->checked, counter));
    if (counter->limit->mode == MODE_WATCH)
        return only_checks ? "watch-check" : "watch";
    return only_checks ? "check" : "enforce";
}

/* What ties a counter to the next one: the same request, or also the same watching limit. */
static const char *tie_of(const struct script_group *group, const struct counter *counter)
{
    if (counter + 1 == group->counters + group->count)
        return "";
    return counter->limit->mode == MODE_WATCH && counter->limit->number == counter[1].limit->number
               ? "&"
               : "+";
}

static void write_terms(char *to, const struct script_group *group, const struct counter *counter)
{
    const int64_t numbers[] = {counter->rate->quota, counter->rate->window_ms, counter->cost,
                               counter->extra};

    to = text_put(to, algorithm_names[counter->limit->algorithm]);
    *to++ = ' ';
    to = text_put(to, role_of(group, counter));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *to++ = ' ';
        to = units_put_number(to, numbers[i]);
    }
    text_put(to, tie_of(group, counter));
}

int64_t script_weight(const struct script_group *group)
{
    int64_t weight = 0;

    for (size_t i = 0; i < group->count; i++) {
        const struct counter *counter = &group->counters[i];
        weight += 3 + (counter->limit->algorithm == SLIDING_LOG ? counter->cost : 0);
    }
    return weight;
}

static size_t count_counters(const struct script_group *group)
{
    size_t count = 0;

    for (; group != NULL; group = group->next)
        count += group->count;
    return count;
}

void script_call(struct connection *connection, struct connection_call *call,
                 const struct script_group *first, const char *any_key, bool with_text)
{
    const size_t count = count_counters(first);
    const size_t word_count = count > 0 ? 3 + 2 * count : 4;
    const char **words = malloc(word_count * sizeof *words + count * TERMS_SIZE);
    char count_text[NUMBER_SIZE];

    if (words == NULL) {
        connection_call(connection, call, 0, NULL);
        return;
    }
    units_put_number(count_text, count > 0 ? (int64_t)count : 1);
    words[0] = with_text ? "EVAL" : "EVALSHA";
    words[1] = with_text ? (const char *)embedded_script_lua : script_digest();
    words[2] = count_text;
    words[3] = any_key;
    call->weight = 0;

    const char **key = words + 3;
    char *terms = (char *)(words + word_count);
    for (const struct script_group *group = first; group != NULL; group = group->next) {
        call->weight += script_weight(group);
        for (size_t i = 0; i < group->count; i++, key++, terms += TERMS_SIZE) {
            const struct counter *counter = &group->counters[i];
            write_terms(terms, group, counter);
            key[0] = counter->key;
            key[count] = terms;
        }
    }
    connection_call(connection, call, word_count, words);
    free(words);
}

static bool is_result(const redisReply *reply, int64_t least)
{
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= least &&
           reply->integer <= RESULT_MAX;
}

bool script_read(const redisReply *reply, struct script_group *first)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 1 + count_counters(first) * RESULTS)
        return false;
    for (size_t i = 0; i < reply->elements; i++)
        if (!is_result(reply->element[i], i > 0 ? BAD_KEY : 0))
            return false;

    redisReply *const *results = reply->element + 1;
    for (struct script_group *group = first; group != NULL; group = group->next) {
        group->bad_key = false;
        for (size_t i = 0; i < group->count * RESULTS; i++)
            group->bad_key |= results[i]->integer == BAD_KEY;
        for (size_t i = 0; i < group->count; i++, results += RESULTS) {
            const bool peeks = group->counters[i].action == ACTION_PEEK;
            if (!group->bad_key)
                group->counters[i].result =
                    (struct limit_result){.now_ms = reply->element[0]->integer,
                                          .wait_ms = results[0]->integer,
                                          .remaining = results[1]->integer,
                                          .reset_ms = results[2]->integer,
                                          .delay_ms = peeks ? 0 : results[3]->integer,
                                          .granted = peeks ? results[3]->integer : 0};
        }
    }
    return true;
}
