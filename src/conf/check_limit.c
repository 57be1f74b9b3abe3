/* check_limit.c: completes each [limit], and finds the mistakes and weak spots in it. */
#include "config.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "conf/loader.h"

#define SLIDING_LOG_MAX 10000
/* Lua's numbers are exact up to 2^53, and these algorithms add two such products. */
#define PRODUCT_MAX (INT64_C(1) << 52)

/* "rate.pro" if the section has that line, else "rate". */
static const char *key_for(struct loader *loader, const struct section *section, const char *stem,
                           const char *suffix)
{
    if (suffix == NULL)
        return stem;
    const char *key = loader_must(arena_printf(&loader->conf->arena, "%s.%s", stem, suffix));
    return section_entry(section, key) != NULL ? key : stem;
}

static void check_cost(struct loader *loader, const struct section *section, const char *key,
                       int64_t cost, const struct quota *quota, const struct rate *rate)
{
    if (quota->burst > 0 && cost > quota->burst)
        report_error(loader->report, section_place(section, key),
                     "%s: %" PRId64 " is more than a burst of %" PRId64 " can ever pay", key, cost,
                     quota->burst);
    else if (quota->burst == 0 && cost > rate->quota)
        report_error(loader->report, section_place(section, key),
                     "%s: %" PRId64 " is more than the rate %s can ever pay", key, cost,
                     rate->text);
}

static const char *judge_rate(const struct limit *limit, const struct rate *rate, int64_t burst)
{
    if (rate->is_time != (limit->count == COUNT_TIME))
        return rate->is_time ? "allows time, which needs count = time"
                             : "must be an amount of time, such as 20s/min, since count = time";
    if (limit->algorithm == FIXED_WINDOW)
        return NULL;
    if (rate->window_ms == WINDOW_MONTH)
        return "is by the calendar, which needs algorithm = fixed-window; or write 30days";
    if (limit->algorithm == SLIDING_LOG && rate->quota > SLIDING_LOG_MAX)
        return "is over 10000, the most that sliding-log keeps; use sliding-counter";
    if (max64(rate->quota, burst) > PRODUCT_MAX / rate->window_ms)
        return "is too large for this algorithm to count exactly; use a shorter window, or "
               "fixed-window";
    return NULL;
}

static void check_quota(struct loader *loader, const struct section *section,
                        const struct quota *quota)
{
    const struct limit *limit = section->object;
    const char *rate_key = key_for(loader, section, "rate", quota->plan);
    const char *burst_key = key_for(loader, section, "burst", quota->plan);

    if (quota->burst > 0 && quota->rates.count > 1)
        report_error(loader->report, section_place(section, burst_key),
                     "%s needs a single rate, and %s has several", burst_key, rate_key);
    if (quota->burst > 0 && quota->burst_is_time != (limit->count == COUNT_TIME))
        report_error(loader->report, section_place(section, burst_key), "%s must be %s", burst_key,
                     quota->burst_is_time ? "a number" : "a duration, since count = time");
    for (size_t r = 0; r < quota->rates.count; r++) {
        const struct rate *rate = &quota->rates.items[r];
        const char *problem = judge_rate(limit, rate, quota->burst);
        if (problem != NULL)
            report_error(loader->report, section_place(section, rate_key), "%s: %s %s", rate_key,
                         rate->text, problem);
        check_cost(loader, section, "cost", limit->cost, quota, rate);
        for (size_t c = 0; c < limit->cost_count; c++) {
            const struct cost *cost = &limit->costs[c];
            check_cost(loader, section, key_for(loader, section, "cost", cost->match->name),
                       cost->units, quota, rate);
        }
    }
}

/* A plan takes from the plain settings whatever it does not set itself. */
static bool complete_plans(struct loader *loader, const struct section *section)
{
    const struct limit *limit = section->object;
    bool limits_anyone = limit->usual.rates.count > 0;

    for (size_t i = 0; i < limit->plan_count; i++) {
        struct quota *plan = &limit->plans[i];
        if (!plan->has_rates)
            plan->rates = limit->usual.rates;
        if (plan->burst == 0) {
            plan->burst = limit->usual.burst;
            plan->burst_is_time = limit->usual.burst_is_time;
        } else if (plan->rates.count == 0) {
            check_unused(loader, section, key_for(loader, section, "burst", plan->plan),
                         "for an unlimited plan");
        }
        limits_anyone |= plan->rates.count > 0;
    }
    return limits_anyone;
}

static void check_algorithm_settings(struct loader *loader, const struct section *section)
{
    const struct limit *limit = section->object;

    for (size_t i = 0; limit->algorithm != TOKEN_BUCKET && i < section->ini->count; i++) {
        const char *key = section->ini->entries[i].key;
        if (strcmp(key, "burst") == 0 || text_starts(key, "burst."))
            check_unused(loader, section, key, "without algorithm = token-bucket");
    }
    if (limit->algorithm != FIXED_WINDOW)
        check_unused(loader, section, "align", "without algorithm = fixed-window");
}

