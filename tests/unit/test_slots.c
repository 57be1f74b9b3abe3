/* The order in which waiting requests get their slots. */
#include "config.h"

#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "gateway/slots.h"

#define REQUESTS 300

static struct event_base *loop;
static struct semaphores semaphores;
static const struct quota no_plan;
static struct arena arena;
static struct waiter {
    struct slots slots;
    struct claim claims[2];
    struct task task;
} requests[REQUESTS];

static void do_nothing(void *context)
{
    (void)context;
}

static int set_up(void **state)
{
    (void)state;
    loop = task_loop_new();
    memset(requests, 0, sizeof requests);
    for (size_t i = 0; i < REQUESTS; i++)
        task_init(&requests[i].task, loop, do_nothing, NULL);
    return !table_init(&semaphores.table, REQUESTS);
}

/* Nothing may be left once all have gone. */
static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < REQUESTS; i++)
        slots_release(&requests[i].slots, SLOT_ANY);
    for (size_t i = 0; i < REQUESTS; i++)
        task_cancel(&requests[i].task);
    const size_t left = semaphores.table.count;
    table_free(&semaphores.table);
    arena_free(&arena);
    event_base_free(loop);
    return left != 0;
}

/* `own` is per address, and `shared` for all. Either may be NULL. */
static enum slots_state arrive(size_t n, unsigned client, const struct limit *own,
                               const struct limit *shared, int64_t cost)
{
    struct waiter *request = &requests[n];

    request->slots = (struct slots){.count = 0};
    request->claims[0] = (struct claim){.limit = own,
                                        .quota = &no_plan,
                                        .client = arena_printf(&arena, "%u", client),
                                        .cost = cost};
    request->claims[1] =
        (struct claim){.limit = shared, .quota = &no_plan, .client = "all", .cost = cost};
    for (size_t i = 0; i < 2; i++)
        if (request->claims[i].limit != NULL)
            slots_add(&request->slots, &arena, &request->claims[i]);
    slots_take(&request->slots, &semaphores, client, &request->task);
    return request->slots.state;
}

static void leave(size_t n)
{
    slots_release(&requests[n].slots, SLOT_ANY);
}

#define STATE(n) (requests[n].slots.state)

TEST(waiters_go_in_order_and_one_too_many_is_refused)
{
    static const struct limit site = {.name = "site", .running = 1, .queue = 3};

    for (unsigned n = 0; n < 5; n++)
        assert_int_equal(arrive(n, n, NULL, &site, 1), n == 0  ? SLOTS_GRANTED
                                                       : n < 4 ? SLOTS_WAITING
                                                               : SLOTS_REFUSED);
    for (size_t n = 1; n < 4; n++) {
        assert_int_equal(STATE(n), SLOTS_WAITING);
        leave(n - 1);
        assert_int_equal(STATE(n), SLOTS_GRANTED);
    }
}

TEST(a_full_shared_queue_drops_the_address_that_has_most_of_it)
{
    static const struct limit site = {.name = "site", .running = 1, .queue = 3};

    for (size_t n = 0; n < 4; n++)
        arrive(n, 1, NULL, &site, 1);
    assert_int_equal(arrive(4, 1, NULL, &site, 1), SLOTS_REFUSED);
    assert_int_equal(arrive(5, 2, NULL, &site, 1), SLOTS_WAITING);
    assert_int_equal(STATE(3), SLOTS_REFUSED);
    leave(0);
    assert_int_equal(STATE(5), SLOTS_GRANTED);
}

TEST(others_overtake_a_long_line_from_one_address_but_not_a_browser)
{
    static const struct limit site = {.name = "site", .running = 1, .queue = 99};

    for (size_t n = 0; n < 7; n++)
        arrive(n, 1, NULL, &site, 1);
    arrive(7, 2, NULL, &site, 1);
    leave(0);
    assert_int_equal(STATE(1), SLOTS_GRANTED);
    for (size_t n = 8; n < 50; n++)
        arrive(n, 1, NULL, &site, 1);
    arrive(50, 3, NULL, &site, 1);
    arrive(51, 4, NULL, &site, 1);
    leave(1);
    assert_int_equal(STATE(50), SLOTS_GRANTED);
    leave(50);
    assert_int_equal(STATE(51), SLOTS_GRANTED);
}

/* A semaphore looks only at those that wait at it, so this is why they cost others no time. */
TEST(those_held_back_by_their_own_cap_do_not_wait_at_a_shared_one)
{
    static const struct limit own = {.name = "own", .running = 1, .queue = REQUESTS};
    static const struct limit site = {.name = "site", .running = 2, .queue = REQUESTS};

    for (size_t n = 0; n < REQUESTS - 1; n++) {
        arrive(n, 1, &own, &site, 1);
        assert_true(list_empty(&requests[n].slots.items[1].in_waiters));
    }
    assert_int_equal(arrive(REQUESTS - 1, 2, &own, &site, 1), SLOTS_GRANTED);
}

TEST(a_light_request_does_not_overtake_a_heavy_one_at_a_guard)
{
    static const struct limit guard = {.name = "guard", .count = COUNT_STATUS, .queue = 9};
    const struct rate rate = {.quota = 3};
    struct counter counter = {.limit = &guard, .rate = &rate};

    arrive(0, 1, &guard, NULL, 1);
    slots_learn(&requests[0].slots, &(struct limit_query){.counters = &counter, .count = 1}, false);
    assert_int_equal(arrive(1, 1, &guard, NULL, 3), SLOTS_WAITING);
    assert_int_equal(arrive(2, 1, &guard, NULL, 1), SLOTS_WAITING);
    leave(1);
    assert_int_equal(STATE(2), SLOTS_GRANTED);
}

TEST(no_cap_is_exceeded_and_nobody_waits_for_nothing)
{
    static const struct limit own = {.name = "own", .running = 2, .queue = 9};
    static const struct limit site = {.name = "site", .running = 3, .queue = 12};
    unsigned clients[40] = {0}; /* 0 for a request that is not there */
    uint32_t dice = 7;

    for (int round = 0; round < 20000; round++) {
        dice = dice * 1664525 + 1013904223;
        const size_t n = (dice >> 8) % COUNT_OF(clients);
        int inside[4] = {0};
        leave(n);
        clients[n] = clients[n] != 0 ? 0 : (dice >> 20) % 8 < 5 ? 1 : 2 + (dice >> 24) % 2;
        if (clients[n] != 0)
            arrive(n, clients[n], &own, &site, 1);
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            inside[clients[i]] += clients[i] != 0 && STATE(i) == SLOTS_GRANTED;
            inside[0] += clients[i] != 0 && STATE(i) == SLOTS_GRANTED;
        }
        assert_true(inside[0] <= 3 && inside[1] <= 2 && inside[2] <= 2 && inside[3] <= 2);
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            if (clients[i] != 0 && STATE(i) == SLOTS_WAITING)
                assert_true(inside[0] == 3 || inside[clients[i]] == 2);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(waiters_go_in_order_and_one_too_many_is_refused),
        CASE(a_full_shared_queue_drops_the_address_that_has_most_of_it),
        CASE(others_overtake_a_long_line_from_one_address_but_not_a_browser),
        CASE(those_held_back_by_their_own_cap_do_not_wait_at_a_shared_one),
        CASE(a_light_request_does_not_overtake_a_heavy_one_at_a_guard),
        CASE(no_cap_is_exceeded_and_nobody_waits_for_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
