#include "config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_LMDB
#include "store/file/operations.h"

#include "store/algorithm.h"
#include "store/file/records.h"
#include "store/file/usage_records.h"

#define CLOCK_STEP_MS (2 * SECOND_MS)
#define SCAN_KEYS 1000
#define OVERRIDES_SHARE 8 /* of the file, so that they cannot crowd out the counts */
/* A value that is to last longer is never evicted. */
#define KEPT_FROM_MS (366 * DAY_MS)

/* One operation, under the lock. */
struct work {
    struct database *database;
    int64_t (*clock)(void);
    struct operation *operation;
    int64_t now_ms;
    bool refused;
    /* Of the overrides: */
    size_t count, bytes;
    char ended[OVERRIDE_MEMBER_LONGEST + 1];
};

/* `tally->more` is the caller's to free. A counter that has no record gets `expires_ms` 0. */
static int load(struct work *work, const struct counter *counter, struct tally *tally,
                struct record_head *head)
{
    struct record record;
    const int error = record_get(work->database, RECORD_KEY, counter->key, work->now_ms, &record);
    const bool is_log = counter->limit->algorithm == SLIDING_LOG;

    *head = record.head;
    *tally = (struct tally){.expires_ms = head->expires_ms,
                            .refused_until_ms = head->spared_until_ms,
                            .used = head->used,
                            .previous = head->previous,
                            .stamp_ms = head->stamp_ms,
                            .more_size = record.size};
    if (error != 0 || record.name == NULL)
        return error;
    if (head->used < 0 || head->previous < 0 ||
        (is_log ? (uint64_t)head->used != record.size / sizeof(int64_t) : record.size != 0))
        return MDB_CORRUPTED;
    if (record.size > 0 && (tally->more = malloc(record.size)) == NULL)
        return ENOMEM;
    if (record.size > 0)
        memcpy(tally->more, record.data, record.size);
    if (head->written_ms >= work->now_ms + CLOCK_STEP_MS)
        tally_rewind(tally, work->now_ms);
    return 0;
}

static int update(struct work *work, struct counter *counter, bool charged)
{
    struct database *database = work->database;
    struct tally tally;
    struct record_head old;
    int error = load(work, counter, &tally, &old);

    if (error == 0 && (charged || old.expires_ms != 0)) {
        tally_update(&tally, counter, charged, work->now_ms);
        const struct record record = {{work->now_ms, tally.expires_ms, tally.refused_until_ms,
                                       tally.used, tally.previous, tally.stamp_ms},
                                      counter->key,
                                      tally.more,
                                      tally.more != NULL ? (size_t)tally.used * sizeof(int64_t)
                                                         : 0};
        /* A client that is refused again changes nothing, and costs no write. */
        if (counter->result.reset_ms == 0)
            error = record_delete(database, RECORD_KEY, counter->key);
        else if (charged || old.written_ms > work->now_ms || old.expires_ms != tally.expires_ms ||
                 old.spared_until_ms != tally.refused_until_ms)
            error = record_put(database, RECORD_KEY, &record);
    }
    free(tally.more);
    return error;
}

static int decide(struct work *work)
{
    struct limit_query *query = work->operation->query;
    const bool writes = query->count > 0 && !limit_query_is_peek(query);
    int error = writes ? records_trim(work->database, work->now_ms) : 0;

    for (size_t i = 0; error == 0 && i < query->count; i++) {
        struct tally tally;
        struct record_head head;
        if ((error = load(work, &query->counters[i], &tally, &head)) == 0)
            query->counters[i].result = tally_read(&tally, &query->counters[i], work->now_ms);
        free(tally.more);
    }
    work->refused = error == 0 && limit_query_worst(query, MODE_ENFORCE) != NULL;
    for (size_t i = 0; error == 0 && i < query->count; i++) {
        const bool charged = counter_is_charged(query, &query->counters[i], work->refused);
        if (writes)
            error = update(work, &query->counters[i], charged);
    }
    return error;
}

static int use_value(struct work *work)
{
    struct database *database = work->database;
    struct operation *operation = work->operation;
    struct record record;
    int error = record_get(database, RECORD_KEY, operation->key, work->now_ms, &record);

    if (operation->kind == OP_GET || (operation->kind == OP_SET_IF_ABSENT && record.name != NULL)) {
        snprintf(operation->value, sizeof operation->value, "%.*s", (int)record.size,
                 record.name != NULL ? (const char *)record.data : "");
        return error;
    }
    const int64_t ends_ms = operation->ms > 0 ? work->now_ms + operation->ms : INT64_MAX;
    record =
        (struct record){{.written_ms = work->now_ms,
                         .expires_ms = ends_ms,
                         .spared_until_ms = operation->ms > KEPT_FROM_MS ? INT64_MAX : ends_ms},
                        operation->key,
                        operation->value,
                        strlen(operation->value) + 1};
    if (error == 0)
        error = records_trim(database, work->now_ms);
    return error != 0 ? error : record_put(database, RECORD_KEY, &record);
}

