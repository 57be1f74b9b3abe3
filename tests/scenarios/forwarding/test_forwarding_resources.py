"""Memory, descriptors and children stay bounded, however much passes through."""
import contextlib
import resource
from pathlib import Path

import pytest

from harness import fastcgi, peers, sockets, wait_until
from harness.forwarding import (ECHO, MIB, PRINT_HEAD, before, before_cgi, half_close, kept_get,
                                opening)

BLOCK = 32768
SIZE = 64 * MIB


def resident_kb(gateway):
    return int(Path(f"/proc/{gateway.pid}/status").read_text().partition("VmRSS:")[2].split()[0])


@pytest.mark.once
@pytest.mark.parametrize("length", [str(SIZE), None], ids=["streamed", "spooled"])
def test_a_big_upload_takes_little_memory(site, length):
    gateway = before_cgi(site, f"{PRINT_HEAD}; wc -c")
    connection = gateway.connect()
    connection.send(opening(CONTENT_LENGTH=length))
    for _ in range(SIZE // BLOCK):
        connection.send(fastcgi.record(fastcgi.STDIN, bytes(BLOCK)))
    assert int(connection.exchange(fastcgi.record(fastcgi.STDIN)).text) == SIZE
    assert gateway.peak_resident_kb() < 16000


@pytest.mark.once
def test_a_big_download_to_a_slow_reader_takes_little_memory(site):
    gateway = before_cgi(site, f"{PRINT_HEAD}; head -c {SIZE} /dev/zero")
    connection, zeros = gateway.begin(), 0
    while piece := connection.socket.recv(1024):
        zeros += piece.count(0)
    assert zeros > SIZE
    assert gateway.peak_resident_kb() < 16000


@pytest.mark.once
def test_a_body_that_comes_a_byte_at_a_time_takes_little_memory(site):
    gateway = before_cgi(site, ECHO)
    connection = gateway.connect()
    connection.send(opening())
    # The reply to the query shows that the byte before it has been read.
    step = fastcgi.record(fastcgi.STDIN, b"x") + fastcgi.record(fastcgi.GET_VALUES, b"", 0)
    at_first = resident_kb(gateway)
    for _ in range(5000):
        connection.send(step)
        connection.read_record()
    assert resident_kb(gateway) - at_first < 2000
    assert connection.exchange(fastcgi.record(fastcgi.STDIN)).body == b"x" * 5000


def mixed_round(gateway, kept):
    """A hundred requests, of which at least ten start a CGI."""
    def ask(data):
        with fastcgi.Connection(sockets.connect(gateway.address)) as connection:
            with contextlib.suppress(ConnectionError):
                connection.send(data)
            half_close(connection)
            return connection.read_answer().status

    for target, status, count in [("/app", 200, 53), ("/none", 404, 10), ("/absent", 502, 5),
                                  ("/over", 429, 10), ("/cgi", 200, 9)]:
        kept.send(kept_get(target) * count)
        assert {kept.read_answer().status for _ in range(count)} == {status}
    assert gateway.statuses(5, "/app") == [200] * 5
    assert gateway.post("/cgi", bytes(100000), CONTENT_LENGTH=None).status == 200
    assert gateway.post("/over", bytes(100000)).status == 429
    assert gateway.post("/app", b"short", CONTENT_LENGTH="9").status == 400
    assert gateway.get("/broken").status == 502
    assert [ask(b"GET / HTTP/1.0\r\n"), ask(kept_get("/app")[:-8])] == [None, None]
    for target in ["/app", "/cgi"]:
        gateway.begin(target).close()


@pytest.mark.parametrize("hundreds", [15, pytest.param(100, marks=pytest.mark.once)])
def test_thousands_of_mixed_requests_leak_nothing(site, hundreds):
    app = site.recorder()
    gateway = site.stintd(f"""
        [handler app]
        path = /app /over
        fastcgi = {app.address}
        keepalive = 1
        [handler cgi]
        path = /cgi
        cgi = {site.cgi("echo.cgi", ECHO)}
        [handler absent]
        path = /absent
        fastcgi = {site.address("absent")}
        [handler broken]
        path = /broken
        fastcgi = {site.peer(peers.read_request).address}
        [limit over]
        path = /over
        rate = 1/hour
        """)
    kept = gateway.connect()
    assert kept.exchange(kept_get("/over")).status == 200
    descriptors = gateway.descriptors()
    for _ in range(10):
        mixed_round(gateway, kept)
    warm_kb = resident_kb(gateway)
    for _ in range(hundreds - 10):
        mixed_round(gateway, kept)
    assert kept.exchange(kept_get("/app")).status == 200
    wait_until(lambda: not gateway.descendants(), "every child to be collected")
    wait_until(lambda: gateway.descriptors() <= descriptors, "every descriptor to be closed")
    # AddressSanitizer holds freed memory back; it reports leaks itself, at the exit.
    sanitized = "asan" in Path(f"/proc/{gateway.pid}/maps").read_text()
    assert sanitized or resident_kb(gateway) - warm_kb < 1000
    assert gateway.stop() == 0


def test_idle_connections_give_way_when_descriptors_run_short(site):
    gateway = site.stintd(
        f"[handler app]\nfastcgi = {site.recorder().address}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    idle = [gateway.connect() for _ in range(40)]
    assert gateway.get().status == 200
    assert idle[0].read_record() is None


def test_stint_fcgi_leaks_no_descriptor(site):
    gateway = before(site, site.recorder().address, front="stint_fcgi")
    assert gateway.post("/", bytes(100000)).status == 200
    descriptors = gateway.descriptors()
    assert {gateway.post("/", bytes(100000)).status for _ in range(50)} == {200}
    assert gateway.descriptors() <= descriptors + 2
