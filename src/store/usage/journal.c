#include "config.h"

#include "store/usage/journal.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/digest.h"
#include "base/units.h"

#define KIND_LINE "stintd usage "
#define FIRST_LINE KIND_LINE "1"
#define FOLDER_SIZE (JOURNAL_PATH_SIZE - 300)
#define STEM_SIZE 32
#define LINE_SIZE (USAGE_TEXT_SIZE + 64)
#define ROWS_MAX (8 * BACKLOG_ROWS_MAX)
#define DAY_MAX 2932896 /* the end of the year 9999 */

enum reading { READ_WHOLE, READ_DAMAGED, READ_NOT_NOW };

/* systemd names STATE_DIRECTORY. A folder in /var/tmp could be anyone's, so it must be ours. */
static bool find_folder(const struct conf *conf, bool make, char folder[FOLDER_SIZE])
{
    const char *named = conf->usage_folder != NULL ? conf->usage_folder : getenv("STATE_DIRECTORY");
    const char *shared = getenv("TMPDIR");
    struct stat status;

    if (named != NULL && *named != '\0') {
        snprintf(folder, FOLDER_SIZE, "%s", named);
        return !make || mkdir(folder, 0700) == 0 || errno == EEXIST;
    }
    snprintf(folder, FOLDER_SIZE, "%s/stintd-%lu",
             shared != NULL && *shared != '\0' ? shared : "/var/tmp", (unsigned long)geteuid());
    if ((make && mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 022) == 0;
}

/* What the names of this configuration's files start with. */
static const char *stem_of(const struct conf *conf, char stem[STEM_SIZE])
{
    char digest[DIGEST_TEXT_SIZE];

    snprintf(stem, STEM_SIZE, "usage-%.16s-", digest_text(span_of(conf->files[0].path), digest));
    return stem;
}

/* NULL if it cannot be opened, is not ours, or is another process's at present. */
static FILE *open_locked(const char *path, int flags)
{
    const int fd = open(path, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct stat status;
    FILE *file = NULL;

    /* The process that had the lock may have replaced or removed the file just before. */
    if (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0 && fstat(fd, &status) == 0 &&
        status.st_nlink > 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid())
        file = fdopen(fd, "r+");
    if (fd >= 0 && file == NULL)
        close(fd);
    return file;
}

static void write_row(FILE *file, const char *state, const struct usage_row *row)
{
    char text[USAGE_TEXT_SIZE];

    fprintf(file, "%s %" PRId64 " %s\n", state, row->day, usage_write(row, text));
}

static bool write_backlog(FILE *file, const struct backlog *backlog)
{
    fprintf(file, FIRST_LINE "\n%s %" PRId64 "\n", backlog->writer, backlog->first);
    for (size_t i = 0; i < backlog->sealed_count; i++)
        write_row(file, "sealed", &backlog->sealed[i]->row);
    for (const struct backlog_row *at = backlog->open; at != NULL; at = at->next_open)
        write_row(file, "open", &at->row);
    return fputs("end\n", file) >= 0 && fflush(file) == 0 && !ferror(file);
}

bool journal_save(struct journal *journal, const struct conf *conf, const struct backlog *backlog,
                  bool sync)
{
    char folder[FOLDER_SIZE];
    char stem[STEM_SIZE];
    char draft[JOURNAL_PATH_SIZE + sizeof ".new"];

    if (journal->file == NULL) {
        const bool found = find_folder(conf, true, folder);
        const int error = errno;
        snprintf(journal->path, sizeof journal->path, "%s/%s%s", folder, stem_of(conf, stem),
                 backlog->writer);
        errno = error;
        if (!found)
            return false;
    }
    snprintf(draft, sizeof draft, "%s.new", journal->path);
    FILE *file = open_locked(draft, O_CREAT | O_TRUNC);
    if (file == NULL)
        return false;
    if (!write_backlog(file, backlog) || (sync && fsync(fileno(file)) != 0) ||
        rename(draft, journal->path) != 0) {
        const int error = errno;
        unlink(draft);
        fclose(file);
        errno = error;
        return false;
    }
    journal_release(journal);
    journal->file = file;
    journal->has_open_rows = backlog->open != NULL;
    return true;
}

static bool next_line(FILE *file, char line[LINE_SIZE])
{
    char *end = fgets(line, LINE_SIZE, file) != NULL ? strchr(line, '\n') : NULL;

    if (end != NULL)
        *end = '\0';
    return end != NULL;
}

static enum reading read_row(const char *line, struct backlog *backlog)
{
    struct span rest = span_of(line);
    struct span state;
    struct span day;
    struct usage_row row;

    if (!span_next(&rest, " ", &state) || !span_next(&rest, " ", &day) || rest.text == NULL ||
        !units_number(day, &row.day) || row.day > DAY_MAX || !usage_read(rest.text, &row) ||
        !(span_is(state, "open") || span_is(state, "sealed")))
        return READ_DAMAGED;
    return (span_is(state, "open") ? backlog_add : backlog_add_sealed)(backlog, &row)
               ? READ_WHOLE
               : READ_NOT_NOW;
}

static enum reading read_backlog(FILE *file, struct backlog *backlog)
{
    char line[LINE_SIZE];
    const size_t id_length = sizeof backlog->writer - 1;

    if (!next_line(file, line) || !text_starts(line, KIND_LINE))
        return READ_DAMAGED;
    if (strcmp(line, FIRST_LINE) != 0)
        return READ_NOT_NOW; /* it is for a later version */
    if (!next_line(file, line) || strspn(line, TEXT_DIGITS "abcdef") != id_length ||
        line[id_length] != ' ' || !units_number(span_of(line + id_length + 1), &backlog->first) ||
        backlog->first > USAGE_SUM_MAX)
        return READ_DAMAGED;
    memcpy(backlog->writer, line, id_length);
    for (size_t rows = 0; rows <= ROWS_MAX && next_line(file, line); rows++) {
        if (strcmp(line, "end") == 0)
            return READ_WHOLE;
        const enum reading reading = read_row(line, backlog);
        if (reading != READ_WHOLE)
            return reading;
    }
    return READ_DAMAGED;
}

static struct backlog *adopt_file(struct journal *journal)
{
    char aside[JOURNAL_PATH_SIZE + sizeof ".damaged"];

    if ((journal->file = open_locked(journal->path, 0)) == NULL)
        return NULL;
    struct backlog *backlog = backlog_new();
    const enum reading reading =
        backlog != NULL ? read_backlog(journal->file, backlog) : READ_NOT_NOW;
    if (reading == READ_WHOLE) {
        journal->has_open_rows = backlog->open != NULL;
        return backlog;
    }
    snprintf(aside, sizeof aside, "%s.damaged", journal->path);
    if (reading == READ_DAMAGED && !ferror(journal->file) && rename(journal->path, aside) == 0)
        log_error("event=usage_lost file=%s cause=\"it is damaged, so none of it is added\"",
                  aside);
    backlog_free(backlog);
    journal_release(journal);
    return NULL;
}

struct backlog *journal_adopt(struct journal *journal, const struct conf *conf)
{
    char folder[FOLDER_SIZE];
    char stem[STEM_SIZE];
    DIR *listing = find_folder(conf, false, folder) ? opendir(folder) : NULL;
    struct backlog *backlog = NULL;

    if (listing == NULL)
        return NULL;
    stem_of(conf, stem);
    for (const struct dirent *entry; backlog == NULL && (entry = readdir(listing)) != NULL;) {
        if (!text_starts(entry->d_name, stem) || strchr(entry->d_name, '.') != NULL)
            continue;
        snprintf(journal->path, sizeof journal->path, "%s/%.255s", folder, entry->d_name);
        backlog = adopt_file(journal);
    }
    closedir(listing);
    return backlog;
}

void journal_remove(struct journal *journal)
{
    if (journal->file != NULL)
        unlink(journal->path);
    journal_release(journal);
}

void journal_release(struct journal *journal)
{
    if (journal->file != NULL)
        fclose(journal->file);
    journal->file = NULL;
    journal->has_open_rows = false;
}
