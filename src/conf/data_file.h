/* data_file.h: a key file or an address file, which may be large and may change while the gateway
 * runs. Successive configurations share it, so a reload does not read it again unless it changed.
 * A new version is read on a worker thread, and then replaces the contents of `keyring` or
 * `networks`, which stay at their addresses. After a mistake, the version in use stays. */
#ifndef STINTD_CONF_DATA_FILE_H
#define STINTD_CONF_DATA_FILE_H

#include "conf/data_version.h"

/* So many bytes are read on the loop itself, in a few milliseconds. */
#define DATA_FILE_SMALL ((int64_t)128 * 1024)

struct data_file {
    enum data_kind kind;
    unsigned holders;
    struct keyring *keyring;
    struct netset networks;
    struct arena arena; /* of `networks` */
    bool loaded, regular;
    bool lenient; /* a version with mistakes is used too, less those lines */
    struct fingerprint fingerprint;

    /* The outcome of the last reading. */
    struct stamp tried;
    char problem[100]; /* why it could not be opened, or empty */
    struct report report;
    bool failing;     /* the version in use is not the one on disk */
    int64_t failures; /* for the watch to count and clear */
    int unsettled;    /* readings in a row that found it being written */

    struct worker *worker;
    struct data_version *next; /* the worker's */
    enum { AWAIT_NOTHING, AWAIT_NEXT_READING, AWAIT_THIS_READING } awaited;
    char path[];
};

/* With one holder, and not yet read. NULL if memory runs out. */
struct data_file *data_file_new(enum data_kind kind, const char *path);
struct data_file *data_file_hold(struct data_file *file);
void data_file_release(struct data_file *file);

/* Whether the file on disk, which has that stamp, is the version in use. */
bool data_file_is_current(const struct data_file *file, const struct stamp *stamp);
/* Reads it here and now. */
void data_file_read(struct data_file *file);
/* Likewise, and logs the outcome, if it is small and has changed. */
void data_file_read_if_small(struct data_file *file);
/* Takes in a reading that has ended, or starts one if the file has changed or a reload awaits it.
 * The outcome of one that no reload awaits is logged. Returns whether one is under way. */
bool data_file_step(struct data_file *file);

#endif
