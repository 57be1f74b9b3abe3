#include "config.h"

#include "ctl/logs/traffic.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/units.h"

#define SORTER_SHARE 8
#define REMARK_SIZE 1024

void traffic_take_list(struct ctl *ctl, const char *option, struct strings *list)
{
    struct span item;

    for (const char *value; (value = ctl_take_option(ctl, option)) != NULL;) {
        for (struct span rest = span_of(value); span_next(&rest, TEXT_BLANKS, &item);) {
            if (item.length == 0)
                continue;
            list->items = ctl_must(arena_grow(&ctl->arena, list->items, list->count, sizeof value));
            list->items[list->count++] = ctl_must(arena_copy(&ctl->arena, item.text, item.length));
        }
    }
}

static bool input_is_redirected(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode);
}

static void take_formats(struct ctl *ctl, struct parser_options *reading)
{
    bool common_too = false;

    for (const char *text; (text = ctl_take_option(ctl, "--format")) != NULL;) {
        const struct span name = span_of(text);
        if (span_is(name, "common") || span_is(name, "combined") ||
            span_is(name, "vhost_combined") || span_is(name, "json")) {
            common_too = true;
            continue;
        }
        struct format *format = ctl_must(arena_alloc(&ctl->arena, sizeof *format));
        const char *problem = reading->format_count == PARSER_FORMATS_MAX
                                  ? "is given too often"
                                  : format_compile(format, text, &ctl->arena);
        if (problem != NULL)
            ctl_misuse(ctl,
                       "--format %s. It takes a LogFormat or log_format string, in single quotes",
                       problem);
        else
            reading->formats[reading->format_count++] = format;
    }
    reading->formats_only = reading->format_count > 0 && !common_too;
}

enum ctl_status traffic_prepare(struct traffic *traffic)
{
    struct ctl *ctl = traffic->ctl;
    const char *memory = ctl_take_option(ctl, "--memory");

    if (memory != NULL && (!units_size(memory, &traffic->memory) || traffic->memory < (int64_t)MIB))
        ctl_misuse(ctl, "--memory needs a size from 1M up, such as 512M");
    take_formats(ctl, &traffic->reading);
    traffic->no_static = ctl_take_flag(ctl, "--no-static");
    traffic->host = ctl_take_option(ctl, "--host");
    traffic->top = 10;
    ctl_take_number(ctl, "--top", 1000000, &traffic->top);
    traffic_take_list(ctl, "--ignore", &traffic->ignore);
    for (size_t i = 0; i < traffic->ignore.count; i++)
        if (strchr("/*", *traffic->ignore.items[i]) == NULL)
            ctl_misuse(ctl, "--ignore needs paths that start with / or *, such as '/static/*'");
    if (!ctl_expect(ctl, input_is_redirected() ? 0 : 1, SIZE_MAX))
        return CTL_USAGE;
    if (!ctl_load(ctl))
        return CTL_FINDING;
    if (ctl->conf->trusted_proxies.given)
        traffic->reading.trusted = &ctl->conf->trusted_proxies;
    if (memory == NULL)
        traffic->memory = ctl->conf->memory;
    traffic->memory = min64(traffic->memory, (int64_t)(SIZE_MAX / 4));
    return CTL_FINE;
}

/* /show.php/a.png runs a program. */
static bool looks_static(const char *path)
{
    static const char *const endings[] = {"css",  "js",  "png",  "jpg",   "jpeg", "gif",
                                          "svg",  "ico", "webp", "avif",  "mjs",  "map",
                                          "woff", "ttf", "otf",  "woff2", "eot"};
    const char *dot = strrchr(path, '.');

    for (size_t i = 0; dot != NULL && i < COUNT_OF(endings); i++)
        if ((dot[1] | ' ') == *endings[i] && strcasecmp(dot + 1, endings[i]) == 0)
            return !strstr(path, ".php/") && !strstr(path, ".cgi/") && !strstr(path, "/cgi-bin/");
    return false;
}

static bool is_ignored(const struct traffic *traffic, const char *path)
{
    for (size_t i = 0; i < traffic->ignore.count; i++)
        if (text_glob(traffic->ignore.items[i], path))
            return true;
    return false;
}

