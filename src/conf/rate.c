#include "config.h"

#include "conf/rate.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/util.h"

#define WINDOW_MAX_MS (366 * DAY_MS)

static const char not_a_rate[] = "is not a rate; write it like 10/s, 100/min, 5/15min or 1000/day";

static struct span take(const char **at, const char *allowed)
{
    *at += strspn(*at, TEXT_BLANKS);
    const struct span taken = {*at, strspn(*at, allowed)};
    *at += taken.length;
    return taken;
}

static bool is_one_of(struct span word, const char *words)
{
    struct span rest = span_of(words);
    struct span known;
    char copy[16];

    snprintf(copy, sizeof copy, "%.*s", (int)word.length, word.text);
    while (span_next(&rest, " ", &known))
        if (span_is(known, copy))
            return true;
    return false;
}

/* As in 1.5s/min. If that is not what stands here, takes nothing. */
static bool take_decimal_time(const char **at, int64_t *ms)
{
    const char *end = *at;
    char text[UNITS_TEXT_SIZE];
    const struct span number = take(&end, TEXT_DIGITS ".");

    take(&end, TEXT_LETTERS);
    if (memchr(number.text, '.', number.length) == NULL || end - number.text >= UNITS_TEXT_SIZE)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)(end - number.text), number.text);
    if (!units_duration(text, ms) || *ms < 1 || *ms > QUOTA_MAX)
        return false;
    *at = end;
    return true;
}

static const char *take_joint(const char **at, struct span word)
{
    const bool joined = word.length > 0 ? span_is(word, "per") : take(at, "/").length == 1;
    return joined ? NULL : not_a_rate;
}

static const char *take_quota(const char **at, struct rate *rate)
{
    rate->is_time = take_decimal_time(at, &rate->quota);
    if (rate->is_time)
        return take_joint(at, take(at, TEXT_LETTERS));

    const struct span digits = take(at, TEXT_DIGITS);
    if (digits.length == 0)
        return not_a_rate;
    if (**at != '\0' && strchr(".,_' ", **at) != NULL && strspn(*at + 1, TEXT_DIGITS) > 0)
        return "needs a whole number without separators, as in 1000/day or 1/2s";
    if (!units_number(digits, &rate->quota) || rate->quota < 1 || rate->quota > QUOTA_MAX)
        return "needs a number from 1 to 1000000000000";

    struct span word = take(at, TEXT_LETTERS);
    const int64_t unit_ms = units_time_word(word);
    rate->is_time = unit_ms != 0;
    if (rate->is_time && rate->quota > QUOTA_MAX / unit_ms)
        return "allows too much time";
    rate->quota *= rate->is_time ? unit_ms : 1;
    if (rate->is_time || is_one_of(word, "r req reqs request requests"))
        word = take(at, TEXT_LETTERS);
    return take_joint(at, word);
}

static const char *take_window(const char **at, struct rate *rate)
{
    const struct span digits = take(at, TEXT_DIGITS);
    const struct span word = take(at, TEXT_LETTERS);
    int64_t times = 1;

    if (digits.length > 0 && (!units_number(digits, &times) || times < 1))
        return not_a_rate;
    if (is_one_of(word, "month months mo")) {
        rate->window_ms = WINDOW_MONTH;
        return times == 1 ? NULL : "can span only one calendar month; write more in days";
    }
    const int64_t unit_ms = units_time_word(word);
    if (unit_ms == 0)
        return "needs a unit of time: s, min, hour, day, week or month";
    if (times > WINDOW_MAX_MS / unit_ms)
        return "has a window of more than 366 days";
    rate->window_ms = times * unit_ms;
    return NULL;
}

static void describe(struct rate *rate)
{
    char quota[UNITS_TEXT_SIZE];
    char duration[UNITS_TEXT_SIZE];
    const char *window = "month";

    snprintf(rate->window_text, sizeof rate->window_text, "%s", window);
    if (rate->window_ms != WINDOW_MONTH) {
        snprintf(rate->window_text, sizeof rate->window_text, "%" PRId64, rate->window_ms);
        window = units_format_duration(rate->window_ms, duration);
        if (*window == '1' && strspn(window, TEXT_DIGITS) == 1)
            window++;
    }
    snprintf(quota, sizeof quota, "%" PRId64, rate->quota);
    snprintf(rate->text, sizeof rate->text, "%s/%s",
             rate->is_time ? units_format_duration(rate->quota, quota) : quota, window);
}

const char *rates_parse(const char *text, struct rates *rates)
{
    rates->count = 0;
    if (span_is((struct span){text, strlen(text)}, "unlimited"))
        return NULL;
    do {
        struct rate rate;
        const char *problem = take_quota(&text, &rate);
        if (problem == NULL)
            problem = take_window(&text, &rate);
        if (problem != NULL)
            return problem;
        for (size_t i = 0; i < rates->count; i++)
            if (rates->items[i].window_ms == rate.window_ms)
                return "has two rates for the same length of time";
        if (rates->count == RATES_MAX)
            return "has more than 8 rates";
        describe(&rate);
        rates->items[rates->count++] = rate;
        take(&text, "," TEXT_BLANKS);
    } while (*text != '\0');
    return NULL;
}
