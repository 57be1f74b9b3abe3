/* status.c: the pages for staff: metrics, and the status page with the figures that it fetches from
 * its own URL with ?json. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "base/units.h"
#include "pages/builtin.h"
#include "pages/json_html.h"
#include "stats/top_clients.h"

#define NONCE "{{nonce}}"
#define FIGURES "{{figures}}"
#define MANUAL_BANS_SHOWN 20

/* www/status.html, embedded at build time. */
extern const unsigned char embedded_status_html[];

/* `figures` is JSON, for a browser without scripts. */
static const char *write_page(struct arena *arena, struct span figures, struct buffer *body)
{
    const char *rest = (const char *)embedded_status_html;
    uint64_t dice[2];

    evutil_secure_rng_get_bytes(dice, sizeof dice);
    const char *nonce = arena_printf(arena, "%016" PRIx64 "%016" PRIx64, dice[0], dice[1]);
    if (nonce == NULL)
        return NULL;
    for (const char *at; (at = strstr(rest, "{{")) != NULL;) {
        const bool is_nonce = text_starts(at, NONCE);
        REQUIRE(is_nonce || text_starts(at, FIGURES));
        if (!buffer_add(body, rest, (size_t)(at - rest)) ||
            !(is_nonce ? buffer_add_text(body, nonce) : json_to_html(figures, body)))
            return NULL;
        rest = at + strlen(is_nonce ? NONCE : FIGURES);
    }
    if (!buffer_add_text(body, rest))
        return NULL;
    return arena_printf(arena,
                        "Content-Type: text/html; charset=utf-8\r\n"
                        "Content-Security-Policy: default-src 'none'; script-src 'nonce-%s'; "
                        "style-src 'nonce-%s'; connect-src 'self'; img-src data:; base-uri 'none'; "
                        "form-action 'none'; frame-ancestors 'none'; "
                        "require-trusted-types-for 'script'\r\n",
                        nonce, nonce);
}

/* The whole seconds before this one, oldest first. */
static void write_series(const struct stats *stats, int64_t now_s, bool admitted, struct json *json)
{
    json_open(json, admitted ? "admitted" : "refused", '[');
    for (int64_t number = now_s - HISTORY_SECONDS; number < now_s; number++) {
        const struct second *second = &stats->history[max64(number, 0) % HISTORY_SLOTS];
        const int64_t count = admitted ? second->admitted : second->refused;
        json_number(json, NULL, second->number == number ? count : 0);
    }
    json_close(json, ']');
}

/* A whole class is one item, such as 4xx. */
static void write_statuses(const struct limit *limit, struct json *json)
{
    char text[16];

    json_open(json, "statuses", '[');
    for (int first = 100; limit->count == COUNT_STATUS && first < STATUS_END; first += 100) {
        int end = first;
        while (end < first + 100 && limit_counts_status(limit, end))
            end++;
        if (end == first + 100) {
            json_text(json, NULL, status_class_names[first / 100 - 1]);
            continue;
        }
        for (int status = first; status < first + 100; status++)
            if (limit_counts_status(limit, status) && snprintf(text, sizeof text, "%d", status) > 0)
                json_text(json, NULL, text);
    }
    json_close(json, ']');
}

static void write_quota(const struct limit *limit, const struct quota *quota, struct json *json)
{
    char text[UNITS_TEXT_SIZE];

    json_open(json, NULL, '{');
    json_text(json, "limit", limit->name);
    if (quota != &limit->usual)
        json_text(json, "plan", quota->plan);
    json_open(json, "rates", '[');
    for (size_t i = 0; i < quota->rates.count; i++)
        json_text(json, NULL, quota->rates.items[i].text);
    json_close(json, ']');
    if (quota->burst > 0 && quota->rates.count > 0 && quota->burst_is_time)
        json_text(json, "burst", units_format_duration(quota->burst, text));
    else if (quota->burst > 0 && quota->rates.count > 0)
        json_number(json, "burst", quota->burst);
    write_statuses(limit, json);
    json_number(json, "ban_s", limit->ban_ms / SECOND_MS);
    json_close(json, '}');
}

