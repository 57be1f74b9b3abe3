#include "config.h"

#include "conf/networks.h"

#include <string.h>

#ifdef HAVE_JANSSON
#include <jansson.h>
#endif

#include "base/lines.h"
#include "conf/items.h"

#define NETWORKS_MAX ((size_t)2000000)
#define JSON_MAX_SIZE (64 * MIB)
#define RANGE_TEXT_SIZE (2 * ADDR_TEXT_SIZE)
#define MEMBER_NAME_SIZE 32
#define BOM "\xef\xbb\xbf"
#define WHITE_SPACE " \t\r\n"

static const char *range_parse(const char *text, struct network *network)
{
    static const char not_one[] = "is not an address, or a range such as 192.0.2.10-192.0.2.20";
    const size_t length = strcspn(text, "-");
    char first[RANGE_TEXT_SIZE];
    struct network last;

    if (text[length] == '\0')
        return network_parse(text, network);
    if (strchr(text, '/') != NULL || strlen(text) >= sizeof first)
        return not_one;
    memcpy(first, text, strlen(text) + 1);
    first[length] = '\0';
    if (network_parse(text_trim(first), network) != NULL ||
        network_parse(text_trim(first + length + 1), &last) != NULL)
        return not_one;
    if (addr_is_v4(&network->first) != addr_is_v4(&last.first))
        return "has one IPv4 end and one IPv6 end";
    if (memcmp(&network->first, &last.first, sizeof last.first) > 0)
        return "ends before it starts";
    network->last = last.last;
    return NULL;
}

/* 192.0.2.7/2 is more likely a slip than a quarter of the internet. */
static void warn_about_host_bits(struct network_list *list, const char *text,
                                 const struct network *network)
{
    const struct span written = {text, strcspn(text, "/")};
    char first[ADDR_TEXT_SIZE];
    struct addr addr;

    if (list->warned || text[written.length] == '\0' || !addr_parse(written, &addr) ||
        memcmp(&addr, &network->first, sizeof addr) == 0)
        return;
    report_warning(list->report, list->place, "%s is read as the whole network %s%s", text,
                   addr_format(&network->first, ADDR_V4_BITS, ADDR_BITS, first),
                   text + written.length);
    list->warned = true;
}

static const char *add_parsed(struct network_list *list, const char *text,
                              const struct network *network)
{
    if (list->set->count == NETWORKS_MAX)
        return "is past the limit of 2000000 networks in a file";
    warn_about_host_bits(list, text, network);
    return netset_add(list->set, list->arena, network) ? NULL : "finds no memory";
}

const char *networks_add(struct network_list *list, const char *text)
{
    struct network network;
    const char *problem = range_parse(text, &network);

    return problem != NULL ? problem : add_parsed(list, text, &network);
}

/* Only such text is repeated in a message: the file could be the key file, named by mistake. */
static bool looks_like_a_network(const char *text)
{
    return text_made_of(text, TEXT_DIGITS "abcdefABCDEF.:/*-[]") && strpbrk(text, ".:") != NULL;
}

/* Whether a comment is rather the next column of a spreadsheet, with an address in it. */
static bool hides_a_network(char *comment)
{
    struct network network;
    const char *item = items_next(&comment, true);
    return item != NULL && range_parse(item, &network) == NULL;
}

/* WHOIS writes a range as "FIRST - LAST". This makes it one item. */
static void close_up_range(char *text)
{
    char *dash = strchr(text, '-');

    if (dash == NULL)
        return;
    const char *last = dash + 1 + strspn(dash + 1, TEXT_BLANKS);
    while (dash > text && strchr(TEXT_BLANKS, dash[-1]) != NULL)
        dash--;
    *dash = '-';
    memmove(dash + 1, last, strlen(last) + 1);
}

static void add_line(struct network_list *list, char *rest)
{
    char *mark = rest + strcspn(rest, "#;");
    const bool hidden = *mark == ';' && mark > rest && strchr(TEXT_BLANKS, mark[-1]) == NULL &&
                        hides_a_network(mark + 1);

    *mark = '\0';
    close_up_range(rest);
    const char *item = items_next(&rest, true);
    const char *problem = item != NULL ? networks_add(list, item) : NULL;
    if (problem != NULL && looks_like_a_network(item))
        report_error(list->report, list->place, "\"%.100s\" %s", item, problem);
    else if (problem != NULL)
        report_error(list->report, list->place, "the entry %s", problem);
    else if (hidden || items_next(&rest, true) != NULL)
        report_error(list->report, list->place,
                     "a line holds one address or network, as in 192.0.2.0/24 or "
                     "192.0.2.10-192.0.2.20; start a comment with #");
}

static void add_lines(struct network_list *list, struct span text)
{
    struct lines lines;

    lines_of_text(&lines, text);
    while (!report_has_enough(list->report) && lines_next(&lines)) {
        list->place.line = lines.number;
        if (lines.problem != NULL)
            report_error(list->report, list->place, "%s", lines.problem);
        add_line(list, lines.text);
    }
}

#ifdef HAVE_JANSSON

static bool has_several_networks(const char *string)
{
    struct span rest = span_of(string);
    struct span word;
    struct addr addr;
    int count = 0;

    while (span_next(&rest, ",;" WHITE_SPACE, &word)) {
        if (word.length == 0)
            continue;
        word.length = min_size(word.length, strcspn(word.text, "/-,;" WHITE_SPACE));
        if (!addr_parse(word, &addr))
            return false;
        count++;
    }
    return count > 1;
}

