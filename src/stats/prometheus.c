/* prometheus.c: the statistics in Prometheus's text format. Every label comes from the
 * configuration, whose names need no escaping, and none from a client. */
#include "config.h"

#include <inttypes.h>
#include <stdio.h>

#include "stats/stats.h"

#define LABELS_SIZE 256

struct printer {
    struct buffer *to;
    const char *name; /* of the metric that is being written */
    bool failed;
};

#define PRINT(printer, ...) ((printer)->failed |= !buffer_printf((printer)->to, __VA_ARGS__))

static void declare(struct printer *printer, const char *name, const char *type, const char *help)
{
    printer->name = name;
    PRINT(printer, "# HELP stintd_%s %s\n# TYPE stintd_%s %s\n", name, help, name, type);
}

static void gauge(struct printer *printer, const char *name, int64_t value, const char *help)
{
    declare(printer, name, "gauge", help);
    PRINT(printer, "stintd_%s %" PRId64 "\n", name, value);
}

/* `labels` are those that all the samples share, or empty. */
static void each(struct printer *printer, const char *labels, const char *label,
                 const char *const *words, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        PRINT(printer, "stintd_%s{%s%s%s=\"%s\"} %" PRId64 "\n", printer->name, labels,
              *labels ? "," : "", label, words[i], values[i]);
}

static void histogram(struct printer *printer, const char *labels, const int64_t *bounds_us,
                      const struct histogram *time)
{
    const char *name = printer->name;
    const char *comma = *labels ? "," : "";
    const char *open = *labels ? "{" : "";
    const char *close = *labels ? "}" : "";
    int64_t count = 0;

    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += time->buckets[i];
        PRINT(printer, "stintd_%s_bucket{%s%sle=\"%g\"} %" PRId64 "\n", name, labels, comma,
              (double)bounds_us[i] / 1e6, count);
    }
    PRINT(printer, "stintd_%s_bucket{%s%sle=\"+Inf\"} %" PRId64 "\n", name, labels, comma,
          time->count);
    PRINT(printer, "stintd_%s_sum%s%s%s %.6f\n", name, open, labels, close,
          (double)time->sum_us / 1e6);
    PRINT(printer, "stintd_%s_count%s%s%s %" PRId64 "\n", name, open, labels, close, time->count);
}

static const char *label_of(const char *label, const char *name, char text[LABELS_SIZE])
{
    snprintf(text, LABELS_SIZE, "%s=\"%s\"", label, name);
    return text;
}

static void write_limits(struct printer *printer, const struct stats_rows *rows)
{
    const struct conf *conf = rows->conf;
    char labels[LABELS_SIZE];

    declare(printer, "limit_requests_total", "counter", "Requests by limit and by its verdict.");
    for (size_t i = 0; i < conf->limit_count; i++)
        each(printer, label_of("limit", conf->limits[i].name, labels), "verdict", ruling_names,
             rows->limits[i].rulings, RULINGS);
    declare(printer, "limit_bans_total", "counter", "Bans that a limit has begun.");
    for (size_t i = 0; i < conf->limit_count; i++)
        if (conf->limits[i].ban != NULL)
            each(printer, "", "limit", &conf->limits[i].name, &rows->limits[i].bans, 1);

    declare(printer, "block_requests_total", "counter",
            "Requests that a block has refused, or would have.");
    for (size_t i = 0; i < conf->block_count; i++)
        each(printer, "", "block", &conf->blocks[i].name, &rows->blocks[i], 1);
}

static void write_handlers(struct printer *printer, const struct stats_rows *rows)
{
    const struct conf *conf = rows->conf;
    char labels[LABELS_SIZE];

    declare(printer, "handler_duration_seconds", "histogram", "Time spent inside a handler.");
    for (size_t i = 0; i < conf->handler_count; i++)
        if (conf->handlers[i].builtin == BUILTIN_NONE)
            histogram(printer, label_of("handler", conf->handlers[i].name, labels),
                      handler_bounds_us, &rows->handlers[i].time);
    declare(printer, "handler_responses_total", "counter", "A handler's answers by their status.");
    for (size_t i = 0; i < conf->handler_count; i++)
        if (conf->handlers[i].builtin == BUILTIN_NONE)
            each(printer, label_of("handler", conf->handlers[i].name, labels), "status",
                 status_class_names, rows->handlers[i].responses, STATUS_CLASSES);
    declare(printer, "handler_failures_total", "counter",
            "Requests that a handler failed to serve.");
    for (size_t i = 0; i < conf->handler_count; i++)
        if (conf->handlers[i].builtin == BUILTIN_NONE)
            each(printer, label_of("handler", conf->handlers[i].name, labels), "cause",
                 failure_names, rows->handlers[i].failures, FAILURES);
}

