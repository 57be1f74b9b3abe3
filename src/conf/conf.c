#include "config.h"

#include "conf/conf.h"

#include <stdlib.h>
#include <string.h>

#include "base/tls.h"

#include "conf/data_file.h"
#include "conf/loader.h"

static size_t count_sections(const struct loader *loader, enum section_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < loader->section_count; i++)
        count += loader->sections[i].kind == kind;
    return count;
}

static void *new_object(struct conf *conf, const struct section *section)
{
    switch (section->kind) {
    case SECTION_REDIS:
        conf->redis.enabled = true;
        return &conf->redis;
    case SECTION_HANDLER:
        conf->handlers[conf->handler_count].name = section->name;
        return &conf->handlers[conf->handler_count++];
    case SECTION_MATCH:
        conf->matches[conf->match_count].name = section->name;
        return &conf->matches[conf->match_count++];
    case SECTION_LIMIT:
        conf->limits[conf->limit_count].name = section->name;
        conf->limits[conf->limit_count].number = conf->limit_count;
        return &conf->limits[conf->limit_count++];
    case SECTION_BLOCK:
        conf->blocks[conf->block_count].name = section->name;
        return &conf->blocks[conf->block_count++];
    case SECTION_SHIELD:
        conf->shields[conf->shield_count].name = section->name;
        return &conf->shields[conf->shield_count++];
    case SECTION_LOGIN:
        conf->logins[conf->login_count].name = section->name;
        return &conf->logins[conf->login_count++];
    case SECTION_SITE:
        conf->sites[conf->site_count].name = section->name;
        return &conf->sites[conf->site_count++];
    default:
        return conf;
    }
}

/* All objects exist before any is filled in, so that a name may be used above its section. */
static void make_objects(struct loader *loader)
{
    struct conf *conf = loader->conf;
    const size_t sites = count_sections(loader, SECTION_SITE);

    conf->sites = loader_alloc(loader, sites * sizeof *conf->sites);
    conf->handlers =
        loader_alloc(loader, count_sections(loader, SECTION_HANDLER) * sizeof *conf->handlers);
    conf->matches = loader_alloc(loader, (count_sections(loader, SECTION_MATCH) + sites) *
                                             sizeof *conf->matches);
    conf->limits =
        loader_alloc(loader, count_sections(loader, SECTION_LIMIT) * sizeof *conf->limits);
    conf->shields =
        loader_alloc(loader, count_sections(loader, SECTION_SHIELD) * sizeof *conf->shields);
    conf->logins =
        loader_alloc(loader, count_sections(loader, SECTION_LOGIN) * sizeof *conf->logins);
    conf->blocks =
        loader_alloc(loader, count_sections(loader, SECTION_BLOCK) * sizeof *conf->blocks);
    for (size_t i = 0; i < loader->section_count; i++)
        loader->sections[i].object = new_object(conf, &loader->sections[i]);
}

static void fill_objects(struct loader *loader)
{
    static const struct ini_section empty = {"", 0, NULL, 0};
    struct conf *conf = loader->conf;

    /* Kind by kind, since limits ask whether there is a key file. */
    for (size_t k = 0; k < SECTION_KINDS; k++) {
        const enum section_kind kind = (enum section_kind)k;
        struct section absent = {.kind = kind, .ini = &empty, .object = conf};
        if (kind == SECTION_REDIS)
            absent.object = &conf->redis;
        if (!section_is_named(kind) && loader_section(loader, kind) == NULL)
            section_apply(loader, &absent, false);
        for (size_t i = 0; i < loader->section_count; i++)
            if (loader->sections[i].kind == kind)
                section_apply(loader, &loader->sections[i], false);
    }
    conf->has_own_refusal_page = conf->refusal_page.count > 0;
    if (!conf->has_own_refusal_page)
        page_parse(&conf->refusal_page, &conf->arena, (const char *)embedded_refusal_html,
                   "refusal.html", loader->report);
}

static void note_fixed_settings(struct loader *loader)
{
    const struct section *section = loader_section(loader, SECTION_STINTD);
    struct terms *fixed = &loader->conf->fixed;

    for (const struct option *option = options; option < options + option_count; option++) {
        if (!(option->flags & OPTION_RESTART))
            continue;
        const struct ini_entry *entry = section_entry(section, option->name);
        *LOADER_PUSH(loader, fixed->items, fixed->count) =
            (struct term){.name = option->name, .value = entry ? entry->value : option->fallback};
    }
}

