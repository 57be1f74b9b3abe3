#include "config.h"

#include "ctl/logs/record.h"

#include <stdlib.h>

#include "ctl/ctl.h"
#include "ctl/logs/scan.h"
#include "ctl/logs/timestamp.h"

#define US_NS INT64_C(1000)
#define MS_NS (1000 * US_NS)
#define SECOND_NS (1000 * MS_NS)
#define DURATION_LONGEST_NS (30 * DAY_MS * MS_NS)
#define NAME_SIZE 32

/* Within a role, the better name comes first. A bare "duration" is missing, since it may be in any
 * unit. */
/* clang-format off */
static const struct meaning meanings[] = {
    {"clientip", ROLE_CLIENT, 0}, {"remoteaddr", ROLE_CLIENT, 0}, {"remoteip", ROLE_CLIENT, 0},
    {"remoteaddress", ROLE_CLIENT, 0}, {"clientaddr", ROLE_CLIENT, 0},
    {"clientaddress", ROLE_CLIENT, 0}, {"clienthost", ROLE_CLIENT, 0},
    {"remotehost", ROLE_CLIENT, 0}, {"sourceip", ROLE_CLIENT, 0}, {"sourceaddress", ROLE_CLIENT, 0},
    {"srcip", ROLE_CLIENT, 0}, {"ipaddress", ROLE_CLIENT, 0}, {"ip", ROLE_CLIENT, 0},
    {"client", ROLE_CLIENT, 0}, {"remote", ROLE_CLIENT, 0},
    {"downstreamremoteaddress", ROLE_CLIENT, 0}, {"realipremoteaddr", ROLE_CLIENT, 0},
    {"msec", ROLE_TIME, 0}, {"startutc", ROLE_TIME, 0}, {"starttime", ROLE_TIME, 0},
    {"timeiso8601", ROLE_TIME, 0}, {"timelocal", ROLE_TIME, 0}, {"timestamp", ROLE_TIME, 0},
    {"time", ROLE_TIME, 0}, {"ts", ROLE_TIME, 0}, {"datetime", ROLE_TIME, 0},
    {"date", ROLE_TIME, 0}, {"eventtime", ROLE_TIME, 0}, {"requesttimestamp", ROLE_TIME, 0},
    {"timereceived", ROLE_TIME, 0},
    {"request", ROLE_REQUEST, 0}, {"requestline", ROLE_REQUEST, 0}, {"firstline", ROLE_REQUEST, 0},
    {"req", ROLE_REQUEST, 0},
    {"requestmethod", ROLE_METHOD, 0}, {"method", ROLE_METHOD, 0}, {"httpmethod", ROLE_METHOD, 0},
    {"httprequestmethod", ROLE_METHOD, 0}, {"verb", ROLE_METHOD, 0},
    {"requesturi", ROLE_TARGET, 0}, {"urloriginal", ROLE_TARGET, 0}, {"requesturl", ROLE_TARGET, 0},
    {"url", ROLE_TARGET, 0},
    {"uri", ROLE_PATH, 0}, {"requestpath", ROLE_PATH, 0}, {"urlpath", ROLE_PATH, 0},
    {"path", ROLE_PATH, 0}, {"documenturi", ROLE_PATH, 0},
    {"args", ROLE_QUERY, 0}, {"querystring", ROLE_QUERY, 0}, {"query", ROLE_QUERY, 0},
    {"urlquery", ROLE_QUERY, 0}, {"requestquery", ROLE_QUERY, 0},
    {"status", ROLE_STATUS, 0}, {"statuscode", ROLE_STATUS, 0},
    {"downstreamstatus", ROLE_STATUS, 0}, {"responsestatus", ROLE_STATUS, 0},
    {"responsecode", ROLE_STATUS, 0}, {"httpstatus", ROLE_STATUS, 0},
    {"httpstatuscode", ROLE_STATUS, 0}, {"httpresponsestatuscode", ROLE_STATUS, 0},
    {"finalstatus", ROLE_STATUS, 0}, {"code", ROLE_STATUS, 0}, {"response", ROLE_STATUS, 0},
    {"remoteuser", ROLE_USER, 0}, {"user", ROLE_USER, 0}, {"username", ROLE_USER, 0},
    {"userid", ROLE_USER, 0}, {"clientusername", ROLE_USER, 0}, {"authuser", ROLE_USER, 0},
    {"auth", ROLE_USER, 0},
    {"bodybytessent", ROLE_NUMBER, 0}, {"bytessent", ROLE_NUMBER, 0},
    {"requestlength", ROLE_NUMBER, 0}, {"remoteport", ROLE_NUMBER, 0},
    {"serverport", ROLE_NUMBER, 0}, {"pid", ROLE_NUMBER, 0}, {"connection", ROLE_NUMBER, 0},
    {"connectionrequests", ROLE_NUMBER, 0},
    {"ident", ROLE_WORD, 0}, {"scheme", ROLE_WORD, 0}, {"serveraddr", ROLE_WORD, 0},
    {"httphost", ROLE_HOST, 0}, {"requesthost", ROLE_HOST, 0}, {"vhost", ROLE_HOST, 0},
    {"virtualhost", ROLE_HOST, 0}, {"host", ROLE_HOST, 0}, {"authority", ROLE_HOST, 0},
    {"urldomain", ROLE_HOST, 0}, {"domain", ROLE_HOST, 0}, {"servername", ROLE_HOST, 0},
    {"httpreferer", ROLE_REFERER, 0}, {"httpreferrer", ROLE_REFERER, 0},
    {"referer", ROLE_REFERER, 0}, {"referrer", ROLE_REFERER, 0},
    {"requestreferer", ROLE_REFERER, 0}, {"httprequestreferrer", ROLE_REFERER, 0},
    {"httpuseragent", ROLE_AGENT, 0}, {"useragent", ROLE_AGENT, 0},
    {"requestuseragent", ROLE_AGENT, 0}, {"useragentoriginal", ROLE_AGENT, 0},
    {"agent", ROLE_AGENT, 0}, {"ua", ROLE_AGENT, 0},
    {"httpxforwardedfor", ROLE_FORWARDED, 0}, {"xforwardedfor", ROLE_FORWARDED, 0},
    {"requestxforwardedfor", ROLE_FORWARDED, 0}, {"forwardedfor", ROLE_FORWARDED, 0},
    {"xff", ROLE_FORWARDED, 0}, {"proxyaddxforwardedfor", ROLE_FORWARDED, 0},
    {"httpcfconnectingip", ROLE_FORWARDED, 0}, {"cfconnectingip", ROLE_FORWARDED, 0},
    {"httptrueclientip", ROLE_FORWARDED, 0}, {"trueclientip", ROLE_FORWARDED, 0},
    {"httpxrealip", ROLE_FORWARDED, 0}, {"xrealip", ROLE_FORWARDED, 0},
    {"httpxclientip", ROLE_FORWARDED, 0}, {"proxyprotocoladdr", ROLE_FORWARDED, 0},
    {"durationns", ROLE_DURATION, 1}, {"eventduration", ROLE_DURATION, 1},
    {"durationus", ROLE_DURATION, US_NS}, {"durationusec", ROLE_DURATION, US_NS},
    {"durationmicros", ROLE_DURATION, US_NS}, {"durationmicroseconds", ROLE_DURATION, US_NS},
    {"requesttimeus", ROLE_DURATION, US_NS}, {"responsetimeus", ROLE_DURATION, US_NS},
    {"timeus", ROLE_DURATION, US_NS}, {"timetakenus", ROLE_DURATION, US_NS},
    {"requestdurationmicroseconds", ROLE_DURATION, US_NS},
    {"durationms", ROLE_DURATION, MS_NS}, {"durationmsec", ROLE_DURATION, MS_NS},
    {"requesttimems", ROLE_DURATION, MS_NS}, {"responsetimems", ROLE_DURATION, MS_NS},
    {"timems", ROLE_DURATION, MS_NS}, {"timetakenms", ROLE_DURATION, MS_NS},
    {"latencyms", ROLE_DURATION, MS_NS},
    {"requesttime", ROLE_DURATION, SECOND_NS}, {"durations", ROLE_DURATION, SECOND_NS},
    {"durationsec", ROLE_DURATION, SECOND_NS}, {"durationseconds", ROLE_DURATION, SECOND_NS},
    {"upstreamresponsetime", ROLE_DURATION, SECOND_NS},
};
/* clang-format on */

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const struct meaning *const *)left)->name,
                  (*(const struct meaning *const *)right)->name);
}

