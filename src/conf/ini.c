#include "config.h"

#include "conf/ini.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"

#ifdef HAVE_INIPARSER_INIPARSER_H
#include <iniparser/iniparser.h>
#else
#include <iniparser.h>
#endif

#include "base/scratch.h"
#include "base/text.h"

#define LONGEST_LINE 1022 /* iniparser's limit, with the CR of a CRLF */
#define MOST_LINES 20000  /* its dictionary is searched linearly */

struct pass {
    struct ini *ini;
    struct arena *arena;
    struct report *report;
    struct place place;
    struct ini_section *section; /* NULL before the first, and under one that was reported */
    bool in_section;
    struct buffer clean; /* the lines that iniparser may see */
    bool altered;        /* those differ in meaning from the file */
};

static void reject(struct pass *pass, const char *why)
{
    report_error(pass->report, pass->place, "%s", why);
    pass->altered = true;
}

static bool repeats_a_section(struct pass *pass, const char *title)
{
    for (size_t i = 0; i < pass->ini->count; i++) {
        if (strcmp(pass->ini->sections[i].title, title) == 0) {
            report_error(pass->report, pass->place, "repeated section; the first is on line %d",
                         pass->ini->sections[i].line);
            pass->altered = true;
            return true;
        }
    }
    return false;
}

static void read_header(struct pass *pass, char *text)
{
    struct ini *ini = pass->ini;
    char *end = strchr(text, ']');

    pass->in_section = true;
    pass->section = NULL;
    pass->place.section = NULL;
    if (end == NULL) {
        reject(pass, "the section header lacks its closing ]");
        return;
    }
    *end = '\0';
    const char *after = text_trim(end + 1);
    const char *title = arena_strdup(pass->arena, text_lower(text_trim(text + 1)));
    if (title == NULL || *title == '\0') {
        reject(pass, "the section header is empty");
        return;
    }
    pass->place.section = title;
    pass->altered |= *after != '\0';
    if (!text_made_of(title, INI_NAME_CHARS TEXT_BLANKS)) {
        reject(pass, "a section header may hold only letters, digits, spaces and _ - . as in "
                     "[limit api]");
    } else if (*after != '\0' && strchr("#;", *after) == NULL) {
        reject(pass, "text follows the section header; put each setting on a line of its own");
    } else if (!repeats_a_section(pass, title)) {
        struct ini_section *sections =
            arena_grow(pass->arena, ini->sections, ini->count, sizeof *sections);
        if (sections == NULL)
            return;
        ini->sections = sections;
        pass->section = &sections[ini->count++];
        *pass->section = (struct ini_section){title, pass->place.line, NULL, 0};
        buffer_printf(&pass->clean, "[%s]\n", title);
    }
}

/* Returns NULL if iniparser will read this value as a person would. */
static const char *judge_value(const char *value, struct ini_entry *entry)
{
    if (*value != '"' && *value != '\'') {
        const char *mark = strpbrk(value, "#;");
        if (*value == '\0' || mark == value)
            return "has no value (one that starts with # or ; needs quotes)";
        if (mark != NULL && !isspace((unsigned char)mark[-1])) {
            entry->glued = *mark;
            entry->crowded = isgraph((unsigned char)mark[1]);
        }
        return value[strlen(value) - 1] == '\\' ? "ends in a backslash; use ${NAME} for it" : NULL;
    }
    const char *end = strchr(value + 1, *value);
    if (end == NULL)
        return "has a quote that is never closed";
    if (memchr(value, '\\', (size_t)(end - value)) != NULL)
        return "has a backslash inside quotes, which versions of iniparser read differently; "
               "leave out the quotes, or use ${NAME}";
    const char *after = end + 1 + strspn(end + 1, TEXT_BLANKS);
    if (*after != '\0' && strchr("#;", *after) == NULL)
        return "has text after its closing quote; quote the whole value or none of it";
    return end == value + 1 ? "has no value" : NULL;
}

static void add_entry(struct pass *pass, const char *key, const char *value)
{
    struct ini_section *section = pass->section;
    struct ini_entry entry = {arena_strdup(pass->arena, key), "", pass->place.line, 0, false};

    for (size_t i = 0; i < section->count; i++) {
        if (strcmp(section->entries[i].key, key) == 0) {
            report_error(pass->report, pass->place,
                         "repeated setting \"%s\"; the first is on line %d (a list goes on one "
                         "line, separated by spaces)",
                         key, section->entries[i].line);
            pass->altered = true;
            return;
        }
    }
    const char *problem = judge_value(value, &entry);
    if (problem != NULL) {
        report_error(pass->report, pass->place, "%s %s", key, problem);
        pass->altered = true;
        entry.value = NULL;
    } else {
        buffer_printf(&pass->clean, "%s=%s\n", key, value);
    }
    struct ini_entry *entries =
        arena_grow(pass->arena, section->entries, section->count, sizeof *entries);
    if (entries != NULL && entry.key != NULL) {
        entries[section->count++] = entry;
        section->entries = entries;
    }
}

