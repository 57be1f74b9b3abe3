/* scan.h: steps through a log line. Inline, since every line takes many such steps. */
#ifndef STINTD_CTL_LOGS_SCAN_H
#define STINTD_CTL_LOGS_SCAN_H

#include <string.h>

#include "base/text.h"

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

static inline struct span after(struct span text, size_t count)
{
    return (struct span){text.text + count, text.length - count};
}

static inline struct span between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

static inline const char *end_of(struct span text)
{
    return text.text + text.length;
}

static inline const char *find_char(struct span text, char c)
{
    return text.length > 0 ? memchr(text.text, c, text.length) : NULL;
}

static inline bool starts_with(struct span text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.text, start, strlen(start)) == 0;
}

static inline bool ends_with(struct span text, const char *end)
{
    return text.length >= strlen(end) && starts_with(after(text, text.length - strlen(end)), end);
}

static inline bool is_dash(struct span field)
{
    return field.length == 1 && *field.text == '-';
}

static inline struct span unless_dash(struct span field)
{
    return (struct span){field.text, is_dash(field) ? 0 : field.length};
}

static inline struct span past_blanks(struct span text)
{
    while (text.length > 0 && is_blank(*text.text))
        text = after(text, 1);
    return text;
}

static inline size_t count_digits(struct span text)
{
    size_t count = 0;

    while (count < text.length && is_digit(text.text[count]))
        count++;
    return count;
}

/* Takes `start` off `rest`, if it is there. */
static inline bool take(struct span *rest, const char *start)
{
    const bool found = starts_with(*rest, start);

    if (found)
        *rest = after(*rest, strlen(start));
    return found;
}

/* Also takes the blanks after it. */
static inline struct span take_word(struct span *rest)
{
    struct span word = {rest->text, 0};

    while (word.length < rest->length && !is_blank(word.text[word.length]))
        word.length++;
    *rest = past_blanks(after(*rest, word.length));
    return word;
}

static inline struct span first_word(struct span text)
{
    return take_word(&text);
}

/* The first `c` that does not follow an odd number of backslashes, or NULL. */
static inline const char *find_unescaped(struct span text, char c)
{
    for (const char *at = text.text; (at = find_char(between(at, end_of(text)), c)) != NULL; at++) {
        const char *escapes = at;
        while (escapes > text.text && escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            return at;
    }
    return NULL;
}

/* Takes "FIELD" and the blanks after it. A dash gives an empty field. */
static inline bool take_quoted(struct span *rest, struct span *field)
{
    const char *end = starts_with(*rest, "\"") ? find_unescaped(after(*rest, 1), '"') : NULL;

    if (end == NULL)
        return false;
    *field = unless_dash(between(rest->text + 1, end));
    *rest = past_blanks(between(end + 1, end_of(*rest)));
    return true;
}

#endif
