/* bans.c: who is banned or allowed, and until when. */
#include "config.h"

#include "ctl/commands.h"
#include "ctl/live/survey.h"

static enum ctl_status run(struct ctl *ctl)
{
    struct admin_store store;
    struct survey survey = {.store = &store, .only_bans = true};
    struct overrides list = {0};
    struct limit_query found;

    if (!ctl_expect(ctl, 0, 0))
        return CTL_USAGE;
    if (!ctl_load(ctl))
        return CTL_FINDING;
    const bool well = admin_store_open(&store, ctl) && survey_collect(&survey, &found) &&
                      admin_store_overrides(&store, &list);
    if (well && survey_print_bans(ctl, &found, &list, NULL) == 0)
        ctl_say(ctl, "Nobody is banned.");
    overrides_free(&list);
    return admin_store_finish(&store, well);
}

const struct command bans_command = {
    "bans", "", "list who is banned or allowed, and until when",
    "Lists the bans that limits have started, and what ban and allow have set.\n", run};
