/* suggest.c: what the clients in access logs use, and a limit that spares a chosen share of them.
 * All that is printed but the limit is a comment, so the output can be included as it is. */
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
#include "ctl/logs/advice.h"
#include "ctl/logs/gaps.h"
#include "ctl/text_table.h"

/* Of `memory`, in sixteenths. The last two are for sorting the lines. */
#define CLIENT_SHARE 11
#define PATH_SHARE 2
#define AGENT_SHARE 1
#define MARGIN "# "
#define PATH_SHOWN 100
#define AGENT_KEPT 200
/* A client with no more requests than this is within any rate. */
#define LIGHT_REQUESTS ADVICE_HEADROOM
#define MANY_CLIENTS 200

struct suggest {
    struct traffic traffic;
    struct advice advice;
    const char *name;
    struct limit limit; /* only its conditions */
    size_t shown_count; /* of the windows; the rest are only yardsticks */
    bool windows_chosen;
    struct census clients, paths, agents;
};

/* NULL if there is none, or no room. */
static const char *keep_agent(struct suggest *suggest, struct span agent)
{
    char start[AGENT_KEPT + 1];

    snprintf(start, sizeof start, "%s", agent.text);
    const struct counted *kept =
        agent.length > 0 ? census_count(&suggest->agents, start, sizeof *kept) : NULL;
    return kept != NULL ? kept->entry.key : NULL;
}

static void on_visit(void *context, const struct visit *visit)
{
    static struct source address = {SOURCE_IP, "ip", NULL, ADDR_V4_BITS, 64};
    static const struct sources per = {&address, 1};
    struct suggest *suggest = context;

    if (admit_exemption(visit->admission, &suggest->limit) != EXEMPT_NOT ||
        !conditions_hold(&visit->admission->facts, &suggest->limit.conditions, MATCH_WIDELY))
        return;
    census_count(&suggest->paths, visit->admission->facts.paths.requested, sizeof(struct counted));
    const char *name = client_name(&visit->admission->facts, &per);
    const size_t size =
        sizeof(struct client_use) + suggest->advice.window_count * sizeof(struct use);
    struct client_use *client =
        name != NULL ? (struct client_use *)census_count(&suggest->clients, name, size) : NULL;

    if (client == NULL)
        return;
    advice_count(&suggest->advice, client, visit->line->time_ms);
    if (client->agent == NULL && client->counted.count > LIGHT_REQUESTS)
        client->agent = keep_agent(suggest, visit->line->fields[FIELD_AGENT]);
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
    static const int64_t shares[] = {500000, 900000, 990000, 999000, ADVICE_EVERYONE};
    struct text_table table = {.ctl = suggest->traffic.ctl, .columns = columns, .margin = MARGIN};

    say_heading(table.ctl, "The most requests in one window, for each share of the clients:");
    for (size_t w = 0; w < suggest->shown_count; w++) {
        const struct window *window = &suggest->advice.windows[w];
        text_table_text(&table, window->name);
        text_table_duration(&table, window->length_ms);
        for (size_t i = 0; i < COUNT_OF(shares); i++)
            text_table_number(&table, advice_percentile(&suggest->advice, window, shares[i]));
    }
    text_table_print(&table, "windows", NULL);
}

/* For people the agent is in quotes, since a backslash would join the next line to this one. */
static void add_agent(struct text_table *table, const char *agent)
{
    text_table_text(table, agent == NULL || table->ctl->json
                               ? agent
                               : ctl_must(arena_printf(&table->ctl->arena, "\"%s\"", agent)));
}

