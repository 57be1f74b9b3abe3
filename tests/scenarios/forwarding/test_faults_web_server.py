"""Whatever a web server sends, however it is split or cut, costs at most that one request."""
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import fastcgi, gateways
from harness.fastcgi import PARAMS, STDIN, begin, record
from harness.forwarding import before, half_close, noise, opening

WHOLE = fastcgi.request(gateways.variables("POST", "/", b"an order"), b"an order")
FAULTS = {
    "does not speak FastCGI": b"GET / HTTP/1.1\r\n\r\n",
    "BEGIN_REQUEST has 3 bytes": record(fastcgi.BEGIN_REQUEST, b"abc"),
    "before any BEGIN_REQUEST": record(PARAMS, b"\1\1ab"),
    "still arriving": begin() + begin(),
    "longer than the stream": begin() + fastcgi.stream(PARAMS, b"\1\xff\xff\xff\xffab"),
    "type 5 before the end of PARAMS": begin() + record(STDIN, b"x"),
    "type 4 after PARAMS": opening(CONTENT_LENGTH="1") + record(PARAMS, b"\1\1ab"),
    "before the end of the request's variables\"": begin() + record(PARAMS, b"\1\1ab"),
    "variables, in the middle of a record": WHOLE[:30],
    "before the end of the request's body\"": WHOLE[:-8],
    "body, in the middle of a record": WHOLE[:-12],
}


@pytest.fixture(scope="module")
def app(shared_site):
    return shared_site.recorder()


@pytest.fixture(scope="module")
def daemon(shared_site, app):
    return before(shared_site, app.address)


@pytest.fixture(scope="module", params=["stintd", "stint_fcgi"])
def gateway(request, shared_site, app):
    return before(shared_site, app.address, front=request.param)


def send_and_end(gateway, data):
    with gateway.connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.send(data)
        half_close(connection)
        return connection.read_answer()


def pieces(data, cuts):
    places = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in zip(places, places[1:])]


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_logged_and_disturbs_nobody_else(daemon, app, cause):
    app.requests.clear()
    bystander = daemon.connect()
    bystander.send(WHOLE[:-12])
    assert send_and_end(daemon, FAULTS[cause]).protocol_status is None
    daemon.log.wait_for(f"event=connection_error .*{cause}")
    assert bystander.exchange(WHOLE[-12:]).status == 200
    assert [request.body for request in app.requests] == [b"an order"]


@pytest.mark.parametrize("cause", ["does not speak FastCGI",
                                   "variables, in the middle of a record"])
def test_stint_fcgi_logs_a_connection_that_brings_no_request(site, app, cause):
    gateway = before(site, app.address, front="stint_fcgi")
    assert send_and_end(gateway, FAULTS[cause]).protocol_status is None
    assert gateway.get().status == 200
    assert len(gateway.log.lines("event=connection_error .*malformed or cut off")) == 1


@pytest.mark.parametrize("size", [1, 3, 127, 128, 65535])
def test_names_and_values_of_any_length_pass_intact(daemon, app, size):
    lengths = [0, 127, 128] + [70000] * (size > 3)
    pairs = [("N" * length, "v") for length in lengths] + [
        (f"V{length}", noise(length).decode("latin-1")) for length in lengths]
    sent = begin() + fastcgi.stream(PARAMS, fastcgi.encode_pairs(pairs), size=size) + record(STDIN)
    with daemon.connect() as connection:
        assert connection.exchange(sent).status == 200
    assert app.requests[-1].pairs == pairs


CUTS = st.lists(st.integers(0, 1 << 17), max_size=12)


@given(lengths=st.lists(st.sampled_from([0, 1, 127, 128, 70000]), max_size=3),
       size=st.sampled_from([0, 1, 300, 65536]), in_records=CUTS, in_writes=CUTS,
       padding=st.integers(0, 255))
def test_records_may_be_split_anywhere(gateway, app, lengths, size, in_records, in_writes, padding):
    def framed(kind, data):
        return b"".join(record(kind, piece, padding=padding)
                        for piece in pieces(data, [*in_records, *range(0, len(data), 65535)]))

    body = noise(size)
    pairs = gateways.variables("POST", "/", body,
                               **{f"V{n}": "v" * length for n, length in enumerate(lengths)})
    data = (begin() + framed(PARAMS, fastcgi.encode_pairs(pairs)) + record(PARAMS)
            + framed(STDIN, body) + record(STDIN))
    with gateway.connect() as connection:
        for piece in pieces(data, in_writes):
            connection.send(piece)
        assert connection.read_answer().status == 200
    assert (app.requests[-1].pairs, app.requests[-1].body) == (pairs, body)


def test_a_request_cut_at_any_byte_never_reaches_the_handler_in_part(gateway, app):
    app.requests.clear()
    for length in range(len(WHOLE) - len(record(STDIN))):
        assert send_and_end(gateway, WHOLE[:length]).status != 200
    assert not app.requests
    assert gateway.get().status == 200


@given(st.lists(st.one_of(
    st.sampled_from([begin(), begin(keep=True), opening(keep=True), WHOLE, record(STDIN)]),
    st.builds(record, st.integers(0, 12), st.binary(max_size=12), st.integers(0, 2)),
    st.binary(max_size=9)), max_size=8))
def test_any_jumble_of_records_leaves_the_daemon_serving(daemon, jumble):
    with daemon.connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.send(b"".join(jumble))
        half_close(connection)
        while connection.read_record():
            pass
    assert daemon.get().status == 200
