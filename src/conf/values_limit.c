#include "config.h"

#include "conf/values.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "conf/loader.h"

#define SOURCES_MAX 8

enum use { FOR_PER = 1, FOR_KEYS = 2 };

static const struct source_word {
    const char *word; /* a final colon takes a name */
    enum source_kind kind;
    unsigned uses;
} source_words[] = {
    {"ip", SOURCE_IP, FOR_PER},
    {"key", SOURCE_KEY, FOR_PER},
    {"user", SOURCE_USER, FOR_PER},
    {"path", SOURCE_PATH, FOR_PER},
    {"host", SOURCE_HOST, FOR_PER},
    {"all", SOURCE_ALL, FOR_PER},
    {"bearer", SOURCE_BEARER, FOR_KEYS},
    {"header:", SOURCE_HEADER, FOR_PER | FOR_KEYS},
    {"cookie:", SOURCE_COOKIE, FOR_PER | FOR_KEYS},
    {"param:", SOURCE_PARAM, FOR_PER | FOR_KEYS},
    {"var:", SOURCE_VAR, FOR_PER | FOR_KEYS},
};

static bool read_bits(struct span *rest, int most, int *bits)
{
    struct span digits;
    int64_t number = 0;

    if (!span_next(rest, "/", &digits))
        return true;
    const bool valid = units_number(digits, &number) && number >= 1 && number <= most;
    *bits = (int)number;
    return valid;
}

static bool read_subnet(struct setting *setting, const char *item, struct source *source)
{
    struct span rest = span_of(item + strlen("ip/"));

    if (read_bits(&rest, ADDR_V4_BITS, &source->v4_bits) &&
        read_bits(&rest, ADDR_BITS, &source->v6_bits) && rest.text == NULL)
        return true;
    setting_error(setting, item, "needs prefix lengths for IPv4 and IPv6, as in ip/24/48");
    return false;
}

static bool read_name(struct setting *setting, char *item, char *name, struct source *source)
{
    if (!text_made_of(name, INI_NAME_CHARS) || strlen(name) > INI_NAME_MAX) {
        setting_error(setting, item, "needs a name of letters, digits and _ - . after the colon");
        return false;
    }
    source->name = name;
    if (source->kind == SOURCE_HEADER) {
        source->name = header_variable(setting, name);
        text_lower(name);
    }
    return source->name != NULL;
}

static bool read_source(struct setting *setting, char *item, enum use use, struct source *source)
{
    struct nearest nearest = {.typed = item};

    *source = (struct source){SOURCE_IP, "ip", NULL, ADDR_V4_BITS, 64};
    if (use == FOR_PER && strncasecmp(item, "ip/", strlen("ip/")) == 0)
        return read_subnet(setting, item, source);

    const size_t length = strcspn(item, ":") + (strchr(item, ':') != NULL);
    nearest.typed = loader_must(arena_copy(&setting->loader->conf->arena, item, length));
    for (const struct source_word *known = source_words;
         known < source_words + COUNT_OF(source_words); known++) {
        if (!(known->uses & use))
            continue;
        nearest_offer(&nearest, known->word);
        if (strcasecmp(nearest.typed, known->word) == 0) {
            memcpy(item, known->word, length);
            source->kind = known->kind;
            source->word = item;
            return item[length - 1] != ':' || read_name(setting, item, item + length, source);
        }
    }
    setting_error(setting, item,
                  "is not one of %s, header:NAME, cookie:NAME, param:NAME, var:NAME%s",
                  use == FOR_PER ? "ip, ip/24/48, key, user, path, host, all" : "bearer",
                  loader_hint(setting->loader, &nearest));
    return false;
}

static void parse_sources(struct setting *setting, enum use use)
{
    struct sources *sources = setting->field;
    char *rest = setting->value;
    struct source source;

    for (char *item; (item = setting_next_item(setting, &rest)) != NULL;) {
        if (!read_source(setting, item, use, &source))
            continue;
        for (size_t i = 0; i < sources->count; i++)
            if (strcmp(sources->items[i].word, source.word) == 0)
                setting_error(setting, NULL, "has %s twice", source.word);
        *LOADER_PUSH(setting->loader, sources->items, sources->count) = source;
    }
    if (sources->count > SOURCES_MAX)
        setting_error(setting, NULL, "has more than 8 words");
}

void parse_per(struct setting *setting)
{
    const struct sources *per = setting->field;

    parse_sources(setting, FOR_PER);
    for (size_t i = 0; i < per->count; i++)
        if (per->items[i].kind == SOURCE_ALL && per->count > 1)
            setting_error(setting, NULL, "combines all with another word, where it does nothing");
}

