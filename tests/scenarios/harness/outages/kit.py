"""Gateways of either kind, steady traffic, and what the manual says of Redis."""
import collections
import itertools
import threading
import time

from .. import DEADLINE, ini, manual, programs, wait_until
from ..site import tidy

KINDS = ["stintd", "stint.fcgi"]
LIMIT = "[limit a]\nrate = 2/hour\n"
COUNTED = [200, 200, 429]
LOGIN = "username = stintd\npassword = PASSWORD\n"
_numbers = itertools.count(1)


def fresh():
    """An address that no request has come from."""
    return "10.%d.%d.%d" % tuple(next(_numbers).to_bytes(3, "big"))


def key_of(addr):
    return f"ratelimit:fixed-window:a:3600000:{{ip={addr}}}"


def client_of(cluster, node):
    """A new address whose slot is on that master."""
    return wait_until(lambda: cluster.owner(f"ip={(addr := fresh())}") is node and addr)


def start(site, kind, text, app=None, **options):
    """A gateway with a recorder as its handler, whose `log` has all of its events."""
    text = f"{tidy(text)}[handler app]\nfastcgi = {(app or site.recorder()).address}\n"
    if kind == "stintd":
        return site.stintd(text, **options)
    gateway = site.stint_fcgi(text, **options)
    gateway.ini.write_text(
        ini.with_default(gateway.ini.read_text(), "stintd", "log", gateway.log.path))
    return gateway


def edit(gateway, old, new):
    """Replaces the file as an editor does, so that nobody can read half of it."""
    text = gateway.ini.read_text()
    assert old in text
    draft = gateway.ini.with_suffix(".new")
    draft.write_text(text.replace(old, new))
    draft.replace(gateway.ini)


def changes(gateway):
    """The outages in the log, as a list of "down" and "up"."""
    return [line.split("event=redis_")[1].split()[0]
            for line in gateway.log.lines("event=redis_(down|up) ")]


def counts_in(gateway, redis):
    """Whether a new client is limited, by a counter in that server."""
    addr = fresh()
    return gateway.statuses(3, addr=addr) == COUNTED and key_of(addr) in redis.keys()


def table(page, heading):
    """The rows of the first table under a heading of the manual, as lists of cells."""
    text = (programs.SOURCE / "docs" / f"{page}.md").read_text().partition(f"# {heading}\n")[2]
    rows = text[text.index("\n|") + 1:].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def grant(server, heading="The least ACL"):
    """Runs the ACL commands under a heading of redis.md."""
    for line in manual.block("redis", heading, "redis").splitlines():
        server.client.execute_command(*line.split())


class Traffic:
    """Requests through each gateway until the block ends, each from a new client unless `addr` is
    given. `statuses[gateway]` counts the answers."""

    def __init__(self, gateways, pause=0.01, **options):
        self.statuses = {gateway: collections.Counter() for gateway in gateways}
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._send, args=[gateway, pause, options])
                         for gateway in gateways]

    def _send(self, gateway, pause, options):
        end = time.monotonic() + 3 * DEADLINE
        for _ in range(100_000):
            self.statuses[gateway][gateway.get(**{"addr": fresh(), **options}).status] += 1
            if self._stop.wait(pause) or time.monotonic() > end:
                return

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.flow(1)
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def flow(self, count=10):
        """Waits until each gateway has answered that many more."""
        goals = [(seen, sum(seen.copy().values()) + count) for seen in self.statuses.values()]
        wait_until(lambda: all(sum(seen.copy().values()) >= goal for seen, goal in goals),
                   "traffic")

    @property
    def total(self):
        return sum(self.statuses.values(), collections.Counter())
