#include "config.h"

#include "gateway/quota_warnings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/siphash.h"
#include "store/key_name.h"

#define PENDING_MAX 256
#define RECENT_MAX ((size_t)16384)
/* A client that stays past the mark costs each process one call in this time. */
#define ASK_EVERY_MS MINUTE_MS
#define RETRY_MS SECOND_MS

struct recent_warning {
    uint64_t hash;
    int64_t until_ms;
};

struct warning {
    struct list in_warnings;
    struct arena arena;
    struct operation operation;
    const char *key, *line;
    /* The same in each try, since one that timed out may have been stored. */
    char id[LOG_ID_SIZE];
    int64_t ends_ms, retry_ms;
};

static void warning_free(struct quota_warnings *warnings, struct warning *warning)
{
    list_remove(&warning->in_warnings);
    warnings->pending_count--;
    arena_free(&warning->arena);
    free(warning);
}

static void ask(struct quota_warnings *warnings, struct warning *warning, int64_t now_ms)
{
    warning->operation = (struct operation){
        .kind = OP_SET_IF_ABSENT, .key = warning->key, .ms = max64(warning->ends_ms - now_ms, 1)};
    memcpy(warning->operation.value, warning->id, sizeof warning->id);
    warning->retry_ms = now_ms + RETRY_MS;
    store_run(warnings->store, &warning->operation, &warnings->task);
}

static bool has_failed(const struct warning *warning)
{
    return warning->operation.outcome != STORE_DONE && warning->operation.outcome != STORE_PENDING;
}

static void run(void *context)
{
    struct quota_warnings *warnings = context;
    const int64_t now_ms = clock_steady_ms();

    LIST_EACH (at, &warnings->pending) {
        struct warning *warning = CONTAINER_OF(at, struct warning, in_warnings);
        if (has_failed(warning) && now_ms >= warning->retry_ms && now_ms < warning->ends_ms)
            ask(warnings, warning, now_ms);
        const bool done = warning->operation.outcome == STORE_DONE;
        if (done && strcmp(warning->operation.value, warning->id) == 0)
            log_info("%s", warning->line);
        if (done || (has_failed(warning) && now_ms >= warning->ends_ms))
            warning_free(warnings, warning);
    }
    if (warnings->pending_count > 0)
        task_wake_at(&warnings->task, now_ms + RETRY_MS);
}

static const char *line_for(struct arena *arena, struct facts *facts, const struct counter *counter)
{
    const struct api_key *key = conf_lists_keys(facts->conf) ? facts_key(facts) : &facts->key;
    char fields[2][LOG_FIELD_SIZE];

    return arena_printf(arena,
                        "event=quota_warning client=%s key=%s plan=%s limit=%s rate=%s "
                        "percent=%" PRId64 " remaining=%" PRId64 " reset=%" PRId64 " mode=%s",
                        facts->address_text,
                        log_field(key->name != NULL ? key->name : key->id, fields[0]),
                        log_field(key->plan, fields[1]), counter->limit->name, counter->rate->text,
                        counter->limit->warn_percent, counter->result.remaining,
                        divide_up(counter->result.reset_ms, SECOND_MS),
                        counter->limit->mode == MODE_WATCH ? "watch" : "enforce");
}

static bool begin(struct quota_warnings *warnings, struct facts *facts,
                  const struct counter *counter, int64_t now_ms, int64_t ends_ms)
{
    struct warning *warning =
        warnings->pending_count < PENDING_MAX ? calloc(1, sizeof *warning) : NULL;

    if (warning == NULL)
        return false;
    list_append(&warnings->pending, &warning->in_warnings);
    warnings->pending_count++;
    warning->key = key_name_of_warning(&warning->arena, facts->conf->redis.prefix, counter->key);
    warning->line = line_for(&warning->arena, facts, counter);
    warning->ends_ms = ends_ms;
    if (warning->arena.failed) {
        warning_free(warnings, warning);
        return false;
    }
    log_new_id(warning->id);
    ask(warnings, warning, now_ms);
    task_wake(&warnings->task);
    return true;
}

static bool is_past_mark(const struct counter *counter, int64_t remaining)
{
    return remaining * 100 <= counter_capacity(counter) * (100 - counter->limit->warn_percent);
}

static void consider(struct quota_warnings *warnings, struct facts *facts,
                     const struct counter *counter)
{
    static const uint8_t seed[SIPHASH_KEY_SIZE];
    const int64_t now_ms = clock_steady_ms();
    const int64_t ends_ms =
        now_ms + (counter->limit->algorithm == FIXED_WINDOW ? counter->result.reset_ms
                                                            : counter->rate->window_ms);
    const uint64_t hash = siphash(seed, counter->key, strlen(counter->key));
    /* A charge that crosses the mark always asks, since the count may have been reset. */
    const bool crosses = counter->action != ACTION_CHECK && counter->result.wait_ms == 0 &&
                         !is_past_mark(counter, counter->result.remaining + counter->cost);

    if (warnings->recent == NULL &&
        (warnings->recent = calloc(RECENT_MAX, sizeof *warnings->recent)) == NULL)
        return;
    struct recent_warning *recent = &warnings->recent[hash % RECENT_MAX];
    if ((crosses || recent->hash != hash || recent->until_ms <= now_ms) &&
        begin(warnings, facts, counter, now_ms, ends_ms))
        *recent = (struct recent_warning){hash, min64(ends_ms, now_ms + ASK_EVERY_MS)};
}

void quota_warnings_note(struct quota_warnings *warnings, struct facts *facts,
                         const struct limit_query *query)
{
    /* The fallback does not know what was used. */
    if (query->decided_by == DECIDER_FALLBACK || query->decided_by == DECIDER_REMEMBERED)
        return;
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        if (counter->limit->warn_percent > 0 && counter->result.reset_ms > 0 &&
            is_past_mark(counter, counter->result.remaining))
            consider(warnings, facts, counter);
    }
}

bool quota_warnings_idle(const struct quota_warnings *warnings)
{
    LIST_EACH (at, &warnings->pending)
        if (!has_failed(CONTAINER_OF(at, struct warning, in_warnings)))
            return false;
    return true;
}

void quota_warnings_init(struct quota_warnings *warnings, struct event_base *loop,
                         struct store *store)
{
    *warnings = (struct quota_warnings){.store = store};
    list_init(&warnings->pending);
    task_init(&warnings->task, loop, run, warnings);
}

void quota_warnings_free(struct quota_warnings *warnings)
{
    LIST_EACH (at, &warnings->pending)
        warning_free(warnings, CONTAINER_OF(at, struct warning, in_warnings));
    task_cancel(&warnings->task);
    free(warnings->recent);
}
