/* The short values of the local stores, and what the state file does when it is full or damaged.
 * Verdicts are compared in tests/scenarios/counting/test_algorithms.py. */
#include "config.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/file/file.h"
#include "store/memory/backend.h"
#include "unit.h"

static struct operation run(struct backend *store, struct operation operation)
{
    assert_true(backend_start(store, &operation));
    assert_int_equal(operation.outcome, STORE_DONE);
    return operation;
}

static void assert_value(struct backend *store, struct operation operation, const char *expected)
{
    operation.key = "test:value";
    operation = run(store, operation);
    assert_string_equal(operation.value, expected);
}

static void try_values(struct backend *store)
{
    const struct operation get = {.kind = OP_GET, .value = "old"};

    assert_value(store, get, "");
    assert_value(store, (struct operation){.kind = OP_SET_IF_ABSENT, .value = "first"}, "first");
    assert_value(store, (struct operation){.kind = OP_SET_IF_ABSENT, .value = "second"}, "first");
    assert_value(store, (struct operation){.kind = OP_SET, .value = "3", .ms = HOUR_MS}, "3");
    assert_value(store, get, "3");
    assert_value(store, (struct operation){.kind = OP_SET, .value = "4", .ms = 1}, "4");
    for (const int64_t over_ms = clock_wall_ms() + 2; clock_wall_ms() < over_ms;)
        continue;
    assert_value(store, get, "");
    store->ops->destroy(store);
}

TEST(values_in_memory)
{
    struct memory_backend own = {.backend.ops = &memory_ops, .memory = memory_new((int64_t)MIB)};

    try_values(&own.backend);
}

#ifdef HAVE_LMDB
static char folder[] = "/tmp/stintd-unit-XXXXXX";
static char path[sizeof folder + 16], aside[sizeof folder + 16];
static struct conf conf = {.state = path, .memory = (int64_t)MIB};
static struct event_base *loop;
static int64_t now_ms = INT64_C(1800000000000);

static int64_t ticking(void)
{
    return now_ms++;
}

static void ignore_line(const char *line, void *context)
{
    (void)line;
    (void)context;
}

static struct backend *new_file(int64_t (*clock)(void))
{
    unlink(path);
    unlink(aside);
    return file_new(loop, &conf, clock);
}

static struct operation ask(struct backend *store, int algorithm, int64_t cost, long client,
                            bool *passed)
{
    const struct limit limit = {.algorithm = algorithm};
    const struct rate rate = {.quota = cost, .window_ms = DAY_MS};
    char key[80];
    struct counter counter = {.key = key, .limit = &limit, .rate = &rate, .cost = cost};
    struct operation decide = {.query = &(struct limit_query){.counters = &counter, .count = 1}};

    snprintf(key, sizeof key, "ratelimit:algorithm-%d:visitors:86400000:{ip=%ld}", algorithm,
             client);
    backend_start(store, &decide);
    *passed = counter.result.wait_ms == 0;
    decide.query = NULL;
    return decide;
}

static bool passes(struct backend *store, int algorithm, int64_t cost, long client)
{
    bool passed = false;
    const struct operation done = ask(store, algorithm, cost, client, &passed);

    if (done.outcome != STORE_DONE)
        fail_msg("client %ld: %s", client, done.cause);
    return passed;
}

static void count_key(struct operation *scan, const char *key)
{
    (void)key;
    scan->number++;
}

static int64_t count_keys(struct backend *store)
{
    struct operation scan = {.kind = OP_SCAN, .visit = count_key, .starting = "ratelimit:"};

    do
        scan = run(store, scan);
    while (scan.cursor != 0);
    return scan.number;
}

TEST(values_in_a_file)
{
    try_values(new_file(clock_wall_ms));
}

TEST(a_full_file_keeps_its_size_its_refusals_and_its_manual_bans)
{
    struct backend *store = new_file(ticking);
    struct overrides list = {0};
    struct stat status;

    run(store, (struct operation){.kind = OP_SET_OVERRIDE, .key = "ban:key=x", .ms = DAY_MS});
    assert_value(store, (struct operation){.kind = OP_SET, .value = "kept"}, "kept");
    assert_true(passes(store, FIXED_WINDOW, 1, -1));
    assert_false(passes(store, FIXED_WINDOW, 1, -1));
    for (long client = 0; client < 8000; client++)
        assert_true(passes(store, FIXED_WINDOW, 1, client));
    assert_in_range(count_keys(store), 2000, 3500);
    assert_false(passes(store, FIXED_WINDOW, 1, -1));
    assert_false(passes(store, FIXED_WINDOW, 1, 7999));
    /* Logs of one to five pages leave its free pages scattered. */
    for (long client = 0; client < 1000; client++)
        assert_true(passes(store, SLIDING_LOG, 1 + client * 37 % 2000, client));
    assert_value(store, (struct operation){.kind = OP_GET}, "kept");
    run(store, (struct operation){.kind = OP_READ_OVERRIDES, .overrides = &list});
    assert_int_equal(list.count, 1);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_size, MIB);
    overrides_free(&list);
    store->ops->destroy(store);
}

