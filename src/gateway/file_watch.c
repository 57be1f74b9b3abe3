#include "config.h"

#include "gateway/file_watch.h"

#include "base/clock.h"
#include "conf/data_file.h"

#define LOOK_EVERY_MS 250
#define READING_CHECK_MS 20

static void run(void *context)
{
    struct file_watch *watch = context;
    struct stats *stats = watch->stats;
    bool reading = false;

    stats->reload_failing[RELOAD_KEYS] = stats->reload_failing[RELOAD_ADDRESSES] = 0;
    for (size_t i = 0; i < watch->conf->data_file_count; i++) {
        struct data_file *file = watch->conf->data_files[i];
        const enum reload kind = file->kind == DATA_KEYS ? RELOAD_KEYS : RELOAD_ADDRESSES;
        reading |= data_file_step(file);
        stats->reload_failing[kind] |= file->failing;
        stats->reload_failures[kind] += file->failures;
        file->failures = 0;
    }
    if (watch->conf->data_file_count > 0)
        task_wake_at(&watch->task,
                     clock_steady_ms() + (reading ? READING_CHECK_MS : LOOK_EVERY_MS));
}

void file_watch_init(struct file_watch *watch, struct event_base *loop, struct stats *stats)
{
    watch->stats = stats;
    task_init(&watch->task, loop, run, watch);
}

void file_watch_follow(struct file_watch *watch, const struct conf *conf)
{
    watch->conf = conf;
    task_wake(&watch->task);
}

void file_watch_stop(struct file_watch *watch)
{
    task_cancel(&watch->task);
}
