/* What reaches the log, and how repeats are summed. */
#include "config.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "unit.h"

static char last[4096];
static int lines;

static void keep(const char *line, void *context)
{
    (void)context;
    snprintf(last, sizeof last, "%s", strstr(line, "]: ") + strlen("]: "));
    lines++;
}

static void start(void)
{
    log_divert(keep, NULL);
    log_close();
    lines = 0;
}

TEST(foreign_text_is_one_word)
{
    char field[LOG_FIELD_SIZE];
    char spaces[LOG_FIELD_SIZE];

    assert_string_equal(log_field("a b\"\\\n\x1b\xff", field), "a\\x20b\\x22\\x5c\\x0a\\x1b\\xff");
    assert_string_equal(log_field("", field), "-");
    assert_string_equal(log_field(NULL, field), "-");
    snprintf(spaces, sizeof spaces, "%200s", "");
    assert_int_equal(strlen(log_field(spaces, field)), LOG_FIELD_SIZE - strlen("\\x20"));
}

TEST(a_message_is_one_line)
{
    start();
    log_error("cause=%s", "one\r\ntwo");
    assert_string_equal(last, "cause=one\\x0d\\x0atwo\n");
}

TEST(a_flood_of_subjects_is_counted_and_hides_no_fault)
{
    char subject[16];

    start();
    for (int i = 0; i < 1000; i++) {
        snprintf(subject, sizeof subject, "%d", i);
        struct log_subject *due = log_refusal_due(subject, NULL, "api", false);
        if (due != NULL)
            log_refusal(due, "client=%d", i);
    }
    assert_int_equal(lines, 100);
    log_fault("event=broken");
    assert_string_equal(last, "event=broken\n");
    log_close();
    assert_string_equal(last, "event=unlisted refusals=900\n");
}

TEST(every_customer_is_logged_in_a_flood_but_not_each_of_its_addresses)
{
    char name[16];
    int due = 0;

    start();
    for (int i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "%d", i);
        due += log_refusal_due(name, "acme", "api", true) != NULL;
    }
    assert_int_equal(due, 101);
    for (int i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "%d", i);
        assert_non_null(log_refusal_due("192.0.2.1", name, "api", true));
    }
}

TEST(a_line_that_is_cut_short_keeps_its_sum)
{
    char accents[600] = {0};

    memset(accents, '\xe9', sizeof accents - 1);
    start();
    for (int i = 0; i < 3; i++)
        log_fault("cause=%s", accents);
    log_close();
    assert_int_equal(lines, 2);
    assert_non_null(strstr(last, "\\xe9 repeats=2\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_text_is_one_word),
        cmocka_unit_test(a_message_is_one_line),
        cmocka_unit_test(a_flood_of_subjects_is_counted_and_hides_no_fault),
        cmocka_unit_test(every_customer_is_logged_in_a_flood_but_not_each_of_its_addresses),
        cmocka_unit_test(a_line_that_is_cut_short_keeps_its_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
