/* libfcgi.c: the front for a process that mod_fcgid or lighttpd starts, on FCGX_Accept_r. */
#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fcgiapp.h>

#include "base/compat.h"
#include "base/log.h"
#include "front/oneshot.h"
#include "front/protocol.h"
#include "front/web_servers.h"

#define ACCEPT_WITHIN_MS (10 * SECOND_MS)
#define FINISH_WITHIN_MS (30 * SECOND_MS)

struct responder {
    struct exchange exchange;
    FCGX_Request request;
};

static ssize_t read_input(struct exchange *exchange, char *bytes, size_t size)
{
    FCGX_Stream *in = ((struct responder *)exchange)->request.in;
    const int count = FCGX_GetStr(bytes, (int)size, in);

    return FCGX_GetError(in) == 0 ? count : -1;
}

static bool write_output(struct exchange *exchange, enum channel channel, const char *bytes,
                         size_t size)
{
    const FCGX_Request *request = &((struct responder *)exchange)->request;
    FCGX_Stream *stream = channel == CHANNEL_ANSWER ? request->out : request->err;

    return FCGX_PutStr(bytes, (int)size, stream) == (int)size && FCGX_FFlush(stream) == 0;
}

/* lighttpd gives its children no stderr worth the name, but logs what comes with a request. */
static void log_to_web_server(const char *line, void *context)
{
    oneshot_alarm(ACCEPT_WITHIN_MS);
    write_output(context, CHANNEL_ERRORS, line, strlen(line));
    oneshot_alarm(0);
}

/* libfcgi can end a request only as complete. */
static void refuse_role(const FCGX_Request *request)
{
    struct buffer record = {0};

    if (fcgi_put_end(&record, (uint16_t)request->requestId, FCGI_UNKNOWN_ROLE))
        buffer_write(&record, request->ipcFd);
    buffer_clear(&record);
}

static void serve_request(struct oneshot *oneshot, struct responder *responder)
{
    FCGX_Request *request = &responder->request;

    responder->exchange =
        (struct exchange){read_input, write_output, request->envp, request->ipcFd};
    log_divert(log_to_web_server, responder);
    const bool accepted = protocol_accepts_role(request->role);
    const bool whole = accepted && oneshot_serve(oneshot, &responder->exchange);
    log_divert(NULL, NULL);

    /* A kept connection would tie up this process, and shut out all the others. */
    request->keepConnection = 0;
    oneshot_alarm(FINISH_WITHIN_MS);
    if (!accepted)
        refuse_role(request);
    if (whole)
        FCGX_Finish_r(request);
    else
        FCGX_Free(request, 1);
    oneshot_alarm(0);
}

bool libfcgi_wanted(void)
{
    return !FCGX_IsCGI();
}

/* A web server that only checks whether we listen sends nothing. */
static bool is_probe(int fd)
{
    char byte = 0;
    return recv(fd, &byte, 1, MSG_PEEK) == 0;
}

/* After a bad connection libfcgi would silently block in accept(), with the loop and its signals
 * unserved. So it has no listener, and gets each connection as if it had kept it. */
static void serve_connection(struct oneshot *oneshot, int fd)
{
    struct responder responder;

    fcntl(fd, F_SETFL, 0);
    FCGX_InitRequest(&responder.request, -1, FCGI_FAIL_ACCEPT_ON_INTR);
    responder.request.ipcFd = fd;
    responder.request.keepConnection = 1;
    oneshot_alarm(ACCEPT_WITHIN_MS);
    const bool probe = is_probe(fd);
    const bool arrived = !probe && FCGX_Accept_r(&responder.request) == 0;
    if (!arrived)
        FCGX_Free(&responder.request, 1);
    oneshot_alarm(0);
    if (arrived)
        serve_request(oneshot, &responder);
    else if (!probe)
        log_fault("event=connection_error cause=\"a FastCGI request was malformed or cut off, or "
                  "its variables did not arrive in time\"");
}

int libfcgi_serve(struct oneshot *oneshot)
{
    /* Several processes may share the listener, and only one gets each connection. */
    bool well = FCGX_Init() == 0 && evutil_make_socket_nonblocking(FCGI_LISTENSOCK_FILENO) == 0;

    while (well && oneshot_await(oneshot, FCGI_LISTENSOCK_FILENO)) {
        const int fd = compat_accept(FCGI_LISTENSOCK_FILENO);
        if (fd >= 0 && web_servers_include_peer(fd))
            serve_connection(oneshot, fd);
        else if (fd >= 0)
            close(fd);
        else
            well = errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
    }
    if (!well)
        log_error("event=fatal cause=\"cannot accept connections: %s\"", strerror(errno));
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
