#include "config.h"

#include "ctl/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "conf/data_version.h"
#include "conf/items.h"

#define LOCK_WAIT_MS (30 * SECOND_MS)
#define LOCK_RETRY_MS 10
#define BOM "\xef\xbb\xbf"

static bool fail(const struct key_file *file, const char *doing, const char *path)
{
    ctl_fail(file->ctl, "cannot %s %s: %s", doing, path, strerror(errno));
    return false;
}

/* A link stays a link: it is its target that is replaced. */
static bool find_path(struct key_file *file, const char *named)
{
    char real[PATH_MAX];
    struct stat link;

    if (named == NULL) {
        ctl_fail(file->ctl,
                 "%s names no key file; add a [keys] section with file = customers.keys, "
                 "or with store = redis",
                 file->ctl->path);
        return false;
    }
    const bool found = realpath(named, real) != NULL;
    if (!found && (errno != ENOENT || file->use == KEY_FILE_IMPORT || lstat(named, &link) == 0))
        return fail(file, "find", named);
    file->path = found ? ctl_must(arena_strdup(&file->ctl->arena, real)) : named;
    return true;
}

/* A hidden file beside the key file. */
static const char *companion(const struct key_file *file, const char *ending)
{
    const char *name = strrchr(file->path, '/') + 1;
    return ctl_must(arena_printf(&file->ctl->arena, "%.*s.%s.%s", (int)(name - file->path),
                                 file->path, name, ending));
}

/* Its holder removes the lock's file when done, so a lock on a file that is gone is worthless. */
static bool take_lock(struct key_file *file)
{
    const char *path = companion(file, "stintctl-lock");
    const int64_t deadline_ms = clock_steady_ms() + LOCK_WAIT_MS;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct stat held;
    struct stat named;

    for (; clock_steady_ms() < deadline_ms; poll(NULL, 0, LOCK_RETRY_MS)) {
        const int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
        if (fd < 0)
            return fail(file, "write", path);
        const int error = fcntl(fd, F_SETLK, &lock) == 0 ? 0 : errno;
        if (error == 0 && fstat(fd, &held) == 0 && stat(path, &named) == 0 &&
            held.st_ino == named.st_ino) {
            file->lock = fd;
            file->lock_path = path;
            return true;
        }
        close(fd);
        errno = error;
        if (error != 0 && error != EAGAIN && error != EACCES)
            return fail(file, "lock", path);
    }
    ctl_fail(file->ctl, "another stintctl has held %s for too long", path);
    return false;
}

/* By the gateway's own reader. NULL after saying why. */
static struct data_version *read_version(const struct key_file *file, const char *path)
{
    const char *problem = NULL;
    struct data_version *version = data_version_open(DATA_KEYS, path, &problem);

    if (version == NULL)
        ctl_fail(file->ctl, "cannot read %s: %s", path, problem);
    else
        data_version_read(version);
    return version;
}

static bool count_mistakes(struct key_file *file)
{
    struct data_version *version = read_version(file, file->path);

    if (version == NULL)
        return false;
    file->mistakes = version->report.errors;
    const bool usable =
        !report_has_enough(&version->report) &&
        (file->mistakes == 0 || file->use == KEY_FILE_READ || file->use == KEY_FILE_REMOVE);
    report_print(&version->report);
    if (!usable)
        ctl_fail(file->ctl, "%s has mistakes; mend them with an editor first", file->path);
    data_version_free(version);
    return usable;
}

static bool adds_no_mistake(struct key_file *file)
{
    struct data_version *version = read_version(file, file->copy_path);
    const bool sound = version != NULL && version->report.errors <= file->mistakes;

    if (version != NULL && !sound)
        ctl_fail(file->ctl, "%s was left as it is, since the change would be a mistake: %s",
                 file->path, version->report.findings[0].text);
    else if (sound && version->report.errors > 0)
        ctl_warn("gateways take no other change to %s until its mistakes are mended", file->path);
    data_version_free(version);
    return sound;
}

static bool read_text(struct key_file *file)
{
    if (!S_ISREG(file->status.st_mode)) {
        ctl_fail(file->ctl, "%s is not a plain file", file->path);
        return false;
    }
    if (!count_mistakes(file))
        return false;
    FILE *from = fopen(file->path, "r");
    if (from == NULL)
        return fail(file, "read", file->path);

    const size_t size = (size_t)file->status.st_size;
    char *text = ctl_must(arena_alloc(&file->ctl->arena, size + 1));
    const bool whole = fread(text, 1, size + 1, from) == size && text[size] == '\0' &&
                       strlen(text) == size && !ferror(from);
    fclose(from);
    if (!whole) {
        ctl_fail(file->ctl, "%s is not text, or changed while it was read", file->path);
        return false;
    }
    file->rest = (struct span){text, size};
    file->line_end = strstr(text, "\r\n") != NULL ? "\r\n"
                     : strchr(text, '\r') != NULL ? "\r"
                                                  : "\n";
    file->ends_open = size > 0 && strchr("\r\n", text[size - 1]) == NULL;
    return true;
}

