/* data_version.h: one reading of a key file or an address file. It is opened on the event loop,
 * and may be read on a worker thread. */
#ifndef STINTD_CONF_DATA_VERSION_H
#define STINTD_CONF_DATA_VERSION_H

#include "base/lines.h"
#include "base/netset.h"
#include "conf/keyring.h"

enum data_kind { DATA_KEYS, DATA_NETWORKS, DATA_KINDS };

/* Enough to tell whether a later text begins with this one. */
struct fingerprint {
    size_t length;
    uint64_t hash;
};

struct data_version {
    enum data_kind kind;
    int fd;
    bool regular;
    struct stamp stamp;
    /* Set these two before reading, to take the file only if it is not half-written: it must rest
     * for a moment, or be `previous` with lines added. */
    bool cautious;
    struct fingerprint previous;

    bool unsettled;      /* it was being written, so nothing below is set */
    const char *suspect; /* why it looks like a failed download, or NULL */
    struct fingerprint fingerprint;
    struct keyring *keyring;
    struct netset networks;
    struct arena arena; /* of `networks` */
    struct report report;
    char path[];
};

/* NULL, and `*problem`, if the file cannot be opened. */
struct data_version *data_version_open(enum data_kind kind, const char *path, const char **problem);
/* Mistakes and warnings go to its report. */
void data_version_read(struct data_version *version);
/* Takes NULL too. */
void data_version_free(struct data_version *version);

#endif