static int forget(struct work *work)
{
    struct database *database = work->database;
    struct record record;
    const int error = record_get(database, RECORD_KEY, work->operation->key, work->now_ms, &record);

    work->operation->number = record.name != NULL;
    return error != 0 ? error : record_delete(database, RECORD_KEY, work->operation->key);
}

static void visit_key(void *context, const struct record *record)
{
    const struct work *work = context;

    if (record->head.expires_ms >= work->now_ms &&
        text_starts(record->name, work->operation->starting))
        work->operation->visit(work->operation, record->name);
}

static int scan(struct work *work)
{
    return records_scan(work->database, RECORD_KEY, &work->operation->cursor, SCAN_KEYS, visit_key,
                        work);
}

static void add_override(void *context, const struct record *record)
{
    const struct work *work = context;

    if (!overrides_add(work->operation->overrides, record->name, record->head.expires_ms))
        operation_fail(work->operation, STORE_NO_MEMORY, "out of memory");
}

static int read_overrides(struct work *work)
{
    struct operation *operation = work->operation;
    const int error = records_scan(work->database, RECORD_OVERRIDE, &operation->cursor,
                                   operation->number > 0 ? (size_t)operation->number : SIZE_MAX,
                                   add_override, work);

    if (error != 0)
        overrides_free(operation->overrides);
    else if (operation->cursor == 0)
        overrides_seal(operation->overrides, work->now_ms);
    return error;
}

static void count_override(void *context, const struct record *record)
{
    struct work *work = context;

    if (record->head.expires_ms <= work->now_ms) {
        snprintf(work->ended, sizeof work->ended, "%s", record->name);
    } else if (strcmp(record->name, work->operation->key) != 0) {
        work->count++;
        work->bytes += 2 * sizeof record->head + strlen(record->name);
    }
}

/* Each new one takes the place of one that has ended, if there is any. */
static int set_override(struct work *work)
{
    struct database *database = work->database;
    struct operation *operation = work->operation;
    const struct record record = {.head.expires_ms = work->now_ms + operation->ms,
                                  .name = operation->key};

    if (operation->ms == 0)
        return record_delete(database, RECORD_OVERRIDE, operation->key);
    int error = records_scan(database, RECORD_OVERRIDE, &(uint64_t){0}, OVERRIDES_MAX,
                             count_override, work);
    if (work->count >= OVERRIDES_MAX)
        operation_fail(operation, STORE_REJECTED, "%s", overrides_full);
    else if (work->bytes > database->size / OVERRIDES_SHARE)
        operation_fail(operation, STORE_REJECTED,
                       "manual bans and allow entries fill their share of it; raise memory");
    if (error != 0 || operation->outcome != STORE_DONE ||
        (error = records_trim(database, work->now_ms)) != 0 ||
        (error = record_delete(database, RECORD_OVERRIDE, work->ended)) != 0)
        return error;
    operation->number = record.head.expires_ms;
    return record_put(database, RECORD_OVERRIDE, &record);
}

static int add_usage(struct work *work)
{
    return usage_records_add(work->database, work->operation, work->now_ms);
}

static int read_usage(struct work *work)
{
    return usage_records_read(work->database, work->operation, work->now_ms);
}

static int do_work(struct database *database, void *context)
{
    static int (*const by_kind[])(struct work *) = {
        decide,         use_value,    use_value,           use_value, forget,    scan,
        read_overrides, set_override, [OP_GRANT] = decide, add_usage, read_usage};
    struct work *work = context;

    /* Read under the lock, so that the file's times never run backwards. */
    *work = (struct work){database, work->clock, work->operation, .now_ms = work->clock()};
    return by_kind[work->operation->kind](work);
}

void file_attempt(struct database *database, struct operation *operation, int64_t (*clock)(void))
{
    struct work work = {.clock = clock, .operation = operation};

    operation->outcome = STORE_DONE;
    const enum database_outcome outcome = database_run(database, do_work, &work);
    if (outcome == DATABASE_BUSY)
        operation->outcome = STORE_PENDING;
    /* A refusal charges nothing, so it stands even if the disk is full. */
    if (outcome == DATABASE_FAILED && !work.refused)
        operation_fail(operation, STORE_FAILED, "%s", database->trouble);
}
#endif
