/* The shield against seeded floods. The bounds are those of docs/floods.md. */
#include "config.h"

#include "unit.h"

#include "flood_model.h"

#define SEEDS 2

/* The sum of several runs, with the mean of their percentiles. */
static struct outcome run(struct flood flood)
{
    struct outcome sum = {.refusals = 0};

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const struct outcome one = flood_run(&flood, seed);
        for (size_t who = 0; who < WHO_COUNT; who++) {
            sum.of[who].count += one.of[who].count;
            sum.of[who].refused += one.of[who].refused;
            sum.of[who].in_time += one.of[who].in_time;
            sum.of[who].p95_ms += one.of[who].p95_ms / SEEDS;
        }
        sum.refusals += one.refusals;
        sum.overloads += one.overloads;
        sum.would_refuse += one.would_refuse;
        sum.slots = max64(sum.slots, one.slots);
        sum.overloaded |= one.overloaded;
    }
    return sum;
}

static void assert_served(const struct visits *visits, int percent)
{
    assert_true(visits->count > 0);
    assert_in_range(100 * visits->in_time / visits->count, percent, 100);
}

static void assert_never_refused(const struct visits *visits)
{
    assert_int_equal(visits->refused, 0);
    assert_served(visits, 100);
}

static struct outcome assert_people_served(struct flood flood, int new_percent)
{
    static const enum who always[] = {RETURNING, CLONE, FEED, MEMBER, AJAX};
    const struct outcome outcome = run(flood);

    assert_int_equal(outcome.overloads, SEEDS);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        assert_never_refused(&outcome.of[always[i]]);
    assert_served(&outcome.of[NEW], new_percent);
    assert_served(&outcome.of[WELCOME], 95);
    assert_true(outcome.of[CRAWLER].in_time > 0);
    return outcome;
}

static void assert_site_usable(struct flood flood, int new_percent)
{
    const struct outcome idle = run((struct flood){.wiki = flood.wiki});
    const struct outcome outcome = assert_people_served(flood, new_percent);

    assert_never_refused(&outcome.of[CHEAP]);
    assert_in_range(outcome.of[CHEAP].p95_ms, 1, 2 * idle.of[CHEAP].p95_ms);
}

TEST(a_hundred_times_the_capacity_without_cookies)
{
    assert_site_usable((struct flood){.crawlers = NO_COOKIES, .times = 100, .starts_s = 10}, 99);
}

TEST(the_flood_pays_for_its_refusals)
{
    const struct outcome small = run((struct flood){.times = 10, .starts_s = 10});
    const struct outcome large = run((struct flood){.times = 100, .starts_s = 10});

    assert_in_range(large.of[CRAWLER].in_time, 1, small.of[CRAWLER].in_time / 2);
}

TEST(crawlers_keep_cookies_and_reload)
{
    assert_site_usable((struct flood){.crawlers = RELOAD, .times = 10, .starts_s = 10}, 99);
}

/* Refusals take the web server's time, so there is none to spare for such mistakes. */
TEST(the_first_cookies_of_a_flood_do_not_outrank_it)
{
    assert_site_usable((struct flood){.crawlers = PRESS, .times = 10, .refusal_us = 400}, 80);
    assert_site_usable((struct flood){.crawlers = RELOAD, .times = 10, .refusal_us = 400}, 99);
}

TEST(crawlers_press_the_button)
{
    assert_site_usable((struct flood){.crawlers = PRESS, .times = 10, .starts_s = 10}, 80);
}

TEST(crawlers_share_or_hoard_cookies)
{
    assert_site_usable((struct flood){.crawlers = SHARE, .times = 10, .starts_s = 10}, 99);
    assert_site_usable((struct flood){.crawlers = HOARD, .times = 10, .starts_s = 10}, 99);
}

TEST(crawlers_invent_parameters_and_paths)
{
    assert_site_usable((struct flood){.crawlers = INVENT, .times = 10, .starts_s = 10}, 99);
    assert_site_usable((struct flood){.crawlers = INVENT_FEW, .times = 10}, 99);
}

