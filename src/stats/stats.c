#include "config.h"

#include "stats/stats.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "stats/top_clients.h"

const char *const reload_names[RELOADS] = {"configuration", "keys", "addresses"};
const char *const fate_names[] = {"admitted", "refused", "denied", "invalid", "unavailable"};
const char *const ruling_names[] = {"admitted", "refused", "would_refuse"};
const char *const decider_names[] = {"redis", "memory", "file", "remembered", "fallback"};
const char *const failure_names[] = {"error", "busy", "timeout"};
const char *const status_class_names[] = {"1xx", "2xx", "3xx", "4xx", "5xx"};

const int64_t redis_bounds_us[] = {100,   250,   500,   1000,   2500,   5000,
                                   10000, 25000, 50000, 100000, 250000, 1000000};
const int64_t handler_bounds_us[] = {5000,   10000,   25000,   50000,   100000,   250000,
                                     500000, 1000000, 2500000, 5000000, 10000000, 60000000};

static struct limit_stats *limit_named(const struct stats_rows *rows, const char *name)
{
    for (size_t i = 0; i < rows->conf->limit_count; i++)
        if (strcmp(rows->conf->limits[i].name, name) == 0)
            return &rows->limits[i];
    return NULL;
}

static struct handler_stats *handler_named(const struct stats_rows *rows, const char *name)
{
    for (size_t i = 0; i < rows->conf->handler_count; i++)
        if (strcmp(rows->conf->handlers[i].name, name) == 0)
            return &rows->handlers[i];
    return NULL;
}

static int64_t *block_named(const struct stats_rows *rows, const char *name)
{
    for (size_t i = 0; i < rows->conf->block_count; i++)
        if (strcmp(rows->conf->blocks[i].name, name) == 0)
            return &rows->blocks[i];
    return NULL;
}

bool stats_prepare(struct stats_rows *rows, struct conf *conf)
{
    bool has_status = false;

    for (size_t i = 0; i < conf->handler_count; i++)
        has_status |= conf->handlers[i].builtin == BUILTIN_STATUS;
    rows->conf = conf_hold(conf);
    rows->top_clients = has_status ? top_clients_new() : NULL;
    rows->refused_clients = has_status ? top_clients_new() : NULL;
    rows->limits = calloc(conf->limit_count + 1, sizeof *rows->limits);
    rows->handlers = calloc(conf->handler_count + 1, sizeof *rows->handlers);
    rows->blocks = calloc(conf->block_count + 1, sizeof *rows->blocks);
    return rows->limits != NULL && rows->blocks != NULL && rows->handlers != NULL &&
           ((rows->top_clients != NULL && rows->refused_clients != NULL) || !has_status);
}

void stats_rows_free(struct stats_rows *rows)
{
    free(rows->limits);
    free(rows->blocks);
    free(rows->handlers);
    free(rows->top_clients);
    free(rows->refused_clients);
    conf_release(rows->conf);
}

bool stats_init(struct stats *stats, struct conf *conf)
{
    stats->started_ms = clock_steady_ms();
    stats->started_wall_ms = clock_wall_ms();
    return stats_prepare(&stats->rows, conf);
}

/* Swaps the tables, so that the empty one is freed with the old rows. */
static void carry_over(struct top_clients **old, struct top_clients **next)
{
    struct top_clients *empty = *next;

    if (*old != NULL && empty != NULL) {
        *next = *old;
        *old = empty;
    }
}

void stats_adopt(struct stats *stats, struct stats_rows rows)
{
    for (size_t i = 0; i < rows.conf->limit_count; i++) {
        const struct limit_stats *old = limit_named(&stats->rows, rows.conf->limits[i].name);
        if (old != NULL)
            rows.limits[i] = *old;
    }
    for (size_t i = 0; i < rows.conf->handler_count; i++) {
        const struct handler_stats *old = handler_named(&stats->rows, rows.conf->handlers[i].name);
        if (old != NULL)
            rows.handlers[i] = *old;
    }
    for (size_t i = 0; i < rows.conf->block_count; i++) {
        const int64_t *old = block_named(&stats->rows, rows.conf->blocks[i].name);
        rows.blocks[i] = old != NULL ? *old : 0;
    }
    carry_over(&stats->rows.top_clients, &rows.top_clients);
    carry_over(&stats->rows.refused_clients, &rows.refused_clients);
    stats_rows_free(&stats->rows);
    stats->rows = rows;
}

/* Only a request that began before a reload has to search. NULL if there is no such limit now. */
static struct limit_stats *of_limit(const struct stats *stats, const struct admission *admission,
                                    const struct limit *limit)
{
    const struct stats_rows *rows = &stats->rows;

    return admission->facts.conf == rows->conf ? &rows->limits[limit->number]
                                               : limit_named(rows, limit->name);
}

static struct handler_stats *of_handler(const struct stats *stats,
                                        const struct admission *admission)
{
    const struct stats_rows *rows = &stats->rows;

    if (admission->handler == NULL)
        return NULL;
    if (admission->facts.conf == rows->conf)
        return &rows->handlers[admission->handler - rows->conf->handlers];
    return handler_named(rows, admission->handler->name);
}

static void observe(struct histogram *histogram, const int64_t *bounds_us, int64_t us)
{
    size_t i = 0;

    while (i < HISTOGRAM_BOUNDS && us > bounds_us[i])
        i++;
    if (i < HISTOGRAM_BOUNDS)
        histogram->buckets[i]++;
    histogram->count++;
    histogram->sum_us += us;
}

