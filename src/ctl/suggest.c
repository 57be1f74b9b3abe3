/* suggest.c: what the clients in access logs use, and a limit that spares a chosen share of them.
 *
 * A client's peak is the most that it sent in one window, with windows that open as those of
 * fixed-window do. Until its first refusal the gateway counts just the same, so a client is spared
 * exactly if no peak of its is above the rate. All that is printed but the limit is a comment, so
 * the output can be included as it is. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "admit/client.h"
#include "admit/match.h"
#include "base/clock.h"
#include "base/units.h"
#include "conf/ini.h"
#include "ctl/commands.h"
#include "ctl/logs/census.h"
#include "ctl/logs/gaps.h"
#include "ctl/text_table.h"

/* Of `memory`, in eighths. The last one is for sorting the lines. */
#define CLIENT_EIGHTHS 6
#define PATH_EIGHTHS 1
#define MARGIN "# "
#define EVERYONE 1000000 /* shares are in millionths */
#define PATH_SHOWN 100

struct window {
    int64_t length_ms;
    char name[UNITS_TEXT_SIZE]; /* as after the slash of a rate */
    bool in_limit;
    uint32_t *peaks; /* of all clients, in rising order */
};

struct client {
    struct counted counted;
    struct use {
        int64_t start_ms;
        uint32_t used, peak;
    } uses[]; /* one for each window */
};

struct suggest {
    struct traffic traffic;
    int64_t share;
    const char *name;
    struct limit limit; /* only its conditions */
    struct window windows[RATES_MAX];
    size_t window_count;
    bool windows_chosen;
    struct census clients, paths;
    struct counted **ranking; /* of the clients */
    size_t count;
};

static void on_visit(void *context, const struct visit *visit)
{
    static struct source address = {SOURCE_IP, "ip", NULL, ADDR_V4_BITS, 64};
    static const struct sources per = {&address, 1};
    struct suggest *suggest = context;
    const int64_t now_ms = visit->line->time_ms;

    if (admit_exemption(visit->admission, &suggest->limit) != EXEMPT_NOT ||
        !conditions_hold(&visit->admission->facts, &suggest->limit.conditions, MATCH_WIDELY))
        return;
    census_count(&suggest->paths, visit->admission->facts.paths.requested, sizeof(struct counted));
    const char *name = client_name(&visit->admission->facts, &per);
    const size_t size = sizeof(struct client) + suggest->window_count * sizeof(struct use);
    struct client *client =
        name != NULL ? (struct client *)census_count(&suggest->clients, name, size) : NULL;

    for (size_t w = 0; client != NULL && w < suggest->window_count; w++) {
        struct use *use = &client->uses[w];
        if (use->used == 0 || now_ms < use->start_ms ||
            now_ms >= use->start_ms + suggest->windows[w].length_ms)
            *use = (struct use){now_ms, 0, use->peak};
        if (++use->used > use->peak)
            use->peak = use->used;
    }
}

static uint32_t peak_of(const struct suggest *suggest, size_t client, size_t window)
{
    return ((const struct client *)suggest->ranking[client])->uses[window].peak;
}

