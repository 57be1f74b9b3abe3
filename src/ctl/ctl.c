#include "config.h"

#include "ctl/ctl.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "conf/data_file.h"
#include "conf/environment.h"

#define LINE_SIZE 4096

void *ctl_must(void *memory)
{
    if (memory == NULL) {
        fputs("stintctl: out of memory\n", stderr);
        exit(CTL_FINDING);
    }
    return memory;
}

const char *ctl_printable(struct arena *arena, const char *text)
{
    char *copy = ctl_must(arena_alloc(arena, strlen(text) * strlen("\\xNN") + 1));

    for (char *to = copy; *text != '\0';) {
        uint32_t code = 0;
        for (size_t length = text_character(text, &code); length > 0; length--, text++) {
            if (text_is_printable(code))
                *to++ = *text;
            else
                to += snprintf(to, sizeof "\\xNN", "\\x%02x", (unsigned char)*text);
        }
    }
    return copy;
}

static void print_line(FILE *to, const char *prefix, const char *line)
{
    struct arena arena = {0};

    fprintf(to, "%s%s\n", prefix, ctl_printable(&arena, line));
    arena_free(&arena);
}

void ctl_say(struct ctl *ctl, const char *format, ...)
{
    char line[LINE_SIZE];

    FORMAT_INTO(line, format);
    if (!ctl->json)
        print_line(stdout, "", line);
}

void ctl_warn(const char *format, ...)
{
    char line[LINE_SIZE];

    FORMAT_INTO(line, format);
    fflush(stdout);
    print_line(stderr, "stintctl: ", line);
}

enum ctl_status ctl_fail(struct ctl *ctl, const char *format, ...)
{
    char line[LINE_SIZE];

    FORMAT_INTO(line, format);
    ctl_warn("%s", line);
    json_text(&ctl->out, "error", line);
    return CTL_FINDING;
}

enum ctl_status ctl_misuse(struct ctl *ctl, const char *format, ...)
{
    char line[LINE_SIZE];

    FORMAT_INTO(line, format);
    if (!ctl->misused) {
        ctl_fail(ctl, "%s", line);
        fprintf(stderr, "usage: stintctl [-c FILE] [--json] %s %s\n",
                ctl->command != NULL ? ctl->command->name : "COMMAND",
                ctl->command != NULL ? ctl->command->arguments : "...; --help lists the commands");
    }
    ctl->misused = true;
    return CTL_USAGE;
}

static void remove_args(struct ctl *ctl, size_t at, size_t count)
{
    ctl->count -= count;
    memmove(ctl->args + at, ctl->args + at + count, (ctl->count - at) * sizeof *ctl->args);
}

static bool among_options(const struct ctl *ctl, size_t at)
{
    return at < ctl->count && strcmp(ctl->args[at], "--") != 0;
}

const char *ctl_take_option(struct ctl *ctl, const char *name)
{
    for (size_t i = 0; among_options(ctl, i); i++) {
        if (!text_starts(ctl->args[i], name))
            continue;
        const char *rest = ctl->args[i] + strlen(name);
        if (*rest == '\0' && i + 1 == ctl->count) {
            ctl_misuse(ctl, "%s needs a value", name);
        } else if (*rest == '\0') {
            rest = ctl->args[i + 1];
            remove_args(ctl, i, 2);
            return rest;
        } else if (name[1] != '-' || *rest++ == '=') {
            remove_args(ctl, i, 1);
            return rest;
        }
    }
    return NULL;
}

bool ctl_take_flag(struct ctl *ctl, const char *name)
{
    for (size_t i = 0; among_options(ctl, i); i++) {
        if (strcmp(ctl->args[i], name) == 0) {
            remove_args(ctl, i, 1);
            return true;
        }
    }
    return false;
}

void ctl_take_number(struct ctl *ctl, const char *name, int64_t most, int64_t *number)
{
    const char *text = ctl_take_option(ctl, name);

    if (text != NULL && (!units_number(span_of(text), number) || *number < 1 || *number > most))
        ctl_misuse(ctl, "%s needs a number from 1 to %" PRId64, name, most);
}

bool ctl_expect(struct ctl *ctl, size_t least, size_t most)
{
    size_t at = 0;

    for (; among_options(ctl, at); at++)
        if (ctl->args[at][0] == '-' && ctl->args[at][1] != '\0')
            ctl_misuse(ctl, "unknown option %s", ctl->args[at]);
    if (at < ctl->count)
        remove_args(ctl, at, 1);
    if (ctl->count < least || ctl->count > most)
        ctl_misuse(ctl, "too %s arguments", ctl->count < least ? "few" : "many");
    return !ctl->misused;
}

bool ctl_load(struct ctl *ctl)
{
    return ctl_load_for(ctl, CONF_FOR_CTL);
}

/* A bad line must not keep an administrator from banning somebody. */
static void warn_about_data_files(const struct conf *conf)
{
    for (size_t i = 0; i < conf->data_file_count; i++) {
        const struct report *report = &conf->data_files[i]->report;
        for (size_t at = 0; at < report->count; at++) {
            if (!report->findings[at].is_error)
                continue;
            ctl_warn("%s", report->findings[at].text);
            ctl_warn("lines with mistakes are left out here, and gateways keep the last good "
                     "version of that file; see: stintctl check");
            break;
        }
    }
}

bool ctl_load_for(struct ctl *ctl, enum conf_role role)
{
    struct report *report = ctl_must(calloc(1, sizeof *report));

    ctl_load_into(ctl, role, report);
    if (ctl->conf == NULL) {
        report_print(report);
        json_open(&ctl->out, "mistakes", '[');
        for (size_t i = 0; i < report->count; i++)
            if (report->findings[i].is_error)
                json_text(&ctl->out, NULL, report->findings[i].text);
        json_close(&ctl->out, ']');
        ctl_fail(ctl, "%s cannot be used", ctl->path);
    } else {
        warn_about_data_files(ctl->conf);
    }
    report_free(report);
    free(report);
    return ctl->conf != NULL;
}

void ctl_load_into(struct ctl *ctl, enum conf_role role, struct report *report)
{
    environment_read_beside(ctl->path);
    ctl->conf = conf_load(ctl->path, role, report);
}

const char *ctl_lacks(const struct ctl *ctl, const char *setting)
{
    for (size_t i = 0; i < ctl->conf->lacking.count; i++)
        if (strcmp(ctl->conf->lacking.items[i].name, setting) == 0)
            return ctl->conf->lacking.items[i].value;
    return NULL;
}

const struct limit *ctl_find_limit(struct ctl *ctl, const char *name)
{
    struct nearest nearest = {.typed = name};

    for (size_t i = 0; i < ctl->conf->limit_count; i++) {
        if (span_is(span_of(name), ctl->conf->limits[i].name))
            return &ctl->conf->limits[i];
        nearest_offer(&nearest, ctl->conf->limits[i].name);
    }
    if (nearest.best != NULL)
        ctl_misuse(ctl, "there is no [limit %s]; did you mean \"%s\"?", name, nearest.best);
    else
        ctl_misuse(ctl, "there is no [limit %s]", name);
    return NULL;
}
