#include "config.h"

#include "ctl/logs/line.h"

#include "base/addr.h"
#include "ctl/logs/scan.h"

#define HOST_NAME_LONGEST 255

void line_clear(struct line *line)
{
    static const struct line empty = {
        .fields = {{"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}}};

    *line = empty;
}

/* Servers also log time-outs, TLS sent to a plain port, and OPTIONS *. None reaches a handler. */
void line_set_target(struct line *line, struct span method, struct span target)
{
    const char *slash = starts_with(target, "/") ? target.text : find_char(target, '/');

    for (size_t i = 0; i < method.length; i++)
        if (!is_letter(method.text[i]) && method.text[i] != '-')
            return;
    if (method.length > 0 && slash != NULL && (slash == target.text || slash[-1] == ':')) {
        line->fields[FIELD_METHOD] = method;
        line->fields[FIELD_TARGET] = target;
    }
}

void line_set_request(struct line *line, struct span request)
{
    const struct span method = take_word(&request);
    const char *space = find_char(request, ' ');

    line_set_target(line, method, space != NULL ? between(request.text, space) : request);
}

int line_status(struct span text)
{
    if (text.length != 3 || count_digits(text) != 3)
        return -1;
    return (text.text[0] - '0') * 100 + (text.text[1] - '0') * 10 + (text.text[2] - '0');
}

bool line_is_name(struct span word)
{
    bool has_letter = false;

    for (size_t i = 0; i < word.length; i++) {
        const char c = word.text[i];
        has_letter |= is_letter(c);
        if (!is_letter(c) && !is_digit(c) && c != '.' && c != '-' && c != '_')
            return span_is(word, "unix:");
    }
    return is_dash(word) || (has_letter && word.length <= HOST_NAME_LONGEST);
}

struct span line_client_among(struct span hops, const struct netset *trusted)
{
    struct span client = {"", 0};
    struct span hop;
    struct addr addr;

    while (span_next(&hops, ",", &hop)) {
        hop = span_trim(hop);
        if (first_word(hop).length < hop.length || !addr_parse(hop, &addr))
            continue;
        if (trusted == NULL)
            return hop;
        if (client.length == 0 || !netset_contains(trusted, &addr))
            client = hop;
    }
    return client;
}

/* Reads the escape that starts `rest`, and returns its length. An unknown one stays as it is. */
static size_t read_escape(struct span rest, char *byte)
{
    static const char letters[] = "\"\\/bfnrtv";
    static const char meanings[] = "\"\\/\b\f\n\r\t\v";
    const size_t start = starts_with(rest, "\\x") ? 2 : starts_with(rest, "\\u00") ? 4 : 0;
    const int hex = start > 0 && rest.length >= start + 2 ? text_hex_byte(rest.text + start) : -1;
    const char *letter =
        rest.length >= 2 && rest.text[1] != '\0' ? strchr(letters, rest.text[1]) : NULL;

    *byte = (char)(hex >= 0 ? hex : letter != NULL ? meanings[letter - letters] : '\\');
    return hex >= 0 ? start + 2 : letter != NULL ? 2 : 1;
}

struct span line_unescape(struct span field, char *to)
{
    size_t length = 0;

    while (field.length > 0) {
        const char *escape = find_char(field, '\\');
        const size_t plain = escape != NULL ? (size_t)(escape - field.text) : field.length;
        memcpy(to + length, field.text, plain);
        length += plain;
        field = after(field, plain);
        if (escape != NULL)
            field = after(field, read_escape(field, &to[length++]));
    }
    to[length] = '\0';
    return (struct span){to, length};
}
