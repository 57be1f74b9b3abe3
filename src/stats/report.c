/* report.c: the counters as JSON, for `stintctl stats` and the status page. */
#include "config.h"

#include "base/clock.h"
#include "stats/stats.h"

static void write_each(struct json *json, const char *const *names, const int64_t *numbers,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_number(json, names[i], numbers[i]);
}

static void write_time(struct json *json, const struct histogram *time)
{
    json_number(json, "calls", time->count);
    json_number(json, "total_us", time->sum_us);
}

static void write_store(const struct stats *stats, const struct gauges *gauges, struct json *json)
{
    const struct redis_conf *redis = &stats->rows.conf->redis;
    const bool shared = conf_shares_counts(stats->rows.conf);

    json_open(json, "store", '{');
    json_text(json, "kind", redis->enabled ? "redis" : shared ? "file" : "memory");
    json_text(json, "state", gauges->servers_down > 0 ? "down" : "up");
    json_number(json, "servers_down", gauges->servers_down);
    json_number(json, "down_s", gauges->down_ms / SECOND_MS);
    json_text(json, "on_failure", shared ? on_failure_names[redis->on_failure] : NULL);
    json_number(json, "memory_bytes", gauges->memory_bytes);
    write_time(json, &stats->redis_time);
    json_close(json, '}');
}

static void write_source(const struct source *source, struct json *json)
{
    const bool is_subnet =
        source->kind == SOURCE_IP && (source->v4_bits != ADDR_V4_BITS || source->v6_bits != 64);
    char subnet[32];

    if (is_subnet)
        snprintf(subnet, sizeof subnet, "ip/%d/%d", source->v4_bits, source->v6_bits);
    json_text(json, NULL, is_subnet ? subnet : source->word);
}

static void write_limits(const struct stats_rows *rows, struct json *json)
{
    json_open(json, "limits", '[');
    for (size_t i = 0; i < rows->conf->limit_count; i++) {
        const struct limit *limit = &rows->conf->limits[i];
        json_open(json, NULL, '{');
        json_text(json, "name", limit->name);
        json_text(json, "mode", limit->mode == MODE_WATCH ? "watch" : "enforce");
        json_open(json, "rates", '[');
        for (size_t r = 0; r < limit->usual.rates.count; r++)
            json_text(json, NULL, limit->usual.rates.items[r].text);
        json_close(json, ']');
        json_number(json, "running", limit->running);
        json_open(json, "per", '[');
        for (size_t p = 0; p < limit->per.count; p++)
            write_source(&limit->per.items[p], json);
        json_close(json, ']');
        write_each(json, ruling_names, rows->limits[i].rulings, RULINGS);
        json_number(json, "bans", rows->limits[i].bans);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_blocks(const struct stats_rows *rows, struct json *json)
{
    json_open(json, "blocks", '[');
    for (size_t i = 0; i < rows->conf->block_count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", rows->conf->blocks[i].name);
        json_text(json, "mode", rows->conf->blocks[i].mode == MODE_WATCH ? "watch" : "enforce");
        json_number(json, "requests", rows->blocks[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_handlers(const struct stats_rows *rows, struct json *json)
{
    json_open(json, "handlers", '[');
    for (size_t i = 0; i < rows->conf->handler_count; i++) {
        if (rows->conf->handlers[i].builtin != BUILTIN_NONE)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", rows->conf->handlers[i].name);
        write_time(json, &rows->handlers[i].time);
        write_each(json, failure_names, rows->handlers[i].failures, FAILURES);
        write_each(json, status_class_names, rows->handlers[i].responses, STATUS_CLASSES);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void stats_write_json(const struct stats *stats, const struct gauges *gauges, struct json *json)
{

    json_text(json, "version", PACKAGE_VERSION);
    json_number(json, "uptime_s", (clock_steady_ms() - stats->started_ms) / SECOND_MS);
    json_number(json, "in_progress", gauges->in_progress);
    json_number(json, "waiting", gauges->waiting);
    json_open(json, "requests", '{');
    write_each(json, fate_names, stats->fates, FATES);
    json_close(json, '}');
    json_open(json, "decisions", '{');
    write_each(json, decider_names, stats->decisions, DECIDERS);
    json_close(json, '}');
    json_open(json, "reload_failing", '{');
    write_each(json, reload_names, stats->reload_failing, RELOADS);
    json_close(json, '}');
    write_store(stats, gauges, json);
    write_limits(&stats->rows, json);
    write_blocks(&stats->rows, json);
    shields_write_json(gauges->shields, gauges->shield_count, json);
    write_handlers(&stats->rows, json);
}
