#include "config.h"

#include "ctl/text_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

struct cell {
    const char *text;
    int64_t number;
    bool is_number;
};

static void add(struct text_table *table, struct cell cell)
{
    struct arena *arena = &table->ctl->arena;

    if (cell.text != NULL)
        cell.text = ctl_must(arena_strdup(arena, cell.text));
    table->cells = ctl_must(arena_grow(arena, table->cells, table->count, sizeof cell));
    table->cells[table->count++] = cell;
}

void text_table_text(struct text_table *table, const char *text)
{
    add(table, (struct cell){text, 0, false});
}

void text_table_number_as(struct text_table *table, int64_t number, const char *words)
{
    add(table, (struct cell){words, number, true});
}

void text_table_number(struct text_table *table, int64_t number)
{
    char text[UNITS_TEXT_SIZE];

    snprintf(text, sizeof text, "%" PRId64, number);
    text_table_number_as(table, number, text);
}

void text_table_duration(struct text_table *table, int64_t ms)
{
    char text[UNITS_TEXT_SIZE];

    text_table_number_as(table, divide_up(ms, SECOND_MS), units_format_roughly(ms, text));
}

void text_table_time(struct text_table *table, int64_t ms)
{
    char text[UNITS_TEXT_SIZE];

    text_table_number_as(table, ms / SECOND_MS, units_format_time(ms, text));
}

static void print_json(const struct text_table *table, const char *name, size_t width)
{
    struct json *out = &table->ctl->out;
    char member[64];

    json_open(out, name, '[');
    for (size_t i = 0; i < table->count; i++) {
        const struct cell *cell = &table->cells[i];
        const char *column = table->columns[i % width];
        snprintf(member, sizeof member, "%.*s", (int)strcspn(column, ":"), column);
        if (i % width == 0)
            json_open(out, NULL, '{');
        if (cell->is_number)
            json_number(out, member, cell->number);
        else
            json_text(out, member, cell->text);
        if (i % width == width - 1)
            json_close(out, '}');
    }
    json_close(out, ']');
}

static const char *heading_of(struct arena *arena, const char *column)
{
    if (strchr(column, ':') != NULL)
        return strchr(column, ':') + 1;
    char *heading = ctl_must(arena_strdup(arena, column));
    for (char *at = heading; *at != '\0'; at++)
        *at = (char)(*at == '_' ? ' ' : toupper((unsigned char)*at));
    return heading;
}

static int characters_in(const char *text)
{
    int count = 0;

    for (uint32_t code = 0; *text != '\0'; count++)
        text += text_character(text, &code);
    return count;
}

static void print_table(const struct text_table *table, size_t width)
{
    struct arena *arena = &table->ctl->arena;
    const size_t count = width + table->count;
    const char **texts = ctl_must(arena_alloc(arena, count * sizeof *texts));
    int widths[TEXT_TABLE_COLUMNS_MAX] = {0};
    bool numeric[TEXT_TABLE_COLUMNS_MAX] = {false};
    int pending = 0; /* spaces, which are not printed at the end of a line */

    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = i < width ? NULL : &table->cells[i - width];
        texts[i] = i < width ? heading_of(arena, table->columns[i])
                             : ctl_printable(arena, cell->text != NULL ? cell->text : "-");
        widths[i % width] = (int)max64(widths[i % width], characters_in(texts[i]));
        numeric[i % width] |= cell != NULL && cell->is_number;
    }
    for (size_t i = 0; i < count; i++) {
        const size_t column = i % width;
        const int spare = widths[column] - characters_in(texts[i]);
        if (column == 0 && table->margin != NULL)
            fputs(table->margin, stdout);
        if (*texts[column] != '\0') {
            printf("%*s%s", pending + (numeric[column] ? spare : 0), "", texts[i]);
            pending = 2 + (numeric[column] ? 0 : spare);
        }
        if (column == width - 1) {
            putchar('\n');
            pending = 0;
        }
    }
}

void text_table_print(const struct text_table *table, const char *name, const char *if_empty)
{
    size_t width = 0;

    while (table->columns[width] != NULL)
        width++;
    REQUIRE(width > 0 && width <= TEXT_TABLE_COLUMNS_MAX && table->count % width == 0);
    if (table->ctl->json)
        print_json(table, name, width);
    else if (table->count > 0)
        print_table(table, width);
    else if (if_empty != NULL)
        ctl_say(table->ctl, "%s", if_empty);
}
