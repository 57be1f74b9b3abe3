/* plain_cgi.c: the front for a process that the web server starts for one request. */
#include "config.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "front/oneshot.h"
#include "front/protocol.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): only some systems have it */

struct plain {
    struct exchange exchange;
    int64_t body_left; /* or LENGTH_UNKNOWN, to read to the end */
};

/* The web server may have left its pipes non-blocking. */
static bool became_ready(int fd, short events)
{
    struct pollfd ready = {.fd = fd, .events = events};
    return errno == EAGAIN && poll(&ready, 1, -1) > 0;
}

static ssize_t read_input(struct exchange *exchange, char *bytes, size_t size)
{
    struct plain *plain = (struct plain *)exchange;
    ssize_t count = 0;

    if (plain->body_left != LENGTH_UNKNOWN)
        size = (size_t)min64((int64_t)size, plain->body_left);
    while (size > 0 && (count = read(STDIN_FILENO, bytes, size)) < 0 &&
           became_ready(STDIN_FILENO, POLLIN))
        continue;
    if (count > 0 && plain->body_left != LENGTH_UNKNOWN)
        plain->body_left -= count;
    return count;
}

static bool write_output(struct exchange *exchange, enum channel channel, const char *bytes,
                         size_t size)
{
    const int fd = channel == CHANNEL_ANSWER ? STDOUT_FILENO : STDERR_FILENO;

    (void)exchange;
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(fd, bytes + done, size - done);
        if (count < 0 && !became_ready(fd, POLLOUT))
            return channel == CHANNEL_ERRORS;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* mod_cgid gives a program one socket for both directions. Ending with input unread would reset
 * it, and the client would lose the answer. */
static void discard_input(struct plain *plain)
{
    const int64_t deadline_ms = clock_steady_ms() + PROTOCOL_LINGER_MS;
    char bytes[STREAM_CHUNK];

    oneshot_alarm(PROTOCOL_LINGER_MS);
    while (read_input(&plain->exchange, bytes, sizeof bytes) > 0 && clock_steady_ms() < deadline_ms)
        continue;
    oneshot_alarm(0);
}

int plain_cgi_serve(struct oneshot *oneshot)
{
    struct plain plain = {{read_input, write_output, environ, -1}, 0};

    /* Apache gives a chunked body no length. Without either, stdin need not ever end. */
    if (!units_number(span_of(getenv("CONTENT_LENGTH")), &plain.body_left))
        plain.body_left = getenv("HTTP_TRANSFER_ENCODING") != NULL ? LENGTH_UNKNOWN : 0;
    if (!oneshot_serve(oneshot, &plain.exchange))
        return EXIT_FAILURE;
    /* The client need not wait for what the process still has to do, such as storing usage. */
    shutdown(STDOUT_FILENO, SHUT_WR);
    close(STDOUT_FILENO);
    if (plain.body_left != 0)
        discard_input(&plain);
    return EXIT_SUCCESS;
}
