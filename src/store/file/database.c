#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_LMDB
#include "store/file/database.h"

#include <sys/file.h>

#include "base/log.h"

#define VERSION_KEY "version"
#define VERSION_MARK "stintd state 1"
#define ASIDE_SUFFIX ".damaged"
#define PATH_SIZE 4096
#define HEADER_SIZE 8192 /* at least: two pages */
/* For a file that others replace or damage as fast as it is opened. */
#define TRIES 4

/* Beside errno's values and LMDB's. */
enum { CUT_SHORT = -1, CRASHED = -2, FOREIGN = -3, NOT_A_FILE = -4, REPLACED = -5 };

static const int fault_signals[] = {SIGBUS, SIGSEGV, SIGFPE};
static struct sigaction usual_actions[COUNT_OF(fault_signals)];
static sigjmp_buf way_out;
static volatile sig_atomic_t in_database;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (in_database && info->si_code != SI_USER)
        siglongjmp(way_out, 1);
    /* The fault is not the file's. It recurs when this returns, and then has its usual effect. */
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &usual_actions[i], NULL);
    if (info->si_code == SI_USER)
        raise(number);
}

static void on_assertion(MDB_env *env, const char *message)
{
    (void)env;
    (void)message;
    siglongjmp(way_out, 1);
}

static void catch_faults(void)
{
    static bool catching;
    struct sigaction action;

    memset(&action, 0, sizeof action);
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    for (size_t i = 0; !catching && i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &action, &usual_actions[i]);
    catching = true;
}

void database_close(struct database *database)
{
    if (database->txn != NULL)
        mdb_txn_abort(database->txn);
    if (database->env != NULL)
        mdb_env_close(database->env);
    if (database->fd >= 0) {
        /* A child that has not yet run its program would otherwise keep the lock. */
        flock(database->fd, LOCK_UN);
        close(database->fd);
    }
    database->txn = NULL;
    database->env = NULL;
    database->fd = -1;
}

