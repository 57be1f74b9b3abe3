#include "config.h"

#include "ctl/logs/common_log.h"

#include "base/addr.h"
#include "ctl/logs/prefix.h"
#include "ctl/logs/scan.h"
#include "ctl/logs/timestamp.h"

#define TIME_LONGEST 48

/* The [ that belongs to the ] at `end`, or NULL. */
static const char *opening_bracket(const char *first, const char *end)
{
    const ptrdiff_t usual = sizeof COMMON_LOG_TIME;

    if (end - first >= usual && end[-usual] == '[' && end[-6] == ' ')
        return end - usual;
    for (const char *at = end; at > first && end - at < TIME_LONGEST;)
        if (*--at == '[')
            return at;
    return NULL;
}

static bool read_time(struct span time, struct time_cache *cache, int64_t *ms)
{
    if (time.length != sizeof cache->text)
        return timestamp_read(time, ms);
    if (!cache->filled || memcmp(time.text, cache->text, sizeof cache->text) != 0) {
        memcpy(cache->text, time.text, sizeof cache->text);
        cache->filled = timestamp_read(time, &cache->ms);
    }
    *ms = cache->ms;
    return cache->filled;
}

/* Splits the line around [TIME]. A user's name may hold brackets, but never a bare quote. */
static const char *take_time(struct span *rest, struct span *head, struct time_cache *cache,
                             int64_t *ms)
{
    const char *problem = "it has no [TIME] \"REQUEST\"";
    const char *end = end_of(*rest);

    for (const char *at = rest->text; (at = find_char(between(at, end), ']')) != NULL; at++) {
        const struct span next = past_blanks(between(at + 1, end));
        const char *start = starts_with(next, "\"") ? opening_bracket(rest->text, at) : NULL;
        if (start == NULL)
            continue;
        if (read_time(between(start + 1, at), cache, ms)) {
            *head = between(rest->text, start);
            *rest = next;
            return NULL;
        }
        problem = "its time is not a date such as " COMMON_LOG_TIME;
    }
    return problem;
}

static bool has_two_words(struct span text)
{
    take_word(&text);
    return text.length > 0;
}

/* Takes an address or a list of them, bare or in quotes or parentheses, if two words follow. */
static bool take_hops(struct span *text, struct span *hops)
{
    struct span rest = *text;

    if (!take_quoted(&rest, hops)) {
        struct span word = take_word(&rest);
        while (rest.length > 0 && (ends_with(word, ",") || *rest.text == ','))
            word = take_word(&rest);
        *hops = between(text->text, end_of(word));
        if (ends_with(*hops, ")") && take(hops, "("))
            hops->length--;
    }
    if (!has_two_words(rest) || line_client_among(*hops, NULL).length == 0)
        return false;
    *text = rest;
    return true;
}

/* As in example.org:443, 192.0.2.1:80 and [2001:db8::1]:80. */
static bool has_port(struct span word)
{
    const char *bracket = find_char(word, ']');
    const char *colon = find_char(bracket != NULL ? between(bracket, end_of(word)) : word, ':');
    const struct span port = between(colon != NULL ? colon + 1 : word.text, end_of(word));

    return colon != NULL && port.length > 0 && count_digits(port) == port.length;
}

static bool is_trusted(struct span client, const struct netset *trusted)
{
    struct addr addr;

    return trusted != NULL && addr_parse(client, &addr) && netset_contains(trusted, &addr);
}

/* IDENT USER, or lighttpd's HOST USER. */
static void read_user(struct span rest, struct line *line)
{
    const struct span second = unless_dash(take_word(&rest));

    if (second.length > 0)
        take(&rest, "- ");
    if (line->fields[FIELD_HOST].length == 0 && !starts_with(second, "\""))
        line->fields[FIELD_HOST] = second;
    if (!span_is(rest, "\"\""))
        line->fields[FIELD_USER] = unless_dash(rest);
    line->ambiguous |= ends_with(rest, " - -");
}

