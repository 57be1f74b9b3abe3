"""A new configuration, by SIGHUP for the daemon and by a changed file for stint.fcgi."""
import os
import signal
from pathlib import Path

import pytest

from harness import process, programs, wait_until
from harness.outages.faults import named
from harness.outages.kit import (COUNTED, KINDS, LIMIT, Traffic, changes, counts_in, edit, fresh,
                                 start)

pytestmark = pytest.mark.long

OUTCOME = "event=reload(ed|_failed) "


def reload(gateway):
    """Returns the daemon's line on the outcome. stint.fcgi looks at its file with each request."""
    if gateway.command[0].endswith("stint.fcgi"):
        return None
    count = len(gateway.log.lines(OUTCOME))
    gateway.send_signal(signal.SIGHUP)
    return gateway.log.wait_for(OUTCOME, count + 1)


@pytest.fixture(params=["memory", *KINDS])
def gateway(request, site):
    if request.param == "memory":
        return start(site, "stintd", LIMIT)
    return start(site, request.param, LIMIT, redis=site.redis())


def test_counts_survive_and_an_edited_quota_applies_at_once(gateway):
    assert gateway.statuses(3) == COUNTED
    edit(gateway, "2/hour", "4/hour")
    reload(gateway)
    assert gateway.statuses(3) == COUNTED
    assert gateway.statuses(2, addr="192.0.2.2") == [200, 200]
    edit(gateway, "4/hour", "1/hour")
    reload(gateway)
    assert gateway.get(addr="192.0.2.2").status == 429
    assert len(gateway.log.lines("event=reloaded ")) == 2


def test_a_bad_file_leaves_the_running_rules_alone(gateway):
    gateway.get(addr=fresh())
    edit(gateway, "rate = 2/hour", "rate = 1/hour\nbrust = 5")
    reload(gateway)
    assert gateway.statuses(3) == COUNTED
    assert len(gateway.log.lines("event=reload_failed")) == 1
    assert gateway.log.lines(r"event=config_error .*stintd.ini:\d+: \[limit a\] .*brust")
    edit(gateway, "brust = 5", "")
    reload(gateway)
    assert gateway.statuses(2, addr=fresh()) == [200, 429]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("")],
                         ids=["missing", "empty"])
def test_so_does_a_file_that_is_gone(gateway, spoil):
    gateway.get(addr=fresh())
    spoil(gateway.ini)
    reload(gateway)
    assert gateway.statuses(3) == COUNTED and gateway.log.lines("event=reload_failed")


@pytest.mark.parametrize("kind", KINDS)
def test_included_and_listed_files_are_read_again(site, kind):
    site.write("conf.d/a.ini", LIMIT)
    site.write("denied", "203.0.113.1")
    gateway = start(site, kind, "[stintd]\ninclude = conf.d/*.ini\ndeny = @denied",
                    redis=site.redis())
    assert gateway.get().headers["X-RateLimit-Limit"] == "2"
    site.write("conf.d/b.ini", "[limit b]\nrate = 1/hour")
    reload(gateway)
    assert gateway.statuses(2, addr=fresh()) == [200, 429]
    site.write("denied", "192.0.2.0/24")
    reload(gateway)
    assert gateway.get().status == 403


def test_a_request_in_progress_finishes_under_its_own_rules(site):
    old, new = site.recorder(), site.recorder(b"Status: 201\r\n\r\n")
    gateway = start(site, "stintd", LIMIT, old, redis=site.redis())
    old.hold()
    running = gateway.begin()
    old.wait_for()
    edit(gateway, old.address, new.address)
    edit(gateway, "2/hour", "7/hour")
    reload(gateway)
    later = gateway.get()
    old.release()
    assert [(answer.status, answer.headers["X-RateLimit-Limit"])
            for answer in (running.read_answer(), later)] == [(200, "2"), (201, "7")]


def test_running_requests_still_count_against_their_cap(site):
    app = site.recorder()
    gateway = start(site, "stintd", "[limit a]\nrunning = 1", app)
    app.hold()
    running = gateway.begin()
    app.wait_for()
    reload(gateway)
    assert gateway.get().status == 429
    app.release()
    assert running.read_answer().status == 200


def test_a_call_to_the_old_redis_is_answered_by_it(site):
    old, new = site.redis(), site.redis()
    gateway = start(site, "stintd", LIMIT + "path = /\n[redis]\ntimeout = 1min", redis=old)
    gateway.statuses(2)
    old.send_signal(signal.SIGSTOP)
    waiting = gateway.begin()
    gateway.statuses(3, "/unlimited")
    edit(gateway, old.address, new.address)
    reload(gateway)
    assert counts_in(gateway, new)
    old.send_signal(signal.SIGCONT)
    assert waiting.read_answer().status == 429
    wait_until(lambda: len(old.client.client_list()) == 1, "the old connection to close")


def test_redis_can_be_added_and_taken_away(site):
    redis, gateway = site.redis(), start(site, "stintd", LIMIT)
    section = f"[redis]\nserver = {redis.address}\ntimeout = 2s\n"
    edit(gateway, LIMIT, section + LIMIT)
    reload(gateway)
    assert counts_in(gateway, redis)
    edit(gateway, section, "")
    reload(gateway)
    assert gateway.statuses(3) == COUNTED and len(redis.keys()) == 1
    wait_until(lambda: len(redis.client.client_list()) == 1, "the connection to close")