TEST(a_flood_on_the_history_of_a_wiki)
{
    assert_site_usable((struct flood){.crawlers = NO_COOKIES, .times = 100, .wiki = true}, 99);
}

TEST(a_flood_on_the_cheap_pages)
{
    assert_people_served((struct flood){.crawlers = CHEAP_PAGES, .times = 5, .starts_s = 10}, 99);
}

TEST(started_in_the_middle_of_a_flood)
{
    assert_site_usable((struct flood){.crawlers = NO_COOKIES, .times = 100}, 99);
    assert_site_usable((struct flood){.crawlers = NO_COOKIES, .times = 10, .workers = 150}, 99);
    assert_site_usable((struct flood){.crawlers = INVENT, .times = 10}, 99);
}

TEST(the_capacity_is_that_of_the_site_and_not_of_the_gateway)
{
    struct flood flood = {.times = 3, .starts_s = 10, .workers = 400};

    flood.cores = 16;
    flood.gateway_cores = 2;
    assert_in_range(assert_people_served(flood, 99).slots, 6, 20);
    flood.cores = 4;
    flood.gateway_cores = 32;
    assert_in_range(assert_people_served(flood, 99).slots, 2, 10);
}

TEST(running_fixes_the_capacity)
{
    const struct flood flood = {.crawlers = RELOAD, .times = 10, .starts_s = 10, .running = 2};

    assert_int_equal(assert_people_served(flood, 99).slots, 2);
}

TEST(an_overload_ends_with_its_flood)
{
    const struct outcome outcome = run((struct flood){.times = 10, .starts_s = 10, .ends_s = 30});

    assert_int_equal(outcome.overloads, SEEDS);
    assert_false(outcome.overloaded);
}

TEST(watching_refuses_nothing)
{
    const struct outcome outcome = run((struct flood){.times = 3, .starts_s = 10, .watch = true});

    assert_int_equal(outcome.refusals, 0);
    assert_true(outcome.would_refuse > 0);
}

TEST(a_site_that_copes_is_left_alone)
{
    static const struct flood harmless[] = {
        {.ordinary = 0.5},
        {.ordinary = 0.5, .cores = 16, .workers = 400},
        {.crawlers = SLEEPERS, .times = 50, .sleep_s = 0.2},
        {.crawlers = SLEEPERS, .times = 50, .sleep_s = 1, .starts_s = 10},
        {.crawlers = SLEEPERS, .times = 50, .sleep_s = 3},
        {.crawlers = SLEEPERS, .times = 50, .sleep_s = 9},
        {.crawlers = SLEEPERS, .times = 20, .sleep_s = 600, .starts_s = 10},
        {.crawlers = SLEEPERS, .times = 50, .sleep_s = 1, .sleep_varies = true, .ordinary = 0.5},
    };

    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        const struct outcome outcome = run(harmless[i]);
        assert_int_equal(outcome.refusals, 0);
        assert_int_equal(outcome.overloads, 0);
        assert_in_range(outcome.of[CHEAP].p95_ms, 1, 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_times_the_capacity_without_cookies),
        cmocka_unit_test(the_flood_pays_for_its_refusals),
        cmocka_unit_test(crawlers_keep_cookies_and_reload),
        cmocka_unit_test(the_first_cookies_of_a_flood_do_not_outrank_it),
        cmocka_unit_test(crawlers_press_the_button),
        cmocka_unit_test(crawlers_share_or_hoard_cookies),
        cmocka_unit_test(crawlers_invent_parameters_and_paths),
        cmocka_unit_test(a_flood_on_the_history_of_a_wiki),
        cmocka_unit_test(a_flood_on_the_cheap_pages),
        cmocka_unit_test(started_in_the_middle_of_a_flood),
        cmocka_unit_test(the_capacity_is_that_of_the_site_and_not_of_the_gateway),
        cmocka_unit_test(running_fixes_the_capacity),
        cmocka_unit_test(an_overload_ends_with_its_flood),
        cmocka_unit_test(watching_refuses_nothing),
        cmocka_unit_test(a_site_that_copes_is_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
