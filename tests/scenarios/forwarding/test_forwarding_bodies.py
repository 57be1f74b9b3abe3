"""A request's body: streamed, spooled, pushed back, or left unread."""
import pytest

from harness import fastcgi, gateways, peers, wait_until
from harness.forwarding import (ECHO, FRONTS, HEAD, MIB, PRINT_HEAD, SLEEPER, before, before_cgi,
                                noise, open_files, opening, send_until_blocked, start)

CHUNKED = {"CONTENT_LENGTH": None, "HTTP_TRANSFER_ENCODING": "chunked"}
BIG = noise(4 * MIB)


def post(body, keep=False, **changes):
    return fastcgi.request(gateways.variables("POST", "/", body, **changes), body, keep)


@pytest.mark.parametrize("front", FRONTS)
def test_a_cgi_that_echoes_as_it_reads(site, front):
    assert before_cgi(site, ECHO, front=front).post("/", BIG).body == BIG


@pytest.mark.parametrize("front", FRONTS)
def test_a_cgi_that_never_reads(site, front):
    assert before_cgi(site, f"{PRINT_HEAD}; echo hi", front=front).post("/", BIG).text == "hi\n"


@pytest.mark.parametrize("script, expected", [
    (ECHO, BIG),
    (f"{PRINT_HEAD}; head -c {MIB} /dev/zero", bytes(MIB)),
    (f"{PRINT_HEAD}; head -c {MIB} /dev/zero; cat", bytes(MIB) + BIG),
], ids=["echoes", "never reads", "writes first"])
@pytest.mark.parametrize("software", ["Apache", "nginx"])
def test_a_web_server_that_reads_only_after_it_has_sent_all(site, script, expected, software):
    connection = before_cgi(site, script).connect()
    connection.send(post(BIG, SERVER_SOFTWARE=software))
    assert connection.read_answer().body == expected


def test_a_fastcgi_handler_that_echoes_as_it_reads(site):
    def echo(connection):
        connection.send(fastcgi.record(fastcgi.STDOUT, HEAD))
        while (got := connection.read_record()) != (fastcgi.STDIN, 1, b""):
            if got.kind == fastcgi.STDIN:
                connection.send(fastcgi.record(fastcgi.STDOUT, got.content))
        connection.send(fastcgi.end())

    assert before(site, site.peer(echo).address).post("/", BIG).body == BIG


@pytest.mark.parametrize("tcp", [False, True])
def test_a_fastcgi_handler_that_answers_without_reading(site, tcp):
    def refuse(connection):
        connection.send(fastcgi.stream(fastcgi.STDOUT, b"Status: 403 No\r\n\r\n") + fastcgi.end())
        while connection.read_record():
            pass

    assert before(site, site.peer(refuse, tcp).address).post("/", BIG).status == 403


def test_a_body_is_streamed(site):
    connection = before_cgi(site, ECHO).connect()
    connection.send(opening(CONTENT_LENGTH="9") + fastcgi.record(fastcgi.STDIN, b"half"))
    echoed = b""
    while not echoed.endswith(b"half"):
        echoed += connection.read_record().content
    assert echoed == HEAD + b"half"


@pytest.mark.parametrize("front", FRONTS)
def test_a_body_with_no_length_is_given_one(site, front):
    app = site.recorder()
    gateway = before(site, app.address, front=front)
    for body in [b"", b"7 bytes", noise(100000), noise(MIB)]:
        assert gateway.post("/", body, **CHUNKED).status == 200
        got = app.requests[-1]
        assert (got.body, got.variables["CONTENT_LENGTH"]) == (body, str(len(body)))
        assert "HTTP_TRANSFER_ENCODING" not in got.variables


@pytest.mark.parametrize("front", FRONTS)
def test_a_body_over_max_spool_is_413(site, front):
    app = site.recorder()
    gateway = before(site, app.address, "[stintd]\nmax_spool = 256k", front)
    sizes = [256 * 1024, 256 * 1024 + 1, 4 * MIB, 256 * 1024]
    assert [gateway.post("/", bytes(size), **CHUNKED).status for size in sizes] == [
        200, 413, 413, 200]
    assert len(app.requests) == 2
    # Only the daemon can stream a body, and so has no need to spool one of known length.
    assert gateway.post("/", bytes(MIB)).status == (200 if front == "stintd" else 413)


