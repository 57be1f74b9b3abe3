/* sections.c: reads the main file and those it includes into the loader's list of sections. */
#include "config.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "conf/items.h"
#include "conf/loader.h"
#include "conf/values.h"

static bool read_title(struct loader *loader, struct section *section)
{
    char *rest = loader_strdup(loader, section->ini->title);
    const char *word = items_next(&rest, false);
    struct nearest nearest = {.typed = word};
    size_t kind = 0;

    section->name = items_next(&rest, false);
    for (; kind < SECTION_KINDS && strcmp(word, section_names[kind]) != 0; kind++)
        nearest_offer(&nearest, section_names[kind]);
    section->kind = (enum section_kind)kind;
    if (kind == SECTION_SHIELD && section->name == NULL)
        section->name = "shield";

    if (kind == SECTION_KINDS)
        report_error(loader->report, section->place, "unknown section \"%s\"%s", word,
                     nearest.best != NULL ? loader_hint(loader, &nearest)
                                          : "; there are [stintd], [redis], [keys], "
                                            "[handler NAME], [match NAME], [limit NAME], "
                                            "[block NAME], [shield], [login NAME] and [site NAME]");
    else if (!section_is_named(section->kind) && section->name != NULL)
        report_error(loader->report, section->place, "this section takes no name; write [%s]",
                     word);
    else if (section_is_named(section->kind) &&
             (section->name == NULL || strlen(section->name) > INI_NAME_MAX ||
              items_next(&rest, false) != NULL))
        report_error(loader->report, section->place,
                     "this section needs a name, one word of up to 64 characters: [%s NAME]", word);
    else
        return true;
    return false;
}

static bool is_new(struct loader *loader, const struct section *section)
{
    for (size_t i = 0; i < loader->section_count; i++) {
        const struct section *earlier = &loader->sections[i];
        if (earlier->kind == section->kind && text_equal(earlier->name, section->name)) {
            report_error(loader->report, section->place, "repeated section; the first is at %s:%d",
                         earlier->place.file, earlier->place.line);
            return false;
        }
    }
    return true;
}

/* Renames a section of a site's file to SITE.NAME. */
static bool join_site(struct loader *loader, struct section *section)
{
    struct arena *arena = &loader->conf->arena;

    if (!section_is_named(section->kind) || section->kind == SECTION_SITE) {
        report_error(loader->report, section->place,
                     "this section cannot be in a file that [site %s] includes", section->site);
        return false;
    }
    section->name = loader_must(arena_printf(arena, "%s.%s", section->site, section->name));
    section->place.section =
        loader_must(arena_printf(arena, "%s %s", section_names[section->kind], section->name));
    if (strlen(section->name) > INI_NAME_MAX)
        report_error(loader->report, section->place,
                     "with the site's name before it, this name is over 64 characters");
    return true;
}

static void note_included(struct loader *loader, struct stamp stamp, const char *site)
{
    *LOADER_PUSH(loader, loader->included, loader->included_count) = (struct included){stamp, site};
}

/* Each site reads a file afresh. The main file, which a glob may match, is never read again. */
static bool already_read(const struct loader *loader, const char *path, const char *site)
{
    const struct stamp stamp = stamp_of(path);

    for (size_t i = 0; stamp.inode != 0 && i < loader->included_count; i++)
        if ((i == 0 || loader->included[i].site == site) &&
            stamp_equal(&loader->included[i].stamp, &stamp))
            return true;
    return false;
}

static const char *read_file(struct loader *loader, const char *path, const char *shown,
                             const char *site);

static void include_file(struct setting *setting, const char *path)
{
    struct loader *loader = setting->loader;
    const char *site = setting->section->name; /* NULL for [stintd] */

    if (already_read(loader, path, site))
        return;
    path = loader_strdup(loader, path);
    const char *problem = read_file(loader, path, path, site);
    if (problem != NULL)
        setting_error(setting, path, "cannot be read: %s", problem);
}

static int stop_unless_missing(const char *path, int error)
{
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

/* The folder may itself have * or [ in its name. */
static char *quoted_for_glob(struct loader *loader, const char *folder)
{
    char *quoted = loader_alloc(loader, 2 * strlen(folder) + 1);

    for (char *out = quoted; *folder != '\0'; *out++ = *folder++)
        if (strchr("*?[\\", *folder) != NULL)
            *out++ = '\\';
    return quoted;
}

static void include_glob(struct setting *setting, const char *item)
{
    struct loader *loader = setting->loader;
    const char *folder = setting->section->folder;
    glob_t found;

    memset(&found, 0, sizeof found);
    const int result = glob(loader_path(loader, quoted_for_glob(loader, folder), item), 0,
                            stop_unless_missing, &found);
    if (result == GLOB_NOMATCH)
        report_warning(loader->report, setting->place, "include: \"%s\" matches no file", item);
    else if (result != 0)
        setting_error(setting, item, "has a folder that cannot be read");
    const size_t count = result == 0 ? found.gl_pathc : 0;
    const char **paths = arena_alloc(&loader->conf->arena, count * sizeof *paths);
    for (size_t i = 0; paths != NULL && i < count; i++)
        paths[i] = arena_strdup(&loader->conf->arena, found.gl_pathv[i]);
    globfree(&found);
    for (size_t i = 0; paths != NULL && i < count && paths[i] != NULL; i++)
        include_file(setting, paths[i]);

    /* A file that is added later changes its folder. */
    char *watched = loader_path(loader, folder, item);
    *strrchr(watched, '/') = '\0';
    loader_note_file(loader, watched, stamp_of(watched));
}

void parse_include(struct setting *setting)
{
    char *rest = setting->value;

    for (const char *item; (item = setting_next_item(setting, &rest)) != NULL;) {
        if (strpbrk(item, "*?[") != NULL)
            include_glob(setting, item);
        else
            include_file(setting, loader_path(setting->loader, setting->section->folder, item));
    }
}

/* There is one [stintd], and a site's files have no [site], so this goes two levels deep at most.
 */
static const char *read_file(struct loader *loader, const char *path, const char *shown,
                             const char *site)
{
    struct ini *ini = loader_alloc(loader, sizeof *ini);
    const char *problem = ini_read(ini, &loader->conf->arena, path, shown, loader->report);
    char *folder = loader_strdup(loader, path);

    loader_note_file(loader, path, ini->stamp);
    note_included(loader, ini->stamp, site);
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < ini->count; i++) {
        const struct ini_section *source = &ini->sections[i];
        struct section section = {.site = site,
                                  .folder = folder,
                                  .place = {shown, source->line, source->title},
                                  .ini = source};
        if (!read_title(loader, &section) || (site != NULL && !join_site(loader, &section)) ||
            !is_new(loader, &section))
            continue;
        *LOADER_PUSH(loader, loader->sections, loader->section_count) = section;
        if (section.kind == SECTION_SITE)
            note_included(loader, ini->stamp, section.name);
        if (section.kind == SECTION_STINTD || section.kind == SECTION_SITE) {
            /* Only `include` is applied now, and it has no field of its own. */
            section.object = loader->conf;
            section_apply(loader, &section, true);
        }
    }
    return problem;
}

bool sections_read(struct loader *loader, const char *path)
{
    char folder[PATH_MAX] = "";
    const char *problem = NULL;

    if (*path != '/' && getcwd(folder, sizeof folder) == NULL)
        problem = strerror(errno);
    else
        problem =
            read_file(loader, loader_path(loader, folder, path), loader_strdup(loader, path), NULL);
    if (problem != NULL)
        report_error(loader->report, (struct place){path, 0, NULL}, "cannot be read: %s", problem);
    return problem == NULL;
}
