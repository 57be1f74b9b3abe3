#include "config.h"

#include "proto/pairs.h"

#include <ctype.h>
#include <string.h>

enum decoding {
    PERCENT = 1,       /* %XX */
    PERCENT_U = 2,     /* %uXXXX */
    PLUS = 4,          /* + is a space */
    KEEP_NUL = 8,      /* %00 stays as it is */
    END_AT_NUL = 16,   /* what follows %00 is lost */
    SPACE_AS_PLUS = 32 /* the two are one, and + is kept, so that Base64 is left as it is */
};

static const struct {
    const char *separators;
    unsigned name, value;
} syntaxes[SYNTAXES] = {
    [QUERY_AMPERSAND] = {"&", PERCENT | PLUS, PERCENT | PLUS},
    [QUERY_SEMICOLON] = {"&;", PERCENT | PLUS, PERCENT | PLUS},
    [QUERY_CGI_PM] = {"&;", PERCENT | PERCENT_U | PLUS, PERCENT | PERCENT_U | PLUS},
    [QUERY_GIT] = {"&", PERCENT | PLUS | KEEP_NUL, PERCENT | PLUS | KEEP_NUL},
    [QUERY_OLD_GIT] = {"&", PERCENT | PLUS | END_AT_NUL, PERCENT | PLUS | END_AT_NUL},
    [COOKIE_PHP] = {";", 0, PERCENT},
    [COOKIE_OLD_PHP] = {";", PERCENT | PLUS, PERCENT | SPACE_AS_PLUS},
    [COOKIE_CGI_PM] = {";,", PERCENT | PERCENT_U | PLUS, PERCENT | PERCENT_U | SPACE_AS_PLUS},
    [COOKIE_QUOTED] = {";", 0, PERCENT},
};

/* The number in %uXXXX at the start of the text, or -1. */
static int32_t utf16_unit(const char *text, const char *end)
{
    if (end - text < 6 || text[0] != '%' || text[1] != 'u')
        return -1;
    const int high = text_hex_byte(text + 2);
    const int low = text_hex_byte(text + 4);
    return high >= 0 && low >= 0 ? high << 8 | low : -1;
}

