"""A handler that breaks costs its request: 502 before its answer has begun, a cut after."""
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import fastcgi, peers
from harness.fastcgi import STDERR, STDOUT, end, record, stream
from harness.forwarding import FRONTS, HEAD, PRINT_HEAD, SLEEPER, before, before_cgi, noise

GOOD = stream(STDOUT, peers.PAGE) + end()
BROKEN_FASTCGI = {
    "closed the connection before END_REQUEST": b"",
    "in the middle of a record": record(STDOUT, b"more")[:-1],
    "does not speak FastCGI": b"HTTP/1.1 400 Bad Request\r\n\r\n",
    "request id 2": record(STDOUT, b"more", 2),
    "a record of type 4": record(fastcgi.PARAMS),
    "END_REQUEST has 2 bytes": record(fastcgi.END_REQUEST, b"ab"),
    "FCGI_OVERLOADED": end(protocol_status=fastcgi.OVERLOADED),
    "unknown protocol status": end(protocol_status=200),
}
BROKEN_OUTPUT = {
    "without an answer": b"",
    "before the blank line": b"Content-Type: text/plain\r\n",
    "does not start with CGI headers": b"<html>\n\n",
    "over 64 KiB": b"X-Long: " + b"x" * 70000 + b"\r\n\r\n",
}


class Puppet:
    """A handler that sends the writes it is given, and a daemon before it."""

    def __init__(self, site):
        self.site, self._writes = site, []
        self.gateway = before(site, site.peer(self._serve).address)

    def _serve(self, connection):
        writes = self._writes
        peers.read_request(connection)
        for data in writes:
            connection.send(data)

    def answer(self, *writes, target="/"):
        self._writes = writes
        return self.gateway.get(target)


@pytest.fixture(scope="module")
def puppet(shared_site):
    return Puppet(shared_site)


@pytest.mark.parametrize("cause", [*BROKEN_FASTCGI, *BROKEN_OUTPUT])
def test_a_fault_before_the_answer_is_502(puppet, cause):
    sent = BROKEN_FASTCGI.get(cause, stream(STDOUT, BROKEN_OUTPUT.get(cause, b"")) + end())
    assert puppet.answer(sent, target="/early").status == 502
    puppet.gateway.log.wait_for(f"event=handler_error .*handler=app path=/early .*{cause}")
    assert puppet.answer(GOOD).status == 200


@pytest.mark.parametrize("cause", BROKEN_FASTCGI)
def test_a_fault_within_the_answer_cuts_it(puppet, cause):
    answer = puppet.answer(record(STDOUT, HEAD + b"half") + BROKEN_FASTCGI[cause], target="/late")
    assert (answer.stdout, answer.protocol_status) == (HEAD + b"half", None)
    puppet.gateway.log.wait_for(f"event=handler_error .*path=/late .*{cause}.*is cut off")


@given(size=st.integers(1, 300), padding=st.integers(0, 255), data=st.data())
def test_an_answer_may_be_split_and_cut_anywhere(puppet, size, padding, data):
    output = HEAD + noise(400)
    whole = b"".join(record(STDOUT, output[at:at + size], padding=padding) + record(STDERR, b"e")
                     for at in range(0, len(output), size)) + end()
    place = data.draw(st.integers(0, len(whole) - 1))
    split = puppet.answer(whole[:place], whole[place:])
    assert (split.stdout, split.protocol_status) == (output, fastcgi.REQUEST_COMPLETE)
    cut = puppet.answer(whole[:place])
    assert cut.status == 502 or (output.startswith(cut.stdout) and cut.protocol_status is None)


@pytest.mark.parametrize("script, cause", [
    ("exit 3", "without an answer; .*exited with status 3"),
    ("kill -KILL $$", "killed by signal 9"),
    ("#!/no/such/shell", "cannot run .*No such file"),
    ("echo no headers here", "does not start with CGI headers"),
])
def test_a_cgi_that_fails_is_502(site, script, cause):
    gateway = before_cgi(site, script)
    assert gateway.get().status == 502
    gateway.log.wait_for(f"event=handler_error .*{cause}")


@pytest.mark.parametrize("front", FRONTS[:2])
def test_a_cgi_that_dies_halfway_is_cut(site, front):
    gateway = before_cgi(site, f"{PRINT_HEAD}; printf half; kill -KILL $$",
                         "[stintd]\nlog = gateway.log", front)
    answer = gateway.get()
    assert (answer.stdout, answer.protocol_status) == (HEAD + b"half", None)
    assert "killed by signal 9" in (site.path / "gateway.log").read_text()


def test_a_cgi_that_falls_silent_halfway_is_cut(site):
    gateway = before_cgi(site, f"{PRINT_HEAD}; printf half; {SLEEPER}", "timeout = 1s")
    answer = gateway.get()
    assert (answer.stdout, answer.protocol_status) == (HEAD + b"half", None)
    gateway.log.wait_for("event=handler_timeout")


def test_a_whole_answer_stands_whatever_the_exit_status(site):
    answer = before_cgi(site, f"{PRINT_HEAD}; printf all; exit 1").get()
    assert (answer.stdout, answer.protocol_status) == (HEAD + b"all", fastcgi.REQUEST_COMPLETE)
