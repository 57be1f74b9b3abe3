#include "config.h"

#include "store/keys/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* These let about one unknown key in 400 through. */
#define BYTES_PER_KEY 2
#define PROBES 4
#define KEYS_MAX 16000000
#define SLICE_EVERY_MS 5
/* Like a cached key, it is dropped after a minute, in case a writer left the version alone. */
#define RENEW_AFTER_MS (45 * SECOND_MS)
#define DROP_AFTER_MS MINUTE_MS

/* A digest is random already, so its first words serve as the hashes. */
static size_t bit_of(const struct key_bits *bits, const char *digest, size_t probe)
{
    uint32_t word = 0;

    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | (uint8_t)text_hex_byte(digest + 2 * (probe * sizeof word + i));
    return word % (8 * bits->size);
}

static void add(struct key_scan *scan, const char *digest, const char *record)
{
    struct key_bits *bits = &CONTAINER_OF(scan, struct key_filter, scan)->next;

    (void)record;
    bits->lacking--;
    for (size_t i = 0; i < PROBES && strlen(digest) == 2 * DIGEST_SIZE; i++) {
        const size_t bit = bit_of(bits, digest, i);
        bits->bytes[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
}

static void drop(struct key_bits *bits)
{
    free(bits->bytes);
    bits->bytes = NULL;
}

/* Scans take at most a third of the time, however often the keys change. */
static void end_scan(struct key_filter *filter, bool whole, int64_t now_ms)
{
    filter->due_ms = now_ms + max64(2 * (now_ms - filter->next.began_ms), SECOND_MS);
    if (whole) {
        const struct key_bits old = filter->in_use;
        filter->in_use = filter->next;
        filter->next = old;
    }
    drop(&filter->next);
}

static void judge_slice(struct key_filter *filter, int64_t now_ms)
{
    filter->asked = false;
    filter->due_ms = now_ms + SLICE_EVERY_MS;
    if (filter->scan.operation.outcome != STORE_DONE || filter->next.epoch != filter->epoch)
        end_scan(filter, false, now_ms);
    /* A cursor means nothing to the server that takes over in a failover. The count shows that. */
    else if (key_scan_ended(&filter->scan))
        end_scan(filter, filter->next.lacking == 0, now_ms);
}

static void run(void *context)
{
    struct key_filter *filter = context;
    const int64_t now_ms = clock_steady_ms();

    if (filter->next.bytes != NULL && !filter->asked && now_ms >= filter->due_ms) {
        filter->asked = true;
        store_run(filter->store, &filter->scan.operation, &filter->task);
    }
    if (filter->scan.operation.outcome == STORE_PENDING)
        return;
    if (filter->asked)
        judge_slice(filter, now_ms);
    if (now_ms >= filter->in_use.began_ms + DROP_AFTER_MS)
        drop(&filter->in_use);
    if (filter->next.bytes != NULL)
        task_wake_at(&filter->task, filter->due_ms);
    else if (filter->in_use.bytes != NULL)
        task_wake_at(&filter->task, filter->in_use.began_ms + DROP_AFTER_MS);
}

void key_filter_init(struct key_filter *filter, struct event_base *loop, struct store *store)
{
    *filter = (struct key_filter){.store = store, .scan.visit = add};
    task_init(&filter->task, loop, run, filter);
}

void key_filter_free(struct key_filter *filter)
{
    task_cancel(&filter->task);
    drop(&filter->in_use);
    drop(&filter->next);
}

void key_filter_want(struct key_filter *filter, const struct key_tables *tables, int64_t epoch,
                     int64_t key_count)
{
    const struct key_bits *in_use = &filter->in_use;
    const int64_t now_ms = clock_steady_ms();

    filter->epoch = epoch;
    if (filter->next.bytes != NULL || now_ms < filter->due_ms || key_count > KEYS_MAX ||
        (in_use->bytes != NULL && in_use->epoch == epoch &&
         now_ms < in_use->began_ms + RENEW_AFTER_MS))
        return;
    const size_t size = (size_t)key_count * BYTES_PER_KEY + KIB;
    filter->next = (struct key_bits){calloc(1, size), size, epoch, now_ms, key_count};
    key_scan_begin(&filter->scan, tables);
    task_wake(&filter->task);
}

bool key_filter_excludes(const struct key_filter *filter, int64_t epoch, const char *digest)
{
    const struct key_bits *bits = &filter->in_use;

    for (size_t i = 0; i < PROBES && bits->bytes != NULL && bits->epoch == epoch; i++) {
        const size_t bit = bit_of(bits, digest, i);
        if (!(bits->bytes[bit / 8] >> bit % 8 & 1))
            return true;
    }
    return false;
}
