/* recorder.c: two rules make each row count once. No sealed row is sent while a journal still has
 * it as open, since whoever adopted that journal would number it anew. And a writer's mark is
 * dropped only if none of its calls has failed, since a call that timed out may yet run. */
#include "config.h"

#include "store/usage/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/usage/journal.h"

#define SEND_EVERY_MS SECOND_MS
#define SAVE_EVERY_MS (4 * SECOND_MS)
#define ADOPT_EVERY_MS (2 * SECOND_MS)
/* How long stored rows are kept, to be sent again if a failover or a crash loses them. */
#define KEPT_MS (2 * MINUTE_MS)
/* Redis serves nobody else during a call, which then takes about a millisecond. */
#define ROWS_PER_CALL 100
#define KEY_SIZE 128

struct recorder {
    struct task task;
    struct store *store;
    struct conf *const *conf;
    struct backlog *backlog;
    struct journal journal;
    bool changed;    /* since the journal was written */
    bool has_failed; /* a call of this writer has */
    bool sending, closing, closed;
    int64_t save_at_ms, adopt_at_ms;

    struct operation operation;
    struct usage_batch batch;
    struct usage_row rows[ROWS_PER_CALL];
    char key[KEY_SIZE];
};

static bool save(struct recorder *recorder, bool sync)
{
    recorder->save_at_ms = clock_steady_ms() + SAVE_EVERY_MS;
    recorder->changed = !journal_save(&recorder->journal, *recorder->conf, recorder->backlog, sync);
    if (recorder->changed)
        log_fault("event=usage_unsaved file=%s cause=\"%s; set usage_folder to a folder that the "
                  "gateway can write\"",
                  recorder->journal.path, strerror(errno));
    return !recorder->changed;
}

/* After open rows have been sealed or moved away. */
static void renew_journal(struct recorder *recorder)
{
    if (recorder->journal.file != NULL && !save(recorder, false))
        journal_remove(&recorder->journal);
}

/* Takes on the writer of a journal that is left over. All of our own sealed rows are stored. */
static void adopt(struct recorder *recorder)
{
    struct backlog *found = journal_adopt(&recorder->journal, *recorder->conf);

    if (found == NULL || recorder->closing)
        recorder->adopt_at_ms = clock_steady_ms() + ADOPT_EVERY_MS;
    if (found == NULL)
        return;
    backlog_move_open(recorder->backlog, found);
    backlog_free(recorder->backlog);
    recorder->backlog = found;
    recorder->has_failed = true;
}

static bool all_sealed_are_stored(const struct recorder *recorder)
{
    return recorder->backlog->stored_count == recorder->backlog->sealed_count;
}

static void begin_round(struct recorder *recorder)
{
    if (all_sealed_are_stored(recorder) && recorder->journal.file == NULL &&
        clock_steady_ms() >= recorder->adopt_at_ms)
        adopt(recorder);
    if (all_sealed_are_stored(recorder) && recorder->backlog->open != NULL &&
        backlog_seal(recorder->backlog))
        renew_journal(recorder);
}

/* With no rows to send, the call only asks whether the store still has those that it took. */
static void send_batch(struct recorder *recorder)
{
    const struct backlog *backlog = recorder->backlog;
    const size_t count = min_size(backlog->sealed_count - backlog->stored_count, ROWS_PER_CALL);

    for (size_t i = 0; i < count; i++)
        recorder->rows[i] = backlog->sealed[backlog->stored_count + i]->row;
    recorder->batch =
        (struct usage_batch){.writer = backlog->writer,
                             .first = backlog->first + (int64_t)backlog->stored_count,
                             .rows = recorder->rows,
                             .count = count,
                             .is_oldest = backlog->stored_count == 0,
                             .is_last = recorder->closing && count == 0 && !recorder->has_failed};
    snprintf(recorder->key, sizeof recorder->key, "%s" USAGE_KEY_STEM,
             (*recorder->conf)->redis.prefix);
    recorder->operation =
        (struct operation){.kind = OP_ADD_USAGE, .key = recorder->key, .context = &recorder->batch};
    recorder->sending = true;
    store_run(recorder->store, &recorder->operation, &recorder->task);
    if (recorder->operation.outcome != STORE_PENDING)
        task_wake(&recorder->task);
}

