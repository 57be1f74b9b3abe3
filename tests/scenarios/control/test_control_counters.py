"""show, top, bans, reset, ban and allow, on each kind of store and with the manual's least ACL."""
import time

import pytest

from harness import wait_until
from harness.control import A, B, RULES, Steered, pick
from harness.outages.kit import LOGIN, grant
from harness.redis_groups import Cluster, Sentinels

pytestmark = pytest.mark.long

SHARED = ["redis", "sentinel", "cluster"]
ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket", "leaky-bucket"]


@pytest.fixture(scope="module")
def groups(shared_site):
    """Starts each kind once, and gives its [redis] section and its masters."""
    started = {"memory": ("", [])}

    def group(kind):
        if kind in started:
            return started[kind]
        if kind == "redis":
            masters = [shared_site.redis()]
            text = f"[redis]\nserver = {masters[0].address}\ntimeout = 2s\n"
        elif kind == "sentinel":
            sentinels = Sentinels(shared_site, count=1)
            text, masters = sentinels.ini, [sentinels.master]
        else:
            cluster = Cluster(shared_site)
            text, masters = cluster.ini, cluster.masters
        headings = ["The least ACL", "For stintctl"] + ["On a cluster"] * (kind == "cluster")
        headings += ["Under Sentinel"] * (kind == "sentinel")
        for master in masters:
            for heading in headings:
                grant(master, heading)
        return started.setdefault(kind, (text + LOGIN, masters))
    return group


class Store:
    def __init__(self, site, ini, masters):
        self.site, self.ini, self.masters = site, ini, masters

    def start(self, text=RULES):
        return Steered(self.site, self.ini + text)

    def dump(self):
        return {key: master.client.execute_command("DUMP", key, NEVER_DECODE=[])
                for master in self.masters for key in master.keys()}


@pytest.fixture(params=["memory", *SHARED])
def store(request, site, groups):
    ini, masters = groups(request.param)
    for master in masters:
        master.client.flushall()
        master.client.execute_command("ACL", "LOG", "RESET")
    yield Store(site, ini, masters)
    assert not any(master.client.execute_command("ACL", "LOG") for master in masters)


def felt(gateway, status, target="/", **options):
    wait_until(lambda: gateway.get(target, **options).status == status, f"status {status}")


def test_show_finds_each_counter_of_a_client_and_no_other(store):
    live = store.start()
    assert live.statuses(3) == [200, 200, 429]
    for addr in "192.0.2.11", "2001:db8::1":
        live.get(addr=addr)
    live.get("/net", addr=B)
    for key in "k-acme", "k-acme2", "k-star", "k-jane":
        live.get("/api", HTTP_X_API_KEY=key)

    rows = live.json("show", A)["counters"]
    assert pick(rows, "limit", "rate", "used", "left", "state") == [
        ("visitors", "2/hour", 2, 0, "refused"), ("visitors", "9/day", 2, 7, "ok"),
        ("nets", "2/hour", 1, 1, "ok")]
    assert 3500 < rows[0]["retry_after"] == rows[0]["reset"] <= 3600
    assert live.json("show", rows[2]["client"])["counters"][0]["client"] == rows[2]["client"]
    for client, expected in {
            "ACME": [("key=acme", "5/hour")], "key:k-acme": [("key=acme", "5/hour")],
            "*": [("key=%2a", "2/hour")], "Jane Doe": [("key=jane%20doe", "2/hour")],
            "key=acm?": [], "ip=192.0.2.*": [], "198.51.100.1": [],
            "2001:db8::9": [("ip=2001:db8::/64", "2/hour"), ("ip=2001:db8::/64", "9/day")]}.items():
        assert pick(live.json("show", client)["counters"], "client", "rate") == expected


def test_top_ranks_clients_by_their_fullest_counter(store):
    live = store.start("[limit a]\nrate = 10/hour 100/day\n[limit b]\npath = /b\nrate = 2/hour\n")
    for number in range(120):
        live.get(addr=f"10.0.0.{number}")
    live.statuses(7, addr=A)
    live.get("/b", addr=B)
    assert pick(live.json("top", "--top", 3)["clients"], "client", "percent", "limit") == [
        (f"ip={A}", 70, "a"), (f"ip={B}", 50, "b"), ("ip=10.0.0.0", 10, "a")]
    assert len(live.json("top", "--top", 1000)["clients"]) == 122
    assert pick(live.json("top", "--limit", "B")["clients"], "client") == [(f"ip={B}",)]


