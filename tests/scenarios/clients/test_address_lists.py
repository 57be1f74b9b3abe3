"""`exempt`, `deny`, and lists of networks in files."""
import ipaddress
import random

import pytest

from harness.rules import HANDLER, Meter, assert_finding, findings, limits


def denying(site, networks):
    site.write("deny.txt", "\n".join(map(str, networks)).encode())
    gateway = site.stintd(f"[stintd]\ndeny = @deny.txt\n{HANDLER}path = /nowhere")
    return lambda address: {403: True, 404: False}[gateway.get(addr=str(address)).status]


def test_deny_comes_before_exempt_and_both_judge_the_client_behind_a_proxy(site):
    site.write("lists/office.txt", "2001:db8:5::/48")
    site.write("lists/empty.txt", "# none yet")
    meter = Meter(site, "[stintd]\ntrusted_proxies = 203.0.113.1\ndeny = 203.0.113.66\n"
                  "exempt = 203.0.113.0/24, @lists/office.txt\n"
                  + limits({"each": "", "nobody": "ip = @lists/empty.txt"}))
    assert meter.clients(addr="203.0.113.9") == meter.clients(addr="2001:db8:5::1") == {}
    proxied = {"addr": "203.0.113.1"}
    assert meter.clients(HTTP_X_FORWARDED_FOR="192.0.2.7", **proxied) == {"each": "ip=192.0.2.7"}
    assert meter.gateway.get(HTTP_X_FORWARDED_FOR="203.0.113.66", **proxied).status == 403
    assert len(meter.app.requests) == 3
    meter.gateway.log.wait_for("event=denied client=203.0.113.66")


@pytest.mark.parametrize("network, inside, outside", [
    ("::/0", "2001:db8::1", "192.0.2.1"),
    ("::/8", "::1", "::ffff:192.0.2.1"),
    ("0.0.0.0/0", "::ffff:192.0.2.1", "::1"),
    ("::ffff:192.0.2.0/120", "192.0.2.255", "192.0.3.0"),
    ("[2001:db8::]/127", "2001:db8::1", "2001:db8::2"),
])
def test_a_network_holds_addresses_of_its_own_family(site, network, inside, outside):
    denied = denying(site, [network])
    assert denied(inside) and not denied(outside)


@pytest.mark.parametrize("count", [1, 2, 40, 2000])
def test_overlapping_networks_hold_what_each_of_them_holds(site, count):
    draw = random.Random(count)
    networks = []
    for _ in range(count):
        networks += [
            ipaddress.IPv4Network((10 << 24 | draw.getrandbits(20), draw.randint(20, 32)), False),
            ipaddress.IPv6Network((0x20010db8 << 96 | draw.getrandbits(20) << 54,
                                   draw.choice([62, 64, 70, 128])), False)]
    denied = denying(site, networks)
    probes = [edge for network in networks[:40]
              for edge in (network[0] - 1, network[0], network[-1], network[-1] + 1)]
    probes += map(ipaddress.ip_address, ["0.0.0.0", "255.255.255.255", "::", "ffff::"])
    for probe in probes:
        assert denied(probe) == any(probe in network for network in networks), probe


def test_a_hundred_thousand_networks(site):
    first = ipaddress.ip_address("10.0.0.0")
    denied = denying(site, (f"{first + 8 * n}/30" for n in range(100_000)))
    assert [denied(first + n) for n in (-1, 0, 3, 4, 799_995, 799_996)] == [
        False, True, True, False, True, False]


@pytest.mark.parametrize("line, words", [
    ("192.0.2.300", '"192.0.2.300" is not an address'),
    ("192.0.2.010", "is not an address"),
    ("192.0.2.*", "is not an address"),
    ("192.0.2.0/33", "prefix longer"),
    ("192.0.2.0/255.255.255.0", "prefix length"),
    ("192.0.2.0 255.255.255.0", "one address or network"),
    ("192.0.2.0,192.0.2.255", "one address or network"),
    ("192.0.2.0;192.0.2.255", "one address or network"),
])
def test_a_mistake_in_a_file(table, line, words):
    table.write("deny.txt", f"192.0.2.1 ; was 192.0.2.2\n{line}")
    assert_finding(table, f"[stintd]\ndeny = @deny.txt\n{HANDLER}", "deny.txt:2: ", words)


def test_an_address_with_a_short_prefix_may_be_a_slip(site):
    site.write("deny.txt", "192.0.2.7/24\n" * 300)
    found = findings(site, f"[stintd]\nexempt = 192.0.2.7/2\ndeny = @deny.txt\n{HANDLER}", 0)
    assert len(found) == 2
    assert found[0].startswith("check.ini:2: [stintd] warning: ") and "192.0.0.0/2" in found[0]
    assert found[1].startswith("deny.txt:1: warning: ") and "192.0.2.0/24" in found[1]


def test_a_file_of_no_bytes_may_be_a_failed_download(site):
    site.write("deny.txt", b"")
    assert_finding(site, f"[stintd]\ndeny = @deny.txt\n{HANDLER}", "deny.txt: warning: ",
                   "empty", 0)
