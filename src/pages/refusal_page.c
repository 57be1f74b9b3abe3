#include "config.h"

#include "pages/refusal_page.h"

#include <inttypes.h>
#include <string.h>

#include "admit/match.h"
#include "base/units.h"

#define VALUE_MAX 1024

const char *wait_in_words(int64_t seconds, char text[WAIT_TEXT_SIZE])
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, " day"}, {3600, " hour"}, {60, " minute"}, {1, " second"}};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(units) && seconds < 2 * units[unit].seconds)
        unit++;
    const int64_t count = divide_up(seconds, units[unit].seconds);
    char *end = stpcpy(units_put_number(text, count), units[unit].name);
    if (count != 1)
        memcpy(end, "s", sizeof "s");
    return text;
}

static const char *value_of(const struct admission *admission, enum placeholder placeholder,
                            char text[WAIT_TEXT_SIZE])
{
    const struct decision *decision = &admission->decision;

    switch (placeholder) {
    case PLACEHOLDER_STATUS:
        snprintf(text, WAIT_TEXT_SIZE, "%d", decision->status);
        return text;
    case PLACEHOLDER_RETRY_AFTER:
        snprintf(text, WAIT_TEXT_SIZE, "%" PRId64, decision_retry_after_s(decision));
        return text;
    case PLACEHOLDER_RETRY_AT:
        return units_format_time(decision->now_ms + decision->wait_ms + SECOND_MS - 1, text);
    case PLACEHOLDER_WAIT:
        return wait_in_words(decision_retry_after_s(decision), text);
    case PLACEHOLDER_LIMIT:
        return decision->rule;
    case PLACEHOLDER_RATE:
        return decision->rate;
    case PLACEHOLDER_CLIENT:
        return admission->facts.address_text;
    case PLACEHOLDER_PATH:
        return admission->facts.paths.requested;
    case PLACEHOLDER_REQUEST_ID:
        return admission->request_id != NULL ? admission->request_id : "";
    default:
        return "";
    }
}

/* A path must also be safe as a link. A browser reads a backslash as a slash and skips tabs and
 * line breaks, so that either could lead to another host. */
static bool add_escaped(struct buffer *to, const char *text)
{
    static const char special[] = "&<>\"'`";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;", "&#96;"};
    bool added = true;

    for (size_t i = 0; added && text[i] != '\0' && i < VALUE_MAX; i++) {
        const unsigned char c = (unsigned char)text[i];
        const char *named = strchr(special, c);
        if (named != NULL)
            added = buffer_printf(to, "%s", entities[named - special]);
        else if (c < ' ' || strchr("\\%?#", c) != NULL)
            added = buffer_printf(to, "%%%02X", c);
        else
            added = buffer_add(to, &text[i], 1);
    }
    return added;
}

/* That of the refusing limit's site, or else of the first site that the request belongs to. */
static const struct page *page_for(const struct admission *admission)
{
    const struct limit *limit = admission->decision.limit;
    const struct site *own = limit != NULL ? limit->conditions.site : NULL;
    const struct conf *conf = admission->facts.conf;

    if (own != NULL && own->refusal_page.count > 0)
        return &own->refusal_page;
    /* Matching notes what it learns, so it gets a copy. */
    struct facts facts = admission->facts;
    for (size_t i = 0; i < conf->site_count; i++)
        if (conf->sites[i].refusal_page.count > 0 &&
            match_holds(&facts, conf->sites[i].match, MATCH_WIDELY))
            return &conf->sites[i].refusal_page;
    return &conf->refusal_page;
}

bool refusal_page_is_own(const struct admission *admission)
{
    const struct conf *conf = admission->facts.conf;

    return conf->has_own_refusal_page || page_for(admission) != &conf->refusal_page;
}

bool refusal_page_write(const struct admission *admission, const char *notice, struct buffer *to)
{
    const struct page *page = page_for(admission);
    char text[WAIT_TEXT_SIZE];

    for (const struct page_piece *piece = page->pieces; piece < page->pieces + page->count; piece++)
        if (!buffer_add(to, piece->text.text, piece->text.length) ||
            !add_escaped(to, piece->then == PLACEHOLDER_NOTICE
                                 ? notice
                                 : value_of(admission, piece->then, text)))
            return false;
    return true;
}
