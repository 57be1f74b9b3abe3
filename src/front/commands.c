#include "config.h"

#include "front/commands.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "stats/shield_report.h"
#include "store/key_name.h"
#include "store/store.h"

#define NUMBERS_MAX 3

struct command {
    const struct command_context *daemon;
    int64_t numbers[NUMBERS_MAX];
    const char *text; /* what follows them */
    struct backend *memory;
    struct buffer *answer;
    uint64_t reload;
    bool failed;
};

/* After a lost line nothing more is said, or a part could be taken for the whole. */
#define SAY(command, ...)                                                                          \
    ((command)->failed = (command)->failed || !buffer_printf((command)->answer, __VA_ARGS__))

static void tell_status(struct command *command)
{
    SAY(command, "ok %ld %lu %d\n", (long)getpid(), (unsigned long)geteuid(),
        reload_is_due(gateway_conf(command->daemon->gateway)));
}

static void tell_json(struct command *command, void (*write)(const struct gateway *, struct json *))
{
    struct json json = {.to = command->answer};

    SAY(command, "= ");
    json_open(&json, NULL, '{');
    write(command->daemon->gateway, &json);
    json_close(&json, '}');
    command->failed |= json.failed;
    SAY(command, "\nok\n");
}

static void tell_stats(struct command *command)
{
    tell_json(command, gateway_write_stats);
}

static void tell_shields(struct command *command)
{
    if (gateway_conf(command->daemon->gateway)->shield_count == 0)
        SAY(command, "no it runs no [shield]\n");
    else
        tell_json(command, gateway_write_shields);
}

static void tell_visit(struct command *command)
{
    struct span rest = span_of(command->text);
    struct span word = {"", 0};
    struct span name;
    struct vars vars;
    char text[CLASS_NAME_SIZE];

    memset(&vars, 0, sizeof vars);
    span_next(&rest, " ", &word);
    struct shield_view view = {.name = arena_copy(&vars.arena, word.text, word.length)};
    while (span_next(&rest, " ", &word)) {
        char *value = span_next(&word, "=", &name) && word.text != NULL
                          ? arena_copy(&vars.arena, word.text, word.length)
                          : NULL;
        if (value != NULL)
            vars_add(&vars, name, (struct span){value, text_percent_decode(value, NULL)});
    }
    if (!vars.arena.failed && gateway_describe_visit(command->daemon->gateway, &vars, &view))
        SAY(command, "= %s\nok %d %d %d %" PRId64 "\n", class_name(view.cls, text), view.overloaded,
            view.cls->flooded, (int)view.rank, divide_up(class_cost_us(view.cls), 1000));
    else
        SAY(command, "no it runs no such shield; run stintctl reload\n");
    vars_free(&vars);
}

static void ask_reload(struct command *command)
{
    command->reload = reloader_ask(command->daemon->reloader);
}

bool commands_answer_reload(const struct command_context *daemon, struct buffer *answer)
{
    struct command command = {.daemon = daemon, .answer = answer};
    const struct report *report = &daemon->reloader->report;
    const bool swapped = daemon->reloader->swapped;
    const struct conf *conf = gateway_conf(daemon->gateway);

    for (size_t i = 0; i < report->count; i++)
        SAY(&command, "= %s %s\n", report->findings[i].is_error ? "error" : "warning",
            report->findings[i].text);
    if (report->omitted > 0)
        SAY(&command, "= %s and at least %zu more\n", swapped ? "warning" : "error",
            report->omitted);
    for (size_t i = 0; swapped && i < conf->fixed.count; i++)
        if (reload_needs_restart(daemon->reloader->started_with, conf, i))
            SAY(&command, "= restart %s\n", conf->fixed.items[i].name);
    SAY(&command, "ok %d\n", swapped);
    return !command.failed;
}

/* Says why, if it fails. */
static bool run(struct command *command, struct operation *operation)
{
    backend_start(command->memory, operation);
    if (operation->outcome != STORE_DONE)
        SAY(command, "no %s\n", operation->cause);
    return operation->outcome == STORE_DONE;
}

static void tell_key(struct operation *scan, const char *key)
{
    struct command *command = scan->context;

    SAY(command, "= %s\n", key);
}

static void list_keys(struct command *command)
{
    struct operation scan = {.kind = OP_SCAN, .visit = tell_key, .context = command};

    scan.cursor = (uint64_t)command->numbers[0];
    if (run(command, &scan))
        SAY(command, "ok %" PRIu64 "\n", scan.cursor);
}

/* Only a counter of the running rules is used, since the algorithms trust their figures. The
 * command has its quota and `extra` as the second and third numbers. */
