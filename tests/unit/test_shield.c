/* The shield's parts: classes, budgets, cookies, tokens and logins. */
#include "config.h"

#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "admit/shield/budget.h"
#include "admit/shield/classes.h"
#include "admit/shield/cookie.h"
#include "admit/shield/logins.h"

#define NOW_MS INT64_C(1800000000000)

static struct classes *new_classes(void)
{
    static const uint8_t seed[SIPHASH_KEY_SIZE] = {1};
    struct classes *classes = calloc(1, sizeof *classes);

    assert_non_null(classes);
    classes_init(classes, seed);
    return classes;
}

static struct page_class *find(struct classes *classes, const char *path, const char *query,
                               int64_t now_us)
{
    const struct page_address address = {"a.test", "GET", path, query, ""};

    return classes_find(classes, &address, true, false, now_us);
}

TEST(words_that_recur_make_a_class)
{
    static const char *const rows[][3] = {
        {"/", "", "GET a.test/"},
        {"/doku.php", "id=start&do=history", "GET a.test/doku.php?id=start&do=history"},
        {"/doku.php", "rev=1712345678", "GET a.test/doku.php?rev=*"},
        {"/2024/05/hello/", "", "GET a.test/*/*/hello"},
        {"/r/snapshot/r-3f9a01c2.tar.gz", "", "GET a.test/r/snapshot/*"},
        {"/gitweb", "p=r;a=blame", "GET a.test/gitweb?p=r&a=blame"},
        {"/a\"<b>\n", "flag", "GET a.test/a__b__?flag="},
        {"/a/b/c/d/e/f/g/h", "a=x&b=x&c=x&d=x&e=x", "GET a.test/a/b/c/d/e/f?a=x&b=x&c=*&d=*&*"},
    };
    struct classes *classes = new_classes();
    char name[CLASS_NAME_SIZE];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (int again = 0; again < 40; again++)
            find(classes, rows[i][0], rows[i][1], 0);
        assert_string_equal(class_name(find(classes, rows[i][0], rows[i][1], 0), name), rows[i][2]);
    }
    for (char page[] = "id=?&do=history"; page[3] < 'z'; page[3]++)
        find(classes, "/doku.php", page, 0);
    for (int again = 0; again < 9; again++)
        find(classes, "/doku.php", "id=start&do=history", 0);
    assert_string_equal(class_name(find(classes, "/doku.php", "id=start&do=history", 0), name),
                        "GET a.test/doku.php?id=*&do=history");
    free(classes);
}

TEST(the_table_is_bounded_and_keeps_what_is_in_use)
{
    struct classes *classes = new_classes();
    char path[64];

    for (int i = 0; i < 10; i++)
        find(classes, "/feed", "", 0);
    const uint64_t feed = find(classes, "/feed", "", 0)->id;
    for (int i = 0; i < 60000; i++) {
        const int64_t now_us = i * SECOND_US / 500;
        snprintf(path, sizeof path, "/a%d/b%d/c%d", i / 900, i / 90 % 10, i / 5 % 18);
        assert_non_null(find(classes, path, path + 1, now_us));
        if (i % 500 == 0) {
            classes_tick(classes, 4, now_us);
            assert_int_equal(find(classes, "/feed", "", now_us)->id, feed);
        }
    }
    assert_int_equal(classes->used, CLASSES_MAX);
    classes_tick(classes, 400, 999 * SECOND_US);
    assert_in_range(classes->count, 1, CLASSES_MAX * 7 / 8);
    free(classes);
}

TEST(a_debt_outlasts_other_cookies_but_not_time)
{
    struct budgets *budgets = calloc(1, sizeof *budgets);

    assert_non_null(budgets);
    for (int i = 0; i < 1000; i++)
        budget_charge(budgets, 7, SECOND_US, 0);
    for (uint64_t other = 8; other < 100000; other++)
        budget_charge(budgets, other, SECOND_US, 0);
    assert_true(budget_charge(budgets, 7, 0, 0) > BUDGET_BURST_US);
    assert_true(budget_charge(budgets, 7, 0, 61 * SECOND_US) < BUDGET_BURST_US);
    free(budgets);
}

