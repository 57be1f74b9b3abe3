#include "config.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/compat.h"
#include "base/util.h"

struct unit {
    int64_t size;
    const char *words[7]; /* the first is the one we print */
};

static const struct unit time_units[] = {
    {7 * DAY_MS, {"week", "weeks", "w", "wk"}},
    {DAY_MS, {"day", "days", "d"}},
    {HOUR_MS, {"hour", "hours", "h", "hr", "hrs"}},
    {MINUTE_MS, {"min", "mins", "m", "minute", "minutes"}},
    {SECOND_MS, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
};

static const struct unit size_units[] = {
    {1, {"", "b", "bytes"}},
    {INT64_C(1) << 10, {"k", "kb", "kib"}},
    {INT64_C(1) << 20, {"m", "mb", "mib"}},
    {INT64_C(1) << 30, {"g", "gb", "gib"}},
    {INT64_C(1) << 40, {"t", "tb", "tib"}},
};

static int64_t find_unit(const struct unit *units, size_t count, struct span word)
{
    for (size_t i = 0; i < count; i++)
        for (const char *const *known = units[i].words; *known != NULL; known++)
            if (span_is(word, *known))
                return units[i].size;
    return 0;
}

bool units_number(struct span text, int64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.length; i++) {
        const int digit = text.text[i] - '0';
        if (digit < 0 || digit > 9 || *number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return text.length > 0;
}

/* Three decimals are refused, since 1.000 is a thousand to half the world. */
static bool parse_scaled(const char *text, const struct unit *units, size_t count, int64_t *value)
{
    const struct span digits = {text, strspn(text, TEXT_DIGITS)};
    struct span decimals = {text + digits.length, 0};
    int64_t whole = 0;
    int64_t fraction = 0;

    if (*decimals.text == '.') {
        decimals.text++;
        decimals.length = strspn(decimals.text, TEXT_DIGITS);
        if (decimals.length > 2 || !units_number(decimals, &fraction))
            return false;
    }
    const int64_t unit =
        find_unit(units, count, span_trim(span_of(decimals.text + decimals.length)));
    if (unit == 0 || !units_number(digits, &whole) || whole >= INT64_MAX / unit)
        return false;
    *value = whole * unit + fraction * unit / (decimals.length == 2 ? 100 : 10);
    return true;
}

bool units_size(const char *text, int64_t *bytes)
{
    return parse_scaled(text, size_units, COUNT_OF(size_units), bytes);
}

bool units_duration(const char *text, int64_t *ms)
{
    return parse_scaled(text, time_units, COUNT_OF(time_units), ms);
}

int64_t units_time_word(struct span word)
{
    return find_unit(time_units, COUNT_OF(time_units), word);
}

char *units_format_duration(int64_t ms, char text[UNITS_TEXT_SIZE])
{
    const struct unit *unit = time_units;
    while (ms % unit->size != 0)
        unit++;
    snprintf(text, UNITS_TEXT_SIZE, "%" PRId64 "%s", ms / unit->size, unit->words[0]);
    return text;
}

char *units_format_roughly(int64_t ms, char text[UNITS_TEXT_SIZE])
{
    static const int64_t lengths[] = {DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
    static const char *const names[] = {"d", "h", "min", "s"};
    size_t large = 0;

    while (large < 2 && ms < lengths[large])
        large++;
    ms = divide_up(ms, lengths[large + 1]) * lengths[large + 1];
    const int whole = (int)(ms / lengths[large]);
    const int rest = (int)(ms % lengths[large] / lengths[large + 1]);
    if (whole > 0 && rest > 0)
        snprintf(text, UNITS_TEXT_SIZE, "%d%s %d%s", whole, names[large], rest, names[large + 1]);
    else
        snprintf(text, UNITS_TEXT_SIZE, "%d%s", whole + rest, names[large + (whole == 0)]);
    return text;
}

/* Takes `digits` digits and the `separators` before them. -1 if the text has something else. */
static int64_t take_field(const char **text, const char *separators, size_t digits)
{
    const size_t skipped = *separators != '\0';
    int64_t number = -1;

    if ((skipped && (**text == '\0' || strchr(separators, **text) == NULL)) ||
        strspn(*text + skipped, TEXT_DIGITS) != digits)
        return -1;
    units_number((struct span){*text + skipped, digits}, &number);
    *text += skipped + digits;
    return number;
}

/* From 1970 to the first of the month. Years count from March, which puts the leap day last. */
static int64_t days_until(int64_t year, int64_t month)
{
    year -= month < 3;
    month += month < 3 ? 9 : -3;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719468;
}

bool units_date(const char *text, int64_t *ms)
{
    const int64_t year = take_field(&text, "", 4);
    const int64_t month = take_field(&text, "-", 2);
    const int64_t day = take_field(&text, "-", 2);
    const bool timed = *text != '\0';
    const int64_t hour = timed ? take_field(&text, "Tt ", 2) : 0;
    const int64_t minute = timed ? take_field(&text, ":", 2) : 0;
    const int64_t second = *text == ':' ? take_field(&text, ":", 2) : 0;

    if (year < 1970 || month < 1 || month > 12 || day < 1 || hour < 0 || hour > 23 || minute < 0 ||
        minute > 59 || second < 0 || second > 59 ||
        !(*text == '\0' || span_is(span_of(text), "Z") || span_is(span_of(text), " UTC")))
        return false;
    const int64_t days = days_until(year, month) + day - 1;
    *ms = days * DAY_MS + hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
    return days < days_until(year, month + 1);
}

char *units_format_time(int64_t ms, char text[UNITS_TEXT_SIZE])
{
    struct tm parts;

    compat_gmtime(ms / SECOND_MS, &parts);
    strftime(text, UNITS_TEXT_SIZE, "%Y-%m-%d %H:%M:%S UTC", &parts);
    return text;
}

char *units_put_number(char *to, int64_t number)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    char *end = to + (number < 0) + 1;

    *to = '-';
    for (uint64_t least = 10; least <= rest; least *= 10)
        end++;
    *end = '\0';
    for (to = end; rest >= 100; rest /= 100)
        memcpy(to -= 2, pairs + 2 * (rest % 100), 2);
    if (rest >= 10)
        memcpy(to - 2, pairs + 2 * rest, 2);
    else
        to[-1] = (char)('0' + rest);
    return end;
}
