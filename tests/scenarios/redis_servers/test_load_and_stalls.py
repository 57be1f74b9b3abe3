"""A Redis that keeps answering is up, however far behind the gateway is."""
import collections
import select
import signal
import threading
import time

import pytest

from harness import sockets, wait_until
from harness.outages.kit import LIMIT, changes, fresh, start
from harness.redis_groups import Sentinels

# Redis's replies are paced by the test, so that only the gateway's logic decides the outcome.
TIMEOUT = 1.0


class Relay:
    """Stands before a server. Commands pass in pieces of `piece` bytes, `pause` seconds apart."""

    def __init__(self, site, target, piece=1 << 16):
        self._target, self._piece = target, piece
        self.pause, self.before_reply = 0.0, lambda data: None
        self.address = site.peer(self._relay, tcp=True).address

    def _replies(self, far, near):
        try:
            while data := far.recv(1 << 16):
                self.before_reply(data)
                near.sendall(data)
        except OSError:
            pass

    def _relay(self, connection):
        with sockets.connect(self._target) as far:
            threading.Thread(target=self._replies, args=[far, connection.socket],
                             daemon=True).start()
            while data := connection.socket.recv(self._piece):
                far.sendall(data)
                time.sleep(self.pause)


def burst(gateway, addresses):
    connections = [gateway.begin(addr=addr) for addr in addresses]
    return collections.Counter(each.read_answer().status for each in connections)


@pytest.mark.once
@pytest.mark.parametrize("rules, count", [
    ("".join(f"[limit l{n}]\nper = all\nrate = 150/hour 900/day\n" for n in range(10)), 200),
    ("[limit a]\nper = all\nalgorithm = sliding-log\nrate = 7500/hour\ncost = 50\n", 400),
], ids=["twenty rates", "sliding-log"])
def test_a_backlog_longer_than_the_timeout_is_no_outage(site, rules, count):
    redis = site.redis(tcp=True)
    relay = Relay(site, redis.address, piece=8192 if count == 200 else 1024)
    gateway = start(site, "stintd",
                    f"{rules}[redis]\nserver = {relay.address}\ntimeout = {TIMEOUT:g}s")
    wait_until(lambda: redis.calls("eval"), "the script")
    relay.pause = 0.04
    assert burst(gateway, [fresh() for _ in range(count)]) == {200: 150, 429: count - 150}
    assert changes(gateway) == []


def stall(gateway, seconds):
    gateway.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    gateway.send_signal(signal.SIGCONT)


@pytest.mark.once
@pytest.mark.parametrize("waits_for", ["a verdict", "a sentinel"])
def test_a_stall_of_the_whole_host_is_no_outage(site, waits_for):
    """The gateway is stopped past its timeout, and the server answers a moment after it wakes."""
    if waits_for == "a verdict":
        relay = Relay(site, site.redis(tcp=True).address)
        where = f"server = {relay.address}"
    else:
        relay = Relay(site, Sentinels(site, count=1).sentinels[0].address)
        where = f"sentinels = {relay.address}\nmaster = {Sentinels.NAME}"
    held, released = threading.Event(), threading.Event()
    relay.before_reply = lambda data: (held.set(), released.wait(30))
    gateway = start(site, "stint.fcgi", f"{LIMIT}[redis]\n{where}\ntimeout = {TIMEOUT:g}s")
    request = gateway.begin()
    assert held.wait(30)
    stall(gateway, TIMEOUT + 0.1)
    time.sleep(0.1)
    released.set()
    assert request.read_answer().headers["X-RateLimit-Remaining"] == "1"
    assert not gateway.log.lines("_down")


@pytest.mark.once
def test_the_old_list_of_bans_serves_while_the_new_one_comes(site):
    redis = site.redis(tcp=True)
    ends = int(time.time() + 3600) * 1000
    redis.client.zadd("ratelimit:overrides",
                      {f"ban:ip=10.200.{n >> 8}.{n & 255}": ends + n for n in range(10_000)})
    relay = Relay(site, redis.address)
    gateway = start(site, "stintd", f"[redis]\nserver = {relay.address}\ntimeout = 20s")
    assert gateway.get(addr="10.200.0.1").status == 429
    held, released = threading.Event(), threading.Event()
    relay.before_reply = lambda data: (held.set(), released.wait(30))
    while not held.is_set():
        request = gateway.begin(addr="10.200.0.1")
        assert select.select([request.socket], [], [], 5)[0], "it waits for the list"
        request.close()
        time.sleep(0.02)
    assert [gateway.get(addr=addr).status for addr in ("10.200.0.1", "192.0.2.1")] == [429, 200]
    redis.client.zadd("ratelimit:overrides", {"ban:ip=192.0.2.1": ends + 10_000})
    released.set()
    wait_until(lambda: gateway.get().status == 429, "the new ban")
    assert changes(gateway) == []
    # That copy came in pages, none of which kept Redis long, and it lacks nobody at their seams.
    assert redis.calls("zrange") >= 11
    banned = [1, 9999, *(seam + n for seam in range(1000, 10_000, 1000) for n in range(-2, 3))]
    assert {gateway.get(addr=f"10.200.{n >> 8}.{n & 255}").status for n in banned} == {429}
