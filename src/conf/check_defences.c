/* check_defences.c: completes and checks the `running`, `queue`, `count` and `ban` of a [limit]. */
#include "config.h"

#include <string.h>

#include "conf/loader.h"

#define LEAKY_QUEUE 10
/* Room for a page's images, each of which might turn out to be a failed login. */
#define GUARD_QUEUE 100

static void refuse(struct loader *loader, const struct section *section, const char *key,
                   const char *why)
{
    report_error(loader->report, section_place(section, key), "%s", why);
}

/* An error for the setting, and for each of its forms with a suffix. */
static void check_stem_unused(struct loader *loader, const struct section *section,
                              const char *stem, const char *because)
{
    for (size_t i = 0; i < section->ini->count; i++) {
        const char *key = section->ini->entries[i].key;
        if (strcspn(key, ".") == strlen(stem) && text_starts(key, stem))
            check_unused(loader, section, key, because);
    }
}

static void check_queue(struct loader *loader, const struct section *section)
{
    struct limit *limit = section->object;
    const bool leaky = limit->algorithm == LEAKY_BUCKET;

    if (section_entry(section, "queue") == NULL)
        limit->queue = limit->count == COUNT_STATUS ? GUARD_QUEUE : leaky ? LEAKY_QUEUE : 0;
    if (!leaky && limit->count != COUNT_STATUS && limit->running == 0) {
        static const char because[] = "without running, count = status or algorithm = leaky-bucket";
        check_unused(loader, section, "queue", because);
        check_unused(loader, section, "wait", because);
    } else if (limit->queue == 0) {
        check_unused(loader, section, "wait", "while queue is 0");
    }
    if (limit->running > 0 && loader->conf->role == CONF_FOR_ONESHOT)
        refuse(loader, section, "running",
               "running needs the daemon, since stint.fcgi's processes share no memory");
}

static void check_count(struct loader *loader, const struct section *section)
{
    const struct limit *limit = section->object;

    if (limit->count != COUNT_REQUESTS && limit->algorithm == LEAKY_BUCKET)
        refuse(loader, section, "count",
               "this count charges afterwards, so leaky-bucket could not space the requests");
    if (limit->count == COUNT_TIME && limit->algorithm == SLIDING_LOG)
        refuse(loader, section, "count",
               "count = time would need a sliding-log entry a millisecond; use sliding-counter");
    if (limit->count != COUNT_STATUS)
        check_unused(loader, section, "login_cookie", "without count = status");
    loader->conf->has_login_cookies |= limit->login_cookies.count > 0;
    if (limit->count == COUNT_TIME)
        check_stem_unused(loader, section, "cost", "with count = time, where time is the cost");
}

static bool tells_visitors_apart(const struct sources *per)
{
    for (const struct source *word = per->items; word < per->items + per->count; word++)
        if (word->kind != SOURCE_ALL && word->kind != SOURCE_HOST && word->kind != SOURCE_PATH)
            return true;
    return false;
}

static void give_ban_rate(struct quota *quota, int64_t ban_ms)
{
    quota->ban_rate = quota->rates.items[0];
    quota->ban_rate.window_ms = ban_ms;
}

static void complete_ban(struct loader *loader, const struct section *section)
{
    struct limit *limit = section->object;

    if (!tells_visitors_apart(&limit->per))
        refuse(loader, section, "ban",
               limit->per.items[0].kind == SOURCE_ALL
                   ? "ban with per = all would shut everyone out"
                   : "ban with only host or path in per would shut everyone out of it; add ip");
    limit->ban = loader_alloc(loader, sizeof *limit->ban);
    *limit->ban = (struct limit){.conditions = {.site = limit->conditions.site},
                                 .name = limit->name,
                                 .number = limit->number,
                                 .mode = limit->mode,
                                 .status = limit->status};
    give_ban_rate(&limit->usual, limit->ban_ms);
    for (size_t i = 0; i < limit->plan_count; i++)
        give_ban_rate(&limit->plans[i], limit->ban_ms);
}

void check_defences(struct loader *loader, const struct section *section, bool has_rates)
{
    static const char *const need_a_rate[] = {"algorithm", "align", "burst", "cost",
                                              "count",     "ban",   "warn"};
    const struct limit *limit = section->object;

    for (size_t i = 0; !has_rates && limit->running > 0 && i < COUNT_OF(need_a_rate); i++)
        check_stem_unused(loader, section, need_a_rate[i], "without a rate");
    if (limit->algorithm == LEAKY_BUCKET)
        check_unused(loader, section, "warn", "for leaky-bucket, which has no quota to use up");
    check_queue(loader, section);
    check_count(loader, section);
    if (limit->ban_ms > 0)
        complete_ban(loader, section);
}
