#include "config.h"

#include "store/redis/accounts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "conf/keyring.h"
#include "store/usage/usage.h"

#define FIXED_WORDS 10

extern const unsigned char embedded_add_usage_lua[], embedded_grant_lua[];

static struct redis_command begin(struct arena *arena, size_t words,
                                  bool (*read)(struct operation *, const redisReply *))
{
    return (struct redis_command){arena_alloc(arena, words * sizeof(char *)), 0, read};
}

static void add(struct redis_command *command, const char *word)
{
    if (command->words != NULL)
        command->words[command->count++] = word;
}

static void add_number(struct redis_command *command, struct arena *arena, int64_t number)
{
    add(command, arena_printf(arena, "%" PRId64, number));
}

static void add_day(struct redis_command *command, struct arena *arena, const char *stem,
                    int64_t day)
{
    char date[USAGE_DATE_SIZE];

    add(command, arena_join(arena, stem, usage_date(day, date), JOIN_END));
}

static bool is_count(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_INTEGER && reply->integer >= 0 &&
           reply->integer <= 2 * USAGE_SUM_MAX;
}

static bool read_balance(struct operation *operation, const redisReply *reply)
{
    redisReply *const *parts = reply->element;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3 || !is_count(parts[0]) ||
        !is_count(parts[1]) || !is_count(parts[2]))
        return false;
    *operation->query->counters->balance =
        (struct balance){parts[0]->integer, parts[1]->integer, parts[2]->integer};
    return true;
}

static struct redis_command grant(const struct counter *counter, struct arena *arena)
{
    struct redis_command command = begin(arena, FIXED_WORDS, read_balance);

    add(&command, "EVAL");
    add(&command, (const char *)embedded_grant_lua);
    add(&command, "1");
    add(&command, counter->key);
    add(&command, algorithm_names[counter->limit->algorithm]);
    add_number(&command, arena, counter->rate->quota);
    add_number(&command, arena, counter->rate->window_ms);
    add_number(&command, arena, counter->cost);
    add_number(&command, arena, counter->extra);
    return command;
}

static bool read_mark(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->integer;
    return is_count(reply);
}

static struct redis_command add_usage(const struct operation *operation, struct arena *arena)
{
    const struct usage_batch *batch = operation->context;
    struct redis_command command = begin(arena, FIXED_WORDS + 3 * batch->count, read_mark);
    char id[KEYRING_ID_SIZE];
    char text[USAGE_TEXT_SIZE];

    add(&command, "EVAL");
    add(&command, (const char *)embedded_add_usage_lua);
    add_number(&command, arena, 1 + (int64_t)batch->count);
    add(&command, arena_join(arena, operation->key, "writer:", batch->writer, JOIN_END));
    for (size_t i = 0; i < batch->count; i++)
        add_day(&command, arena, operation->key, batch->rows[i].day);
    add_number(&command, arena, batch->first);
    add(&command, batch->is_last ? "last" : batch->is_oldest ? "oldest" : "-");
    add_number(&command, arena, USAGE_KEPT_MS);
    for (size_t i = 0; i < batch->count; i++) {
        add(&command, arena_strdup(arena, keyring_id(batch->rows[i].name, id)));
        add(&command, arena_strdup(arena, usage_write(&batch->rows[i], text)));
    }
    return command;
}

static bool visit_row(struct usage_search *search, const redisReply *text)
{
    struct usage_row row = {.day = search->day};

    if (text->type != REDIS_REPLY_STRING || !usage_read(text->str, &row))
        return false;
    search->visit(search, &row);
    return true;
}

static bool read_row(struct operation *operation, const redisReply *reply)
{
    struct usage_search *search = operation->context;
    const bool well = reply->type == REDIS_REPLY_NIL || visit_row(search, reply);

    search->day++;
    return well;
}

static bool read_rows(struct operation *operation, const redisReply *reply)
{
    struct usage_search *search = operation->context;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 ||
        reply->element[0]->type != REDIS_REPLY_STRING || !reply_is_texts(reply->element[1]))
        return false;
    for (size_t i = 1; i < reply->element[1]->elements; i += 2)
        if (!visit_row(search, reply->element[1]->element[i]))
            return false;
    operation->cursor = strtoull(reply->element[0]->str, NULL, 10);
    search->day += operation->cursor == 0;
    return true;
}

static struct redis_command read_usage(const struct operation *operation, struct arena *arena)
{
    const struct usage_search *search = operation->context;
    struct redis_command command = begin(arena, FIXED_WORDS, search->id ? read_row : read_rows);

    add(&command, search->id != NULL ? "HGET" : "HSCAN");
    add_day(&command, arena, operation->key, search->day);
    if (search->id != NULL) {
        add(&command, search->id);
    } else {
        add(&command, arena_printf(arena, "%" PRIu64, operation->cursor));
        add(&command, "COUNT");
        add(&command, "1000");
    }
    return command;
}

struct redis_command account_command(const struct operation *operation, struct arena *arena)
{
    if (operation->kind == OP_GRANT)
        return grant(operation->query->counters, arena);
    return operation->kind == OP_ADD_USAGE ? add_usage(operation, arena)
                                           : read_usage(operation, arena);
}
