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

#include <event2/util.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/log_file.h"
#include "base/log_json.h"
#include "base/siphash.h"
#include "base/stream.h"

#define LINE_SIZE 2048
#define SUM_SIZE 40 /* room at the end of a line for " repeats=N" */
#define SUM_PERIOD_MS (10 * SECOND_MS)
#define SUBJECTS 100
#define CUSTOMERS 2000
#define BUCKETS 256
#define TO_SYSLOG (-1)

/* It is known by a keyed hash, so that a repeat costs no formatting. */
struct log_subject {
    struct log_subject *same_bucket;
    uint64_t hash;
    char *first; /* its line; NULL if that could not be kept */
    uint64_t repeats;
};

/* Refusals and faults are summed apart, so that a flood cannot hide a broken handler. */
struct sums {
    const char *kind;
    int priority;
    struct log_subject *subjects;
    size_t size, count;
    struct log_subject **buckets;
    int64_t since_ms;
    uint64_t unlisted;
};

enum { FAULTS, REFUSALS, NAMED, BANS, SUMS };

static const char *program = "stintd";
static int target = STDERR_FILENO;
static void (*diversion)(const char *line, void *context);
static void *diversion_context;
static bool copying;
static uint64_t lost;
static bool torn; /* a full disk has left the last line without its end */
static bool as_json;
static struct log_subject faults[SUBJECTS], refusals[SUBJECTS], named[CUSTOMERS], bans[SUBJECTS];
static struct log_subject *buckets[SUMS][BUCKETS];
static struct log_subject unsummed; /* stands for a subject that no table has room for */
static struct sums all_sums[SUMS] = {
    [FAULTS] = {"faults", LOG_ERR, faults, SUBJECTS, 0, buckets[FAULTS], 0, 0},
    [REFUSALS] = {"refusals", LOG_NOTICE, refusals, SUBJECTS, 0, buckets[REFUSALS], 0, 0},
    [NAMED] = {"refusals", LOG_NOTICE, named, CUSTOMERS, 0, buckets[NAMED], 0, 0},
    [BANS] = {"bans", LOG_NOTICE, bans, SUBJECTS, 0, buckets[BANS], 0, 0},
};

static uint64_t hash_of(const void *data, size_t length)
{
    static uint8_t seed[SIPHASH_KEY_SIZE];
    static bool seeded;

    if (!seeded)
        evutil_secure_rng_get_bytes(seed, sizeof seed);
    seeded = true;
    return siphash(seed, data, length);
}

const char *log_new_id(char id[LOG_ID_SIZE])
{
    static uint64_t made;

    made++;
    uint64_t bits = hash_of(&made, sizeof made);
    for (size_t i = 0; i < LOG_ID_SIZE - 1; i++, bits >>= 4)
        id[i] = "0123456789abcdef"[bits & 15];
    id[LOG_ID_SIZE - 1] = '\0';
    return id;
}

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

static bool write_line(int priority, const char *line, size_t length)
{
    struct pollfd ready = {.fd = target, .events = POLLOUT};

    if (target == TO_SYSLOG) {
        syslog(priority, "%.*s", (int)length - 1, line);
        return true;
    }
    if (diversion != NULL && target == STDERR_FILENO) {
        diversion(line, diversion_context);
        return true;
    }
    if (poll(&ready, 1, 0) == 0 || (torn && write(target, "\n", 1) != 1))
        return false;
    const ssize_t written = write(target, line, length);
    torn = written > 0 && (size_t)written < length;
    return written == (ssize_t)length;
}

static bool write_json(int priority, const char *when, const char *text, uint64_t repeats)
{
    struct buffer object = {0};
    struct json json = {.to = &object};

    json_open(&json, NULL, '{');
    json_text(&json, "time", when);
    json_text(&json, "program", program);
    json_number(&json, "pid", getpid());
    log_json_fields(&json, text);
    if (repeats > 0)
        json_number(&json, "repeats", (int64_t)repeats);
    json_close(&json, '}');
    const char *line =
        !json.failed && buffer_add(json.to, "\n", sizeof "\n") ? buffer_bytes(json.to).text : NULL;
    const bool written = line != NULL && write_line(priority, line, strlen(line));
    buffer_clear(json.to);
    return written;
}

static bool write_message(int priority, const char *text, uint64_t repeats)
{
    struct tm parts;
    char when[32];
    char message[LINE_SIZE];
    char line[LINE_SIZE + 96];

    escape(text, false, message, sizeof message - SUM_SIZE);
    if (repeats > 0)
        snprintf(message + strlen(message), SUM_SIZE, " repeats=%" PRIu64, repeats);
    if (copying && target != STDERR_FILENO)
        fprintf(stderr, "%s: %s\n", program, message);
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ",
             compat_gmtime(clock_wall_ms() / SECOND_MS, &parts));
    if (as_json)
        return write_json(priority, when, text, repeats);
    const int length = target == TO_SYSLOG ? snprintf(line, sizeof line, "%s\n", message)
                                           : snprintf(line, sizeof line, "%s %s[%ld]: %s\n", when,
                                                      program, (long)getpid(), message);
    return write_line(priority, line, (size_t)length);
}

