#include "config.h"

#include "conf/loader.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "conf/items.h"

static jmp_buf out_of_memory;

void loader_run(struct loader *loader, void (*load)(struct loader *, const char *),
                const char *path)
{
    if (setjmp(out_of_memory) == 0)
        load(loader, path);
    else
        loader->conf->arena.failed = true;
}

void *loader_must(void *memory)
{
    if (memory == NULL)
        longjmp(out_of_memory, 1);
    return memory;
}

void *loader_alloc(struct loader *loader, size_t size)
{
    return loader_must(arena_alloc(&loader->conf->arena, size));
}

char *loader_strdup(struct loader *loader, const char *text)
{
    return loader_must(arena_strdup(&loader->conf->arena, text));
}

char *loader_path(struct loader *loader, const char *folder, const char *path)
{
    if (*path == '/')
        return loader_strdup(loader, path);
    while (text_starts(path, "./"))
        path += 2;
    return loader_must(arena_printf(&loader->conf->arena, "%s/%s", folder, path));
}

void loader_note_file(struct loader *loader, const char *path, struct stamp stamp)
{
    struct conf *conf = loader->conf;
    *LOADER_PUSH(loader, conf->files, conf->file_count) = (struct conf_file){path, stamp};
}

const struct section *loader_section(const struct loader *loader, enum section_kind kind)
{
    for (size_t i = 0; i < loader->section_count; i++)
        if (loader->sections[i].kind == kind)
            return &loader->sections[i];
    return NULL;
}

const struct ini_entry *section_entry(const struct section *section, const char *key)
{
    for (size_t i = 0; section != NULL && i < section->ini->count; i++)
        if (strcmp(section->ini->entries[i].key, key) == 0)
            return &section->ini->entries[i];
    return NULL;
}

bool section_has_conditions(const struct section *section)
{
    for (const struct option *option = options; option < options + option_count; option++)
        if (option->section == SECTION_MATCH && section_entry(section, option->name) != NULL)
            return true;
    return false;
}

struct conditions *section_conditions(const struct section *section)
{
    /* Every named section starts as a [match] does. */
    return (struct conditions *)((char *)section->object + offsetof(struct match, conditions));
}

struct place section_place(const struct section *section, const char *key)
{
    const struct ini_entry *entry = section_entry(section, key);
    struct place place = section->place;

    if (entry != NULL)
        place.line = entry->line;
    return place;
}

void check_unused(struct loader *loader, const struct section *section, const char *key,
                  const char *because)
{
    if (section_entry(section, key) != NULL)
        report_error(loader->report, section_place(section, key), "%s does nothing %s", key,
                     because);
}

const char *loader_hint(struct loader *loader, const struct nearest *nearest)
{
    if (nearest->best == NULL)
        return "";
    return loader_must(arena_printf(&loader->conf->arena, "; did you mean \"%s\"?", nearest->best));
}

void setting_error(struct setting *setting, const char *item, const char *format, ...)
{
    struct report *report = setting->loader->report;
    char problem[400];
    va_list args;

    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    setting->section->faulty = true;

    /* What came from the environment may be a secret, and so may user:password@host. */
    if (item == NULL || setting->from_environment)
        item = setting->written;
    const char *colon = strchr(item, ':');
    if ((setting->option->flags & OPTION_SECRET) || (colon != NULL && strchr(colon, '@') != NULL))
        report_error(report, setting->place, "%s: the value %s", setting->key, problem);
    else
        report_error(report, setting->place, "%s: \"%.120s\" %s", setting->key, item, problem);
}

/* Under plain CGI the environment is the request, so these would let a client write the rules. */
static bool set_by_clients(const char *name)
{
    static const char *const prefixes[] = {
        "HTTP_",   "QUERY_STRING", "REQUEST_",        "CONTENT_",    "REMOTE_",    "PATH_INFO",
        "SCRIPT_", "SERVER_NAME",  "PATH_TRANSLATED", "SERVER_PORT", "REDIRECT_UR"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts(name, prefixes[i]))
            return true;
    return text_starts(name, "REDIRECT_") && set_by_clients(name + strlen("REDIRECT_"));
}

static const char *read_environment(struct setting *setting, const char *name)
{
    struct loader *loader = setting->loader;
    struct strings *hidden = &loader->conf->hidden;

    if (set_by_clients(name)) {
        setting_error(setting, NULL, "uses ${%s}, which a client can set", name);
        return NULL;
    }
    /* Under Apache's Action, SetEnv arrives only with this prefix. */
    const char *value = getenv(name);
    if (value == NULL)
        value = getenv(loader_must(arena_printf(&loader->conf->arena, "REDIRECT_%s", name)));
    if (value == NULL && (setting->option->flags & OPTION_SECRET) &&
        (loader->conf->role == CONF_FOR_CTL || loader->conf->role == CONF_FOR_KEY_EDITOR)) {
        struct terms *lacking = &loader->conf->lacking;
        *LOADER_PUSH(loader, lacking->items, lacking->count) =
            (struct term){.name = setting->option->name, .value = name};
        value = "(a-secret-that-is-not-known)";
    }
    if (value == NULL || *value == '\0') {
        setting_error(setting, NULL, "uses ${%s}, which is %s in the environment", name,
                      value == NULL ? "not set" : "empty");
        return NULL;
    }
    *LOADER_PUSH(loader, hidden->items, hidden->count) = name;
    setting->from_environment = true;
    return value;
}

char *setting_expand(struct setting *setting, const char *text)
{
    struct arena *arena = &setting->loader->conf->arena;
    const char *done = "";

    for (const char *mark = strstr(text, "${"); mark != NULL; mark = strstr(text, "${")) {
        const size_t length = strspn(mark + 2, TEXT_LETTERS TEXT_DIGITS "_");
        if (length == 0 || mark[2 + length] != '}') {
            setting_error(setting, NULL, "has a ${ that is not followed by a NAME and }");
            return NULL;
        }
        const char *value =
            read_environment(setting, loader_must(arena_copy(arena, mark + 2, length)));
        if (value == NULL)
            return NULL;
        done = loader_must(arena_printf(arena, "%s%.*s%s", done, (int)(mark - text), text, value));
        text = mark + length + 3;
    }
    return loader_must(arena_printf(arena, "%s%s", done, text));
}

char *setting_next_item(struct setting *setting, char **rest)
{
    const unsigned flags = setting->option->flags;
    char *item = items_next(rest, !(flags & OPTION_FREE_TEXT));

    if (item != NULL && (flags & OPTION_URL_TEXT))
        text_percent_decode(item, "");
    else if (item != NULL)
        items_unescape(item);
    return item;
}