TEST(manual_bans_take_only_their_share_and_are_read_in_pages)
{
    struct backend *store = new_file(ticking);
    struct overrides list = {0};
    char member[32];
    struct operation set = {.kind = OP_SET_OVERRIDE, .key = member, .ms = DAY_MS};
    struct operation read = {.kind = OP_READ_OVERRIDES, .overrides = &list, .number = 100};
    size_t count = 0;
    size_t pages = 0;

    do
        snprintf(member, sizeof member, "ban:key=%zu", count);
    while (backend_start(store, &set) && set.outcome == STORE_DONE && ++count < OVERRIDES_MAX);
    assert_non_null(strstr(set.cause, "raise memory"));
    do
        read = run(store, read);
    while (++pages < count && read.cursor != 0);
    assert_int_equal(list.count, count);
    assert_int_equal(pages, (count + 99) / 100);
    overrides_free(&list);
    store->ops->destroy(store);
}

TEST(a_client_is_not_refused_for_longer_after_the_clock_is_set_back)
{
    struct backend *store = new_file(ticking);

    assert_true(passes(store, SLIDING_LOG, 1, 1));
    now_ms -= 30 * DAY_MS;
    assert_false(passes(store, SLIDING_LOG, 1, 1));
    now_ms += DAY_MS;
    assert_true(passes(store, SLIDING_LOG, 1, 1));
    store->ops->destroy(store);
}

/* In a child, since cmocka takes a fault's signal for itself. It counts on, whatever it finds. */
static void use_damaged_file(void)
{
    struct backend *store = file_new(loop, &conf, ticking);
    bool passed = false;

    for (long client = 0; client < 400; client++)
        if (ask(store, FIXED_WINDOW, 1, client, &passed).outcome != STORE_DONE)
            _exit(1);
    _exit(passed && access(aside, F_OK) != 0 ? 2 : 0);
}

static void assert_survives(void (*damage)(int fd, off_t page), off_t page)
{
    int status = -1;

    if (fork() == 0) {
        struct backend *store = new_file(ticking);
        for (long client = 0; client < 400; client++)
            passes(store, FIXED_WINDOW, 1, client);
        store->ops->destroy(store);
        damage(open(path, O_RDWR), page);
        use_damaged_file();
    }
    wait(&status);
    if (status != 0)
        fail_msg("damage at page %ld: status %#x", (long)page, (unsigned)status);
}

static void cut(int fd, off_t page)
{
    REQUIRE(ftruncate(fd, page * 4096 + 100) == 0);
}

static void overwrite(int fd, off_t page)
{
    uint8_t bytes[4096];

    memset(bytes, page % 2 ? 0 : 0xa5, sizeof bytes);
    REQUIRE(pwrite(fd, bytes, sizeof bytes, page * 4096) == sizeof bytes);
}

TEST(counting_goes_on_wherever_the_file_is_cut_or_overwritten)
{
    for (off_t page = 0; page < 24; page++) {
        assert_survives(overwrite, page);
        if (page % 5 == 0)
            assert_survives(cut, page);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, so that its children are the first to set the handlers for faults. */
        cmocka_unit_test(counting_goes_on_wherever_the_file_is_cut_or_overwritten),
        cmocka_unit_test(values_in_memory),
        cmocka_unit_test(values_in_a_file),
        cmocka_unit_test(a_full_file_keeps_its_size_its_refusals_and_its_manual_bans),
        cmocka_unit_test(manual_bans_take_only_their_share_and_are_read_in_pages),
        cmocka_unit_test(a_client_is_not_refused_for_longer_after_the_clock_is_set_back),
    };

    REQUIRE(mkdtemp(folder) != NULL && (loop = task_loop_new()) != NULL);
    snprintf(path, sizeof path, "%s/state", folder);
    snprintf(aside, sizeof aside, "%s/state.damaged", folder);
    log_divert(ignore_line, NULL);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    unlink(aside);
    event_base_free(loop);
    return rmdir(folder) != 0 || failures != 0;
}
#else
int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(values_in_memory)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
