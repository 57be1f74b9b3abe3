/* What the memory store forgets when it is full. Its verdicts are compared with the Lua's in
 * tests/scenarios/counting/test_algorithms.py. */
#include "config.h"

#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "store/memory/memory.h"
#include "unit.h"

#define START_MS INT64_C(1800000000000)
#define SMALL ((int64_t)(64 * KIB))
#define LARGE ((int64_t)(16 * MIB))

/* AddressSanitizer pads each block and holds freed ones back, so resident size says nothing. */
#define PLAIN_MALLOC (!UNDER_ASAN)

static const struct rate hourly = {.quota = 1, .window_ms = HOUR_MS};
static const struct rate secondly = {.quota = 1, .window_ms = SECOND_MS};

static bool ask(struct memory *memory, struct counter counter, long client, int64_t now_ms)
{
    struct limit_query query = {.counters = &counter, .count = 1};
    char key[80];

    snprintf(key, sizeof key, "ratelimit:some-algorithm:visitors:3600000:{ip=%ld}", client);
    counter.key = key;
    memory_decide(memory, &query, now_ms);
    return counter.result.wait_ms == 0;
}

static bool passes(struct memory *memory, const struct rate *rate, long client, int64_t now_ms)
{
    static const struct limit limit = {.algorithm = FIXED_WINDOW};
    return ask(memory, (struct counter){.limit = &limit, .rate = rate, .cost = 1}, client, now_ms);
}

static void get_refused(struct memory *memory, const struct rate *rate, long client, int64_t now_ms)
{
    assert_true(passes(memory, rate, client, now_ms));
    assert_false(passes(memory, rate, client, now_ms));
}

static int64_t peak_resident_bytes(void)
{
    struct rusage usage;

    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
#ifdef __APPLE__
    return usage.ru_maxrss;
#else
    return (int64_t)usage.ru_maxrss * 1024;
#endif
}

TEST(a_million_clients_stay_within_the_budget)
{
    static const struct limit limits[] = {{.algorithm = FIXED_WINDOW}, {.algorithm = SLIDING_LOG}};
    static const struct rate rate = {.quota = 1000, .window_ms = HOUR_MS};
    const int64_t before = peak_resident_bytes();

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct memory *memory = memory_new(LARGE);
        for (long client = 0; client < (PLAIN_MALLOC ? 1000000 : 200000); client++) {
            /* Logs of many sizes, some of which grow, leave the heap as ragged as they can. */
            const int64_t cost = client % 97 == 0 ? 1 + client % 400 : 1 + client % 7;
            const struct counter counter = {.limit = &limits[i], .rate = &rate, .cost = cost};
            assert_true(ask(memory, counter, client, START_MS + client));
            if (client % 10 == 9)
                assert_true(ask(memory, counter, client - 5, START_MS + client));
            assert_true(memory_used(memory) <= (size_t)LARGE);
        }
        assert_true(memory_used(memory) > (size_t)LARGE / 2);
        memory_free(memory);
    }
    if (PLAIN_MALLOC)
        assert_in_range(peak_resident_bytes() - before, LARGE / 2, LARGE + LARGE / 20);
}

TEST(the_least_recently_used_goes_first_and_a_refused_client_last)
{
    static const struct rate generous = {.quota = 5000, .window_ms = HOUR_MS};
    struct memory *memory = memory_new(SMALL);

    get_refused(memory, &hourly, -1, START_MS);
    assert_true(passes(memory, &hourly, -2, START_MS));
    for (long client = 0; client < generous.quota; client++) {
        assert_true(passes(memory, &hourly, client, START_MS));
        assert_true(passes(memory, &generous, -3, START_MS));
    }
    assert_false(passes(memory, &hourly, -1, START_MS));
    assert_true(passes(memory, &hourly, -2, START_MS));
    assert_false(passes(memory, &generous, -3, START_MS));
    memory_free(memory);
}

TEST(refusals_that_have_ended_do_not_push_out_one_that_lasts)
{
    struct memory *memory = memory_new(SMALL);

    get_refused(memory, &hourly, -1, START_MS);
    for (long client = 0; client < 5000; client++)
        get_refused(memory, &secondly, client, START_MS + 100 * client);
    assert_false(passes(memory, &hourly, -1, START_MS + 10 * MINUTE_MS));
    memory_free(memory);
}

TEST(new_clients_are_counted_in_a_store_full_of_refused_ones)
{
    struct memory *memory = memory_new(SMALL);

    for (long client = 0; client < 5000; client++)
        get_refused(memory, &hourly, client, START_MS);
    assert_true(memory_used(memory) <= (size_t)SMALL);
    assert_false(passes(memory, &hourly, 4900, START_MS));
    memory_free(memory);
}

TEST(a_quiet_site_gives_its_memory_back)
{
    struct memory *memory = memory_new(LARGE);
    const size_t empty = memory_used(memory);

    for (long client = 0; client < 5000; client++)
        assert_true(passes(memory, &secondly, client, START_MS + SECOND_MS * client));
    assert_true(memory_used(memory) < empty + KIB);
    memory_free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_clients_stay_within_the_budget),
        cmocka_unit_test(the_least_recently_used_goes_first_and_a_refused_client_last),
        cmocka_unit_test(refusals_that_have_ended_do_not_push_out_one_that_lasts),
        cmocka_unit_test(new_clients_are_counted_in_a_store_full_of_refused_ones),
        cmocka_unit_test(a_quiet_site_gives_its_memory_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
