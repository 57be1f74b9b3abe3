"""Each allocation of a request fails in turn. That costs the one request, and nothing leaks."""
import contextlib
import itertools
import signal

import pytest

from harness import fastcgi, process, wait_until
from harness.forwarding import ECHO, HEAD, PRINT_HEAD, before_cgi, kept_get, noise
from harness.paid_api import DIGESTS, Api, digest
from harness.scarcity.allocator import FOREVER, Allocator

BODY = noise(100000)
RULES = """
    [stintd]
    secret = 0123456789abcdef
    cors = *
    include = more*.ini
    refusal_page = page.html
    trusted_proxies = 192.0.2.0/24
    [keys]
    file = keys
    [handler cgi]
    mount = /cgi
    cgi = cgi-bin/echo
    [handler kept]
    path = /kept
    fastcgi = {app}
    keepalive = 1
    [handler app]
    fastcgi = {app}
    [limit everyone]
    rate = 9000/hour
    algorithm = sliding-log
    per = key ip
    param = do=a*
    running = 1
    queue = 1
    [limit errors]
    path = /cgi*
    rate = 9000/hour
    count = status 2xx
    [limit over]
    path = /over
    rate = 1/hour
    ban = 1h
    """
SENT = {"HTTP_X_API_KEY": "k", "HTTP_X_FORWARDED_FOR": "203.0.113.1",
        "HTTP_ORIGIN": "https://example.org", "HTTP_X_PADDING": "x" * 3000}
# The status that each should get, and how to send it.
REQUESTS = {
    "fastcgi": (200, lambda gateway: gateway.post("/?do=a", BODY, **SENT)),
    "kept": (200, lambda gateway: gateway.get("/kept?do=a")),
    "cgi": (200, lambda gateway: gateway.post("/cgi?do=a", BODY, CONTENT_LENGTH=None, **SENT)),
    "refused": (429, lambda gateway: gateway.get("/over", HTTP_ACCEPT="text/html", **SENT)),
    "refused in JSON": (429, lambda gateway: gateway.get("/over", HTTP_ACCEPT="a/json", **SENT)),
}


class Sweep:
    """A daemon whose allocations can be failed."""

    def __init__(self, site, store):
        site.write("keys", "k alice")
        site.write("more.ini", "[match unused]\nip = @networks")
        site.write("networks", "198.51.100.0/24")
        site.write("page.html", "Wait {{wait}}, {{client}}. {{notice}}")
        site.cgi("echo", ECHO)
        app = site.recorder(lambda request: HEAD + request.body)
        self.allocator = Allocator(site)
        self.redis = site.redis() if store == "redis" else None
        self.gateway = site.stintd(RULES.format(app=app.address), self.redis,
                                   env=self.allocator.env)
        self.warm_up()
        assert self.gateway.stop() == 0
        # The C library keeps a few blocks to the end. The sanitizers make their own report.
        self.never_freed = self.allocator.blocks
        self.start()

    def warm_up(self):
        assert self.gateway.statuses(3, "/over", **SENT)[-1] == 429
        assert self.gateway.get("/kept").status == 200

    def start(self):
        self.gateway.log.path.unlink()
        self.gateway.start()
        self.warm_up()
        self.bystander = self.gateway.connect()
        assert self.bystander.exchange(kept_get()).status == 200
        self.descriptors = self.gateway.descriptors() + 1

    def stop(self):
        gateway = self.gateway
        assert self.bystander.exchange(kept_get()).status == 200
        wait_until(lambda: gateway.descriptors() <= self.descriptors, "its descriptors to close")
        assert gateway.stop() == 0
        assert self.allocator.blocks <= self.never_freed
        assert not process.SANITIZER_REPORT.search(gateway.log.text)

    def each(self, failures=1, before=lambda: None):
        """Yields with the first allocation failing, then the second, until there are no more."""
        for after in itertools.count():
            before()
            self.allocator.fail(after, failures)
            yield after
            if not self.allocator.heal():
                assert after > 5, "the allocator is not in use"
                return
            # During an outage requests would go past the Redis client; this is the quick way out.
            if self.gateway.log.lines("event=redis_down"):
                self.stop()
                self.start()

    def request(self, name, **options):
        status, send = REQUESTS[name]
        usual = send(self.gateway)
        assert usual.status == status
        for after in self.each(**options):
            answer = send(self.gateway)
            whole = answer.protocol_status == fastcgi.REQUEST_COMPLETE
            if whole and answer.status == status:
                assert status == 429 or answer.body == usual.body, after
            elif whole and answer.status == 200:
                assert self.gateway.log.lines("event=redis_down"), after
            else:
                assert self.allocator.failed and (not whole or answer.status in (502, 503)), after
                self.gateway.log.wait_for("memory")
        assert send(self.gateway).status == status
        self.stop()


