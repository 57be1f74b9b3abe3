"""The figures behind the status page."""
import pytest

from harness import manual, programs, wait_until
from harness.pages import figures, samples, watched
from harness.rules import digest


def clients(desk):
    return [(client["name"], client["admitted"], client["refused"], client["path"])
            for client in figures(desk)["clients"]]


def test_clients_are_told_apart_by_key_or_else_address(site):
    site.write("keys", "sesame Jane%20Doe")
    desk = watched(site, "[keys]\nfile = keys\n[limit a]\nrate = 3/hour")
    desk.statuses(5, "/a?token=secret", HTTP_X_API_KEY="sesame")
    for number in range(4):
        desk.get(f"/{number}", addr=f"2001:db8::{number}")
    desk.statuses(2, "/" + "x" * 500, addr="192.0.2.2", HTTP_X_API_KEY="unlisted")
    desk.get("/%ff", addr="")
    expected = [("Jane Doe", 3, 2, "/a"), ("2001:db8::/64", 3, 1, "/3"),
                ("192.0.2.2", 2, 0, "/" + "x" * 119), ("unknown", 1, 0, "/\ufffd")]
    assert clients(desk) == expected
    desk.reload("3/hour", "4/hour")
    assert clients(desk) == expected


def test_without_a_key_file_a_key_is_its_digest(site):
    desk = watched(site, "[limit a]\nper = key\nrate = 3/hour")
    desk.get(HTTP_X_API_KEY="sesame")
    assert clients(desk) == [(digest("sesame"), 1, 0, "/")]


def test_a_crowd_does_not_hide_a_heavy_client(site):
    desk = watched(site, "[limit a]\nper = all\nrate = 1/hour")
    for number in range(1200):
        desk.get(addr=f"10.0.{number // 256}.{number % 256}")
        if number >= 600 and number % 10 == 0:
            desk.get(addr="192.0.2.7")
    (name, _, refused, _), *others = clients(desk)
    assert name == "192.0.2.7" and 40 <= refused <= 60
    assert [admitted + refused for _, admitted, refused, _ in others] == [1] * 9


@pytest.mark.once
def test_the_chart_and_the_clients_forget_after_five_minutes(site):
    clock = site.write("clock", "+0")
    gateway = site.stintd(manual.block("monitoring", "Setting up", "ini") + f"""
[handler app]
fastcgi = {site.recorder().address}
[limit a]
rate = 2/hour
""", env=programs.faked_clock(clock, monotonic=True))

    def after(seconds):
        site.write("clock.new", f"+{seconds}").rename(clock)
        history = figures(gateway)["history"]
        return sum(history["admitted"]), sum(history["refused"]), clients(gateway)

    gateway.statuses(3)
    assert after(150) == (2, 1, [("192.0.2.1", 2, 1, "/")])
    gateway.get()
    assert after(360)[:2] == (0, 1)
    assert after(520) == (0, 0, [])


def test_each_refusal_is_listed_with_its_rule(site):
    desk = watched(site, """
        [stintd]
        deny = 192.0.2.9
        [block robots]
        path = /closed
        [limit a]
        path = /a
        rate = 1/hour
        [limit b]
        path = /b
        rate = 1/hour
        """)
    desk.statuses(5, "/a")
    desk.statuses(4, "/b")
    desk.statuses(2, "/closed")
    desk.get(addr="192.0.2.9")
    assert [(row["name"], row["rule"], row["refused"], row["path"])
            for row in figures(desk)["refused_clients"]] == [
        ("192.0.2.1", "a", 4, "/a"), ("192.0.2.1", "b", 3, "/b"),
        ("192.0.2.1", "robots", 2, "/closed"), ("192.0.2.9", "deny", 1, "/")]


@pytest.mark.parametrize("store", ["memory", "redis", "file"])
def test_bans_are_those_in_force_now(site, store):
    state = f"[stintd]\nstate = {site.folder('state')}/counts\n" if store == "file" else ""
    desk = watched(site, state + "[limit a]\nrate = 1/hour\nban = 2h",
                   store.replace("file", "memory"))

    def banned():
        return {(row["client"], row["rule"]) for row in figures(desk)["bans"]
                if 7000 < row["left_s"] <= 7200}

    for addr in "192.0.2.1", "192.0.2.2":
        desk.statuses(2, addr=addr)
    site.stintctl(desk.gateway.ini, "reset", "192.0.2.1")
    site.stintctl(desk.gateway.ini, "ban", "192.0.2.3", "2h")
    wait_until(lambda: banned() == {("ip=192.0.2.2", "a"), ("ip=192.0.2.3", "(manual)")})
    assert not figures(desk)["bans_unlisted"]
    for number in range(40):
        desk.statuses(2, addr=f"10.0.0.{number}")
    assert ("ip=10.0.0.39", "a") in banned() and figures(desk)["bans_unlisted"]
    desk.reload("ban = 2h", "")
    assert banned() == {("ip=192.0.2.3", "(manual)")}


def test_the_metrics_too_notice_that_redis_has_stopped_on_a_quiet_site(site):
    desk = watched(site, "[limit a]\nrate = 1/hour", "redis")
    assert samples(desk)["redis_up"] == 1
    desk.redis.stop()
    wait_until(lambda: samples(desk)["redis_up"] == 0, "the outage to show")
