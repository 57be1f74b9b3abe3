/* format_match.c: a value ends where the text after it in the format begins. Some values hold that
 * text themselves, as a user's name may hold a space, so a later place is tried if the rest of the
 * line does not fit. The number of tries is bounded. */
#include "config.h"

#include "ctl/logs/format.h"

#include "ctl/logs/prefix.h"
#include "ctl/logs/scan.h"
#include "ctl/logs/timestamp.h"

#define TRIES_MAX 2000
#define CHECKED_LONGEST 8192 /* of a value whose form is checked */

struct attempt {
    const struct format *format;
    struct span values[FORMAT_ITEMS_MAX];
    struct timestamp stamp;
    int tries;
    bool names_too; /* a client may be a host name */
};

static bool match_from(struct attempt *attempt, size_t at, struct span rest);

static enum role role_of(const struct format_item *item)
{
    return item->meaning != NULL ? item->meaning->role : ROLES;
}

/* A client may put anything in a header, so only its quotes say where it ends. */
static bool fits(const struct attempt *attempt, enum role role, struct span value, bool quoted)
{
    if (quoted && role >= ROLE_HOST)
        return true;
    if (role == ROLES)
        return quoted || !ends_with(value, ",");
    if (role == ROLE_CLIENT && !attempt->names_too && line_client_among(value, NULL).length == 0)
        return false;
    return record_accepts(role, value);
}

static bool is_free_text(enum role role)
{
    return role == ROLES || role == ROLE_AGENT || role == ROLE_REFERER || role == ROLE_USER ||
           (role >= ROLE_REQUEST && role <= ROLE_QUERY && role != ROLE_METHOD);
}

/* The line may go on with fields that the format does not name. */
static bool match_last_value(struct attempt *attempt, size_t at, struct span rest)
{
    const enum role role = role_of(&attempt->format->items[at]);

    attempt->values[at] = fits(attempt, role, rest, false) ? rest : first_word(rest);
    return fits(attempt, role, attempt->values[at], false);
}

/* A time would also fit without its zone, which the next value would then take. */
static bool zone_follows(struct span rest)
{
    return (take(&rest, " +") || take(&rest, " -")) && count_digits(rest) == 4;
}

static bool match_value(struct attempt *attempt, size_t at, struct span rest)
{
    const struct format_item *next = &attempt->format->items[at + 1];
    const enum role role = role_of(next - 1);
    char mark = '\0'; /* at which the value may end; anywhere if there is none */

    if (next->kind == ITEM_TEXT)
        mark = *next->text.text;
    else if (role == ROLE_HOST)
        mark = '/';
    for (const char *end = rest.text; attempt->tries++ < TRIES_MAX; end++) {
        const struct span left = between(end, end_of(rest));
        if (mark != '\0')
            end = mark == '"' && attempt->format->escapes ? find_unescaped(left, mark)
                                                          : find_char(left, mark);
        if (end == NULL && !is_blank(mark))
            return false;
        end = end != NULL ? end : end_of(rest);
        attempt->values[at] = between(rest.text, end);
        if (!is_free_text(role) && mark != '"' && end - rest.text > CHECKED_LONGEST)
            return false;
        if (fits(attempt, role, attempt->values[at], mark == '"') &&
            (role != ROLE_TIME || !zone_follows(between(end, end_of(rest)))) &&
            match_from(attempt, at + 1, between(end, end_of(rest))))
            return true;
        if (end == end_of(rest) || (mark == '"' && attempt->format->escapes))
            return false;
    }
    return false;
}

/* An empty value at the end of a line has lost the blank before it. */
static bool take_text(struct span *rest, struct span text)
{
    if (rest->length < text.length && past_blanks(after(text, rest->length)).length == 0)
        text.length = rest->length;
    if (rest->length < text.length || memcmp(rest->text, text.text, text.length) != 0)
        return false;
    *rest = after(*rest, text.length);
    return true;
}

static bool match_from(struct attempt *attempt, size_t at, struct span rest)
{
    const struct format *format = attempt->format;

    for (; at < format->count; at++) {
        const struct format_item *item = &format->items[at];
        if (item->kind == ITEM_VALUE)
            return at + 1 < format->count ? match_value(attempt, at, rest)
                                          : match_last_value(attempt, at, rest);
        if (item->kind == ITEM_TEXT ? !take_text(&rest, item->text)
                                    : !timestamp_take(&attempt->stamp, item->conversion, &rest))
            return false;
    }
    return true;
}

static bool match_at(struct attempt *attempt, struct span text)
{
    attempt->stamp = (struct timestamp){0};
    return match_from(attempt, 0, text);
}

/* A format may itself begin as a prefix does, and a prefix may end in words with no mark. So it
 * tries after the marks, then at each word, and after a colour code or tag that starts one. A host
 * name could be any word, and is tried last. */
static bool match_somewhere(struct attempt *attempt, struct span text)
{
    const struct span unmarked = prefix_skip(text).rest;
    struct span rest = text;

    if (unmarked.length < text.length && match_at(attempt, unmarked))
        return true;
    for (int i = 0; i <= PREFIX_WORDS_MAX && rest.length > 0; i++) {
        if (match_at(attempt, rest))
            return true;
        const struct span word = take_word(&rest);
        const char *mark = find_char(word, *word.text == '\033' ? 'm' : ':');
        if (mark != NULL && match_at(attempt, between(mark + 1, end_of(text))))
            return true;
    }
    attempt->names_too = true;
    attempt->tries = 0;
    return match_at(attempt, unmarked) || match_at(attempt, text);
}

bool format_match(const struct format *format, struct span text, const struct netset *trusted,
                  struct arena *arena, struct line *line)
{
    struct attempt attempt;
    struct record record = {.forwarded_leads = format->forwarded_leads};

    attempt.format = format;
    attempt.tries = 0;
    attempt.names_too = false;
    if (!match_somewhere(&attempt, text))
        return false;
    for (size_t i = 0; i < format->count; i++)
        if (format->items[i].meaning != NULL)
            record_offer(&record, format->items[i].meaning, attempt.values[i]);
    if (record_to_line(&record, trusted, arena, line) != NULL)
        return false;
    line->escaped = format->escapes;
    return format->has_date_parts ? timestamp_ms(&attempt.stamp, &line->time_ms)
                                  : timestamp_read(record.values[ROLE_TIME], &line->time_ms);
}
