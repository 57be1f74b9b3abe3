#include "config.h"

#include "conf/data_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/worker.h"

/* After so many readings of a file that never rests, the log says so. */
#define UNSETTLED_MAX 20

static const struct {
    const char *event, *contents;
} words[DATA_KINDS] = {{"key_file", "keys"}, {"address_file", "networks"}};

struct data_file *data_file_new(enum data_kind kind, const char *path)
{
    struct data_file *file = calloc(1, sizeof *file + strlen(path) + 1);

    if (file == NULL || (kind == DATA_KEYS && (file->keyring = keyring_new(0)) == NULL)) {
        free(file);
        return NULL;
    }
    file->kind = kind;
    memcpy(file->path, path, strlen(path) + 1);
    return data_file_hold(file);
}

struct data_file *data_file_hold(struct data_file *file)
{
    file->holders++;
    return file;
}

static void drop_reading(struct data_file *file)
{
    worker_free(file->worker);
    file->worker = NULL;
    file->next = NULL;
}

void data_file_release(struct data_file *file)
{
    if (--file->holders > 0)
        return;
    drop_reading(file);
    keyring_free(file->keyring);
    arena_free(&file->arena);
    report_free(&file->report);
    free(file);
}

bool data_file_is_current(const struct data_file *file, const struct stamp *stamp)
{
    return file->loaded && !file->failing && stamp_equal(stamp, &file->tried);
}

static void fail(struct data_file *file, const char *cause, bool logged)
{
    file->failing = true;
    file->failures += file->loaded;
    if (logged)
        log_error("event=%s_error file=%s cause=\"%s; the %s in use stay\"",
                  words[file->kind].event, file->path, cause, words[file->kind].contents);
}

/* It is tried again at each step, since we may only be short of descriptors for a while. */
static void fail_to_open(struct data_file *file, const char *problem, bool logged)
{
    if (*file->problem == '\0')
        fail(file, problem, logged);
    snprintf(file->problem, sizeof file->problem, "%s", problem);
    report_free(&file->report);
    file->awaited = AWAIT_NOTHING;
}

static void adopt(struct data_file *file, struct data_version *version)
{
    if (file->kind == DATA_KEYS)
        keyring_swap(file->keyring, version->keyring);
    arena_free(&file->arena);
    file->arena = version->arena;
    version->arena = (struct arena){0};
    file->networks = version->networks;
    file->fingerprint = version->fingerprint;
    file->loaded = true;
    file->failing = false;
}

static void take_in(struct data_file *file, struct data_version *version, bool logged)
{
    const bool keeps_old = version->suspect != NULL && file->networks.count > 0;

    file->tried = version->stamp;
    file->regular = version->regular;
    file->unsettled = 0;
    *file->problem = '\0';
    report_free(&file->report);
    report_append(&file->report, &version->report);
    if (version->suspect != NULL)
        report_warning(&file->report, (struct place){file->path, 0, NULL},
                       "%s%s; if it is meant to be empty, put a comment in it", version->suspect,
                       keeps_old ? ", so the networks in use stay" : "");
    if (logged)
        report_log(&file->report, !keeps_old);

    if (file->report.errors > 0 && !file->lenient) {
        if (file->kind == DATA_KEYS)
            keyring_apply_revocations(file->keyring, version->keyring);
        fail(file, "it has mistakes", logged);
    } else if (keeps_old) {
        fail(file, version->suspect, logged);
    } else {
        adopt(file, version);
        if (logged)
            log_info("event=%s_read file=%s %s=%zu", words[file->kind].event, file->path,
                     words[file->kind].contents,
                     file->kind == DATA_KEYS ? keyring_count(file->keyring) : file->networks.count);
    }
}

static void read_here(struct data_file *file, bool logged)
{
    const char *problem = NULL;
    struct data_version *version = data_version_open(file->kind, file->path, &problem);

    drop_reading(file);
    file->awaited = AWAIT_NOTHING;
    if (version == NULL) {
        fail_to_open(file, problem, logged);
        return;
    }
    data_version_read(version);
    take_in(file, version, logged);
    data_version_free(version);
}

void data_file_read(struct data_file *file)
{
    read_here(file, false);
}

static bool needs_reading(const struct data_file *file, const struct stamp *now)
{
    return file->regular && (*file->problem != '\0' || !stamp_equal(now, &file->tried));
}

void data_file_read_if_small(struct data_file *file)
{
    const struct stamp now = stamp_of(file->path);

    if (needs_reading(file, &now) && now.size <= DATA_FILE_SMALL)
        read_here(file, true);
}

static void read_on_worker(void *version)
{
    data_version_read(version);
}

static void discard(void *version)
{
    data_version_free(version);
}

static void start_reading(struct data_file *file)
{
    const bool awaited = file->awaited != AWAIT_NOTHING;
    const char *problem = NULL;
    struct data_version *version = data_version_open(file->kind, file->path, &problem);

    if (version != NULL) {
        version->cautious = !awaited;
        version->previous = file->fingerprint;
        file->worker = worker_start(read_on_worker, discard, version);
        problem = file->worker == NULL ? strerror(errno) : NULL;
    }
    if (file->worker == NULL) {
        fail_to_open(file, problem, !awaited);
        data_version_free(version);
        return;
    }
    file->next = version;
    file->awaited = awaited ? AWAIT_THIS_READING : AWAIT_NOTHING;
}

static void finish_reading(struct data_file *file)
{
    const bool awaited = file->awaited == AWAIT_THIS_READING;

    if (!file->next->unsettled)
        take_in(file, file->next, !awaited);
    else if (++file->unsettled == UNSETTLED_MAX)
        fail(file, "it is rewritten without a pause, so write a new file and rename it", true);
    drop_reading(file);
    if (awaited || (file->awaited == AWAIT_NEXT_READING &&
                    data_file_is_current(file, (const struct stamp[]){stamp_of(file->path)})))
        file->awaited = AWAIT_NOTHING;
}

bool data_file_step(struct data_file *file)
{
    if (file->worker != NULL && worker_is_done(file->worker)) {
        finish_reading(file);
    } else if (file->worker == NULL) {
        const struct stamp now = stamp_of(file->path);
        if (file->awaited != AWAIT_NOTHING || needs_reading(file, &now))
            start_reading(file);
    }
    return file->worker != NULL;
}
