/* usage.c: what each name has used, as a table, JSON or CSV. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "conf/keyring.h"
#include "ctl/commands.h"
#include "ctl/live/key_directory.h"
#include "ctl/live/usage_report.h"
#include "ctl/live/who.h"
#include "ctl/text_table.h"

#define DAYS_MAX 3660
/* A spreadsheet keeps no more digits of a number. */
#define EXACT_DIGITS 15

/* A month stands for its first day or, at the `end` of a range, its last. -1 if it is absent. */
static int64_t take_day(struct ctl *ctl, const char *option, bool end)
{
    const char *text = ctl_take_option(ctl, option);
    int64_t ms = 0;

    if (text == NULL)
        return -1;
    const bool is_month = strlen(text) == strlen("2027-01");
    const char *date = ctl_must(arena_printf(&ctl->arena, "%s%s", text, is_month ? "-01" : ""));
    if (strlen(date) != USAGE_DATE_SIZE - 1 || !units_date(date, &ms))
        ctl_misuse(ctl, "%s needs a date such as 2027-01-31, or a month such as 2027-01", option);
    return is_month && end ? usage_month_start(ms / DAY_MS + 31) - 1 : ms / DAY_MS;
}

/* Whether a spreadsheet would run it as a formula, or change it as a number or a date. */
static bool needs_text_mark(const char *name)
{
    const char *start = name + strspn(name, " ");

    if (*start != '\0' && strchr("=+-@'", *start) != NULL)
        return true;
    if (text_made_of(name, TEXT_DIGITS))
        return (*name == '0' && name[1] != '\0') || strlen(name) > EXACT_DIGITS;
    return strpbrk(name, TEXT_DIGITS) != NULL && text_made_of(name, TEXT_DIGITS " .,/:%eE+-") &&
           strchr("eE", *start) == NULL;
}

static void print_csv_name(struct ctl *ctl, const char *name)
{
    const char *quote = strpbrk(name, "\",; ") != NULL ? "\"" : "";

    printf("%s%s", quote, needs_text_mark(name) ? "'" : "");
    for (name = ctl_printable(&ctl->arena, name); *name != '\0'; name++) {
        if (*name == '"')
            putchar('"');
        putchar(*name);
    }
    fputs(quote, stdout);
}

static void print_csv(struct ctl *ctl, const struct usage_report *report)
{
    char date[USAGE_DATE_SIZE];

    printf("name,%sadmitted,refused,cost\n", report->daily ? "date," : "");
    for (size_t i = 0; i < report->count; i++) {
        const struct usage_row *row = &report->sums[i]->row;
        print_csv_name(ctl, row->name);
        if (report->daily)
            printf(",%s", usage_date(row->day, date));
        printf(",%" PRId64 ",%" PRId64 ",%" PRId64 "\n", row->admitted, row->refused, row->cost);
    }
}

static void print_table(struct ctl *ctl, const struct usage_report *report, int64_t first_day)
{
    static const char *const summed[] = {"name", "admitted", "refused", "cost", NULL};
    static const char *const daily[] = {"name", "date", "admitted", "refused", "cost", NULL};
    struct text_table table = {.ctl = ctl, .columns = report->daily ? daily : summed};
    char from[USAGE_DATE_SIZE];
    char to[USAGE_DATE_SIZE];

    for (size_t i = 0; i < report->count; i++) {
        const struct usage_row *row = &report->sums[i]->row;
        text_table_text(&table, row->name);
        if (report->daily)
            text_table_text(&table, ctl_must(arena_strdup(&ctl->arena, usage_date(row->day, to))));
        text_table_number(&table, row->admitted);
        text_table_number(&table, row->refused);
        text_table_number(&table, row->cost);
    }
    json_text(&ctl->out, "from", usage_date(first_day, from));
    json_text(&ctl->out, "to", usage_date(report->search.last_day, to));
    ctl_say(ctl, "From %s to %s, UTC:", from, to);
    text_table_print(&table, "keys", "No usage is recorded.");
}