/* With HostnameLookups a log has names. Each is a client of its own, which is in no network. */
static bool name_the_client(struct facts *facts, struct span name)
{
    char *text = facts->address_text;
    char digest[DIGEST_TEXT_SIZE];
    struct addr addr;

    if (facts->has_address || addr_parse(name, &addr) || strpbrk(name.text, ":%[]") != NULL ||
        span_is(name, "-"))
        return false;
    const char *lower = text_lower(ctl_must(arena_strdup(&facts->vars->arena, name.text)));
    if (name.length < ADDR_TEXT_SIZE)
        memcpy(text, lower, name.length + 1);
    else
        snprintf(text, ADDR_TEXT_SIZE, "%.12s~%s", digest_text(span_of(lower), digest),
                 lower + name.length - (ADDR_TEXT_SIZE - 14));
    return true;
}

static void sort_out(struct traffic *traffic, const struct line *line, struct admission *admission)
{
    struct facts *facts = &admission->facts;
    const enum decision_kind kind = admission->decision.kind;
    const bool is_static = looks_static(facts->paths.requested);

    if ((is_static && traffic->no_static) || is_ignored(traffic, facts->paths.requested)) {
        traffic->ignored++;
        return;
    }
    if (kind == DECISION_DENIED) {
        traffic->denied++;
        return;
    }
    if (kind == DECISION_NO_HANDLER) {
        traffic->unhandled++;
        return;
    }
    traffic->requests++;
    traffic->statics += is_static;
    traffic->untimed += (line->logged & LOGGED_DURATION) == 0;
    traffic->from_proxies += facts_address_in(facts, &facts->conf->trusted_proxies);
    traffic->from_host_names += name_the_client(facts, line->fields[FIELD_CLIENT]);
    if (admission->exemption == EXEMPT_ADDRESS)
        traffic->exempt++;
    else
        doubts_add(&traffic->doubts, line, facts);
    if (kind != DECISION_PASS || admission->exemption != EXEMPT_NOT)
        return;
    const struct visit visit = {admission, line, traffic->passes <= traffic->sorter.restarts};
    traffic->passes = traffic->sorter.restarts + 1;
    traffic->on_visit(traffic->context, &visit);
}

/* The values are borrowed from the line, which outlasts them. */
static void lend(struct vars *vars, const char *name, struct span value)
{
    if (value.length > 0)
        vars_lend(vars, (struct span){name, strlen(name)}, value);
}

/* Such as X-Real-IP, which names the same client. Forwarded has a syntax of its own. */
static bool stands_for_forwarded(const char *header)
{
    return strcmp(header, "HTTP_X_FORWARDED_FOR") != 0 && strcmp(header, "HTTP_FORWARDED") != 0;
}

static void take_line(void *context, const struct line *line)
{
    struct traffic *traffic = context;
    const struct conf *conf = traffic->ctl->conf;
    const struct span *fields = line->fields;
    const char *mark = strchr(fields[FIELD_TARGET].text, '?');
    struct var items[16];
    struct vars vars = {.items = items, .room = COUNT_OF(items)};
    int64_t scratch[KIB]; /* all that most lines need, so that they allocate nothing */
    struct limit_query query = {.count = 0};
    struct admission admission = {.query = &query,
                                  .question = admit_usual_question(traffic->ctl->conf)};

    vars.arena.spare = (char *)scratch;
    vars.arena.spare_size = sizeof scratch;
    traffic->first_ms = min64(traffic->first_ms, line->time_ms);
    traffic->last_ms = max64(traffic->last_ms, line->time_ms);
    traffic->has_hosts |= fields[FIELD_HOST].length > 0;
    traffic->logged |= line->logged;
    traffic->has_fractions |= line->time_ms % SECOND_MS != 0;
    traffic->has_forwarded |= fields[FIELD_FORWARDED].length > 0;
    if (fields[FIELD_METHOD].length == 0) {
        traffic->invalid++;
        return;
    }
    lend(&vars, "HTTP_X_FORWARDED_FOR", fields[FIELD_FORWARDED]);
    if (fields[FIELD_FORWARDED].length > 0 && stands_for_forwarded(conf->client_header))
        lend(&vars, conf->client_header, fields[FIELD_FORWARDED]);
    lend(&vars, "HTTP_REFERER", fields[FIELD_REFERER]);
    lend(&vars, "HTTP_USER_AGENT", fields[FIELD_AGENT]);
    lend(&vars, "HTTP_HOST",
         fields[FIELD_HOST].length > 0 ? fields[FIELD_HOST] : span_of(traffic->host));
    lend(&vars, "REMOTE_USER", fields[FIELD_USER]);
    lend(&vars, "QUERY_STRING", span_of(mark != NULL ? mark + 1 : NULL));
    lend(&vars, "REQUEST_METHOD", fields[FIELD_METHOD]);
    lend(&vars, "REQUEST_URI", fields[FIELD_TARGET]);
    lend(&vars, "REMOTE_ADDR", fields[FIELD_CLIENT]);
    admit_identify(&admission, conf, &vars, line->time_ms);
    sort_out(traffic, line, &admission);
    if (vars.arena.failed)
        ctl_must(NULL);
    arena_free(&vars.arena);
}

