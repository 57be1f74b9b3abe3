/* access_log.c: the input is lines of an access log, read with no format and with several; its
 * first line is also tried as a format. A line's time is the one that it shows, and nothing that a
 * client puts in its User-Agent changes the other fields, in any form. */
#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/compat.h"
#include "ctl/logs/parser.h"
#include "fuzz.h"

#define START "192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] \"GET /a HTTP/1.1\" 200 5 \"-\" \""

static const char *const formats[] = {
    "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\"",
    "%v:%p %{X-Forwarded-For}i %a %{%F %T}t.%{msec_frac}t %{%z}t %m %U%q %D %{User-Agent}i",
    "$msec|$remote_addr|$host$request_uri|$status|$upstream_response_time",
    "{\"t\":\"$time_iso8601\",\"a\":\"$remote_addr\",\"r\":\"$request\"}"};
static const struct parser_options no_options;

static void check_fields(const struct line *line)
{
    for (size_t i = 0; i < FIELDS; i++) {
        const struct span field = line->fields[i];
        char *room = malloc(field.length + 1);
        REQUIRE(room != NULL && line_unescape(field, room).length <= field.length);
        free(room);
    }
    REQUIRE(line->status >= 0 && line->status <= 999 && line->time_ms >= 0);
    REQUIRE(line->duration_us >= 0);
    REQUIRE(line->fields[FIELD_CLIENT].length > 0);
    REQUIRE((line->fields[FIELD_METHOD].length > 0) == (line->fields[FIELD_TARGET].length > 0));
}

/* Written out again in UTC, the time is read as the same. */
static void check_time(int64_t ms)
{
    char text[128];
    struct tm parts;
    struct line again;
    struct parser parser = {.options = &no_options};

    if (ms >= INT64_C(253402300800000)) /* the year 10000 */
        return;
    strftime(text, sizeof text, "h - - [%d/%b/%Y:%H:%M:%S +0000] \"-\" 200",
             compat_gmtime(ms / SECOND_MS, &parts));
    REQUIRE(parser_read(&parser, span_of(text), &again) == NULL);
    REQUIRE(again.time_ms == ms - ms % SECOND_MS);
}

/* As Apache logs a User-Agent. */
static void check_as_agent(struct arena *arena, const struct parser_options *options,
                           const char *start, struct span agent)
{
    char *text = arena_alloc(arena, strlen(start) + 2 * agent.length + 3);
    char *end = text + snprintf(text, strlen(start) + 2, "%sx", start);
    struct parser parser = {.options = options};
    struct line line;

    for (size_t i = 0; i < agent.length; i++) {
        if (agent.text[i] == '"' || agent.text[i] == '\\')
            *end++ = '\\';
        *end++ = agent.text[i];
    }
    *end++ = '"';
    REQUIRE(parser_read(&parser, (struct span){text, (size_t)(end - text)}, &line) == NULL);
    REQUIRE(span_is(line.fields[FIELD_CLIENT], "192.0.2.1") && line.status == 200 &&
            span_is(line.fields[FIELD_TARGET], "/a") && line.fields[FIELD_FORWARDED].length == 0);
    const struct span read =
        line_unescape(line.fields[FIELD_AGENT], arena_alloc(arena, (size_t)(end - text)));
    REQUIRE(read.length > 0 && fuzz_same((struct span){read.text + 1, read.length - 1}, agent));
    parser_free(&parser);
}

static void check_lines(const struct parser_options *options, struct span input)
{
    struct parser parser = {.options = options};
    struct span text;
    struct line line;

    while (span_next(&input, "\n", &text)) {
        if (parser_read(&parser, text, &line) != NULL)
            continue;
        REQUIRE(parser.copies >= 1);
        check_fields(&line);
        check_time(line.time_ms);
    }
    parser_free(&parser);
}

static const struct parser_options *known_formats(void)
{
    static struct parser_options options = {.formats_only = true};
    static struct format compiled[COUNT_OF(formats)];
    static struct arena arena;
    static struct netset trusted;
    struct network network;

    if (options.trusted != NULL)
        return &options;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        REQUIRE(format_compile(&compiled[i], formats[i], &arena) == NULL);
        options.formats[options.format_count++] = &compiled[i];
    }
    REQUIRE(network_parse("10.0.0.0/8", &network) == NULL &&
            netset_add(&trusted, &arena, &network));
    netset_seal(&trusted);
    options.trusted = &trusted;
    return &options;
}

void fuzz_one(struct span input)
{
    static struct format own;
    const struct parser_options with_own = {{&own}, 1, false, known_formats()->trusted};
    struct arena arena = {.failed = false};
    struct span rest = input;
    struct span first;

    check_lines(&no_options, input);
    check_lines(known_formats(), input);
    if (span_next(&rest, "\n", &first) &&
        format_compile(&own, arena_copy(&arena, first.text, first.length), &arena) == NULL)
        check_lines(&with_own, rest);
    check_as_agent(&arena, &no_options, START, input);
    check_as_agent(&arena, &no_options, "Oct 10 13:55:36 10.0.0.5 httpd[7]: " START, input);
    check_as_agent(&arena, known_formats(), "web-1  | " START, input);
    arena_free(&arena);
}
