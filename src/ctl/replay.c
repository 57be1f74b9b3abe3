/* replay.c: runs access logs through admit/ and the memory store, on the logs' clock. */
#include "config.h"

#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/units.h"
#include "ctl/commands.h"
#include "ctl/logs/census.h"
#include "ctl/logs/gaps.h"
#include "ctl/logs/timeline.h"
#include "ctl/text_table.h"

#include "store/memory/memory.h"

/* Of `memory`, in eighths. The last one is for sorting the lines. */
#define COUNTER_EIGHTHS 6
#define CENSUS_EIGHTHS 1

/* What one limit did. */
struct score {
    const struct limit *limit;
    const char *ruled_out;
    int64_t requests, refused, clients, bans, delayed, longest_delay_ms;
    bool clients_missed;
    struct timeline timeline;
};

/* A client that one limit refused. Its name is "LIMIT CLIENT". */
struct refused {
    struct counted counted;
    const struct score *score;
    const char *label; /* NULL if the name says it all */
    int64_t first_ms, last_ms;
};

/* What one block did. */
struct block_score {
    const char *name;
    int mode;
    const char *ruled_out;
    int64_t refused;
};

struct replay {
    struct traffic traffic;
    struct score *scores;       /* one for each limit */
    bool *skipped;              /* likewise: it cannot be judged */
    struct block_score *blocks; /* once a line has been seen; those that can be judged come first */
    size_t block_count;
    struct memory *memory;
    size_t memory_budget;
    bool memory_filled;
    struct census census;
    int64_t refused, watched, blocked;
};

/* Puts back what the digests in a client's name stand for. Not parameters, which may be secrets. */
static const char *label_of(const struct visit *visit, const char *client)
{
    const struct span *fields = visit->line->fields;
    const char *values[] = {fields[FIELD_USER].text, visit->admission->facts.paths.requested,
                            facts_host(&visit->admission->facts), fields[FIELD_AGENT].text};
    char digest[DIGEST_TEXT_SIZE];

    for (size_t i = 0; i < COUNT_OF(values) && strlen(client) > DIGEST_TEXT_SIZE; i++) {
        const char *found = strstr(client, digest_text(span_of(values[i]), digest));
        if (found != NULL)
            client = ctl_must(arena_printf(&visit->admission->facts.vars->arena, "%.*s%.120s%s",
                                           (int)(found - client), client, values[i],
                                           found + strlen(digest)));
    }
    return client;
}

static void note_refusal(struct replay *replay, const struct visit *visit,
                         const struct counter *counter)
{
    struct score *score = &replay->scores[counter->limit->number];
    const int64_t now_ms = visit->line->time_ms;
    const char *name = ctl_must(arena_join(&visit->admission->facts.vars->arena, score->limit->name,
                                           " ", counter->client, JOIN_END));
    struct refused *client = (struct refused *)census_count(&replay->census, name, sizeof *client);

    score->refused++;
    timeline_add(&score->timeline, now_ms, 1);
    score->clients_missed |= client == NULL;
    if (client == NULL)
        return;
    if (client->score == NULL) {
        const char *label = label_of(visit, counter->client);
        client->label = label != counter->client ? census_keep(&replay->census, label) : NULL;
        client->score = score;
        client->first_ms = now_ms;
        score->clients++;
    }
    client->first_ms = min64(client->first_ms, now_ms);
    client->last_ms = max64(client->last_ms, now_ms);
}

/* For a request that passed: what each limit would have refused if it did not just watch, and
 * whom it made wait. */
static void note_passage(struct replay *replay, const struct visit *visit)
{
    const struct admission *admission = visit->admission;
    struct decision watched;

    replay->watched += limit_query_worst(admission->query, MODE_WATCH) != NULL;
    for (size_t i = 0; i < admission->claim_count; i++) {
        const struct claim *claim = &admission->claims[i];
        struct score *score = &replay->scores[claim->limit->number];
        const int64_t delay_ms = admit_delay_ms(admission, claim);
        if (admit_would_refuse(admission, claim, &watched)) {
            note_refusal(replay, visit, watched.counter);
        } else if (delay_ms > 0) {
            score->delayed++;
            score->longest_delay_ms = max64(score->longest_delay_ms, delay_ms);
        }
    }
}

