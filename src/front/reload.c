#include "config.h"

#include "front/reload.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "conf/data_file.h"

/* The mistake may lie in a file that the running rules do not know, and so do not watch. */
#define RETRY_MS (2 * SECOND_MS)
#define READING_CHECK_MS 20

int reload_log(const struct conf *conf, const char *usual_log)
{
    const char *log = conf->log != NULL ? conf->log : usual_log;

    log_use_json(conf->log_format == LOG_AS_JSON);
    if (log_open(log))
        return 0;
    const int error = errno;
    log_error("event=log_error cause=\"cannot open %s: %s\"", log, strerror(error));
    return error;
}

static struct conf *unless_run_as_root(struct conf *conf, struct report *report)
{
    if (conf == NULL || conf->role != CONF_FOR_ONESHOT || !conf_runs_cgi(conf) ||
        conf->allows_root || geteuid() != 0)
        return conf;
    report_error(report, (struct place){conf->files[0].path, 0, NULL},
                 "stint.fcgi was started as root, and its CGI programs would run as root; have the "
                 "web server start it as another user, or set user = root");
    conf_release(conf);
    return NULL;
}

struct conf *reload_read(const char *path, enum conf_role role, struct report *report)
{
    return unless_run_as_root(conf_load(path, role, report), report);
}

static void note_outcome(struct gateway *gateway, bool swapped)
{
    const char *path = gateway_conf(gateway)->files[0].path;

    gateway_note_reload(gateway, swapped);
    if (swapped)
        log_info("event=reloaded file=%s", path);
    else
        log_error("event=reload_failed file=%s cause=\"the running configuration stays\"", path);
}

bool reload_needs_restart(const struct conf *started_with, const struct conf *next, size_t item)
{
    return !text_equal(next->fixed.items[item].value, started_with->fixed.items[item].value);
}

static void name_fixed_changes(const struct conf *started_with, const struct conf *next)
{
    for (size_t i = 0; i < next->fixed.count; i++)
        if (reload_needs_restart(started_with, next, i))
            log_error("event=restart_needed setting=%s cause=\"it keeps its old value until stintd "
                      "is restarted\"",
                      next->fixed.items[i].name);
}

static void finish(struct reloader *reloader, struct conf *next, struct report *report)
{
    struct gateway *gateway = reloader->gateway;
    const struct conf *started_with = reloader->started_with;

    /* A new `user` takes a restart, so it would not keep a new CGI handler from running as root. */
    if (next != NULL && conf_runs_cgi(next) && geteuid() == 0 && !text_equal(next->user, "root") &&
        (started_with->user == NULL || !text_equal(next->user, started_with->user)))
        report_error(report, (struct place){next->files[0].path, 0, NULL},
                     "its CGI programs would run as root; set user, and restart");
    const bool swapped = next != NULL && report->errors == 0 && gateway_reconfigure(gateway, next);
    const struct conf *running = gateway_conf(gateway);
    const int log_trouble = reload_log(running, reloader->usual_log);

    report_log(report, true);
    /* For stintctl: its user looks in the new log, and the complaint is in the old one. */
    if (log_trouble != 0)
        report_warning(report, (struct place){running->files[0].path, 0, NULL},
                       "the daemon's user cannot open %s: %s; the old log stays in use",
                       running->log, strerror(log_trouble));
    if (swapped)
        name_fixed_changes(started_with, next);
    note_outcome(gateway, swapped);
    conf_release(next);
    report_free(&reloader->report);
    reloader->report = *report;
    reloader->swapped = swapped;
    reloader->ended++;
    reloader->after(reloader->context);
}

/* Loads the files, or loads them again now that the draft's data files have been read. */
static void load(struct reloader *reloader)
{
    struct conf *draft = reloader->draft;
    struct report report = {.count = 0};
    struct conf *next =
        draft != NULL ? conf_reload(draft, CONF_FINISH_DRAFT, &report)
                      : conf_reload(gateway_conf(reloader->gateway), CONF_READ_SMALL, &report);

    conf_release(draft);
    reloader->draft = next != NULL && conf_is_draft(next) ? next : NULL;
    if (reloader->draft != NULL)
        report_free(&report);
    else
        finish(reloader, next, &report);
}

static void advance(void *context)
{
    struct reloader *reloader = context;
    const struct conf *draft = reloader->draft;

    for (size_t i = 0; draft != NULL && i < draft->data_file_count; i++)
        if (draft->data_files[i]->awaited != AWAIT_NOTHING)
            data_file_step(draft->data_files[i]);
    if (draft != NULL ? !conf_is_draft(draft) : reloader->ended < reloader->asked)
        load(reloader);
    if (reloader->ended < reloader->asked)
        task_wake_at(&reloader->task, clock_steady_ms() + READING_CHECK_MS);
}

void reloader_start(struct reloader *reloader, struct event_base *loop)
{
    task_init(&reloader->task, loop, advance, reloader);
}

void reloader_stop(struct reloader *reloader)
{
    task_cancel(&reloader->task);
    conf_release(reloader->draft);
    report_free(&reloader->report);
}

/* One that is under way may have missed the latest edit, so another follows it. */
uint64_t reloader_ask(struct reloader *reloader)
{
    reloader->asked = reloader->ended + (reloader->draft != NULL ? 2 : 1);
    advance(reloader);
    return reloader->asked;
}

/* 0 if the files are as they were read; otherwise a number that changes when they do. */
static uint64_t version_on_disk(const struct conf *conf)
{
    uint64_t version = 0;

    for (const struct conf_file *file = conf->files; file < conf->files + conf->file_count;
         file++) {
        const struct stamp now = stamp_of(file->path);
        if (!stamp_equal(&now, &file->stamp))
            version += 2 * (uint64_t)(now.changed_ns ^ now.size ^ now.inode) + 1;
    }
    return version;
}

bool reload_is_due(const struct conf *conf)
{
    return version_on_disk(conf) != 0;
}

void reload_if_changed(struct gateway *gateway, struct change_watch *watch)
{
    const struct conf *running = gateway_conf(gateway);
    const uint64_t version = version_on_disk(running);
    const char *log = running->log;
    const bool known_bad = version == watch->failed_version;
    struct report report = {.count = 0};

    if (log != NULL && *log == '/' && stamp_of(log).inode != watch->log_inode) {
        reload_log(gateway_conf(gateway), "stderr");
        watch->log_inode = stamp_of(log).inode;
    }
    for (size_t i = 0; i < running->data_file_count; i++)
        if (running->data_files[i]->kind == DATA_NETWORKS)
            data_file_read_if_small(running->data_files[i]);
    if (version == 0 || (known_bad && clock_steady_ms() < watch->retry_ms))
        return;
    struct conf *next = unless_run_as_root(conf_reload(running, CONF_READ_ALL, &report), &report);
    const bool swapped = next != NULL && gateway_reconfigure(gateway, next);

    watch->failed_version = swapped ? 0 : version;
    watch->retry_ms = clock_steady_ms() + RETRY_MS;
    if (swapped)
        reload_log(next, "stderr");
    if (swapped || !known_bad) {
        report_log(&report, false);
        note_outcome(gateway, swapped);
    }
    report_free(&report);
    conf_release(next);
}
