#include "config.h"

#include <string.h>

#ifdef HAVE_LMDB
#include "store/file/records.h"

#include "base/clock.h"
#include "base/digest.h"

#define KEY_SIZE 17
/* Of each sample, so that refused clients can fill seven eighths of the file and no more. */
#define SAMPLE 16
#define EVICTED 2
#define SAMPLES_MAX 64
#define SWEEP_ONE_IN 4
/* The rest is for the copies that LMDB writes, and for long values that need pages in a row. */
#define USABLE_PERCENT 60
#define SPARED (INT64_C(1) << 60)

struct key {
    uint8_t bytes[1 + DIGEST_SIZE];
};

static MDB_val key_for(enum record_kind kind, const char *name, struct key *key)
{
    key->bytes[0] = (uint8_t)kind;
    digest_bytes(span_of(name), key->bytes + 1);
    return (MDB_val){KEY_SIZE, key->bytes};
}

static int parse(const MDB_val *value, struct record *record)
{
    const char *bytes = value->mv_data;
    const size_t head = sizeof record->head;
    const char *end = value->mv_size > head ? memchr(bytes + head, 0, value->mv_size - head) : NULL;

    if (end == NULL)
        return MDB_CORRUPTED;
    memcpy(&record->head, bytes, head);
    record->name = bytes + head;
    record->data = end + 1;
    record->size = value->mv_size - (size_t)(end + 1 - bytes);
    return 0;
}

int record_get(struct database *database, enum record_kind kind, const char *name, int64_t now_ms,
               struct record *record)
{
    struct key bytes;
    MDB_val key = key_for(kind, name, &bytes);
    MDB_val value;
    int error = mdb_get(database->txn, database->dbi, &key, &value);

    if (error == 0 && (error = parse(&value, record)) == 0 && strcmp(record->name, name) != 0)
        error = MDB_CORRUPTED;
    if (error != 0 || record->head.expires_ms < now_ms)
        *record = (struct record){.name = NULL};
    return error == MDB_NOTFOUND ? 0 : error;
}

int record_put(struct database *database, enum record_kind kind, const struct record *record)
{
    struct key bytes;
    const size_t name_size = strlen(record->name) + 1;
    MDB_val key = key_for(kind, record->name, &bytes);
    MDB_val value = {sizeof record->head + name_size + record->size, NULL};
    const int error = mdb_put(database->txn, database->dbi, &key, &value, MDB_RESERVE);
    char *to = value.mv_data;

    if (error != 0)
        return error;
    memcpy(to, &record->head, sizeof record->head);
    memcpy(to + sizeof record->head, record->name, name_size);
    if (record->size > 0)
        memcpy(to + sizeof record->head + name_size, record->data, record->size);
    return 0;
}

int record_delete(struct database *database, enum record_kind kind, const char *name)
{
    struct key bytes;
    MDB_val key = key_for(kind, name, &bytes);
    const int error = mdb_del(database->txn, database->dbi, &key, NULL);

    return error == MDB_NOTFOUND ? 0 : error;
}

/* A place is the first 64 bits of a digest. */
int records_scan(struct database *database, enum record_kind kind, uint64_t *cursor, size_t most,
                 void (*visit)(void *context, const struct record *record), void *context)
{
    uint8_t place[1 + sizeof *cursor] = {(uint8_t)kind};
    MDB_val key = {sizeof place, place};
    MDB_val value;
    MDB_cursor *at = NULL;
    struct record record;
    int error = mdb_cursor_open(database->txn, database->dbi, &at);

    for (size_t i = sizeof *cursor; i > 0; i--, *cursor >>= 8)
        place[i] = (uint8_t)*cursor;
    for (size_t seen = 0; error == 0; seen++) {
        error = mdb_cursor_get(at, &key, &value, seen == 0 ? MDB_SET_RANGE : MDB_NEXT);
        const uint8_t *bytes = key.mv_data;
        if (error != 0 || key.mv_size != KEY_SIZE || bytes[0] != kind)
            break;
        if (seen == most) {
            for (size_t i = 1; i <= sizeof *cursor; i++)
                *cursor = *cursor << 8 | bytes[i];
            break;
        }
        if ((error = parse(&value, &record)) == 0)
            visit(context, &record);
    }
    if (at != NULL)
        mdb_cursor_close(at);
    return error == MDB_NOTFOUND ? 0 : error;
}

struct sample {
    int64_t now_ms;
    size_t count;
    struct key keys[SAMPLE];
    int64_t ranks[SAMPLE]; /* the lowest goes first; -1 has expired */
};

static void add_to_sample(void *context, const struct record *record)
{
    struct sample *sample = context;
    const struct record_head *head = &record->head;
    const bool expired = head->expires_ms < sample->now_ms;

    if (head->spared_until_ms == INT64_MAX && !expired)
        return;
    key_for(RECORD_KEY, record->name, &sample->keys[sample->count]);
    sample->ranks[sample->count++] = expired ? -1
                                     : head->spared_until_ms > sample->now_ms
                                         ? SPARED + min64(head->spared_until_ms, SPARED)
                                         : max64(head->written_ms, 0);
}

/* Of some neighbours at that place, drops those that have expired, and at least `least`. */
static int thin_out(struct database *database, uint64_t place, size_t least, int64_t now_ms)
{
    struct sample sample = {.now_ms = now_ms};
    int error = records_scan(database, RECORD_KEY, &place, SAMPLE, add_to_sample, &sample);

    /* A sample that the end of the file has cut short gives less choice. */
    if (place == 0)
        least = least * sample.count / SAMPLE;
    for (size_t dropped = 0; error == 0 && dropped < sample.count; dropped++) {
        size_t lowest = 0;
        for (size_t i = 1; i < sample.count; i++)
            lowest = sample.ranks[i] < sample.ranks[lowest] ? i : lowest;
        if (dropped >= least && sample.ranks[lowest] >= 0)
            break;
        sample.ranks[lowest] = INT64_MAX;
        error = mdb_del(database->txn, database->dbi,
                        &(MDB_val){KEY_SIZE, sample.keys[lowest].bytes}, NULL);
    }
    return error;
}

static bool is_full(const struct database *database, size_t *entries)
{
    MDB_stat figures;

    if (mdb_stat(database->txn, database->dbi, &figures) != 0)
        return false;
    *entries = figures.ms_entries;
    return figures.ms_branch_pages + figures.ms_leaf_pages + figures.ms_overflow_pages >
           database->size / 100 * USABLE_PERCENT / figures.ms_psize;
}

int records_trim(struct database *database, int64_t now_ms)
{
    /* Multiplying by 2^64 / the golden ratio scatters the times evenly. */
    const uint64_t scatter = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t place = (uint64_t)clock_steady_us() * scatter;
    size_t entries = 0;
    int error = 0;

    if (!is_full(database, &entries))
        return (place >> 24) % SWEEP_ONE_IN == 0 ? thin_out(database, place, 0, now_ms) : 0;
    /* Each sample is a transaction, since one can reuse only the pages that earlier ones freed. */
    for (int i = 0; error == 0 && i < SAMPLES_MAX && is_full(database, &entries); i++) {
        error = thin_out(database, entries > SAMPLE ? place += scatter : 0,
                         entries > SAMPLE ? EVICTED : SAMPLE / 2, now_ms);
        if (error == 0)
            error = database_commit(database);
    }
    return error;
}
#endif
