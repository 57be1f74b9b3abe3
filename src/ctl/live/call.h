/* call.h: a blocking exchange on a socket, in which each wait has a deadline. */
#ifndef STINTD_CTL_LIVE_CALL_H
#define STINTD_CTL_LIVE_CALL_H

#include "base/buffer.h"

#include "base/endpoint.h"

/* Each returns 0 or an errno; ETIMEDOUT after `ms`. */
int call_connect(const struct endpoint *endpoint, int64_t ms, int *fd);
/* Sends all of `data`. */
int call_send(int fd, struct buffer *data, int64_t ms);
/* Appends at least a byte. ECONNRESET if the peer has closed. */
int call_receive(int fd, struct buffer *to, int64_t ms);

#endif
