"""`running`, `queue`, `wait` and `max_time`: how many requests are inside the handler at once."""
import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fastcgi, forwarding as kit, wait_until
from harness.desk import Desk, in_both_stores

ONE = "[limit cap]\nrunning = 1\n"
PATIENT = "queue = 9\nwait = 1min\n"


@pytest.mark.parametrize("per, sharing, apart", [
    ("ip", "192.0.2.1", "192.0.2.2"), ("ip/24/48", "192.0.2.2", "192.0.3.1"),
    ("all", "2001:db8::1", None)])
def test_a_cap_per_client_subnet_or_site(site, per, sharing, apart):
    desk = Desk(site, f"[limit cap]\nrunning = 2\nper = {per}")
    first = desk.occupy("a")
    desk.occupy("b", addr=sharing)
    assert desk.get(addr=sharing).status == 429
    assert not apart or desk.get(addr=apart).status == 200
    desk.finish("a")
    assert first.read_answer().status == 200
    assert desk.get(addr=sharing).status == 200


@in_both_stores
def test_a_request_turned_away_spends_no_rate_and_starts_no_ban(site, store):
    desk = Desk(site, ONE + "rate = 3/hour\nban = 1h", store)
    first = desk.occupy("a")
    for refused in [desk.get() for _ in range(5)]:
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert not [name for name in refused.headers if "ratelimit" in name.lower()]
    desk.gateway.log.wait_for("event=refused client=192.0.2.1 key=- limit=cap rate=1-at-once "
                              "retry_after=1 mode=enforce store=slots ")
    desk.finish("a")
    first.read_answer()
    assert desk.statuses(3) == [200, 200, 429]


def test_waiters_are_served_in_order_and_one_too_many_is_refused(site):
    desk = Desk(site, ONE + "per = all\nqueue = 3\nwait = 1min")
    sent = {name: desk.send(name, addr=f"192.0.2.{9 - n}") for n, name in enumerate("abcd")}
    assert desk.get().status == 429
    desk.finish("a")
    desk.wait_for("b")
    sent["e"] = desk.send("e")
    desk.finish_all()
    assert [each.read_answer().status for each in sent.values()] == [200] * 5
    assert (desk.started, desk.most_inside) == (list("abcde"), 1)


def test_a_waiter_is_refused_when_the_shortest_wait_is_over(site):
    desk = Desk(site, ONE + PATIENT + "[limit hasty]\nrunning = 1\nqueue = 1\nwait = 100ms")
    desk.occupy("a")
    for _ in range(2):
        began = time.monotonic()
        assert "'hasty'" in desk.get().text
        assert time.monotonic() - began >= 0.099


def test_a_waiter_holds_none_of_its_slots_and_holds_nobody_up(site):
    desk = Desk(site, f"{ONE}{PATIENT}[limit site]\nper = all\nrunning = 2\n{PATIENT}")
    desk.occupy("greedy1")
    waiters = [desk.send(f"greedy{n}") for n in (2, 3)]
    desk.occupy("modest1", addr="192.0.2.2")
    waiters.append(desk.send("modest2", addr="192.0.2.3"))
    desk.finish("modest1")
    desk.wait_for("modest2")
    assert desk.started == ["greedy1", "modest1", "modest2"]
    desk.finish_all()
    assert [each.read_answer().status for each in waiters] == [200] * 3


def test_a_request_that_one_cap_refuses_takes_nothing_from_another(site):
    desk = Desk(site, ONE + "[limit site]\nper = all\nrunning = 2")
    desk.occupy("a")
    assert desk.statuses(3) == [429] * 3
    assert desk.get(addr="192.0.2.2").status == 200


@in_both_stores
def test_a_client_that_is_over_its_rate_takes_no_place_in_the_queue(site, store):
    desk = Desk(site, f"{ONE}per = all\n{PATIENT}[limit rate]\nrate = 1/hour", store)
    assert desk.statuses(2) == [200, 429]
    desk.occupy("a", addr="192.0.2.2")
    # Once a second, one of them does go on, to ask Redis whether the refusal still stands.
    knocks = [desk.gateway.begin() for _ in range(2)]
    assert "'rate'" in knocks[-1].read_answer().text


def test_a_waiter_that_hangs_up_leaves_the_queue(site):
    desk = Desk(site, ONE + "queue = 1\nwait = 1min")
    desk.occupy("a")
    desk.send("gone").close()
    desk.settle()
    last = desk.send("c")
    desk.finish_all()
    assert last.read_answer().status == 200
    assert desk.started == ["a", "c"]


