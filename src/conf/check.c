/* check.c: checks settings against each other, and calls the checks of the other sections. */
#include "config.h"

#include <string.h>

#include "conf/loader.h"

#define MATCH_DEPTH_MAX 16

static void check_stintd(struct loader *loader, const struct section *section)
{
    struct conf *conf = loader->conf;

    if (conf->control_given && conf->control.count > 0 &&
        strcmp(conf->control.text, conf->listen.text) == 0)
        report_error(loader->report, section_place(section, "control"),
                     "control must be another socket than listen");
    if (!conf->control_given && conf->listen.count > 0 && conf->listen.port == 0)
        endpoint_set_path(&conf->control,
                          loader_must(arena_printf(&conf->arena, "%s.ctl", conf->listen.host)));
    if (conf->state != NULL)
        check_state(loader, section);
    if (section_entry(section, "trusted_proxies") == NULL)
        check_unused(loader, section, "client_header", "without trusted_proxies");
    if (conf->listen.port != 0) {
        check_unused(loader, section, "listen_mode", "for a TCP socket");
        check_unused(loader, section, "listen_group", "for a TCP socket");
    }
}

static bool denies_any(const struct netset *deny, const struct netset_family *exempt, char *text)
{
    for (size_t i = 0; i < exempt->count; i++) {
        const struct network *at = &exempt->ranges[i];
        if (netset_contains(deny, &at->first) && netset_contains(deny, &at->last))
            return addr_format(&at->first, ADDR_V4_BITS, ADDR_BITS, text) != NULL;
    }
    return false;
}

static void warn_about_deny(struct loader *loader)
{
    static const char *const loopback[] = {"127.0.0.1", "::1"};
    const struct conf *conf = loader->conf;
    const struct section *section = loader_section(loader, SECTION_STINTD);
    char text[ADDR_TEXT_SIZE];
    struct addr addr;

    if (section_entry(section, "deny") == NULL)
        return;
    if (denies_any(&conf->deny, &conf->exempt.v4, text) ||
        denies_any(&conf->deny, &conf->exempt.v6, text))
        report_warning(loader->report, section_place(section, "deny"),
                       "deny covers %s, which is in exempt; deny comes first, so it gets 403",
                       text);
    for (size_t i = 0; i < COUNT_OF(loopback); i++)
        if (addr_parse(span_of(loopback[i]), &addr) && netset_contains(&conf->deny, &addr))
            report_warning(
                loader->report, section_place(section, "deny"),
                "deny covers the loopback address %s, so this host's own requests get 403",
                loopback[i]);
}

/* A path may hold a blank, so two sockets on one line read as one. */
static void warn_about_socket_lists(struct loader *loader, const struct section *section)
{
    static const char *const keys[] = {"fastcgi", "listen", "control", "server"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct ini_entry *entry = section_entry(section, keys[i]);
        if (entry != NULL &&
            (text_glob("*[ \t,;]/*", entry->value) || text_glob("*[ \t,;]unix:*", entry->value) ||
             text_glob("*/*[ \t,;]*:[0-9]*", entry->value)))
            report_warning(loader->report, section_place(section, keys[i]),
                           "%s takes one socket, so this whole line is read as one path", keys[i]);
    }
}

/* How deep `when` and `unless` nest below a [match]; past the limit if they lead in a circle.
 * `depths` remembers, with 0 for not yet seen. */
static int depth_of(const struct conf *conf, const struct match *match, int *depths, int above)
{
    const struct match_list *lists[] = {&match->conditions.when, &match->conditions.unless};
    int *known = &depths[match - conf->matches];
    int depth = 1;

    if (*known != 0 || above > MATCH_DEPTH_MAX)
        return *known != 0 ? *known : above;
    *known = MATCH_DEPTH_MAX + 1;
    for (size_t l = 0; l < COUNT_OF(lists); l++)
        for (size_t i = 0; i < lists[l]->count; i++)
            depth = (int)max64(depth, 1 + depth_of(conf, lists[l]->items[i], depths, above + 1));
    if (match->conditions.site != NULL)
        depth = (int)max64(depth, depth_of(conf, match->conditions.site->match, depths, above + 1));
    *known = depth;
    return depth;
}

static void check_match(struct loader *loader, const struct section *section, int *depths)
{
    if (!section_has_conditions(section) && !section->faulty)
        report_error(loader->report, section->place, "needs a condition, such as path");
    if (depth_of(loader->conf, section->object, depths, 0) > MATCH_DEPTH_MAX)
        report_error(loader->report, section->place,
                     "when and unless lead in a circle, or more than 16 sections deep");
}

void check_configuration(struct loader *loader, const char *path)
{
    const struct conf *conf = loader->conf;
    const struct place whole = {path, 0, NULL};
    int *depths = loader_alloc(loader, conf->match_count * sizeof *depths);

    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *section = &loader->sections[i];
        if (section->kind == SECTION_STINTD)
            check_stintd(loader, section);
        else if (section->kind == SECTION_REDIS)
            check_redis(loader, section);
        else if (section->kind == SECTION_HANDLER)
            check_handler(loader, section);
        else if (section->kind == SECTION_MATCH)
            check_match(loader, section, depths);
        else if (section->kind == SECTION_LIMIT)
            check_limit(loader, section);
        else if (section->kind == SECTION_SITE)
            check_site(loader, section);
        else if (section->kind == SECTION_SHIELD)
            check_shield(loader, section);
        else if (section->kind == SECTION_LOGIN)
            check_login(loader, section);
    }
    if (conf->handler_count == 0 && loader->report->errors == 0 &&
        (loader->section_count == 0 || conf->role == CONF_FOR_ONESHOT))
        report_error(
            loader->report, whole,
            conf->role == CONF_FOR_ONESHOT
                ? "there is no [handler NAME] section, so no request could be served"
                : "there is no [handler NAME], [limit NAME] or other section, so nothing to do");
    if (conf->role == CONF_FOR_ONESHOT && !conf_shares_counts(conf))
        report_error(loader->report, whole,
                     "stint.fcgi needs a [redis] section, or state = FILE in [stintd], since its "
                     "processes share no memory");
    if (loader->report->errors > 0)
        return;
    check_exposure(loader);
    warn_about_handlers(loader);
    warn_about_deny(loader);
    for (size_t i = 0; i < loader->section_count; i++)
        warn_about_socket_lists(loader, &loader->sections[i]);
    /* Each limit is compared with every other, so stop once the report is full. */
    for (size_t i = 0; i < loader->section_count && loader->report->omitted == 0; i++)
        if (loader->sections[i].kind == SECTION_LIMIT)
            warn_about_limit(loader, &loader->sections[i]);
}
