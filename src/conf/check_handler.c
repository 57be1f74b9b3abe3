/* check_handler.c: completes and checks each [handler], and warns about how they combine. */
#include "config.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "conf/loader.h"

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

void check_handler(struct loader *loader, const struct section *section)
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
}

/* php-fpm runs whatever file the web server names, as its pool's user. */
static bool runs_named_script(const struct handler *handler)
{
    for (size_t i = 0; i < handler->env.count; i++)
        if (strcmp(handler->env.items[i].name, "SCRIPT_FILENAME") == 0)
            return false;
    return handler->kind == HANDLER_FASTCGI;
}

/* A condition whose value the client picks, unless a `var` ties the handler to its site. */
static const char *client_s_choice(const struct conditions *conditions)
{
    const char *key = conditions->hosts.count > 0     ? "host"
                      : conditions->headers.count > 0 ? "header"
                      : conditions->params.count > 0  ? "param"
                                                      : NULL;

    for (size_t i = 0; i < conditions->vars.count; i++) {
        const char *name = conditions->vars.items[i].name;
        if (!text_starts(name, "HTTP_") && strcmp(name, "SERVER_NAME") != 0)
            return NULL;
        key = key != NULL ? key : "var";
    }
    for (size_t i = 0; key == NULL && i < conditions->when.count; i++)
        if (conditions->when.items[i]->conditions.hosts.count > 0)
            key = "when";
    return key;
}

static void warn_if_steerable(struct loader *loader, const struct section *section)
{
    const struct conf *conf = loader->conf;
    const struct handler *handler = section->object;
    const char *key = runs_named_script(handler) ? client_s_choice(&handler->conditions) : NULL;

    for (size_t i = 0; key != NULL && i < conf->handler_count; i++) {
        const struct handler *other = &conf->handlers[i];
        if (other->kind != HANDLER_FASTCGI ||
            text_equal(other->fastcgi.text, handler->fastcgi.text))
            continue;
        report_warning(loader->report, section_place(section, key),
                       "%s: a client chooses this value, and so can have a script of [handler %s] "
                       "run as this pool's user; pick the pool with var = DOCUMENT_ROOT=FOLDER",
                       key, other->name);
        return;
    }
}

void warn_about_handlers(struct loader *loader)
{
    const struct section *catch_all = NULL;

    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *section = &loader->sections[i];
        if (section->kind != SECTION_HANDLER)
            continue;
        const struct handler *handler = section->object;
        if (catch_all != NULL)
            report_warning(loader->report, section->place,
                           "never serves, since [handler %s] comes first and takes every request",
                           catch_all->name);
        else if (!section_has_conditions(section) && section->site == NULL &&
                 (!handler->mount || *handler->mount == '\0'))
            catch_all = section;
        if (endpoint_same_socket(&handler->fastcgi, &loader->conf->listen))
            report_warning(loader->report, section_place(section, "fastcgi"),
                           "fastcgi is another name for listen, so requests go round in a loop");
        warn_if_steerable(loader, section);
    }
}
