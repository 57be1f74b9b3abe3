/* gateway.c: what requests share: the rules, the store, the handlers and the spool's budget. */
#include "config.h"

#include "gateway/gateway.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "gateway/request.h"

#define CLOCK_STEP_MS (2 * SECOND_MS)
/* Apache kills a CGI program three seconds after its answer. */
#define SETTLE_WITHIN_MS (2 * SECOND_MS)

static void watch_clock(struct gateway *gateway)
{
    const int64_t lead_ms = clock_wall_ms() - clock_steady_ms();
    const int64_t step_ms = lead_ms - gateway->clock_lead_ms;

    gateway->clock_lead_ms = lead_ms;
    if (step_ms <= -CLOCK_STEP_MS || step_ms >= CLOCK_STEP_MS)
        log_info("event=clock_stepped seconds=%" PRId64, step_ms / SECOND_MS);
    if (step_ms <= -CLOCK_STEP_MS)
        store_rewind(gateway->store);
}

static void tick(void *context)
{
    struct gateway *gateway = context;

    watch_clock(gateway);
    log_tick();
    task_wake_at(&gateway->tick, clock_steady_ms() + SECOND_MS);
}

static bool prepare_key_cache(struct gateway *gateway, const struct conf *conf)
{
    if (conf->key_store == KEY_STORE_REDIS && gateway->key_cache == NULL)
        gateway->key_cache = key_cache_new(gateway->loop, gateway->store, &conf->redis);
    return conf->key_store != KEY_STORE_REDIS || gateway->key_cache != NULL;
}

static bool prepare_recorder(struct gateway *gateway, const struct conf *conf)
{
    if (conf->usage && gateway->recorder == NULL)
        gateway->recorder = recorder_new(gateway->loop, gateway->store, &gateway->conf);
    return !conf->usage || gateway->recorder != NULL;
}

struct gateway *gateway_new(struct event_base *loop, struct conf *conf)
{
    struct gateway *gateway = calloc(1, sizeof *gateway);
    struct shield_row *shields = NULL;

    if (gateway != NULL) {
        gateway->loop = loop;
        gateway->conf = conf_hold(conf);
        gateway->spool_budget.size = conf->max_spool;
        list_init(&gateway->requests);
        list_init(&gateway->waiters.all);
        gateway->clock_lead_ms = clock_wall_ms() - clock_steady_ms();
        task_init(&gateway->tick, loop, tick, gateway);
        task_wake(&gateway->tick);
        gateway->store = store_new(loop, conf);
        quota_warnings_init(&gateway->warnings, loop, gateway->store);
        gateway->handlers = handlers_new(loop);
        file_watch_init(&gateway->file_watch, loop, &gateway->stats);
        file_watch_follow(&gateway->file_watch, conf);
        if (stats_init(&gateway->stats, conf) &&
            table_init(&gateway->semaphores.table, (size_t)conf->max_requests) &&
            gateway->store != NULL && prepare_key_cache(gateway, conf) &&
            prepare_recorder(gateway, conf) && gateway->handlers != NULL &&
            shields_prepare(gateway, conf, &shields)) {
            shields_adopt(gateway, conf, shields);
            handlers_configure(gateway->handlers, conf);
            return gateway;
        }
        shields_discard(conf, shields);
    }
    log_error("event=fatal cause=\"out of memory or descriptors\"");
    gateway_free(gateway);
    return NULL;
}

void gateway_free(struct gateway *gateway)
{
    if (gateway == NULL)
        return;
    store_free(gateway->store);
    LIST_EACH (at, &gateway->requests)
        request_free(CONTAINER_OF(at, struct request, in_gateway));
    recorder_free(gateway->recorder);
    quota_warnings_free(&gateway->warnings);
    key_cache_free(gateway->key_cache);
    shields_free(gateway->shields);
    handlers_free(gateway->handlers);
    table_free(&gateway->semaphores.table);
    free(gateway->challenges.sent);
    stats_rows_free(&gateway->stats.rows);
    file_watch_stop(&gateway->file_watch);
    task_cancel(&gateway->tick);
    conf_release(gateway->conf);
    free(gateway);
}

