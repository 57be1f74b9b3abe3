#include "config.h"

#include "ctl/logs/format.h"

#include "ctl/ctl.h"
#include "ctl/logs/scan.h"
#include "ctl/logs/timestamp.h"

#define NAME_CHARS TEXT_LETTERS TEXT_DIGITS "_"

struct compiler {
    struct format *format;
    struct arena *arena;
    const char *problem;
};

static bool has_role(const struct format_item *item, enum role role)
{
    return item->meaning != NULL && item->meaning->role == role;
}

static struct format_item *last_item(const struct compiler *compiler)
{
    struct format *format = compiler->format;
    return format->count > 0 ? &format->items[format->count - 1] : NULL;
}

static void add(struct compiler *compiler, struct format_item item)
{
    if (compiler->format->count == FORMAT_ITEMS_MAX)
        compiler->problem = "has too many fields";
    else
        compiler->format->items[compiler->format->count++] = item;
}

static void add_text(struct compiler *compiler, const char *text, size_t length)
{
    struct format_item *last = last_item(compiler);

    if (last != NULL && last->kind == ITEM_TEXT && end_of(last->text) == text)
        last->text.length += length;
    else
        add(compiler, (struct format_item){.kind = ITEM_TEXT, .text = {text, length}});
}

/* By nginx's name for it. A value that follows a path at once is its query, as in %U%q. */
static void add_value(struct compiler *compiler, const char *name)
{
    const struct format_item item = {.kind = ITEM_VALUE, .meaning = record_meaning(name)};
    const struct format_item *last = last_item(compiler);

    if (last == NULL || last->kind != ITEM_VALUE || has_role(last, ROLE_HOST) ||
        (last->meaning == NULL && item.meaning != NULL))
        add(compiler, item);
    else if (item.meaning != NULL && !has_role(&item, ROLE_QUERY))
        compiler->problem = "has two fields with nothing between them";
}

static void add_strftime(struct compiler *compiler, const char *text)
{
    static const char shorthands[] = "FTRDrcntP";
    static const char *const spelt_out[] = {"%Y-%m-%d", "%H:%M:%S",    "%H:%M",
                                            "%m/%d/%y", "%I:%M:%S %p", "%a %b %e %H:%M:%S %Y",
                                            "\n",       "\t",          "%p"};

    for (; *text != '\0'; text++) {
        if (*text != '%' || text[1] == '\0' || *++text == '%') {
            add_text(compiler, text, 1);
            continue;
        }
        text += strchr("-_0EO", *text) != NULL && text[1] != '\0';
        const char *shorthand = strchr(shorthands, *text == 'X' ? 'T' : *text == 'x' ? 'D' : *text);
        if (shorthand != NULL)
            add_strftime(compiler, spelt_out[shorthand - shorthands]);
        else if (strchr(TIMESTAMP_CONVERSIONS, *text) != NULL)
            add(compiler, (struct format_item){.kind = ITEM_TIME_PART, .conversion = *text});
        else
            add_value(compiler, "");
    }
}

/* Apache's %{ARGUMENT}t. */
static void add_time(struct compiler *compiler, struct span argument)
{
    if (!take(&argument, "begin:") && !take(&argument, "end:") &&
        (span_is(argument, "begin") || span_is(argument, "end")))
        argument.length = 0;
    if (argument.length == 0) {
        add_text(compiler, "[", 1);
        add_value(compiler, "time_local");
        add_text(compiler, "]", 1);
    } else if (ends_with(argument, "sec_frac")) {
        add_strftime(compiler, "%f");
    } else {
        add_strftime(compiler, ends_with(argument, "sec") ? "%s" : argument.text);
    }
}

/* nginx's name for Apache's %{ARGUMENT}LETTER. */
static const char *nginx_name(struct arena *arena, char letter, const char *argument)
{
    static const struct {
        char letter;
        const char *name;
    } names[] = {{'a', "remote_addr"}, {'h', "remote_host"}, {'l', "ident"},
                 {'u', "remote_user"}, {'r', "request"},     {'m', "request_method"},
                 {'U', "uri"},         {'q', "args"},        {'s', "status"},
                 {'v', "server_name"}, {'V', "host"},        {'A', "server_addr"},
                 {'D', "duration_us"}, {'b', "bytes_sent"},  {'B', "bytes_sent"},
                 {'O', "bytes_sent"},  {'I', "bytes_sent"},  {'p', "server_port"}};

    if (letter == 'i') {
        const char *name = ctl_must(arena_printf(arena, "http_%s", argument));
        const struct meaning *meaning = record_meaning(name);
        return meaning != NULL && meaning->role >= ROLE_HOST ? name : "";
    }
    if (letter == 'T')
        return ctl_must(arena_printf(arena, "duration_%s", *argument != '\0' ? argument : "s"));
    if ((letter == 'a' || letter == 'h') && strcmp(argument, "c") == 0)
        return "realip_remote_addr";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].letter == letter)
            return names[i].name;
    return "";
}