/* Returns whether to go on at once. */
static bool take_outcome(struct recorder *recorder)
{
    const int64_t now_ms = clock_steady_ms();

    recorder->sending = false;
    if (recorder->operation.outcome != STORE_DONE) {
        recorder->has_failed = true;
        recorder->closed = recorder->closing;
        if (recorder->operation.outcome == STORE_REJECTED)
            log_fault("event=usage_unsent cause=\"%s\"", recorder->operation.cause);
        if (recorder->changed && !recorder->closing && now_ms >= recorder->save_at_ms &&
            backlog_unsent(recorder->backlog) > 0)
            save(recorder, false);
        return false;
    }
    backlog_note_mark(recorder->backlog, recorder->operation.number, now_ms, now_ms - KEPT_MS);
    if (!all_sealed_are_stored(recorder) || recorder->journal.has_open_rows)
        return true;
    const bool had_journal = recorder->journal.file != NULL;
    journal_remove(&recorder->journal);
    recorder->save_at_ms = 0;
    recorder->closed = recorder->batch.is_last || (recorder->closing && recorder->has_failed &&
                                                   recorder->backlog->open == NULL);
    return recorder->closing || had_journal;
}

static void run(void *context)
{
    struct recorder *recorder = context;

    if (recorder->sending && recorder->operation.outcome == STORE_PENDING)
        return;
    const bool goes_on = !recorder->sending || take_outcome(recorder);
    if (recorder->closed)
        return;
    if (goes_on)
        begin_round(recorder);
    if (goes_on && (recorder->backlog->sealed_count > 0 || recorder->journal.file != NULL ||
                    (recorder->closing && recorder->backlog->first > 0)))
        send_batch(recorder);
    else if (recorder->closing)
        recorder->closed = true;
    else
        task_wake_at(&recorder->task, clock_steady_ms() + SEND_EVERY_MS);
}

struct recorder *recorder_new(struct event_base *loop, struct store *store,
                              struct conf *const *conf)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);

    if (recorder == NULL || (recorder->backlog = backlog_new()) == NULL) {
        free(recorder);
        return NULL;
    }
    recorder->store = store;
    recorder->conf = conf;
    task_init(&recorder->task, loop, run, recorder);
    task_wake_at(&recorder->task, clock_steady_ms() + SEND_EVERY_MS);
    return recorder;
}

/* Memory is bounded, so the open rows go to a journal of their own, to be adopted later. */
static void spill(struct recorder *recorder)
{
    struct backlog *spilled = backlog_new();
    struct journal journal = {.file = NULL};

    if (spilled == NULL)
        return;
    backlog_move_open(recorder->backlog, spilled);
    renew_journal(recorder);
    if (!journal_save(&journal, *recorder->conf, spilled, false))
        log_error("event=usage_lost rows=%zu file=%s cause=\"%s\"", backlog_unsent(spilled),
                  journal.path, strerror(errno));
    journal_release(&journal);
    backlog_free(spilled);
}

void recorder_note(struct recorder *recorder, const struct usage_row *row)
{
    if (recorder->backlog->open_table.count >= BACKLOG_ROWS_MAX)
        spill(recorder);
    if (recorder->backlog->open_table.count >= BACKLOG_ROWS_MAX ||
        !backlog_add(recorder->backlog, row))
        log_fault("event=usage_lost rows=1 cause=\"out of memory\"");
    recorder->changed = true;
}

bool recorder_settle(struct recorder *recorder)
{
    if (!recorder->closing)
        task_wake(&recorder->task);
    recorder->closing = true;
    return recorder->closed;
}

int64_t recorder_unsent(const struct recorder *recorder)
{
    return recorder != NULL ? (int64_t)backlog_unsent(recorder->backlog) : 0;
}

void recorder_free(struct recorder *recorder)
{
    if (recorder == NULL)
        return;
    struct backlog *backlog = recorder->backlog;
    const size_t unsent = backlog_unsent(backlog);
    const bool daemon = (*recorder->conf)->role == CONF_FOR_DAEMON;

    /* The mark may be gone, so a journal must not offer the stored rows again. */
    if (recorder->batch.is_last)
        backlog_note_mark(backlog, backlog->first + (int64_t)backlog->stored_count, 0, INT64_MAX);
    if (unsent > 0 && !save(recorder, daemon))
        log_error("event=usage_lost rows=%zu cause=\"neither the store nor a journal took them\"",
                  unsent);
    else if (unsent > 0 && daemon)
        log_info("event=usage_saved rows=%zu file=%s", unsent, recorder->journal.path);
    journal_release(&recorder->journal);
    task_cancel(&recorder->task);
    backlog_free(backlog);
    free(recorder);
}