static void check_purpose(struct loader *loader, const struct section *section)
{
    struct limit *limit = section->object;

    limit->least_cost = limit->cost;
    for (size_t i = 0; i < limit->cost_count; i++) {
        const int64_t units = limit->costs[i].units;
        if (units > 0 && (limit->least_cost == 0 || units < limit->least_cost))
            limit->least_cost = units;
    }
    const bool has_rates = complete_plans(loader, section);
    if (!limit->usual.has_rates && limit->running == 0)
        report_error(loader->report, section->place,
                     "needs a rate, such as rate = 100/min, or running");
    else if (!has_rates && limit->running == 0)
        report_error(loader->report, section_place(section, "rate"),
                     "rate is unlimited for everyone, so this limit does nothing");
    else if (limit->least_cost == 0)
        report_error(loader->report, section_place(section, "cost"),
                     "every request costs 0, so this limit does nothing");
    check_defences(loader, section, has_rates);
}

/* Checks that depend on a value that failed to parse are skipped. */
void check_limit(struct loader *loader, const struct section *section)
{
    const struct limit *limit = section->object;
    const struct ini_entry *algorithm = section_entry(section, "algorithm");

    if (!section->faulty || algorithm == NULL ||
        (algorithm->value != NULL &&
         strcasecmp(algorithm->value, algorithm_names[limit->algorithm]) == 0))
        check_algorithm_settings(loader, section);
    if (!section->faulty)
        check_purpose(loader, section);
    else if (limit->algorithm == TOKEN_BUCKET)
        return;

    check_quota(loader, section, &limit->usual);
    for (size_t i = 0; i < limit->plan_count; i++)
        check_quota(loader, section, &limit->plans[i]);
}

static bool chosen_by_client(const struct conf *conf, const struct source *source)
{
    switch (source->kind) {
    case SOURCE_KEY:
        return !conf_lists_keys(conf);
    case SOURCE_VAR:
        return text_starts(source->name, "HTTP_");
    default:
        return source->kind == SOURCE_HEADER || source->kind == SOURCE_COOKIE ||
               source->kind == SOURCE_PARAM;
    }
}

static bool globs_cover(const struct strings *wide, const struct strings *narrow)
{
    for (size_t n = 0; n < narrow->count; n++) {
        size_t w = 0;
        while (w < wide->count && !text_glob(wide->items[w], narrow->items[n]))
            w++;
        if (w == wide->count)
            return false;
    }
    return narrow->count > 0;
}

/* Whether `wide` is an enforced limit per address that sees every request that `narrow` sees. */
static bool is_backstop(const struct section *wide, const struct section *narrow)
{
    const struct limit *backer = wide->object;

    if (wide->kind != SECTION_LIMIT || backer->mode != MODE_ENFORCE || backer->cost == 0 ||
        backer->usual.rates.count == 0 || backer->per.count != 1 ||
        backer->per.items[0].kind != SOURCE_IP)
        return false;
    if (wide->site != NULL && wide->site != narrow->site)
        return false;
    for (const struct option *option = options; option < options + option_count; option++) {
        const struct ini_entry *theirs =
            option->section == SECTION_MATCH ? section_entry(wide, option->name) : NULL;
        if (theirs == NULL)
            continue;
        const struct ini_entry *ours = section_entry(narrow, option->name);
        if (ours != NULL && strcmp(theirs->value, ours->value) == 0)
            continue;
        if (strcmp(option->name, "path") != 0 ||
            !globs_cover(&backer->conditions.paths,
                         &((const struct limit *)narrow->object)->conditions.paths))
            return false;
    }
    return true;
}

static bool has_monthly_rate(const struct limit *limit)
{
    for (size_t plan = 0; plan <= limit->plan_count; plan++) {
        const struct quota *quota = plan < limit->plan_count ? &limit->plans[plan] : &limit->usual;
        for (size_t i = 0; i < quota->rates.count; i++)
            if (quota->rates.items[i].window_ms == WINDOW_MONTH)
                return true;
    }
    return false;
}

void warn_about_limit(struct loader *loader, const struct section *section)
{
    const struct limit *limit = section->object;
    const struct sources *per = &limit->per;
    size_t word = 0;

    if (section_entry(section, "align") != NULL && limit->align == ALIGN_FIRST &&
        has_monthly_rate(limit))
        report_warning(loader->report, section_place(section, "align"),
                       "align = first does nothing for a rate per month, which follows the "
                       "calendar; write 30days");
    if (limit->count == COUNT_TIME && limit->running == 0)
        report_warning(loader->report, section_place(section, "count"),
                       "time is charged afterwards, so without running a client can start any "
                       "number of requests at once");

    while (word < per->count && !chosen_by_client(loader->conf, &per->items[word]))
        word++;
    if (word == per->count)
        return;
    for (size_t i = 0; i < loader->section_count; i++)
        if (is_backstop(&loader->sections[i], section))
            return;
    report_warning(loader->report, section_place(section, "per"),
                   "per = %s: a client chooses this value, and gets a new quota with each; add "
                   "%sa limit per ip on the same requests",
                   per->items[word].word,
                   per->items[word].kind == SOURCE_KEY ? "a [keys] file, or " : "");
}
