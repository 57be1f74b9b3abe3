/* usage_records.h: usage in the state file. It is never evicted, so it may take only a share of the
 * file. Both functions return 0 or an error of LMDB.
 *
 *     "v1:DATE:ID"        a row, as text; `stamp_ms` is its day's start
 *     "v1:writer:WRITER"  a mark, in `used`
 *     "v1:total"          `used` is the bytes of the others; `previous` is where the sweep goes on
 */
#ifndef STINTD_STORE_FILE_USAGE_RECORDS_H
#define STINTD_STORE_FILE_USAGE_RECORDS_H

#include "store/backend.h"
#include "store/file/database.h"

int usage_records_add(struct database *database, struct operation *operation, int64_t now_ms);
int usage_records_read(struct database *database, struct operation *operation, int64_t now_ms);

#endif
