"""Whatever one address does, the others are served."""
import contextlib
import random
import re
import threading

import pytest

from harness import fastcgi, forwarding as kit, gateways, wait_until
from harness.desk import Desk

HOSTILE, POLITE = "192.0.2.66", "192.0.2.1"


def unfinished_post(gateway, sent=b"a", length=kit.MIB, target="/", whole=False, addr=HOSTILE):
    connection = gateway.connect()
    pairs = fastcgi.encode_pairs(gateways.variables("POST", target, addr=addr,
                                                    CONTENT_LENGTH=str(length)))
    with contextlib.suppress(OSError):
        connection.send(fastcgi.begin() + fastcgi.stream(fastcgi.PARAMS, pairs)
                        + fastcgi.stream(fastcgi.STDIN, sent)[:None if whole else -8])
    return connection


def spooled(desk):
    return int(re.search(r"(?m)^stintd_spool_bytes (\d+)", desk.get("/m", addr="::1").text)[1])


def test_waiting_in_a_leaky_bucket_holds_no_slot(site):
    desk = Desk(site, "[limit site]\nper = all\nrunning = 3\n"
                      "[limit pace]\nalgorithm = leaky-bucket\nrate = 1/min\nwait = 1h")
    assert desk.get(addr=HOSTILE).status == 200
    for n in range(3):
        desk.send(n, addr=HOSTILE)
    assert [desk.get(addr=f"192.0.2.{n}").status for n in range(9)] == [200] * 9


def test_guesses_that_wait_in_a_leaky_bucket_do_not_outrun_their_count(site):
    desk = Desk(site, "[limit logins]\ncount = status 403\nrate = 2/hour\n"
                      "[limit pace]\nalgorithm = leaky-bucket\nrate = 20/s")
    guesses = [desk.gateway.begin("/?status=403") for _ in range(8)]
    assert sorted(each.read_answer().status for each in guesses) == [403] * 2 + [429] * 6


@pytest.mark.parametrize("rule", ["running = 2", "count = status 403"])
def test_unfinished_uploads_do_not_use_up_max_requests(site, rule):
    desk = Desk(site, f"[stintd]\nmax_requests = 20\n[limit a]\nrate = 5/min\n{rule}")
    uploads = [unfinished_post(desk.gateway) for _ in range(26)]
    assert uploads[-1].read_answer().status == 503
    assert [desk.get(addr=f"192.0.2.{n}").status for n in range(5)] == [200] * 5
    desk.gateway.log.wait_for(f"event=overloaded client={HOSTILE} .* most of max_requests")


def test_bodies_that_a_condition_waits_for_do_not_use_up_max_requests(site):
    desk = Desk(site, "[stintd]\nmax_requests = 4\n[limit a]\npath = /a\nbody = x*\nrate = 9/min")
    for _ in range(4):
        unfinished_post(desk.gateway, length=9, target="/a")
    desk.settle()
    assert desk.get().status == 200


def test_waiting_for_a_shield_does_not_use_up_max_requests(site):
    desk = Desk(site, "[stintd]\nmax_requests = 5\n[shield]\npath = /a\nrunning = 1")
    for _ in range(5):
        unfinished_post(desk.gateway, length=1, target="/a?hold=a", whole=True)
    desk.settle()
    assert desk.get().status == 200


def test_a_waiter_with_no_handler_gives_way(site):
    gateway = site.stintd("[stintd]\nmax_requests = 3\n"
                          "[limit a]\nalgorithm = leaky-bucket\nrate = 1/min\nwait = 1h")

    def ask(addr):
        connection = gateway.connect()
        connection.send(fastcgi.begin(fastcgi.AUTHORIZER) + fastcgi.stream(
            fastcgi.PARAMS, fastcgi.encode_pairs(gateways.variables(
                addr=addr, REDIRECT_STATUS="200"))))
        return connection

    assert ask(HOSTILE).read_answer().status == 200
    waiters = [ask(HOSTILE) for _ in range(4)]
    assert waiters[3].read_answer().status == 503
    assert ask(POLITE).read_answer().status == 200
    assert waiters[2].read_answer().status == 503


