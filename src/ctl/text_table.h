/* text_table.h: rows that come out as an aligned table for people, or with --json as a list of
 * objects. Fill in the cells row by row. */
#ifndef STINTD_CTL_TEXT_TABLE_H
#define STINTD_CTL_TEXT_TABLE_H

#include "ctl/ctl.h"

#define TEXT_TABLE_COLUMNS_MAX 16

/* Set the first two, and leave the rest zero. */
struct text_table {
    struct ctl *ctl;
    /* Up to a NULL. Each is the JSON name, or "name:HEADING"; an empty heading is for JSON only. */
    const char *const *columns;
    const char *margin; /* starts each line for people, unless NULL */
    struct cell *cells;
    size_t count;
};

/* NULL is null, or a dash. */
void text_table_text(struct text_table *table, const char *text);
void text_table_number(struct text_table *table, int64_t number);
/* A number for JSON, and other words for people. */
void text_table_number_as(struct text_table *table, int64_t number, const char *words);
/* Seconds for JSON, rounded up; "1h 5min" for people. */
void text_table_duration(struct text_table *table, int64_t ms);
/* Seconds since 1970 for JSON; the date in UTC for people. */
void text_table_time(struct text_table *table, int64_t ms);
/* `name` is that of the list. With no rows, people get the line `if_empty`, unless it is NULL. */
void text_table_print(const struct text_table *table, const char *name, const char *if_empty);

#endif
