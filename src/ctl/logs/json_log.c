#include "config.h"

#include "ctl/logs/json_log.h"

#ifdef HAVE_JANSSON

#include <jansson.h>
#include <strings.h>

#include "ctl/ctl.h"
#include "ctl/logs/record.h"
#include "ctl/logs/scan.h"
#include "ctl/logs/timestamp.h"

#define LOAD_FLAGS (JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)
#define DEPTH_MAX 3

struct reading {
    struct record record;
    struct arena *arena;
    bool escaped; /* the strings still have a server's escapes */
};

/* Apache, and nginx without escape=json, write \xNN, which JSON lacks; nginx with it writes bytes
 * that are not UTF-8. Returns JSON whose strings hold these as a server's escapes. */
static struct span keep_escapes(struct span text, struct arena *arena)
{
    char *copy = ctl_must(arena_alloc(arena, strlen("\\\\xNN") * text.length + 1));
    char *to = copy;

    while (text.length > 0) {
        if (take(&text, "\\\\")) {
            to += snprintf(to, sizeof "\\\\x5c", "\\\\x5c");
            continue;
        }
        const unsigned char byte = (unsigned char)*text.text;
        if (starts_with(text, "\\x") || starts_with(text, "\\v"))
            *to++ = '\\';
        if (byte >= 0x80)
            to += snprintf(to, sizeof "\\\\xNN", "\\\\x%02x", byte);
        else
            *to++ = (char)byte;
        text = after(text, 1);
    }
    return between(copy, to);
}

/* Caddy has a list of values for each header. `text` is NULL for what has no text. */
static struct span text_of(const struct reading *reading, const json_t *value)
{
    if (json_is_array(value))
        value = json_array_get(value, 0);
    if (json_is_null(value))
        return span_of("");
    if (json_is_number(value)) {
        struct span number =
            span_of(ctl_must(arena_printf(reading->arena, "%.6f", json_number_value(value))));
        number.length -= ends_with(number, ".000000") ? strlen(".000000") : 0;
        return number;
    }
    if (!json_is_string(value))
        return span_of(NULL);
    const struct span text = {json_string_value(value), json_string_length(value)};
    char *copy = ctl_must(arena_copy(reading->arena, text.text, text.length));
    return reading->escaped ? line_unescape(text, copy) : (struct span){copy, text.length};
}

static void offer(struct reading *reading, const struct meaning *meaning, const json_t *member)
{
    if (meaning == NULL)
        return;
    const struct span value = text_of(reading, member);
    if (value.text != NULL && (meaning->role >= ROLE_HOST || record_accepts(meaning->role, value)))
        record_offer(&reading->record, meaning, value);
}

/* Whether the members of an object of that name describe the request. */
static bool is_container(const char *name)
{
    static const char *const names[] = {
        "request", "req",   "http",   "httpRequest", "response", "res",     "access",     "fields",
        "@fields", "nginx", "apache", "data",        "log",      "message", "jsonPayload"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

/* A client chooses the names of its headers, so none may pass for the time or the address. */
static void read_headers(struct reading *reading, json_t *headers)
{
    const char *name;
    json_t *value;

    record_offer(&reading->record, record_meaning("referer"), span_of(""));
    record_offer(&reading->record, record_meaning("user_agent"), span_of(""));
    json_object_foreach(headers, name, value) if (strcasecmp(name, "User-Agent") == 0 ||
                                                  strcasecmp(name, "Referer") == 0 ||
                                                  strcasecmp(name, "Host") == 0 ||
                                                  strcasecmp(name, "X-Forwarded-For") == 0)
        offer(reading, record_meaning(name), value);
}

/* A member is known by its own name in a container, and elsewhere with its parent's: client.ip. */
static void read_object(struct reading *reading, json_t *object, const char *parent, int depth)
{
    const bool contains = depth == 0 || is_container(parent);
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        if (!json_is_object(value))
            offer(
                reading,
                record_meaning(
                    contains ? name : ctl_must(arena_join(reading->arena, parent, name, JOIN_END))),
                value);
        else if (strcasecmp(name, "headers") == 0 && strncasecmp(parent, "res", 3) != 0)
            read_headers(reading, value);
        else if (contains && depth < DEPTH_MAX)
            read_object(reading, value, name, depth + 1);
    }
}

/* Names whose meaning depends on who wrote the log. */
static void read_dialects(struct reading *reading, const json_t *root)
{
    struct record *record = &reading->record;

    if (json_object_get(json_object_get(root, "request"), "uri") != NULL) /* Caddy */
        offer(reading, record_meaning("duration_s"), json_object_get(root, "duration"));
    if (json_object_get(root, "RequestMethod") != NULL) /* Traefik */
        offer(reading, record_meaning("duration_ns"), json_object_get(root, "Duration"));
    /* Apache calls %h the host. */
    if (record->meanings[ROLE_CLIENT] == NULL && record->values[ROLE_FORWARDED].length == 0 &&
        line_client_among(record->values[ROLE_HOST], NULL).length > 0) {
        record_offer(record, record_meaning("remote_host"), record->values[ROLE_HOST]);
        record->meanings[ROLE_HOST] = NULL;
    }
}

const char *json_log_read(struct span text, const struct netset *trusted, struct arena *arena,
                          struct line *line, struct span *wrapped)
{
    static const char *const wrappers[] = {"log", "MESSAGE", "message",
                                           "msg", "line",    "textPayload"};
    struct reading reading = {.arena = arena};
    json_t *root = json_loadb(text.text, text.length, LOAD_FLAGS, NULL);

    if (root == NULL) {
        text = keep_escapes(text, arena);
        root = json_loadb(text.text, text.length, LOAD_FLAGS, NULL);
        reading.escaped = true;
    }
    if (root == NULL)
        return "it is not valid JSON";
    read_object(&reading, root, "", 0);
    read_dialects(&reading, root);
    const char *problem = record_to_line(&reading.record, trusted, arena, line);
    if (problem == NULL && (reading.record.meanings[ROLE_TIME] == NULL ||
                            !timestamp_read(reading.record.values[ROLE_TIME], &line->time_ms)))
        problem = "it names no time, such as time_iso8601 or time_local";
    /* A log shipper's own host, path and time may look like a request's. */
    const bool is_sure = problem == NULL && (reading.record.meanings[ROLE_METHOD] != NULL ||
                                             reading.record.meanings[ROLE_REQUEST] != NULL ||
                                             (line->logged & LOGGED_STATUS) != 0);
    for (size_t i = 0; !is_sure && i < COUNT_OF(wrappers); i++) {
        const json_t *member = json_object_get(root, wrappers[i]);
        if (json_is_string(member)) {
            *wrapped = text_of(&reading, member);
            break;
        }
    }
    json_decref(root);
    return problem;
}

#else

const char *json_log_read(struct span text, const struct netset *trusted, struct arena *arena,
                          struct line *line, struct span *wrapped)
{
    (void)text, (void)trusted, (void)arena, (void)line, (void)wrapped;
    return "it is JSON, and this stintctl was built without Jansson (libjansson-dev)";
}

#endif
