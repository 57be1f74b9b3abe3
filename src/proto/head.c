#include "config.h"

#include "proto/head.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"

static bool starts_with(struct span line, const char *prefix)
{
    return line.length >= strlen(prefix) && strncasecmp(line.text, prefix, strlen(prefix)) == 0;
}

static int status_of(struct span value)
{
    int64_t status = 0;
    value = span_trim(value);
    value.length = min_size(value.length, 3);
    return units_number(value, &status) ? (int)status : 0;
}

static bool read_line(struct head *head, struct span line)
{
    struct span name;

    if (head->length == 0 && starts_with(line, "HTTP/")) {
        span_next(&line, " ", &name);
        head->http_version = name.length;
        head->status = status_of(line);
        return head->status != 0;
    }
    if (head->length > 0 && (*line.text == ' ' || *line.text == '\t'))
        return true;

    span_next(&line, ":", &name);
    if (span_is(name, "Status"))
        head->status = status_of(line);
    head->has_location |= span_is(name, "Location");
    return line.text != NULL;
}

enum parse head_parse(struct head *head, struct span answer, const char **problem)
{
    const size_t usable = min_size(answer.length, HEAD_MAX_SIZE);

    while (head->length < usable) {
        const char *start = answer.text + head->length;
        const char *end = memchr(start, '\n', usable - head->length);
        if (end == NULL)
            break;
        const struct span line = {start, (size_t)(end - start)};
        if (line.length == 0 || span_is(line, "\r")) {
            head->newline = line.length == 0 ? "\n" : "\r\n";
            return PARSE_DONE;
        }
        if (!read_line(head, line)) {
            *problem = "its answer does not start with CGI headers";
            return PARSE_BAD;
        }
        head->length += line.length + 1;
    }
    *problem = "the headers of its answer are over 64 KiB";
    return usable < HEAD_MAX_SIZE ? PARSE_MORE : PARSE_BAD;
}

bool head_has_field(const struct head *head, const char *answer, const char *prefix)
{
    struct span rest = {answer, head->length};
    struct span line;

    while (span_next(&rest, "\n", &line))
        if (starts_with(line, prefix))
            return true;
    return false;
}

bool head_next_field(struct span *rest, const char *name, struct span *value)
{
    struct span found;

    while (span_next(rest, "\n", value)) {
        if (span_next(value, ":", &found) && span_is(found, name)) {
            *value = span_trim(*value);
            return true;
        }
    }
    return false;
}
