#include "config.h"

#include "ctl/logs/timestamp.h"

#include "base/util.h"
#include "ctl/logs/scan.h"

static bool take_number(struct span *rest, size_t least, size_t most, int *number)
{
    size_t count = 0;
    int sum = 0;

    for (; count < most && count < rest->length && is_digit(rest->text[count]); count++)
        sum = sum * 10 + (rest->text[count] - '0');
    *number = sum;
    *rest = after(*rest, count);
    return count >= least;
}

static struct span take_letters(struct span *rest)
{
    struct span word = {rest->text, 0};

    while (word.length < rest->length && is_letter(word.text[word.length]))
        word.length++;
    *rest = after(*rest, word.length);
    return word;
}

static bool take_month(struct span *rest, int *month)
{
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    const struct span name = take_letters(rest);

    for (int i = 0; name.length >= 3 && i < 12; i++) {
        const char *known = names + 3 * i;
        if ((name.text[0] | ' ') == known[0] && (name.text[1] | ' ') == known[1] &&
            (name.text[2] | ' ') == known[2]) {
            *month = i + 1;
            return true;
        }
    }
    return false;
}

static bool take_fraction(struct span *rest, int *ms)
{
    const size_t count = count_digits(*rest);

    *ms = 0;
    for (size_t i = 0; i < 3; i++)
        *ms = *ms * 10 + (i < count ? rest->text[i] - '0' : 0);
    *rest = after(*rest, count);
    return count > 0;
}

/* Z, +02, +0200 or +02:00. */
static bool take_zone(struct span *rest, int *zone_minutes)
{
    const bool west = take(rest, "-");
    int hours = 0;
    int minutes = 0;

    if (!west && !take(rest, "+"))
        return take(rest, "Z") || take(rest, "z") || take(rest, "UTC") || take(rest, "GMT");
    if (!take_number(rest, 2, 2, &hours) ||
        ((take(rest, ":") || count_digits(*rest) > 0) && !take_number(rest, 2, 2, &minutes)))
        return false;
    *zone_minutes = (west ? -1 : 1) * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

/* The number of digits tells the unit, for any date from 1973 to 5138. */
static bool take_epoch(struct span *rest, struct timestamp *stamp)
{
    const size_t count = count_digits(*rest);
    const size_t finer = count > 17 ? 6 : count > 14 ? 3 : 0;

    if (count < 9 || count > 20)
        return false;
    stamp->has_epoch = true;
    stamp->epoch_ms = 0;
    for (size_t i = 0; i < count - finer; i++)
        stamp->epoch_ms = stamp->epoch_ms * 10 + (rest->text[i] - '0');
    stamp->epoch_ms *= count <= 11 ? SECOND_MS : 1;
    *rest = after(*rest, count);
    return true;
}

bool timestamp_take(struct timestamp *stamp, char conversion, struct span *rest)
{
    if (conversion == 'e' || conversion == 'k' || conversion == 'l')
        take(rest, " ");
    switch (conversion) {
    case 'Y':
        return take_number(rest, 4, 4, &stamp->year);
    case 'y': {
        const bool found = take_number(rest, 2, 2, &stamp->year);
        stamp->year += stamp->year < 70 ? 2000 : 1900;
        return found;
    }
    case 'm':
        return take_number(rest, 1, 2, &stamp->month);
    case 'b':
    case 'B':
    case 'h':
        return take_month(rest, &stamp->month);
    case 'd':
    case 'e':
        return take_number(rest, 1, 2, &stamp->day);
    case 'H':
    case 'k':
    case 'I':
    case 'l':
        return take_number(rest, 1, 2, &stamp->hour);
    case 'p': {
        const struct span word = take_letters(rest);
        stamp->half_day = span_is(word, "pm") ? 'p' : 'a';
        return word.length == 2;
    }
    case 'M':
        return take_number(rest, 2, 2, &stamp->minute);
    case 'S':
        return take_number(rest, 2, 2, &stamp->second);
    case 'f':
        return take_fraction(rest, &stamp->ms);
    case 'z':
        return take_zone(rest, &stamp->zone_minutes);
    case 'Z': /* the name of a zone does not tell its offset */
        return take_letters(rest).length > 0 || take_zone(rest, &stamp->zone_minutes);
    case 's':
        return take_epoch(rest, stamp);
    default:
        return take_letters(rest).length > 0;
    }
}

/* Since 1970, to the first of the month; month 13 is the next January. Years are counted from
 * 1 March, so that a leap day comes last. */
static int64_t days_before(int year, int month)
{
    const int64_t years = year - (month < 3);
    const int64_t months = (month + 9) % 12;

    return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 - 719468;
}

bool timestamp_ms(const struct timestamp *stamp, int64_t *ms)
{
    const int hour =
        stamp->half_day ? stamp->hour % 12 + 12 * (stamp->half_day == 'p') : stamp->hour;

    if (stamp->has_epoch) {
        *ms = stamp->epoch_ms + (stamp->epoch_ms % SECOND_MS == 0 ? stamp->ms : 0);
        return true;
    }
    if (stamp->year < 1970 || stamp->month < 1 || stamp->month > 12 || stamp->day < 1 ||
        hour > 23 || stamp->minute > 59 || stamp->second > 60)
        return false;
    const int64_t days = days_before(stamp->year, stamp->month) + stamp->day - 1;
    *ms = days * DAY_MS + hour * HOUR_MS + (stamp->minute - stamp->zone_minutes) * MINUTE_MS +
          stamp->second * SECOND_MS + stamp->ms;
    return *ms >= 0 && days < days_before(stamp->year, stamp->month + 1);
}

/* In `parts`, a space stands for any one character between two of them. */
static bool take_parts(struct timestamp *stamp, const char *parts, struct span *rest)
{
    for (; *parts != '\0'; parts++) {
        if (*parts == ' ' && rest->length > 0 && !is_digit(*rest->text))
            *rest = after(*rest, 1);
        else if (*parts == ' ' || !timestamp_take(stamp, *parts, rest))
            return false;
    }
    return true;
}

bool timestamp_read(struct span text, int64_t *ms)
{
    struct timestamp stamp = {0};

    if (ends_with(text, "]") && take(&text, "["))
        text.length--;
    const size_t digits = count_digits(text);
    if (!take_parts(&stamp, digits > 4 ? "s" : digits == 4 ? "Y m d H M S" : "d b Y H M S", &text))
        return false;
    if ((take(&text, ".") || take(&text, ",")) && !take_fraction(&text, &stamp.ms))
        return false;
    if (text.length > 0 && digits <= 4) {
        take(&text, " ");
        if (!take_zone(&text, &stamp.zone_minutes))
            return false;
    }
    return text.length == 0 && timestamp_ms(&stamp, ms);
}