static void write_losses(void)
{
    char message[LOG_FIELD_SIZE];

    if (lost == 0)
        return;
    snprintf(message, sizeof message,
             "event=log_lost lines=%" PRIu64 " cause=\"the log was full or not being read\"", lost);
    if (target == TO_SYSLOG || write_message(LOG_ERR, message, 0))
        lost = 0;
}

static void emit(int priority, const char *text, uint64_t repeats)
{
    write_losses();
    lost += !write_message(priority, text, repeats);
}

static void write_sums(struct sums *sums)
{
    char line[LOG_FIELD_SIZE];

    for (size_t i = 0; i < sums->count; i++) {
        struct log_subject *subject = &sums->subjects[i];
        if (subject->first == NULL)
            sums->unlisted += subject->repeats;
        else if (subject->repeats > 0)
            emit(sums->priority, subject->first, subject->repeats);
        free(subject->first);
        sums->buckets[subject->hash % BUCKETS] = NULL;
    }
    if (sums->unlisted > 0) {
        snprintf(line, sizeof line, "event=unlisted %s=%" PRIu64, sums->kind, sums->unlisted);
        emit(sums->priority, line, 0);
    }
    sums->count = 0;
    sums->unlisted = 0;
}

/* Counts a repeat and returns NULL; or returns a new subject, or `unsummed` if there is no room. */
static struct log_subject *note(struct sums *sums, uint64_t hash)
{
    struct log_subject **bucket = &sums->buckets[hash % BUCKETS];

    for (struct log_subject *subject = *bucket; subject != NULL; subject = subject->same_bucket) {
        if (subject->hash == hash) {
            subject->repeats++;
            return NULL;
        }
    }
    if (sums->count == sums->size)
        return &unsummed;
    if (sums->count == 0)
        sums->since_ms = clock_steady_ms();
    sums->subjects[sums->count] = (struct log_subject){.same_bucket = *bucket, .hash = hash};
    *bucket = &sums->subjects[sums->count++];
    return *bucket;
}

static void write_first(int priority, struct log_subject *subject, const char *line)
{
    emit(priority, line, 0);
    if (subject != &unsummed)
        subject->first = strdup(line);
}

void log_info(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    emit(LOG_INFO, line, 0);
}

void log_error(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    emit(LOG_ERR, line, 0);
}

void log_fault(const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    struct log_subject *subject = note(&all_sums[FAULTS], hash_of(line, strlen(line)));

    if (subject == &unsummed)
        all_sums[FAULTS].unlisted++;
    else if (subject != NULL)
        write_first(LOG_ERR, subject, line);
}

static uint64_t hash_of_part(const char *text, uint64_t weight)
{
    return text != NULL ? hash_of(text, strlen(text)) * weight : 0;
}

struct log_subject *log_refusal_due(const char *client, const char *key, const char *rule,
                                    bool is_customer)
{
    const uint64_t customer = hash_of_part(key, 3) + hash_of_part(rule, 5);
    struct log_subject *subject = note(&all_sums[REFUSALS], customer + hash_of_part(client, 1));

    if (subject != &unsummed)
        return subject;
    /* Without the address, so that one customer's many addresses cannot flood the log. */
    if (is_customer)
        return note(&all_sums[NAMED], customer);
    all_sums[REFUSALS].unlisted++;
    return NULL;
}

void log_refusal(struct log_subject *subject, const char *format, ...)
{
    char line[LINE_SIZE];
    FORMAT_INTO(line, format);
    write_first(LOG_NOTICE, subject, line);
}

void log_ban(const char *name, const char *format, ...)
{
    char line[LINE_SIZE];
    struct log_subject *subject = note(&all_sums[BANS], hash_of(name, strlen(name)));

    if (subject == NULL)
        return;
    FORMAT_INTO(line, format);
    write_first(LOG_NOTICE, subject, line);
}

void log_tick(void)
{
    const int64_t due_ms = clock_steady_ms() - SUM_PERIOD_MS;

    write_losses();
    for (size_t i = 0; i < SUMS; i++)
        if (all_sums[i].since_ms <= due_ms)
            write_sums(&all_sums[i]);
}

void log_use_json(bool on)
{
    as_json = on;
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
    for (size_t i = 0; i < SUMS; i++)
        write_sums(&all_sums[i]);
    set_target(STDERR_FILENO);
}

void require_failed(const char *file, int line, const char *condition)
{
    log_error("event=bug cause=\"%s:%d: %s does not hold\"", file, line, condition);
    abort();
}
