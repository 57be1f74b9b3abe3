/* backend.h: the table of operations that every store implements: memory/, file/, redis/, and
 * stintctl's client of the daemon. No operation blocks the loop, and each has a deadline. */
#ifndef STINTD_STORE_BACKEND_H
#define STINTD_STORE_BACKEND_H

#include "admit/limit_query.h"
#include "admit/overrides.h"
#include "base/task.h"

#define STORE_VALUE_SIZE 256

/* A key starts with the configuration's prefix and a colon. */
enum operation_kind {
    OP_DECIDE,         /* fills in the results of `query`. It starts no ban */
    OP_GET,            /* reads `key` into `value`, which is empty if there is none */
    OP_SET,            /* stores `value` under `key` for `ms`; with 0, for ever */
    OP_SET_IF_ABSENT,  /* likewise, unless it has one; `value` is then that one */
    OP_FORGET,         /* deletes `key`; `number` is 1 if it was there */
    OP_SCAN,           /* see `visit` */
    OP_READ_OVERRIDES, /* fills and seals the empty list `overrides`, which the caller frees */
    OP_SET_OVERRIDE,   /* lets the member `key` last `ms`, and puts its end in `number`; 0 lifts */
    OP_REDIS,          /* sends `command` to the server that has `key`; see redis/command.h */
    OP_GRANT,          /* for a `query` of one counter, with ACTION_GRANT, and its `key` */
    OP_ADD_USAGE,      /* `context` is a usage_batch, and `key` the stem; `number` gets the mark */
    OP_READ_USAGE,     /* likewise a usage_search; see usage/usage.h */
    OP_KINDS
};

/* From better to worse. */
enum store_outcome {
    STORE_DONE,
    STORE_REJECTED, /* the store is well, but a key holds something else, say */
    STORE_NO_MEMORY,
    STORE_FAILED,
    STORE_PENDING
};

/* The caller's. It and all that it points to must stay while it is pending. */
struct operation {
    enum operation_kind kind;
    struct limit_query *query;
    const char *key;
    int64_t ms, number;
    /* With a `number` above 0, a read of these may stop after about that many and move `cursor` on.
     * It is then to be run again, until that is 0 once more. */
    struct overrides *overrides;
    const struct redis_command *command;
    /* A scan visits some of the keys that start with `starting`, on the server that has `key`, and
     * moves `cursor` on. That is 0 before the first keys and after the last. Other keys may come
     * too, and a key may come twice. */
    void (*visit)(struct operation *operation, const char *key);
    const char *starting;
    uint64_t cursor;
    void (*done)(struct operation *operation);
    void *context;

    enum store_outcome outcome;
    const char *failed_for; /* the client or key whose server did not do it */
    char cause[400];
    char value[STORE_VALUE_SIZE];

    /* store_run's: */
    struct shared_store *shared;
    struct task *owner;
};

/* The first member of each kind of store. */
struct backend {
    const struct backend_ops *ops;
};

struct backend_ops {
    const char *name; /* as in event=redis_down */
    enum decider decider;
    /* By kind; NULL for one that it lacks. Each either finishes, or sets STORE_PENDING. */
    void (*start[OP_KINDS])(struct backend *backend, struct operation *operation);
    /* Forgets the pending operations. Not from inside a `done`. */
    void (*destroy)(struct backend *backend);
    /* The rest are only for a store that processes share. */
    bool (*idle)(const struct backend *backend);
    /* The name of the server for this client or key, or NULL if none is known. The same server
     * gives the same pointer, which is good until the loop runs again. */
    const char *(*server_for)(const struct backend *backend, const char *key);
    /* How many requests are in progress. May be NULL. */
    void (*note_load)(struct backend *backend, int64_t requests);
};

/* True if the operation is over. Otherwise its `done` runs once, later, from the loop. */
bool backend_start(struct backend *backend, struct operation *operation);
void operation_fail(struct operation *operation, enum store_outcome outcome, const char *format,
                    ...) PRINTF_LIKE(3, 4);

#endif
