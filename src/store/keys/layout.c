#include "config.h"

#include "store/keys/layout.h"

#include <string.h>

#include "base/units.h"
#include "conf/ini.h"

extern const unsigned char embedded_find_keys_lua[];

void key_tables_init(struct key_tables *tables, const char *prefix)
{
    snprintf(tables->digests, sizeof tables->digests, "%s:{keys}:v1:digests", prefix);
    snprintf(tables->plans, sizeof tables->plans, "%s:{keys}:v1:plans", prefix);
    snprintf(tables->version, sizeof tables->version, "%s:{keys}:v1:version", prefix);
}

void key_record_read(struct key_record *record, const char *text, const char *plan)
{
    const size_t digits = strspn(text, TEXT_DIGITS);
    int64_t expires_s = 0;

    record->state = *text == '\0' ? RECORD_ABSENT : RECORD_BROKEN;
    if (text[digits] != ' ' || !units_number((struct span){text, digits}, &expires_s) ||
        expires_s > KEYRING_EXPIRY_MAX_S || !keyring_name_is_usable(text + digits + 1) ||
        strlen(plan) > KEY_PLAN_LONGEST || (*plan != '\0' && !text_made_of(plan, INI_NAME_CHARS)))
        return;
    record->state = RECORD_GOOD;
    record->expires_ms = expires_s * SECOND_MS;
    record->holder.name = text + digits + 1;
    record->holder.id = keyring_id(record->holder.name, record->id);
    record->holder.plan =
        *plan != '\0' ? text_lower(memcpy(record->plan, plan, strlen(plan) + 1)) : NULL;
}

static bool read_records(struct operation *operation, const redisReply *reply)
{
    struct key_query *query = CONTAINER_OF(operation, struct key_query, operation);
    struct key_record record;
    int64_t key_count = 0;

    if (!reply_is_texts(reply) || reply->elements != 2 + 2 * query->count ||
        !units_number(span_of(reply->element[1]->str), &key_count))
        return false;
    query->take_version(query, reply->element[0]->str, key_count);
    for (size_t i = 0; i < query->count; i++) {
        key_record_read(&record, reply->element[2 * i + 2]->str, reply->element[2 * i + 3]->str);
        query->take_record(query, query->digests[i], &record);
    }
    return true;
}

void key_query_begin(struct key_query *query, const struct key_tables *tables)
{
    const char *head[KEY_QUERY_HEAD] = {"EVAL",
                                        (const char *)embedded_find_keys_lua,
                                        "3",
                                        query->tables.digests,
                                        query->tables.plans,
                                        query->tables.version};

    query->tables = *tables;
    memcpy(query->words, head, sizeof head);
    query->count = 0;
    query->command = (struct redis_command){query->words, KEY_QUERY_HEAD, read_records};
    query->operation = (struct operation){
        .kind = OP_REDIS, .key = query->tables.digests, .command = &query->command};
}

void key_query_add(struct key_query *query, const char digest[DIGEST_WHOLE_TEXT_SIZE])
{
    REQUIRE(query->count < KEY_QUERY_MAX);
    query->words[query->command.count++] =
        memcpy(query->digests[query->count++], digest, DIGEST_WHOLE_TEXT_SIZE);
}

static bool read_slice(struct operation *operation, const redisReply *reply)
{
    struct key_scan *scan = CONTAINER_OF(operation, struct key_scan, operation);

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2 ||
        reply->element[0]->type != REDIS_REPLY_STRING || !reply_is_texts(reply->element[1]))
        return false;
    const redisReply *fields = reply->element[1];
    for (size_t i = 0; i + 1 < fields->elements; i += 2)
        scan->visit(scan, fields->element[i]->str, fields->element[i + 1]->str);
    snprintf(scan->cursor, sizeof scan->cursor, "%s", reply->element[0]->str);
    return true;
}

void key_scan_begin(struct key_scan *scan, const struct key_tables *tables)
{
    const char *words[] = {"HSCAN", scan->tables.digests, scan->cursor, "COUNT", "1000"};

    scan->tables = *tables;
    memcpy(scan->cursor, "0", sizeof "0");
    memcpy(scan->words, words, sizeof words);
    scan->command = (struct redis_command){scan->words, COUNT_OF(words), read_slice};
    scan->operation = (struct operation){
        .kind = OP_REDIS, .key = scan->tables.digests, .command = &scan->command};
}

bool key_scan_ended(const struct key_scan *scan)
{
    return strcmp(scan->cursor, "0") == 0;
}
