/* Drives the memory store, or a state file, on a clock of the caller's choosing.
 *
 *   decide --script   prints the embedded Lua script
 *   decide [FILE]     obeys these lines on stdin; exits with 77 if it cannot keep a state file:
 *     load PATH                                  changes the configuration, and keeps the counts
 *     forget                                     empties the store
 *     ask NOW_MS CLIENT LIMIT COST [LIMIT COST]  prints the verdict and the counters, as JSON
 */
#include "config.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "store/file/file.h"
#include "store/memory/memory.h"
#include "store/redis/script.h"

static int64_t now_ms;

static int64_t given_time(void)
{
    return now_ms;
}

static const char *next_word(void)
{
    return strtok(NULL, " \n");
}

static int64_t next_number(void)
{
    int64_t number = 0;
    REQUIRE(units_number(span_of(next_word()), &number));
    return number;
}

static const struct limit *limit_named(const struct conf *conf, const char *name)
{
    size_t i = 0;
    while (i < conf->limit_count && strcmp(conf->limits[i].name, name) != 0)
        i++;
    REQUIRE(i < conf->limit_count);
    return &conf->limits[i];
}

static void print_counter(const struct counter *counter)
{
    const struct limit_result *result = &counter->result;

    printf("{\"key\":\"%s\",\"limit\":\"%s\",\"algorithm\":\"%s\",\"watch\":%d,\"quota\":%" PRId64
           ",\"window\":%" PRId64 ",\"cost\":%" PRId64 ",\"extra\":%" PRId64
           ",\"reading\":[%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "]}",
           counter->key, counter->limit->name, algorithm_names[counter->limit->algorithm],
           counter->limit->mode == MODE_WATCH, counter->rate->quota, counter->rate->window_ms,
           counter->cost, counter->extra, result->wait_ms, result->remaining, result->reset_ms,
           result->delay_ms);
}

static void ask(const struct conf *conf, struct memory *memory, struct backend *file)
{
    now_ms = next_number();
    const char *client = next_word();
    struct limit_query query = {0};
    struct arena arena = {0};

    REQUIRE(conf != NULL && (memory != NULL || file != NULL));
    for (const char *name = next_word(); name != NULL; name = next_word()) {
        const struct limit *limit = limit_named(conf, name);
        limit_query_add(&query, &arena, "test", limit, &limit->usual, client, next_number());
    }
    struct operation decide = {.kind = OP_DECIDE, .query = &query};
    if (file != NULL)
        REQUIRE(backend_start(file, &decide) && decide.outcome == STORE_DONE);
    else
        memory_decide(memory, &query, now_ms);
    limit_query_conclude(&query, DECIDER_MEMORY);
    printf("{\"passed\":%d,\"counters\":[", query.verdict == VERDICT_PASS);
    for (size_t i = 0; i < query.count; i++) {
        fputs(i > 0 ? "," : "", stdout);
        print_counter(&query.counters[i]);
    }
    puts("]}");
    arena_free(&arena);
}

static struct conf *load(const char *path)
{
    struct report report = {0};
    struct conf *conf = conf_load(path, CONF_FOR_DAEMON, &report);

    report_print(&report);
    report_free(&report);
    REQUIRE(conf != NULL);
    return conf;
}

int main(int argc, char **argv)
{
    struct conf *conf = NULL;
    struct memory *memory = NULL;
    char line[1024];

    if (argc > 1 && strcmp(argv[1], "--script") == 0)
        return fputs((const char *)embedded_script_lua, stdout) == EOF;
#ifndef HAVE_LMDB
    if (argc > 1)
        return 77;
#endif
    struct event_base *loop = task_loop_new();
    const struct conf of_file = {.state = argv[1], .memory = (int64_t)(16 * MIB)};
    struct backend *file = argc > 1 ? file_new(loop, &of_file, given_time) : NULL;
    while (fgets(line, sizeof line, stdin) != NULL) {
        const char *command = strtok(line, " \n");
        if (text_equal(command, "load")) {
            conf_release(conf);
            conf = load(next_word());
        } else if (text_equal(command, "forget")) {
            if (file != NULL)
                unlink(of_file.state);
            memory_free(memory);
            memory = memory_new((int64_t)(16 * MIB));
        } else {
            REQUIRE(text_equal(command, "ask"));
            ask(conf, memory, file);
        }
    }
    if (file != NULL)
        file->ops->destroy(file);
    event_base_free(loop);
    memory_free(memory);
    conf_release(conf);
    return 0;
}