static void write_redis(struct printer *printer, const struct stats *stats,
                        const struct gauges *now)
{
    gauge(printer, "redis_up", now->servers_down == 0, "1 while no Redis server is failing.");
    gauge(printer, "redis_servers_down", now->servers_down, "Redis servers that are failing.");
    declare(printer, "redis_duration_seconds", "histogram", "Time that requests waited for Redis.");
    histogram(printer, "", redis_bounds_us, &stats->redis_time);
    gauge(printer, "redis_keys_cached", now->keys_cached, "API keys from Redis that are cached.");
    declare(printer, "redis_key_lookups_total", "counter", "API keys looked up in Redis.");
    PRINT(printer, "stintd_%s %" PRId64 "\n", printer->name, now->keys_asked);
}

static void write_load(struct printer *printer, const struct conf *conf, const struct gauges *now)
{
    gauge(printer, "requests_in_progress", now->in_progress, "Requests in progress or waiting.");
    gauge(printer, "requests_waiting", now->waiting, "Requests in a queue.");
    gauge(printer, "max_requests", conf->max_requests, "The setting max_requests.");
    gauge(printer, "usage_unsent", now->usage_unsent, "Rows of usage that the store lacks so far.");
    gauge(printer, "spool_bytes", now->spool_bytes, "Bodies and answers held in files.");
    gauge(printer, "max_spool_bytes", conf->max_spool, "The setting max_spool.");
    gauge(printer, "memory_bytes", now->memory_bytes, "Memory taken by counts in this process.");
    gauge(printer, "max_memory_bytes", conf->memory, "The setting memory.");
}

static void shield_gauge(struct printer *printer, const struct gauges *now, const char *name,
                         size_t offset, const char *help)
{
    declare(printer, name, "gauge", help);
    for (const struct shield_row *row = now->shields; row < now->shields + now->shield_count; row++)
        each(printer, "", "shield", &row->conf->name,
             (const int64_t *)(const void *)((const char *)row->shield + offset), 1);
}

static void write_shields(struct printer *printer, const struct gauges *now)
{
    const struct shield_row *end = now->shields + now->shield_count;
    char labels[LABELS_SIZE];

    declare(printer, "shield_overloaded", "gauge", "1 while the shield holds a flood back.");
    for (const struct shield_row *row = now->shields; row < end; row++)
        each(printer, "", "shield", &row->conf->name, &(int64_t){row->shield->overloaded}, 1);
    shield_gauge(printer, now, "shield_slots", offsetof(struct shield, capacity.slots),
                 "How many pages the site can run at once.");
    shield_gauge(printer, now, "shield_flooded_classes", offsetof(struct shield, flooded_classes),
                 "Classes of pages that are flooded.");
    declare(printer, "shield_demand_slots", "gauge", "The slots that all requests would need.");
    for (const struct shield_row *row = now->shields; row < end; row++)
        PRINT(printer, "stintd_%s{shield=\"%s\"} %.3f\n", printer->name, row->conf->name,
              (double)row->shield->demand / ONE_SLOT);
    declare(printer, "shield_requests_total", "counter", "Requests by rank and by verdict.");
    for (const struct shield_row *row = now->shields; row < end; row++) {
        for (size_t rank = 0; rank < RANKS; rank++) {
            const int64_t count = (int64_t)row->shield->refused[rank];
            const int64_t rulings[RULINGS] = {(int64_t)row->shield->served[rank],
                                              row->shield->watch ? 0 : count,
                                              row->shield->watch ? count : 0};
            snprintf(labels, sizeof labels, "shield=\"%s\",rank=\"%s\"", row->conf->name,
                     rank_names[rank]);
            each(printer, labels, "verdict", ruling_names, rulings, RULINGS);
        }
    }
}

bool stats_write_prometheus(const struct stats *stats, const struct gauges *gauges,
                            struct buffer *to)
{
    struct printer printer = {.to = to};

    declare(&printer, "build_info", "gauge", "The daemon's version.");
    PRINT(&printer, "stintd_build_info{version=\"%s\"} 1\n", PACKAGE_VERSION);
    gauge(&printer, "start_time_seconds", stats->started_wall_ms / SECOND_MS,
          "When the daemon started, since 1970.");
    declare(&printer, "requests_total", "counter", "Requests by what became of them.");
    each(&printer, "", "outcome", fate_names, stats->fates, FATES);
    write_limits(&printer, &stats->rows);
    declare(&printer, "decisions_total", "counter", "Verdicts by what gave them.");
    each(&printer, "", "store", decider_names, stats->decisions, DECIDERS);
    if (stats->rows.conf->redis.enabled)
        write_redis(&printer, stats, gauges);
    if (stats->rows.conf->state != NULL)
        gauge(&printer, "state_up", gauges->servers_down == 0,
              "1 while the state file can be used.");
    write_handlers(&printer, &stats->rows);
    if (gauges->shield_count > 0)
        write_shields(&printer, gauges);
    declare(&printer, "reload_failures_total", "counter", "Changed files that were not taken.");
    each(&printer, "", "file", reload_names, stats->reload_failures, RELOADS);
    declare(&printer, "reload_failing", "gauge", "1 while an older version of a file is in use.");
    each(&printer, "", "file", reload_names, stats->reload_failing, RELOADS);
    write_load(&printer, stats->rows.conf, gauges);
    return !printer.failed;
}
