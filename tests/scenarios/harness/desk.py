"""A gateway before a handler whose every answer the test decides."""
import collections
import signal
import textwrap
import threading
import time
import urllib.parse

import pytest

from . import DEADLINE, fastcgi, gateways, wait_until

in_both_stores = pytest.mark.parametrize("store", ["memory", "redis"])
in_every_front = pytest.mark.parametrize("store", ["memory", "redis", "stint_fcgi", "stint_cgi"])

HTML = {"Accept": "text/html"}


class Desk:
    """The handler reads its orders from the query: `status` (or `junk`), `ms` to work, `size` or
    `text` of the body, and `hold=NAME` to work until finish(NAME).

    `store` is memory, redis, stint_fcgi or stint_cgi.
    """

    def __init__(self, site, text, store="memory", handler=""):
        self.site, self.store = site, store
        self.started = []  # the names of those that were told to hold, in order
        self.inside = self.most_inside = 0
        self._lock = threading.Lock()
        self._finished = collections.defaultdict(threading.Event)
        self._closing = False
        self.app = site.recorder(self._answer)
        self.redis = None if store == "memory" else site.redis()
        self.text = (f"{textwrap.dedent(text)}\n[handler app]\npath = /*\n"
                     f"fastcgi = {self.app.address}\n{handler}\n")
        self.gateway = self.another_gateway()
        self.get, self.post = self.gateway.get, self.gateway.post
        self.statuses = self.gateway.statuses
        site.callback(self.finish_all)

    def another_gateway(self):
        kind = self.store if self.store.startswith("stint_") else "stintd"
        return getattr(self.site, kind)(self.text, self.redis)

    def _answer(self, request):
        orders = dict(urllib.parse.parse_qsl(request.variables["QUERY_STRING"]))
        with self._lock:
            self.inside += 1
            self.most_inside = max(self.most_inside, self.inside)
            finished = self._finished[orders.get("hold")]
            if "hold" in orders:
                self.started.append(orders["hold"])
        if "hold" in orders and not self._closing:
            finished.wait(DEADLINE)
        time.sleep(int(orders.get("ms", 0)) / 1000)
        with self._lock:
            self.inside -= 1
        if orders.get("status") == "junk":
            return b"no head"
        return (f"Status: {orders.get('status', 200)}\r\nContent-Type: text/plain\r\n\r\n".encode()
                + (orders.get("text", "").encode() or bytes(int(orders.get("size", 1)))))

    def settle(self):
        """Returns once the daemon has acted on all that was sent to it before."""
        for _ in range(2):
            with self.gateway.connect() as connection:
                connection.send(fastcgi.record(fastcgi.GET_VALUES, request_id=0))
                assert connection.read_record().kind == fastcgi.GET_VALUES_RESULT

    def send(self, name, path="/", status=200, **options):
        """Begins a request that the handler will hold, and lets it take its place in line."""
        connection = self.gateway.begin(f"{path}?hold={name}&status={status}", **options)
        self.settle()
        return connection

    def occupy(self, name, *arguments, **options):
        """Like send(), and waits until the handler has it."""
        connection = self.send(name, *arguments, **options)
        self.wait_for(name)
        return connection

    def begin_post(self, length):
        """A POST whose body has yet to come."""
        connection = self.gateway.connect()
        pairs = fastcgi.encode_pairs(gateways.variables("POST", CONTENT_LENGTH=str(length)))
        connection.send(fastcgi.begin() + fastcgi.stream(fastcgi.PARAMS, pairs))
        return connection

    def wait_for(self, name):
        wait_until(lambda: name in self.started, f"{name} at the handler")

    def wait_for_room(self, target="/", **options):
        wait_until(lambda: self.get(target, **options).status == 200, "a free slot")

    def finish(self, name):
        with self._lock:
            self._finished[name].set()

    def finish_all(self):
        self._closing = True
        for name in list(self.started):
            self.finish(name)

    def reload(self, old, new):
        done = len(self.gateway.log.lines("event=reloaded"))
        self.gateway.ini.write_text(self.gateway.ini.read_text().replace(old, new))
        self.gateway.send_signal(signal.SIGHUP)
        self.gateway.log.wait_for("event=reloaded", done + 1)


def cookie_of(answer):
    """The Cookie header with which a browser would follow this answer."""
    return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
