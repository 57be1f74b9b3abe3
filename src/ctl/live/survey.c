#include "config.h"

#include "ctl/live/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "ctl/live/key_directory.h"
#include "store/key_name.h"

/* For one call of the script, during which Redis serves nobody else. */
#define BATCH ((size_t)50)

/* Finds the holder of the key in a client's name, if it has one. */
static bool find_holder(struct admin_store *store, struct arena *arena, struct span client,
                        struct key_holder *holder)
{
    struct span part;

    *holder = (struct key_holder){NULL, NULL, NULL};
    while (span_next(&client, ",", &part)) {
        if (!text_starts(part.text, "key="))
            continue;
        const char *text = ctl_must(arena_copy(arena, part.text, part.length));
        return key_directory_holder(store, text + strlen("key="), false, holder);
    }
    return true;
}

bool survey_plan_of(struct admin_store *store, struct span client, const char **plan)
{
    struct key_holder holder;
    const bool well = find_holder(store, &store->ctl->arena, client, &holder);

    *plan = holder.plan;
    return well;
}

static bool read_batch(struct survey *survey, struct counter *counters, size_t count)
{
    struct admin_store *store = survey->store;
    struct limit_query batch = {.counters = counters, .count = count};

    if (admin_store_decide(store, &batch)) {
        for (size_t i = 0; i < count; i++)
            if (counters[i].result.reset_ms > 0)
                survey->visit(survey, &counters[i]);
        return true;
    }
    if (!store->bad_key)
        return false;
    if (count > 1)
        return read_batch(survey, counters, count / 2) &&
               read_batch(survey, counters + count / 2, count - count / 2);
    ctl_warn("%s holds something that is not a counter; reset removes it", counters->key);
    return true;
}

static bool take_keys(void *context, const struct strings *keys)
{
    struct survey *survey = context;
    const struct conf *conf = survey->store->ctl->conf;
    struct arena arena = {0};
    struct counter *counters = ctl_must(arena_alloc(&arena, (keys->count + 1) * sizeof *counters));
    struct key_name name;
    struct key_holder holder;
    size_t count = 0;
    bool well = true;

    for (size_t i = 0; well && i < keys->count; i++) {
        if (!key_name_read(conf->redis.prefix, keys->items[i], &name) ||
            (survey->only_bans && !name.is_ban) ||
            (survey->limit != NULL && !span_is(name.limit, survey->limit)) ||
            (survey->who != NULL && !who_is_in(survey->who, name.client)))
            continue;
        well = find_holder(survey->store, &arena, name.client, &holder);
        const struct limit_query kept =
            key_name_counters(conf, &arena, keys->items[i], holder.plan);
        ctl_must(arena.failed ? NULL : &arena);
        if (kept.count > 0)
            counters[count++] = kept.counters[0];
    }
    for (size_t at = 0; well && at < count; at += BATCH)
        well = read_batch(survey, counters + at, min_size(BATCH, count - at));
    arena_free(&arena);
    return well;
}

bool survey_run(struct survey *survey)
{
    return admin_store_scan(survey->store, survey->only_bans ? "ban:" : "", take_keys, survey);
}

static void collect(struct survey *survey, const struct counter *counter)
{
    struct arena *arena = &survey->store->ctl->arena;
    struct limit_query *found = survey->context;

    found->counters = ctl_must(arena_grow(arena, found->counters, found->count, sizeof *counter));
    struct counter *copy = &found->counters[found->count++];
    *copy = *counter;
    copy->key = ctl_must(arena_strdup(arena, counter->key));
    copy->client = ctl_must(arena_strdup(arena, counter->client));
}

static int by_limit(const void *first, const void *second)
{
    const struct counter *a = first;
    const struct counter *b = second;
    const int clients = strcmp(a->client, b->client);

    if (a->limit->number != b->limit->number)
        return a->limit->number < b->limit->number ? -1 : 1;
    if (clients != 0 || a->rate->window_ms == b->rate->window_ms)
        return clients != 0 ? clients : strcmp(a->key, b->key);
    /* As unsigned, a month's 0 - 1 comes last. */
    return (uint64_t)(a->rate->window_ms - 1) < (uint64_t)(b->rate->window_ms - 1) ? -1 : 1;
}

