#include "config.h"

#include "proto/forwarded.h"

#include <ctype.h>
#include <string.h>

enum hop_format forwarded_format(const char *variable)
{
    if (strcmp(variable, "HTTP_FORWARDED") == 0)
        return HOPS_RFC_7239;
    return strcmp(variable, "HTTP_CLOUDFRONT_VIEWER_ADDRESS") == 0 ? HOPS_WITH_PORT
                                                                   : HOPS_ADDRESSES;
}

/* Takes what follows the last separator. With `quotes`, one inside a quoted string does not count.
 * Seen from its end, such a string starts at the first quote that follows no backslash. */
static struct span take_last(struct span *list, char separator, bool quotes)
{
    const char *text = list->text;
    size_t start = list->length;
    bool quoted = false;

    for (; start > 0 && (quoted || text[start - 1] != separator); start--)
        if (quotes && text[start - 1] == '"')
            quoted = !quoted || (start > 1 && text[start - 2] == '\\');
    const struct span last = {text + start, list->length - start};
    list->length = start > 0 ? start - 1 : 0;
    return span_trim(last);
}

struct span forwarded_take_last(struct span *list, enum hop_format format)
{
    return take_last(list, ',', format == HOPS_RFC_7239);
}

/* Takes the quotes off a value. False if it has one that belongs to no quoted string. */
static bool strip_quotes(struct span *value)
{
    if (value->length < 2 || value->text[0] != '"')
        return value->length == 0 || memchr(value->text, '"', value->length) == NULL;
    size_t at = 1;
    while (at < value->length && value->text[at] != '"')
        at += value->text[at] == '\\' ? 2 : 1;
    *value = (struct span){value->text + 1, value->length - 2};
    return at == value->length + 1;
}

/* A second `for`, or a stray quote, is what a proxy writes if it copies the client's Host into
 * `host` unescaped. Then none can be believed. */
struct span forwarded_node(struct span element, enum hop_format format)
{
    struct span node = {NULL, 0};

    if (format != HOPS_RFC_7239)
        return element;
    while (element.length > 0) {
        struct span value = take_last(&element, ';', true);
        struct span name = {NULL, 0};
        span_next(&value, "=", &name);
        value = span_trim(value);
        const bool is_for = span_is(span_trim(name), "for");
        if (memchr(name.text, '"', name.length) != NULL || !strip_quotes(&value) ||
            (is_for && node.text != NULL))
            return span_of("");
        if (is_for)
            node = value;
    }
    return node.text != NULL ? node : span_of("");
}

static bool parse_before_port(struct span node, struct addr *addr)
{
    size_t length = node.length;

    while (length > 0 && isdigit((unsigned char)node.text[length - 1]))
        length--;
    return length > 0 && length < node.length && node.text[length - 1] == ':' &&
           addr_parse((struct span){node.text, length - 1}, addr);
}

bool forwarded_address(struct span node, enum hop_format format, struct addr *addr)
{
    char plain[ADDR_WRITTEN_SIZE];
    size_t length = 0;

    if (format == HOPS_WITH_PORT)
        return parse_before_port(node, addr) || addr_parse(node, addr);
    if (format == HOPS_RFC_7239) {
        for (size_t i = 0; i < node.length && length < sizeof plain; i++)
            if (node.text[i] != '\\')
                plain[length++] = node.text[i];
        node = (struct span){plain, length};
    }
    return addr_parse(node, addr) || parse_before_port(node, addr);
}

/* nginx says "unix:", with the peer's path if it has one. lighttpd gives the path of its socket. */
bool forwarded_is_unix(struct span node)
{
    return (node.length > 0 && *node.text == '/') ||
           (node.length >= strlen("unix:") && text_starts(node.text, "unix:"));
}