def test_a_reload_follows_a_name_away_from_a_server_that_is_well(site):
    old, names, setting = named(site)
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {setting.address}\ntimeout = 2s",
                    env=setting.env)
    names.point("127.0.0.2")
    assert counts_in(gateway, old)
    reload(gateway)
    assert counts_in(gateway, setting.redis)


@pytest.mark.parametrize("kind", KINDS)
def test_a_reload_that_ends_an_outage_logs_its_end(site, kind):
    redis = site.redis(password="right")
    gateway = start(site, kind, LIMIT + "[redis]\npassword = wrong", redis=redis)
    gateway.get()
    gateway.log.wait_for("event=redis_down")
    edit(gateway, "= wrong", "= right")
    reload(gateway)
    gateway.get()
    wait_until(lambda: changes(gateway) == ["down", "up"], "the end of the outage")
    assert counts_in(gateway, redis)


def test_a_reload_during_an_outage_frees_nobody_and_names_the_new_cause(site):
    redis = site.redis()
    gateway = start(site, "stintd", LIMIT, redis=redis)
    assert gateway.statuses(3) == COUNTED
    redis.stop()
    assert gateway.statuses(3, addr="192.0.2.2") == COUNTED
    edit(gateway, redis.address, other := site.port())
    reload(gateway)
    assert [gateway.get(addr=addr).status for addr in ["192.0.2.1", "192.0.2.2"]] == [429, 429]
    gateway.log.wait_for(f"event=redis_down server={other}")


@pytest.mark.parametrize("name, value", [("listen_mode", "0600"), ("memory", "1M"),
                                         ("pid_file", "stintd.pid"), ("listen", "other.sock")])
def test_a_setting_that_needs_a_restart_says_so_and_the_rest_applies(site, name, value):
    gateway = start(site, "stintd", LIMIT)
    listen = f"listen = {gateway.address}\n"
    edit(gateway, listen, f"{name} = {value}\n" + (listen if name != "listen" else ""))
    edit(gateway, "2/hour", "1/hour")
    assert "event=reloaded" in reload(gateway)
    assert [line.split()[3] for line in gateway.log.lines("restart_needed")] == [f"setting={name}"]
    assert gateway.statuses(2) == [200, 429]


def test_a_relative_path_and_the_environment_are_still_there_after_detaching(site):
    address = site.address("stintd")
    path = site.ini(f"{LIMIT}[stintd]\nlog = stintd.log\nsecret = ${{SECRET}}\n"
                    f"[handler app]\nfastcgi = {site.recorder().address}", listen=address)
    process.run(programs.built("stintd"), "-d", "-c", path.name, cwd=site.path,
                env={"SECRET": "s" * 32}, check=True)
    pid = int(Path(f"{address}.pid").read_text())
    site.callback(wait_until, lambda: not process.alive(pid))
    site.callback(os.kill, pid, signal.SIGTERM)
    os.kill(pid, signal.SIGHUP)
    assert "event=reloaded" in process.Log(site.path / "stintd.log").wait_for(OUTCOME)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spoilt", [False, True])
def test_the_log_is_opened_again(site, kind, spoilt):
    gateway = start(site, kind, LIMIT + "[stintd]\nlog = events.log", redis=site.redis())
    events, rotated = process.Log(site.path / "events.log"), site.path / "events.log.1"
    gateway.statuses(3)
    events.path.rename(rotated)
    if spoilt:
        edit(gateway, "rate", "rat")
    if kind == "stintd":
        gateway.send_signal(signal.SIGHUP)
        events.wait_for(OUTCOME)
    gateway.statuses(3, addr="192.0.2.2")
    assert events.lines("refused client=192.0.2.2") and "192.0.2.2" not in rotated.read_text()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weigh", [False, pytest.param(True, marks=pytest.mark.once)])
def test_a_hundred_reloads_under_load_lose_no_request_and_no_memory(site, kind, weigh):
    """The sanitizer finds leaks. Weighing finds memory that is kept though reachable."""
    redis, app = site.redis(), site.recorder()
    site.write("keys", "".join(f"key-{number} name-{number}\n" for number in range(2000)))
    gateway = start(site, kind, "[keys]\nfile = keys\n[limit a]\nper = all\nrate = 1000000/hour\n"
                                "[redis]\ntimeout = 20000ms", app, redis=redis)
    first = gateway.get().status
    descriptors, peak_kb = gateway.descriptors(), gateway.peak_resident_kb()
    with Traffic([gateway], pause=0) as one, Traffic([gateway], pause=0) as two:
        for number in range(100):
            if number % 2:
                edit(gateway, f"{20000 + number // 2}ms", f"{20001 + number // 2}ms")
            edit(gateway, f"{1000000 + number}/", f"{1000001 + number}/")
            reload(gateway)
            gateway.log.wait_for("event=reloaded", number + 1)
    total = one.total + two.total
    total[first] += 1
    assert set(total) == {200} and total[200] == len(app.requests) > 100
    assert redis.client.get("ratelimit:fixed-window:a:3600000:{all}") == str(total[200])
    wait_until(lambda: gateway.descriptors() <= descriptors, "old connections to close")
    # Each configuration takes over 300 kB.
    assert not weigh or gateway.peak_resident_kb() - peak_kb < 10_000