bool survey_collect(struct survey *survey, struct limit_query *found)
{
    size_t kept = 0;

    *found = (struct limit_query){0};
    survey->visit = collect;
    survey->context = found;
    if (!survey_run(survey))
        return false;
    if (found->count > 0)
        qsort(found->counters, found->count, sizeof *found->counters, by_limit);
    for (size_t i = 0; i < found->count; i++)
        if (kept == 0 || strcmp(found->counters[kept - 1].key, found->counters[i].key) != 0)
            found->counters[kept++] = found->counters[i];
    found->count = kept;
    return true;
}

int64_t survey_size(const struct counter *counter)
{
    if (counter->limit->algorithm == LEAKY_BUCKET)
        return min64(counter->extra / counter->rate->window_ms + 1, counter->rate->quota);
    return counter_capacity(counter) + counter->result.granted;
}

int64_t survey_used(const struct counter *counter)
{
    if (counter->balance != NULL)
        return counter->balance->used;
    return max64(survey_size(counter) - counter->result.remaining, 0);
}

void survey_add_amount(struct text_table *table, const struct counter *counter, int64_t amount)
{
    char text[UNITS_TEXT_SIZE];

    if (counter->rate->is_time)
        text_table_number_as(table, amount,
                             amount > 0 ? units_format_duration(amount, text) : "0s");
    else
        text_table_number(table, amount);
}

static void add_wait(struct text_table *table, int64_t ms)
{
    if (ms > 0)
        text_table_duration(table, ms);
    else
        text_table_number_as(table, 0, NULL);
}

void survey_add_cells(struct text_table *table, const struct counter *counter)
{
    const struct limit_result *result = &counter->result;

    text_table_text(table, counter->limit->name);
    text_table_text(table, counter->rate->text);
    survey_add_amount(table, counter, survey_used(counter));
    survey_add_amount(table, counter, result->remaining);
    add_wait(table, result->reset_ms);
    add_wait(table, result->wait_ms);
    text_table_text(table, result->wait_ms == 0                 ? "ok"
                           : counter->limit->mode == MODE_WATCH ? "watched"
                                                                : "refused");
}

static void print_apart(const struct text_table *table, const char *name, const char *heading,
                        bool after_others)
{
    if (table->count > 0 && after_others)
        ctl_say(table->ctl, "%s", "");
    if (table->count > 0)
        ctl_say(table->ctl, "%s", heading);
    text_table_print(table, name, NULL);
}

size_t survey_print_bans(struct ctl *ctl, const struct limit_query *found,
                         const struct overrides *list, const struct who *who)
{
    static const char *const ban_columns[] = {"client", "until", "left", "limit", "mode", NULL};
    static const char *const allow_columns[] = {"client", "until", "left", NULL};
    struct text_table bans = {.ctl = ctl, .columns = ban_columns};
    struct text_table allowed = {.ctl = ctl, .columns = allow_columns};
    const int64_t now_ms = overrides_now_ms(list, clock_wall_ms());

    for (size_t i = 0; i < list->count; i++) {
        const struct override *override = &list->items[i];
        struct text_table *table = override->kind == OVERRIDE_BAN ? &bans : &allowed;
        if ((who != NULL && !who_is_under(who, override)) || override->ends_ms <= now_ms)
            continue;
        text_table_text(table, override->client);
        text_table_time(table, override->ends_ms);
        text_table_duration(table, override->ends_ms - now_ms);
        if (table == &bans) {
            text_table_text(table, OVERRIDE_LIMIT_NAME);
            text_table_text(table, "enforce");
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        const struct counter *ban = &found->counters[i];
        if (!ban->is_ban)
            continue;
        text_table_text(&bans, ban->client);
        text_table_time(&bans, ban->result.now_ms + ban->result.reset_ms);
        text_table_duration(&bans, ban->result.reset_ms);
        text_table_text(&bans, ban->limit->name);
        text_table_text(&bans, ban->limit->mode == MODE_WATCH ? "watch" : "enforce");
    }
    print_apart(&bans, "bans", "Banned:", who != NULL);
    print_apart(&allowed, "allowances", "Allowed past every limit:", who != NULL || bans.count > 0);
    return bans.count / (COUNT_OF(ban_columns) - 1);
}