static void read_setting(struct pass *pass, char *text)
{
    char *equals = strchr(text, '=');

    if (equals == NULL) {
        reject(pass, "the line has no \"=\"; write name = value, [section] or ; comment");
        return;
    }
    *equals = '\0';
    const char *key = text_lower(text_trim(text));
    if (!text_made_of(key, INI_NAME_CHARS))
        reject(pass, "the name before \"=\" must be one word of letters, digits and _ - .");
    else if (!pass->in_section)
        reject(pass, "a setting comes before any section; put [stintd] or another above it");
    else if (pass->section != NULL)
        add_entry(pass, key, text_trim(equals + 1));
}

/* Whether the text ends in a backslash that is part of a comment. */
static bool continues_a_comment(const char *text)
{
    const char *value = strchr(text, '=');
    const char *mark = strpbrk(text, "#;");

    if (value != NULL && mark > value) {
        value += 1 + strspn(value + 1, TEXT_BLANKS);
        if (*value == '"' || *value == '\'') {
            const char *end = strchr(value + 1, *value);
            return end != NULL && strpbrk(end, "#;") != NULL;
        }
    }
    return mark != NULL;
}

/* Joins a line with those that its final backslashes continue. Returns NULL or what is wrong. */
static const char *join_lines(struct pass *pass, struct lines *lines, char joined[LONGEST_LINE + 1])
{
    const char *problem = NULL;
    size_t length = 0;

    joined[0] = '\0';
    for (;;) {
        size_t more = strlen(lines->text);
        pass->altered |= more >= LONGEST_LINE;
        while (more > 0 && isspace((unsigned char)lines->text[more - 1]))
            more--;
        const bool continued = more > 0 && lines->text[more - 1] == '\\';
        if (lines->problem != NULL)
            return lines->problem;
        if (length + more > LONGEST_LINE)
            problem = "the line is too long (over 1022 characters); addresses can go in an @FILE, "
                      "other lists in several [match] sections";
        if (problem == NULL) {
            memcpy(joined + length, lines->text, more - continued);
            length += more - continued;
            joined[length] = '\0';
        }
        if (!continued)
            return problem;
        pass->altered = true;
        if (continues_a_comment(joined))
            return "the comment ends in a backslash, which would swallow the next line";
        if (!lines_next(lines))
            return "the last line ends in a backslash, so something is missing";
        if (length > 0 && !isspace((unsigned char)joined[length - 1]) &&
            !isspace((unsigned char)lines->text[0]))
            problem = "the line ends in a backslash, which would join the next one to its value; "
                      "put a space before it, or use ${NAME} for a value that ends so";
    }
}

static void read_lines(struct pass *pass, struct lines *lines)
{
    char joined[LONGEST_LINE + 1];

    while (lines_next(lines)) {
        pass->place.line = lines->number;
        if (lines->number > MOST_LINES) {
            reject(pass, "the file is too long (over 20000 lines)");
            return;
        }
        const char *problem = join_lines(pass, lines, joined);
        char *text = text_trim(joined);
        if (problem != NULL)
            reject(pass, problem);
        else if (*text == '[')
            read_header(pass, text);
        else if (*text != '\0' && strchr("#;", *text) == NULL)
            read_setting(pass, text);
    }
}

/* iniparser 4.1 reads only named files. */
static dictionary *load_clean_copy(struct pass *pass)
{
    char path[SCRATCH_PATH_SIZE];
    dictionary *values = NULL;
    const int fd = scratch_create(path);

    while (fd >= 0 && buffer_length(&pass->clean) > 0 && buffer_write(&pass->clean, fd) > 0)
        continue;
    if (fd >= 0 && buffer_length(&pass->clean) == 0)
        values = iniparser_load(path);
    else
        report_error(pass->report, pass->place, "cannot write a working copy in %s: %s",
                     scratch_folder(), strerror(errno));
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    return values;
}

static int keep_quiet(const char *format, ...)
{
    (void)format;
    return 0;
}

static void fetch_values(struct pass *pass, const char *path)
{
    iniparser_set_error_callback(keep_quiet);
    dictionary *values = pass->altered ? load_clean_copy(pass) : iniparser_load(path);
    bool complete = true;

    for (size_t s = 0; s < pass->ini->count; s++) {
        const struct ini_section *section = &pass->ini->sections[s];
        for (size_t e = 0; e < section->count; e++) {
            struct ini_entry *entry = &section->entries[e];
            char name[2 * LONGEST_LINE + 2];
            if (entry->value == NULL)
                continue;
            snprintf(name, sizeof name, "%s:%s", section->title, entry->key);
            const char *value = iniparser_getstring(values, name, NULL);
            entry->value = value != NULL ? arena_strdup(pass->arena, value) : NULL;
            complete &= entry->value != NULL;
        }
    }
    if (!complete && pass->report->errors == 0)
        reject(pass, "the file changed while it was being read");
    if (values != NULL)
        iniparser_freedict(values);
}

const char *ini_read(struct ini *ini, struct arena *arena, const char *path, const char *shown,
                     struct report *report)
{
    struct pass pass = {.ini = ini, .arena = arena, .report = report, .place = {shown, 0, NULL}};
    struct lines lines;

    memset(ini, 0, sizeof *ini);
    const char *problem = lines_open(&lines, path);
    if (problem != NULL)
        return problem;
    ini->stamp = lines.stamp;

    read_lines(&pass, &lines);
    pass.altered |= lines.unusual;
    pass.place = (struct place){shown, 0, NULL};
    fetch_values(&pass, path);
    buffer_clear(&pass.clean);
    lines_close(&lines);
    return NULL;
}