static int by_size(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_peaks(struct suggest *suggest)
{
    for (size_t w = 0; w < suggest->window_count; w++) {
        uint32_t *peaks =
            ctl_must(arena_alloc(&suggest->traffic.ctl->arena, suggest->count * sizeof *peaks));
        for (size_t i = 0; i < suggest->count; i++)
            peaks[i] = peak_of(suggest, i, w);
        qsort(peaks, suggest->count, sizeof *peaks, by_size);
        suggest->windows[w].peaks = peaks;
    }
}

/* How many clients make up at least that share. */
static size_t clients_in(const struct suggest *suggest, int64_t share)
{
    return (size_t)divide_up((int64_t)suggest->count * share, EVERYONE);
}

/* By rates that are each the peak of that rank. */
static size_t spared_at(const struct suggest *suggest, size_t rank)
{
    size_t spared = 0;

    for (size_t i = 0; i < suggest->count; i++) {
        bool under = true;
        for (size_t w = 0; w < suggest->window_count; w++)
            under &= !suggest->windows[w].in_limit ||
                     peak_of(suggest, i, w) <= suggest->windows[w].peaks[rank];
        spared += under;
    }
    return spared;
}

/* Each rate refuses other clients, so the percentile itself would spare too few. */
static size_t lowest_rank(const struct suggest *suggest)
{
    const size_t wanted = clients_in(suggest, suggest->share);
    size_t low = wanted - 1;
    size_t high = suggest->count - 1;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (spared_at(suggest, middle) >= wanted)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void say_heading(struct ctl *ctl, const char *heading)
{
    ctl_say(ctl, "%s", "");
    ctl_say(ctl, MARGIN "%s", heading);
}

static void report_percentiles(const struct suggest *suggest)
{
    static const char *const columns[] = {"window",  "seconds:",    "p50:50%", "p90:90%",
                                          "p99:99%", "p99_9:99.9%", "max:ALL", NULL};
    static const int64_t shares[] = {500000, 900000, 990000, 999000, EVERYONE};
    struct text_table table = {.ctl = suggest->traffic.ctl, .columns = columns, .margin = MARGIN};

    say_heading(table.ctl, "The most requests in one window, for each share of the clients:");
    for (size_t w = 0; w < suggest->window_count; w++) {
        const struct window *window = &suggest->windows[w];
        text_table_text(&table, window->name);
        text_table_duration(&table, window->length_ms);
        for (size_t i = 0; i < COUNT_OF(shares); i++)
            text_table_number(&table, window->peaks[clients_in(suggest, shares[i]) - 1]);
    }
    text_table_print(&table, "windows", NULL);
}

static void report_clients(const struct suggest *suggest)
{
    const char *columns[RATES_MAX + 3] = {"client", "requests"};
    struct text_table table = {.ctl = suggest->traffic.ctl, .columns = columns, .margin = MARGIN};

    say_heading(table.ctl, "The heaviest clients, and their most in one window:");
    for (size_t w = 0; w < suggest->window_count; w++)
        columns[2 + w] = ctl_must(arena_printf(&table.ctl->arena, "per_%s:/%s",
                                               suggest->windows[w].name, suggest->windows[w].name));
    for (size_t i = 0; i < min_size(suggest->count, (size_t)suggest->traffic.top); i++) {
        text_table_text(&table, suggest->ranking[i]->entry.key);
        text_table_number(&table, suggest->ranking[i]->count);
        for (size_t w = 0; w < suggest->window_count; w++)
            text_table_number(&table, peak_of(suggest, i, w));
    }
    text_table_print(&table, "top_clients", NULL);
}

/* The path is not last, since a backslash at the end of a line would join the next one to it. */
static void report_paths(struct suggest *suggest)
{
    static const char *const columns[] = {"path", "requests", NULL};
    struct text_table table = {.ctl = suggest->traffic.ctl, .columns = columns, .margin = MARGIN};
    struct counted *const *ranking = census_ranking(&suggest->paths);
    char shown[PATH_SHOWN + sizeof "..."];

    say_heading(table.ctl, "The heaviest paths:");
    for (size_t i = 0; i < min_size(suggest->paths.table.count, (size_t)suggest->traffic.top);
         i++) {
        const char *path = ranking[i]->entry.key;
        snprintf(shown, sizeof shown, "%.*s%s", PATH_SHOWN, path,
                 strlen(path) > PATH_SHOWN ? "..." : "");
        text_table_text(&table, table.ctl->json ? path : shown);
        text_table_number(&table, ranking[i]->count);
    }
    text_table_print(&table, "top_paths", NULL);
}

/* One that the configuration does not have yet. */
static const char *free_name(struct ctl *ctl)
{
    const char *name = "suggested";

    for (int number = 2;; number++) {
        size_t i = 0;
        while (i < ctl->conf->limit_count && strcmp(ctl->conf->limits[i].name, name) != 0)
            i++;
        if (i == ctl->conf->limit_count)
            return name;
        name = ctl_must(arena_printf(&ctl->arena, "suggested-%d", number));
    }
}

static void report_limit(const struct suggest *suggest)
{
    struct ctl *ctl = suggest->traffic.ctl;
    const struct strings *paths = &suggest->limit.conditions.paths;
    const size_t rank = lowest_rank(suggest);
    const size_t spared = spared_at(suggest, rank);
    const char *name = suggest->name != NULL ? suggest->name : free_name(ctl);
    const char *path = "";
    const char *rate = "";

    for (size_t i = 0; i < paths->count; i++)
        path = ctl_must(arena_printf(&ctl->arena, "%s%s %s%s", path, i == 0 ? "path =" : "",
                                     paths->items[i], i + 1 == paths->count ? "\n" : ""));
    for (const struct window *window = suggest->windows;
         window < suggest->windows + suggest->window_count; window++)
        if (window->in_limit)
            rate = ctl_must(arena_printf(&ctl->arena, "%s%s%" PRIu32 "/%s", rate, *rate ? " " : "",
                                         window->peaks[rank], window->name));
    const char *section =
        ctl_must(arena_printf(&ctl->arena, "[limit %s]\n%srate = %s\n", name, path, rate));

    json_number(&ctl->out, "spared", (int64_t)spared);
    json_text(&ctl->out, "rate", rate);
    json_text(&ctl->out, "config", section);
    if (!ctl->json)
        printf("\n" MARGIN
               "This spares %zu of the %zu clients (%.2f%%), and refuses %zu at times.\n"
               "%s;mode = watch\n",
               spared, suggest->count, 100.0 * (double)spared / (double)suggest->count,
               suggest->count - spared, section);
}

/* Ten minutes of log say nothing of what clients use in an hour. */
static void drop_long_windows(struct suggest *suggest)
{
    struct traffic *traffic = &suggest->traffic;
    bool has_rate = false;

    for (struct window *window = suggest->windows;
         window < suggest->windows + suggest->window_count; window++) {
        if (!window->in_limit)
            continue;
        if (traffic->last_ms - traffic->first_ms + SECOND_MS < window->length_ms) {
            window->in_limit = suggest->windows_chosen || !has_rate;
            traffic_note(traffic, "The logs are shorter than one window of /%s, so that rate %s.",
                         window->name, window->in_limit ? "may be too low" : "is left out");
        }
        has_rate = true;
    }
}

static enum ctl_status report(struct suggest *suggest)
{
    struct traffic *traffic = &suggest->traffic;
    struct ctl *ctl = traffic->ctl;

    suggest->ranking = census_ranking(&suggest->clients);
    suggest->count = suggest->clients.table.count;
    traffic_summary(traffic);
    gaps_note_handlers(traffic);
    json_number(&ctl->out, "clients", (int64_t)suggest->count);
    json_bool(&ctl->out, "overflowed", suggest->clients.overflowed || suggest->paths.overflowed);
    if (suggest->count == 0)
        return traffic_end(traffic) != CTL_FINE
                   ? CTL_FINDING
                   : ctl_fail(ctl, "the logs have no request that the limit would count");
    ctl_say(ctl, MARGIN "%10zu clients", suggest->count);
    sort_peaks(suggest);
    drop_long_windows(suggest);
    report_percentiles(suggest);
    report_clients(suggest);
    report_paths(suggest);
    report_limit(suggest);
    if (suggest->clients.overflowed)
        traffic_note(traffic, "The clients filled their memory, so the figures are those of the "
                              "ones that came first. Give more --memory.");
    if (suggest->paths.overflowed)
        traffic_note(traffic, "The paths filled their memory, so later ones are not listed. Give "
                              "more --memory.");
    return traffic_end(traffic);
}

static void add_window(struct suggest *suggest, const char *text, bool in_limit)
{
    struct window window = {.length_ms = units_time_word(span_of(text)), .in_limit = in_limit};
    char length[UNITS_TEXT_SIZE];

    if ((window.length_ms == 0 && !units_duration(text, &window.length_ms)) ||
        window.length_ms == 0 || window.length_ms % SECOND_MS != 0 ||
        window.length_ms > 365 * DAY_MS || suggest->window_count == RATES_MAX) {
        ctl_misuse(suggest->traffic.ctl,
                   "--window needs up to %d lengths in whole seconds, such as '10s 1hour'",
                   RATES_MAX);
        return;
    }
    for (size_t w = 0; w < suggest->window_count; w++)
        if (suggest->windows[w].length_ms == window.length_ms)
            return;
    units_format_duration(window.length_ms, length);
    snprintf(window.name, sizeof window.name, "%s",
             length + (*length == '1' && strspn(length, TEXT_DIGITS) == 1));
    suggest->windows[suggest->window_count++] = window;
}

static void take_share(struct suggest *suggest)
{
    const char *text = ctl_take_option(suggest->traffic.ctl, "--spare");
    char *end = NULL;
    const double percent = text != NULL ? strtod(text, &end) : 99;

    /* From 1, since 0.99 is more likely meant as 99%. */
    if (percent >= 1 && percent <= 100 && (end == NULL || *end == '\0' || strcmp(end, "%") == 0))
        suggest->share = (int64_t)(percent * EVERYONE / 100 + 0.5);
    else
        ctl_misuse(suggest->traffic.ctl, "--spare needs a percentage from 1 to 100, such as 99.9");
}

static void take_options(struct suggest *suggest)
{
    struct ctl *ctl = suggest->traffic.ctl;
    struct strings *paths = &suggest->limit.conditions.paths;
    struct strings windows = {NULL, 0};

    take_share(suggest);
    suggest->name = ctl_take_option(ctl, "--name");
    if (suggest->name != NULL && !text_made_of(suggest->name, INI_NAME_CHARS))
        ctl_misuse(ctl, "--name is made of letters, digits and _ - . alone");
    traffic_take_list(ctl, "--path", paths);
    for (size_t i = 0; i < paths->count; i++)
        if (strchr("/*", *paths->items[i]) == NULL ||
            !text_made_of(paths->items[i], INI_NAME_CHARS "/*[]!~+:@"))
            ctl_misuse(ctl, "--path needs plain paths that start with / or *, such as '/api/*'");

    traffic_take_list(ctl, "--window", &windows);
    suggest->windows_chosen = windows.count > 0;
    for (size_t i = 0; i < windows.count; i++)
        add_window(suggest, windows.items[i], true);
    if (!suggest->windows_chosen) {
        add_window(suggest, "s", false);
        add_window(suggest, "min", true);
        add_window(suggest, "hour", true);
        add_window(suggest, "day", false);
    }
}

static enum ctl_status run(struct ctl *ctl)
{
    struct suggest suggest = {.traffic = {.ctl = ctl, .margin = MARGIN}};

    take_options(&suggest);
    enum ctl_status status = traffic_prepare(&suggest.traffic);
    if (status != CTL_FINE)
        return status;
    const size_t eighth = (size_t)suggest.traffic.memory / 8;
    census_init(&suggest.clients, CLIENT_EIGHTHS * eighth);
    census_init(&suggest.paths, PATH_EIGHTHS * eighth);
    status = traffic_run(&suggest.traffic, on_visit, &suggest) ? report(&suggest) : CTL_FINDING;
    census_free(&suggest.clients);
    census_free(&suggest.paths);
    return status;
}

const struct command suggest_command = {
    "suggest", "[OPTION]... LOG...", "propose a limit from what the clients in access logs use",
    "The output is a configuration file, with the figures as comments.\n\n"
    "  --spare SHARE  never refuse this percentage of the clients (99)\n"
    "  --window TIME  give a rate for each of these windows ('1min 1hour')\n"
    "  --path GLOB    a limit for these paths alone\n"
    "  --name NAME    the name of the limit (suggested)\n" TRAFFIC_HELP,
    run};