/* The heaviest of all, or of those that the limit would refuse. */
static void report_clients(const struct suggest *suggest, bool refused)
{
    const struct advice *advice = &suggest->advice;
    const char *columns[RATES_MAX + 4] = {"client", "requests"};
    struct text_table table = {.ctl = suggest->traffic.ctl, .columns = columns, .margin = MARGIN};
    int64_t listed = 0;

    for (size_t w = 0; w < suggest->shown_count; w++)
        columns[2 + w] = ctl_must(arena_printf(&table.ctl->arena, "per_%s:/%s",
                                               advice->windows[w].name, advice->windows[w].name));
    columns[2 + suggest->shown_count] = refused ? "agent" : NULL;
    for (size_t i = 0; i < advice->count && listed < suggest->traffic.top; i++) {
        const struct client_use *client = advice_client(advice, i);
        if (refused && !advice_refuses(advice, client))
            continue;
        if (listed++ == 0)
            say_heading(table.ctl, refused ? "The limit below would refuse:"
                                           : "The heaviest clients, and their most in one window:");
        text_table_text(&table, client->counted.entry.key);
        text_table_number(&table, client->counted.count);
        for (size_t w = 0; w < suggest->shown_count; w++)
            text_table_number(&table, client->uses[w].peak);
        if (refused)
            add_agent(&table, client->agent);
    }
    text_table_print(&table, refused ? "refused_clients" : "top_clients", NULL);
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

/* A line of the configuration, or nothing for an empty list. */
static const char *setting_of(struct arena *arena, const char *name, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        name = ctl_must(arena_join(arena, name, i == 0 ? " = " : " ", list->items[i], JOIN_END));
    return list->count > 0 ? ctl_must(arena_join(arena, name, "\n", JOIN_END)) : "";
}

static void report_limit(struct suggest *suggest)
{
    struct ctl *ctl = suggest->traffic.ctl;
    const struct advice *advice = &suggest->advice;
    const struct conditions *conditions = &suggest->limit.conditions;
    const char *rate = "";
    size_t spared = 0;

    for (size_t i = 0; i < advice->count; i++)
        spared += !advice_refuses(advice, advice_client(advice, i));
    for (size_t w = 0; w < advice->window_count; w++)
        if (advice->windows[w].in_limit)
            rate = ctl_must(arena_printf(&ctl->arena, "%s%s%" PRId64 "/%s", rate, *rate ? " " : "",
                                         advice->windows[w].quota, advice->windows[w].name));
    const char *section =
        ctl_must(arena_printf(&ctl->arena, "[limit %s]\n%s%srate = %s\n",
                              suggest->name != NULL ? suggest->name : free_name(ctl),
                              setting_of(&ctl->arena, "host", &conditions->hosts),
                              setting_of(&ctl->arena, "path", &conditions->paths), rate));

    json_number(&ctl->out, "spared", (int64_t)spared);
    json_text(&ctl->out, "rate", rate);
    json_text(&ctl->out, "config", section);
    if (!ctl->json)
        printf("\n" MARGIN
               "This spares %zu of the %zu clients (%.2f%%), and refuses %zu at times.\n"
               "%s;mode = watch\n",
               spared, advice->count, 100.0 * (double)spared / (double)advice->count,
               advice->count - spared, section);
    if (spared == advice->count && advice->share < ADVICE_EVERYONE)
        traffic_note(&suggest->traffic, "This limit would have refused nobody. If the heaviest "
                                        "clients are not visitors, give a lower --spare.");
}

/* Ten minutes of log say nothing of what clients use in an hour. Three quarters of a window will
 * do, given the headroom, since a log that is rotated daily is a little shorter than a day. */
static void drop_long_windows(struct suggest *suggest)
{
    struct traffic *traffic = &suggest->traffic;
    const int64_t span_ms = traffic->last_ms - traffic->first_ms + SECOND_MS;
    bool has_rate = false;

    for (size_t w = 0; w < suggest->shown_count; w++) {
        struct window *window = &suggest->advice.windows[w];
        if (!window->in_limit)
            continue;
        if (4 * span_ms < 3 * window->length_ms) {
            window->in_limit = suggest->windows_chosen || !has_rate;
            if (window->in_limit || window->length_ms < DAY_MS)
                traffic_note(traffic,
                             "The logs are shorter than one window of /%s, so that rate %s.",
                             window->name, window->in_limit ? "may be too low" : "is left out");
        }
        has_rate = true;
    }
}

static void warn_of_light_clients(struct suggest *suggest)
{
    const struct advice *advice = &suggest->advice;
    int64_t requests = 0;
    int64_t light_requests = 0;
    size_t light = 0;

    for (size_t i = 0; i < advice->count; i++) {
        const int64_t count = advice->clients[i]->count;
        requests += count;
        light += count <= LIGHT_REQUESTS;
        light_requests += count <= LIGHT_REQUESTS ? count : 0;
    }
    if (light >= MANY_CLIENTS && 2 * light_requests >= requests)
        traffic_warn(&suggest->traffic,
                     "%" PRId64 "%% of the requests came from %zu addresses with a request or two "
                     "each. No rate will help against those. If they overload the site, add "
                     "[shield] to the configuration; see floods.md in the manual.",
                     100 * light_requests / requests, light);
}

static enum ctl_status report(struct suggest *suggest)
{
    struct traffic *traffic = &suggest->traffic;
    struct advice *advice = &suggest->advice;
    struct ctl *ctl = traffic->ctl;

    advice->clients = census_ranking(&suggest->clients);
    advice->count = suggest->clients.table.count;
    warn_of_light_clients(suggest);
    traffic_summary(traffic);
    gaps_note_handlers(traffic);
    json_number(&ctl->out, "clients", (int64_t)advice->count);
    json_bool(&ctl->out, "overflowed", suggest->clients.overflowed || suggest->paths.overflowed);
    if (advice->count == 0)
        return traffic_end(traffic) != CTL_FINE
                   ? CTL_FINDING
                   : ctl_fail(ctl, "the logs have no request that the limit would count%s",
                              suggest->limit.conditions.hosts.count > 0 && !traffic->has_hosts
                                  ? ", since they name no host for --site to match"
                                  : "");
    ctl_say(ctl, MARGIN "%10zu clients", advice->count);
    drop_long_windows(suggest);
    advice_choose(advice, &ctl->arena);
    report_percentiles(suggest);
    report_clients(suggest, false);
    report_paths(suggest);
    report_clients(suggest, true);
    report_limit(suggest);
    if (suggest->clients.overflowed)
        traffic_note(traffic, "The clients filled their memory, so the figures are those of the "
                              "ones that came first. Give more --memory.");
    if (suggest->paths.overflowed)
        traffic_note(traffic, "The paths filled their memory, so later ones are not listed. Give "
                              "more --memory.");
    return traffic_end(traffic);
}

/* The one of that length, which is added if need be. */
static struct window *window_of(struct advice *advice, int64_t length_ms)
{
    char length[UNITS_TEXT_SIZE];

    for (size_t w = 0; w < advice->window_count; w++)
        if (advice->windows[w].length_ms == length_ms)
            return &advice->windows[w];
    struct window *window = &advice->windows[advice->window_count++];
    window->length_ms = length_ms;
    units_format_duration(length_ms, length);
    snprintf(window->name, sizeof window->name, "%s",
             length + (*length == '1' && strspn(length, TEXT_DIGITS) == 1));
    return window;
}

static void choose_window(struct suggest *suggest, const char *text)
{
    int64_t length_ms = units_time_word(span_of(text));

    if ((length_ms == 0 && !units_duration(text, &length_ms)) || length_ms == 0 ||
        length_ms % SECOND_MS != 0 || length_ms > 365 * DAY_MS ||
        suggest->advice.window_count == RATES_MAX)
        ctl_misuse(suggest->traffic.ctl,
                   "--window needs up to %d lengths in whole seconds, such as '10s 1hour'",
                   RATES_MAX);
    else
        window_of(&suggest->advice, length_ms)->in_limit = true;
}

static void take_windows(struct suggest *suggest)
{
    static const int64_t usual_ms[] = {MINUTE_MS, HOUR_MS, DAY_MS};
    struct advice *advice = &suggest->advice;
    struct strings windows = {NULL, 0};

    traffic_take_list(suggest->traffic.ctl, "--window", &windows);
    suggest->windows_chosen = windows.count > 0;
    for (size_t i = 0; i < windows.count; i++)
        choose_window(suggest, windows.items[i]);
    if (!suggest->windows_chosen) {
        window_of(advice, SECOND_MS);
        for (size_t i = 0; i < COUNT_OF(usual_ms); i++)
            window_of(advice, usual_ms[i])->in_limit = true;
    }
    suggest->shown_count = advice->window_count;
    for (size_t i = 0; i < COUNT_OF(usual_ms); i++)
        window_of(advice, usual_ms[i])->is_yardstick = true;
}

static void take_share(struct suggest *suggest)
{
    const char *text = ctl_take_option(suggest->traffic.ctl, "--spare");
    char *end = NULL;
    const double percent = text != NULL ? strtod(text, &end) : 99;

    /* From 1, since 0.99 is more likely meant as 99%. */
    if (percent >= 1 && percent <= 100 && (end == NULL || *end == '\0' || strcmp(end, "%") == 0))
        suggest->advice.share = (int64_t)(percent * ADVICE_EVERYONE / 100 + 0.5);
    else
        ctl_misuse(suggest->traffic.ctl, "--spare needs a percentage from 1 to 100, such as 99.9");
}

static void take_options(struct suggest *suggest)
{
    struct ctl *ctl = suggest->traffic.ctl;
    struct strings *paths = &suggest->limit.conditions.paths;
    struct strings *hosts = &suggest->limit.conditions.hosts;

    take_share(suggest);
    suggest->name = ctl_take_option(ctl, "--name");
    if (suggest->name != NULL && !text_made_of(suggest->name, INI_NAME_CHARS))
        ctl_misuse(ctl, "--name is made of letters, digits and _ - . alone");
    traffic_take_list(ctl, "--path", paths);
    for (size_t i = 0; i < paths->count; i++)
        if (strchr("/*", *paths->items[i]) == NULL ||
            !text_made_of(paths->items[i], INI_NAME_CHARS "/*[]!~+:@"))
            ctl_misuse(ctl, "--path needs plain paths that start with / or *, such as '/api/*'");
    traffic_take_list(ctl, "--site", hosts);
    for (size_t i = 0; i < hosts->count; i++) {
        hosts->items[i] = text_lower(ctl_must(arena_strdup(&ctl->arena, hosts->items[i])));
        if (!text_made_of(hosts->items[i], INI_NAME_CHARS "*"))
            ctl_misuse(ctl, "--site needs host names without a port, such as '*.example.org'");
    }
    take_windows(suggest);
}

static enum ctl_status run(struct ctl *ctl)
{
    struct suggest suggest = {.traffic = {.ctl = ctl, .margin = MARGIN}};

    take_options(&suggest);
    enum ctl_status status = traffic_prepare(&suggest.traffic);
    if (status != CTL_FINE)
        return status;
    const size_t sixteenth = (size_t)suggest.traffic.memory / 16;
    census_init(&suggest.clients, CLIENT_SHARE * sixteenth);
    census_init(&suggest.paths, PATH_SHARE * sixteenth);
    census_init(&suggest.agents, AGENT_SHARE * sixteenth);
    status = traffic_run(&suggest.traffic, on_visit, &suggest) ? report(&suggest) : CTL_FINDING;
    census_free(&suggest.clients);
    census_free(&suggest.paths);
    census_free(&suggest.agents);
    return status;
}

const struct command suggest_command = {
    "suggest", "[OPTION]... LOG...", "propose a limit from what the clients in access logs use",
    "The output is a configuration file, with the figures as comments.\n\n"
    "  --spare SHARE  never refuse this percentage of the clients (99)\n"
    "  --window TIME  give a rate for each of these windows ('1min 1hour 1day')\n"
    "  --path GLOB    a limit for these paths alone\n"
    "  --site HOST    a limit for this host of a shared log alone\n"
    "  --name NAME    the name of the limit (suggested)\n" TRAFFIC_HELP,
    run};
