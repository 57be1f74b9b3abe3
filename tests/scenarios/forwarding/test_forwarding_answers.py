"""How a handler's answer passes, and what the gateway answers by itself, through every front."""
import pytest

from harness import fastcgi, peers, wait_until
from harness.forwarding import (FRONTS, HEAD, MIB, PRINT_HEAD, SLEEPER, before, before_cgi, noise,
                                opening, sleeper_pids, wait_until_gone)

LIMITED = "[limit visitors]\nrate = 100/hour"


def logged(gateway, answer, pattern):
    """The daemon has a log of its own; stint.fcgi writes to the web server's."""
    if getattr(gateway, "command", [""])[0].endswith("stintd"):
        return gateway.log.wait_for(pattern)
    return pattern in answer.stderr


@pytest.mark.parametrize("front", FRONTS)
def test_an_answer_passes_byte_for_byte(site, front):
    app = site.recorder()
    gateway = before(site, app.address, front=front)
    for app.answer in [
            b"status:  418 I'm a teapot\nSet-Cookie: a=1\nSet-Cookie: b=\xff\n\n\r\n\r\n\0",
            b"X-Folded: a\r\n\tb\r\nLocation: /elsewhere\r\n\r\n",
            HEAD + noise(MIB + 1)]:
        answer = gateway.get()
        assert (answer.stdout, answer.protocol_status) == (app.answer, fastcgi.REQUEST_COMPLETE)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_rate_headers_are_all_that_is_added(site, newline):
    app = site.recorder(b"Content-Type: a/b" + newline * 2 + b"body")
    lines = before(site, app.address, LIMITED).get().stdout.split(newline)
    assert lines[:3] == [b"Content-Type: a/b", b"X-RateLimit-Limit: 100",
                         b"X-RateLimit-Remaining: 99"]
    assert lines[3].startswith(b"X-RateLimit-Reset: ") and lines[4:] == [b"", b"body"]


def test_a_handlers_own_rate_headers_stand_alone(site):
    app = site.recorder(b"x-ratelimit-remaining: 7\r\n" + peers.PAGE)
    assert before(site, app.address, LIMITED).get().stdout == app.answer


@pytest.mark.parametrize("front", FRONTS[:2])
def test_an_answer_is_streamed(site, front):
    gateway = before_cgi(site, f"{PRINT_HEAD}; {SLEEPER}", front=front)
    with gateway.begin() as connection:
        assert connection.read_record() == (fastcgi.STDOUT, 1, HEAD)
        assert gateway.descendants()


@pytest.mark.parametrize("front", FRONTS)
def test_a_cgis_stderr_reaches_the_web_server(site, front):
    script = f"yes | head -c 200000 >&2; {PRINT_HEAD}; echo page; echo last >&2"
    answer = before_cgi(site, script, front=front).get()
    assert (answer.text, answer.stderr) == ("page\n", "y\n" * 100000 + "last\n")


def test_a_fastcgi_handlers_stderr_reaches_the_web_server_even_with_a_502(site):
    def complain(connection):
        peers.read_request(connection)
        connection.send(fastcgi.stream(fastcgi.STDERR, b"no database") + fastcgi.end())

    answer = before(site, site.peer(complain).address).get()
    assert (answer.status, answer.stderr) == (502, "no database")


@pytest.mark.parametrize("printed, passed", [
    ("Location: https://example.org/\n\n", "Location: https://example.org/\nStatus: 302 Found\n\n"),
    ("Location: /a\nStatus: 301 Moved\n\n", "Location: /a\nStatus: 301 Moved\n\n"),
    ("HTTP/1.1 404 Not Found\r\nA: b\r\n\r\nx", "Status: 404 Not Found\r\nA: b\r\n\r\nx"),
])
def test_a_cgi_gets_the_status_that_mod_cgi_would_give_it(site, printed, passed):
    gateway = before_cgi(site, f"cat {site.write('answer', printed.encode())}")
    assert gateway.get().stdout == passed.encode()


