/* protocol.h: what the FastCGI fronts do alike, apart from requests. */
#ifndef STINTD_FRONT_PROTOCOL_H
#define STINTD_FRONT_PROTOCOL_H

#include "admit/question.h"
#include "base/clock.h"
#include "proto/fcgi.h"
#include "proto/vars.h"

/* How long a web server may take none of an answer. It has its own timeout for slow clients. */
#define PROTOCOL_STALL_MS (5 * MINUTE_MS)
#define PROTOCOL_HALF_CLOSE_MS 500
/* How long to go on reading the rest of a body that nobody wants. */
#define PROTOCOL_LINGER_MS (30 * SECOND_MS)

/* Logs why, for any role but responder. */
bool protocol_accepts_role(int role);
/* For the daemon, which gives verdicts too: what a BEGIN_REQUEST asks. If false, it has logged why.
 */
bool protocol_read_question(const uint8_t begin[FCGI_BODY_LEN], struct question *question);
/* Likewise once the variables are known, which tell lighttpd's authorizer from Apache's. */
bool protocol_accepts_asker(const struct question *question, const struct vars *vars);
/* Takes a management record from `in` and answers it. False if memory runs out. */
bool protocol_manage(struct buffer *in, const struct fcgi_record *record, struct buffer *out,
                     int64_t max_requests);
/* Whether the peer is known to have closed both directions, even with input unread. */
bool protocol_closed(int fd);
/* For a socket at the end of its input, after a whole request: has the client gone? lighttpd
 * half-closes both for a client that has and for one that only half-closed, and TCP hides the
 * difference anyway. So the answer gets a moment, counted from `*since_ms`, which starts as 0. */
bool protocol_hung_up(int fd, int64_t *since_ms, int64_t now_ms);

#endif
