"""grant, unban, reset --limit, warn and running.PLAN."""
import re

import pytest

from harness import manual, wait_until
from harness.control import A, B, Steered, pick
from harness.desk import Desk
from harness.outages.faults import guarded
from harness.outages.kit import LOGIN
from harness.usage import ACME

KEYS = "[keys]\nfile = site.keys\n"
QUOTAS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket"]
EACH = "".join(f"[limit {name}]\npath = /{name}\nper = key\nalgorithm = {name}\nrate = 1/300days\n"
               "rate.pro = 4/300days\nwarn = 75%\n" for name in QUOTAS)
in_every_store = pytest.mark.parametrize("store", ["memory", "file", "redis"])


def steered(site, store, text):
    """Redis has only the rights that the first release's manual gave."""
    if store != "redis":
        return Steered(site, "[stintd]\nstate = state\n" * (store == "file") + KEYS + text)
    (redis := guarded(site)).client.execute_command("ACL", "SETUSER", "stintd", "+scan", "+del",
                                                    "+zrem")
    return Steered(site, f"{KEYS}{text}[redis]\n{LOGIN}", redis=redis)


@in_every_store
def test_a_grant_and_one_warning_with_each_algorithm(site, store):
    live = steered(site, store, EACH)
    for name in QUOTAS:
        assert live.statuses(4, f"/{name}", **ACME) == [200] * 4
        assert pick(live.json("grant", "acme", 2, "--limit", name)["counters"], "given", "left"
                    ) == [(2, 2)]
        assert live.statuses(3, f"/{name}", **ACME) == [200, 200, 429]
    shown = live.json("show", "acme")
    assert pick(shown["counters"], "used", "left") == [(6, 0), (4, 0), (4, 0), (4, 0)]
    assert pick(shown["grants"], "limit", "granted") == [("fixed-window", 2)]
    for name, given in zip(QUOTAS, [9, 4, 4, 4]):
        assert pick(live.json("grant", "acme", 9, "--limit", name)["counters"], "given", "left"
                    ) == [(given, given)]
    assert live.json("check")["problems"] == 0
    live.gateway.stop()
    warnings = live.gateway.log.lines("event=quota_warning .*key=acme plan=pro .* remaining=1 ")
    assert [re.search(r"limit=(\S+)", line)[1] for line in warnings] == QUOTAS
    assert len(live.gateway.log.lines("quota_warning")) == len(QUOTAS)
    assert re.findall(r" (\w+)=", warnings[0]) == re.findall(
        r" (\w+)=", manual.block("usage", "Warning at 80%", "text"))


@in_every_store
def test_top_and_explain_take_a_grant_into_account(site, store):
    live = steered(site, store, "[limit a]\nrate = 4/300days\n")
    live.json("grant", A, 6, "--limit", "a")
    live.statuses(5)
    live.get(addr=B)
    assert pick(live.json("top")["clients"], "client", "percent", "used", "left") == [
        (f"ip={A}", 50, 5, 5), (f"ip={B}", 25, 1, 3)]
    assert pick(live.json("explain", A, "/")["counters"], "used", "left") == [(5, 5)]


@in_every_store
def test_a_grant_and_a_warning_end_with_their_window(site, store):
    live = steered(site, store, "[limit a]\nper = ip/24/48\nrate = 1/500ms\nwarn = 100%\n")
    assert live.json("grant", A, 5000, "--limit", "a")["client"] == "ip=192.0.2.0/24"
    wait_until(lambda: live.get().status == 429, "the grant's end")
    wait_until(lambda: live.get() and len(live.gateway.log.lines("quota_warning")) > 1)