/* NAME may also be written as other commands take it: key:KEY, or key=NAME as top prints it. */
static enum ctl_status load_and_read_name(struct ctl *ctl, char id[KEYRING_ID_SIZE],
                                          const char **name)
{
    struct who who;

    *name = ctl->count > 0 ? ctl->args[0] : NULL;
    if (*name != NULL)
        keyring_id(*name, id);
    if (*name == NULL || (!text_starts(*name, "key:") && !text_starts(*name, "key=")))
        return ctl_load(ctl) ? CTL_FINE : CTL_FINDING;
    const enum ctl_status status = who_read(&who, ctl);
    if (status == CTL_FINE && who.kind == WHO_KEY) {
        *name = who.name + strlen("key=");
        snprintf(id, KEYRING_ID_SIZE, "%s", *name);
    }
    return status;
}

/* A customer whose keys are gone still has usage, so a name is looked up only if it has none. */
static bool check_name(struct admin_store *store, const struct usage_report *report,
                       const char *name)
{
    struct ctl *ctl = store->ctl;
    struct key_holder holder;

    if (report->search.id == NULL || report->count > 0 || !conf_lists_keys(ctl->conf))
        return true;
    if (!key_directory_holder(store, name, true, &holder))
        return false;
    return holder.id != NULL ||
           admin_store_fail(store, "\"%s\" has no usage in those days, and is not a name in %s",
                            name, key_directory_name(ctl->conf));
}

static enum ctl_status run(struct ctl *ctl)
{
    const int64_t today = clock_wall_ms() / DAY_MS;
    const int64_t from = take_day(ctl, "--from", false);
    const int64_t to = take_day(ctl, "--to", true);
    const int64_t last_day = to >= 0 ? to : max64(today, from);
    const int64_t first_day = from >= 0 ? from : usage_month_start(last_day);
    struct usage_report report = {.search = {first_day, last_day, NULL, NULL},
                                  .daily = ctl_take_flag(ctl, "--daily")};
    const bool csv = ctl_take_flag(ctl, "--csv");
    struct admin_store store;
    char id[KEYRING_ID_SIZE];
    const char *name = NULL;

    if (!ctl_expect(ctl, 0, 1))
        return CTL_USAGE;
    if (csv && ctl->json)
        return ctl_misuse(ctl, "choose one of --csv and --json");
    if (first_day > last_day || last_day - first_day > DAYS_MAX)
        return ctl_misuse(ctl, "--from must not be after --to, or over ten years before it");
    if (ctl->count > 0 && !keyring_name_is_usable(ctl->args[0]))
        return ctl_misuse(ctl, "NAME has 1 to 128 bytes, and no control character");
    const enum ctl_status status = load_and_read_name(ctl, id, &name);
    if (status != CTL_FINE)
        return status;
    if (!conf_shares_counts(ctl->conf))
        return ctl_fail(ctl, "usage is kept only with [redis] or state, and usage = yes in [keys]");
    report.search.id = name != NULL ? id : NULL;
    if (!admin_store_open(&store, ctl) || !usage_report_read(&report, &store) ||
        !check_name(&store, &report, name))
        return admin_store_finish(&store, false);
    if (!ctl->conf->usage && report.count == 0) {
        admin_store_fail(&store, "no usage is recorded; set usage = yes in [keys]");
        return admin_store_finish(&store, false);
    }
    if (!ctl->conf->usage)
        ctl_warn("nothing new is being recorded, since [keys] lacks usage = yes");
    if (csv)
        print_csv(ctl, &report);
    else
        print_table(ctl, &report, first_day);
    return admin_store_finish(&store, true);
}

const struct command usage_command = {
    "usage", "[NAME] [--from DATE] [--to DATE] [--daily] [--csv]",
    "print what each key's name has used, to invoice from",
    "It needs usage = yes in [keys]. Without dates, it gives this month so far.\n\n"
    "  --from DATE  the first day, UTC: 2027-01-15, or 2027-01 for that month's first\n"
    "  --to DATE    the last day, or a month for its last; alone, it gives that month\n"
    "  --daily      one row for each name and day\n"
    "  --csv        for a spreadsheet; a name that it would not keep as text gets a ' first\n",
    run};