/* Takes the blocks that these logs cannot judge out of the configuration. One that refuses all
 * requests without a key would otherwise refuse the whole log. */
static void sort_blocks(struct replay *replay)
{
    struct ctl *ctl = replay->traffic.ctl;
    struct conf *conf = ctl->conf;
    size_t judged = 0;
    size_t left_out = conf->block_count;

    replay->block_count = conf->block_count;
    replay->blocks = ctl_must(arena_alloc(&ctl->arena, conf->block_count * sizeof *replay->blocks));
    for (size_t i = 0; i < conf->block_count; i++) {
        const struct block block = conf->blocks[i];
        const char *gaps = gaps_in_conditions(&replay->traffic, &block.conditions);
        if (gaps == NULL)
            conf->blocks[judged] = block;
        replay->blocks[gaps == NULL ? judged++ : --left_out] =
            (struct block_score){block.name, block.mode, gaps, 0};
    }
    conf->block_count = judged;
}

/* A log has no time for the end of a request, so its status and duration count at once. */
static void charge_outcome(struct replay *replay, const struct visit *visit)
{
    const struct line *line = visit->line;
    const struct limit_query *query = visit->admission->query;
    struct arena *arena = &visit->admission->facts.vars->arena;
    struct limit_query status = {0};
    struct limit_query time = {0};

    limit_query_for_status(&status, query, arena, line->status);
    if (status.count > 0)
        local_decide(replay->memory, &status, line->time_ms);
    if ((line->logged & LOGGED_DURATION) != 0)
        limit_query_for_time(&time, query, arena, (line->duration_us + 500) / 1000);
    if (time.count > 0)
        local_decide(replay->memory, &time, line->time_ms);
}

static void on_visit(void *context, const struct visit *visit)
{
    static const struct overrides no_overrides;
    struct replay *replay = context;
    struct admission *admission = visit->admission;
    struct limit_query *query = admission->query;

    if (visit->afresh) {
        memory_free(replay->memory);
        replay->memory = ctl_must(memory_new((int64_t)replay->memory_budget));
    }
    admission->skipped = replay->skipped;
    if (replay->blocks == NULL)
        sort_blocks(replay);
    const bool goes_on = admit_plan(admission, &no_overrides);
    if (admission->block != NULL)
        replay->blocks[admission->block - admission->facts.conf->blocks].refused++;
    replay->blocked += admission->decision.kind == DECISION_BLOCKED;
    if (!goes_on)
        return;
    for (size_t i = 0; i < admission->claim_count; i++)
        replay->scores[admission->claims[i].limit->number].requests +=
            !admission->claims[i].is_extra;
    local_decide(replay->memory, query, visit->line->time_ms);
    replay->memory_filled |= memory_used(replay->memory) + KIB > replay->memory_budget;
    for (size_t i = 0; i < query->count; i++)
        replay->scores[query->counters[i].limit->number].bans += query->counters[i].ban_begins;

    const bool reaches_handler =
        admit_finish(admission) &&
        (admission->handler == NULL || admission->handler->kind != HANDLER_BUILTIN);
    if (admission->admitted) {
        note_passage(replay, visit);
    } else {
        replay->refused++;
        note_refusal(replay, visit, admission->decision.counter);
    }
    if (reaches_handler)
        charge_outcome(replay, visit);
}