/* Gives the file's length too. */
static int lock(struct database *database, off_t *length)
{
    struct stat status;

    if (database->fd < 0) {
        database->fd = open(database->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (database->fd < 0 || fstat(database->fd, &status) != 0)
            return errno == ELOOP ? NOT_A_FILE : errno;
        if (!S_ISREG(status.st_mode))
            return NOT_A_FILE;
        database->device = status.st_dev;
        database->inode = status.st_ino;
    }
    if (flock(database->fd, LOCK_EX | LOCK_NB) != 0)
        return errno;
    if (lstat(database->path, &status) != 0 || status.st_dev != database->device ||
        status.st_ino != database->inode)
        return REPLACED;
    *length = status.st_size;
    return 0;
}

static int open_env(struct database *database)
{
    int fd = -1;
    int error = mdb_env_create(&database->env);

    catch_faults();
    if (error == 0 && (error = mdb_env_set_assert(database->env, on_assertion)) == 0 &&
        (error = mdb_env_set_mapsize(database->env, database->size)) == 0 &&
        (error = mdb_env_open(database->env, database->path, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC,
                              0600)) == 0 &&
        (error = mdb_env_get_fd(database->env, &fd)) == 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return error;
}

static int check_version(struct database *database)
{
    static char name[] = VERSION_KEY;
    static char ours[] = VERSION_MARK;
    MDB_val key = {sizeof name - 1, name};
    MDB_val mark = {sizeof ours - 1, ours};
    MDB_stat figures;
    int error = mdb_dbi_open(database->txn, NULL, 0, &database->dbi);

    if (error != 0 || (error = mdb_stat(database->txn, database->dbi, &figures)) != 0)
        return error;
    if (figures.ms_entries == 0) {
        error = mdb_put(database->txn, database->dbi, &key, &mark, 0);
        if (error == 0 && (error = database_commit(database)) == 0)
            log_info("event=state_created file=%s", database->path);
        return error;
    }
    error = mdb_get(database->txn, database->dbi, &key, &mark);
    if (error == 0 &&
        (mark.mv_size != strlen(ours) || memcmp(mark.mv_data, ours, mark.mv_size) != 0))
        return FOREIGN;
    return error == MDB_NOTFOUND ? FOREIGN : error;
}

/* LMDB leaves some pages unwritten, so a healthy file could be shorter than its last page. It is
 * therefore given its whole length from the start, as a hole that takes no room. */
static int check_length(struct database *database, off_t length)
{
    MDB_envinfo info;
    MDB_stat figures;

    mdb_env_info(database->env, &info);
    mdb_env_stat(database->env, &figures);
    const off_t used = (off_t)(info.me_last_pgno + 1) * (off_t)figures.ms_psize;
    const off_t whole = used > (off_t)database->size ? used : (off_t)database->size;
    if (length < used)
        return CUT_SHORT;
    if (length != whole && ftruncate(database->fd, whole) != 0)
        return errno;
    /* Mapped anew, since POSIX does not promise that a mapping shows what a file gains later. */
    return length < whole ? mdb_env_set_mapsize(database->env, database->size) : 0;
}

static int commit(struct database *database)
{
    MDB_txn *txn = database->txn;

    database->txn = NULL;
    return mdb_txn_commit(txn);
}

int database_commit(struct database *database)
{
    const int error = commit(database);

    return error != 0 ? error : mdb_txn_begin(database->env, NULL, 0, &database->txn);
}

static int transact(struct database *database, off_t length, database_work *work, void *context)
{
    const bool opens = database->env == NULL;
    int error = opens ? open_env(database) : length < HEADER_SIZE ? CUT_SHORT : 0;

    if (opens && length == 0) {
        /* Half a header, as on a full disk, would be taken for damage. */
        if (error != 0)
            unlink(database->path);
        length = (off_t)database->size - 1;
    }
    if (error == 0 && (error = check_length(database, length)) == 0 &&
        (error = mdb_txn_begin(database->env, NULL, 0, &database->txn)) == 0 &&
        (!opens || (error = check_version(database)) == 0) &&
        (error = work(database, context)) == 0)
        error = commit(database);
    return error;
}

static int transact_guarded(struct database *database, off_t length, database_work *work,
                            void *context)
{
    /* So that it is not inlined here, where gcc warns that the jump may clobber its variables. */
    int (*volatile run)(struct database *, off_t, database_work *, void *) = transact;

    if (sigsetjmp(way_out, 0) != 0) {
        in_database = 0;
        database->txn = NULL; /* its cursors were on the stack that has just gone */
        return CRASHED;
    }
    in_database = 1;
    const int error = run(database, length, work, context);
    in_database = 0;
    return error;
}

/* NULL if the error shows none. */
static const char *damage_of(int error)
{
    switch (error) {
    case CUT_SHORT:
        return "it is cut short";
    case MDB_INVALID:
        return "it is cut short, or its header is not that of a state file";
    case CRASHED:
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
    case MDB_PAGE_FULL:
    case MDB_CURSOR_FULL:
    case MDB_INCOMPATIBLE:
    case MDB_BAD_TXN:
    case MDB_NOTFOUND:
    case MDB_KEYEXIST:
        return "its contents are corrupt";
    default:
        return NULL;
    }
}

static const char *cause_of(int error)
{
    switch (error) {
    case FOREIGN:
    case MDB_VERSION_MISMATCH:
        return "a later stintd or another program has written it; upgrade, or name another file";
    case NOT_A_FILE:
        return "it is a link or a device; name a plain file";
    case MDB_MAP_FULL:
        return "it is full; raise memory";
    case MDB_MAP_RESIZED:
    case REPLACED:
        return "it keeps being replaced";
    case ENOENT:
        return "its folder does not exist";
    case EACCES:
        return "Permission denied; the gateway's user must be able to write it and its folder";
    case EFBIG:
        return "it may not grow past this process's limit on files; lower memory";
    case EIO:
        return "a write was cut short; is the disk full?";
    default:
        return mdb_strerror(error);
    }
}

/* Under the lock, so that only one process does. Returns REPLACED, or an errno. */
static int set_aside(const struct database *database, const char *damage)
{
    char aside[PATH_SIZE];

    snprintf(aside, sizeof aside, "%s" ASIDE_SUFFIX, database->path);
    if (rename(database->path, aside) != 0)
        return errno;
    log_error("event=state_damaged file=%s kept_as=%s cause=\"%s; counts and bans start anew\"",
              database->path, aside, damage);
    return REPLACED;
}

enum database_outcome database_run(struct database *database, database_work *work, void *context)
{
    int error = REPLACED;

    for (int i = 0; i < TRIES && (error == REPLACED || error == MDB_MAP_RESIZED); i++) {
        off_t length = 0;
        if ((error = lock(database, &length)) == EWOULDBLOCK)
            return DATABASE_BUSY;
        if (error == 0 && (error = transact_guarded(database, length, work, context)) == 0) {
            flock(database->fd, LOCK_UN);
            return DATABASE_DONE;
        }
        if (damage_of(error) != NULL)
            error = set_aside(database, damage_of(error));
        database_close(database);
    }
    snprintf(database->trouble, sizeof database->trouble, "%s", cause_of(error));
    return DATABASE_FAILED;
}
#endif