static void add_remark(struct arena *arena, struct strings *list, const char *text)
{
    list->items = ctl_must(arena_grow(arena, list->items, list->count, sizeof text));
    list->items[list->count++] = ctl_must(arena_strdup(arena, text));
}

void traffic_note(struct traffic *traffic, const char *format, ...)
{
    char note[REMARK_SIZE];

    FORMAT_INTO(note, format);
    add_remark(&traffic->ctl->arena, &traffic->notes, note);
}

void traffic_warn(struct traffic *traffic, const char *format, ...)
{
    char warning[REMARK_SIZE];

    FORMAT_INTO(warning, format);
    add_remark(&traffic->ctl->arena, &traffic->warnings, warning);
}

static void note_doubts(struct traffic *traffic)
{
    traffic->warnings = traffic->merge.warnings;
    doubts_warn(&traffic->doubts, traffic);
    if (traffic->statics > 0)
        traffic_note(traffic,
                     "Requests that look like static files: %" PRId64 ". If the web server serves "
                     "those itself, add --no-static.",
                     traffic->statics);
    if (traffic->from_proxies > 0)
        traffic_note(traffic,
                     "Requests counted under the address of a trusted proxy: %" PRId64
                     ". The log does not name their client.",
                     traffic->from_proxies);
    if (traffic->from_host_names > 0)
        traffic_note(traffic,
                     "Requests with a host name for an address: %" PRId64
                     ". Each name is a client, and matches no list of networks.",
                     traffic->from_host_names);
    if (traffic->sorter.late > 0)
        traffic_note(traffic,
                     "Lines too far out of order to be sorted: %" PRId64
                     ". They count at a later time; more --memory sorts further.",
                     traffic->sorter.late);
    if (traffic->sorter.restarts > 0)
        traffic_note(traffic,
                     "Jumps back in time: %" PRId64 ". Counting began afresh at each; name the "
                     "files instead of joining them.",
                     traffic->sorter.restarts);
}

bool traffic_run(struct traffic *traffic, void (*on_visit)(void *, const struct visit *),
                 void *context)
{
    static char dash[] = "-";
    static char *const standard_input[] = {dash};
    struct ctl *ctl = traffic->ctl;
    struct merge *merge = &traffic->merge;
    const bool opened = ctl->count > 0
                            ? merge_open(merge, ctl, &traffic->reading, ctl->args, ctl->count)
                            : merge_open(merge, ctl, &traffic->reading, standard_input, 1);

    traffic->on_visit = on_visit;
    traffic->context = context;
    traffic->has_hosts = traffic->host != NULL;
    traffic->first_ms = INT64_MAX;
    traffic->sorter = (struct sorter){
        .budget = (size_t)traffic->memory / SORTER_SHARE, .pass_on = take_line, .context = traffic};
    for (const struct line *line; opened && (line = merge_next(merge)) != NULL;)
        sorter_add(&traffic->sorter, line);
    sorter_finish(&traffic->sorter);
    merge_close(merge);
    note_doubts(traffic);

    if (!opened) {
        ctl_fail(ctl, "%s", merge->failure);
        return false;
    }
    if (merge->failure != NULL && merge->skipped == merge->lines) {
        traffic->warnings.count = traffic->warnings.count > 1 ? traffic->warnings.count : 0;
        traffic_summary(traffic);
        ctl_fail(ctl, "%s", merge->failure);
        return false;
    }
    return true;
}