const struct meaning *record_meaning(const char *name)
{
    static const struct meaning *sorted[COUNT_OF(meanings)];
    char folded[NAME_SIZE];
    const struct meaning wanted = {folded, ROLES, 0};
    const struct meaning *key = &wanted;
    size_t length = 0;

    if (sorted[0] == NULL) {
        for (size_t i = 0; i < COUNT_OF(meanings); i++)
            sorted[i] = &meanings[i];
        qsort(sorted, COUNT_OF(sorted), sizeof(struct meaning *), by_name);
    }
    for (; *name != '\0' && length < sizeof folded - 1; name++)
        if (is_letter(*name) || is_digit(*name))
            folded[length++] = (char)(*name | ' ');
    folded[length] = '\0';
    const struct meaning *const *found =
        bsearch(&key, sorted, COUNT_OF(sorted), sizeof(struct meaning *), by_name);
    return found != NULL ? *found : NULL;
}

/* nginx lists a time for each upstream that it tried, as in "0.1, 0.2 : -". They add up. */
static bool read_duration(struct span text, int64_t unit_ns, int64_t *ns)
{
    *ns = 0;
    do {
        int64_t whole = 0;
        if (take(&text, "-"))
            continue;
        if (count_digits(text) == 0 || count_digits(text) > 18)
            return false;
        for (; text.length > 0 && is_digit(*text.text); text = after(text, 1))
            whole = whole * 10 + (*text.text - '0');
        *ns =
            min64(*ns + min64(whole, DURATION_LONGEST_NS / unit_ns) * unit_ns, DURATION_LONGEST_NS);
        if (take(&text, "."))
            for (int64_t step = unit_ns; text.length > 0 && is_digit(*text.text);
                 text = after(text, 1))
                *ns += (*text.text - '0') * (step /= 10);
    } while (take(&text, ", ") || take(&text, " : "));
    return text.length == 0;
}

