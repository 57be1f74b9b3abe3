/* daemon.h: stintctl's end of the control socket. front/commands.h lists the commands.
 * A call that returns false has put the cause, and where it can the cure, in `trouble`. */
#ifndef STINTD_CTL_LIVE_DAEMON_H
#define STINTD_CTL_LIVE_DAEMON_H

#include "ctl/ctl.h"

#define TROUBLE_SIZE 1024

struct daemon {
    int fd;
    struct buffer in, out;
    bool absent;        /* nothing listens there */
    struct arena arena; /* of the latest answer */
    struct strings lines;
    int64_t numbers[5]; /* its result; 0 where it has fewer */
    char trouble[TROUBLE_SIZE];
};

/* It is to be closed even if this fails. */
bool daemon_open(struct daemon *daemon, const struct endpoint *control);
void daemon_close(struct daemon *daemon);
/* Queues a command. Several may wait for their answers. */
void daemon_send(struct daemon *daemon, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes the answer to the oldest. */
bool daemon_answer(struct daemon *daemon);

/* For a command that is one command, and has no argument but --control. Leaves the answer in
 * `daemon`, which is to be closed only after CTL_FINE. */
enum ctl_status daemon_command(struct daemon *daemon, struct ctl *ctl, const char *command);

#endif