static void report_count(const struct traffic *traffic, const char *name, int64_t count,
                         const char *words)
{
    json_number(&traffic->ctl->out, name, count);
    if (count > 0 || *words != ' ')
        ctl_say(traffic->ctl, "%s%10" PRId64 " %s", traffic->margin, count, words);
}

static void report_unreadable(const struct traffic *traffic)
{
    const struct merge *merge = &traffic->merge;
    struct json *out = &traffic->ctl->out;

    json_open(out, "unreadable", '[');
    for (int64_t i = 0; i < min64(merge->skipped, MERGE_NAMED_MAX); i++) {
        const struct unreadable *line = &merge->named[i];
        ctl_say(traffic->ctl, "%s%15s%s:%" PRId64 ": %s", traffic->margin, "", line->path,
                line->number, line->problem);
        json_open(out, NULL, '{');
        json_text(out, "file", line->path);
        json_number(out, "line", line->number);
        json_text(out, "problem", line->problem);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* A report with a margin is meant for a file, where nobody would see them. */
static void report_warnings(const struct traffic *traffic)
{
    struct ctl *ctl = traffic->ctl;
    const struct strings *warnings = &traffic->warnings;
    struct stat status;
    const bool unseen = !ctl->json && *traffic->margin != '\0' &&
                        fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);

    json_open(&ctl->out, "warnings", '[');
    for (size_t i = 0; i < warnings->count; i++) {
        ctl_say(ctl, "%sWarning: %s", traffic->margin, warnings->items[i]);
        json_text(&ctl->out, NULL, warnings->items[i]);
        if (unseen)
            ctl_warn("%s", warnings->items[i]);
    }
    json_close(&ctl->out, ']');
    if (warnings->count > 0)
        ctl_say(ctl, "%s", "");
}

void traffic_summary(struct traffic *traffic)
{
    struct ctl *ctl = traffic->ctl;
    char first[UNITS_TEXT_SIZE];
    char last[UNITS_TEXT_SIZE];

    report_warnings(traffic);
    if (traffic->first_ms <= traffic->last_ms) {
        ctl_say(ctl, "%sFrom %s to %s", traffic->margin,
                units_format_time(traffic->first_ms, first),
                units_format_time(traffic->last_ms, last));
        json_number(&ctl->out, "from", traffic->first_ms / SECOND_MS);
        json_number(&ctl->out, "to", traffic->last_ms / SECOND_MS);
    }
    report_count(traffic, "lines", traffic->merge.lines, "lines");
    report_count(traffic, "skipped", traffic->merge.skipped, "  unreadable, such as:");
    report_unreadable(traffic);
    report_count(traffic, "invalid", traffic->invalid, "  not a request for a path");
    report_count(traffic, "ignored", traffic->ignored, "  left out by --ignore or --no-static");
    report_count(traffic, "denied", traffic->denied, "  from addresses in deny");
    report_count(traffic, "unhandled", traffic->unhandled, "  matched no handler");
    report_count(traffic, "requests", traffic->requests, "requests for a handler");
    report_count(traffic, "exempt", traffic->exempt, "  from exempt addresses");
}

enum ctl_status traffic_end(struct traffic *traffic)
{
    struct ctl *ctl = traffic->ctl;

    json_open(&ctl->out, "notes", '[');
    for (size_t i = 0; i < traffic->warnings.count; i++)
        json_text(&ctl->out, NULL, traffic->warnings.items[i]);
    for (size_t i = 0; i < traffic->notes.count; i++) {
        if (i == 0)
            ctl_say(ctl, "%s", "");
        ctl_say(ctl, "%sNote: %s", traffic->margin, traffic->notes.items[i]);
        json_text(&ctl->out, NULL, traffic->notes.items[i]);
    }
    json_close(&ctl->out, ']');
    if (traffic->merge.failure != NULL)
        return ctl_fail(ctl, "%s. The figures lack what was not read", traffic->merge.failure);
    return CTL_FINE;
}
