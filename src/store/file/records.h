/* records.h: what the state file holds, and which records go when it is full.
 *
 * A record's key is a letter for its kind and a digest of its name, so that keys are short and
 * evenly spread. Its value is a `struct record_head`, the name with its NUL, and the data. Numbers
 * are in the host's byte order. Any change to this needs a new VERSION_MARK in database.c.
 * All functions return 0 or an error of LMDB. */
#ifndef STINTD_STORE_FILE_RECORDS_H
#define STINTD_STORE_FILE_RECORDS_H

#include "store/file/database.h"

enum record_kind { RECORD_KEY = 'k', RECORD_OVERRIDE = 'o', RECORD_USAGE = 'u' };

struct record_head {
    int64_t written_ms, expires_ms;
    int64_t spared_until_ms; /* till then it is among the last to be evicted; INT64_MAX for never */
    int64_t used, previous, stamp_ms; /* of a tally */
};

/* One that was read points into the file, and is good until the next write. */
struct record {
    struct record_head head;
    const char *name;
    const void *data; /* a sliding log's times, or a text with its NUL. Not aligned */
    size_t size;
};

/* Leaves `name` NULL, and all else 0, if there is none or it has expired. */
int record_get(struct database *database, enum record_kind kind, const char *name, int64_t now_ms,
               struct record *record);
int record_put(struct database *database, enum record_kind kind, const struct record *record);
/* There need be none. */
int record_delete(struct database *database, enum record_kind kind, const char *name);
/* Visits up to `most` records, expired ones too, from the place `*cursor` on. That is 0 at first,
 * and is set to 0 after the last. The visitor may not write. */
int records_scan(struct database *database, enum record_kind kind, uint64_t *cursor, size_t most,
                 void (*visit)(void *context, const struct record *record), void *context);
/* Call it before a write. It drops some expired records, and evicts others if the file is full. */
int records_trim(struct database *database, int64_t now_ms);

#endif