void stats_note_verdict(struct stats *stats, const struct admission *admission, int64_t waited_us)
{
    const struct limit_query *query = admission->query;

    stats->decisions[min64(query->decided_by, DECIDER_FALLBACK)]++;
    if (waited_us >= 0)
        observe(&stats->redis_time, redis_bounds_us, waited_us);
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        struct limit_stats *limit = counter->ban_begins && counter->result.wait_ms > 0
                                        ? of_limit(stats, admission, counter->limit)
                                        : NULL;
        if (limit != NULL)
            limit->bans++;
        if (counter->is_ban && counter->result.wait_ms > 0 &&
            counter->limit->mode == MODE_ENFORCE && stats->rows.top_clients != NULL)
            recent_bans_note(&stats->recent_bans, counter, clock_steady_ms());
    }
}

static void note_ruling(struct stats *stats, const struct admission *admission,
                        const struct limit *limit, enum ruling ruling)
{
    struct limit_stats *row = of_limit(stats, admission, limit);

    if (row != NULL)
        row->rulings[ruling]++;
}

void stats_note_block(struct stats *stats, const struct admission *admission)
{
    int64_t *count = block_named(&stats->rows, admission->block->name);

    if (count != NULL)
        ++*count;
}

static enum fate fate_of(const struct decision *decision)
{
    if (decision->kind == DECISION_PASS)
        return FATE_ADMITTED;
    if (decision_has_wait(decision))
        return FATE_REFUSED;
    return decision->status == 403 || decision->kind == DECISION_BLOCKED ? FATE_DENIED
           : decision->status == 503                                     ? FATE_UNAVAILABLE
                                                                         : FATE_INVALID;
}

/* The section or setting that is behind a refusal. */
static const char *rule_of(const struct decision *decision)
{
    if (decision->rule != NULL)
        return decision->rule;
    return decision->kind == DECISION_DENIED       ? "deny"
           : decision->kind == DECISION_FORBIDDEN  ? "(staff only)"
           : decision->kind == DECISION_OVERLOADED ? "max_requests"
                                                   : "on_failure";
}

/* The shield's refusals are left out: a flood's many addresses would push all others off the list.
 */
static void note_refused_client(struct stats *stats, struct admission *admission)
{
    if (stats->rows.refused_clients != NULL && admission->decision.kind != DECISION_SHIELD)
        top_clients_note_refusal(stats->rows.refused_clients, &admission->facts,
                                 rule_of(&admission->decision), clock_steady_ms());
}

void stats_note_decision(struct stats *stats, struct admission *admission)
{
    const enum fate fate = admission->admitted ? FATE_ADMITTED : fate_of(&admission->decision);
    struct decision watched;

    if ((admission->decision.kind == DECISION_PREFLIGHT && !admission->admitted) ||
        admission->decision.kind == DECISION_CONFIRM)
        return;
    stats->fates[fate]++;
    if (fate == FATE_INVALID)
        return;
    if (fate == FATE_REFUSED && admission->decision.limit != NULL)
        note_ruling(stats, admission, admission->decision.limit, RULING_REFUSED);
    for (size_t i = 0; fate == FATE_ADMITTED && i < admission->claim_count; i++) {
        const struct claim *claim = &admission->claims[i];
        if (!claim->is_extra)
            note_ruling(stats, admission, claim->limit,
                        claim->over_cap || admit_would_refuse(admission, claim, &watched)
                            ? RULING_WOULD_REFUSE
                            : RULING_ADMITTED);
    }

    const int64_t now_ms = clock_steady_ms();
    const int64_t number = now_ms / SECOND_MS;
    struct second *second = &stats->history[number % HISTORY_SLOTS];
    if (second->number != number)
        *second = (struct second){.number = number};
    ++*(fate == FATE_ADMITTED ? &second->admitted : &second->refused);
    if (stats->rows.top_clients != NULL)
        top_clients_note(stats->rows.top_clients, &admission->facts, fate == FATE_ADMITTED, now_ms);
    if (fate != FATE_ADMITTED)
        note_refused_client(stats, admission);
}

void stats_note_failure(struct stats *stats, struct admission *admission, int status)
{
    const struct limit *limit = admission->decision.limit;
    struct handler_stats *handler =
        status >= 500 && limit == NULL ? of_handler(stats, admission) : NULL;

    if (limit != NULL) {
        note_ruling(stats, admission, limit, RULING_REFUSED);
        note_refused_client(stats, admission);
    }
    if (handler != NULL)
        handler->failures[status == 504   ? FAILURE_TIMEOUT
                          : status == 503 ? FAILURE_BUSY
                                          : FAILURE_ERROR]++;
}

void stats_note_response(struct stats *stats, const struct admission *admission, int status)
{
    struct handler_stats *handler = of_handler(stats, admission);

    if (handler != NULL)
        handler->responses[max64(min64(status / 100, STATUS_CLASSES), 1) - 1]++;
}

void stats_note_run(struct stats *stats, const struct admission *admission, int64_t ms)
{
    struct handler_stats *handler = of_handler(stats, admission);

    if (handler != NULL)
        observe(&handler->time, handler_bounds_us, ms * 1000);
}
