#include "config.h"

#include "gateway/stats.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "gateway/heavy.h"
#include "gateway/request.h"

const char *const fate_names[] = {"admitted", "refused", "denied", "invalid", "unavailable"};
const char *const ruling_names[] = {"admitted", "refused", "would_refuse"};
const char *const decider_names[] = {"redis", "memory", "remembered", "fallback"};
const char *const failure_names[] = {"error", "busy", "timeout"};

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

bool stats_prepare(struct stats_rows *rows, struct conf *conf)
{
    bool has_status = false;

    for (size_t i = 0; i < conf->handler_count; i++)
        has_status |= conf->handlers[i].builtin == BUILTIN_STATUS;
    rows->conf = conf_hold(conf);
    rows->heavy = has_status ? heavy_new() : NULL;
    rows->limits = calloc(conf->limit_count + 1, sizeof *rows->limits);
    rows->handlers = calloc(conf->handler_count + 1, sizeof *rows->handlers);
    return rows->limits != NULL && rows->handlers != NULL && (rows->heavy != NULL || !has_status);
}

void stats_rows_free(struct stats_rows *rows)
{
    free(rows->limits);
    free(rows->handlers);
    free(rows->heavy);
    conf_release(rows->conf);
}

bool stats_init(struct stats *stats, struct conf *conf)
{
    stats->started_ms = clock_steady_ms();
    stats->started_wall_ms = clock_wall_ms();
    return stats_prepare(&stats->rows, conf);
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
    if (rows.heavy != NULL && stats->rows.heavy != NULL) {
        struct heavy *empty = rows.heavy;
        rows.heavy = stats->rows.heavy;
        stats->rows.heavy = empty;
    }
    stats_rows_free(&stats->rows);
    stats->rows = rows;
}

/* Only a request that began before a reload has to search. NULL if there is no such limit. */
static struct limit_stats *of_limit(const struct request *request, const struct limit *limit)
{
    const struct stats_rows *rows = &request->gateway->stats.rows;

    if (limit->number < rows->conf->limit_count &&
        rows->conf->limits[limit->number].name == limit->name)
        return &rows->limits[limit->number];
    return request->conf != rows->conf ? limit_named(rows, limit->name) : NULL;
}

static struct handler_stats *of_handler(const struct request *request)
{
    const struct stats_rows *rows = &request->gateway->stats.rows;

    if (request->conf == rows->conf)
        return &rows->handlers[request->handler - rows->conf->handlers];
    return handler_named(rows, request->handler->name);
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

/* False if the request has met its fate already. */
static bool settle(struct request *request, enum fate fate)
{
    struct stats *stats = &request->gateway->stats;

    if (request->counted)
        return false;
    request->counted = true;
    stats->fates[fate]++;
    if (fate == FATE_INVALID)
        return true;

    const int64_t now_ms = clock_steady_ms();
    const int64_t number = now_ms / SECOND_MS;
    struct second *second = &stats->history[number % HISTORY_SLOTS];
    if (second->number != number)
        *second = (struct second){.number = number};
    ++*(fate == FATE_ADMITTED ? &second->admitted : &second->refused);
    if (stats->rows.heavy != NULL)
        heavy_note(stats->rows.heavy, &request->facts, fate == FATE_ADMITTED, now_ms);
    return true;
}

void stats_note_asked(struct request *request)
{
    if (request->store_call.query.verdict == VERDICT_PENDING)
        request->asked_us = clock_steady_us();
}

void stats_note_verdict(struct request *request)
{
    struct stats *stats = &request->gateway->stats;
    const struct limit_query *query = &request->store_call.query;

    stats->decisions[min64(query->decided_by, DECIDER_FALLBACK)]++;
    if (request->asked_us != 0)
        observe(&stats->redis_time, redis_bounds_us, clock_steady_us() - request->asked_us);
    for (size_t i = 0; i < query->count; i++) {
        const struct counter *counter = &query->counters[i];
        struct limit_stats *limit = counter->ban_begins && counter->result.wait_ms > 0
                                        ? of_limit(request, counter->limit)
                                        : NULL;
        if (limit != NULL)
            limit->bans++;
    }
}

static void rule_once(const struct request *request, const struct limit *limit, enum ruling ruling)
{
    struct limit_stats *stats = of_limit(request, limit);
    const int64_t serial = request->gateway->stats.fates[FATE_ADMITTED];

    if (stats != NULL && stats->last_request != serial) {
        stats->last_request = serial;
        stats->rulings[ruling]++;
    }
}

/* In an admitted request, only a watching limit can be over. */
static void rule_on(const struct request *request, bool over, enum ruling ruling)
{
    const struct limit_query *query = &request->store_call.query;
    const struct slots *slots = &request->slots;

    for (size_t i = 0; i < query->count; i++)
        if ((query->counters[i].result.wait_ms > 0) == over)
            rule_once(request, query->counters[i].limit, ruling);
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].over == over)
            rule_once(request, slots->items[i].limit, ruling);
}

void stats_note_admitted(struct request *request)
{
    if (settle(request, FATE_ADMITTED)) {
        rule_on(request, true, RULING_WOULD_REFUSE);
        rule_on(request, false, RULING_ADMITTED);
    }
}

void stats_note_refused(struct request *request, const struct limit *limit)
{
    struct limit_stats *stats = of_limit(request, limit);

    if (settle(request, FATE_REFUSED) && stats != NULL)
        stats->rulings[RULING_REFUSED]++;
}

void stats_note_status(struct request *request, int status)
{
    if (!request->admitted) {
        settle(request, status == 403   ? FATE_DENIED
                        : status == 503 ? FATE_UNAVAILABLE
                                        : FATE_INVALID);
        return;
    }
    struct handler_stats *handler = status >= 500 ? of_handler(request) : NULL;
    if (handler != NULL)
        handler->failures[status == 504   ? FAILURE_TIMEOUT
                          : status == 503 ? FAILURE_BUSY
                                          : FAILURE_ERROR]++;
}

void stats_note_run(struct request *request)
{
    struct handler_stats *handler = of_handler(request);

    if (handler != NULL)
        observe(&handler->time, handler_bounds_us,
                (clock_steady_ms() - request->call_started_ms) * 1000);
}
