/* shield_set.c: keeps a scheduler for each [shield] across reloads, lets their time pass, and logs
 * when an overload begins and ends. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <event2/util.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/log.h"
#include "gateway/request.h"
#include "gateway/shield.h"

#define TICK_MS 250
#define LOOKUPS_PER_TICK 100

static struct live_shield *live_of(const struct shield_row *row)
{
    return CONTAINER_OF(row->shield, struct live_shield, shield);
}

static const char *mode_of(const struct shield *shield)
{
    return shield->watch ? "watch" : "enforce";
}

static void log_end(const struct shield_row *row, int64_t now_us)
{
    struct live_shield *live = live_of(row);
    const uint64_t refused = shield_total(row->shield->refused);

    log_info("event=overload_ended shield=%s seconds=%" PRId64 " refused=%" PRIu64 " mode=%s",
             row->conf->name, (now_us - live->logged_since_us) / SECOND_US,
             refused - live->refused_before, mode_of(row->shield));
    live->refused_before = refused;
}

static void log_change(const struct shield_row *row, int64_t now_us)
{
    struct live_shield *live = live_of(row);
    const struct shield *shield = row->shield;
    const struct page_class *busiest = NULL;
    char name[CLASS_NAME_SIZE] = "";
    char field[LOG_FIELD_SIZE];

    live->logged_overloaded = shield->overloaded;
    if (!shield->overloaded) {
        log_end(row, now_us);
        return;
    }
    live->logged_since_us = shield->changed_us;
    if (shield_busiest_classes(shield, &busiest, 1) == 1)
        class_name(busiest, name);
    /* Without the method, whose blank would be escaped. */
    const char *page = strchr(name, ' ');
    log_info("event=overload_began shield=%s slots=%" PRId64 " flooded=%" PRId64
             " busiest=%s mode=%s",
             row->conf->name, shield->capacity.slots, shield->flooded_classes,
             log_field(page != NULL ? page + 1 : NULL, field), mode_of(shield));
}

static void tick(void *context)
{
    struct shields *shields = context;
    const int64_t now_us = clock_steady_us();

    if (shields->count == 0)
        return;
    for (const struct shield_row *row = shields->rows; row < shields->rows + shields->count;
         row++) {
        shield_tick(row->shield, now_us);
        if (row->shield->overloaded != live_of(row)->logged_overloaded)
            log_change(row, now_us);
    }
    shields->lookups_left = LOOKUPS_PER_TICK;
    shield_key_sync(shields);
    task_wake_at(&shields->task, now_us / 1000 + TICK_MS);
}

static struct shields *shields_new(struct gateway *gateway)
{
    struct shields *shields = calloc(1, sizeof *shields);

    if (shields != NULL) {
        shields->gateway = gateway;
        evutil_secure_rng_get_bytes(shields->seed, sizeof shields->seed);
        task_init(&shields->task, gateway->loop, tick, shields);
    }
    return shields;
}

struct live_shield *shields_find(const struct shields *shields, const struct shield_conf *conf)
{
    for (size_t i = 0; i < shields->count; i++) {
        const struct shield_row *row = &shields->rows[i];
        if (row->conf == conf || strcmp(row->conf->name, conf->name) == 0)
            return live_of(row);
    }
    return NULL;
}

void live_shield_release(struct live_shield *live)
{
    if (--live->holders == 0)
        free(live);
}

bool shields_prepare(struct gateway *gateway, const struct conf *conf, struct shield_row **rows)
{
    *rows = NULL;
    if (conf->shield_count == 0)
        return true;
    if (gateway->shields == NULL)
        gateway->shields = shields_new(gateway);
    if (gateway->shields == NULL || (*rows = calloc(conf->shield_count, sizeof **rows)) == NULL)
        return false;
    for (size_t i = 0; i < conf->shield_count; i++) {
        struct live_shield *live = shields_find(gateway->shields, &conf->shields[i]);
        if (live == NULL && (live = calloc(1, sizeof *live)) != NULL) {
            shield_init(&live->shield, compat_cores(), gateway->shields->seed, clock_steady_us());
            live->shield.on_decided = shield_wake_waiter;
        }
        if (live == NULL)
            return false;
        live->holders++;
        (*rows)[i] = (struct shield_row){&conf->shields[i], &live->shield};
    }
    return true;
}

static void free_rows(struct shield_row *rows, size_t count)
{
    for (size_t i = 0; rows != NULL && i < count && rows[i].shield != NULL; i++)
        live_shield_release(live_of(&rows[i]));
    free(rows);
}

void shields_discard(const struct conf *conf, struct shield_row *rows)
{
    free_rows(rows, conf->shield_count);
}

void shields_adopt(struct gateway *gateway, const struct conf *conf, struct shield_row *rows)
{
    struct shields *shields = gateway->shields;

    if (shields == NULL)
        return;
    struct shield_row *old = shields->rows;
    const size_t old_count = shields->count;
    shields->rows = rows;
    shields->count = conf->shield_count;
    for (size_t i = 0; i < old_count; i++)
        if (live_of(&old[i])->logged_overloaded && shields_find(shields, old[i].conf) == NULL)
            log_end(&old[i], clock_steady_us());
    free_rows(old, old_count);
    for (size_t i = 0; i < shields->count; i++) {
        rows[i].shield->watch = rows[i].conf->mode == MODE_WATCH;
        capacity_fix(&rows[i].shield->capacity, rows[i].conf->running);
    }
    shield_key_configure(shields, conf);
    task_wake(&shields->task);
}

void shields_free(struct shields *shields)
{
    if (shields == NULL)
        return;
    task_cancel(&shields->task);
    free_rows(shields->rows, shields->count);
    free(shields);
}

bool gateway_describe_visit(struct gateway *gateway, struct vars *vars, struct shield_view *view)
{
    struct admission admission = {.query = NULL};
    struct visit visit = {.member = 0};
    uint64_t ids[VISIT_LOGINS_MAX];

    facts_init(&admission.facts, gateway->conf, vars, clock_wall_ms());
    for (size_t i = 0; i < gateway->conf->shield_count; i++)
        if (strcmp(gateway->conf->shields[i].name, view->name) == 0)
            admission.shield = &gateway->conf->shields[i];
    if (admission.shield == NULL)
        return false;

    struct shields *shields = gateway->shields;
    struct shield *shield = &shields_find(shields, admission.shield)->shield;
    visit_read(&visit, &admission.facts, &shields->keys);
    for (size_t i = visit_logins(&visit, &admission, &shields->keys.current, ids); i > 0; i--)
        if (logins_find(&shields->logins, ids[i - 1], clock_steady_ms()) == LOGIN_SEEN)
            visit.member = ids[i - 1];
    view->overloaded = shield->overloaded;
    view->rank = visit_rank(&visit);
    view->cls = classes_find(&shield->classes, &visit.address, false, false, 0);
    return true;
}