@pytest.mark.parametrize("front", FRONTS)
def test_the_gateways_own_answers(site, front):
    gateway = before(site, site.address("absent"), "path = /app", front)
    for target, options, status, cause in [
            ("/other", {}, 404, "event=no_handler"),
            ("/app", {}, 502, "cannot connect to"),
            ("/app", {"CONTENT_LENGTH": "12x"}, 400, "CONTENT_LENGTH is not a number"),
            ("/app", {name: "x" * 90000 for name in "ABC"}, 431, "over 256 KiB")]:
        answer = gateway.get(target, **options)
        assert (answer.status, answer.protocol_status) == (status, fastcgi.REQUEST_COMPLETE)
        assert answer.headers["Cache-Control"] == "no-store"
        assert answer.headers["Content-Length"] == str(len(answer.body))
        assert str(site.path) not in answer.text
        assert logged(gateway, answer, cause)


def test_an_error_is_json_on_request_and_has_no_body_for_head(site):
    gateway = before(site, site.port())
    assert gateway.get(headers={"Accept": "application/json"}).json()["error"] == "bad_gateway"
    answer = gateway.request("HEAD", "/")
    assert (answer.status, answer.body) == (502, b"")


@pytest.mark.parametrize("front", FRONTS)
def test_a_silent_cgi_gets_504_and_is_ended_with_its_children(site, front):
    gateway = before_cgi(site, SLEEPER, "timeout = 1s", front)
    answer = gateway.get()
    assert answer.status == 504
    assert logged(gateway, answer, "event=handler_timeout")
    wait_until_gone(sleeper_pids(site))


def test_others_are_served_while_a_cgi_hangs(site):
    gateway = before_cgi(site, SLEEPER,
                         f"path = /slow\n[handler other]\nfastcgi = {site.recorder().address}")
    with gateway.begin("/slow"):
        sleeper_pids(site)
        assert gateway.statuses(3) == [200] * 3


def test_a_silent_fastcgi_handler_gets_504_and_the_request_only_once(site):
    app = site.recorder()
    app.hold()
    assert before(site, app.address, "timeout = 100ms").post("/", b"order").status == 504
    app.wait_for()
    assert len(app.connections) == 1


def test_over_max_requests_is_503(site):
    app = site.recorder()
    gateway = before(site, app.address, "[stintd]\nmax_requests = 2")
    app.hold()
    waiting = [gateway.begin(), gateway.begin()]
    app.wait_for(2)
    answer = gateway.get()
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    gateway.log.wait_for("event=overloaded .*max_requests")
    app.release()
    assert [connection.read_answer().status for connection in waiting] == [200, 200]
    assert gateway.get().status == 200


def test_over_processes_is_503(site):
    gateway = before_cgi(site, f'[ "$QUERY_STRING" ] && {{ {SLEEPER}; }}; {PRINT_HEAD}',
                         "processes = 1")
    with gateway.begin("/?slow"):
        sleeper_pids(site)
        answer = gateway.get()
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    gateway.log.wait_for("event=overloaded .*processes")
    wait_until(lambda: gateway.get().status == 200, "the process to be free")


@pytest.mark.parametrize("front", FRONTS[:2])
@pytest.mark.parametrize("role", [fastcgi.AUTHORIZER, fastcgi.FILTER])
def test_any_role_but_responder_is_refused(site, front, role):
    app = site.recorder()
    gateway = before(site, app.address, front=front)
    with gateway.connect() as connection:
        answer = connection.exchange(fastcgi.begin(role) + opening("GET")[len(fastcgi.begin()):])
    assert (answer.stdout, answer.protocol_status) == (b"", fastcgi.UNKNOWN_ROLE)
    assert logged(gateway, answer, f"event=wrong_role role={role}")
    assert not app.requests
    assert gateway.get().status == 200
