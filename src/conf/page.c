#include "config.h"

#include "conf/page.h"

#include <string.h>

static const char *const names[PLACEHOLDER_NONE] = {
    "status", "limit", "rate",   "retry_after", "retry_at", "wait",
    "client", "path",  "notice", "request_id",  "title",    "reason",
};

static void add_piece(struct page *page, struct arena *arena, struct page_piece piece)
{
    struct page_piece *pieces = arena_grow(arena, page->pieces, page->count, sizeof *pieces);
    if (pieces != NULL) {
        pieces[page->count++] = piece;
        page->pieces = pieces;
    }
}

static enum placeholder placeholder_named(struct span word, struct place place,
                                          struct report *report)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (span_is(word, names[i]))
            return (enum placeholder)i;
    report_error(report, place,
                 "unknown placeholder {{%.*s}}; there are status, limit, rate, retry_after, "
                 "retry_at, wait, client, path, notice, request_id, title and reason",
                 (int)word.length, word.text);
    return PLACEHOLDER_NONE;
}

void page_parse(struct page *page, struct arena *arena, const char *html, const char *file,
                struct report *report)
{
    struct place place = {file, 1, NULL};
    const char *start = html;

    for (const char *at = html; *at != '\0'; at++) {
        place.line += *at == '\n';
        if (!text_starts(at, "{{"))
            continue;
        /* Braces around anything but a word belong to the page's own style or script. */
        const struct span inside = {at + 2, strspn(at + 2, TEXT_LETTERS TEXT_BLANKS "_-")};
        const char *end = inside.text + inside.length;
        if (span_trim(inside).length == 0 || !text_starts(end, "}}"))
            continue;
        add_piece(page, arena,
                  (struct page_piece){{start, (size_t)(at - start)},
                                      placeholder_named(span_trim(inside), place, report)});
        start = end + 2;
    }
    add_piece(page, arena, (struct page_piece){span_of(start), PLACEHOLDER_NONE});
}