static void note_body_paths(struct loader *loader)
{
    struct strings *noted = &loader->conf->body_paths;

    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *section = &loader->sections[i];
        if (!section_is_named(section->kind) || section_conditions(section)->bodies.count == 0)
            continue;
        const struct strings *paths = &section_conditions(section)->paths;
        if (paths->count == 0)
            *LOADER_PUSH(loader, noted->items, noted->count) = "*";
        for (size_t p = 0; p < paths->count; p++)
            *LOADER_PUSH(loader, noted->items, noted->count) = paths->items[p];
    }
}

static void load(struct loader *loader, const char *path)
{
    if (sections_read(loader, path) && !loader->conf->arena.failed) {
        make_objects(loader);
        fill_objects(loader);
        sites_link(loader);
        check_configuration(loader, path);
        note_fixed_settings(loader);
        note_body_paths(loader);
    }
}

static struct conf *run_loader(struct loader loader, const char *path, enum conf_role role)
{
    struct conf *conf = loader.conf = calloc(1, sizeof *conf);
    struct report *report = loader.report;

    if (conf != NULL) {
        conf_hold(conf)->role = role;
        loader_run(&loader, load, path);
    }
    if (conf == NULL || conf->arena.failed)
        report_error(report, (struct place){path, 0, NULL}, "there is not enough memory for it");
    if (report->errors == 0)
        return conf;
    conf_release(conf);
    return NULL;
}

struct conf *conf_load(const char *path, enum conf_role role, struct report *report)
{
    return run_loader((struct loader){.report = report}, path, role);
}

struct conf *conf_reload(const struct conf *previous, enum conf_reading how, struct report *report)
{
    return run_loader((struct loader){.report = report, .previous = previous, .how = how},
                      previous->files[0].path, previous->role);
}

bool conf_is_draft(const struct conf *conf)
{
    for (size_t i = 0; i < conf->data_file_count; i++)
        if (conf->data_files[i]->awaited != AWAIT_NOTHING)
            return true;
    return false;
}

struct conf *conf_hold(struct conf *conf)
{
    conf->holders++;
    return conf;
}

void conf_release(struct conf *conf)
{
    if (conf == NULL || --conf->holders > 0)
        return;
    for (size_t i = 0; i < conf->data_file_count; i++)
        data_file_release(conf->data_files[i]);
    tls_free(conf->redis.tls_context);
    arena_free(&conf->arena);
    free(conf);
}

bool conf_shares_counts(const struct conf *conf)
{
    return conf->redis.enabled || conf->state != NULL;
}

bool conf_runs_cgi(const struct conf *conf)
{
    for (size_t i = 0; i < conf->handler_count; i++)
        if (conf->handlers[i].kind == HANDLER_CGI || conf->handlers[i].kind == HANDLER_CGI_ROOT)
            return true;
    return false;
}

bool limit_counts_status(const struct limit *limit, int status)
{
    return limit->count == COUNT_STATUS && status > 0 && status < STATUS_END &&
           (limit->statuses[status / 8] >> status % 8 & 1);
}

int64_t limit_longest_window_ms(const struct limit *limit)
{
    int64_t longest_ms = 0;

    for (size_t plan = 0; plan <= limit->plan_count; plan++) {
        const struct quota *quota = plan < limit->plan_count ? &limit->plans[plan] : &limit->usual;
        for (size_t i = 0; i < quota->rates.count; i++) {
            const int64_t window_ms = quota->rates.items[i].window_ms;
            longest_ms = max64(longest_ms, window_ms == WINDOW_MONTH ? 31 * DAY_MS : window_ms);
        }
    }
    return longest_ms;
}

const struct quota *limit_quota(const struct limit *limit, const char *plan)
{
    for (size_t i = 0; plan != NULL && i < limit->plan_count; i++)
        if (strcmp(limit->plans[i].plan, plan) == 0)
            return &limit->plans[i];
    return &limit->usual;
}

static bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (memcmp(&a->addresses[i].storage, &b->addresses[i].storage, a->addresses[i].length) != 0)
            return false;
    return a->count == b->count && strcmp(a->text, b->text) == 0;
}

static bool endpoints_equal(const struct endpoints *a, const struct endpoints *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!endpoint_equal(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

bool redis_conf_equal(const struct redis_conf *a, const struct redis_conf *b)
{
    return a->enabled == b->enabled && !a->tls && !b->tls &&
           endpoint_equal(&a->server, &b->server) &&
           endpoints_equal(&a->sentinels, &b->sentinels) &&
           endpoints_equal(&a->cluster, &b->cluster) && text_equal(a->master, b->master) &&
           text_equal(a->sentinel_username, b->sentinel_username) &&
           text_equal(a->sentinel_password, b->sentinel_password) &&
           text_equal(a->username, b->username) && text_equal(a->password, b->password) &&
           text_equal(a->prefix, b->prefix) && a->database == b->database &&
           a->timeout_ms == b->timeout_ms && a->on_failure == b->on_failure;
}
