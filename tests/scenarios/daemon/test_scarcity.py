"""Descriptors, disks or processes run out, or the clock steps: a clear line in the log, no busy
loop, and the daemon carries on when the trouble has passed."""
import contextlib
import glob
import os
import re
import resource
import signal

import pytest

from harness import process, programs, sockets, wait_until
from harness.forwarding import ECHO, MIB, before, before_cgi, kept_get, noise, open_files
from harness.scarcity.bounds import stated
from harness.scarcity.limits import assert_at_rest, limited

CROWD = 5000


def test_new_connections_wait_while_there_is_no_descriptor(site):
    gateway = before(site, site.recorder().address)
    assert gateway.get().status == 200
    with limited(gateway, "nofile", 3):
        waiting = [gateway.begin() for _ in range(5)]
        gateway.log.wait_for("event=overloaded .*must wait: Too many open files")
        assert_at_rest(gateway)
    assert [connection.read_answer().status for connection in waiting] == [200] * 5


def test_each_use_of_a_descriptor_fails_in_turn(site):
    redis = site.redis()
    gateway = site.stintd(f"""
        [handler cgi]
        path = /cgi
        cgi = {site.cgi("echo", ECHO)}
        [handler app]
        fastcgi = {site.recorder().address}
        [limit everyone]
        rate = 1000/hour
        """, redis)
    body, connection = noise(100000), gateway.connect()
    assert connection.exchange(kept_get()).status == 200
    usual = gateway.descriptors()
    with limited(gateway, "nofile", 3):
        redis.client.client_kill_filter(skipme=True)
        assert connection.exchange(kept_get()).status == 503
        gateway.log.wait_for("event=redis_down .*Too many open files")
        gateway.log.wait_for("event=overloaded .*handler=app .*Too many open files")
        assert_at_rest(gateway)
    gateway.log.wait_for("event=redis_up")

    statuses = []
    for spare in range(2, 13):
        with limited(gateway, "nofile", usual + spare):
            answer = gateway.post("/cgi", body, CONTENT_LENGTH=None)
        assert answer.status == 503 or answer.body == body
        statuses.append(answer.status)
    assert (statuses[0], statuses[-1]) == (503, 200)
    assert gateway.log.lines("handler=cgi .*cannot start a process: Too many open files")
    wait_until(lambda: gateway.descriptors() <= usual, "every descriptor to be closed")

    with limited(gateway, "nofile", 3):
        gateway.send_signal(signal.SIGHUP)
        gateway.log.wait_for("event=reload_failed")
    assert gateway.get().status == 200


def test_a_failing_fork(site):
    gateway = before_cgi(site, ECHO, "processes = 1")
    assert gateway.get().status == 200
    usual = gateway.descriptors()
    with limited(gateway.spawner(), "nproc", 0):
        assert gateway.statuses(5) == [503] * 5
        assert_at_rest(gateway)
    assert len(gateway.log.lines("event=overloaded .*cannot start a process: Resource temp")) == 1
    assert gateway.post("/", b"again").body == b"again"
    wait_until(lambda: gateway.descriptors() <= usual, "every descriptor to be closed")


# A limit on the size of files stands for a full disk, which only root could make.

@pytest.mark.parametrize("room", [2000, 300000], ids=["at the first write", "later"])
def test_a_full_spool_disk_refuses_a_body_that_needs_it(site, room):
    gateway, body = before_cgi(site, ECHO, "[stintd]\nmax_spool = 1100k"), noise(MIB)
    with limited(gateway, "fsize", room):
        for _ in range(3):
            assert gateway.post("/", body, CONTENT_LENGTH=None).status == 503
        assert gateway.post("/", b"small", CONTENT_LENGTH=None).body == b"small"
        assert_at_rest(gateway)
    gateway.log.wait_for("event=spool_error .*cannot spool the body in /tmp: File too large")
    assert gateway.post("/", body, CONTENT_LENGTH=None).body == body
    wait_until(lambda: "(deleted)" not in str(open_files(gateway)), "the spools to be closed")


def test_a_full_spool_disk_only_holds_an_answer_back(site):
    body = noise(2 * MIB)
    gateway = before_cgi(site, f"echo; exec cat {site.write('page', body)}",
                         "[limit few]\nrunning = 1")
    with limited(gateway, "fsize", 100000):
        connection = gateway.begin()
        gateway.log.wait_for("event=spool_error .*cannot spool the answer in /tmp: File too large")
        assert_at_rest(gateway)
        assert connection.read_answer().body == body


