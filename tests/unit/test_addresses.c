/* Addresses, networks and sets of them. */
#include "config.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/netset.h"
#include "unit.h"

static const char *reread(const char *text, int v4_bits, int v6_bits)
{
    static char plain[ADDR_TEXT_SIZE];
    struct addr addr;
    return addr_parse(span_of(text), &addr) ? addr_format(&addr, v4_bits, v6_bits, plain) : "none";
}

static void add(struct netset *set, struct arena *arena, const char *text)
{
    struct network network;
    assert_null(network_parse(text, &network));
    assert_true(netset_add(set, arena, &network));
}

static bool has(const struct netset *set, const char *text)
{
    struct addr addr;
    assert_true(addr_parse(span_of(text), &addr));
    return netset_contains(set, &addr);
}

TEST(addresses_are_read_as_proxies_write_them)
{
    static const char *const rows[][2] = {
        {" 203.0.113.7:5001 ", "203.0.113.7"},
        {"[2001:DB8:0::1]:443", "2001:db8::1"},
        {"fe80::1%eth0", "fe80::1"},
        {"::ffff:192.0.2.1", "192.0.2.1"},
        {"::FFFF:c000:201", "192.0.2.1"},
        {"", "none"},
        {"unknown", "none"},
        {"192.0.2", "none"},
        {"192.0.2.256", "none"},
        {"[2001:db8::1", "none"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(reread(rows[i][0], 32, 128), rows[i][1]);
}

TEST(an_address_is_cut_to_its_family_s_prefix)
{
    assert_string_equal(reread("192.0.2.200", 25, 64), "192.0.2.128/25");
    assert_string_equal(reread("::ffff:192.0.2.200", 24, 64), "192.0.2.0/24");
    assert_string_equal(reread("2001:db8:0:1f::6", 24, 60), "2001:db8:0:10::/60");
}

TEST(a_doubtful_network_is_refused)
{
    static const char *const rows[] = {
        "",     "/8",          "10.0.0.0/",   "10.0.0.0/33", "10.0.0.0/-1",
        "10/8", "10.0.0.1:80", "10.0.0.0/8x", "::/129",      "::/99999999999999999999",
    };
    struct network network;

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (network_parse(rows[i], &network) == NULL)
            fail_msg("\"%s\" was accepted", rows[i]);
}

TEST(a_set_of_all_ipv4_holds_no_ipv6)
{
    struct arena arena = {0};
    struct netset set = {0};

    assert_false(has(&set, "192.0.2.1"));
    add(&set, &arena, "0.0.0.0/0");
    add(&set, &arena, "[2001:db8:5::]/48");
    netset_seal(&set);
    assert_true(has(&set, "255.255.255.255"));
    assert_true(has(&set, "2001:db8:5:ffff::1"));
    assert_false(has(&set, "2001:db8:6::"));
    assert_false(has(&set, "::1"));
    arena_free(&arena);
}

TEST(overlapping_networks_cover_exactly_their_union)
{
    static bool covered[65536];
    struct arena arena = {0};
    struct netset set = {0};
    char text[ADDR_TEXT_SIZE];
    uint32_t seed = 1;

    for (int i = 0; i < 300; i++) {
        seed = seed * 1664525 + 1013904223;
        const unsigned host = seed >> 16;
        const unsigned host_bits = (seed >> 8) % 11;
        snprintf(text, sizeof text, "10.0.%u.%u/%u", host >> 8, host & 255, 32 - host_bits);
        add(&set, &arena, text);
        memset(&covered[host >> host_bits << host_bits], true, (size_t)1 << host_bits);
    }
    netset_seal(&set);
    for (unsigned host = 0; host < COUNT_OF(covered); host++) {
        snprintf(text, sizeof text, "10.0.%u.%u", host >> 8, host & 255);
        assert_int_equal(has(&set, text), covered[host]);
    }
    arena_free(&arena);
}

TEST(ipv6_is_written_as_the_c_library_writes_it)
{
    static const unsigned values[] = {0x1, 0x20, 0x300, 0xabcd};
    char ours[ADDR_TEXT_SIZE];
    char theirs[ADDR_TEXT_SIZE];

    for (unsigned filled = 0; filled < 4 * 256; filled++) {
        struct addr addr = {{0}};
        for (unsigned i = 0; i < 8; i++) {
            const unsigned group = filled >> i & 1 ? values[(i + filled / 256) % 4] : 0;
            addr.bytes[2 * i] = (uint8_t)(group >> 8);
            addr.bytes[2 * i + 1] = (uint8_t)group;
        }
        struct addr read_back;
        assert_int_equal(inet_pton(AF_INET6, addr_format(&addr, 32, 128, ours), read_back.bytes),
                         1);
        assert_memory_equal(read_back.bytes, addr.bytes, sizeof addr.bytes);
        /* C libraries differ where the first group is zero, which it is for no remote client. */
        if (filled % 2 != 0)
            assert_string_equal(ours, inet_ntop(AF_INET6, addr.bytes, theirs, sizeof theirs));
    }
    assert_string_equal(reread("0:0:300:0:0:20:0:0", 32, 128), "::300:0:0:20:0:0");
    assert_string_equal(reread("0:0:300:0:0:0:20:0", 32, 128), "0:0:300::20:0");
    assert_string_equal(reread("0:1:2:3:4:5:6:7", 32, 128), "0:1:2:3:4:5:6:7");
    assert_string_equal(reread("::", 32, 128), "::");
    assert_string_equal(reread("::1", 32, 128), "::1");
    assert_string_equal(reread("::c000:201", 32, 128), "::192.0.2.1");
}

TEST(ipv4_is_read_as_the_c_library_reads_it)
{
    static const char *const parts[] = {"0", "9", "99", "255", "256", "01", "1000", "", "1.1", "a"};
    char text[64];
    struct addr addr;
    uint8_t bytes[4];

    for (size_t n = 0; n < 10000; n++) {
        snprintf(text, sizeof text, "%s.%s.%s.%s", parts[n % 10], parts[n / 10 % 10],
                 parts[n / 100 % 10], parts[n / 1000]);
        const bool valid = inet_pton(AF_INET, text, bytes) == 1;
        assert_int_equal(addr_parse(span_of(text), &addr), valid);
        assert_true(!valid || memcmp(addr.bytes + 12, bytes, 4) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_as_proxies_write_them),
        cmocka_unit_test(an_address_is_cut_to_its_family_s_prefix),
        cmocka_unit_test(ipv6_is_written_as_the_c_library_writes_it),
        cmocka_unit_test(ipv4_is_read_as_the_c_library_reads_it),
        cmocka_unit_test(a_doubtful_network_is_refused),
        cmocka_unit_test(a_set_of_all_ipv4_holds_no_ipv6),
        cmocka_unit_test(overlapping_networks_cover_exactly_their_union),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
