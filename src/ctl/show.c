/* show.c: what one client has used, and whether it is banned or allowed. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "ctl/commands.h"
#include "ctl/live/survey.h"
#include "ctl/live/usage_report.h"

/* A daemon of an earlier version cannot tell a balance; its figures then stop at the quota. */
static void read_balances(struct admin_store *store, const struct limit_query *found)
{
    for (size_t i = 0; i < found->count; i++) {
        struct counter *counter = &found->counters[i];
        if (counter->is_ban || counter->limit->algorithm == LEAKY_BUCKET)
            continue;
        struct balance *balance = ctl_must(arena_alloc(&store->ctl->arena, sizeof *balance));
        if (!admin_store_grant(store, counter, 0, balance)) {
            ctl_warn("what is used past a quota cannot be read: %s", store->trouble);
            return;
        }
        counter->balance = balance;
    }
}

static void print_grants(struct ctl *ctl, const struct limit_query *found)
{
    static const char *const columns[] = {"client", "limit", "rate", "granted", NULL};
    struct text_table table = {.ctl = ctl, .columns = columns};

    for (size_t i = 0; i < found->count; i++) {
        const struct counter *counter = &found->counters[i];
        if (counter->balance == NULL || counter->balance->granted == 0)
            continue;
        text_table_text(&table, counter->client);
        text_table_text(&table, counter->limit->name);
        text_table_text(&table, counter->rate->text);
        survey_add_amount(&table, counter, counter->balance->granted);
    }
    if (table.count > 0)
        ctl_say(ctl, "%s", "");
    text_table_print(&table, "grants", NULL);
}

static bool print_usage(struct admin_store *store, const struct who *who)
{
    struct ctl *ctl = store->ctl;
    const int64_t today = clock_wall_ms() / DAY_MS;
    struct usage_report report = {
        .search = {usage_month_start(today), today, who->name + strlen("key="), NULL}};

    if (!usage_report_read(&report, store))
        return false;
    const struct usage_row row = report.count > 0 ? report.sums[0]->row : (struct usage_row){0};
    json_open(&ctl->out, "usage", '{');
    json_number(&ctl->out, "admitted", row.admitted);
    json_number(&ctl->out, "refused", row.refused);
    json_number(&ctl->out, "cost", row.cost);
    json_close(&ctl->out, '}');
    ctl_say(ctl, "This month: %" PRId64 " admitted, %" PRId64 " refused, cost %" PRId64 ".",
            row.admitted, row.refused, row.cost);
    return true;
}

static void print(struct ctl *ctl, const struct who *who, const struct limit_query *found,
                  const struct overrides *list)
{
    static const char *const columns[] = {"client", SURVEY_COLUMNS, NULL};
    struct text_table table = {.ctl = ctl, .columns = columns};
    const char *listed = who_is_listed(who, ctl->conf);

    for (size_t i = 0; i < found->count; i++) {
        if (found->counters[i].is_ban)
            continue;
        text_table_text(&table, found->counters[i].client);
        survey_add_cells(&table, &found->counters[i]);
    }
    json_text(&ctl->out, "client", who->name);
    json_text(&ctl->out, "listed", listed);
    text_table_print(&table, "counters",
                     ctl_must(arena_printf(&ctl->arena, "%s has used nothing.", who->name)));
    print_grants(ctl, found);
    survey_print_bans(ctl, found, list, who);
    if (listed != NULL)
        ctl_say(ctl, "The configuration lists it in %s.", listed);
}

static enum ctl_status run(struct ctl *ctl)
{
    struct who who;
    struct admin_store store;
    struct survey survey = {.store = &store, .who = &who};
    struct overrides list = {0};
    struct limit_query found;
    const enum ctl_status status = ctl_expect(ctl, 1, 1) ? who_read(&who, ctl) : CTL_USAGE;

    if (status != CTL_FINE)
        return status;
    bool well = admin_store_open(&store, ctl) && survey_collect(&survey, &found) &&
                admin_store_overrides(&store, &list);
    if (well) {
        read_balances(&store, &found);
        print(ctl, &who, &found, &list);
        well = !ctl->conf->usage || who.kind != WHO_KEY || print_usage(&store, &who);
    }
    overrides_free(&list);
    return admin_store_finish(&store, well);
}

const struct command show_command = {
    "show", "CLIENT", "show what a client has used, and its bans",
    "For each counter: used, left, the time until it is whole again, and the wait if it refuses.\n"
    "\n" WHO_HELP,
    run};