static struct limit_query find_counter(struct command *command, struct arena *arena)
{
    const struct limit_query known =
        key_name_counters(gateway_conf(command->daemon->gateway), arena, command->text, NULL);

    for (size_t i = 0; i < known.count; i++)
        if (known.counters[i].rate->quota == command->numbers[1] &&
            known.counters[i].extra == command->numbers[2])
            return (struct limit_query){.counters = &known.counters[i], .count = 1};
    SAY(command, "no it runs other limits than the file has; run stintctl reload\n");
    return (struct limit_query){0};
}

static void peek(struct command *command)
{
    struct arena arena = {0};
    struct limit_query one = find_counter(command, &arena);

    if (one.count > 0) {
        const struct limit_result *result = &one.counters->result;
        one.counters->cost = max64(min64(command->numbers[0], counter_capacity(one.counters)), 1);
        run(command, &(struct operation){.kind = OP_DECIDE, .query = &one});
        SAY(command, "ok %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
            result->now_ms, result->wait_ms, result->remaining, result->reset_ms, result->granted);
    }
    arena_free(&arena);
}

static void grant(struct command *command)
{
    struct arena arena = {0};
    struct limit_query one = find_counter(command, &arena);
    struct balance balance = {0, 0, 0};

    if (one.count > 0) {
        one.counters->action = ACTION_GRANT;
        one.counters->cost = min64(command->numbers[0], QUOTA_MAX);
        one.counters->balance = &balance;
        run(command, &(struct operation){.kind = OP_GRANT, .query = &one});
        SAY(command, "ok %" PRId64 " %" PRId64 " %" PRId64 "\n", balance.used, balance.granted,
            balance.given);
    }
    arena_free(&arena);
}

static void forget(struct command *command)
{
    struct operation operation = {.kind = OP_FORGET, .key = command->text};

    if (run(command, &operation))
        SAY(command, "ok %" PRId64 "\n", operation.number);
}

static void list_overrides(struct command *command)
{
    struct overrides list = {0};

    if (run(command, &(struct operation){.kind = OP_READ_OVERRIDES, .overrides = &list})) {
        for (size_t i = 0; i < list.count; i++)
            SAY(command, "= %" PRId64 " %s\n", list.items[i].ends_ms, list.items[i].member);
        SAY(command, "ok\n");
    }
    overrides_free(&list);
}

static void set_override(struct command *command)
{
    struct operation set = {
        .kind = OP_SET_OVERRIDE, .key = command->text, .ms = command->numbers[0]};

    if (run(command, &set))
        SAY(command, "ok %" PRId64 "\n", set.number);
}

static const struct kind {
    const char *word;
    size_t numbers;
    bool needs_memory;
    void (*run)(struct command *command);
} kinds[] = {
    {"status", 0, false, tell_status},
    {"stats", 0, false, tell_stats},
    {"shield", 0, false, tell_shields},
    {"visit", 0, false, tell_visit},
    {"reload", 0, false, ask_reload},
    {"keys", 1, true, list_keys},
    {"peek", 3, true, peek},
    {"grant", 3, true, grant},
    {"forget", 0, true, forget},
    {"overrides", 0, true, list_overrides},
    {"override", 1, true, set_override},
};

/* NULL if it is no command. */
static const struct kind *read_command(struct command *command, const char *line)
{
    struct span rest = span_of(line);
    struct span word = {"", 0};
    const struct kind *kind = kinds;

    span_next(&rest, " ", &word);
    while (!span_is(word, kind->word))
        if (++kind == kinds + COUNT_OF(kinds))
            return NULL;
    for (size_t i = 0; i < kind->numbers; i++)
        if (!span_next(&rest, " ", &word) || !units_number(word, &command->numbers[i]))
            return NULL;
    command->text = rest.text != NULL ? rest.text : "";
    return kind;
}

bool commands_dispatch(const struct command_context *daemon, const char *line,
                       struct buffer *answer, uint64_t *reload)
{
    struct store *store = gateway_store(daemon->gateway);
    struct command command = {
        .daemon = daemon, .memory = store_own_memory(store), .answer = answer};
    const struct kind *kind = read_command(&command, line);

    if (kind == NULL)
        SAY(&command, "no it knows no such order; is it of another version than stintctl?\n");
    else if (kind->needs_memory && command.memory == NULL)
        SAY(&command, "no it counts in Redis or a state file, unlike what the file says; run "
                      "stintctl reload\n");
    else
        kind->run(&command);
    *reload = command.reload;
    return !command.failed;
}
