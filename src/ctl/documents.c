#include "config.h"

#include "ctl/documents.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WORDS_MAX 32

/* What the .htaccess files down to a folder have said. */
struct rules {
    bool no_exec_cgi, no_cgi_handler, no_php;
    bool own_php;                /* this folder's own file; not inherited */
    bool in_files, only_for_php; /* of the section that is being read */
};

struct directive {
    const char *words[WORDS_MAX];
    size_t count;
};

static void add(struct ctl *ctl, struct strings *list, const char *path)
{
    list->items = ctl_must(arena_grow(&ctl->arena, list->items, list->count, sizeof *list->items));
    list->items[list->count++] = ctl_must(arena_strdup(&ctl->arena, path));
}

/* Apache takes an extension with or without its dot. */
static bool has_word(const struct directive *directive, const char *word)
{
    for (size_t i = 1; i < directive->count; i++)
        if (strcmp(directive->words[i] + (*directive->words[i] == '.'), word) == 0)
            return true;
    return false;
}

static void apply_options(struct rules *rules, const struct directive *line)
{
    const bool replaces_all = strchr("+-", *line->words[1]) == NULL;

    if (has_word(line, "+execcgi") || has_word(line, "execcgi") || has_word(line, "all"))
        rules->no_exec_cgi &= rules->in_files;
    else
        rules->no_exec_cgi |= replaces_all;
    rules->no_exec_cgi |= has_word(line, "-execcgi");
}

/* `handler` is "" if it is removed. */
static void apply_handler(struct rules *rules, const char *handler, bool to_cgi, bool to_php)
{
    const bool is_static = *handler == '\0' || strcmp(handler, "none") == 0 ||
                           strcmp(handler, "default-handler") == 0 || text_starts(handler, "text/");

    if (to_cgi && !rules->only_for_php)
        rules->no_cgi_handler =
            strcmp(handler, "cgi-script") != 0 || (rules->in_files && rules->no_cgi_handler);
    if (to_php && !rules->in_files)
        rules->no_php = is_static;
    rules->own_php |=
        to_php && (rules->in_files || !is_static) && strcmp(handler, "cgi-script") != 0;
}

static void apply(struct rules *rules, const struct directive *line)
{
    const char *name = line->words[0];
    const char *first = line->count > 1 ? line->words[1] : "";
    const bool cgi = has_word(line, "cgi") || has_word(line, "pl") || has_word(line, "py");

    if (text_starts(name, "<files") || text_starts(name, "</files")) {
        const char *pattern = line->words[line->count - 1];
        rules->in_files = name[1] != '/';
        rules->only_for_php = strstr(pattern, "ph") != NULL && strstr(pattern, "cgi") == NULL;
    } else if (strcmp(name, "options") == 0 && line->count > 1) {
        apply_options(rules, line);
    } else if (strcmp(name, "sethandler") == 0) {
        apply_handler(rules, first, true, true);
    } else if (strcmp(name, "addhandler") == 0 || strcmp(name, "addtype") == 0) {
        apply_handler(rules, first, cgi, has_word(line, "php"));
    } else if (strcmp(name, "removehandler") == 0 || strcmp(name, "removetype") == 0) {
        apply_handler(rules, "", cgi, has_word(line, "php"));
    } else if (text_starts(name, "php_") && strcmp(first, "engine") == 0) {
        rules->no_php = !has_word(line, "on") && !has_word(line, "1");
    }
}

static void note_unreadable(struct ctl *ctl, struct documents *found, const char *path)
{
    if (found->unreadable == NULL)
        found->unreadable = ctl_must(arena_strdup(&ctl->arena, path));
}

static struct rules read_rules(struct ctl *ctl, struct documents *found, const char *folder,
                               struct rules above)
{
    struct rules rules = {
        above.no_exec_cgi, above.no_cgi_handler, above.no_php, false, false, false};
    char path[PATH_MAX];
    struct lines lines;

    snprintf(path, sizeof path, "%s/.htaccess", folder);
    if (lines_open(&lines, path) != NULL) {
        if (stamp_of(path).inode != 0) {
            note_unreadable(ctl, found, path);
            rules.no_exec_cgi = true;
        }
        return rules;
    }
    while (lines_next(&lines)) {
        struct directive line = {.count = 0};
        char *rest = NULL;
        for (char *text = text_lower(lines.text); line.count < WORDS_MAX; text = NULL) {
            if ((line.words[line.count] = strtok_r(text, " \t\"'", &rest)) == NULL)
                break;
            line.count++;
        }
        if (line.count > 0)
            apply(&rules, &line);
    }
    lines_close(&lines);
    if (rules.no_php && !above.no_php)
        add(ctl, &found->no_php, folder);
    else if (rules.own_php && !rules.no_php)
        add(ctl, &found->own_php, folder);
    return rules;
}

static void search(struct ctl *ctl, struct documents *found, const char *folder, struct rules above)
{
    const struct rules rules = read_rules(ctl, found, folder, above);
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, alphasort);
    char path[PATH_MAX];
    struct stat status;

    if (count < 0 && errno != ENOENT)
        note_unreadable(ctl, found, folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const bool exists = *name != '.' &&
                            snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
                            lstat(path, &status) == 0;
        free(entries[i]);
        if (exists && S_ISDIR(status.st_mode))
            search(ctl, found, path, rules);
        else if (exists && !rules.no_exec_cgi && !rules.no_cgi_handler &&
                 stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                 (status.st_mode & 0111) != 0)
            add(ctl, &found->programs, path);
    }
    free(entries);
}

struct documents documents_survey(struct ctl *ctl, const char *root, const char *folder)
{
    struct documents found = {.unreadable = NULL};
    struct rules rules = {.no_php = false};

    for (const char *end = folder + strlen(root); *end != '\0'; end += 1 + strcspn(end + 1, "/"))
        rules = read_rules(
            ctl, &found, ctl_must(arena_copy(&ctl->arena, folder, (size_t)(end - folder))), rules);
    search(ctl, &found, folder, rules);
    return found;
}
