#include "config.h"

#include "ctl/logs/parser.h"

#include <stdlib.h>

#include "base/units.h"
#include "ctl/ctl.h"
#include "ctl/logs/json_log.h"
#include "ctl/logs/scan.h"

#define DOCKER_PIECE (16 * KIB)
#define WRAPPERS_MAX 3
#define REPEATS_MAX 100000

/* Keeps a piece of a line. With the last one, `text` becomes the whole. */
static const char *join(struct parser *parser, struct span *text, bool is_last)
{
    if (is_last && parser->pieces_length == 0)
        return NULL;
    if (parser->pieces == NULL)
        parser->pieces = ctl_must(malloc(PARSER_LINE_MAX));
    const size_t length = min_size(parser->pieces_length + text->length, PARSER_LINE_MAX + 1);
    if (length <= PARSER_LINE_MAX)
        memmove(parser->pieces + parser->pieces_length, text->text, text->length);
    parser->pieces_length = is_last ? 0 : length;
    parser->copies = is_last;
    *text = (struct span){parser->pieces, length};
    return !is_last ? PARSER_UNFINISHED : length > PARSER_LINE_MAX ? PARSER_TOO_LONG : NULL;
}

/* Kubernetes' runtimes write TIME stdout F LINE, with P for each piece but the last. */
static const char *unwrap_cri(struct parser *parser, struct span *text)
{
    struct span rest = *text;

    if (rest.length < strlen("2025-10-10T") || rest.text[4] != '-' || rest.text[10] != 'T')
        return NULL;
    take_word(&rest);
    const bool is_last = take(&rest, "stdout F");
    if (!is_last && !take(&rest, "stdout P"))
        return NULL;
    take(&rest, " ");
    *text = rest;
    return join(parser, text, is_last);
}

/* rsyslog writes PREFIX message repeated N times: [ LINE], before any quote of the line's. */
static void unwrap_repeats(struct parser *parser, struct span *text)
{
    struct span rest = *text;
    int64_t count = 0;

    while (rest.length > 0 && *rest.text != '"' && !take(&rest, "message repeated "))
        if (is_dash(take_word(&rest)))
            return;
    if (units_number(take_word(&rest), &count) && count >= 1 && count <= REPEATS_MAX &&
        take(&rest, "times: [")) {
        *text = span_trim((struct span){rest.text, rest.length - 1});
        parser->copies = count;
    }
}

/* The object that the line ends with, after any prefix. Empty if there is none. */
static struct span json_in(struct span text)
{
    const char *start = ends_with(text, "}") ? find_char(text, '{') : NULL;

    if (start == NULL || !starts_with(past_blanks(between(start + 1, end_of(text))), "\""))
        return (struct span){text.text, 0};
    return between(start, end_of(text));
}

/* Those for JSON, or the others. */
static bool match_formats(struct parser *parser, struct span text, bool json, struct line *line)
{
    const struct parser_options *options = parser->options;

    for (size_t i = 0; i < options->format_count; i++)
        if (starts_with(options->formats[i]->items[0].text, "{") == json &&
            format_match(options->formats[i], text, options->trusted, &parser->arena, line))
            return true;
    return false;
}

static const char *read_plain(struct parser *parser, struct span text, struct line *line)
{
    if (match_formats(parser, text, false, line))
        return NULL;
    if (text.length >= 4 && (text.text[1] == '\0' || text.text[2] == '\0' || text.text[3] == '\0'))
        return "it is UTF-16 or not text; logs are read as ASCII or UTF-8";
    if (parser->options->formats_only)
        return "it does not fit --format";
    return common_log_read(text, parser->options->trusted, &parser->cache, line);
}

static const char *read_text(struct parser *parser, struct span text, int depth, struct line *line)
{
    const char *problem = depth == 0 ? unwrap_cri(parser, &text) : NULL;
    struct span wrapped = {NULL, 0};

    if (problem != NULL)
        return problem;
    text = span_trim(text);
    if (ends_with(text, "]"))
        unwrap_repeats(parser, &text);
    const struct span json = json_in(text);
    /* A plain line may end in JSON too, as one with the request's body does. */
    if (json.length < text.length || json.length == 0) {
        problem = read_plain(parser, text, line);
        if (problem == NULL || json.length == 0)
            return problem;
    }
    if (match_formats(parser, json, true, line))
        return NULL;
    problem = json_log_read(json, parser->options->trusted, &parser->arena, line, &wrapped);
    if (wrapped.text == NULL || depth == WRAPPERS_MAX)
        return problem;
    problem = depth > 0 ? NULL
                        : join(parser, &wrapped,
                               wrapped.length < DOCKER_PIECE || ends_with(wrapped, "\n") ||
                                   !starts_with(json, "{\"log\":"));
    return problem != NULL ? problem : read_text(parser, wrapped, depth + 1, line);
}

const char *parser_read(struct parser *parser, struct span text, struct line *line)
{
    if (parser->arena.blocks != NULL)
        arena_free(&parser->arena);
    parser->copies = 1;
    return read_text(parser, text, 0, line);
}

void parser_free(struct parser *parser)
{
    arena_free(&parser->arena);
    free(parser->pieces);
    *parser = (struct parser){.options = parser->options};
}
