/* ban.c: ban and allow, which set an override for a while. */
#include "config.h"

#include "base/clock.h"
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/live/admin_store.h"
#include "ctl/live/who.h"

/* The order is deny, ban, exempt, allow, so what was just set may have no effect yet. */
static bool warn_of_stronger(struct admin_store *store, const struct who *who,
                             enum override_kind kind)
{
    struct overrides list = {0};
    char until[UNITS_TEXT_SIZE];

    if (text_equal(who_is_listed(who, store->ctl->conf), "deny"))
        ctl_warn("it gets 403 all the same, since the configuration lists it in deny");
    if (kind == OVERRIDE_BAN)
        return true;
    const bool well = admin_store_overrides(store, &list);
    for (size_t i = 0; well && i < list.count; i++)
        if (list.items[i].kind == OVERRIDE_BAN && who_is_under(who, &list.items[i]))
            ctl_warn("%s is banned until %s, and a ban comes first; unban it", list.items[i].client,
                     units_format_time(list.items[i].ends_ms, until));
    overrides_free(&list);
    return well;
}

static enum ctl_status set(struct ctl *ctl, enum override_kind kind)
{
    struct who who;
    struct admin_store store;
    char until[UNITS_TEXT_SIZE];
    int64_t ms = 0;
    int64_t ends_ms = 0;

    if (!ctl_expect(ctl, 2, 2))
        return CTL_USAGE;
    if (!units_duration(ctl->args[1], &ms) || ms < SECOND_MS || ms > OVERRIDE_LONGEST_MS)
        return ctl_misuse(ctl, "FOR must be a duration from 1s to 3660days, such as 30min or 2h");
    const enum ctl_status status = who_read(&who, ctl);
    if (status != CTL_FINE)
        return status;
    if (who.kind == WHO_OTHER)
        return ctl_misuse(ctl, "%s takes one address, network or key", override_names[kind]);
    if (who.unlisted)
        return ctl_fail(ctl, "no request can have %s; give a name from the key file, or key:KEY",
                        who.name);

    const char *member =
        ctl_must(arena_printf(&ctl->arena, "%s:%s", override_names[kind], who.name));
    if (!admin_store_open(&store, ctl) || !admin_store_override(&store, member, ms, &ends_ms))
        return admin_store_finish(&store, false);
    json_text(&ctl->out, "client", who.name);
    json_number(&ctl->out, "until", ends_ms / SECOND_MS);
    ctl_say(ctl, "%s is %s until %s.", who.name, kind == OVERRIDE_BAN ? "banned" : "allowed",
            units_format_time(ends_ms, until));
    return admin_store_finish(&store, warn_of_stronger(&store, &who, kind));
}

static enum ctl_status ban(struct ctl *ctl)
{
    return set(ctl, OVERRIDE_BAN);
}

static enum ctl_status allow(struct ctl *ctl)
{
    return set(ctl, OVERRIDE_ALLOW);
}

#define OVERRIDE_HELP                                                                              \
    "Every gateway feels it within a second. To end it early, use unban or reset.\n\n"             \
    "CLIENT is an address, a network, a name from the key file, or key:KEY. One IPv6 address\n"    \
    "stands for its /64. FOR is a duration such as 30min, 2h or 7days.\n"

const struct command ban_command = {
    "ban", "CLIENT FOR", "answer a client with 429 for a while",
    "It holds even for a client that is exempt or allowed.\n" OVERRIDE_HELP, ban};

const struct command allow_command = {
    "allow", "CLIENT FOR", "let a client past every limit for a while",
    "Its requests are not counted. Only deny and a manual ban come first.\n" OVERRIDE_HELP, allow};
