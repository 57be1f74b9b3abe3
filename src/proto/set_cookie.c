#include "config.h"

#include "proto/set_cookie.h"

#include <strings.h>

#include "base/units.h"
#include "base/util.h"

/* Reads the day, month and year of a cookie's date as RFC 6265, 5.1.1 does. */
static bool date_is_past(struct span date, int64_t now_ms)
{
    static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    int64_t day = 0;
    int64_t month = 0;
    int64_t year = -1;
    int64_t number = 0;
    struct span word;

    while (span_next(&date, " ,-", &word)) {
        if (units_number(word, &number))
            *(day == 0 && word.length <= 2 ? &day : &year) = min64(number, 9999);
        for (int64_t i = 0; word.length >= 3 && i < 12; i++)
            if (strncasecmp(word.text, months + 3 * i, 3) == 0)
                month = i + 1;
    }
    if (day == 0 || month == 0 || year < 0)
        return false;
    year += year < 70 ? 2000 : year < 100 ? 1900 : 0;
    /* Years that start in March have their leap day last. */
    year -= month <= 2;
    const int64_t days = 365 * year + year / 4 - year / 100 + year / 400 +
                         (153 * ((month + 9) % 12) + 2) / 5 + day - 719469;
    return days < now_ms / DAY_MS;
}

bool set_cookie_read(struct span field, int64_t now_ms, struct span *name, struct span *value)
{
    struct span attribute;
    struct span word;
    bool expired = false;
    int64_t seconds = 0;

    if (!span_next(&field, ";", value) || !span_next(value, "=", name) || value->text == NULL)
        return false;
    *name = span_trim(*name);
    *value = span_trim(*value);
    /* PHP's setcookie() writes "deleted" for an empty value. */
    if (value->length == 0 || span_is(*value, "deleted"))
        return false;
    while (span_next(&field, ";", &attribute)) {
        if (!span_next(&attribute, "=", &word) || attribute.text == NULL)
            continue;
        if (span_is(span_trim(word), "Max-Age"))
            return units_number(span_trim(attribute), &seconds) && seconds > 0;
        if (span_is(span_trim(word), "Expires"))
            expired = date_is_past(attribute, now_ms);
    }
    return !expired;
}