/* Takes what follows a %, and returns the rest. */
static const char *add_apache_directive(struct compiler *compiler, const char *text)
{
    static const char modifiers[] = "<>!," TEXT_DIGITS;
    const char *argument = "";

    text += strspn(text, modifiers);
    if (*text == '{' && strchr(text, '}') != NULL) {
        const size_t length = strcspn(++text, "}");
        argument = ctl_must(arena_copy(compiler->arena, text, length));
        text += length + 1;
        text += strspn(text, modifiers);
    }
    if (*text == '^' && strspn(text + 1, TEXT_LETTERS) >= 2) {
        add_value(compiler, "");
        return text + strlen("^FB");
    }
    if (!is_letter(*text)) {
        compiler->problem = "has a % that starts no directive";
        return text;
    }
    if (*text == 't')
        add_time(compiler, span_of(argument));
    else
        add_value(compiler, nginx_name(compiler->arena, *text, argument));
    return text + 1;
}

/* Takes what follows a $, and returns the rest. */
static const char *add_nginx_variable(struct compiler *compiler, const char *text)
{
    const bool braced = *text == '{';
    const size_t length = strspn(text + braced, NAME_CHARS);
    const char *name = ctl_must(arena_copy(compiler->arena, text + braced, length));

    add_value(compiler, name);
    text += braced + length;
    return text + (braced && *text == '}');
}

static bool is_nginx_variable(const char *text)
{
    return *text == '$' && (is_letter(text[1]) || text[1] == '{');
}

/* Copies up to the closing `quote`, as a server reads a string in its configuration. */
static const char *copy_string(const char *text, char quote, char **to)
{
    for (; *text != '\0' && *text != quote; text++) {
        if (*text == '\\' && text[1] != '\0' && strchr("\"'\\tn", text[1]) != NULL) {
            text++;
            *(*to)++ = (char)(*text == 't' ? '\t' : *text == 'n' ? '\n' : *text);
        } else if (*text == '\\' && text[1] == '\n') {
            text++;
        } else {
            *(*to)++ = *text;
        }
    }
    return text + (*text != '\0');
}

/* Whether the text is a string with the quotes that it has in a configuration. */
static bool is_quoted(struct span text)
{
    const char *end = starts_with(text, "\"") ? find_unescaped(after(text, 1), '"') : NULL;

    if (end == NULL)
        return starts_with(text, "'");
    for (end++; end < end_of(text); end++)
        if (*end == '%' || *end == '$')
            return false;
    return true;
}

static const char *unquote(struct compiler *compiler, const char *text)
{
    char *plain = ctl_must(arena_alloc(compiler->arena, strlen(text) + 1));
    char *to = plain;
    const struct span whole = span_trim(span_of(text));
    const struct span word = first_word(whole);

    if (!is_quoted(whole) && !span_is(word, "LogFormat") && !span_is(word, "log_format") &&
        !span_is(word, "CustomLog") && !starts_with(word, "accesslog.format")) {
        copy_string(text, '\0', &to);
        return text_trim(plain);
    }
    compiler->format->escapes = strstr(text, "escape=none") == NULL;
    while ((text = strpbrk(text, "\"'")) != NULL) {
        if (span_is(word, "CustomLog"))
            to = plain;
        text = copy_string(text + 1, *text, &to);
    }
    *to = '\0';
    return text_trim(plain);
}

/* The place of the first value of that role; `count` if there is none. */
static size_t place_of(const struct format *format, enum role role)
{
    size_t at = 0;

    while (at < format->count && !has_role(&format->items[at], role))
        at++;
    return at;
}

static bool has_time_part(const struct format *format, const char *conversions)
{
    for (size_t i = 0; i < format->count; i++)
        if (format->items[i].kind == ITEM_TIME_PART &&
            strchr(conversions, format->items[i].conversion) != NULL)
            return true;
    return false;
}

static const char *check(struct format *format)
{
    const size_t forwarded = place_of(format, ROLE_FORWARDED);
    const size_t request =
        min_size(place_of(format, ROLE_REQUEST),
                 min_size(place_of(format, ROLE_TARGET), place_of(format, ROLE_PATH)));

    format->forwarded_leads = forwarded < request;
    format->has_date_parts =
        has_time_part(format, "s") || (has_time_part(format, "Yy") && has_time_part(format, "de") &&
                                       has_time_part(format, "mbBh") && has_time_part(format, "S"));
    if (min_size(place_of(format, ROLE_CLIENT), forwarded) == format->count)
        return "has no client, such as %h or $remote_addr";
    if (place_of(format, ROLE_TIME) == format->count && !format->has_date_parts)
        return "has no date and time, such as %t or $time_local";
    if (request == format->count)
        return "has no request, such as %r or $request";
    return NULL;
}

const char *format_compile(struct format *format, const char *text, struct arena *arena)
{
    struct compiler compiler = {format, arena, NULL};
    bool nginx = false;

    format->count = 0;
    format->escapes = true;
    text = unquote(&compiler, text);
    for (const char *at = text; *at != '\0'; at++)
        nginx |= is_nginx_variable(at);
    while (*text != '\0' && compiler.problem == NULL) {
        if (nginx && is_nginx_variable(text)) {
            text = add_nginx_variable(&compiler, text + 1);
        } else if (!nginx && *text == '%' && *++text != '%') {
            text = add_apache_directive(&compiler, text);
        } else {
            add_text(&compiler, text++, 1);
        }
    }
    return compiler.problem != NULL ? compiler.problem : check(format);
}
