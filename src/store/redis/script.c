#include "config.h"

#include "store/redis/script.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <sha.h>

#define NUMBER_SIZE 24
#define TERMS_SIZE                                                                                 \
    (6 * NUMBER_SIZE) /* the argument for one counter, as decide.lua describes it                  \
                       */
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

static const char *role_of(const struct counter *counter, enum script_charges charges)
{
    if (counter->action == ACTION_PEEK)
        return "peek";
    if (counter->action == ACTION_FORCE)
        return charges != CHARGE_NOTHING ? "force" : "force-check";
    if (counter->action == ACTION_CHECK)
        charges = CHARGE_NOTHING;
    if (counter->limit->mode == MODE_WATCH)
        return charges == CHARGE_ALL ? "watch" : "watch-check";
    return charges != CHARGE_NOTHING ? "enforce" : "check";
}

static size_t count_counters(const struct decision *decision)
{
    size_t count = 0;

    for (; decision != NULL; decision = decision->next)
        count += decision->count;
    return count;
}

void script_call(struct link *link, struct link_call *call, const struct decision *first,
                 bool with_text)
{
    const size_t count = count_counters(first);
    const size_t word_count = 3 + 2 * count;
    const char **words = malloc(word_count * sizeof *words + count * TERMS_SIZE);
    char count_text[NUMBER_SIZE];

    if (words == NULL) {
        link_call(link, call, 0, NULL);
        return;
    }
    snprintf(count_text, sizeof count_text, "%zu", count);
    words[0] = with_text ? "EVAL" : "EVALSHA";
    words[1] = with_text ? (const char *)embedded_script_lua : script_digest();
    words[2] = count_text;

    const char **key = words + 3;
    char *terms = (char *)(words + word_count);
    for (const struct decision *decision = first; decision != NULL; decision = decision->next) {
        for (size_t i = 0; i < decision->count; i++, key++, terms += TERMS_SIZE) {
            const struct counter *counter = &decision->counters[i];
            snprintf(terms, TERMS_SIZE, "%s %s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "%s",
                     algorithm_names[counter->limit->algorithm],
                     role_of(counter, decision->charges), counter->rate->quota,
                     counter->rate->window_ms, counter->cost, counter->extra,
                     i + 1 < decision->count ? "+" : "");
            key[0] = counter->key;
            key[count] = terms;
        }
    }
    link_call(link, call, word_count, words);
    free(words);
}

static bool is_result(const redisReply *reply, int64_t least)
{
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= least &&
           reply->integer <= RESULT_MAX;
}

bool script_read(const redisReply *reply, struct decision *first)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 1 + count_counters(first) * RESULTS)
        return false;
    for (size_t i = 0; i < reply->elements; i++)
        if (!is_result(reply->element[i], i > 0 ? BAD_KEY : 0))
            return false;

    redisReply *const *results = reply->element + 1;
    for (struct decision *decision = first; decision != NULL; decision = decision->next) {
        decision->bad_key = false;
        for (size_t i = 0; i < decision->count * RESULTS; i++)
            decision->bad_key |= results[i]->integer == BAD_KEY;
        for (size_t i = 0; i < decision->count; i++, results += RESULTS)
            if (!decision->bad_key)
                decision->counters[i].result =
                    (struct limit_result){.now_ms = reply->element[0]->integer,
                                          .wait_ms = results[0]->integer,
                                          .remaining = results[1]->integer,
                                          .reset_ms = results[2]->integer,
                                          .delay_ms = results[3]->integer};
    }
    return true;
}
