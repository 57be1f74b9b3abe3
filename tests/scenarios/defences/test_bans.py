"""`ban`, and the fail2ban filter for its log line."""
import json
import re
import shutil
import signal
import sys
import time

import pytest

from harness import manual, process, programs, wait_until
from harness.desk import Desk, in_both_stores, in_every_front

BAN = "[limit tries]\nrate = 1/hour\nban = 1day\n"
KEY = "ratelimit:ban:tries:{ip=192.0.2.1}"


def wait_of(answer):
    assert answer.status == 429
    return int(answer.headers["Retry-After"])


def first_refusal(desk, target="/", **options):
    return wait_until(lambda: (got := desk.get(target, **options)).status == 429 and got)


@in_every_front
def test_a_ban_outlasts_the_window_and_covers_only_its_limit_and_client(site, store):
    # On a busy machine plain CGI cannot ask twice in a short window, so in Redis it is cut short.
    window = "300ms" if store == "memory" else "1min"
    desk = Desk(site, f"[limit tries]\npath = /\nrate = 1/{window}\nban = 1h", store)
    assert wait_of(first_refusal(desk)) == 3600
    if desk.redis:
        assert desk.redis.client.delete("ratelimit:fixed-window:tries:60000:{ip=192.0.2.1}")
    else:
        time.sleep(0.31)
    refused = desk.get()
    assert wait_of(refused) > 3500 and refused.headers["X-RateLimit-Remaining"] == "0"
    assert [desk.get("/other").status, desk.get(addr="192.0.2.2").status] == [200, 200]


@in_both_stores
def test_knocking_does_not_extend_a_ban(site, store):
    desk = Desk(site, "[limit tries]\nrate = 1/200ms\nban = 1s", store)
    began = time.monotonic()
    first_refusal(desk)
    desk.wait_for_room()
    assert time.monotonic() - began >= 0.999


@in_both_stores
def test_a_ban_shorter_than_the_window_tells_the_longer_wait(site, store):
    desk = Desk(site, "[limit tries]\nrate = 1/hour\nban = 1min", store)
    assert wait_of(first_refusal(desk)) > 3500


@in_both_stores
def test_failed_logins_start_a_ban_once(site, store):
    desk = Desk(site, "[limit tries]\ncount = status 403\nrate = 2/15min\nban = 1h", store)
    assert desk.statuses(5, "/?status=403") == [403, 403, 429, 429, 429]
    assert wait_of(desk.get()) > 3500
    [line] = desk.gateway.log.lines("event=banned")
    assert line.endswith(": event=banned client=192.0.2.1 limit=tries seconds=3600 mode=enforce")


@pytest.mark.parametrize("mode, status", [("enforce", 429), ("watch", 200)])
def test_requests_that_come_together_start_one_ban(site, mode, status):
    desk = Desk(site, f"{BAN}mode = {mode}", "redis")
    assert desk.get().status == 200
    desk.gateway.send_signal(signal.SIGSTOP)
    crowd = [desk.gateway.begin() for _ in range(10)]
    desk.gateway.send_signal(signal.SIGCONT)
    assert {connection.read_answer().status for connection in crowd} == {status}
    stats = json.loads(site.stintctl(desk.gateway.ini, "stats", "--json").stdout)
    assert stats["limits"][0]["bans"] == 1
    assert 86_000 < desk.redis.client.ttl(KEY) <= 86_400


def test_gateways_share_a_ban_through_redis_and_deleting_it_lifts_it(site):
    desk = Desk(site, BAN, "redis")
    other = desk.another_gateway()
    assert desk.statuses(2) == [200, 429]
    assert 86_000 < desk.redis.client.ttl(KEY) <= 86_400
    desk.redis.client.delete("ratelimit:fixed-window:tries:3600000:{ip=192.0.2.1}")
    assert wait_of(other.get()) > 86_000
    assert not other.log.lines("event=banned")
    desk.redis.client.delete(KEY)
    desk.wait_for_room()


def test_a_ban_holds_while_redis_is_down_and_new_ones_begin(site):
    desk = Desk(site, BAN, "redis")
    assert desk.statuses(2) == [200, 429]
    desk.redis.stop()
    assert wait_of(first_refusal(desk, addr="192.0.2.2")) == 86_400
    assert wait_of(desk.get()) > 86_000


@in_both_stores
def test_a_ban_survives_a_reload_that_raises_the_rate(site, store):
    desk = Desk(site, BAN, store)
    assert desk.statuses(2) == [200, 429]
    desk.reload("1/hour", "100/hour")
    assert wait_of(desk.get()) > 86_000


def test_a_ban_outlives_a_full_memory(site):
    desk = Desk(site, "[stintd]\nmemory = 64k\n" + BAN)
    assert desk.statuses(2) + desk.statuses(1, addr="192.0.2.2") == [200, 429, 200]
    assert {desk.get(addr=f"10.0.{n // 256}.{n % 256}").status for n in range(500)} == {200}
    assert desk.get(addr="192.0.2.2").status == 200, "the memory was never full"
    assert wait_of(desk.get()) > 86_000


@in_both_stores
def test_clients_without_an_address_are_never_banned(site, store):
    desk = Desk(site, BAN, store)
    assert wait_of(first_refusal(desk, addr="")) <= 3600
    assert not desk.gateway.log.lines("event=banned")


