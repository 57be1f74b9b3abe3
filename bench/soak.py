#!/usr/bin/python3
"""Whether memory and descriptors stay flat over a long, mixed load.

    bench/soak.py [REQUESTS]

Sends a million requests, or that many, to the stintd in STINTD_BUILD (build/release), over Unix
sockets, before a real php-fpm and Redis. After each hundredth of them the daemon is reloaded, and
in each tenth Redis is stopped for a while and comes back empty. The exit code is 1 if an answer is
wrong, or if the daemon at rest has grown by more than 10% or by a descriptor since the third tenth,
when its bounded tables have filled.
"""
import collections
import contextlib
import functools
import itertools
import os
import random
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/scenarios"))
from harness import Site, fastcgi, gateways, process, programs, sockets, wait_until  # noqa: E402
from harness.outages.kit import edit  # noqa: E402

CONNECTIONS = 16
END = fastcgi.end()
RULES = """
[stintd]
memory = 1M
deny = 203.0.113.0/24
secret = 0123456789abcdef
log = own.log
[redis]
timeout = 2000ms
[keys]
file = keys
[handler cgi]
path = /cgi
cgi = cgi-bin/echo
[handler absent]
path = /absent
fastcgi = absent.sock
[handler php]
path = /page /over /api
fastcgi = {php}
[limit visitors]
rate = 1000000/hour
path = /page /cgi
[limit crowd]
path = /page
per = all
running = 4
queue = 100
wait = 1min
[limit errors]
path = /absent
algorithm = token-bucket
rate = 1000000/hour
count = status 5xx
[limit api]
path = /api
per = key
algorithm = sliding-log
rate = 5/s
[limit over]
path = /over
algorithm = sliding-counter
rate = 1/hour
ban = 1min
"""
Request = tuple[str, bytes, set[int | None]]