def test_a_download_is_not_cut_off_for_an_answer_that_can_stream(site):
    desk = Desk(site, "[stintd]\nmax_spool = 1M\n[limit a]\nrunning = 2\n"
                      "[handler m]\npath = /m\nbuiltin = metrics")
    download = desk.gateway.begin(f"/?size={4 * kit.MIB}", addr="192.0.2.2")
    wait_until(lambda: spooled(desk) > kit.MIB * 7 // 8)
    other = desk.gateway.begin(f"/?size={2 * kit.MIB}")
    desk.app.wait_for(2)
    desk.settle()
    assert len(other.read_answer().body) == 2 * kit.MIB
    assert len(download.read_answer().body) == 4 * kit.MIB


def test_unfinished_uploads_do_not_use_up_the_spool(site):
    desk = Desk(site, "[stintd]\nmax_spool = 4M\n[limit a]\nrunning = 2")
    for _ in range(5):
        unfinished_post(desk.gateway, bytes(kit.MIB - 1))
    desk.gateway.log.wait_for("other requests have filled max_spool")
    assert desk.post("/", bytes(3 * kit.MIB // 2)).status == 200


def test_unread_answers_do_not_use_up_max_requests_or_the_spool(site):
    desk = Desk(site, "[stintd]\nmax_requests = 4\nmax_spool = 6M\n[limit a]\nrunning = 9")
    for _ in range(4):
        desk.gateway.begin(f"/?size={3 * kit.MIB}", addr=HOSTILE)
    desk.app.wait_for(4)
    assert desk.post("/", bytes(2 * kit.MIB)).status == 200


@pytest.mark.parametrize("rule", ["[limit a]\nper = all", "[shield]",
                                  "[limit a]\nper = all\nqueue = 9\nwait = 1min"],
                         ids=["cap", "shield", "cap with a queue"])
def test_unread_answers_that_outgrow_the_spool_do_not_keep_all_slots(site, rule):
    desk = Desk(site, f"[stintd]\nmax_spool = 1K\n{rule}\nrunning = 2")
    unread = [desk.gateway.begin(f"/?size={4 * kit.MIB}", addr=HOSTILE) for _ in range(4)]
    for connection in unread[:2]:
        connection.read_record()
    desk.wait_for_room("/?size=1")
    desk.gateway.log.wait_for(f"client={HOSTILE} .* most of the slots")


@pytest.mark.parametrize("way", ["uploads", "unread answers", "slow pages"])
def test_one_address_does_not_keep_all_processes(site, way):
    gateway = kit.before_cgi(site, f"""
        [ "$QUERY_STRING" ] || {{ {kit.PRINT_HEAD}; exit; }}
        echo >>started; cat >/dev/null; [ "$QUERY_STRING" = big ] || exec sleep 60
        {kit.PRINT_HEAD}; exec cat /dev/zero""", "processes = 3")
    started = site.write("cgi-bin/started", b"")
    for _ in range(3):
        if way == "uploads":
            unfinished_post(gateway, target="/?up")
        else:
            gateway.begin("/?big" if way == "unread answers" else "/?slow", addr=HOSTILE)
    wait_until(lambda: len(started.read_text()) == 3)
    assert gateway.get(addr=HOSTILE).status == 503
    assert gateway.get().status == 200


def test_one_address_does_not_keep_all_kept_connections(site):
    page = site.write("a.php", b"<?php echo strlen(file_get_contents('php://input'));")
    gateway = kit.before(site, site.php_fpm(children=4).address,
                         f"keepalive = 2\nenv = SCRIPT_FILENAME={page}")
    for _ in range(30):
        unfinished_post(gateway)
    assert gateway.statuses(3) == [200] * 3


def test_those_who_wait_for_a_kept_connection_do_not_hide_who_has_them(site):
    desk = Desk(site, "", handler="keepalive = 2")
    for _ in range(2):
        unfinished_post(desk.gateway)
    wait_until(lambda: len(desk.app.connections) == 2)
    others = [desk.gateway.begin(addr=f"192.0.2.{n}") for n in range(5)]
    assert [each.read_answer().status for each in others] == [200] * 5


def busy_cgi(site, more=""):
    """A gateway with two processes, which POSTs of POLITE's keep, so that they cannot give way."""
    gateway = kit.before_cgi(site, "echo >>started; exec sleep 60", f"processes = 2\n{more}")
    started = site.write("cgi-bin/started", b"")
    for _ in range(2):
        unfinished_post(gateway, length=1, whole=True, addr=POLITE)
    wait_until(lambda: len(started.read_text()) == 2)
    return gateway


def test_waiting_for_a_process_does_not_use_up_max_requests(site):
    gateway = busy_cgi(site, "path = /\n[stintd]\nmax_requests = 8\n"
                             f"[handler b]\nfastcgi = {site.recorder().address}")
    waiters = [gateway.begin(addr=HOSTILE) for _ in range(7)]
    assert waiters[-1].read_answer().status == 503
    assert gateway.get("/b", addr="192.0.2.2").status == 200


def test_a_wait_for_one_handler_ends_no_request_of_another(site):
    other = site.cgi("b", f"echo >>b-started; [ -z $QUERY_STRING ] || sleep 60; {kit.PRINT_HEAD}")
    started = site.write("cgi-bin/b-started", b"")
    gateway = busy_cgi(site, f"path = /\n[handler b]\ncgi = {other}\nprocesses = 3")
    for _ in range(2):
        gateway.begin("/b?slow", addr=POLITE)
    wait_until(lambda: len(started.read_text()) == 2)
    gateway.begin(addr=HOSTILE)
    assert gateway.get("/b", addr="192.0.2.2").status == 200
    assert not gateway.log.lines("gives way")


def harass(desk, dice, held, stop):
    while not stop.is_set() and len(held) < 400:
        way = dice.choice(["trickle", "trickle", "hang up", "never read", "idle", "guess"])
        if way == "trickle":
            held.append(unfinished_post(desk.gateway, bytes(dice.choice([1, 200000]))))
        elif way == "idle":
            held.append(desk.gateway.connect())
        else:
            target = {"hang up": "/?ms=20", "guess": "/?status=403"}.get(way, "/?size=600000")
            held.append(desk.gateway.begin(target, addr=HOSTILE))
            if way == "hang up":
                held[-1].close()
        desk.settle()


@pytest.mark.parametrize("seed", range(6))
def test_a_polite_client_is_served_under_any_mix_of_limits(site, seed):
    dice = random.Random(seed)
    rules = ["rate = 60/min", f"running = 2\nqueue = {dice.choice([1, 5, 500])}\nwait = 1min",
             "count = status 403\nrate = 5/min", "count = time\nrate = 50s/min\nrunning = 9",
             "algorithm = leaky-bucket\nrate = 100/s\nqueue = 500"]
    desk = Desk(site, "[stintd]\nmax_requests = 24\nmax_spool = 2M\n" + "".join(
        f"[limit l{n}]\n{rule}\n" for n, rule in enumerate(dice.sample(rules, dice.randint(1, 4)))),
        "redis" if seed % 2 else "memory")
    held, stop = [], threading.Event()
    hostile = threading.Thread(target=harass, args=(desk, dice, held, stop))
    hostile.start()
    try:
        for n in range(12):
            wait_until(lambda: len(held) >= 12 * n or not hostile.is_alive())
            assert desk.post("/", bytes(n % 3 * 150000), addr=POLITE).status == 200, desk.text
    finally:
        stop.set()
        hostile.join()