def test_looking_changes_nothing_under_any_algorithm(store):
    live = store.start("".join(f"[limit {name}]\nalgorithm = {name}\nrate = 3/day\nban = 1h\n"
                               for name in ALGORITHMS))
    assert live.get().status == 200
    before = store.dump()
    for _ in range(2):
        assert live.json("explain", A, "/")["verdict"] == "refuse"
        assert pick(live.json("show", A)["counters"], "limit", "used", "left") == [
            *[(name, 1, 2) for name in ALGORITHMS[:4]], ("leaky-bucket", 1, 0)]
    assert live.json("bans")["bans"] == [] and store.dump() == before
    assert live.json("check")["problems"] == 0


def test_reset_lifts_a_limit_s_ban_for_that_client_alone(store):
    live = store.start()
    for addr in A, "192.0.2.11":
        assert live.statuses(2, "/login", addr=addr) == [200, 429]
    bans = live.json("bans")["bans"]
    assert pick(bans, "client", "limit") == [(f"ip={A}", "logins"), ("ip=192.0.2.11", "logins")]
    assert 7100 < bans[0]["left"] <= 7200 and abs(bans[0]["until"] - time.time() - 7200) < 100
    assert live.json("reset", A) == {"client": f"ip={A}", "counters": 1, "bans": 1, "allowances": 0}
    felt(live, 200, "/login")
    assert live.get("/login", addr="192.0.2.11").status == 429


@pytest.mark.parametrize("store", SHARED, indirect=True)
def test_every_gateway_obeys_a_second_after_the_command(store):
    live = store.start()
    gateways = [live.gateway, store.site.stintd(live.text), store.site.stint_fcgi(live.text),
                store.site.stint_cgi(live.text)]
    used_up, banned, allowed = A, B, "192.0.2.3"
    for addr in used_up, allowed:
        assert [each.get(addr=addr).status for each in gateways * 2] == [200] * 2 + [429] * 6
    live.json("reset", used_up)
    live.json("ban", banned, "1h")
    live.json("allow", allowed, "1h")
    # The promise is about this very time, and a slow machine only makes it easier to keep.
    time.sleep(1.05)
    assert [each.get(addr=banned).status for each in gateways] == [429] * 4
    assert [each.get(addr=allowed).status for each in gateways] == [200] * 4
    assert [each.get(addr=used_up).status for each in gateways] == [200, 200, 429, 429]


def test_deny_then_ban_then_exempt_then_allow(store):
    live = store.start(f"[stintd]\ndeny = 10.0.0.1\nexempt = {B}\n" + RULES)
    assert "403" in live.run("allow", "10.0.0.1", "1h").stderr
    for words in ["ban", B], ["ban", A], ["allow", "acme2"], ["allow", "198.51.100.0/24"]:
        live.json(*words, "1h")
    assert "a ban comes first" in live.run("allow", A, "1h").stderr
    live.json("ban", "key:k-acme", "1h")
    felt(live, 429, "/free", addr="198.51.100.1", HTTP_X_API_KEY="k-acme")

    assert [live.get("/free", addr=addr).status for addr in ["10.0.0.1", A, B]] == [403, 429, 429]
    assert live.statuses(3, addr="198.51.100.9") == [200] * 3
    assert live.statuses(3, "/api", addr="10.0.0.2", HTTP_X_API_KEY="k-acme2") == [200] * 3
    assert live.get("/free", addr="10.0.0.2", HTTP_X_API_KEY="k-acme2",
                    HTTP_AUTHORIZATION="Bearer k-acme").status == 400
    listed = live.json("bans")
    assert pick(listed["bans"], "client") == [(f"ip={A}",), (f"ip={B}",), ("key=acme",)]
    assert len(listed["allowances"]) == 4 and live.json("top")["clients"] == []
    assert live.json("reset", A) == {"client": f"ip={A}", "counters": 0, "bans": 1, "allowances": 1}
    felt(live, 200, "/free")
