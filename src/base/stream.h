/* stream.h: a non-blocking descriptor between two buffers, which wakes a task after any I/O.
 *
 * Unlike a bufferevent it writes at once and waits only if that fails, and it reads 64 KiB at a
 * time; for a short request that is half the system calls. */
#ifndef STINTD_BASE_STREAM_H
#define STINTD_BASE_STREAM_H

#include <stdbool.h>

#include "base/buffer.h"

#include "base/task.h"
#include "base/util.h"

/* A zeroed struct is a closed stream. */
struct stream {
    bool open;
    bool connecting;
    bool reading, awaits_room; /* the loop watches for these */
    bool in_bulk;    /* the last read was long, so the next goes straight into a large block */
    bool ended;      /* nothing more will arrive */
    int read_error;  /* errno, if that is why */
    int write_error; /* errno; nothing more is written */
    int fd;
    uint64_t received, sent;
    struct buffer *in, *out; /* borrowed; NULL for a direction that is not used */
    struct task *owner;
    struct event readable, writable;
};

/* Takes over the descriptor. Reading starts with stream_want_input. */
void stream_open(struct stream *stream, int fd, struct task *owner, struct buffer *in,
                 struct buffer *out);
/* For a socket whose connect() is in progress. A failure shows as `write_error`. */
void stream_await_connection(struct stream *stream);
void stream_want_input(struct stream *stream, bool wanted);
/* Reads what is there now, without waking the owner. */
void stream_read(struct stream *stream);
/* Writes what fits now, and the rest as room comes. */
void stream_flush(struct stream *stream);
/* Closes the stream, but leaves the descriptor open and returns it. */
int stream_detach(struct stream *stream);
void stream_close(struct stream *stream);

#endif
