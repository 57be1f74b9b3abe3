/* reset.c: reset and unban, which take away a client's counts, its bans, or both. */
#include "config.h"

#include <inttypes.h>

#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/survey.h"
#include "store/key_name.h"

struct reset {
    struct admin_store store;
    struct who who;
    const char *limit; /* only its counters are to go; or NULL */
    bool only_bans;
    struct strings ban_keys;
    int64_t counters, lifted[OVERRIDE_KINDS];
};

/* With the count goes the note that its `warn` was logged. */
static bool forget_counter(struct reset *reset, const char *key)
{
    struct admin_store *store = &reset->store;
    const struct conf *conf = store->ctl->conf;

    return admin_store_forget(store, key, &reset->counters) &&
           (!conf->has_warnings ||
            admin_store_forget(
                store, ctl_must(key_name_of_warning(&store->ctl->arena, conf->redis.prefix, key)),
                &(int64_t){0}));
}

/* Bans go last. While a counter is still over, the next request would start its ban anew. */
static bool forget_counters(void *context, const struct strings *keys)
{
    struct reset *reset = context;
    struct admin_store *store = &reset->store;
    struct arena *arena = &store->ctl->arena;
    struct strings *bans = &reset->ban_keys;
    struct key_name name;

    for (size_t i = 0; i < keys->count; i++) {
        if (!key_name_read(store->ctl->conf->redis.prefix, keys->items[i], &name) ||
            !who_is_in(&reset->who, name.client) ||
            (reset->limit != NULL && !span_is(name.limit, reset->limit)))
            continue;
        if (name.is_ban) {
            bans->items =
                ctl_must(arena_grow(arena, bans->items, bans->count, sizeof *bans->items));
            bans->items[bans->count++] = ctl_must(arena_strdup(arena, keys->items[i]));
        } else if (!reset->only_bans && !forget_counter(reset, keys->items[i])) {
            return false;
        }
    }
    return true;
}

static bool forget_bans(struct reset *reset)
{
    struct admin_store *store = &reset->store;

    for (size_t i = 0; i < reset->ban_keys.count; i++)
        if (!admin_store_forget(store, reset->ban_keys.items[i], &reset->lifted[OVERRIDE_BAN]))
            return false;
    return true;
}

static bool lift_overrides(struct reset *reset)
{
    struct admin_store *store = &reset->store;
    struct overrides list = {0};
    char until[UNITS_TEXT_SIZE];
    int64_t ends_ms = 0;
    bool well = admin_store_overrides(store, &list);

    for (size_t i = 0; well && i < list.count; i++) {
        const struct override *override = &list.items[i];
        if (reset->only_bans && override->kind != OVERRIDE_BAN)
            continue;
        if (who_owns(&reset->who, override)) {
            well = admin_store_override(store, override->member, 0, &ends_ms);
            reset->lifted[override->kind]++;
        } else if (who_is_under(&reset->who, override)) {
            ctl_warn("%s stays %s until %s, since that reaches others too; %s it by that name",
                     override->client, override->kind == OVERRIDE_BAN ? "banned" : "allowed",
                     units_format_time(override->ends_ms, until), store->ctl->command->name);
        }
    }
    overrides_free(&list);
    return well;
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void warn_if_denied(const struct ctl *ctl, const struct who *who)
{
    if (text_equal(who_is_listed(who, ctl->conf), "deny"))
        ctl_warn("it still gets 403, since the configuration lists it in deny");
}

static void print(struct ctl *ctl, const struct reset *reset)
{
    const int64_t bans = reset->lifted[OVERRIDE_BAN];
    const int64_t allowed = reset->lifted[OVERRIDE_ALLOW];

    json_text(&ctl->out, "client", reset->who.name);
    json_number(&ctl->out, "counters", reset->counters);
    json_number(&ctl->out, "bans", bans);
    json_number(&ctl->out, "allowances", allowed);
    ctl_say(ctl,
            "%s: removed %" PRId64 " counter%s, %" PRId64 " ban%s and %" PRId64 " allow entr%s.",
            reset->who.name, reset->counters, plural(reset->counters), bans, plural(bans), allowed,
            allowed == 1 ? "y" : "ies");
    warn_if_denied(ctl, &reset->who);
}

static enum ctl_status run_reset(struct ctl *ctl)
{
    struct reset reset = {.limit = ctl_take_option(ctl, "--limit")};
    struct admin_store *store = &reset.store;
    const enum ctl_status status = ctl_expect(ctl, 1, 1) ? who_read(&reset.who, ctl) : CTL_USAGE;

    if (status != CTL_FINE)
        return status;
    if (reset.limit != NULL && ctl_find_limit(ctl, reset.limit) == NULL)
        return CTL_USAGE;
    const bool well = admin_store_open(store, ctl) &&
                      admin_store_scan(store, "", forget_counters, &reset) &&
                      (reset.limit != NULL || (forget_bans(&reset) && lift_overrides(&reset)));
    if (well)
        print(ctl, &reset);
    if (well && reset.limit != NULL && reset.ban_keys.count > 0)
        ctl_warn("it is still banned by %s; see stintctl unban", reset.limit);
    return admin_store_finish(store, well);
}

static void warn_if_over(struct survey *survey, const struct counter *counter)
{
    (void)survey;
    if (counter->limit->ban != NULL && counter->result.wait_ms > 0)
        ctl_warn("%s is still over %s of %s, so its next request starts a new ban; first run "
                 "reset --limit %s, or grant",
                 counter->client, counter->rate->text, counter->limit->name, counter->limit->name);
}

static enum ctl_status run_unban(struct ctl *ctl)
{
    struct reset reset = {.only_bans = true};
    struct admin_store *store = &reset.store;
    struct survey survey = {.store = store, .who = &reset.who, .visit = warn_if_over};
    const enum ctl_status status = ctl_expect(ctl, 1, 1) ? who_read(&reset.who, ctl) : CTL_USAGE;

    if (status != CTL_FINE)
        return status;
    const bool well = admin_store_open(store, ctl) &&
                      admin_store_scan(store, "ban:", forget_counters, &reset) &&
                      forget_bans(&reset) && lift_overrides(&reset) && survey_run(&survey);
    const int64_t bans = reset.lifted[OVERRIDE_BAN];
    if (well) {
        json_text(&ctl->out, "client", reset.who.name);
        json_number(&ctl->out, "bans", bans);
        ctl_say(ctl, "%s: lifted %" PRId64 " ban%s.", reset.who.name, bans, plural(bans));
        warn_if_denied(ctl, &reset.who);
    }
    return admin_store_finish(store, well);
}

const struct command reset_command = {
    "reset", "CLIENT [--limit NAME]", "forget what a client has used, and lift its bans",
    "Removes each counter and ban that show lists, and what ban or allow has set for this client.\n"
    "Every gateway feels it within a second. Recorded usage stays.\n\n"
    "  --limit NAME  forget only this limit's counts, and lift nothing\n\n" WHO_HELP,
    run_reset};

const struct command unban_command = {
    "unban", "CLIENT", "lift a client's bans, and keep its counts",
    "Lifts the bans of limits and those set by hand. Every gateway feels it within a second.\n"
    "\n" WHO_HELP,
    run_unban};