/* Writes as UTF-8 the %uXXXX, or the surrogate pair of them, that `*in` points at. */
static char *decode_utf16(const char **in, const char *end, char *out)
{
    int32_t code = utf16_unit(*in, end);
    const int32_t next = utf16_unit(*in + 6, end);

    *in += 6;
    if (code >> 10 == 0xd800 >> 10 && next >= 0 && next >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
        *in += 6;
    }
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(more == 0 ? code : 0xff80 >> more | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* The result is never longer than `raw`, so `out` may be the same text. Returns its length. */
static size_t decode(struct span raw, unsigned how, char *out)
{
    const char *end = raw.text + raw.length;
    char *const start = out;

    for (const char *in = raw.text; in < end;) {
        const bool escape = *in == '%' && (how & PERCENT) && end - in >= 3;
        const int byte = escape ? text_hex_byte(in + 1) : -1;
        if (byte > 0 || (byte == 0 && !(how & KEEP_NUL))) {
            *out++ = (char)byte;
            in += 3;
        } else if (escape && (how & PERCENT_U) && utf16_unit(in, end) >= 0) {
            out = decode_utf16(&in, end, out);
        } else {
            *out++ = (char)(*in == '+' && (how & PLUS) ? ' ' : *in);
            in++;
        }
    }
    *out = '\0';
    for (char *at = start; (how & SPACE_AS_PLUS) && at < out; at++)
        *at = (char)(*at == ' ' ? '+' : *at);
    return how & END_AT_NUL ? strlen(start) : (size_t)(out - start);
}

static bool is_octal(const char *text)
{
    return text[0] >= '0' && text[0] <= '3' && text[1] >= '0' && text[1] <= '7' && text[2] >= '0' &&
           text[2] <= '7';
}

static struct span unquote(struct span raw, char *out)
{
    size_t length = 0;

    if (raw.length < 2 || raw.text[0] != '"' || raw.text[raw.length - 1] != '"')
        return raw;
    for (const char *in = raw.text + 1, *end = raw.text + raw.length - 1; in < end; in++) {
        if (*in == '\\' && is_octal(in + 1)) {
            out[length++] = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            in += *in == '\\' && in + 1 < end;
            out[length++] = *in;
        }
    }
    return (struct span){out, length};
}

/* Takes the text before the first of the one or two `stops`, and skips that. */
static struct span take(const char **rest, const char *stops)
{
    struct span piece = {*rest, 0};

    /* Pieces are short, and strcspn is slow to start. */
    for (char c; (c = piece.text[piece.length]) != '\0' && c != stops[0] && c != stops[1];)
        piece.length++;
    *rest += piece.length + (piece.text[piece.length] != '\0');
    return piece;
}

static void set_name(struct pairs *pairs, struct span raw)
{
    pairs->name =
        (struct span){pairs->buffer, decode(raw, syntaxes[pairs->syntax].name, pairs->buffer)};
}

static bool take_as_git(struct pairs *pairs)
{
    set_name(pairs, take(&pairs->rest, "&="));
    if (pairs->name.length > 0)
        pairs->raw_value = take(&pairs->rest, "&");
    return pairs->name.length > 0;
}

static bool take_piece(struct pairs *pairs)
{
    struct span name = take(&pairs->rest, syntaxes[pairs->syntax].separators);
    const char *end = name.text + name.length;

    while (pairs->syntax >= COOKIE_PHP && name.text < end && isspace((unsigned char)*name.text))
        name.text++;
    if (name.text == end)
        return false;
    const char *equals = memchr(name.text, '=', (size_t)(end - name.text));
    const char *value = equals != NULL ? equals + 1 : end;
    if (equals == NULL && pairs->syntax == COOKIE_CGI_PM)
        return false;
    name.length = (size_t)((equals != NULL ? equals : end) - name.text);
    while (pairs->syntax >= COOKIE_PHP && end > value && isspace((unsigned char)end[-1]))
        end--;
    pairs->raw_value = (struct span){value, (size_t)(end - value)};
    if (pairs->syntax == COOKIE_QUOTED) {
        name = span_trim(name);
        pairs->raw_value = span_trim(pairs->raw_value);
    }
    set_name(pairs, name);
    return true;
}

bool pairs_next(struct pairs *pairs)
{
    const bool git = pairs->syntax == QUERY_GIT || pairs->syntax == QUERY_OLD_GIT;

    while (pairs->rest != NULL && *pairs->rest != '\0') {
        if (git ? take_as_git(pairs) : take_piece(pairs)) {
            pairs->number++;
            return true;
        }
    }
    return false;
}

char *pairs_value(const struct pairs *pairs, size_t *length)
{
    char *value = pairs->buffer + pairs->name.length + 1;
    const struct span raw =
        pairs->syntax == COOKIE_QUOTED ? unquote(pairs->raw_value, value) : pairs->raw_value;

    *length = decode(raw, syntaxes[pairs->syntax].value, value);
    return value;
}

static bool opens_index(const char *at)
{
    return *at == '[' && strchr(at, ']') != NULL;
}

static int as_php_spells(char c, bool any_case)
{
    if (c == '.' || c == ' ' || c == '[')
        return '_';
    return any_case && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Follows php_register_variable_ex. */
enum likeness pairs_name_is(const struct pairs *pairs, const char *wanted, bool any_case)
{
    const char *name = pairs->name.text;
    const char *left = wanted;

    /* Most names differ in their first letter. */
    if (*name >= 'a' && *wanted >= 'a' && *name != *wanted)
        return NAME_DIFFERS;
    while (*name == ' ')
        name++;
    while (*left == ' ')
        left++;
    for (; *left != '\0'; left++, name++)
        if (as_php_spells(*name, any_case) != as_php_spells(*left, any_case) || opens_index(name))
            return NAME_DIFFERS;
    if (*name != '\0')
        return opens_index(name) ? NAME_AS_ARRAY : NAME_DIFFERS;
    return pairs->name.length == strlen(wanted) && strcmp(pairs->name.text, wanted) == 0
               ? NAME_EXACT
               : NAME_AS_PHP;
}

unsigned pairs_query_syntaxes(const char *query)
{
    unsigned found = SYNTAX_BIT(QUERY_AMPERSAND);

    if (strchr(query, ';') != NULL)
        found |= SYNTAX_BIT(QUERY_SEMICOLON);
    if (strstr(query, "%u") != NULL)
        found |= SYNTAX_BIT(QUERY_CGI_PM);
    if (strstr(query, "%00") != NULL)
        return found | SYNTAX_BIT(QUERY_GIT) | SYNTAX_BIT(QUERY_OLD_GIT);
    for (const char *at = query; at != NULL; at = strchr(at, '&')) {
        at += *at == '&';
        const size_t name = strcspn(at, "&=");
        if (at[name] == (name > 0 ? '&' : '='))
            return found | SYNTAX_BIT(QUERY_GIT);
    }
    return found;
}

unsigned pairs_cookie_syntaxes(const char *header)
{
    bool plain = strpbrk(header, ",&\"\t\n\v\f\r") == NULL && strstr(header, "%u") == NULL &&
                 strstr(header, "%20") == NULL;

    for (const char *at = header; plain && *at != '\0';) {
        at += strspn(at, "; ");
        const size_t name = strcspn(at, "=;%+ ");
        const size_t length = strcspn(at, "; ");
        plain = length == 0 || (at[name] == '=' && at[length] != ' ');
        at += length;
    }
    return plain ? SYNTAX_BIT(COOKIE_PHP) : SYNTAX_BIT(SYNTAXES) - SYNTAX_BIT(COOKIE_PHP);
}