/* Words with commas between them, and no comma at the end. */
static bool is_list(struct span text)
{
    for (size_t i = 1; i + 1 < text.length; i++)
        if (is_blank(text.text[i]) && text.text[i - 1] != ',' && text.text[i + 1] != ',')
            return false;
    return !ends_with(text, ",");
}

bool record_accepts(enum role role, struct span value)
{
    int64_t number = 0;

    switch (role) {
    case ROLE_CLIENT:
        return is_list(value) && (line_client_among(value, NULL).length > 0 || line_is_name(value));
    case ROLE_FORWARDED:
        return is_list(value);
    case ROLE_TIME:
        return timestamp_read(value, &number);
    case ROLE_STATUS:
        return line_status(value) >= 0 || is_dash(value) || span_is(value, "0");
    case ROLE_DURATION:
        return value.length == 0 || read_duration(value, 1, &number);
    case ROLE_NUMBER:
        return count_digits(value) == value.length || is_dash(value);
    case ROLE_METHOD:
    case ROLE_HOST:
    case ROLE_WORD:
        return first_word(value).length == value.length;
    default:
        return true;
    }
}

void record_offer(struct record *record, const struct meaning *meaning, struct span value)
{
    const enum role role = meaning->role;
    const bool better = record->meanings[role] == NULL || meaning < record->meanings[role];

    value = unless_dash(value);
    if (record->values[role].length == 0 || (value.length > 0 && better)) {
        record->values[role] = value.length > 0 ? value : (struct span){"", 0};
        record->meanings[role] = meaning;
    }
}

