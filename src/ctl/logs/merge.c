#include "config.h"

#include "ctl/logs/merge.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "ctl/logs/reader.h"

#define PEEK_LINES 1000
#define SKIPPED_ENOUGH 10 /* to warn of a file, if they are a fifth of it */
#define PROGRESS_LINES 4096
#define PROGRESS_MS 500

struct log {
    const char *path;
    struct stat status;
    enum { LOG_WAITING, LOG_OPEN, LOG_FINISHED } state;
    int64_t first_ms;
    struct reader reader;
    struct parser parser;
    struct line line; /* its next, while it is open */
    int64_t copies;   /* of that line, still to come */
    int64_t lines, skipped;
    const char *problem; /* of the first that was skipped */
};

static const char *name_of(const struct log *log)
{
    return strcmp(log->path, "-") == 0 ? "standard input" : log->path;
}

static void warn(struct merge *merge, const char *warning)
{
    struct strings *warnings = &merge->warnings;

    warnings->items =
        ctl_must(arena_grow(&merge->ctl->arena, warnings->items, warnings->count, sizeof warning));
    warnings->items[warnings->count++] = warning;
}

static void note_failure(struct merge *merge, const struct log *log, const char *problem)
{
    struct arena *arena = &merge->ctl->arena;

    if (problem == NULL)
        return;
    const char *failure =
        ctl_must(arena_printf(arena, "%s cannot be read: %s", name_of(log), problem));
    warn(merge, ctl_must(arena_printf(arena, "%s.", failure)));
    if (merge->failure == NULL)
        merge->failure = failure;
}

static void note_skipped(struct merge *merge, const struct log *log)
{
    struct arena *arena = &merge->ctl->arena;
    const char *cure = merge->options->formats_only
                           ? "Give --format once for each format in the logs"
                           : "If it is an access log, give its format with --format";

    if (log->skipped > 0 && log->skipped == log->lines)
        note_failure(merge, log,
                     ctl_must(arena_printf(arena, "no line could be read (the first: %s). %s",
                                           log->problem, cure)));
    else if (log->skipped >= SKIPPED_ENOUGH && 5 * log->skipped >= log->lines)
        warn(merge,
             ctl_must(arena_printf(arena,
                                   "%" PRId64 " of the %" PRId64
                                   " lines of %s are unreadable (the first: %s). %s.",
                                   log->skipped, log->lines, name_of(log), log->problem, cure)));
}

static void close_log(struct log *log)
{
    reader_close(&log->reader);
    parser_free(&log->parser);
}

static void show_progress(struct merge *merge)
{
    int64_t done = 0;

    if (merge->progress_due_ms == 0 || clock_steady_ms() < merge->progress_due_ms)
        return;
    for (const struct log *log = merge->logs; log < merge->logs + merge->count; log++)
        done += log->state == LOG_OPEN       ? log_file_offset(log->reader.file)
                : log->state == LOG_FINISHED ? log->status.st_size
                                             : 0;
    fprintf(stderr, "\r%" PRId64 " lines read", merge->lines);
    if (merge->bytes > 0)
        fprintf(stderr, " (%" PRId64 "%%)", min64(100 * done / merge->bytes, 100));
    merge->progress_due_ms = clock_steady_ms() + PROGRESS_MS;
    merge->progress_shown = true;
}

static void count_line(struct merge *merge, struct log *log, const char *problem)
{
    log->lines++;
    if (++merge->lines % PROGRESS_LINES == 0)
        show_progress(merge);
    if (problem == NULL)
        return;
    if (merge->skipped < MERGE_NAMED_MAX)
        merge->named[merge->skipped] =
            (struct unreadable){name_of(log), problem, log->reader.number};
    merge->skipped++;
    if (log->skipped++ == 0)
        log->problem = problem;
}

static void advance(struct merge *merge, struct log *log)
{
    struct reader *reader = &log->reader;
    struct span text;

    if (log->copies > 0) {
        log->copies--;
        count_line(merge, log, NULL);
        return;
    }
    while (reader_next(reader, &text)) {
        const char *problem =
            reader->too_long ? PARSER_TOO_LONG : parser_read(&log->parser, text, &log->line);
        if (!reader->too_long && log->parser.copies == 0)
            continue;
        count_line(merge, log, problem);
        if (problem == NULL) {
            log->copies = log->parser.copies - 1;
            return;
        }
    }
    if (log->parser.pieces_length > 0)
        count_line(merge, log, PARSER_UNFINISHED);
    note_failure(merge, log, reader->failure);
    if (reader->failure == NULL)
        note_skipped(merge, log);
    close_log(log);
    log->state = LOG_FINISHED;
}

