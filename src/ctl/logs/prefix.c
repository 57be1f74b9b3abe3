#include "config.h"

#include "ctl/logs/prefix.h"

#include "base/addr.h"
#include "ctl/logs/scan.h"

/* Or the first of a list. */
static bool is_address(struct span word)
{
    const char *comma = find_char(word, ',');
    struct addr addr;

    return addr_parse(comma != NULL ? between(word.text, comma) : word, &addr);
}

static bool has_time_of_day(struct span word)
{
    const char *colon = find_char(word, ':');

    if (colon == NULL || colon == word.text || !is_digit(colon[-1]))
        return false;
    const struct span rest = between(colon + 1, end_of(word));
    return count_digits(rest) == 2 && starts_with(after(rest, 2), ":");
}

static bool is_tag(struct span word)
{
    return (ends_with(word, ":") && !ends_with(word, "::") && !span_is(word, "unix:")) ||
           ends_with(word, "|");
}

/* <PRIORITY>1 TIME HOST PROGRAM PROCESS ID DATA, where any of the last five may be a dash. */
static bool take_rfc5424(struct span *text)
{
    struct span rest = *text;
    const struct span version = take_word(&rest);
    const struct span time = take_word(&rest);

    if (!ends_with(version, ">1") && !(span_is(version, "1") && find_char(time, 'T') != NULL))
        return false;
    for (int i = 0; i < 4; i++)
        take_word(&rest);
    for (const char *end; starts_with(rest, "[") && (end = find_unescaped(rest, ']')) != NULL;)
        rest = between(end + 1, end_of(rest));
    take(&rest, "- ");
    *text = past_blanks(rest);
    take(text, "\xef\xbb\xbf");
    return true;
}

/* Where the text goes on after a mark that has no blank behind it, or NULL. */
static const char *after_glued_mark(struct span word)
{
    if (starts_with(word, "\033[") || starts_with(word, "|\033[")) {
        const char *end = find_char(word, 'm');
        return end != NULL ? end + 1 : NULL;
    }
    for (const char *mark = ":|>"; *mark != '\0'; mark++) {
        const char *at = find_char(word, *mark);
        if (at != NULL && is_address(between(at + 1, end_of(word))))
            return at + 1;
    }
    return NULL;
}

struct prefix prefix_skip(struct span text)
{
    struct prefix prefix = {text, false};
    struct span rest = text;

    for (int i = 0; i < PREFIX_WORDS_MAX && rest.length > 0 && *rest.text != '"'; i++) {
        if (take_rfc5424(&rest)) {
            prefix = (struct prefix){rest, false};
            continue;
        }
        const struct span word = take_word(&rest);
        if (!is_tag(word) && is_address(word)) {
            if (starts_with(rest, "- "))
                break;
            continue;
        }
        const char *glued = is_tag(word) ? NULL : after_glued_mark(word);
        if (glued != NULL)
            rest = past_blanks(between(glued, end_of(text)));
        const bool is_stream = span_is(word, "stdout") || span_is(word, "stderr");
        if (glued != NULL || is_tag(word) || ends_with(word, "]") ||
            (is_stream && take(&rest, "F ")))
            prefix = (struct prefix){rest, false};
        else if (has_time_of_day(word))
            prefix = (struct prefix){rest, true};
    }
    return prefix;
}