static bool read_client(const struct record *record, const struct netset *trusted,
                        struct line *line)
{
    const struct span peer = record->values[ROLE_CLIENT];
    const struct span hops = record->values[ROLE_FORWARDED];
    const struct span forwarded = line_client_among(hops, trusted);
    struct span *client = &line->fields[FIELD_CLIENT];

    if (forwarded.length > 0 && (peer.length == 0 || (record->forwarded_leads && !trusted))) {
        *client = forwarded;
        return true;
    }
    if (forwarded.length > 0)
        line->fields[FIELD_FORWARDED] = hops;
    *client = line_client_among(peer, trusted);
    if (client->length == 0)
        *client = peer.length > 0 ? peer : span_of("-");
    return record->meanings[ROLE_CLIENT] != NULL || record->meanings[ROLE_FORWARDED] != NULL;
}

/* The path and the query are the last choice, since a server logs them as it has rewritten them. */
static bool read_request(const struct record *record, struct arena *arena, struct line *line)
{
    const struct span *values = record->values;
    const struct span request = values[ROLE_REQUEST];
    struct span query = values[ROLE_QUERY];
    struct span target = values[ROLE_TARGET].length > 0 ? values[ROLE_TARGET]
                         : starts_with(request, "/")    ? request
                                                        : values[ROLE_PATH];

    if (request.length > 0 && *request.text != '/') {
        line_set_request(line, request);
        return true;
    }
    take(&query, "?");
    if (query.length > 0 && target.length > 0 && find_char(target, '?') == NULL)
        target = span_of(ctl_must(arena_printf(arena, "%.*s?%.*s", (int)target.length, target.text,
                                               (int)query.length, query.text)));
    line_set_target(line, record->meanings[ROLE_METHOD] ? values[ROLE_METHOD] : span_of("GET"),
                    target);
    return record->meanings[ROLE_REQUEST] != NULL || record->meanings[ROLE_TARGET] != NULL ||
           record->meanings[ROLE_PATH] != NULL;
}

const char *record_to_line(const struct record *record, const struct netset *trusted,
                           struct arena *arena, struct line *line)
{
    static const struct {
        enum role role;
        enum field field; /* or FIELDS */
        uint8_t logged;
    } copies[] = {{ROLE_HOST, FIELD_HOST, 0},
                  {ROLE_USER, FIELD_USER, 0},
                  {ROLE_REFERER, FIELD_REFERER, LOGGED_REFERER},
                  {ROLE_AGENT, FIELD_AGENT, LOGGED_AGENT},
                  {ROLE_STATUS, FIELDS, LOGGED_STATUS},
                  {ROLE_DURATION, FIELDS, LOGGED_DURATION}};
    const struct span *values = record->values;
    int64_t ns = 0;

    line_clear(line);
    if (!read_client(record, trusted, line))
        return "it names no client, such as remote_addr";
    if (!read_request(record, arena, line))
        return "it names no request, such as request or request_uri";
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        if (record->meanings[copies[i].role] == NULL)
            continue;
        line->logged |= copies[i].logged;
        if (copies[i].field != FIELDS)
            line->fields[copies[i].field] = values[copies[i].role];
    }
    if (span_is(line->fields[FIELD_USER], "\"\""))
        line->fields[FIELD_USER].length = 0;
    line->status = (int)max64(line_status(values[ROLE_STATUS]), 0);
    if (values[ROLE_DURATION].length > 0 &&
        read_duration(values[ROLE_DURATION], record->meanings[ROLE_DURATION]->unit_ns, &ns))
        line->duration_us = ns / US_NS;
    return NULL;
}
