#include "config.h"

#include "store/usage/usage.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "conf/keyring.h"

void usage_add(struct usage_row *sum, const struct usage_row *row)
{
    sum->admitted = min64(sum->admitted + row->admitted, USAGE_SUM_MAX);
    sum->refused = min64(sum->refused + row->refused, USAGE_SUM_MAX);
    sum->cost = min64(sum->cost + row->cost, USAGE_SUM_MAX);
}

char *usage_date(int64_t day, char date[USAGE_DATE_SIZE])
{
    char time[UNITS_TEXT_SIZE];

    snprintf(date, USAGE_DATE_SIZE, "%.10s", units_format_time(day * DAY_MS, time));
    return date;
}

char *usage_write(const struct usage_row *row, char text[USAGE_TEXT_SIZE])
{
    snprintf(text, USAGE_TEXT_SIZE, "%" PRId64 " %" PRId64 " %" PRId64 " %s", row->admitted,
             row->refused, row->cost, row->name);
    return text;
}

bool usage_read(const char *text, struct usage_row *row)
{
    int64_t *const figures[] = {&row->admitted, &row->refused, &row->cost};
    struct span rest = span_of(text);
    struct span digits;

    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (!span_next(&rest, " ", &digits) || !units_number(digits, figures[i]) ||
            *figures[i] > USAGE_SUM_MAX)
            return false;
    row->name = rest.text;
    return row->name != NULL && keyring_name_is_usable(row->name);
}