bool gateway_reconfigure(struct gateway *gateway, struct conf *conf)
{
    struct stats_rows rows = {.conf = NULL};
    struct shield_row *shields = NULL;

    if (!stats_prepare(&rows, conf) || !prepare_key_cache(gateway, conf) ||
        !prepare_recorder(gateway, conf) || !shields_prepare(gateway, conf, &shields) ||
        !store_reconfigure(gateway->store, conf)) {
        stats_rows_free(&rows);
        shields_discard(conf, shields);
        log_error("event=overloaded cause=\"out of memory for the new configuration\"");
        return false;
    }
    file_watch_follow(&gateway->file_watch, conf);
    if (conf->key_store == KEY_STORE_REDIS)
        key_cache_reconfigure(gateway->key_cache, &conf->redis);
    stats_adopt(&gateway->stats, rows);
    shields_adopt(gateway, conf, shields);
    handlers_configure(gateway->handlers, conf);
    conf_release(gateway->conf);
    gateway->conf = conf_hold(conf);
    gateway->spool_budget.size = conf->max_spool;
    return true;
}

void gateway_note_reload(struct gateway *gateway, bool swapped)
{
    gateway->stats.reload_failures[RELOAD_CONFIGURATION] += !swapped;
    gateway->stats.reload_failing[RELOAD_CONFIGURATION] = !swapped;
}

const struct conf *gateway_conf(const struct gateway *gateway)
{
    return gateway->conf;
}

void gateway_wind_down(struct gateway *gateway)
{
    handlers_wind_down(gateway->handlers);
}

void gateway_settle(struct gateway *gateway)
{
    const int64_t deadline_ms = clock_steady_ms() + SETTLE_WITHIN_MS;

    while (((gateway->recorder != NULL && !recorder_settle(gateway->recorder)) ||
            !quota_warnings_idle(&gateway->warnings)) &&
           clock_steady_ms() < deadline_ms) {
        task_wake_at(&gateway->tick, min64(deadline_ms, clock_steady_ms() + SECOND_MS));
        event_base_loop(gateway->loop, EVLOOP_ONCE);
    }
}

bool gateway_idle(const struct gateway *gateway)
{
    return gateway->request_count == 0 && !handlers_busy(gateway->handlers);
}

struct store *gateway_store(const struct gateway *gateway)
{
    return gateway->store;
}

struct gauges gateway_gauges(const struct gateway *gateway)
{
    const struct store_state store = store_state(gateway->store);
    const struct key_cache_state keys = key_cache_state(gateway->key_cache);
    struct gauges gauges = {.keys_cached = keys.cached,
                            .keys_asked = keys.asked,
                            .usage_unsent = recorder_unsent(gateway->recorder),
                            .spool_bytes = gateway->spool_budget.used,
                            .memory_bytes = store.memory_bytes,
                            .servers_down = store.servers_down,
                            .down_ms = store.down_ms};

    if (gateway->shields != NULL) {
        gauges.shields = gateway->shields->rows;
        gauges.shield_count = gateway->shields->count;
    }
    LIST_EACH (at, &gateway->requests) {
        const struct request *request = CONTAINER_OF(at, struct request, in_gateway);
        gauges.in_progress += !admit_is_staff_page(&request->admission);
        gauges.waiting += request->step == STEP_SHIELD || request->step == STEP_QUEUE ||
                          request->step == STEP_DELAY;
    }
    return gauges;
}

void gateway_write_stats(const struct gateway *gateway, struct json *json)
{
    const struct gauges gauges = gateway_gauges(gateway);

    stats_write_json(&gateway->stats, &gauges, json);
}

void gateway_write_shields(const struct gateway *gateway, struct json *json)
{
    const struct gauges gauges = gateway_gauges(gateway);

    shields_write_json(gauges.shields, gauges.shield_count, json);
    shields_write_details(gauges.shields, gauges.shield_count, json);
}