def test_max_spool_is_shared_and_its_files_have_no_name(site):
    folder = site.folder("spool")
    gateway = start(site, "stintd", f"[handler app]\nfastcgi = {site.recorder().address}\n"
                                    "[stintd]\nmax_spool = 4M", env={"TMPDIR": str(folder)})
    with gateway.connect() as hog:
        hog.send(opening(**CHUNKED) + fastcgi.stream(fastcgi.STDIN, bytes(3 * MIB))[:-8])
        assert [name for name in open_files(gateway) if name.startswith(str(folder))]
        assert not list(folder.iterdir())
        assert gateway.post("/", bytes(3 * MIB), **CHUNKED).status == 503
        gateway.log.wait_for("event=overloaded .*max_spool")
    wait_until(lambda: str(folder) not in str(open_files(gateway)), "the spool to be closed")
    assert gateway.post("/", bytes(3 * MIB), **CHUNKED).status == 200


def test_a_spool_that_cannot_be_written_is_503(site):
    gateway = before_cgi(site, ECHO, env={"TMPDIR": str(site.path / "absent")})
    assert gateway.post("/", bytes(MIB), **CHUNKED).status == 503
    gateway.log.wait_for("event=spool_error .*absent: No such file")


@pytest.mark.parametrize("length, cause", [("9", "shorter"), ("3", "longer")])
def test_a_body_of_the_wrong_length_is_400_and_never_whole_at_the_handler(site, length, cause):
    app = site.recorder()
    gateway = before(site, app.address)
    assert gateway.post("/", b"12345", CONTENT_LENGTH=length).status == 400
    gateway.log.wait_for(f"event=bad_request .*{cause} than its CONTENT_LENGTH")
    assert not app.requests


@pytest.mark.parametrize("announced", [CHUNKED, {"CONTENT_LENGTH": "9"}], ids=["chunked", "length"])
def test_a_body_that_stops_coming_is_408(site, announced):
    gateway = before(site, site.recorder().address, "timeout = 200ms")
    sent = opening(**announced) + fastcgi.record(fastcgi.STDIN, b"half")
    assert gateway.connect().exchange(sent).status == 408
    gateway.log.wait_for("event=body_timeout")


@pytest.mark.parametrize("front, tcp", [("stintd", False), ("stintd", True), ("stint_fcgi", False)])
def test_an_early_answer_is_followed_by_a_half_close(site, front, tcp):
    text = f"[handler app]\nfastcgi = {site.recorder().address}\n[limit all]\nrate = 1/hour"
    gateway = start(site, front, text, **({"listen": site.port()} if tcp else {}))
    assert gateway.get().status == 200
    with gateway.connect() as connection:
        data = post(bytes(5_000_000), keep=True)
        connection.send(data[:70000])
        assert connection.read_answer().status == 429
        assert connection.read_record() is None
        connection.send(data[70000:])


def test_a_handler_that_does_not_read_holds_the_upload_back(site):
    connection = before_cgi(site, SLEEPER).connect()
    assert send_until_blocked(connection, post(bytes(8 * MIB))) < 2 * MIB
    connection.close()


def test_a_client_that_does_not_read_holds_the_handler_back_and_is_no_timeout(site):
    taken, data = [], fastcgi.stream(fastcgi.STDOUT, HEAD + BIG) + fastcgi.end()

    def flood(connection):
        peers.read_request(connection)
        sent = send_until_blocked(connection, data)
        # Together these outlast the handler's timeout.
        for _ in range(6):
            sent += send_until_blocked(connection, data[sent:])
        taken.append(sent)
        connection.send(data[sent:])

    connection = before(site, site.peer(flood).address, "timeout = 1s").begin()
    assert wait_until(lambda: taken)[0] < 2 * MIB
    assert connection.read_answer().body == BIG
