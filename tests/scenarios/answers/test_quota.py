"""Callers read their own quotas, and spend nothing by it."""
import json
import time

import pytest

from harness import manual, wait_until
from harness.desk import in_both_stores, in_every_front
from harness.pages import QUOTA, counted, watched
from harness.rules import digest

EXAMPLE = manual.block("monitoring", "Quota", "ini")


def limits(desk, query="", **options):
    return desk.get(QUOTA + query, **options).json()["limits"]


def names(desk, query="", **options):
    return " ".join(limit["name"] for limit in limits(desk, query, **options))


@in_every_front
def test_the_example(site, store):
    site.write("customers.keys", "sesame acme pro")
    desk = watched(site, EXAMPLE, store)
    last = [desk.get("/api/a", HTTP_X_API_KEY="sesame") for _ in range(3)][-1]
    shown = json.loads(manual.block("monitoring", "Quota", "json"))
    shown["limits"][0]["reset"] = pytest.approx(int(last.headers["X-RateLimit-Reset"]), abs=1)
    for _ in range(2):
        assert desk.get(QUOTA, HTTP_X_API_KEY="sesame").json() == shown
    stranger = desk.get(QUOTA, HTTP_X_API_KEY="guess").json()
    assert (stranger["key"], stranger["limits"][0]["remaining"]) == (None, 10)


@in_both_stores
@pytest.mark.parametrize("algorithm", ["fixed-window", "sliding-log", "sliding-counter",
                                       "token-bucket"])
def test_looking_spends_nothing_and_starts_no_ban(site, store, algorithm):
    desk = watched(site, f"[limit a]\nrate = 2/300days\nalgorithm = {algorithm}\nban = 1h", store)

    def look():
        [limit] = limits(desk)
        return limit["remaining"], limit["retryAfter"] > 0, limit["banned"]

    assert look() == look() == (2, False, False)
    assert store == "memory" or desk.redis.keys() == []
    assert desk.statuses(2) == [200, 200]
    assert look() == look() == (0, True, False)
    assert desk.get().status == 429
    assert look() == (0, True, True)


def test_a_ban_empties_every_rate_of_its_limit_and_no_other(site):
    desk = watched(site, """
        [limit before]
        rate = 9/hour
        [limit strict]
        rate = 1/hour 9/day
        ban = 7days
        [limit slow]
        count = time
        rate = 60s/hour
        """)
    assert desk.statuses(2) == [200, 429]
    before, hour, day, slow = limits(desk)
    assert (before["remaining"], before["banned"]) == (8, False)
    for rate in hour, day:
        assert (rate["remaining"], rate["banned"]) == (0, True)
        assert rate["retryAfter"] == pytest.approx(7 * 86400, abs=120)
        assert rate["reset"] == pytest.approx(time.time() + 7 * 86400, abs=120)
    assert (slow["unit"], slow["limit"], slow["banned"]) == ("ms", 60000, False)


def test_the_list_has_the_limits_that_this_caller_may_meet(site):
    site.write("keys", "p paying pro")
    sections = {
        "api": "path = /api/*", "posts": "method = POST", "searches": "param = q",
        "pages": "unless = assets", "costly": "when = assets\ncost = 0\ncost.assets = 2",
        "outsiders": "unless = staff", "staff": "when = staff", "bots": "header = User-Agent=*bot*",
        "shop": "host = shop.example.org", "pro": "plan = pro", "free": "rate.pro = unlimited",
        "each-page": "per = ip path", "everyone": "per = all", "trial": "mode = watch"}
    desk = watched(site, """
[stintd]
exempt = 203.0.113.1
[keys]
file = keys
[match assets]
path = /assets/*
[match staff]
ip = 198.51.100.0/24
[limit cap]
running = 1
""" + "".join(f"[limit {name}]\n{lines}\nrate = 9/hour\n" for name, lines in sections.items()))

    assert names(desk) == "api posts searches pages costly outsiders free"
    other = {"X-API-Key": "p", "User-Agent": "a bot", "Host": "shop.example.org"}
    assert names(desk, addr="198.51.100.1", headers=other) == (
        "api posts searches pages costly staff bots shop pro")
    assert names(desk, "?path=/assets/a.css") == "posts searches costly outsiders free each-page"
    assert names(desk, addr="203.0.113.1") == ""
    desk.get("/api/a")
    for path in "/api/a", "api/a", "%2Fapi%2Fb%2F..%2Fa%3Fx=1":
        assert {limit["name"]: limit["remaining"] for limit in limits(desk, f"?path={path}")} == {
            "api": 8, "posts": 9, "searches": 9, "pages": 8, "outsiders": 8, "free": 8,
            "each-page": 8}


def test_a_key_appears_only_as_its_digest(site):
    desk = watched(site, "[limit a]\nper = key\nrate = 9/hour")
    answer = desk.get(QUOTA, HTTP_X_API_KEY="sesame")
    assert answer.json()["key"] == digest("sesame") and "sesame" not in answer.text
    assert desk.get(QUOTA, HTTP_X_API_KEY="one, another").status == 400


def test_only_a_limit_on_its_very_path_holds_the_page(site):
    desk = watched(site, manual.block("monitoring", "Limiting the page itself", "ini").replace(
        "/min", "/hour") + "[limit api]\npath = /api/*\nrate = 1/hour")
    assert desk.statuses(31, QUOTA) == [200] * 30 + [429]
    assert desk.get("/api/./%71uota").status == 429
    assert desk.get(QUOTA + "/more").status == 404
    assert desk.statuses(2, "/api/a") == [200, 429]


@pytest.mark.parametrize("policy", ["local", "allow", "deny"])
def test_no_figures_are_made_up_in_an_outage(site, policy):
    desk = watched(site, f"[redis]\non_failure = {policy}\n[limit a]\nrate = 9/hour", "redis")
    desk.redis.stop()
    for answer in desk.get(QUOTA), desk.get(QUOTA):
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")


def test_a_script_of_a_listed_origin_may_send_its_key(site):
    desk = watched(site, "[stintd]\ncors = https://app.example.org")
    answer = desk.gateway.request("OPTIONS", QUOTA, headers={
        "Origin": "https://app.example.org", "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "x-api-key"})
    assert (answer.status, answer.headers["Access-Control-Allow-Headers"]) == (204, "x-api-key")


def test_a_caller_may_leave_while_redis_is_asked(site):
    desk = watched(site, "[limit a]\nrate = 9/hour", "redis")
    desk.redis.client.client_pause(200)
    leaving = desk.gateway.begin(QUOTA)
    desk.settle()
    leaving.close()
    assert names(desk) == "a"


def test_manual_bans_and_allow_entries_show(site):
    desk = watched(site, "[limit a]\nrate = 9/hour", "redis")
    ends_ms = int(time.time() + 3600) * 1000
    desk.redis.client.zadd("ratelimit:overrides", {"ban:ip=192.0.2.2": ends_ms,
                                                   "allow:ip=192.0.2.3": ends_ms})
    wait_until(lambda: desk.get(QUOTA, addr="192.0.2.2").status == 429)
    assert (names(desk), names(desk, addr="192.0.2.3")) == ("a", "")
    assert counted(desk, "requests_total")["refused"] == 1
    assert counted(desk, "limit_requests_total") == {}
