/* status.c: the pages for staff: metrics, and the status page with the figures that it fetches from
 * its own URL with ?json. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "pages/builtin.h"
#include "stats/top_clients.h"

#define NONCE "{{nonce}}"

/* www/status.html, embedded at build time. */
extern const unsigned char embedded_status_html[];

static const char *write_page(struct arena *arena, struct buffer *body)
{
    const char *rest = (const char *)embedded_status_html;
    uint64_t dice[2];

    evutil_secure_rng_get_bytes(dice, sizeof dice);
    const char *nonce = arena_printf(arena, "%016" PRIx64 "%016" PRIx64, dice[0], dice[1]);
    if (nonce == NULL)
        return NULL;
    for (const char *at; (at = strstr(rest, NONCE)) != NULL; rest = at + strlen(NONCE))
        if (!buffer_printf(body, "%.*s%s", (int)(at - rest), rest, nonce))
            return NULL;
    if (!buffer_add(body, rest, strlen(rest)))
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

static const char *write_figures(struct stats *stats, const struct gauges *gauges,
                                 struct buffer *body)
{
    const int64_t now_ms = clock_steady_ms();
    struct json json = {.to = body};

    json_open(&json, NULL, '{');
    stats_write_json(stats, gauges, &json);
    shields_write_details(gauges->shields, gauges->shield_count, &json);
    json_open(&json, "history", '{');
    write_series(stats, now_ms / SECOND_MS, true, &json);
    write_series(stats, now_ms / SECOND_MS, false, &json);
    json_close(&json, '}');
    json_open(&json, "clients", '[');
    if (stats->rows.top_clients != NULL)
        top_clients_write_json(stats->rows.top_clients, now_ms, &json);
    json_close(&json, ']');
    json_close(&json, '}');
    return json.failed || !buffer_add(body, "\n", 1) ? NULL : REPLY_JSON;
}

const char *staff_page_write(struct admission *admission, struct stats *stats,
                             const struct gauges *gauges, struct buffer *body)
{
    struct vars *vars = admission->facts.vars;

    if (admission->handler->builtin == BUILTIN_METRICS)
        return stats_write_prometheus(stats, gauges, body)
                   ? "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                   : NULL;
    if (text_equal(vars_get(vars, "QUERY_STRING"), "json"))
        return write_figures(stats, gauges, body);
    return write_page(&vars->arena, body);
}