/* A new file is for the daemon's `user` to read, or else for whoever can read the configuration. */
static bool set_owner_and_mode(const struct key_file *file, int fd)
{
    const char *name = file->ctl->conf->user;
    const struct passwd *user = name != NULL && geteuid() == 0 ? getpwnam(name) : NULL;
    struct stat model = file->status;

    if (file->exists)
        return fchown(fd, model.st_uid, model.st_gid) == 0 &&
               fchmod(fd, model.st_mode & 07777) == 0;
    if (user != NULL)
        return fchown(fd, 0, user->pw_gid) == 0 && fchmod(fd, 0640) == 0;
    if (stat(file->ctl->path, &model) != 0)
        return false;
    const bool same_group =
        fchown(fd, geteuid() == 0 ? model.st_uid : geteuid(), model.st_gid) == 0;
    return fchmod(fd, 0600 | (model.st_mode & (same_group ? 0044 : 0004))) == 0;
}

static bool begin_copy(struct key_file *file)
{
    file->copy_path = companion(file, "stintctl-new");
    unlink(file->copy_path); /* what a crash left */
    const int fd = open(file->copy_path, O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (fd < 0)
        return fail(file, "write a new file beside", file->path);
    file->copy = ctl_must(fdopen(fd, "w"));
    return set_owner_and_mode(file, fd) || fail(file, "keep the owner and mode of", file->path);
}

bool key_file_open(struct key_file *file, const char *path, enum key_file_use use)
{
    const bool to_edit = use == KEY_FILE_REMOVE || use == KEY_FILE_EDIT;

    file->use = use;
    file->line_end = "\n";
    if (!find_path(file, path) || (to_edit && !take_lock(file)))
        return false;
    file->exists = stat(file->path, &file->status) == 0;
    if (!file->exists && errno != ENOENT)
        return fail(file, "read", file->path);
    return (!file->exists || read_text(file)) && (!to_edit || begin_copy(file));
}

static void read_fields(struct key_file *file, struct key_line *line)
{
    const char *start = line->whole.text + (text_starts(line->whole.text, BOM) ? strlen(BOM) : 0);

    snprintf(file->scratch, sizeof file->scratch, "%.*s", (int)strcspn(start, "\r\n"), start);
    char *rest = lines_without_comment(file->scratch);
    char *key = items_next(&rest, false);
    char *name = items_next(&rest, false);
    char *third = items_next(&rest, false);
    char *plan = keyring_expiry_in(third) == NULL ? third : NULL;
    const char *expiry = keyring_expiry_in(plan != NULL ? items_next(&rest, false) : third);
    if (name == NULL || keyring_digest(key, line->digest) != NULL)
        return;

    const char *name_end = start + (name - file->scratch) + strlen(name);
    const char *plan_start = plan != NULL ? start + (plan - file->scratch) : name_end;
    const char *plan_end = plan_start + span_of(plan).length;
    line->through_name = (struct span){line->whole.text, (size_t)(name_end - line->whole.text)};
    line->before_plan = (struct span){name_end, (size_t)(plan_start - name_end)};
    line->after_plan = (struct span){plan_end, (size_t)(file->rest.text - plan_end)};
    line->name = items_unescape(name);
    line->plan = text_lower(plan);
    if (expiry != NULL && !units_date(expiry, &line->expires_ms))
        line->expires_ms = 0;
}

bool key_file_next(struct key_file *file, struct key_line *line)
{
    const struct span rest = file->rest;

    if (rest.length == 0)
        return false;
    size_t length = strcspn(rest.text, "\r\n");
    length += text_starts(rest.text + length, "\r\n") ? 2 : length < rest.length;
    *line = (struct key_line){.number = ++file->number, .whole = {rest.text, length}};
    file->rest = (struct span){rest.text + length, rest.length - length};
    read_fields(file, line);
    return true;
}

void key_file_write(struct key_file *file, struct span text)
{
    fwrite(text.text, 1, text.length, file->copy);
}

void key_file_drop(struct key_file *file, const struct key_line *line)
{
    if (file->mistakes > 0)
        fprintf(file->copy, KEYRING_REVOKED_MARK "%.*s%s", DIGEST_TEXT_SIZE - 1, line->digest,
                file->line_end);
}

void key_file_append(struct key_file *file, const char *line)
{
    fprintf(file->copy, "%s%s%s", file->ends_open ? file->line_end : "", line, file->line_end);
}

bool key_file_commit(struct key_file *file)
{
    if (fflush(file->copy) != 0 || ferror(file->copy) || fsync(fileno(file->copy)) != 0)
        return fail(file, "write a new file beside", file->path);
    if (!adds_no_mistake(file))
        return false;
    if (rename(file->copy_path, file->path) != 0)
        return fail(file, "replace", file->path);
    /* Not every system can sync a folder, and the change is made either way. */
    const int folder =
        open(dirname(ctl_must(arena_strdup(&file->ctl->arena, file->path))), O_RDONLY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return true;
}

void key_file_close(struct key_file *file)
{
    if (file->copy != NULL) {
        fclose(file->copy);
        unlink(file->copy_path);
    }
    if (file->lock_path != NULL) {
        unlink(file->lock_path);
        close(file->lock);
    }
}
