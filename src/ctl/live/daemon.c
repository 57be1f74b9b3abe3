#include "config.h"

#include "ctl/live/daemon.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "ctl/live/call.h"

/* A reload may have a large key file to read. */
#define PATIENCE_MS (20 * SECOND_MS)
#define ANSWER_MAX (16 * MIB)

static bool fail(struct daemon *daemon, const char *format, ...) PRINTF_LIKE(2, 3);

static bool fail(struct daemon *daemon, const char *format, ...)
{
    FORMAT_INTO(daemon->trouble, format);
    return false;
}

bool daemon_open(struct daemon *daemon, const struct endpoint *control)
{
    *daemon = (struct daemon){.fd = -1};
    const int error = call_connect(control, PATIENCE_MS, &daemon->fd);

    daemon->absent = error == ENOENT || error == ECONNREFUSED;
    if (control->count == 0)
        return fail(daemon, "stintd has no control socket, since listen is not a path; set control "
                            "in [stintd], and restart it");
    if (daemon->absent)
        return fail(daemon, "stintd is not running: nothing listens on %s", control->text);
    if (error != 0)
        return fail(daemon, "cannot connect to %s: %s%s", control->text, strerror(error),
                    error == EACCES ? "; run stintctl as root or as stintd's user" : "");
    return true;
}

void daemon_close(struct daemon *daemon)
{
    if (daemon->fd >= 0)
        close(daemon->fd);
    buffer_clear(&daemon->in);
    buffer_clear(&daemon->out);
    arena_free(&daemon->arena);
}

void daemon_send(struct daemon *daemon, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!buffer_vprintf(&daemon->out, format, args) || !buffer_add(&daemon->out, "\n", 1))
        ctl_must(NULL);
    va_end(args);
}

/* `room` is what is left of ANSWER_MAX. */
static const char *next_line(struct daemon *daemon, size_t *room)
{
    struct span line;
    int error = 0;

    while (error == 0 && !buffer_peek_line(&daemon->in, &line))
        error = buffer_length(&daemon->in) < *room
                    ? call_receive(daemon->fd, &daemon->in, PATIENCE_MS)
                    : EMSGSIZE;
    if (error != 0) {
        fail(daemon, "no answer from stintd: %s", strerror(error));
        return NULL;
    }
    *room -= min_size(*room, line.length + 1);
    const char *copy = ctl_must(arena_copy(&daemon->arena, line.text, line.length));
    buffer_drain(&daemon->in, line.length + 1);
    return copy;
}

static bool read_result(struct daemon *daemon, const char *line)
{
    struct span rest = span_of(line);
    struct span word;

    if (text_starts(line, "no "))
        return fail(daemon, "stintd refuses: %s", line + strlen("no "));
    bool valid = span_next(&rest, " ", &word) && span_is(word, "ok");
    for (size_t i = 0; i < COUNT_OF(daemon->numbers); i++) {
        daemon->numbers[i] = 0;
        if (span_next(&rest, " ", &word))
            valid &= units_number(word, &daemon->numbers[i]);
    }
    return valid || fail(daemon, "what answers on the control socket is not stintd");
}

bool daemon_answer(struct daemon *daemon)
{
    struct strings *lines = &daemon->lines;
    size_t room = ANSWER_MAX;
    const char *line = NULL;

    arena_free(&daemon->arena);
    *lines = (struct strings){NULL, 0};
    /* A daemon that has hung up may have said why, so a failure is left to the reading. */
    call_send(daemon->fd, &daemon->out, PATIENCE_MS);
    while ((line = next_line(daemon, &room)) != NULL && text_starts(line, "= ")) {
        lines->items =
            ctl_must(arena_grow(&daemon->arena, lines->items, lines->count, sizeof *lines->items));
        lines->items[lines->count++] = line + strlen("= ");
    }
    return line != NULL && read_result(daemon, line);
}

enum ctl_status daemon_command(struct daemon *daemon, struct ctl *ctl, const char *command)
{
    const char *path = ctl_take_option(ctl, "--control");
    struct endpoint named;
    const char *problem = path != NULL ? endpoint_set_path(&named, path) : NULL;

    if (problem != NULL)
        ctl_misuse(ctl, "--control %s", problem);
    if (!ctl_expect(ctl, 0, 0))
        return CTL_USAGE;
    if (path == NULL && !ctl_load(ctl)) {
        if (!ctl->json)
            ctl_warn("stintd was not asked, and keeps its running configuration");
        return CTL_FINDING;
    }
    if (daemon_open(daemon, path != NULL ? &named : &ctl->conf->control)) {
        daemon_send(daemon, "%s", command);
        if (daemon_answer(daemon))
            return CTL_FINE;
    }
    ctl_fail(ctl, "%s%s", daemon->trouble,
             daemon->absent && path == NULL
                 ? "; if listen or control has been edited, name the old socket with --control"
                 : "");
    daemon_close(daemon);
    return CTL_FINDING;
}