@pytest.mark.parametrize("failures", [1, FOREVER], ids=["one fails", "all fail from there on"])
@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize("store", ["memory", "redis"])
def test_a_request(site, store, name, failures):
    Sweep(site, store).request(name, failures=failures)


@pytest.mark.once
def test_a_cgi_never_takes_a_part_of_the_body_for_all_of_it(site):
    """libevent allocates for a descriptor only the first time, so each try has a new daemon."""
    allocator = Allocator(site)
    gateway = before_cgi(site, f"sleep 0.02; {PRINT_HEAD}; wc -c", env=allocator.env)
    for after in itertools.count():
        assert gateway.get(CONTENT_LENGTH="x").status == 400
        allocator.fail(after)
        answer = gateway.post("/", BODY)
        assert answer.status != 200 or answer.protocol_status is None or int(answer.text) == 100000
        if not allocator.heal():
            break
        gateway.restart()


def test_a_key_in_redis_is_never_called_invalid(site):
    allocator = Allocator(site)
    api = Api(site, redis=(redis := site.redis()), env=allocator.env)
    first = api.add("first", "pro")
    for after in itertools.count():
        # The socket listens, and the log says started, before the start's last allocation.
        wait_until(lambda: api.get(first).status == 200, "a daemon that has its Redis")
        redis.client.hset(DIGESTS, digest(f"key-{after}"), "0 first")
        allocator.fail(after)
        assert api.get(f"key-{after}").status in (200, 502, 503, None), after
        if not allocator.heal():
            break
        if api.log.lines("event=redis_down"):
            api.log.path.unlink()
            api.gateway.restart()
    assert after > 5


def test_a_request_that_has_to_connect_to_redis(site):
    sweep = Sweep(site, "redis")
    sweep.request("kept", before=lambda: sweep.redis.client.client_kill_filter(skipme=True))


def test_redis_is_used_again_when_there_is_memory(site):
    sweep = Sweep(site, "redis")
    for _ in sweep.each():
        sweep.gateway.get("/kept?do=a")
        if sweep.gateway.log.lines("event=redis_down"):
            break
    sweep.allocator.heal()
    sweep.gateway.log.wait_for("event=redis_up")
    sweep.stop()


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_a_reload(site, store):
    sweep = Sweep(site, store)
    log = sweep.gateway.log
    for _ in sweep.each():
        reloads = len(log.lines("event=reload"))
        sweep.gateway.send_signal(signal.SIGHUP)
        log.wait_for("event=reload", reloads + 1)
    assert log.lines("event=reload_failed")
    assert sweep.gateway.get("/over", **SENT).status == 429
    sweep.stop()


@pytest.mark.once
def test_a_daemon_that_starts_obeys_its_signals(site):
    allocator = Allocator(site)
    gateway = site.stintd("[limit all]\nrate = 9/s", env=allocator.env)
    for after in itertools.count():
        if gateway.running:
            assert gateway.stop() == 0, after
        gateway.log.path.unlink()
        allocator.fail(after)
        with contextlib.suppress(AssertionError):
            gateway.start()
        wait_until(lambda: not gateway.running or gateway.log.lines("event=started"), "a start")
        if not allocator.heal():
            break
        if gateway.running:
            gateway.send_signal(signal.SIGHUP)
            gateway.log.wait_for("event=reload")
        else:
            assert gateway.log.text and not process.SANITIZER_REPORT.search(gateway.log.text)
    assert after > 20