static void begin(struct merge *merge, struct log *log)
{
    const char *problem = reader_open(&log->reader, log->path);

    note_failure(merge, log, problem);
    log->state = problem == NULL ? LOG_OPEN : LOG_FINISHED;
    if (problem == NULL)
        advance(merge, log);
}

/* What cannot be read twice stays open. */
static void find_first_time(struct merge *merge, struct log *log)
{
    struct span text;

    if (!S_ISREG(log->status.st_mode) || strcmp(log->path, "-") == 0) {
        merge->bytes = -1;
        begin(merge, log);
        log->first_ms = log->state == LOG_OPEN ? log->line.time_ms : 0;
        return;
    }
    merge->bytes += merge->bytes >= 0 ? log->status.st_size : 0;
    note_failure(merge, log, reader_open(&log->reader, log->path));
    for (int i = 0; i < PEEK_LINES && log->reader.file && reader_next(&log->reader, &text); i++) {
        if (parser_read(&log->parser, text, &log->line) == NULL) {
            log->first_ms = log->line.time_ms;
            break;
        }
    }
    close_log(log);
}

/* Two globs easily name one file, which would double its traffic. */
static bool is_repeated(const struct merge *merge, const struct log *log)
{
    for (const struct log *other = merge->logs; other < log; other++)
        if (other->status.st_dev == log->status.st_dev &&
            other->status.st_ino == log->status.st_ino)
            return true;
    return false;
}

/* Of two that begin in the same second, access.log.1 is older than access.log. */
static int by_first_time(const void *left, const void *right)
{
    const struct log *a = left;
    const struct log *b = right;

    return a->first_ms != b->first_ms ? (a->first_ms > b->first_ms ? 1 : -1)
                                      : strcmp(b->path, a->path);
}

bool merge_open(struct merge *merge, struct ctl *ctl, const struct parser_options *options,
                char *const *paths, size_t count)
{
    *merge = (struct merge){
        .ctl = ctl,
        .options = options,
        .logs = ctl_must(arena_alloc(&ctl->arena, count * sizeof *merge->logs)),
        .progress_due_ms = isatty(STDERR_FILENO) ? clock_steady_ms() + PROGRESS_MS : 0,
    };
    for (size_t i = 0; i < count && merge->failure == NULL; i++) {
        struct log *log = &merge->logs[merge->count];
        log->path = paths[i];
        log->parser.options = options;
        if (strcmp(log->path, "-") == 0 ? fstat(STDIN_FILENO, &log->status) != 0
                                        : stat(log->path, &log->status) != 0) {
            note_failure(merge, log, strerror(errno));
        } else if (!is_repeated(merge, log)) {
            merge->count++;
            find_first_time(merge, log);
        }
    }
    qsort(merge->logs, merge->count, sizeof *merge->logs, by_first_time);
    return merge->failure == NULL;
}

const struct line *merge_next(struct merge *merge)
{
    struct log *oldest = NULL;

    if (merge->current != NULL)
        advance(merge, merge->current);
    while (merge->finished < merge->count && merge->logs[merge->finished].state == LOG_FINISHED)
        merge->finished++;
    for (size_t i = merge->finished; i < merge->count; i++) {
        struct log *log = &merge->logs[i];
        if (oldest != NULL && log->first_ms >= oldest->line.time_ms)
            break;
        if (log->state == LOG_WAITING)
            begin(merge, log);
        if (log->state == LOG_OPEN && (oldest == NULL || log->line.time_ms < oldest->line.time_ms))
            oldest = log;
    }
    merge->current = oldest;
    return oldest != NULL ? &oldest->line : NULL;
}

void merge_close(struct merge *merge)
{
    for (size_t i = 0; i < merge->count; i++)
        close_log(&merge->logs[i]);
    if (merge->progress_shown)
        fprintf(stderr, "\r%40s\r", "");
}