/* Browsers hold these, so this very text must stay readable. */
TEST(the_first_form_of_the_cookie)
{
    const struct shield_key key = shield_key_from("0123456789abcdef");
    const struct shield_cookie made = {0xabc, NOW_MS - 5, true};
    struct shield_cookie cookie;
    char value[SHIELD_COOKIE_SIZE];

    shield_cookie_write(&key, &made, NOW_MS, value);
    assert_string_equal(value, "1c0000000000000abc01a3185c4ffb01a3185c5000b71a9def8ccbbba5");
    assert_true(shield_cookie_read(
        &key,
        "a=b; stintd_shield=x; "
        "stintd_shield=1c0000000000000abc01a3185c4ffb01a3185c5000b71a9def8ccbbba5; c=d",
        NOW_MS + 29 * DAY_MS, &cookie));
    assert_true(cookie.visitor == made.visitor && cookie.born_ms == made.born_ms &&
                cookie.confirmed);
}

TEST(a_changed_foreign_or_old_cookie_is_none)
{
    const struct shield_key key = shield_key_from("one secret");
    const struct shield_key other = shield_key_from("another");
    struct shield_cookie cookie = {5, NOW_MS, false};
    char header[sizeof SHIELD_COOKIE + SHIELD_COOKIE_SIZE] = SHIELD_COOKIE "=";

    shield_cookie_write(&key, &cookie, NOW_MS, header + strlen(header));
    assert_true(shield_cookie_read(&key, header, NOW_MS, &cookie));
    assert_false(shield_cookie_read(&other, header, NOW_MS, &cookie));
    assert_false(shield_cookie_read(&key, header, NOW_MS + 30 * DAY_MS, &cookie));
    for (size_t i = strlen(header); i-- > 0;) {
        header[i] = header[i] == 'c' ? 'd' : 'c';
        assert_false(shield_cookie_read(&key, header, NOW_MS, &cookie));
        shield_cookie_write(&key, &(struct shield_cookie){5, NOW_MS, false}, NOW_MS,
                            header + sizeof SHIELD_COOKIE);
    }
}

TEST(a_token_is_for_one_cookie_and_ten_minutes)
{
    const struct shield_key key = shield_key_from("one secret");
    const struct shield_cookie cookie = {5, NOW_MS, false};
    const struct shield_cookie another = {7, NOW_MS, false};
    char token[SHIELD_TOKEN_SIZE];

    shield_token_write(&key, &cookie, NOW_MS, token);
    assert_true(shield_token_valid(&key, &cookie, span_of(token), NOW_MS + 9 * MINUTE_MS));
    assert_false(shield_token_valid(&key, &cookie, span_of(token), NOW_MS + 10 * MINUTE_MS));
    assert_false(shield_token_valid(&key, &another, span_of(token), NOW_MS));
    assert_false(shield_token_valid(&key, &cookie, span_of(token + 1), NOW_MS));
    token[1] = 'f';
    assert_false(shield_token_valid(&key, &cookie, span_of(token), NOW_MS));
}

TEST(made_up_logins_push_out_no_real_one)
{
    struct logins *logins = calloc(1, sizeof *logins);

    assert_non_null(logins);
    logins_note(logins, 1, LOGIN_SEEN, 0);
    for (uint64_t id = 3; id < 100000; id += 2)
        logins_note(logins, id, LOGIN_NEVER_SEEN, 0);
    assert_int_equal(logins_find(logins, 1, DAY_MS), LOGIN_SEEN);
    assert_int_equal(logins_find(logins, 99999, 0), LOGIN_NEVER_SEEN);
    assert_int_equal(logins_find(logins, 99999, HOUR_MS), LOGIN_UNKNOWN);
    assert_int_equal(logins_find(logins, 1, LOGIN_LIFE_MS), LOGIN_UNKNOWN);
    free(logins);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_that_recur_make_a_class),
        cmocka_unit_test(the_table_is_bounded_and_keeps_what_is_in_use),
        cmocka_unit_test(a_debt_outlasts_other_cookies_but_not_time),
        cmocka_unit_test(the_first_form_of_the_cookie),
        cmocka_unit_test(a_changed_foreign_or_old_cookie_is_none),
        cmocka_unit_test(a_token_is_for_one_cookie_and_ten_minutes),
        cmocka_unit_test(made_up_logins_push_out_no_real_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
