#include "config.h"

#include "pages/refusal_page.h"

#include <inttypes.h>
#include <string.h>

#include "admit/match.h"
#include "base/units.h"

#define VALUE_MAX 1024
#define BANNED "This site has banned you."

/* Returns the end of what it has written. */
static char *put_amount(char *to, int64_t count, const char *unit)
{
    return text_put(text_put(units_put_number(to, count), unit), count == 1 ? "" : "s");
}

const char *wait_in_words(int64_t seconds, char text[WAIT_TEXT_SIZE])
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, " day"}, {3600, " hour"}, {60, " minute"}, {1, " second"}};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(units) && seconds < 2 * units[unit].seconds)
        unit++;
    /* A whole hour or day is too coarse, so the next unit tells the rest. */
    const size_t fine = units[unit].seconds >= 3600 ? unit + 1 : unit;
    const int64_t rounded = divide_up(seconds, units[fine].seconds) * units[fine].seconds;
    const int64_t count = rounded / units[unit].seconds;
    const int64_t rest = rounded % units[unit].seconds / units[fine].seconds;
    char *end = put_amount(text, count, units[unit].name);
    if (rest > 0)
        put_amount(text_put(end, " and "), rest, units[fine].name);
    return text;
}

struct wording {
    const char *title, *reason;
};

static struct wording wording_of(const struct decision *decision)
{
    switch (decision->kind) {
    case DECISION_MANUAL_BAN:
        return (struct wording){"You are banned", BANNED};
    case DECISION_BAN:
        return (struct wording){"Please wait", "This site has banned you from these pages for a "
                                               "while, because you went over its limit."};
    case DECISION_SHIELD:
        return (struct wording){OVERLOAD_TITLE, OVERLOAD_REASON};
    default:
        return (struct wording){"Please wait", "This site limits requests so that it stays usable "
                                               "for everyone, and that limit has been reached."};
    }
}

static const char *value_of(const struct admission *admission, int64_t wait_s,
                            enum placeholder placeholder, char text[WAIT_TEXT_SIZE])
{
    const struct decision *decision = &admission->decision;
    const int64_t wait_ms =
        wait_s == decision_retry_after_s(decision) ? decision->wait_ms : wait_s * SECOND_MS;

    switch (placeholder) {
    case PLACEHOLDER_STATUS:
        snprintf(text, WAIT_TEXT_SIZE, "%d", decision->status);
        return text;
    case PLACEHOLDER_RETRY_AFTER:
        snprintf(text, WAIT_TEXT_SIZE, "%" PRId64, wait_s);
        return text;
    case PLACEHOLDER_RETRY_AT:
        return units_format_time(decision->now_ms + wait_ms + SECOND_MS - 1, text);
    case PLACEHOLDER_WAIT:
        return wait_in_words(wait_s, text);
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

/* A page that does not give the reason would blame a limit for a manual ban. */
static bool add_notice(const struct decision *decision, const struct page *page, const char *notice,
                       struct buffer *to)
{
    bool tells_ban = decision->kind == DECISION_MANUAL_BAN;

    for (size_t i = 0; tells_ban && i < page->count; i++)
        tells_ban = page->pieces[i].then != PLACEHOLDER_REASON;
    return (!tells_ban || buffer_add_text(to, BANNED " ")) && buffer_add_text(to, notice);
}

bool refusal_page_write(const struct admission *admission, int64_t wait_s, const char *notice,
                        struct buffer *to)
{
    const struct page *page = page_for(admission);
    const struct wording wording = wording_of(&admission->decision);
    char text[WAIT_TEXT_SIZE];
    bool added = true;

    for (size_t i = 0; added && i < page->count; i++) {
        const struct page_piece *piece = &page->pieces[i];
        if (!buffer_add(to, piece->text.text, piece->text.length))
            return false;
        if (piece->then == PLACEHOLDER_NOTICE)
            added = add_notice(&admission->decision, page, notice, to);
        else if (piece->then == PLACEHOLDER_TITLE || piece->then == PLACEHOLDER_REASON)
            added = buffer_add_text(to, piece->then == PLACEHOLDER_TITLE ? wording.title
                                                                         : wording.reason);
        else
            added = add_escaped(to, value_of(admission, wait_s, piece->then, text));
    }
    return added;
}
