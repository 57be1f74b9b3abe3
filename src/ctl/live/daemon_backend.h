/* daemon_backend.h: the memory of a running daemon as a store, through its control socket. Each
 * operation waits for its answer. */
#ifndef STINTD_CTL_LIVE_DAEMON_BACKEND_H
#define STINTD_CTL_LIVE_DAEMON_BACKEND_H

#include "ctl/live/daemon.h"
#include "store/backend.h"

/* Set `backend.ops` to &daemon_ops, and open `daemon`. Its `destroy` only closes that. */
struct daemon_backend {
    struct backend backend;
    struct daemon daemon;
};

extern const struct backend_ops daemon_ops;

#endif
