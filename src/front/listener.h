/* listener.h: the daemon's listening sockets: inherited, or made from `listen` and `control`. */
#ifndef STINTD_FRONT_LISTENER_H
#define STINTD_FRONT_LISTENER_H

#include "front/replace.h"

struct listener {
    int fd;
    bool tcp;
    bool inherited;
    bool optional; /* the daemon starts without it */
    bool staged;   /* its file was made under a staged name, to replace another daemon's */
    char name[ENDPOINT_HOST_SIZE + 8];
    struct stamp file; /* of the socket's path, if we made it */
};

/* A socket from systemd or spawn-fcgi comes before `listen`. False after a log line. */
bool listener_open(struct listener *listener, const struct conf *conf,
                   const struct replacement *replacement);
/* Leaves `fd` at -1 if there is to be none, or if the default cannot be made, which is logged. */
bool listener_open_control(struct listener *listener, const struct conf *conf,
                           const struct replacement *replacement);
/* Removes the path that it made, if that is still ours and we still may. */
void listener_remove(const struct listener *listener);

#endif