/* A second address before IDENT and USER makes one of the two a virtual host or a proxy. */
static void read_second_address(struct span *rest, const struct netset *trusted, struct line *line)
{
    struct span *fields = line->fields;
    struct span more = *rest;
    struct span hops;

    if (!take_hops(&more, &hops) || !starts_with(more, "- "))
        return;
    *rest = more;
    const struct span second = line_client_among(hops, trusted);
    if (has_port(fields[FIELD_CLIENT]))
        fields[FIELD_HOST] = fields[FIELD_CLIENT];
    if (has_port(fields[FIELD_CLIENT]) || is_trusted(fields[FIELD_CLIENT], trusted))
        fields[FIELD_CLIENT] = second;
    else
        line->ambiguous = !is_trusted(second, trusted);
}

/* The client is the first address. A name just before it is the virtual host, unless it may as
 * well be the end of the prefix. */
static bool read_address(struct prefix prefix, const struct netset *trusted, struct line *line)
{
    struct span rest = prefix.rest;
    struct span before = {"", 0};
    struct span hops;
    int skipped = 0;

    while (!take_hops(&rest, &hops)) {
        if (rest.length == 0 || skipped++ == PREFIX_WORDS_MAX)
            return false;
        before = take_word(&rest);
    }
    if (has_port(before) || (skipped == 1 && !prefix.host_may_follow))
        line->fields[FIELD_HOST] = unless_dash(before);
    line->fields[FIELD_CLIENT] = line_client_among(hops, trusted);
    read_second_address(&rest, trusted, line);
    read_user(rest, line);
    return true;
}

/* With HostnameLookups, or from a Unix socket. */
static bool read_name(struct span rest, struct line *line)
{
    struct span client = take_word(&rest);
    struct span more = rest;
    const struct span second = take_word(&more);

    if (!is_dash(second) && has_two_words(more)) {
        line->fields[FIELD_HOST] = unless_dash(client);
        client = second;
        rest = more;
    }
    if (span_is(client, "\"-\""))
        client = (struct span){client.text + 1, 1};
    line->fields[FIELD_CLIENT] = client;
    read_user(rest, line);
    return has_two_words(rest) && line_is_name(client);
}

/* Nearly every line starts with an address and two dashes. */
static bool read_usual_head(struct span head, struct line *line)
{
    if (!ends_with(head, " - - "))
        return false;
    head.length -= strlen(" - - ");
    /* The blank after it stops these. A global IPv6 address starts with 2. */
    if (strspn(head.text, TEXT_DIGITS ".") != head.length &&
        (*head.text != '2' || strspn(head.text, TEXT_DIGITS ":abcdef") != head.length))
        return false;
    line->fields[FIELD_CLIENT] = head;
    return head.length >= strlen("1.1.1.1");
}

static bool read_head(struct span head, const struct netset *trusted, struct line *line)
{
    if (read_usual_head(head, line))
        return true;
    head = span_trim(head);
    const struct prefix prefix = prefix_skip(head);
    /* What looked like the end of a prefix may have been a user's name. */
    return read_address(prefix, trusted, line) ||
           read_address((struct prefix){head, false}, trusted, line) ||
           read_name(has_two_words(prefix.rest) ? prefix.rest : head, line);
}

/* Sites add fields of their own here, so this takes only what looks like addresses. */
static void read_forwarded(struct span rest, struct line *line)
{
    struct span list;

    if (take_quoted(&rest, &list) && list.length > 0 && line_client_among(list, NULL).length > 0)
        line->fields[FIELD_FORWARDED] = list;
}

const char *common_log_read(struct span text, const struct netset *trusted,
                            struct time_cache *cache, struct line *line)
{
    struct span head = {NULL, 0};
    struct span request;

    line_clear(line);
    line->escaped = find_char(text, '\\') != NULL;
    const char *problem = take_time(&text, &head, cache, &line->time_ms);
    if (problem != NULL)
        return problem;
    if (!read_head(head, trusted, line))
        return "it has no client and two more fields before the time";
    if (!take_quoted(&text, &request))
        return "its request has no closing quote";
    line_set_request(line, request);

    line->status = line_status(take_word(&text));
    if (line->status < 0)
        return "it has no status after the request";
    line->logged = LOGGED_STATUS;
    take_word(&text);
    if (take_quoted(&text, &line->fields[FIELD_REFERER]) &&
        take_quoted(&text, &line->fields[FIELD_AGENT])) {
        line->logged |= LOGGED_REFERER | LOGGED_AGENT;
        read_forwarded(text, line);
    }
    return NULL;
}