def test_an_answer_that_cannot_be_read_back_never_passes_for_whole(site):
    gateway = before_cgi(site, f"echo; cat {site.write('page', noise(8 * MIB))}; : >../done",
                         "[limit few]\nrunning = 1")
    connection = gateway.begin()
    wait_until((site.path / "done").exists, "the answer to be spooled")
    wait_until(lambda: not gateway.descendants(), "the program to end")
    spools = []
    for fd in glob.glob(f"/proc/{gateway.pid}/fd/*"):
        with contextlib.suppress(FileNotFoundError):  # The program's pipes are being closed.
            spools += [fd] if os.readlink(fd).endswith("(deleted)") else []
    [spool] = spools
    os.truncate(spool, 0)
    assert connection.read_answer().protocol_status is None
    gateway.log.wait_for("event=spool_error .*cannot read the answer back")


def test_the_control_socket_waits_for_a_descriptor_too(site):
    gateway = before(site, site.recorder().address)
    assert gateway.get().status == 200
    with limited(gateway, "nofile", 3), sockets.connect(f"{gateway.address}.ctl"):
        gateway.log.wait_for("event=overloaded .*control socket must wait: Too many open files")
        assert_at_rest(gateway)
    assert site.stintctl(gateway.ini, "stats").returncode == 0


def test_a_full_log_disk_costs_only_lines_and_those_are_counted(site):
    gateway = before(site, site.recorder().address,
                     "[limit one]\nrate = 1/hour\n[stintd]\nlog = own.log")
    log = process.Log(site.path / "own.log")
    log.wait_for("event=started")
    with limited(gateway, "fsize", len(log.text) + 30):
        for client in range(5):
            assert gateway.statuses(2, addr=f"192.0.2.{client}") == [200, 429]
        assert_at_rest(gateway)
    log.wait_for("event=log_lost")
    assert gateway.statuses(2, addr="192.0.2.9") == [200, 429]
    _, torn, lost, refused = log.lines()[:4]
    assert len(torn) == 30 and "event=refused client=192.0.2.9" in refused
    assert re.fullmatch(r"\S+ stintd\[\d+\]: event=log_lost lines=5 .*", lost)


@pytest.mark.once
@pytest.mark.parametrize("sent", [0, 30], ids=["idle", "trickling"])
def test_a_crowd_of_connections_that_bring_no_request(site, sent):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, CROWD + 500), hard))
    gateway = before(site, site.recorder().address, "[stintd]\nmax_requests = 100")
    assert gateway.get().status == 200
    usual, request = gateway.descriptors(), kept_get()
    crowd = [gateway.connect() for _ in range(CROWD)]
    for at in range(0, sent, 10):
        for connection in crowd:
            with contextlib.suppress(ConnectionError):
                connection.send(request[at:at + 10])
        assert gateway.get().status == 200
    assert gateway.get().status == 200
    assert_at_rest(gateway)
    assert gateway.log.lines("event=overloaded .*too many are open")
    assert gateway.descriptors() <= usual + 100 + stated("Connections beyond")
    assert gateway.peak_resident_kb() < 40000
    assert crowd[0].read_record() is None
    assert crowd[-1].exchange(request[sent:]).status == 200
    for connection in crowd:
        connection.close()
    wait_until(lambda: gateway.descriptors() <= usual, "every descriptor to be closed")


ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket", "leaky-bucket"]


@pytest.mark.once
@pytest.mark.parametrize("step, logged", [("-1d", "-86400"), ("+1d", "86400")])
def test_a_step_of_the_clock_neither_locks_clients_out_nor_ends_a_request(site, step, logged):
    offset, app, slow = site.write("offset", "+0"), site.recorder(), site.recorder()
    limits = "".join(f"[limit {name}]\npath = /{name}\nalgorithm = {name}\nrate = 1/s\n"
                     for name in ALGORITHMS)
    gateway = site.stintd(
        f"[handler slow]\npath = /slow\nfastcgi = {slow.address}\n"
        f"[handler app]\nfastcgi = {app.address}\n{limits}queue = 0",
        env=programs.faked_clock(offset))
    slow.hold()
    waiting = gateway.begin("/slow")
    slow.wait_for()
    assert [gateway.get(f"/{name}").status for name in ALGORITHMS] == [200] * 5

    site.write("new", step).replace(offset)
    # The client keeps trying, so its counter never lapses by itself.
    shut = set(ALGORITHMS)

    def all_have_opened():
        shut.difference_update([name for name in shut if gateway.get(f"/{name}").status == 200])
        return not shut

    wait_until(all_have_opened, "every algorithm to admit the client")
    seconds = gateway.log.wait_for("event=clock_stepped").partition("seconds=")[2]
    assert abs(int(seconds.split()[0]) - int(logged)) <= 2
    assert_at_rest(gateway)
    slow.release()
    assert waiting.read_answer().status == 200