def traffic(script: Path) -> Iterator[Request]:
    """The name of a kind of request, its bytes, and the statuses that it may get."""
    dice, serial = random.Random(1), itertools.count(1000)

    @functools.cache
    def form(target: str, body: bytes | None, **changes: str | None) -> bytes:
        sent = {"SCRIPT_FILENAME": str(script), "addr": "2001:db8:XXXX:XXXX::1", **changes}
        pairs = gateways.variables("GET" if body is None else "POST", target, body, **sent)
        return fastcgi.request(pairs, body or b"", keep=True)

    def ask(target: str, body: bytes | None = None, client: int | None = None,
            **changes: str | None) -> bytes:
        number = dice.getrandbits(32) if client is None else client
        return form(target, body, **changes).replace(b"XXXX:XXXX",
                                                     b"%04x:%04x" % divmod(number, 1 << 16))

    kinds = [
        (300, "page", lambda: ask("/page?a=b"), {200}),
        (10, "upload", lambda: ask("/page", bytes(3000)), {200}),
        (2, "spooled upload", lambda: ask("/page", bytes(100000), CONTENT_LENGTH=None), {200}),
        (3, "CGI", lambda: ask("/cgi", b"echo"), {200}),
        (150, "API", lambda: ask("/api", HTTP_X_API_KEY=f"k{dice.randrange(20)}"), {200, 429}),
        (200, "flood", lambda: ask("/over", client=dice.randrange(200), HTTP_ACCEPT=dice.choice(
            ["*/*", "text/html", "application/json"])), {200, 429}),
        # Each client comes twice, so that the table of remembered refusals soon overflows.
        (200, "wide flood", lambda: ask("/over", client=next(serial) // 2), {200, 429}),
        (40, "denied", lambda: ask("/page", addr="203.0.113.1"), {403}),
        (40, "no handler", lambda: ask(f"/{dice.randrange(500)}"), {404}),
        (30, "absent handler", lambda: ask("/absent"), {502}),
        (10, "short body", lambda: ask("/page", b"a", CONTENT_LENGTH="9"), {400}),
        (10, "hang-up", lambda: ask("/page")[:-dice.choice([1, 8, 100])], set()),
        (5, "not FastCGI", lambda: b"GET / HTTP/1.0\r\n\r\n", {None}),
    ]
    weights = [weight for weight, *_ in kinds]
    while True:
        for _, name, make, statuses in dice.choices(kinds, weights, k=1000):
            yield name, make(), statuses


class Load:
    """Keeps a request going on each of its connections."""

    def __init__(self, address: str, requests: Iterator[Request]) -> None:
        self.address, self.requests = address, requests
        self.sent = 0
        self.wrong: collections.Counter[tuple[str, int | None]] = collections.Counter()
        self.waiting: collections.deque[tuple[fastcgi.Connection, Request]] = collections.deque()

    def _collect(self) -> fastcgi.Connection | None:
        connection, (name, _, statuses) = self.waiting.popleft()
        answer = b""
        with contextlib.suppress(ConnectionResetError):
            while not answer.endswith(END) and (piece := connection.socket.recv(65536)):
                answer += piece
        named = re.search(rb"Status: (\d+)", answer)
        status = None if not answer.endswith(END) else int(named[1]) if named else 200
        if status not in statuses:
            self.wrong[name, status] += 1
        # The daemon may close a connection that has carried a body.
        if status is not None and name not in ("upload", "spooled upload", "CGI", "short body"):
            return connection
        connection.close()
        return None

    def send(self, count: int) -> None:
        for _ in range(count):
            kept = self._collect() if len(self.waiting) == CONNECTIONS else None
            connection = kept or fastcgi.Connection(sockets.connect(self.address))
            _, data, statuses = request = next(self.requests)
            connection.send(data)
            if statuses:
                self.waiting.append((connection, request))
            else:
                connection.close()
        self.sent += count

    def rest(self) -> None:
        while self.waiting:
            if connection := self._collect():
                connection.close()


def resident_kb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


def soak(site: Site, total: int) -> bool:
    site.write("keys", "".join(f"k{number} name{number}\n" for number in range(1000)))
    site.cgi("echo", "echo; exec cat")
    redis = site.redis()
    daemon = site.stintd(RULES.format(php=site.php_fpm(children=4).address), redis)
    log = process.Log(site.path / "own.log")
    load = Load(daemon.address, traffic(site.write("page.php", "<?php echo 'page';")))

    print("| Requests | Reloads | Redis restarts | Resident | Descriptors | Wrong answers |")
    print("|" + "---:|" * 6)
    figures = []
    for number in range(100):
        if number % 10 == 4:
            redis.stop()
        elif number % 10 == 5:
            redis.start()
        # Every other reload changes [redis], which makes a new connection.
        if number % 2:
            edit(daemon, f"{2000 + number // 2}ms", f"{2001 + number // 2}ms")
        daemon.send_signal(signal.SIGHUP)
        load.send(total // 100)
        if number % 10 == 9:
            load.rest()
            wait_until(lambda: not daemon.descendants(), "every child to be collected")
            counts = collections.deque([-1], maxlen=10)
            wait_until(lambda: counts.append(daemon.descriptors()) or len(set(counts)) == 1,
                       "the daemon to come to rest")
            figures.append((resident_kb(daemon.pid), counts[-1]))
            print(f"| {load.sent:,} | {len(log.lines('event=reloaded'))} | {number // 10 + 1} |",
                  f"{figures[-1][0]:,} kB | {counts[-1]} | {load.wrong.total()} |", flush=True)

    for (name, status), count in load.wrong.items():
        print(f"{name}: {count} got {status}", file=sys.stderr)
    (warm_kb, warm_descriptors), (last_kb, last_descriptors) = figures[2], figures[-1]
    return (not load.wrong and last_kb <= warm_kb * 1.1 and last_descriptors <= warm_descriptors
            and bool(log.lines("event=redis_up")))


if __name__ == "__main__":
    os.umask(0o022)
    try:
        with Site() as made:
            well = soak(made, int(sys.argv[1]) if len(sys.argv) > 1 else 1000000)
        sys.exit(not well)
    finally:
        programs.remove_copies()
