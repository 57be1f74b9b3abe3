#include "config.h"

#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/log_file.h"

#define LINE_SIZE 1024
#define SUM_SIZE 40 /* room at the end of a line for " repeats=N" */
#define SUM_PERIOD_MS (10 * SECOND_MS)
#define SUBJECTS 100
#define TO_SYSLOG (-1)

struct subject {
    char *name;
    char *first;
    uint64_t repeats;
};

/* Refusals and faults are summed apart, so that a flood cannot hide a broken handler. */
struct sums {
    const char *kind;
    int priority;
    bool lists_all; /* past SUBJECTS, lines are written without being summed */
    int64_t since_ms;
    size_t count;
    uint64_t unlisted;
    struct subject subjects[SUBJECTS];
};

static const char *program = "stintd";
static int target = STDERR_FILENO;
static void (*diversion)(const char *line, void *context);
static void *diversion_context;
static bool copying;
static uint64_t lost;
static bool torn; /* a full disk has left the last line without its end */
static struct sums faults = {.kind = "faults", .priority = LOG_ERR};
static struct sums refusals = {.kind = "refusals", .priority = LOG_NOTICE};
static struct sums bans = {.kind = "bans", .priority = LOG_NOTICE, .lists_all = true};

static void escape(const char *text, bool as_field, char *out, size_t size)
{
    size_t length = 0;
    for (; *text != '\0' && length + sizeof "\\xNN" <= size; text++) {
        const unsigned char c = (unsigned char)*text;
        if (c < ' ' || c > '~' || (as_field && strchr(" \"\\", c) != NULL))
            length += (size_t)snprintf(out + length, size - length, "\\x%02x", c);
        else
            out[length++] = (char)c;
    }
    out[length] = '\0';
}

const char *log_field(const char *text, char field[LOG_FIELD_SIZE])
{
    escape(text != NULL && *text != '\0' ? text : "-", true, field, LOG_FIELD_SIZE);
    return field;
}

static bool write_line(const char *message)
{
    struct pollfd ready = {.fd = target, .events = POLLOUT};
    struct tm parts;
    char when[32];
    char line[LINE_SIZE + 96];

    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ",
             compat_gmtime(clock_wall_ms() / SECOND_MS, &parts));
    const int length =
        snprintf(line, sizeof line, "%s %s[%ld]: %s\n", when, program, (long)getpid(), message);
    if (diversion != NULL && target == STDERR_FILENO) {
        diversion(line, diversion_context);
        return true;
    }
    if (poll(&ready, 1, 0) == 0 || (torn && write(target, "\n", 1) != 1))
        return false;
    const ssize_t written = write(target, line, (size_t)length);
    torn = written > 0 && written < length;
    return written == length;
}

static void write_losses(void)
{
    char message[LINE_SIZE];

    if (lost == 0)
        return;
    snprintf(message, sizeof message,
             "event=log_lost lines=%" PRIu64 " cause=\"the log was full or not being read\"", lost);
    if (target == TO_SYSLOG || write_line(message))
        lost = 0;
}

static void emit(int priority, const char *text)
{
    char message[LINE_SIZE];

    write_losses();
    escape(text, false, message, sizeof message);
    if (copying && target != STDERR_FILENO)
        fprintf(stderr, "%s: %s\n", program, message);
    if (target == TO_SYSLOG)
        syslog(priority, "%s", message);
    else if (!write_line(message))
        lost++;
}

static void write_sums(struct sums *sums)
{
    char line[LINE_SIZE];
    char first[LINE_SIZE - SUM_SIZE];

    for (size_t i = 0; i < sums->count; i++) {
        struct subject *subject = &sums->subjects[i];
        if (subject->repeats > 0) {
            escape(subject->first, false, first, sizeof first);
            snprintf(line, sizeof line, "%s repeats=%" PRIu64, first, subject->repeats);
            emit(sums->priority, line);
        }
        free(subject->name);
        free(subject->first);
    }
    if (sums->unlisted > 0) {
        snprintf(line, sizeof line, "event=unlisted %s=%" PRIu64, sums->kind, sums->unlisted);
        emit(sums->priority, line);
    }
    sums->count = 0;
    sums->unlisted = 0;
}

static void add_to_sums(struct sums *sums, const char *name, const char *line)
{
    for (size_t i = 0; i < sums->count; i++) {
        if (strcmp(sums->subjects[i].name, name) == 0) {
            sums->subjects[i].repeats++;
            return;
        }
    }
    if (sums->count == SUBJECTS && !sums->lists_all) {
        sums->unlisted++;
        return;
    }
    emit(sums->priority, line);
    if (sums->count == SUBJECTS)
        return;

    const struct subject subject = {strdup(name), strdup(line), 0};
    if (subject.name == NULL || subject.first == NULL) {
        free(subject.name);
        free(subject.first);
        return;
    }
    if (sums->count == 0)
        sums->since_ms = clock_steady_ms();
    sums->subjects[sums->count++] = subject;
}

void log_info(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    emit(LOG_INFO, line);
}

void log_error(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    emit(LOG_ERR, line);
}

void log_fault(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    add_to_sums(&faults, line, line);
}

void log_refusal(const char *subject, const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    add_to_sums(&refusals, subject, line);
}

void log_ban(const char *subject, const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    add_to_sums(&bans, subject, line);
}

void log_tick(void)
{
    const int64_t due_ms = clock_steady_ms() - SUM_PERIOD_MS;

    write_losses();
    if (faults.since_ms <= due_ms)
        write_sums(&faults);
    if (refusals.since_ms <= due_ms)
        write_sums(&refusals);
    if (bans.since_ms <= due_ms)
        write_sums(&bans);
}

void log_init(const char *name)
{
    program = name;
}

void log_copy_to_stderr(bool on)
{
    copying = on;
}

void log_divert(void (*write)(const char *line, void *context), void *context)
{
    diversion = write;
    diversion_context = context;
}

static void set_target(int fd)
{
    if (target > STDERR_FILENO)
        close(target);
    target = fd;
}

bool log_open(const char *name)
{
    int fd = STDERR_FILENO;

    if (strcmp(name, "syslog") == 0) {
        openlog(program, LOG_PID | LOG_NDELAY, LOG_DAEMON);
        fd = TO_SYSLOG;
    } else if (strcmp(name, "stderr") != 0) {
        fd = log_file_open(name);
        if (fd < 0)
            return false;
    }
    set_target(fd);
    return true;
}

void log_close(void)
{
    write_sums(&faults);
    write_sums(&refusals);
    write_sums(&bans);
    set_target(STDERR_FILENO);
}

void require_failed(const char *file, int line, const char *condition)
{
    log_error("event=bug cause=\"%s:%d: %s does not hold\"", file, line, condition);
    abort();
}
