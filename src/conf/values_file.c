#include "config.h"

#include "conf/values.h"

#include <string.h>

#include "conf/items.h"
#include "conf/keyring.h"
#include "conf/loader.h"

#define NETWORKS_MAX ((size_t)2000000)

/* 192.0.2.7/2 is more likely a slip than a quarter of the internet. Returns whether it warned. */
static bool warn_about_host_bits(struct setting *setting, struct place place, const char *text,
                                 const struct network *network)
{
    const struct span written = {text, strcspn(text, "/")};
    char first[ADDR_TEXT_SIZE];
    struct addr addr;

    if (!addr_parse(written, &addr) || memcmp(&addr, &network->first, sizeof addr) == 0)
        return false;
    report_warning(setting->loader->report, place, "%s is read as the whole network %s%s", text,
                   addr_format(&network->first, ADDR_V4_BITS, ADDR_BITS, first),
                   text + written.length);
    return true;
}

static const char *add_network(struct setting *setting, struct place place, const char *text,
                               bool *warned)
{
    struct netset *set = setting->field;
    struct network network;
    const char *problem = network_parse(text, &network);

    if (problem != NULL)
        return problem;
    if (set->count == NETWORKS_MAX)
        return "is past the limit of 2000000 networks in a list";
    *warned = *warned || warn_about_host_bits(setting, place, text, &network);
    return netset_add(set, &setting->loader->conf->arena, &network) ? NULL : "finds no memory";
}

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

/* Only such text is repeated in a message: the file could be the key file, named by mistake. */
static bool looks_like_a_network(const char *text)
{
    return text_made_of(text, TEXT_DIGITS "abcdefABCDEF.:/*-[]") && strpbrk(text, ".:") != NULL;
}

/* Whether a comment is rather the next column of a spreadsheet, with an address in it. */
static bool hides_a_network(char *comment)
{
    struct network network;
    const char *item = items_next(&comment, true);
    return item != NULL && network_parse(item, &network) == NULL;
}

static void add_network_line(struct setting *setting, struct place place, char *rest, bool *warned)
{
    struct report *report = setting->loader->report;
    char *mark = rest + strcspn(rest, "#;");
    const bool hidden = *mark == ';' && mark > rest && strchr(TEXT_BLANKS, mark[-1]) == NULL &&
                        hides_a_network(mark + 1);

    *mark = '\0';
    const char *item = items_next(&rest, true);
    const char *problem = item != NULL ? add_network(setting, place, item, warned) : NULL;
    if (problem != NULL && looks_like_a_network(item))
        report_error(report, place, "\"%.60s\" %s", item, problem);
    else if (problem != NULL)
        report_error(report, place, "the entry %s", problem);
    else if (hidden || items_next(&rest, true) != NULL)
        report_error(report, place,
                     "a line holds one address or network; write a range or netmask as in "
                     "192.0.2.0/24, and start a comment with #");
}

static void add_network_file(struct setting *setting, const char *name)
{
    struct report *report = setting->loader->report;
    struct lines lines;
    const char *path = open_named_file(setting, name, &lines);
    bool warned = false;

    while (path != NULL && !report_has_enough(report) && lines_next(&lines)) {
        const struct place place = {path, lines.number, NULL};
        if (lines.problem != NULL)
            report_error(report, place, "%s", lines.problem);
        add_network_line(setting, place, lines.text, &warned);
    }
    if (path != NULL && lines.number == 1 && lines.stamp.size == 0)
        report_warning(report, (struct place){path, 0, NULL},
                       "the file is empty; if it is meant to be, put a comment in it");
    lines_close(&lines);
}

void parse_networks(struct setting *setting)
{
    struct conf *conf = setting->loader->conf;
    char *rest = setting->value;

    for (const char *item; (item = setting_next_item(setting, &rest)) != NULL;) {
        const char *problem = NULL;
        bool warned = false;
        if (setting->field == &conf->trusted_proxies && span_is(span_of(item), "unix:"))
            conf->trusts_unix = true;
        else if (*item == '@')
            add_network_file(setting, item + 1);
        else if ((problem = add_network(setting, setting->place, item, &warned)) != NULL)
            setting_error(setting, item, "%s", problem);
    }
    netset_seal(setting->field);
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

void parse_key_file(struct setting *setting)
{
    struct conf *conf = setting->loader->conf;
    const char *problem = NULL;

    parse_file(setting);
    if (conf->role == CONF_FOR_KEY_EDITOR)
        return;
    conf->keyring = keyring_open(conf->key_file, &problem);
    if (conf->keyring == NULL)
        setting_error(setting, NULL, "cannot be read: %s: %s", conf->key_file, problem);
    else
        keyring_read(conf->keyring, SIZE_MAX, setting->loader->report);
}
