#include "config.h"

#include "ctl/live/usage_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/compat.h"
#include "conf/keyring.h"

#define SUMS_EXPECTED 500000

static void add_row(struct usage_search *search, const struct usage_row *row)
{
    struct usage_report *report = (struct usage_report *)search;
    struct arena *arena = report->arena;
    char id[KEYRING_ID_SIZE];
    char key[KEYRING_ID_SIZE + 24];

    snprintf(key, sizeof key, "%" PRId64 " %s", report->daily ? row->day : 0,
             keyring_id(row->name, id));
    struct usage_sum *sum = (struct usage_sum *)table_find(&report->table, key);
    if (sum == NULL) {
        sum = ctl_must(arena_alloc(arena, sizeof *sum));
        sum->row = *row;
        sum->row.name = ctl_must(arena_strdup(arena, row->name));
        table_add(&report->table, &sum->in_table, ctl_must(arena_strdup(arena, key)));
        sum->id = strchr(sum->in_table.key, ' ') + 1;
        report->sums =
            ctl_must(arena_grow(arena, report->sums, report->count, sizeof(struct usage_sum *)));
        report->sums[report->count++] = sum;
    } else if (sum->row.day != row->day) {
        usage_add(&sum->row, row);
        sum->row.day = row->day;
    }
}

static int by_name_and_day(const void *first, const void *second)
{
    const struct usage_sum *a = *(struct usage_sum *const *)first;
    const struct usage_sum *b = *(struct usage_sum *const *)second;
    const int names = strcmp(a->id, b->id);

    return names != 0 ? names : (a->row.day > b->row.day) - (a->row.day < b->row.day);
}

bool usage_report_read(struct usage_report *report, struct admin_store *store)
{
    struct usage_search *search = &report->search;
    struct operation read = {.kind = OP_READ_USAGE, .context = search};
    bool well = true;

    report->arena = &store->ctl->arena;
    read.key = ctl_must(arena_printf(report->arena, "%s" USAGE_KEY_STEM, store->redis.prefix));
    search->visit = add_row;
    ctl_must(table_init(&report->table, SUMS_EXPECTED) ? report : NULL);
    while (well && search->day <= search->last_day)
        well = admin_store_run(store, &read);
    table_free(&report->table);
    if (report->count > 0)
        qsort(report->sums, report->count, sizeof(struct usage_sum *), by_name_and_day);
    return well;
}

int64_t usage_month_start(int64_t day)
{
    struct tm parts;

    return day - (compat_gmtime(day * (DAY_MS / SECOND_MS), &parts)->tm_mday - 1);
}
