/* stats.c: the daemon's counters. They come as the JSON that gateway/stats_report.c writes: plain
 * members, objects of those, and lists of such objects. People get a line for each of the first
 * two, and a table for each list, so a new counter needs no change here. */
#include "config.h"

#include "ctl/stats.h"

#include <string.h>

#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/daemon.h"
#include "ctl/text_table.h"

struct reader {
    struct ctl *ctl;
    const char *at;
    bool bad;
};

static bool take(struct reader *reader, char mark)
{
    const bool there = !reader->bad && *reader->at == mark;

    reader->at += there;
    return there;
}

static void expect(struct reader *reader, char mark)
{
    reader->bad = !take(reader, mark);
}

/* A text, whose names need no escapes, or a number or null as it is written. */
static const char *take_plain(struct reader *reader)
{
    const bool quoted = take(reader, '"');
    const size_t length =
        quoted ? strcspn(reader->at, "\"") : strspn(reader->at, TEXT_DIGITS "nul");
    const char *text = ctl_must(arena_copy(&reader->ctl->arena, reader->at, length));

    reader->at += length;
    if (quoted)
        expect(reader, '"');
    reader->bad |= !quoted && length == 0;
    return quoted || strcmp(text, "null") != 0 ? text : "-";
}

/* That, or a list of them. */
static const char *take_value(struct reader *reader)
{
    const char *items = NULL;

    if (!take(reader, '['))
        return take_plain(reader);
    while (!take(reader, ']') && !reader->bad) {
        take(reader, ',');
        items = ctl_must(arena_printf(&reader->ctl->arena, "%s%s%s", items ? items : "",
                                      items ? " " : "", take_plain(reader)));
    }
    return items != NULL ? items : "-";
}

/* The name of the next member of the object that is open, or NULL at its end. */
static const char *next_member(struct reader *reader)
{
    if (take(reader, '}') || reader->bad)
        return NULL;
    take(reader, ',');
    const char *name = take_plain(reader);
    expect(reader, ':');
    return name;
}

static void print_object(struct reader *reader, const char *name)
{
    const char *line = "";

    for (const char *member; (member = next_member(reader)) != NULL;)
        line = ctl_must(arena_printf(&reader->ctl->arena, "%s%s%s %s", line, *line ? ", " : "",
                                     member, take_value(reader)));
    ctl_say(reader->ctl, "%-12s %s", name, line);
}

static void print_list(struct reader *reader, const char *name)
{
    const char *columns[TEXT_TABLE_COLUMNS_MAX + 1] = {NULL};
    struct text_table table = {.ctl = reader->ctl, .columns = columns};
    size_t width = 0;
    int64_t number = 0;

    while (!take(reader, ']') && !reader->bad) {
        size_t column = 0;
        take(reader, ',');
        expect(reader, '{');
        for (const char *member;
             column < TEXT_TABLE_COLUMNS_MAX && (member = next_member(reader));) {
            const char *value = take_value(reader);
            columns[column] = column > 0 ? member : name;
            if (column++ > 0 && units_number(span_of(value), &number))
                text_table_number(&table, number);
            else
                text_table_text(&table, value);
        }
        reader->bad |= column == 0 || (width != 0 && column != width);
        width = column;
    }
    if (reader->bad || width == 0 || reader->ctl->json)
        return;
    ctl_say(reader->ctl, "%s", "");
    text_table_print(&table, name, NULL);
}

static bool print(struct ctl *ctl, const char *json)
{
    struct reader reader = {ctl, json, false};

    expect(&reader, '{');
    for (const char *name; (name = next_member(&reader)) != NULL;) {
        if (take(&reader, '{'))
            print_object(&reader, name);
        else if (take(&reader, '['))
            print_list(&reader, name);
        else
            ctl_say(ctl, "%-12s %s", name, take_plain(&reader));
    }
    if (reader.bad || *reader.at != '\0' || strcmp(json, ctl_printable(&ctl->arena, json)) != 0)
        return false;
    return buffer_add(ctl->out.to, json + 1, strlen(json) - 2);
}

enum ctl_status stats_show(struct ctl *ctl, const char *command)
{
    struct daemon daemon;
    const enum ctl_status status = daemon_command(&daemon, ctl, command);

    if (status != CTL_FINE)
        return status;
    const bool well = daemon.lines.count == 1 && print(ctl, daemon.lines.items[0]);
    daemon_close(&daemon);
    return well ? CTL_FINE : ctl_fail(ctl, "the daemon's answer cannot be read");
}

static enum ctl_status run(struct ctl *ctl)
{
    return stats_show(ctl, "stats");
}

const struct command stats_command = {
    "stats", "[--control SOCKET]", "print what the daemon has done since it started",
    "Counts requests by their fate, by limit and by handler, and gives the state of the store.\n\n"
    "  --control SOCKET  the daemon's control socket; stintctl then reads no configuration\n",
    run};
