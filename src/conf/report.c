#include "config.h"

#include "conf/report.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static size_t position_for(const struct report *report, struct place place)
{
    size_t after = report->count;

    for (size_t i = 0; i < report->count; i++) {
        if (strcmp(report->findings[i].file, place.file) != 0)
            continue;
        if (report->findings[i].line > place.line)
            return i;
        after = i + 1;
    }
    return after;
}

/* Warnings leave half of the room to mistakes. */
static bool has_room(const struct report *report, bool is_error)
{
    return report->count < (is_error ? REPORT_MAX : REPORT_MAX / 2);
}

/* Its texts are in the report's arena, or NULL if there was no memory for them. */
static void insert(struct report *report, struct finding finding)
{
    if (finding.file == NULL || finding.text == NULL) {
        report->omitted++;
        return;
    }
    for (size_t i = 0; i < report->count; i++)
        if (strcmp(report->findings[i].text, finding.text) == 0)
            return;

    const size_t at = position_for(report, (struct place){finding.file, finding.line, NULL});
    memmove(&report->findings[at + 1], &report->findings[at],
            (report->count++ - at) * sizeof *report->findings);
    report->findings[at] = finding;
}

static void add(struct report *report, struct place place, bool is_error, const char *format,
                va_list args) PRINTF_LIKE(4, 0);

static void add(struct report *report, struct place place, bool is_error, const char *format,
                va_list args)
{
    char what[600];
    char line[16] = "";
    char section[128] = "";

    report->errors += is_error;
    if (!has_room(report, is_error)) {
        report->omitted++;
        return;
    }
    vsnprintf(what, sizeof what, format, args);
    if (place.line > 0)
        snprintf(line, sizeof line, ":%d", place.line);
    if (place.section != NULL)
        snprintf(section, sizeof section, "[%.100s] ", place.section);
    const char *file = arena_strdup(&report->arena, place.file);
    char *text = arena_printf(&report->arena, "%s%s: %s%s%s", place.file, line, section,
                              is_error ? "" : "warning: ", what);
    for (char *at = text; at != NULL && *at != '\0'; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    insert(report, (struct finding){file, text, place.line, is_error});
}

void report_append(struct report *report, const struct report *from)
{
    report->errors += from->errors;
    report->omitted += from->omitted;
    for (const struct finding *at = from->findings; at < from->findings + from->count; at++) {
        if (has_room(report, at->is_error))
            insert(report, (struct finding){arena_strdup(&report->arena, at->file),
                                            arena_strdup(&report->arena, at->text), at->line,
                                            at->is_error});
        else
            report->omitted++;
    }
}

void report_error(struct report *report, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(report, place, true, format, args);
    va_end(args);
}

void report_warning(struct report *report, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(report, place, false, format, args);
    va_end(args);
}

bool report_has_enough(const struct report *report)
{
    return report->errors > REPORT_MAX;
}

void report_print(const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        fprintf(stderr, "%s\n", report->findings[i].text);
    if (report->omitted > 0)
        fprintf(stderr, "and at least %zu more\n", report->omitted);
}

void report_log(const struct report *report, bool with_warnings)
{
    for (size_t i = 0; i < report->count; i++) {
        if (report->findings[i].is_error)
            log_error("event=config_error %s", report->findings[i].text);
        else if (with_warnings)
            log_info("event=config_warning %s", report->findings[i].text);
    }
    if (report->omitted > 0)
        log_error("event=config_error and at least %zu more", report->omitted);
}

void report_free(struct report *report)
{
    arena_free(&report->arena);
    report->count = report->errors = report->omitted = 0;
}
