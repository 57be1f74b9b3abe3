/* top.c: the clients that have used the largest share of a quota. It keeps only as many as it
 * will print. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/live/survey.h"

#define USUAL_ROWS 20
#define MOST_ROWS 1000

/* A client's fullest counter. */
struct row {
    char *client;
    struct counter counter;
};

/* The fullest comes first. */
struct ranking {
    struct row *rows;
    size_t count, most;
};

static double share_of(const struct counter *counter)
{
    return (double)survey_used(counter) / (double)survey_size(counter);
}

static bool comes_before(const struct counter *a, const struct counter *b)
{
    if (share_of(a) > share_of(b) || share_of(a) < share_of(b))
        return share_of(a) > share_of(b);
    if (survey_used(a) != survey_used(b))
        return survey_used(a) > survey_used(b);
    const int clients = strcmp(a->client, b->client);
    return clients != 0 ? clients < 0 : a->result.wait_ms > b->result.wait_ms;
}

static void rank(struct survey *survey, const struct counter *counter)
{
    struct ranking *ranking = survey->context;
    struct row *rows = ranking->rows;
    size_t at = 0;

    if (counter->is_ban || (ranking->count == ranking->most &&
                            !comes_before(counter, &rows[ranking->count - 1].counter)))
        return;
    while (at < ranking->count && strcmp(rows[at].client, counter->client) != 0)
        at++;
    if (at == ranking->most)
        at--;
    if (at == ranking->count)
        ranking->count++;
    else if (!comes_before(counter, &rows[at].counter))
        return;
    free(rows[at].client);
    for (; at > 0 && comes_before(counter, &rows[at - 1].counter); at--)
        rows[at] = rows[at - 1];
    rows[at] = (struct row){ctl_must(strdup(counter->client)), *counter};
    rows[at].counter.client = rows[at].client;
    rows[at].counter.key = NULL;
}

static void print(struct ctl *ctl, const struct ranking *ranking)
{
    static const char *const columns[] = {"client", "percent:SHARE", SURVEY_COLUMNS, NULL};
    struct text_table table = {.ctl = ctl, .columns = columns};
    char text[24];

    for (size_t i = 0; i < ranking->count; i++) {
        const struct counter *counter = &ranking->rows[i].counter;
        const int64_t percent = 100 * survey_used(counter) / survey_size(counter);
        snprintf(text, sizeof text, "%" PRId64 "%%", percent);
        text_table_text(&table, counter->client);
        text_table_number_as(&table, percent, text);
        survey_add_cells(&table, counter);
    }
    text_table_print(&table, "clients", "Nobody has used anything.");
}

static enum ctl_status run(struct ctl *ctl)
{
    struct admin_store store;
    struct ranking ranking = {0};
    struct survey survey = {.store = &store, .visit = rank, .context = &ranking};
    int64_t most = USUAL_ROWS;

    survey.limit = ctl_take_option(ctl, "--limit");
    ctl_take_number(ctl, "--top", MOST_ROWS, &most);
    if (!ctl_expect(ctl, 0, 0))
        return CTL_USAGE;
    if (!ctl_load(ctl))
        return CTL_FINDING;
    if (survey.limit != NULL && ctl_find_limit(ctl, survey.limit) == NULL)
        return CTL_USAGE;
    ranking.most = (size_t)most;
    ranking.rows = ctl_must(arena_alloc(&ctl->arena, ranking.most * sizeof *ranking.rows));
    const bool well = admin_store_open(&store, ctl) && survey_run(&survey);
    if (well)
        print(ctl, &ranking);
    for (size_t i = 0; i < ranking.count; i++)
        free(ranking.rows[i].client);
    return admin_store_finish(&store, well);
}

const struct command top_command = {"top", "[--top N] [--limit NAME]",
                                    "list the clients that have used the largest share",
                                    "Each client stands once, with its fullest counter.\n\n"
                                    "  --top N       how many to list (20)\n"
                                    "  --limit NAME  look only at this limit\n",
                                    run};
