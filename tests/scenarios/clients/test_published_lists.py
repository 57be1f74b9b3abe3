"""Address files in the forms in which they are published, as `stintctl networks` shows them."""
import ipaddress
import json
import random

import pytest

from harness.rules import HANDLER

BOTH = ["192.0.2.0/27", "2001:db8:10::/64"]
RANGE = ["192.0.2.10-192.0.2.20"]


def read(site, text):
    return site.stintctl("/nowhere", "networks", site.write("list", text.encode()))


@pytest.mark.parametrize("text, networks", [
    ('{"prefixes": [{"ipv4Prefix": "192.0.2.0/27"}, {"ipv6Prefix": "2001:db8:10::/64"}]}', BOTH),
    ('{"syncToken": "1700000000", "createDate": "2026-01-05-10-00-01", "prefixes": [\n'
     '{"ip_prefix": "192.0.2.0/27", "region": "af-south-1"}], "ipv6_prefixes": [\n'
     '{"ipv6_prefix": "2001:db8:10::/64"}], "id": 123456789012345678901234567890}', BOTH),
    ('\ufeff\r\n[\r\n "192.0.2.0\\/27",\r\n " 2001:DB8:10::/64 ", null, 1.5, true\r\n]\r\n', BOTH),
    ('{"192.0.2.0/27": {"at": "2026-01-05T10:00:01", "too": [["2001:db8:10::/64"]]}}', BOTH),
    ('{"ip": "192.0.2.0/27"}\n{"ip": "2001:db8:10::/64"}["192.0.2.1"]', BOTH),
    ("[2001:db8:10::]/64\n192.0.2.0-192.0.2.31", BOTH),
    ("192.0.2.10-192.0.2.20", RANGE),
    ("192.0.2.10 - 192.0.2.20 ; as WHOIS has it - with spaces", RANGE),
    ('["192.0.2.10 - 192.0.2.20"]', RANGE),
    ("2001:db8::1-2001:db8::2\n192.0.2.1-192.0.2.1", ["192.0.2.1", "2001:db8::1-2001:db8::2"]),
], ids=lambda value: ascii(value)[:30])
def test_a_list(site, text, networks):
    done = read(site, text)
    assert (done.returncode, done.stderr, done.stdout.split()) == (0, "", networks)


@pytest.mark.parametrize("text, code, words", [
    ("192.0.2.20-192.0.2.10", 1, "ends before it starts"),
    ("192.0.2.10-20", 1, "a range such as"),
    ("192.0.2.0/24-192.0.3.0/24", 1, "a range such as"),
    ("192.0.2.1-2001:db8::1", 1, "one IPv4 end"),
    ('["192.0.2.1"]\n{"a":\n["192.0.2.2"', 1, "list:3: the JSON is broken or cut short"),
    ('{"ip": "192.0.2.1", "ip": "192.0.2.2"}', 1, "duplicate"),
    ("[s3cret]", 1, "the JSON is broken"),
    ("[" * 100_000, 1, "the JSON is broken"),
    ('{"error": "try later"}', 1, "no address"),
    (" \r\n", 1, "empty"),
    ('["192.0.2.1", "192.0.2.0/33"]', 0, '"192.0.2.0/33" is left out'),
    ('[{"startIp": "192.0.2.1", "endIp": "192.0.2.9"}]', 0, "not the range between"),
    ('[{"ip_from": "2001:db8::", "ip_to": "2001:db8::9"}]', 0, "not the range between"),
    ('[{"network": "192.0.2.0", "prefixLength": 24}]', 0, '"prefixLength" is not read'),
    ('[{"address": "192.0.2.0", "netmask": "255.255.255.0"}]', 0, '"netmask" is not read'),
    ('["192.0.2.1", "192.0.2.2, 192.0.2.3"]', 0, "several addresses"),
], ids=lambda value: ascii(value)[:30])
def test_a_doubtful_list_is_named(site, text, code, words):
    done = read(site, text)
    assert done.returncode == code and words in done.stderr and "s3cret" not in done.stderr


def test_ranges_hold_their_ends_and_nothing_beyond_in_a_setting_and_in_files(site):
    draw, base = random.Random(1), ipaddress.ip_address("10.0.0.0")
    ranges = [(first := draw.randrange(1, 900), first + draw.randrange(20)) for _ in range(30)]
    texts = [f"{base + first}-{base + last}" for first, last in ranges]
    site.write("a.txt", "\n".join(texts[:10]))
    site.write("b.json", json.dumps(texts[10:20]))
    gateway = site.stintd(f"[stintd]\ndeny = @a.txt @b.json {' '.join(texts[20:])}\n"
                          f"{HANDLER}path = /nowhere")
    for probe in {edge for first, last in ranges for edge in (first - 1, first, last, last + 1)}:
        inside = any(first <= probe <= last for first, last in ranges)
        assert gateway.get(addr=str(base + probe)).status == (403 if inside else 404)
