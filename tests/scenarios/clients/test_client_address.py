"""Which address a request is counted under, with and without proxies."""
import pytest

from harness.rules import Meter, limits

PROXY = "10.0.0.1"
XFF = "HTTP_X_FORWARDED_FOR"


@pytest.fixture(scope="module")
def meter(shared_site):
    return Meter(shared_site, "[stintd]\ntrusted_proxies = 10.0.0.0/8, 2001:db8:f::/48\n"
                 + limits({"each": ""}) + "[limit five]\npath = /five\nrate = 5/hour")


@pytest.mark.parametrize("peer, forwarded, client", [
    (PROXY, "192.0.2.1, 203.0.113.7", "203.0.113.7"),
    ("198.51.100.1", "192.0.2.1, 203.0.113.7", "198.51.100.1"),
    (PROXY, "192.0.2.1,203.0.113.7 , 10.9.9.9,2001:db8:f::1", "203.0.113.7"),
    ("::ffff:10.0.0.1", "203.0.113.7", "203.0.113.7"),
    (PROXY, "203.0.113.7:5001", "203.0.113.7"),
    (PROXY, "203.0.113.7:5002", "203.0.113.7"),
    (PROXY, "[2001:db8::1]:443", "2001:db8::/64"),
    (PROXY, "203.0.113.7,, ", "203.0.113.7"),
    (PROXY, "junk, 203.0.113.7", "203.0.113.7"),
    (PROXY, "203.0.113.7, junk", "unknown"),
    (PROXY, "1" * 5000, "unknown"),
    (PROXY, "10.1.1.1, 10.2.2.2", "10.1.1.1"),
    (PROXY, "", PROXY),
    ("::ffff:192.0.2.1", "", "192.0.2.1"),
    ("::FFFF:c000:201", "", "192.0.2.1"),
    ("::ffff:192.0.2.2", "", "192.0.2.2"),
    ("2001:DB8:0:1:0:0:0:1", "", "2001:db8:0:1::/64"),
    ("fe80::1%eth0", "", "fe80::/64"),
    ("unix:", "203.0.113.7", "unknown"),
    (None, "203.0.113.7", "unknown"),
], ids=lambda value: str(value)[:40])
def test_the_address(meter, peer, forwarded, client):
    assert meter.clients(addr=peer, **{XFF: forwarded}) == {"each": f"ip={client}"}


def test_an_ipv6_network_is_one_client(meter):
    statuses = [meter.gateway.get("/five", addr=f"2001:db8:0:1::{n}").status for n in range(1, 7)]
    assert statuses == [200] * 5 + [429]
    assert meter.gateway.get("/five", addr="2001:db8:0:2::1").status == 200


@pytest.mark.parametrize("server, client", [("nginx/1.22.1", "203.0.113.7"), ("lighttpd", PROXY)])
def test_a_repeated_header_is_believed_only_under_nginx(meter, server, client):
    sent = [(XFF, "192.0.2.1, 203.0.113.7"), (XFF, "10.2.2.2")]
    assert meter.clients(addr=PROXY, extra=sent, SERVER_SOFTWARE=server) == {"each": f"ip={client}"}


@pytest.mark.parametrize("header, value, client", [
    ("CF-Connecting-IP", "203.0.113.7", "203.0.113.7"),
    ("Forwarded", 'for=192.0.2.1, proto=https; For="[2001:db8::1]:443", for=10.0.0.1',
     "2001:db8::/64"),
])
def test_another_client_header(site, header, value, client):
    meter = Meter(site, f"[stintd]\ntrusted_proxies = {PROXY}\nclient_header = {header}\n"
                  + limits({"each": ""}))
    sent = {header: value, "X-Forwarded-For": "192.0.2.99"}
    assert meter.clients(addr=PROXY, headers=sent) == {"each": f"ip={client}"}