def test_hanging_up_on_a_cgi_ends_it_and_frees_its_slot(site):
    script = f'[ -z "$QUERY_STRING" ] || {{ echo; exit; }}; {kit.SLEEPER}'
    gateway = kit.before_cgi(site, script, ONE + PATIENT)
    first = gateway.begin()
    pids = kit.sleeper_pids(site)
    second = gateway.begin("/?quick")
    first.close()
    assert second.read_answer().status == 200
    kit.wait_until_gone(pids)


def test_php_never_runs_more_than_the_cap_for_a_client_that_hangs_up(site):
    script = site.write("slow.php", """<?php
        file_put_contents('starts', '.', FILE_APPEND);
        while (!file_exists('go')) usleep(5000);""")
    gateway = kit.before(site, site.php_fpm(children=4).address, "[limit cap]\nrunning = 2")
    starts = site.write("starts", b"")
    for n in range(20):
        with gateway.begin(SCRIPT_FILENAME=str(script)) as connection:
            if n < 2:
                wait_until(lambda: len(starts.read_text()) > n)
            else:
                assert connection.read_answer().status == 429
    assert starts.read_text() == ".."
    site.write("go", b"")
    wait_until(lambda: gateway.get(SCRIPT_FILENAME=str(script)).status == 200)


def test_a_slow_upload_holds_no_slot(site):
    desk, body = Desk(site, ONE), kit.noise(kit.MIB)
    slow = desk.begin_post(len(body))
    slow.send(fastcgi.stream(fastcgi.STDIN, body[:-1])[:-8])
    assert desk.statuses(2) == [200, 200]
    slow.send(fastcgi.stream(fastcgi.STDIN, body[-1:]))
    assert slow.read_answer().status == 200
    assert desk.app.requests[-1].body == body


def test_a_slow_reader_holds_no_slot(site):
    desk = Desk(site, ONE + PATIENT)
    slow = desk.gateway.begin(f"/?size={8 * kit.MIB}")
    desk.app.wait_for()
    assert desk.get().status == 200
    assert slow.read_answer().body == bytes(8 * kit.MIB)


def test_an_answer_that_outgrows_the_spool_keeps_its_slot_and_arrives_whole(site):
    desk = Desk(site, "[stintd]\nmax_spool = 256k\n" + ONE)
    slow = desk.gateway.begin(f"/?size={8 * kit.MIB}")
    desk.app.wait_for()
    assert desk.get().status == 429
    assert slow.read_answer().body == bytes(8 * kit.MIB)
    assert desk.get().status == 200


@pytest.mark.parametrize("front", kit.FRONTS)
def test_max_time_ends_a_cgi_that_never_falls_silent(site, front):
    script = "echo $$ > pids; while :; do echo busy >&2; sleep 0.02; done"
    gateway = kit.before_cgi(site, script, "max_time = 300ms", front)
    assert gateway.get().status == 504
    if (site.path / "cgi-bin/pids").exists():
        kit.wait_until_gone(kit.sleeper_pids(site))


def test_max_time_cuts_off_an_answer_that_has_begun(site):
    gateway = kit.before_cgi(site, f"{kit.PRINT_HEAD}; while :; do echo more; sleep 0.02; done",
                             "max_time = 300ms\n" + ONE)
    answer = wait_until(lambda: (got := gateway.get()).status == 200 and got)
    assert answer.protocol_status is None and set(answer.text.split()) <= {"more"}
    gateway.log.wait_for("event=handler_timeout .* max_time of 300ms")


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_fastcgi_handler_keeps_its_slot_past_max_time_while_it_works(site, hang_up):
    desk = Desk(site, ONE, handler="max_time = 200ms")
    first = desk.occupy("a")
    if hang_up:
        first.close()
        time.sleep(0.25)
    else:
        answer = first.read_answer()
        assert (answer.status, answer.protocol_status) == (504, fastcgi.REQUEST_COMPLETE)
    assert desk.statuses(2) == [429, 429]
    desk.finish("a")
    desk.wait_for_room()


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_fastcgi_handler_that_never_ends_loses_its_slot_after_a_second_timeout(site, hang_up):
    desk = Desk(site, ONE + PATIENT, handler="timeout = 200ms")
    began = time.monotonic()
    first = desk.occupy("stuck")
    if hang_up:
        first.close()
    desk.occupy("next")
    assert time.monotonic() - began >= 0.39


