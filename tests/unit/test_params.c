/* What matching a long query or Cookie header takes. */
#include "config.h"

#include <string.h>

#include "admit/client.h"
#include "unit.h"

#define SIZE (8 * KIB)

/* Each piece is repeated, and the odd ones make every syntax a different reading. */
TEST(pairs_take_only_one_buffer_of_their_own_size)
{
    static const char *const pieces[] = {"a&", "a;", "a=1&", "a=%u0061%00;&=&", "a=\"1\", "};
    static char text[SIZE + 1];
    static const struct conf conf;
    struct term term = {.name = "a", .value = "z*", .folded_value = "z*"};
    struct source source = {.kind = SOURCE_PARAM, .word = "param:b", .name = "b"};
    const struct terms terms = {&term, 1};

    for (size_t p = 0; p < COUNT_OF(pieces); p++) {
        struct vars vars = {0};
        struct facts facts;
        for (size_t i = 0; i < SIZE; i++)
            text[i] = pieces[p][i % strlen(pieces[p])];
        vars_set(&vars, "REQUEST_METHOD", "GET");
        vars_set(&vars, "QUERY_STRING", text);
        vars_set(&vars, "HTTP_COOKIE", text);
        facts_init(&facts, &conf, &vars, 0);

        facts_scratch(&facts, SIZE + PAIRS_SPARE);
        const struct arena before = vars.arena;
        assert_false(params_match_widely(&facts, &terms, true));
        assert_false(params_match_narrowly(&facts, &terms));
        for (size_t reading = 0; reading < READINGS; reading++) {
            source.kind = reading % 2 ? SOURCE_PARAM : SOURCE_COOKIE;
            assert_int_equal(params_value(&facts, &source, reading).length, 0);
        }
        assert_ptr_equal(vars.arena.blocks, before.blocks);
        assert_int_equal(vars.arena.spare_size, before.spare_size);
        vars_free(&vars);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_take_only_one_buffer_of_their_own_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
