/* check.c: checks settings against each other, in every section but [limit] and [redis]. */
#include "config.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/compat.h"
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
    if (section_entry(section, "trusted_proxies") == NULL)
        check_unused(loader, section, "client_header", "without trusted_proxies");
    if (conf->listen.port != 0) {
        check_unused(loader, section, "listen_mode", "for a TCP socket");
        check_unused(loader, section, "listen_group", "for a TCP socket");
    }
}

/* Only a warning: one missing program must not keep the rest of a site down after a reboot. */
static void check_program(struct loader *loader, const struct section *section, const char *key,
                          const char *path, bool folder)
{
    struct stat status;
    const char *problem = NULL;

    if (path == NULL)
        return;
    if (stat(path, &status) != 0)
        problem = strerror(errno);
    else if (folder != S_ISDIR(status.st_mode))
        problem =
            folder ? "it is not a folder; one program is cgi" : "it is a folder; see cgi_root";
    else if ((status.st_mode & 0111) == 0)
        problem = "it is not executable";
    if (problem != NULL)
        report_warning(loader->report, section_place(section, key), "%s: %s cannot be used: %s",
                       key, path, problem);
}

static void check_handler(struct loader *loader, const struct section *section)
{
    /* The setting that selects each kind, in the order of enum handler_kind. */
    static const char *const kinds[] = {"fastcgi", "cgi", "cgi_root", "builtin"};
    static const char *const not_builtin[] = {"env", "timeout", "max_time", "keepalive",
                                              "processes"};
    struct handler *handler = section->object;
    int given = 0;

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (section_entry(section, kinds[i]) != NULL && given++ == 0)
            handler->kind = (enum handler_kind)i;
    if (given > 1 || (given == 0 && !section->faulty))
        report_error(loader->report, section->place,
                     "needs exactly one of fastcgi, cgi, cgi_root and builtin");
    else if (handler->kind == HANDLER_BUILTIN)
        for (size_t i = 0; i < COUNT_OF(not_builtin); i++)
            check_unused(loader, section, not_builtin[i], "for a built-in handler");
    else if (handler->kind != HANDLER_FASTCGI)
        check_unused(loader, section, "keepalive", "for a CGI handler");
    else if (given == 1)
        check_unused(loader, section, "processes", "for a fastcgi handler");
    if (handler->fastcgi.count > 0 && strcmp(handler->fastcgi.text, loader->conf->listen.text) == 0)
        report_error(
            loader->report, section_place(section, "fastcgi"),
            "fastcgi is stintd's own listen address, so requests would go round in a loop");
    check_program(loader, section, "cgi", handler->cgi, false);
    check_program(loader, section, "cgi_root", handler->cgi_root, true);
    if (handler->cgi != NULL || handler->cgi_root != NULL)
        handler->on_local_disk = compat_is_local(handler->cgi ? handler->cgi : handler->cgi_root);
}

static bool has_conditions(const struct section *section)
{
    for (const struct option *option = options; option < options + option_count; option++)
        if (option->section == SECTION_MATCH && section_entry(section, option->name) != NULL)
            return true;
    return false;
}

static void warn_about_hidden_handlers(struct loader *loader)
{
    const struct section *catch_all = NULL;

    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *section = &loader->sections[i];
        if (section->kind != SECTION_HANDLER)
            continue;
        const char *mount = ((const struct handler *)section->object)->mount;
        if (catch_all != NULL)
            report_warning(loader->report, section->place,
                           "never serves, since [handler %s] comes first and takes every request",
                           catch_all->name);
        else if (!has_conditions(section) && (mount == NULL || *mount == '\0'))
            catch_all = section;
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
    *known = depth;
    return depth;
}

static void check_match(struct loader *loader, const struct section *section, int *depths)
{
    if (!has_conditions(section) && !section->faulty)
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
    }
    if (conf->handler_count == 0 && loader->report->errors == 0)
        report_error(loader->report, whole,
                     "there is no [handler NAME] section, so no request could be served");
    if (conf->role == CONF_FOR_ONESHOT && !conf->redis.enabled)
        report_error(loader->report, whole,
                     "stint.fcgi needs a [redis] section, since its processes share no memory");
    if (loader->report->errors > 0)
        return;
    check_exposure(loader);
    warn_about_hidden_handlers(loader);
    /* Each limit is compared with every other, so stop once the report is full. */
    for (size_t i = 0; i < loader->section_count && loader->report->omitted == 0; i++)
        if (loader->sections[i].kind == SECTION_LIMIT)
            warn_about_limit(loader, &loader->sections[i]);
}