def test_a_reload_changes_the_cap_and_keeps_the_count(site):
    desk = Desk(site, ONE)
    first = desk.occupy("a")
    desk.reload("running = 1", "running = 2")
    second = desk.occupy("b")
    assert desk.get().status == 429
    desk.reload("running = 2", "running = 1")
    desk.finish("a")
    first.read_answer()
    assert desk.get().status == 429
    desk.finish("b")
    second.read_answer()
    assert desk.get().status == 200


def test_a_watching_cap_logs_and_lets_through(site):
    desk = Desk(site, ONE + "queue = 1\nmode = watch")
    for name in "ab":
        desk.occupy(name)
    assert not desk.gateway.log.lines("event=refused")
    assert desk.get().status == 200
    desk.gateway.log.wait_for("limit=cap rate=1-at-once retry_after=1 mode=watch")


def test_exempt_addresses_and_unlimited_plans_take_no_slot(site):
    site.write("keys", "k staff staff")
    desk = Desk(site, "[stintd]\nexempt = 192.0.2.9\n[keys]\nfile = keys\n"
                      f"{ONE}per = all\nrate = 9/hour\nrate.staff = unlimited")
    desk.occupy("a")
    assert [desk.get(**options).status
            for options in [{}, {"addr": "192.0.2.9"}, {"HTTP_X_API_KEY": "k"}]] == [429, 200, 200]


def misbehave(desk, seed):
    """One client's visit, which ends in one of the ways that a request can."""
    chance = random.Random(seed)
    addr = f"192.0.2.{chance.randrange(3)}"
    target = chance.choice(["/?ms=2", "/?ms=2&status=403", "/?ms=80", "/?status=junk", "/absent",
                            f"/?size={kit.MIB}", "/cgi", "/cgi?sleep", "/cgi?die"])
    way = chance.choice(["read", "read", "hang up", "abort", "short body", "stalled body"])
    with desk.begin_post(9) if "body" in way else desk.gateway.begin(target, addr=addr) as peer:
        time.sleep(chance.choice([0, 0, 0.002, 0.02]))
        with contextlib.suppress(OSError):
            if way == "abort":
                peer.send(fastcgi.record(fastcgi.ABORT_REQUEST))
            if way == "short body":
                peer.send(fastcgi.stream(fastcgi.STDIN, b"a"))
        return None if way == "hang up" else peer.read_answer().status


@in_both_stores
def test_no_slot_is_lost_or_gained_in_a_storm_of_faults(site, store):
    program = site.cgi("a.cgi", "case $QUERY_STRING in sleep) sleep 9;; die) kill $$;; esac; echo")
    desk = Desk(site, f"""
        [handler absent]
        path = /absent
        fastcgi = /nowhere/app.sock
        [handler cgi]
        path = /cgi
        cgi = {program}
        max_time = 50ms
        [limit each]
        running = 2
        queue = 2
        wait = 40ms
        count = time
        rate = 1h/hour
        [limit site]
        per = all
        running = 4
        queue = 9
        wait = 40ms
        [limit guard]
        count = status 403
        rate = 1000/hour
        [limit paced]
        ip = 192.0.2.2
        algorithm = leaky-bucket
        rate = 100/s
        """, store, handler="timeout = 50ms")
    with ThreadPoolExecutor(10) as pool:
        visits = [pool.submit(misbehave, desk, seed) for seed in range(400)]
        for n in range(6):
            visits[n * 60].result()
            desk.reload(f"running = {4 + n % 2}", f"running = {5 - n % 2}")
        assert {200, 400, 408, 429, 502, 504} <= {visit.result() for visit in visits}

    desk.reload("timeout = 50ms", "timeout = 1min")
    desk.reload("wait = 40ms", "wait = 20s")
    for n in range(3):
        held = [desk.occupy(f"{n}-{k}", addr=f"192.0.2.{(n + k // 2) % 3}") for k in range(4)]
        desk.reload("wait = 20s", "wait = 1ms")
        assert "'site'" in desk.get(addr="192.0.2.9").text
        desk.reload("wait = 1ms", "wait = 20s")
        for k, connection in enumerate(held):
            desk.finish(f"{n}-{k}")
            assert connection.read_answer().status == 200
    assert not [name for name in kit.open_files(desk.gateway) if "deleted" in name]
