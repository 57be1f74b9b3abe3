"""Manual bans and allow entries: what clients see, what they cost, and what a faulty Redis does."""
import ipaddress
import random
import signal
import time

import pytest

from harness import wait_until
from harness.control import A, B, RULES, Steered, pick
from harness.outages.faults import guarded
from harness.outages.kit import LOGIN, changes, grant

KEY = "ratelimit:overrides"


def banned(live, addr=A):
    wait_until(lambda: live.get("/free", addr=addr).status == 429, "the ban")


def test_what_a_banned_client_and_the_log_get(site):
    live = Steered(site)
    assert live.run("ban", A, "90min").stdout.startswith(f"ip={A} is banned until 20")
    answer = live.get()
    assert (answer.status, answer.headers["X-RateLimit-Limit"]) == (429, None)
    assert 5300 < int(answer.headers["Retry-After"]) <= 5400 and "banned" in answer.text
    assert live.get(HTTP_ACCEPT="application/json").json()["limit"] == "(manual)"
    assert "(manual)" in live.get(HTTP_ACCEPT="text/html").text
    live.gateway.log.wait_for(rf"event=refused client={A} key=- limit=\(manual\) rate=ban ")
    assert live.json("stats")["requests"]["refused"] == 3 and live.app.requests == []
    assert live.json("reload")["reloaded"] and live.get().status == 429


@pytest.mark.parametrize("in_redis", [False, True])
def test_a_second_ban_replaces_the_first_and_ends_by_itself(site, in_redis):
    redis = site.redis() if in_redis else None
    live = Steered(site, redis=redis)
    live.json("ban", A, "1h")
    banned(live)
    assert not redis or redis.client.ttl(KEY) == -1
    live.json("ban", A, "1s")
    wait_until(lambda: live.get("/free").status == 200, "the end of the ban")
    assert live.json("bans")["bans"] == []
    wait_until(lambda: not redis or redis.keys() == [], "the key to expire")


def test_networks_agree_with_an_independent_reckoning(site):
    redis, dice = site.redis(), random.Random(6)

    def address():
        return (ipaddress.IPv4Address(0x0A000000 + dice.getrandbits(12)) if dice.random() < 0.5
                else ipaddress.IPv6Address((0x20010DB8 << 96) + (dice.getrandbits(12) << 64)))

    networks = [ipaddress.ip_network((addr, (32 if addr.version == 4 else 64) - dice.randrange(9)),
                                     strict=False) for addr in (address() for _ in range(80))]
    redis.client.zadd(KEY, {f"ban:ip={net}": "+inf" for net in networks})
    redis.client.zadd(KEY, {"ban:ip=10.0.0.0/8": 1, "ban:ip=nonsense": "+inf", "other": "+inf"})
    live = Steered(site, redis=redis)
    expected = {str(addr): 429 if any(addr in net for net in networks) else 200
                for addr in (address() for _ in range(200))}
    assert {addr: live.get("/free", addr=addr).status for addr in expected} == expected
    assert set(expected.values()) == {200, 429}


def test_reset_leaves_a_wider_ban_and_says_so(site):
    live = Steered(site)
    assert [live.json("ban", client, "1h")["client"] for client in
            ["192.0.2.7/24", "::ffff:192.0.2.1", "2001:DB8::1", "::/0"]] == [
        "ip=192.0.2.0/24", f"ip={A}", "ip=2001:db8::/64", "ip=::/0"]
    assert live.get(addr="198.51.100.1").status == 200
    assert pick(live.json("show", A)["bans"], "client") == [("ip=192.0.2.0/24",), (f"ip={A}",)]
    assert "ip=192.0.2.0/24 stays banned" in live.run("reset", A).stderr
    assert live.get().status == 429
    assert [live.json("reset", each)["bans"] for each in ["192.0.0.0/8", "2001:db8::2"]] == [1, 1]
    assert live.get().status == 200


def test_the_list_is_read_only_for_requests_and_about_once_a_second(site):
    redis = site.redis()
    live = Steered(site, redis=redis)
    live.json("stats")
    assert redis.calls("zrange") == 0
    began = time.monotonic()
    assert live.statuses(200, "/free") == [200] * 200
    assert 1 <= redis.calls("zrange") <= 1 + (time.monotonic() - began) / 0.8


def test_a_full_list_is_obeyed_and_takes_no_more(site):
    redis = site.redis()
    redis.client.zadd(KEY, {f"ban:ip=10.0.{n // 250}.{n % 250}": "+inf" for n in range(10_000)})
    live = Steered(site, redis=redis)
    assert [live.get(addr=addr).status for addr in ["10.0.0.0", "10.0.39.249"]] == [429, 429]
    assert "belong in deny" in live.json("ban", A, "1h", code=1)["error"]
    live.json("ban", "10.0.0.0", "1h")
    assert redis.client.zcard(KEY) == 10_000


def test_an_outage_lifts_no_ban(site):
    redis = site.redis()
    live = Steered(site, RULES + "[redis]\ntimeout = 500ms\n", redis=redis)
    live.json("ban", A, "1h")
    banned(live)
    redis.send_signal(signal.SIGSTOP)
    wait_until(lambda: live.get("/free", addr=B).status == 200 and changes(live.gateway)[-1:] == [
        "down"], "the outage")
    assert live.get("/free").status == 429


def test_a_list_that_cannot_be_read_is_one_line_and_no_outage(site):
    redis = site.redis()
    redis.client.set(KEY, "text")
    live = Steered(site, redis=redis)
    wait_until(lambda: live.get("/free").status == 200 and redis.calls("zrange") >= 2, "two reads")
    assert live.statuses(3) == [200, 200, 429] and changes(live.gateway) == []
    assert len(live.gateway.log.lines("event=overrides_unread .*WRONGTYPE")) == 1
    assert "manual bans cannot be read" in live.run("check").stdout


@pytest.mark.parametrize("lacking, words", [
    ("scan", ["top"]), ("del", ["reset", B]), ("zrem", ["reset", A])])
def test_each_command_of_its_acl_is_needed_and_named(site, lacking, words):
    redis = guarded(site)
    live = Steered(site, RULES + "[redis]\n" + LOGIN, redis=redis)
    grant(redis, "For stintctl")
    redis.client.execute_command("ACL", "SETUSER", "stintd", f"-{lacking}")
    live.get(addr=B)
    live.json("ban", A, "1h")
    error = live.json(*words, code=1)["error"]
    assert f"'{lacking}'" in error and "redis.md" in error


def test_other_keys_are_left_alone_and_a_bad_one_is_named(site):
    redis = site.redis()
    live = Steered(site, redis=redis)
    live.get()
    foreign = [f"ratelimit:other:fixed-window:visitors:3600000:{{ip={A}}}", f"ratelimit:{A}"]
    redis.client.mset(dict.fromkeys(foreign, 1))
    redis.client.lpush(f"ratelimit:fixed-window:logins:3600000:{{ip={A}}}", "x")
    redis.client.set("ratelimit:fixed-window:visitors:3600000:{ip=\x1b[2J\x9b}", 1)
    done = live.run("top")
    assert done.returncode == 0 and "logins:3600000" in done.stderr and A in done.stdout
    assert r"ip=\x1b[2J\xc2\x9b" in done.stdout and "\x1b" not in live.run("--json", "top").stdout
    assert redis.client.ttl("ratelimit:fixed-window:visitors:3600000:{ip=\x1b[2J\x9b}") == -1
    assert live.json("reset", A)["counters"] == 3 and set(foreign) < set(redis.keys())
    assert redis.calls("keys") == 0
