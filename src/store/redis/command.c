#include "config.h"

#include "store/redis/command.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "store/redis/accounts.h"

#define TIME_MAX_MS (INT64_C(1) << 47)
#define WORDS_MAX 8
/* Pages of overrides are taken by rank, from the latest end down. They overlap, so that none is
 * skipped when some are lifted between two pages. */
#define OVERLAP 50

extern const unsigned char embedded_read_clock_lua[], embedded_set_override_lua[];

/* ARGV: the value, its milliseconds or 0, and whether it is to replace one that is there. */
static const char set_value_lua[] =
    "local known = ARGV[3] == '0' and redis.call('GET', KEYS[1]) "
    "if known then return known end "
    "if ARGV[2] == '0' then redis.call('SET', KEYS[1], ARGV[1]) "
    "else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end return ARGV[1]";
/* SCAN has no key of its own. The cursor comes last. */
static const char scan_lua[] =
    "local found = redis.pcall('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', '1000') "
    "if found.err then return {err = found.err .. \" ('scan')\"} end "
    "table.insert(found[2], found[1]) return found[2]";

bool reply_is_texts(const redisReply *reply)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        if (reply->element[i]->type != REDIS_REPLY_STRING)
            return false;
    return reply->type == REDIS_REPLY_ARRAY;
}

static bool read_value(struct operation *operation, const redisReply *reply)
{
    snprintf(operation->value, sizeof operation->value, "%s",
             reply->type == REDIS_REPLY_STRING ? reply->str : "");
    return reply->type == REDIS_REPLY_STRING || reply->type == REDIS_REPLY_NIL;
}

static bool read_number(struct operation *operation, const redisReply *reply)
{
    operation->number = reply->integer;
    return reply->type == REDIS_REPLY_INTEGER;
}

static bool read_keys(struct operation *operation, const redisReply *reply)
{
    if (!reply_is_texts(reply) || reply->elements == 0)
        return false;
    for (size_t i = 0; i + 1 < reply->elements; i++)
        operation->visit(operation, reply->element[i]->str);
    operation->cursor = strtoull(reply->element[reply->elements - 1]->str, NULL, 10);
    return true;
}

static bool read_clock(struct operation *operation, const redisReply *reply)
{
    int64_t seconds = 0;
    int64_t microseconds = 0;

    if (!reply_is_texts(reply) || reply->elements != 2 ||
        !units_number(span_of(reply->element[0]->str), &seconds) ||
        !units_number(span_of(reply->element[1]->str), &microseconds) ||
        seconds > TIME_MAX_MS / SECOND_MS || microseconds > 1000000)
        return false;
    operation->overrides->skew_ms = seconds * SECOND_MS + microseconds / 1000 - clock_wall_ms();
    return true;
}

static int64_t end_of_page(const struct operation *operation)
{
    return operation->number > 0
               ? min64((int64_t)operation->cursor + operation->number + OVERLAP, OVERRIDES_MAX)
               : OVERRIDES_MAX;
}

static bool read_members(struct operation *operation, const redisReply *reply)
{
    if (!reply_is_texts(reply) || reply->elements % 2 != 0 || reply->elements / 2 > OVERRIDES_MAX)
        return false;
    for (size_t i = 0; i < reply->elements; i += 2) {
        const double score = strtod(reply->element[i + 1]->str, NULL);
        const int64_t ends_ms = score > (double)TIME_MAX_MS ? TIME_MAX_MS
                                : score > 0                 ? (int64_t)score
                                                            : 0;
        if (!overrides_add(operation->overrides, reply->element[i]->str, ends_ms))
            return false;
    }
    const int64_t end = end_of_page(operation);
    const bool more =
        end < OVERRIDES_MAX && (int64_t)(operation->cursor + reply->elements / 2) == end;
    operation->cursor = more ? (uint64_t)(end - OVERLAP) : 0;
    if (!more)
        overrides_seal(operation->overrides, clock_wall_ms());
    return true;
}

/* Takes its words, up to JOIN_END. Returns 1. */
static size_t compose(struct redis_command *command, struct arena *arena,
                      bool (*read)(struct operation *, const redisReply *), ...)
{
    va_list words;

    *command = (struct redis_command){arena_alloc(arena, WORDS_MAX * sizeof(char *)), 0, read};
    va_start(words, read);
    while (command->words != NULL &&
           (command->words[command->count] = va_arg(words, const char *)) != NULL)
        command->count++;
    va_end(words);
    return 1;
}

size_t commands_for(const struct operation *operation, const char *list, struct arena *arena,
                    struct redis_command commands[COMMANDS_MAX])
{
    const char *key = operation->key;
    const char *ms = arena_printf(arena, "%" PRId64, operation->ms);
    size_t count = 0;

    switch (operation->kind) {
    case OP_GET:
        return compose(commands, arena, read_value, "GET", key, JOIN_END);
    case OP_SET:
    case OP_SET_IF_ABSENT:
        return compose(commands, arena, read_value, "EVAL", set_value_lua, "1", key,
                       operation->value, ms, operation->kind == OP_SET ? "1" : "0", JOIN_END);
    case OP_FORGET:
        return compose(commands, arena, read_number, "DEL", key, JOIN_END);
    case OP_SCAN:
        /* A prefix has no character that is special in a pattern. */
        return compose(commands, arena, read_keys, "EVAL", scan_lua, "1", key,
                       arena_printf(arena, "%" PRIu64, operation->cursor),
                       arena_join(arena, operation->starting, "*", JOIN_END), JOIN_END);
    case OP_READ_OVERRIDES:
        if (operation->cursor == 0)
            count = compose(commands, arena, read_clock, "EVAL",
                            (const char *)embedded_read_clock_lua, "1", list, JOIN_END);
        return count + compose(commands + count, arena, read_members, "ZRANGE", list,
                               arena_printf(arena, "-%" PRId64, end_of_page(operation)),
                               arena_printf(arena, "-%" PRIu64, operation->cursor + 1),
                               "WITHSCORES", JOIN_END);
    case OP_SET_OVERRIDE:
        if (operation->ms == 0)
            return compose(commands, arena, read_number, "ZREM", list, key, JOIN_END);
        return compose(commands, arena, read_number, "EVAL",
                       (const char *)embedded_set_override_lua, "1", list, key, ms,
                       arena_printf(arena, "%d", OVERRIDES_MAX), JOIN_END);
    case OP_GRANT:
    case OP_ADD_USAGE:
    case OP_READ_USAGE:
        commands[0] = account_command(operation, arena);
        return 1;
    default:
        commands[0] = *operation->command;
        return 1;
    }
}
