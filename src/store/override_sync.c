#include "config.h"

#include "store/override_sync.h"

#include "base/clock.h"
#include "base/log.h"

/* A change is to be felt within a second, so the next read starts a little sooner. */
#define READ_EVERY_MS 800
#define STALE_AFTER_MS SECOND_MS
#define QUIET_AFTER_MS (10 * SECOND_MS)
/* A read that nobody waits for takes this many at a time, so as not to hold up the requests. */
#define PAGE 1000

static void on_read(struct operation *read)
{
    struct override_sync *sync = CONTAINER_OF(read, struct override_sync, read);

    breaker_note(sync->breaker, read);
    if (read->outcome == STORE_DONE && read->cursor != 0 && !sync->breaker->retired) {
        task_wake(&sync->task);
        return;
    }
    read->cursor = 0;
    if (read->outcome == STORE_DONE && !sync->breaker->retired) {
        const struct overrides old = *sync->list;
        *sync->list = sync->incoming;
        sync->incoming = old;
        sync->complained = false;
    } else if (read->outcome == STORE_REJECTED && !sync->complained) {
        log_error("event=overrides_unread key=%s cause=\"%s\"", sync->key, read->cause);
        sync->complained = true;
    }
    overrides_free(&sync->incoming);
    sync->stale = false;
    while (!list_empty(&sync->waiters)) {
        struct override_wait *wait =
            CONTAINER_OF(list_shift(&sync->waiters), struct override_wait, in_sync);
        wait->over = true;
        task_wake(wait->owner);
    }
    task_wake_at(&sync->task, sync->due_ms);
}

static void read_page(struct override_sync *sync)
{
    if (backend_start(sync->breaker->backend, &sync->read))
        on_read(&sync->read);
}

static void start_read(struct override_sync *sync, int64_t now_ms, bool stale)
{
    if (sync->read.outcome == STORE_PENDING || sync->read.cursor != 0 || sync->breaker->retired ||
        breaker_is_open_for(sync->breaker, sync->key))
        return;
    sync->due_ms = now_ms + READ_EVERY_MS;
    sync->stale = stale;
    sync->read.number = stale ? 0 : PAGE;
    read_page(sync);
}

static void on_timer(void *context)
{
    struct override_sync *sync = context;
    const int64_t now_ms = clock_steady_ms();

    if (sync->read.cursor != 0 && sync->read.outcome != STORE_PENDING)
        read_page(sync);
    else if (now_ms < sync->due_ms)
        task_wake_at(&sync->task, sync->due_ms);
    else if (now_ms < sync->wanted_ms + QUIET_AFTER_MS)
        start_read(sync, now_ms, false);
}

void override_sync_init(struct override_sync *sync, struct breaker *breaker, struct overrides *list)
{
    *sync = (struct override_sync){.breaker = breaker, .list = list, .due_ms = INT64_MIN};
    sync->read = (struct operation){
        .kind = OP_READ_OVERRIDES, .key = sync->key, .overrides = &sync->incoming, .done = on_read};
    snprintf(sync->key, sizeof sync->key, "%s" OVERRIDES_KEY_SUFFIX, breaker->conf->prefix);
    list_init(&sync->waiters);
    task_init(&sync->task, breaker->loop, on_timer, sync);
}

void override_sync_free(struct override_sync *sync)
{
    task_cancel(&sync->task);
    overrides_free(&sync->incoming);
}

void override_sync_want(struct override_sync *sync)
{
    sync->wanted_ms = clock_steady_ms();
    if (sync->wanted_ms >= sync->due_ms + (STALE_AFTER_MS - READ_EVERY_MS))
        start_read(sync, sync->wanted_ms, true);
}

bool override_sync_await(struct override_sync *sync, struct override_wait *wait, struct task *owner)
{
    override_sync_want(sync);
    if (!sync->stale)
        return true;
    wait->owner = owner;
    list_append(&sync->waiters, &wait->in_sync);
    return false;
}
