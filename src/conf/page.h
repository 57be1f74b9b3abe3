/* page.h: the HTML refusal page, cut into plain text and {{placeholders}}. */
#ifndef STINTD_CONF_PAGE_H
#define STINTD_CONF_PAGE_H

#include "base/text.h"
#include "conf/report.h"

#define PAGE_MAX_SIZE (256 * KIB)

enum placeholder {
    PLACEHOLDER_STATUS,
    PLACEHOLDER_LIMIT,
    PLACEHOLDER_RATE,
    PLACEHOLDER_RETRY_AFTER,
    PLACEHOLDER_RETRY_AT,
    PLACEHOLDER_WAIT,
    PLACEHOLDER_CLIENT,
    PLACEHOLDER_PATH,
    PLACEHOLDER_NOTICE,
    PLACEHOLDER_REQUEST_ID,
    PLACEHOLDER_TITLE,
    PLACEHOLDER_REASON,
    PLACEHOLDER_NONE
};

struct page {
    struct page_piece {
        struct span text;
        enum placeholder then;
    } * pieces;
    size_t count;
};

/* The page points into `html`. `file` is for the report. */
void page_parse(struct page *page, struct arena *arena, const char *html, const char *file,
                struct report *report);
/* www/refusal.html, embedded at build time. */
extern const unsigned char embedded_refusal_html[];

#endif
