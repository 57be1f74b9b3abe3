#include "config.h"

#include "conf/values.h"

#include <string.h>

#include "conf/data_file.h"
#include "conf/loader.h"
#include "conf/networks.h"

static const char *open_named_file(struct setting *setting, const char *name, struct lines *lines)
{
    const char *path = loader_path(setting->loader, setting->section->folder, name);

    loader_note_file(setting->loader, path, stamp_of(path));
    const char *problem = lines_open(lines, path);
    if (problem == NULL)
        return path;
    setting_error(setting, name, "cannot be read: %s: %s", path, problem);
    return NULL;
}

static struct data_file *find_data_file(const struct conf *conf, enum data_kind kind,
                                        const char *path)
{
    for (size_t i = 0; conf != NULL && i < conf->data_file_count; i++)
        if (conf->data_files[i]->kind == kind && strcmp(conf->data_files[i]->path, path) == 0)
            return conf->data_files[i];
    return NULL;
}

/* Reads it now, or leaves that to a worker once this load has read enough. */
static void refresh(struct loader *loader, struct data_file *file)
{
    const struct stamp now = stamp_of(file->path);

    if (data_file_is_current(file, &now))
        return;
    if (loader->how != CONF_READ_ALL && loader->data_bytes_read + now.size > DATA_FILE_SMALL) {
        file->awaited = AWAIT_NEXT_READING;
    } else {
        loader->data_bytes_read += now.size;
        data_file_read(file);
    }
}

/* The file, shared with the previous configuration if that has it. */
static struct data_file *add_data_file(struct loader *loader, enum data_kind kind, const char *path)
{
    struct conf *conf = loader->conf;
    struct data_file *known = find_data_file(loader->previous, kind, path);

    conf->data_files = loader_must(arena_grow(&conf->arena, conf->data_files, conf->data_file_count,
                                              sizeof(struct data_file *)));
    struct data_file *file =
        known != NULL ? data_file_hold(known) : loader_must(data_file_new(kind, path));
    conf->data_files[conf->data_file_count++] = file;
    file->lenient = conf->role == CONF_FOR_CTL || conf->role == CONF_FOR_KEY_EDITOR;
    if (known == NULL || loader->how != CONF_FINISH_DRAFT)
        refresh(loader, file);
    if (file->awaited == AWAIT_NOTHING && !file->lenient)
        report_append(loader->report, &file->report);
    return file;
}

struct data_file *setting_data_file(struct setting *setting, enum data_kind kind, const char *name)
{
    struct loader *loader = setting->loader;
    const char *path = loader_path(loader, setting->section->folder, name);
    struct data_file *file = find_data_file(loader->conf, kind, path);

    if (file == NULL)
        file = add_data_file(loader, kind, path);
    if (file->awaited == AWAIT_NOTHING && *file->problem != '\0')
        setting_error(setting, name, "cannot be read: %s: %s", path, file->problem);
    return file;
}

void parse_networks(struct setting *setting)
{
    struct loader *loader = setting->loader;
    struct network_list list = {
        setting->field, &loader->conf->arena, loader->report, setting->place, false, false};
    char *rest = setting->value;

    for (const char *item; (item = setting_next_item(setting, &rest)) != NULL;) {
        const char *problem = NULL;
        list.warned = false;
        if (list.set == &loader->conf->trusted_proxies && span_is(span_of(item), "unix:"))
            loader->conf->trusts_unix = true;
        else if (*item == '@')
            netset_include(list.set, list.arena,
                           &setting_data_file(setting, DATA_NETWORKS, item + 1)->networks);
        else if ((problem = networks_add(&list, item)) != NULL)
            setting_error(setting, item, "%s", problem);
    }
    netset_seal(list.set);
}

void parse_page(struct setting *setting)
{
    struct loader *loader = setting->loader;
    struct lines lines;
    const char *path = open_named_file(setting, setting->value, &lines);

    if (path == NULL)
        return;
    if (lines.stamp.size < 1 || lines.stamp.size > (int64_t)PAGE_MAX_SIZE) {
        setting_error(setting, NULL, "is empty, or larger than 256 KiB");
    } else {
        char *html = arena_alloc(&loader->conf->arena, (size_t)lines.stamp.size + 1);
        if (html != NULL && fread(html, 1, (size_t)lines.stamp.size, lines.file) != strlen(html))
            setting_error(setting, NULL, "has a NUL byte; save it as UTF-8, not UTF-16");
        if (html != NULL)
            page_parse(setting->field, &loader->conf->arena, html, path, loader->report);
    }
    lines_close(&lines);
}
