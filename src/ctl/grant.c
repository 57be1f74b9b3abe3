/* grant.c: gives a client more units of one limit. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/survey.h"

/* The name under which a limit with one word in `per` counts this client, or NULL. */
static const char *plain_client(struct ctl *ctl, const struct who *who, const struct sources *per)
{
    const struct source *source = per->items;
    char text[ADDR_TEXT_SIZE];

    if (per->count != 1)
        return NULL;
    if ((source->kind == SOURCE_KEY && who->kind == WHO_KEY) ||
        (source->kind == SOURCE_ALL && strcmp(who->name, "all") == 0))
        return who->name;
    if (who->kind != WHO_NETWORK || (source->kind != SOURCE_IP && source->kind != SOURCE_KEY))
        return NULL;
    addr_format(&who->network.last, source->v4_bits, source->v6_bits, text);
    const char *client = ctl_must(arena_printf(&ctl->arena, "ip=%s", text));
    addr_format(&who->network.first, source->v4_bits, source->v6_bits, text);
    return strcmp(client + strlen("ip="), text) == 0 ? client : NULL;
}

/* Any other is known only by the counters that it has. */
static bool find_client(struct survey *survey, const struct limit *limit, const char **client)
{
    struct limit_query found;

    *client = plain_client(survey->store->ctl, survey->who, &limit->per);
    if (*client != NULL)
        return true;
    if (!survey_collect(survey, &found))
        return false;
    if (found.count == 0)
        return admin_store_fail(survey->store,
                                "the limit %s has no count for %s; give the client as stintctl top "
                                "prints it",
                                limit->name, survey->who->name);
    *client = found.counters[0].client;
    return strcmp(*client, found.counters[found.count - 1].client) == 0 ||
           admin_store_fail(survey->store,
                            "the limit %s counts %s as several clients, such as %s; give one",
                            limit->name, survey->who->name, *client);
}

static bool grant_each(struct admin_store *store, struct limit_query *query, int64_t units)
{
    static const char *const columns[] = {"given", SURVEY_COLUMNS, NULL};
    struct ctl *ctl = store->ctl;
    struct text_table table = {.ctl = ctl, .columns = columns};
    struct balance *balances = ctl_must(arena_alloc(&ctl->arena, query->count * sizeof *balances));

    for (size_t i = 0; i < query->count; i++)
        if (!query->counters[i].is_ban &&
            !admin_store_grant(store, &query->counters[i], units, &balances[i]))
            return false;
    limit_query_make_peek(query);
    if (!admin_store_decide(store, query))
        return false;
    for (size_t i = 0; i < query->count; i++) {
        struct counter *counter = &query->counters[i];
        if (counter->is_ban && counter->result.reset_ms > 0)
            ctl_warn("it is still banned by %s; see stintctl unban", counter->limit->name);
        if (counter->is_ban)
            continue;
        counter->balance = &balances[i];
        survey_add_amount(&table, counter, balances[i].given);
        survey_add_cells(&table, counter);
        if (balances[i].given < units)
            ctl_warn("%s can only take back what was used, so %s got less than was asked; "
                     "fixed-window can go past its quota",
                     algorithm_names[counter->limit->algorithm], counter->rate->text);
    }
    json_text(&ctl->out, "client", query->counters->client);
    text_table_print(&table, "counters", NULL);
    return true;
}

static bool grant(struct survey *survey, const struct limit *limit, int64_t units)
{
    struct admin_store *store = survey->store;
    struct ctl *ctl = store->ctl;
    struct limit_query query = {0};
    const char *client = NULL;
    const char *plan = NULL;

    if (!find_client(survey, limit, &client) || !survey_plan_of(store, span_of(client), &plan))
        return false;
    const struct quota *quota = limit_quota(limit, plan);
    if (quota->rates.count == 0)
        return admin_store_fail(store, "the limit %s has no rate for %s, so there is no need",
                                limit->name, client);
    limit_query_add(&query, &ctl->arena, ctl->conf->redis.prefix, limit, quota, client,
                    limit->least_cost);
    ctl_must(ctl->arena.failed ? NULL : ctl);
    return grant_each(store, &query, units);
}

static enum ctl_status run(struct ctl *ctl)
{
    const char *name = ctl_take_option(ctl, "--limit");
    struct who who;
    struct admin_store store;
    int64_t units = 0;

    if (!ctl_expect(ctl, 2, 2))
        return CTL_USAGE;
    if (name == NULL)
        return ctl_misuse(ctl, "--limit must name the limit");
    const enum ctl_status status = who_read(&who, ctl);
    if (status != CTL_FINE)
        return status;
    const struct limit *limit = ctl_find_limit(ctl, name);
    if (limit == NULL)
        return CTL_USAGE;
    const bool is_time = limit->count == COUNT_TIME;
    if (!(is_time ? units_duration(ctl->args[1], &units)
                  : units_number(span_of(ctl->args[1]), &units)) ||
        units < 1 || units > QUOTA_MAX)
        return ctl_misuse(ctl, "N must be %s",
                          is_time ? "a duration such as 30s, since the limit counts time"
                                  : "a number from 1 to 1000000000000");
    if (limit->algorithm == LEAKY_BUCKET)
        return ctl_fail(ctl,
                        "%s is a leaky-bucket, which spaces requests and has no quota to add "
                        "to; see stintctl allow",
                        limit->name);
    if (who.unlisted)
        return ctl_fail(ctl, "no request can have %s; give a key's name, or key:KEY", who.name);
    struct survey survey = {.store = &store, .who = &who, .limit = limit->name};
    const bool well = admin_store_open(&store, ctl) && grant(&survey, limit, units);
    return admin_store_finish(&store, well);
}

const struct command grant_command = {
    "grant", "CLIENT N --limit NAME", "give a client N more units in the present window",
    "Each rate of the limit gets them, and every gateway feels it within a second. A fixed-window\n"
    "keeps them beside its count until the window ends. The sliding algorithms and token-bucket\n"
    "take back up to N of what was used. With count = time, N is a duration.\n\n" WHO_HELP,
    run};
