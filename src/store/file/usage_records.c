#include "config.h"

#include <inttypes.h>
#include <string.h>

#ifdef HAVE_LMDB
#include "store/file/usage_records.h"

#include "conf/keyring.h"
#include "store/file/records.h"
#include "store/usage/usage.h"

#define TOTAL "v1:total"
#define NAME_SIZE (KEYRING_ID_SIZE + 32)
/* With pages that are partly empty, that is about half of the room for records. */
#define USAGE_SHARE 5
/* A record's key and head, its figures, and LMDB's own bytes. */
#define RECORD_BYTES 90
#define SWEPT_PER_CALL 16
#define READ_PER_CALL 5000

struct sweep {
    int64_t now_ms;
    size_t count;
    char names[SWEPT_PER_CALL][NAME_SIZE];
};

/* A row has its name twice. */
static int64_t bytes_of(const char *name)
{
    return RECORD_BYTES + 2 * (int64_t)strlen(name);
}

static const char *row_name(int64_t day, const char *id, char name[NAME_SIZE])
{
    char date[USAGE_DATE_SIZE];

    snprintf(name, NAME_SIZE, "v1:%s:%s", usage_date(day, date), id);
    return name;
}

static bool read_row(const struct record *record, struct usage_row *row)
{
    const char *text = record->data;

    row->day = record->head.stamp_ms / DAY_MS;
    return record->size > 0 && text[record->size - 1] == '\0' && usage_read(text, row);
}

static void note_expired(void *context, const struct record *record)
{
    struct sweep *sweep = context;

    if (record->head.expires_ms < sweep->now_ms)
        snprintf(sweep->names[sweep->count++], NAME_SIZE, "%s", record->name);
}

static int sweep_some(struct database *database, struct record_head *total, int64_t now_ms)
{
    struct sweep sweep = {.now_ms = now_ms};
    uint64_t place = (uint64_t)total->previous;
    int error = records_scan(database, RECORD_USAGE, &place, SWEPT_PER_CALL, note_expired, &sweep);

    total->previous = (int64_t)place;
    for (size_t i = 0; error == 0 && i < sweep.count; i++) {
        total->used -= bytes_of(sweep.names[i]);
        error = record_delete(database, RECORD_USAGE, sweep.names[i]);
    }
    return error;
}

/* Sets `*full`, and adds nothing, if the row is new and has no room. */
static int add_row(struct database *database, const struct usage_row *row,
                   struct record_head *total, int64_t now_ms, bool *full)
{
    char id[KEYRING_ID_SIZE];
    char name[NAME_SIZE];
    char text[USAGE_TEXT_SIZE];
    struct usage_row sum = {.name = NULL};
    struct record record;
    const int error = record_get(database, RECORD_USAGE,
                                 row_name(row->day, keyring_id(row->name, id), name), 0, &record);

    if (error != 0 || (record.name != NULL && !read_row(&record, &sum)))
        return error != 0 ? error : MDB_CORRUPTED;
    *full = record.name == NULL && total->used > (int64_t)(database->size / USAGE_SHARE);
    if (*full)
        return 0;
    total->used += record.name == NULL ? bytes_of(name) : 0;
    sum.name = row->name;
    usage_add(&sum, row);
    usage_write(&sum, text);
    record = (struct record){
        {.written_ms = now_ms, .expires_ms = now_ms + USAGE_KEPT_MS, .stamp_ms = row->day * DAY_MS},
        name,
        text,
        strlen(text) + 1};
    return record_put(database, RECORD_USAGE, &record);
}

/* The mark moves with each row that is added, so a batch may stop half-way. */
static int add_rows(struct database *database, struct operation *operation,
                    struct record_head *total, int64_t now_ms)
{
    const struct usage_batch *batch = operation->context;
    bool full = false;
    int error = 0;

    operation->number = max64(operation->number, batch->first);
    while (error == 0 && !full && operation->number < batch->first + (int64_t)batch->count) {
        error =
            add_row(database, &batch->rows[operation->number - batch->first], total, now_ms, &full);
        operation->number += !full;
    }
    if (full)
        operation_fail(operation, STORE_REJECTED,
                       "usage fills its share of the state file; raise memory");
    return error;
}

int usage_records_add(struct database *database, struct operation *operation, int64_t now_ms)
{
    const struct usage_batch *batch = operation->context;
    char name[NAME_SIZE];
    struct record mark;
    struct record total;

    snprintf(name, sizeof name, "v1:writer:%s", batch->writer);
    int error = record_get(database, RECORD_USAGE, name, 0, &mark);
    const bool had_mark = mark.name != NULL;
    operation->number = mark.head.used;
    if (error != 0 || (mark.head.used < batch->first && !batch->is_oldest) ||
        (batch->count == 0 && !batch->is_last))
        return error;
    if ((error = records_trim(database, now_ms)) != 0 ||
        (error = record_get(database, RECORD_USAGE, TOTAL, 0, &total)) != 0 ||
        (error = add_rows(database, operation, &total.head, now_ms)) != 0)
        return error;

    mark = (struct record){
        .head = {.expires_ms = now_ms + USAGE_KEPT_MS, .used = operation->number}, .name = name};
    total.head.used += (!batch->is_last - had_mark) * bytes_of(name);
    total.head.expires_ms = INT64_MAX;
    total = (struct record){.head = total.head, .name = TOTAL};
    error = batch->is_last ? record_delete(database, RECORD_USAGE, name)
                           : record_put(database, RECORD_USAGE, &mark);
    if (error == 0)
        error = sweep_some(database, &total.head, now_ms);
    return error != 0 ? error : record_put(database, RECORD_USAGE, &total);
}

struct reading {
    struct usage_search *search;
    int64_t now_ms;
};

static void visit_record(void *context, const struct record *record)
{
    const struct reading *reading = context;
    struct usage_search *search = reading->search;
    struct usage_row row;

    if (record->head.expires_ms >= reading->now_ms && read_row(record, &row) &&
        row.day >= search->day && row.day <= search->last_day)
        search->visit(search, &row);
}

int usage_records_read(struct database *database, struct operation *operation, int64_t now_ms)
{
    struct usage_search *search = operation->context;
    struct reading reading = {search, now_ms};
    char name[NAME_SIZE];
    struct record record;

    if (search->id == NULL) {
        const int error = records_scan(database, RECORD_USAGE, &operation->cursor, READ_PER_CALL,
                                       visit_record, &reading);
        search->day = operation->cursor == 0 ? search->last_day + 1 : search->day;
        return error;
    }
    const int error = record_get(database, RECORD_USAGE, row_name(search->day, search->id, name),
                                 now_ms, &record);
    if (record.name != NULL)
        visit_record(&reading, &record);
    search->day++;
    return error;
}
#endif