/* For each limit, its usual quota and then those of its plans. */
static void write_quotas(const struct conf *conf, struct json *json)
{
    json_open(json, "quotas", '[');
    for (size_t i = 0; i < conf->limit_count; i++) {
        const struct limit *limit = &conf->limits[i];
        write_quota(limit, &limit->usual, json);
        for (size_t p = 0; p < limit->plan_count; p++)
            write_quota(limit, &limit->plans[p], json);
    }
    json_close(json, ']');
}

static void write_ban(const char *client, const char *rule, int64_t left_ms, struct json *json)
{
    json_open(json, NULL, '{');
    json_text(json, "client", client);
    json_text(json, "rule", rule);
    json_number(json, "left_s", divide_up(left_ms, SECOND_MS));
    json_close(json, '}');
}

static void write_bans(const struct stats *stats, const struct bans_now *bans, struct json *json)
{
    const int64_t now_ms = overrides_now_ms(bans->manual, clock_wall_ms());
    size_t manual = 0;

    json_open(json, "bans", '[');
    for (size_t i = 0; i < bans->manual->count && manual <= MANUAL_BANS_SHOWN; i++) {
        const struct override *ban = &bans->manual->items[i];
        if (ban->kind == OVERRIDE_BAN && ban->ends_ms > now_ms && ++manual <= MANUAL_BANS_SHOWN)
            write_ban(ban->client, OVERRIDE_LIMIT_NAME, ban->ends_ms - now_ms, json);
    }
    for (size_t i = 0; i < bans->peek->count; i++) {
        const struct counter *ban = &bans->peek->counters[i];
        if (ban->result.wait_ms > 0)
            write_ban(ban->client, ban->limit->name, ban->result.wait_ms, json);
    }
    json_close(json, ']');
    json_bool(json, "bans_unlisted",
              manual > MANUAL_BANS_SHOWN ||
                  stats->recent_bans.unlisted_until_ms > clock_steady_ms());
}

static void write_clients(struct top_clients *top, const char *name, struct json *json)
{
    json_open(json, name, '[');
    if (top != NULL)
        top_clients_write_json(top, clock_steady_ms(), json);
    json_close(json, ']');
}

static bool write_figures(struct stats *stats, const struct gauges *gauges,
                          const struct bans_now *bans, bool with_history, struct buffer *to)
{
    const int64_t now_s = clock_steady_ms() / SECOND_MS;
    struct json json = {.to = to};

    json_open(&json, NULL, '{');
    stats_write_json(stats, gauges, &json);
    shields_write_details(gauges->shields, gauges->shield_count, &json);
    write_quotas(stats->rows.conf, &json);
    write_bans(stats, bans, &json);
    write_clients(stats->rows.refused_clients, "refused_clients", &json);
    write_clients(stats->rows.top_clients, "clients", &json);
    if (with_history) {
        json_open(&json, "history", '{');
        write_series(stats, now_s, true, &json);
        write_series(stats, now_s, false, &json);
        json_close(&json, '}');
    }
    json_close(&json, '}');
    return !json.failed && buffer_add(to, "\n", 1);
}

const char *staff_page_write(struct admission *admission, struct stats *stats,
                             const struct gauges *gauges, const struct bans_now *bans,
                             struct buffer *body)
{
    struct vars *vars = admission->facts.vars;

    if (admission->handler->builtin == BUILTIN_METRICS)
        return stats_write_prometheus(stats, gauges, body)
                   ? "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                   : NULL;
    if (text_equal(vars_get(vars, "QUERY_STRING"), "json"))
        return write_figures(stats, gauges, bans, true, body) ? REPLY_JSON : NULL;

    struct buffer figures = {0};
    const char *headers = write_figures(stats, gauges, bans, false, &figures)
                              ? write_page(&vars->arena, buffer_bytes(&figures), body)
                              : NULL;
    buffer_clear(&figures);
    return headers;
}