void parse_key_sources(struct setting *setting)
{
    parse_sources(setting, FOR_KEYS);
}

/* The quota that this setting belongs to, by its suffix. NULL after an error. */
static struct quota *quota_of(struct setting *setting)
{
    struct limit *limit = setting->section->object;

    if (setting->suffix == NULL)
        return &limit->usual;
    if (!plan_name_valid(setting, setting->suffix))
        return NULL;
    for (size_t i = 0; i < limit->plan_count; i++)
        if (strcmp(limit->plans[i].plan, setting->suffix) == 0)
            return &limit->plans[i];
    struct quota *quota = LOADER_PUSH(setting->loader, limit->plans, limit->plan_count);
    quota->plan = setting->suffix;
    return quota;
}

void parse_rates(struct setting *setting)
{
    struct quota *quota = quota_of(setting);
    if (quota == NULL)
        return;
    const char *problem = rates_parse(setting->value, &quota->rates);
    if (problem != NULL)
        setting_error(setting, NULL, "%s", problem);
    quota->has_rates = true;
}

void parse_burst(struct setting *setting)
{
    struct quota *quota = quota_of(setting);
    if (quota == NULL)
        return;
    setting->field = &quota->burst;
    quota->burst_is_time = units_duration(setting->value, &quota->burst);
    if (!quota->burst_is_time)
        parse_number(setting);
    else if (quota->burst < 1 || quota->burst > QUOTA_MAX)
        setting_error(setting, NULL, "is too short or too long");
}

void parse_plan_running(struct setting *setting)
{
    struct quota *quota = quota_of(setting);
    if (quota == NULL)
        return;
    setting->field = &quota->running;
    parse_number(setting);
    if (section_entry(setting->section, "running") == NULL)
        setting_error(setting, NULL, "needs running too, for clients with another plan or none");
}

void parse_warn(struct setting *setting)
{
    const size_t digits = strspn(setting->value, TEXT_DIGITS);
    int64_t *percent = setting->field;

    if (!units_number((struct span){setting->value, digits}, percent) || *percent < 1 ||
        *percent > 100 || !span_is(span_trim(span_of(setting->value + digits)), "%"))
        setting_error(setting, NULL, "is not a share from 1%% to 100%%, such as 80%%");
    setting->loader->conf->has_warnings = true;
}

void parse_cost(struct setting *setting)
{
    struct limit *limit = setting->section->object;
    const struct match *match = find_match(setting, setting->suffix);
    if (match == NULL)
        return;
    struct cost *cost = LOADER_PUSH(setting->loader, limit->costs, limit->cost_count);
    cost->match = match;
    setting->field = &cost->units;
    parse_number(setting);
}

/* "403", or "4xx" for a whole class. */
static bool add_statuses(struct limit *limit, const char *item)
{
    const bool whole_class = strlen(item) == 3 && strcasecmp(item + 1, "xx") == 0;
    int64_t first = 0;

    if (strlen(item) != 3 || !units_number((struct span){item, whole_class ? 1 : 3}, &first))
        return false;
    first *= whole_class ? 100 : 1;
    if (first < 100 || first >= STATUS_END)
        return false;
    for (int64_t status = first; status < first + (whole_class ? 100 : 1); status++)
        limit->statuses[status / 8] |= (uint8_t)(1 << status % 8);
    return true;
}

void parse_count(struct setting *setting)
{
    static const char *const kinds[] = {"requests", "status", "time"};
    struct limit *limit = setting->section->object;
    char *rest = setting->value;
    struct nearest nearest = {.typed = text_lower(setting_next_item(setting, &rest))};
    size_t kind = 0;
    size_t items = 0;

    for (; kind < COUNT_OF(kinds) && strcmp(nearest.typed, kinds[kind]) != 0; kind++)
        nearest_offer(&nearest, kinds[kind]);
    for (const char *item; (item = setting_next_item(setting, &rest)) != NULL; items++)
        if (kind == COUNT_STATUS && !add_statuses(limit, item))
            setting_error(setting, item, "is not a status such as 403, or a class such as 4xx");
    if (kind == COUNT_OF(kinds) || (kind == COUNT_STATUS) != (items > 0))
        setting_error(setting, NULL,
                      "is not requests, time, or status with a list as in status 401 403%s",
                      kind == COUNT_OF(kinds) ? loader_hint(setting->loader, &nearest) : "");
    else
        limit->count = (int)kind;
}