static void add_json_string(struct network_list *list, const char *string)
{
    char copy[RANGE_TEXT_SIZE];
    struct network network;
    struct addr addr;

    if (has_several_networks(string))
        report_warning(list->report, list->place,
                       "a string with several addresses is left out; give each its own");
    if (strlen(string) >= sizeof copy || report_has_enough(list->report))
        return;
    const char *text = text_trim(memcpy(copy, string, strlen(string) + 1));
    const char *problem = range_parse(text, &network);
    if (problem == NULL && (problem = add_parsed(list, text, &network)) != NULL)
        report_error(list->report, list->place, "\"%s\" %s", text, problem);
    else if (problem != NULL && looks_like_a_network(text) &&
             addr_parse((struct span){text, strcspn(text, "/-")}, &addr))
        report_warning(list->report, list->place, "\"%s\" is left out, since it %s", text, problem);
}

/* Whether a member's name is a plain one that matches one of `globs`, in any letter case. */
static bool name_is(const char *name, const char *const *globs)
{
    char lower[MEMBER_NAME_SIZE];

    if (strlen(name) >= sizeof lower || !text_made_of(name, TEXT_LETTERS TEXT_DIGITS "_-"))
        return false;
    text_lower(memcpy(lower, name, strlen(name) + 1));
    while (*globs != NULL && !text_glob(*globs, lower))
        globs++;
    return *globs != NULL;
}

/* {"start": ..., "end": ...} and {"ip": ..., "prefix": 24} give single addresses, though their
 * authors meant many. Names are too varied to act on, but a likely one is worth a warning. */
static void warn_about_parts(struct network_list *list, json_t *object)
{
    static const char *const firsts[] = {"*start*", "*begin*", "*first*", "*from*", NULL};
    static const char *const lasts[] = {"*end*", "*last*", "*stop*", "to*", "*to", NULL};
    static const char *const sizes[] = {"*mask*", "*prefix*", "*cidr*", "*bits", "len*", NULL};
    bool has_address = false;
    bool has_first = false;
    bool has_last = false;
    const char *size = NULL;
    struct network network;
    struct addr addr;

    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        const char *text = json_is_string(value) ? json_string_value(value) : "";
        const bool is_address = addr_parse(span_of(text), &addr);
        if (!is_address && range_parse(text, &network) == NULL)
            return;
        if ((json_is_number(value) || text_made_of(text, "/" TEXT_DIGITS) ||
             (is_address && text_starts(text, "255."))) &&
            name_is(name, sizes))
            size = name;
        has_address |= is_address;
        has_first |= is_address && name_is(name, firsts);
        has_last |= is_address && name_is(name, lasts);
    }
    list->warned_of_parts = (has_first && has_last) || (has_address && size != NULL);
    if (has_first && has_last)
        report_warning(list->report, list->place,
                       "a first and a last address count by themselves, not the range between; "
                       "join them, as in 192.0.2.10-192.0.2.20");
    else if (list->warned_of_parts)
        report_warning(list->report, list->place,
                       "\"%s\" is not read, so the address beside it counts by itself; join "
                       "them, as in 192.0.2.0/24",
                       size);
}

/* Jansson bounds the depth. */
static void add_json_value(struct network_list *list, json_t *value)
{
    if (json_is_string(value))
        add_json_string(list, json_string_value(value));
    if (json_is_object(value) && !list->warned_of_parts)
        warn_about_parts(list, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_json_value(list, json_array_get(value, i));
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        add_json_string(list, json_object_iter_key(at));
        add_json_value(list, json_object_iter_value(at));
    }
}

static void report_json_error(struct network_list *list, const char *start, const char *document,
                              json_error_t *error)
{
    char *quote = strstr(error->text, " near '");

    if (quote != NULL)
        *quote = '\0';
    list->place.line = error->line > 0 ? error->line : 1;
    for (; start < document; start++)
        list->place.line += *start == '\n';
    report_error(list->report, list->place, "the JSON is broken or cut short: %s", error->text);
}

/* Documents may follow each other, as in JSON Lines or in downloads that were joined. */
static void add_json(struct network_list *list, struct span text)
{
    const char *end = text.text + text.length;
    json_error_t error;

    if (text.length > JSON_MAX_SIZE) {
        report_error(list->report, list->place,
                     "the JSON is larger than 64 MiB; give one network a line instead");
        return;
    }
    for (const char *at = text.text; (at += strspn(at, BOM WHITE_SPACE)) < end;
         at += error.position) {
        json_t *document = json_loadb(
            at, (size_t)(end - at),
            JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
        if (document == NULL) {
            report_json_error(list, text.text, at, &error);
            return;
        }
        add_json_value(list, document);
        json_decref(document);
    }
}

#else

static void add_json(struct network_list *list, struct span text)
{
    (void)text;
    report_error(list->report, list->place,
                 "the file is JSON, and this stintd was built without Jansson; install "
                 "libjansson-dev or jansson-devel and build it again, or give one network a line");
}

#endif

/* A line may start with a bracket too: [2001:db8::]/32. */
static bool starts_as_json(const char *text)
{
    return *text == '{' ||
           (*text == '[' &&
            memchr(text, ':', 1 + strspn(text + 1, TEXT_DIGITS "abcdefABCDEF:")) == NULL);
}

const char *networks_add_file(struct network_list *list, struct span text)
{
    const char *start = text.text + strspn(text.text, BOM WHITE_SPACE);

    if (start == text.text + text.length)
        return "the file is empty";
    if (!starts_as_json(start)) {
        add_lines(list, text);
        return NULL;
    }
    add_json(list, text);
    return list->set->count == 0 && list->report->errors == 0 ? "the JSON has no address in it"
                                                              : NULL;
}