@in_every_store
def test_unban_keeps_counts_and_reset_takes_one_limits(site, store):
    live = steered(site, store, "[limit a]\nrate = 2/hour\nban = 1h\nwarn = 50%\n"
                                "[limit b]\nrate = 9/hour\n")
    assert live.statuses(3) == [200, 200, 429]
    live.json("ban", A, "1h")
    live.json("allow", "192.0.2.9", "1h")
    assert live.json("unban", "192.0.2.9")["bans"] == 0
    done = live.run("unban", A)
    assert "lifted 2 bans" in done.stdout and "starts a new ban" in done.stderr
    assert pick(live.json("show", A)["counters"], "limit", "used") == [("a", 2), ("b", 2)]
    assert live.json("reset", A, "--limit", "a")["counters"] == 1
    assert pick(live.json("show", A)["counters"], "limit", "used") == [("b", 2)]
    wait_until(lambda: live.get().status == 200, "the bans' end")
    live.gateway.log.wait_for("quota_warning", 2)
    assert len(live.json("bans")["allowances"]) == 1


@in_every_store
def test_show_goes_past_the_quota_after_a_downgrade(site, store):
    live = steered(site, store, EACH)
    for name in QUOTAS:
        live.statuses(3, f"/{name}", **ACME)
    site.write("site.keys", "k-acme acme\n")
    assert pick(live.json("show", "acme")["counters"], "rate", "used", "left") == [
        ("1/300day", 3, 0)] * len(QUOTAS)


def test_what_cannot_be_granted_is_explained(site):
    live = Steered(site, KEYS + """
[limit drip]
algorithm = leaky-bucket
rate = 100/s
[limit free]
per = key
rate = 9/hour
rate.pro = unlimited
[limit pages]
per = ip path
rate = 9/hour
[limit time]
count = time
rate = 10s/hour
running = 1
""")
    live.get("/a")
    assert live.json("grant", A, 1, "--limit", "pages")["counters"][0]["left"] == 9
    assert live.json("grant", A, "5s", "--limit", "time")["counters"][0]["given"] == 5000
    live.get("/b")
    for words, code, message in [
            ([A, 1, "--limit", "drip"], 1, "no quota"), ([A, 1], 2, "--limit"),
            (["acme", 1, "--limit", "free"], 1, "no rate"),
            ([A, 0, "--limit", "free"], 2, "from 1"),
            ([A, 1, "--limit", "pages"], 1, "several"), ([A, 1, "--limit", "time"], 2, "duration"),
            (["acme", 1, "--limit", "pages"], 1, "no count"),
            ([A, 1, "--limit", "fre"], 2, "free")]:
        assert message in live.json("grant", *words, code=code)["error"]


def test_a_plan_has_its_own_cap_even_if_its_rate_is_unlimited(site):
    site.write("site.keys", "k-acme acme pro\n")
    desk = Desk(site, f"{KEYS}[limit cap]\nrate = 99/hour\nrate.pro = unlimited\nrunning = 1\n"
                      "running.pro = 2")
    for name, options in ("a", ACME), ("b", {}), ("c", ACME):
        desk.occupy(name, **options)
    assert "1-at-once" in desk.get().text and "2-at-once" in desk.get(**ACME).text


@pytest.mark.parametrize("rate, settings, warned", [
    ("9/month", {}, True), ("9/day", {"save": "3600 1"}, False), ("9/hour", {}, False),
    ("9/day", {"appendonly": "yes"}, False)])
def test_check_warns_of_long_quotas_without_persistence(site, rate, settings, warned):
    redis = site.redis(*[word for name, value in settings.items()
                         for word in [f"--{name}", *value.split()]])
    done = Steered(site, f"[limit a]\nrate = {rate}\n", redis=redis).run("check")
    assert done.returncode == 0 and ("no persistence" in done.stdout) == warned


def test_check_warns_of_a_redis_that_lacks_api_keys_or_could_lose_them(site):
    redis = site.redis("--maxmemory", "99mb", "--maxmemory-policy", "allkeys-lru")
    live = Steered(site, "[keys]\nstore = redis\n[limit a]\nper = key\nrate = 9/min\n", redis=redis)
    doubts = ["would lose API keys", "may evict API keys", "there is no API key"]
    done = live.run("check")
    assert done.returncode == 0 and all(doubt in done.stdout for doubt in doubts)
    redis.client.config_set("maxmemory", 0)
    live.json("key", "add", "acme")
    assert not any(doubt in live.run("check").stdout for doubt in doubts[1:])