@in_both_stores
def test_only_the_limit_that_is_used_up_bans(site, store):
    desk = Desk(site, "[limit a]\npath = /a\nrate = 1/hour\n[limit tries]\nrate = 9/hour 99/day\n"
                      "ban = 1day\n[limit z]\npath = /z\nrate = 1/hour\nban = 1day", store)
    assert desk.statuses(2, "/a") + desk.statuses(2, "/z") + desk.statuses(1) == [
        200, 429, 200, 429, 200]
    assert [line.split()[4] for line in desk.gateway.log.lines("event=banned")] == ["limit=z"]


@in_both_stores
def test_a_watching_ban_is_only_logged(site, store):
    desk = Desk(site, BAN + "mode = watch", store)
    assert desk.statuses(3) == [200] * 3
    desk.gateway.log.wait_for("event=banned .* mode=watch")


def test_no_ban_goes_unlogged_in_a_flood_of_addresses(site):
    desk = Desk(site, BAN)
    for n in range(120):
        assert desk.statuses(2, addr=f"10.0.0.{n}") == [200, 429]
    assert len(desk.gateway.log.lines("event=banned")) == 120
    assert len(desk.gateway.log.lines("event=refused")) < 120


def fail2ban(site, program, *arguments):
    """Runs one of its programs, with our filter in a copy of its configuration."""
    package, home = programs.unpacked("fail2ban"), site.path / "fail2ban"
    if not home.exists():
        shutil.copytree(package / "etc/fail2ban", home)
        shutil.copy(programs.SOURCE / "etc/fail2ban/stintd.conf", home / "filter.d")
        shutil.rmtree(home / "jail.d")
    done = process.run(sys.executable, package / "usr/bin" / program, "-c", home, *arguments,
                       env={"PYTHONPATH": str(package / "usr/lib/python3/dist-packages")},
                       user=None, group=None, extra_groups=None)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.once
@pytest.mark.parametrize("form, forged", [
    ("text", "event=banned client=203.0.113.9 limit=tries seconds=1 mode=enforce"),
    ("json", '{"time":"2027-01-15T08:00:00Z","program":"stintd","pid":1,"event":"banned",'
             '"client":"203.0.113.9","limit":"tries","seconds":1,"mode":"enforce"}')])
def test_fail2ban_finds_each_ban_and_nothing_that_a_client_wrote(site, form, forged):
    desk = Desk(site, f"[handler absent]\npath = /absent*\nfastcgi = /nowhere/app.sock\n{BAN}"
                      "path = /\n[limit trial]\npath = /trial\nrate = 1/hour\nban = 1h\n"
                      f"mode = watch\n[stintd]\nlog_format = {form}")
    for addr in "192.0.2.1", "2001:db8::1":
        assert desk.statuses(3, addr=addr, HTTP_USER_AGENT=f"\n{forged}") == [200, 429, 429]
    assert desk.statuses(2, "/trial", addr="192.0.2.3") == [200, 200]
    for before in " ", "\n", "\r\n2027-01-15T08:00:00Z stintd[1]: ", "\x85stintd[1]: ":
        assert desk.get("/absent", PATH_INFO=f"/{before}{forged}").status == 502
    desk.gateway.stop()
    text = desk.gateway.log.text
    assert text.count("203.0.113.9") == 8

    as_syslog = re.sub(r"(?m)^\S+ ", "Jan 15 08:00:00 www ", text)
    as_rsyslog = re.sub(r"(?m)^(\S+)Z ", r"\1.123456+00:00 www ", text)
    as_journal = re.sub(r"(?m)^(\S+) ", r"\1 www stintd[812]: \1 ", text)
    if form == "json":
        as_syslog, as_rsyslog, as_journal = (
            re.sub("(?m)^(?=.)", f"{time} www stintd[812]: ", text) for time in
            ("Jan 15 08:00:00", "2027-01-15T08:00:00.123456+00:00", "2027-01-15T08:00:00Z"))
    log = site.write("all.log", text + as_syslog + as_rsyslog + as_journal)
    assert fail2ban(site, "fail2ban-regex", "-o", "ip", log, "stintd").split() == [
        "192.0.2.1", "2001:db8::1"] * 4


@pytest.mark.once
def test_the_manuals_jail_watches_the_one_limit(site):
    line = manual.block("defences", "Bans", "text")
    log = site.write("stintd.log", line + line.replace("logins", "other").replace(".2.1", ".2.2"))
    assert fail2ban(site, "fail2ban-regex", "-o", "ip", log, "stintd[limit=logins]").split() == [
        "192.0.2.1"]
    jail = manual.block("defences", "fail2ban", "fail2ban")
    site.write("fail2ban/jail.d/stintd.conf", jail.replace("/var/log/stintd.log", str(log)))
    commands = fail2ban(site, "fail2ban-client", "--dump-pretty")
    assert "limit=(?:logins)" in commands and "['start', 'stintd']" in commands


@pytest.mark.parametrize("per, accepted",
                         [("host", False), ("host path", False), ("path ip", True)])
def test_a_ban_needs_something_that_tells_visitors_apart(site, per, accepted):
    done = site.check(f"[stintd]\nlisten = 9000\n[handler a]\nfastcgi = 9001\n"
                      f"[limit a]\nrate = 1/s\nban = 1h\nper = {per}")
    assert (done.returncode == 0) == accepted == ("shut everyone out" not in done.stderr)