static double percent(int64_t part, int64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static void report_clients(const struct replay *replay, const struct score *score,
                           struct counted *const *ranking)
{
    static const char *const columns[] = {"refused", "first", "last", "client", NULL};
    struct text_table table = {.ctl = replay->traffic.ctl, .columns = columns};
    int64_t left = min64(replay->traffic.top, score->clients);

    for (; left > 0; ranking++) {
        const struct refused *client = (const struct refused *)*ranking;
        if (client->score != score)
            continue;
        text_table_number(&table, client->counted.count);
        text_table_time(&table, client->first_ms);
        text_table_time(&table, client->last_ms);
        text_table_text(&table, client->label != NULL ? client->label
                                                      : strchr(client->counted.entry.key, ' ') + 1);
        left--;
    }
    text_table_print(&table, "top", NULL);
}

static void say_score(struct ctl *ctl, const struct score *score, const char *gaps)
{
    char longest[UNITS_TEXT_SIZE];

    ctl_say(ctl, "%s", "");
    if (score->ruled_out != NULL) {
        ctl_say(ctl, "[limit %s] cannot be judged: %s", score->limit->name, score->ruled_out);
        return;
    }
    ctl_say(
        ctl,
        "[limit %s] %s %" PRId64 " of %" PRId64 " requests (%.2f%%), from %s%" PRId64 " client%s",
        score->limit->name,
        score->limit->mode == MODE_WATCH ? "only watches, but would refuse" : "would refuse",
        score->refused, score->requests, percent(score->refused, score->requests),
        score->clients_missed ? "more than " : "", score->clients, score->clients == 1 ? "" : "s");
    if (gaps != NULL)
        ctl_say(ctl, "  Only an estimate: %s", gaps);
    if (score->bans > 0)
        ctl_say(ctl, "  Bans begun: %" PRId64, score->bans);
    if (score->delayed > 0)
        ctl_say(ctl, "  Requests delayed: %" PRId64 ", by up to %s", score->delayed,
                units_format_duration(score->longest_delay_ms, longest));
}

static void report_limit(const struct replay *replay, struct score *score,
                         struct counted *const *ranking)
{
    const struct traffic *traffic = &replay->traffic;
    struct json *out = &traffic->ctl->out;

    if (score->ruled_out == NULL &&
        (score->ruled_out = gaps_in_counting(traffic, score->limit)) != NULL)
        score->requests = 0;
    const char *gaps = score->ruled_out ? score->ruled_out : gaps_in_limit(traffic, score->limit);

    say_score(traffic->ctl, score, gaps);
    json_open(out, NULL, '{');
    json_text(out, "name", score->limit->name);
    json_number(out, "refused", score->refused);
    json_number(out, "clients", score->clients);
    json_number(out, "requests", score->requests);
    json_number(out, "bans", score->bans);
    json_number(out, "delayed", score->delayed);
    json_text(out, "mode", score->limit->mode == MODE_WATCH ? "watch" : "enforce");
    json_text(out, "judged", score->ruled_out != NULL ? "no" : gaps != NULL ? "partly" : "fully");
    json_text(out, "reason", gaps);
    if (score->refused > 0) {
        timeline_add(&score->timeline, traffic->first_ms, 0);
        timeline_add(&score->timeline, traffic->last_ms, 0);
        timeline_print(&score->timeline, traffic->ctl, "chart");
    }
    report_clients(replay, score, ranking);
    json_close(out, '}');
}

static void report_blocks(struct replay *replay)
{
    struct ctl *ctl = replay->traffic.ctl;

    if (replay->blocks == NULL)
        sort_blocks(replay);
    json_open(&ctl->out, "blocks", '[');
    for (size_t i = 0; i < replay->block_count; i++) {
        const struct block_score *block = &replay->blocks[i];
        if (i == 0)
            ctl_say(ctl, "%s", "");
        if (block->ruled_out != NULL)
            ctl_say(ctl, "[block %s] cannot be judged, and is left out: %s", block->name,
                    block->ruled_out);
        else
            ctl_say(ctl, "[block %s] %swould refuse %" PRId64 " request%s", block->name,
                    block->mode == MODE_WATCH ? "only watches, but " : "", block->refused,
                    block->refused == 1 ? "" : "s");
        json_open(&ctl->out, NULL, '{');
        json_text(&ctl->out, "name", block->name);
        json_text(&ctl->out, "mode", block->mode == MODE_WATCH ? "watch" : "enforce");
        json_number(&ctl->out, "refused", block->refused);
        json_text(&ctl->out, "judged", block->ruled_out != NULL ? "no" : "fully");
        json_text(&ctl->out, "reason", block->ruled_out);
        json_close(&ctl->out, '}');
    }
    json_close(&ctl->out, ']');
}

static enum ctl_status report(struct replay *replay)
{
    struct traffic *traffic = &replay->traffic;
    struct ctl *ctl = traffic->ctl;
    struct counted *const *ranking = census_ranking(&replay->census);

    traffic_summary(traffic);
    ctl_say(ctl, "%10" PRId64 "   would be refused (%.2f%%)", replay->refused,
            percent(replay->refused, traffic->requests));
    if (replay->watched > 0)
        ctl_say(ctl, "%10" PRId64 "   more are over a limit that only watches", replay->watched);
    if (replay->blocked > 0)
        ctl_say(ctl, "%10" PRId64 "   more would be blocked", replay->blocked);
    json_number(&ctl->out, "blocked", replay->blocked);
    json_number(&ctl->out, "refused", replay->refused);
    json_number(&ctl->out, "watched", replay->watched);
    json_bool(&ctl->out, "overflowed", replay->memory_filled || replay->census.overflowed);
    report_blocks(replay);
    json_open(&ctl->out, "limits", '[');
    for (size_t i = 0; i < ctl->conf->limit_count; i++)
        report_limit(replay, &replay->scores[i], ranking);
    json_close(&ctl->out, ']');

    gaps_note_handlers(traffic);
    if (ctl->conf->shield_count > 0)
        traffic_note(traffic, "[shield] is left out: it acts on how the site copes, which a replay "
                              "cannot show. Try it live, with mode = watch.");
    if (ctl->conf->limit_count == 0)
        traffic_note(traffic, "The configuration has no [limit]. stintctl suggest proposes one.");
    if (replay->memory_filled)
        traffic_note(traffic, "The counters filled their memory, so some were forgotten and "
                              "refusals may be missing. Give more --memory.");
    if (replay->census.overflowed)
        traffic_note(traffic, "The list of refused clients filled its memory, so later ones are "
                              "not in it. Give more --memory.");
    return traffic_end(traffic);
}

static enum ctl_status run(struct ctl *ctl)
{
    struct replay replay = {.traffic = {.ctl = ctl, .margin = ""}};
    enum ctl_status status = traffic_prepare(&replay.traffic);

    if (status != CTL_FINE)
        return status;
    const struct conf *conf = ctl->conf;
    const size_t eighth = (size_t)replay.traffic.memory / 8;
    replay.scores = ctl_must(arena_alloc(&ctl->arena, conf->limit_count * sizeof *replay.scores));
    replay.skipped = ctl_must(arena_alloc(&ctl->arena, conf->limit_count * sizeof(bool)));
    for (size_t i = 0; i < conf->limit_count; i++) {
        replay.scores[i].limit = &conf->limits[i];
        replay.scores[i].ruled_out = gaps_rule_out(ctl, &conf->limits[i]);
        replay.skipped[i] = replay.scores[i].ruled_out != NULL;
    }
    replay.memory_budget = COUNTER_EIGHTHS * eighth;
    census_init(&replay.census, CENSUS_EIGHTHS * eighth);
    status = traffic_run(&replay.traffic, on_visit, &replay) ? report(&replay) : CTL_FINDING;
    census_free(&replay.census);
    memory_free(replay.memory);
    return status;
}

const struct command replay_command = {
    "replay", "[OPTION]... LOG...", "show what the limits would have refused in access logs",
    "Nothing is sent to Redis, the daemon or a handler.\n\n" TRAFFIC_HELP, run};
