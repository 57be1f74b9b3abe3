#include "config.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

struct span span_trim(struct span span)
{
    while (span.length > 0 && isspace((unsigned char)span.text[0])) {
        span.text++;
        span.length--;
    }
    while (span.length > 0 && isspace((unsigned char)span.text[span.length - 1]))
        span.length--;
    return span;
}

bool span_equal(struct span a, struct span b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}

bool span_is(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.text, word, span.length) == 0;
}

bool span_next(struct span *rest, const char *separators, struct span *piece)
{
    if (rest->text == NULL)
        return false;
    size_t length = rest->length;
    if (separators[0] != '\0' && separators[1] == '\0') {
        const char *found = memchr(rest->text, *separators, length);
        length = found != NULL ? (size_t)(found - rest->text) : length;
    } else {
        for (length = 0; length < rest->length && (rest->text[length] == '\0' ||
                                                   strchr(separators, rest->text[length]) == NULL);)
            length++;
    }
    *piece = (struct span){rest->text, length};
    if (length < rest->length)
        *rest = (struct span){rest->text + length + 1, rest->length - length - 1};
    else
        *rest = (struct span){NULL, 0};
    return true;
}

bool text_equal(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_made_of(const char *text, const char *allowed)
{
    return *text != '\0' && text[strspn(text, allowed)] == '\0';
}

char *text_lower(char *text)
{
    for (char *at = text; at != NULL && *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

char *text_trim(char *text)
{
    if (text == NULL)
        return NULL;
    const struct span kept = span_trim(span_of(text));
    char *start = text + (kept.text - text);
    start[kept.length] = '\0';
    return start;
}

static int hex_digit(char c)
{
    if (!isxdigit((unsigned char)c))
        return -1;
    return c <= '9' ? c - '0' : tolower((unsigned char)c) - 'a' + 10;
}

int text_hex_byte(const char *digits)
{
    const int high = hex_digit(digits[0]);
    const int low = high >= 0 ? hex_digit(digits[1]) : -1;
    return low >= 0 ? high * 16 + low : -1;
}

size_t text_percent_decode(char *text, const char *keep)
{
    char *out = text;
    for (const char *in = text; *in != '\0'; in++) {
        const int byte = *in == '%' ? text_hex_byte(in + 1) : -1;
        if (byte >= 0 && (keep == NULL || strchr(keep, byte) == NULL)) {
            *out++ = (char)byte;
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return (size_t)(out - text);
}

/* Most patterns have only plain characters and stars, and fnmatch is slow to start. After a
 * mismatch it is enough to let the last star take one more character. */
bool text_glob(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *resume = text;

    for (;;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
            if (*pattern == '\0')
                return true;
        } else if (*pattern == '?' || *pattern == '[' || *pattern == '\\') {
            return (after_star != NULL ? fnmatch(after_star - 1, resume, 0)
                                       : fnmatch(pattern, text, 0)) == 0;
        } else if (*pattern == *text) {
            if (*text++ == '\0')
                return true;
            pattern++;
        } else if (after_star != NULL && *resume != '\0' &&
                   (resume = strchr(resume + 1, *after_star)) != NULL) {
            pattern = after_star;
            text = resume;
        } else {
            return false;
        }
    }
}

/* Edits between two short words, where swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 40 };
    unsigned char d[LONGEST + 1][LONGEST + 1] = {{0}};
    const size_t a_length = min_size(strlen(a), LONGEST);
    const size_t b_length = min_size(strlen(b), LONGEST);

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                const bool differ = strncasecmp(a + i - 1, b + j - 1, 1) != 0;
                best = min_size(d[i - 1][j], d[i][j - 1]) + 1;
                best = min_size(best, (size_t)d[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_size(best, (size_t)d[i - 2][j - 2] + 1);
            d[i][j] = (unsigned char)best;
        }
    }
    return d[a_length][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    const size_t close_enough = 1 + strlen(candidate) / 4;
    size_t distance = edit_distance(nearest->typed, candidate);

    if (strlen(nearest->typed) >= 3 && strstr(candidate, nearest->typed) != NULL)
        distance = min_size(distance, close_enough);
    if (distance <= close_enough && (nearest->best == NULL || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

size_t text_character(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;
    size_t at = 1;

    *code = *bytes;
    if (*bytes < 0x80)
        return 1;
    for (*code &= 0x7fU >> length; at < length && (bytes[at] & 0xc0) == 0x80; at++)
        *code = *code << 6 | (bytes[at] & 0x3fU);
    if (at == length && *bytes >= 0xc0 && *bytes < 0xf8 && *code >= least[length] &&
        *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff))
        return length;
    *code = 0xfffd;
    return 1;
}

bool text_is_printable(uint32_t code)
{
    return code >= ' ' && (code < 0x7f || code > 0x9f) && (code < 0x2028 || code > 0x202e) &&
           (code < 0x2066 || code > 0x2069) && code != 0xfffd;
}
