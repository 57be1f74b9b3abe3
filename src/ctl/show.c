/* show.c: what one client has used, and whether it is banned or allowed. */
#include "config.h"

#include "ctl/commands.h"
#include "ctl/live/survey.h"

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
    const bool well = admin_store_open(&store, ctl) && survey_collect(&survey, &found) &&
                      admin_store_overrides(&store, &list);
    if (well)
        print(ctl, &who, &found, &list);
    overrides_free(&list);
    return admin_store_finish(&store, well);
}

const struct command show_command = {
    "show", "CLIENT", "show what a client has used, and its bans",
    "For each counter: used, left, the time until it is whole again, and the wait if it refuses.\n"
    "\n" WHO_HELP,
    run};
