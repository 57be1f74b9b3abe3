/* Paths, hosts, Accept, and the head of a handler's answer. */
#include "config.h"

#include <fnmatch.h>
#include <string.h>

#include "proto/accept.h"
#include "proto/head.h"
#include "proto/uri.h"
#include "unit.h"

TEST(the_requested_path_is_decoded_once_and_normalised)
{
    static const struct {
        const char *uri, *path;
        bool devious;
    } rows[] = {
        {"//login", "/login", false},
        {"/%6cogin?next=/../x", "/login", false},
        {"http://t/login", "/login", false},
        {"http://t", "/", false},
        {"/a/.../b/", "/a/.../b/", false},
        {"/%252e%zz%", "/%2e%zz%", false},
        {"/./login", "/login", true},
        {"/health/../search", "/search", true},
        {"/a/%2e%2E/../../b", "/b", true},
        {"/a/b/..", "/a/", true},
        {"/a%2Fb", "/a/b", true},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct vars vars = {0};
        vars_set(&vars, "REQUEST_URI", rows[i].uri);
        vars_set(&vars, "SCRIPT_NAME", "/index.php");
        vars_set(&vars, "PATH_INFO", "//more");
        const struct paths paths = uri_paths(&vars);
        assert_string_equal(paths.requested, rows[i].path);
        assert_int_equal(paths.devious, rows[i].devious);
        assert_string_equal(paths.served, "/index.php/more");
        vars_free(&vars);
    }
}

TEST(a_host_loses_its_case_port_and_final_dot)
{
    static const char *const rows[][2] = {
        {"WIKI.Example.com.:80", "wiki.example.com"}, {"[::1]:8080", "[::1]"}, {"", "fallback"}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct vars vars = {0};
        vars_set(&vars, "HTTP_HOST", rows[i][0]);
        vars_set(&vars, "SERVER_NAME", "fallback");
        assert_string_equal(uri_host(&vars), rows[i][1]);
        vars_free(&vars);
    }
}

TEST(a_path_that_nginx_gives_twice_is_served_once)
{
    static const struct {
        const char *uri, *both, *document, *served;
    } rows[] = {
        {"/r/log/?h=main", "/r/log/", "/r/log/", "/r/log/"},
        {"/r/%6cog", "/r/log", NULL, "/r/log"},
        {"/rewritten", "/r/log", "/r/log", "/r/log"},
        {"/a.php/a.php", "/a.php", "/a.php", "/a.php/a.php"},
        {"/rewritten", "/a.php", NULL, "/a.php/a.php"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct vars vars = {0};
        vars_set(&vars, "REQUEST_URI", rows[i].uri);
        vars_set(&vars, "SCRIPT_NAME", rows[i].both);
        vars_set(&vars, "PATH_INFO", rows[i].both);
        vars_set(&vars, "DOCUMENT_URI", rows[i].document);
        assert_string_equal(uri_paths(&vars).served, rows[i].served);
        vars_free(&vars);
    }
}

TEST(accept_chooses_by_quality_then_by_name_then_by_order)
{
    static const struct {
        const char *accept;
        enum media media;
    } rows[] = {
        {NULL, MEDIA_TEXT},
        {"", MEDIA_TEXT},
        {"*/*", MEDIA_TEXT},
        {"image/png", MEDIA_TEXT},
        {"text/html;q=0, application/json; q=0.000", MEDIA_TEXT},
        {"text/html;q=0.5, */*", MEDIA_TEXT},
        {"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", MEDIA_HTML},
        {"*/*; q=.2, TEXT/HTML; level=1; Q=.3", MEDIA_HTML},
        {"text/html, application/json", MEDIA_HTML},
        {"application/json, text/plain, */*", MEDIA_JSON},
        {"*/*, application/vnd.api+json; charset=utf-8", MEDIA_JSON},
        {"text/html;q=0.899, application/json;q=0.9", MEDIA_JSON},
        {",;,;q=,application/json;q=1.0", MEDIA_JSON},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (accept_choose(rows[i].accept) != rows[i].media)
            fail_msg("row %zu chose otherwise", i);
}

static enum parse parse_head(struct head *head, const char *answer, size_t length)
{
    const char *problem = NULL;
    const enum parse result = head_parse(head, (struct span){answer, length}, &problem);

    assert_true(result != PARSE_BAD || problem != NULL);
    return result;
}

TEST(a_head_may_arrive_byte_by_byte)
{
    static const char answer[] = "status: 404 No\r\nX-Long: a\r\n b\r\nLOCATION: /\r\n\r\n";
    struct head head = {0};

    for (size_t length = 0; length < strlen(answer); length++)
        assert_int_equal(parse_head(&head, answer, length), PARSE_MORE);
    assert_int_equal(parse_head(&head, answer, strlen(answer)), PARSE_DONE);
    assert_int_equal(head.length, strlen(answer) - 2);
    assert_int_equal(head.status, 404);
    assert_true(head.has_location);
    assert_string_equal(head.newline, "\r\n");
}

TEST(a_head_ends_at_its_blank_line)
{
    static const char answer[] = "HTTP/1.1 201 Created\nx-one: 1\n\nX-Two: 2\n";
    struct head head = {0};

    assert_int_equal(parse_head(&head, answer, strlen(answer)), PARSE_DONE);
    assert_int_equal(head.status, 201);
    assert_int_equal(head.http_version, strlen("HTTP/1.1"));
    assert_string_equal(head.newline, "\n");
    assert_true(head_has_field(&head, answer, "X-One"));
    assert_false(head_has_field(&head, answer, "X-Two"));
}

TEST(a_missing_or_endless_head_is_bad)
{
    static char endless[HEAD_MAX_SIZE];

    memset(endless, 'x', sizeof endless);
    assert_int_equal(parse_head(&(struct head){0}, "<html>\n", 7), PARSE_BAD);
    assert_int_equal(parse_head(&(struct head){0}, endless, sizeof endless - 1), PARSE_MORE);
    assert_int_equal(parse_head(&(struct head){0}, endless, sizeof endless), PARSE_BAD);
}

TEST(a_glob_matches_what_fnmatch_matches)
{
    static const char *const texts[] = {
        "",    "/",  "/a", "/ab",   "/a*", "/*b",  "/?",  "/a?", "*",      "/[ab]b", "/\\*",
        "/\\", "/[", "/b", "/abab", "*ab", "*a*b", "**b", "*a?", "*b[a]b", "/aab",   "*/"};

    for (size_t p = 0; p < COUNT_OF(texts); p++)
        for (size_t t = 0; t < COUNT_OF(texts); t++)
            assert_int_equal(text_glob(texts[p], texts[t]), fnmatch(texts[p], texts[t], 0) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_requested_path_is_decoded_once_and_normalised),
        cmocka_unit_test(a_host_loses_its_case_port_and_final_dot),
        cmocka_unit_test(a_path_that_nginx_gives_twice_is_served_once),
        cmocka_unit_test(accept_chooses_by_quality_then_by_name_then_by_order),
        cmocka_unit_test(a_head_may_arrive_byte_by_byte),
        cmocka_unit_test(a_head_ends_at_its_blank_line),
        cmocka_unit_test(a_missing_or_endless_head_is_bad),
        cmocka_unit_test(a_glob_matches_what_fnmatch_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
