/* database.h: the state file as an LMDB database. LMDB makes each transaction atomic, also under
 * kill -9. Its own lock cannot be waited for with a deadline, so flock takes that one's place.
 *
 * Nothing is synced to disk, so a power cut can damage the file, and LMDB trusts what it reads. A
 * file that is cut short, is no database, or makes LMDB fail or crash is set aside for a new one.
 */
#ifndef STINTD_STORE_FILE_DATABASE_H
#define STINTD_STORE_FILE_DATABASE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <lmdb.h>

/* Set `path` and `size`, and `fd` to -1. */
struct database {
    const char *path;
    size_t size; /* the most that the file may take */
    int fd;
    dev_t device;
    ino_t inode;
    MDB_env *env;
    MDB_txn *txn;
    MDB_dbi dbi;
    char trouble[400];
};

enum database_outcome { DATABASE_DONE, DATABASE_BUSY, DATABASE_FAILED };

/* Returns 0 or an error of LMDB. It may be run a second time, on a new file. */
typedef int database_work(struct database *database, void *context);

/* Does the work in one transaction, unless another process has the lock. Opens or makes the file if
 * need be. A failure leaves its cause in `trouble`. */
enum database_outcome database_run(struct database *database, database_work *work, void *context);
/* For the work: commits what it has done so far, and begins another transaction. */
int database_commit(struct database *database);
void database_close(struct database *database);

#endif
