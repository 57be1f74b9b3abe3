/* operations.h: each operation of a store, as one transaction on the state file's records. */
#ifndef STINTD_STORE_FILE_OPERATIONS_H
#define STINTD_STORE_FILE_OPERATIONS_H

#include "store/backend.h"
#include "store/file/database.h"

/* Sets the outcome: STORE_PENDING, with nothing done, if another process has the lock. */
void file_attempt(struct database *database, struct operation *operation, int64_t (*clock)(void));

#endif
