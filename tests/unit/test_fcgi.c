/* FastCGI records and name-value pairs. */
#include "config.h"

#include <string.h>

#include "proto/fcgi.h"
#include "unit.h"

static char filler[140000];

static struct span contents(struct buffer *buffer)
{
    return (struct span){buffer_bytes(buffer).text, buffer_length(buffer)};
}

TEST(a_record_is_whole_only_with_its_padding)
{
    static const char wire[] = "\1\6\1\2\0\5\3\0hello...";
    struct buffer in = {0};
    struct buffer content = {0};
    struct fcgi_record record;

    for (size_t i = 0; i < sizeof wire - 1; i++) {
        assert_int_equal(fcgi_peek(&in, &record), PARSE_MORE);
        buffer_add(&in, &wire[i], 1);
    }
    assert_int_equal(fcgi_peek(&in, &record), PARSE_DONE);
    assert_int_equal(record.type, FCGI_STDOUT);
    assert_int_equal(record.id, 258);
    assert_false(fcgi_take_body(&in, &record, (uint8_t[FCGI_BODY_LEN]){0}));
    assert_true(fcgi_take(&in, &record, &content));
    assert_span(contents(&content), "hello");
    buffer_add(&in, "G", 1);
    assert_int_equal(fcgi_peek(&in, &record), PARSE_BAD);
    buffer_clear(&in);
    buffer_clear(&content);
}

TEST(begin_and_end_are_written_as_specified)
{
    static const char wire[] = "\1\1\1\2\0\10\0\0\0\1\1\0\0\0\0\0"
                               "\1\3\0\1\0\10\0\0\0\0\0\0\3\0\0\0";
    struct buffer out = {0};

    assert_true(fcgi_put_begin(&out, 258, true));
    assert_true(fcgi_put_end(&out, 1, FCGI_UNKNOWN_ROLE));
    assert_int_equal(buffer_length(&out), sizeof wire - 1);
    assert_memory_equal(contents(&out).text, wire, sizeof wire - 1);
    buffer_clear(&out);
}

TEST(a_long_stream_is_split_into_records)
{
    struct buffer data = {0};
    struct buffer wire = {0};
    struct fcgi_record record;
    size_t records = 0;

    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (char)(i % 113);
    buffer_add(&data, filler, sizeof filler);
    assert_true(fcgi_put_stream(&wire, FCGI_STDIN, 1, &data));
    for (; fcgi_peek(&wire, &record) == PARSE_DONE; records++)
        assert_true(fcgi_take(&wire, &record, &data));
    assert_int_equal(records, 3);
    assert_int_equal(buffer_length(&data), sizeof filler);
    assert_memory_equal(contents(&data).text, filler, sizeof filler);
    buffer_clear(&data);
    buffer_clear(&wire);
}

static void check_pair(size_t name_length, size_t value_length)
{
    const size_t lengths = (name_length < 128 ? 1U : 4U) + (value_length < 128 ? 1U : 4U);
    struct buffer out = {0};
    struct span name = {NULL, 0};
    struct span value = {NULL, 0};

    assert_true(fcgi_put_pair(&out, (struct span){filler, name_length},
                              (struct span){filler, value_length}));
    const struct span whole = contents(&out);
    struct span rest = whole;
    assert_true(fcgi_take_pair(&rest, &name, &value));
    assert_true(name.text == whole.text + lengths && name.length == name_length);
    assert_true(value.text == name.text + name_length && value.length == value_length);
    assert_int_equal(rest.length, 0);
    for (size_t cut = 0; cut < whole.length; cut++)
        assert_false(fcgi_take_pair(&(struct span){whole.text, cut}, &name, &value));
    buffer_clear(&out);
}

TEST(pairs_come_back_whole_or_not_at_all)
{
    static const size_t lengths[] = {0, 127, 128, 70000};

    for (size_t name = 0; name < COUNT_OF(lengths); name++)
        for (size_t value = 0; value < COUNT_OF(lengths); value++)
            check_pair(lengths[name], lengths[value]);
}

TEST(the_largest_lengths_do_not_wrap)
{
    struct span rest = span_of("\377\377\377\377\377\377\377\377abcd");
    struct span name;
    struct span value;

    assert_false(fcgi_take_pair(&rest, &name, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_whole_only_with_its_padding),
        cmocka_unit_test(begin_and_end_are_written_as_specified),
        cmocka_unit_test(a_long_stream_is_split_into_records),
        cmocka_unit_test(pairs_come_back_whole_or_not_at_all),
        cmocka_unit_test(the_largest_lengths_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
