"""Kept connections, from the web server and to a FastCGI handler, and clients that leave."""
import pytest

from harness import DEADLINE, fastcgi, gateways, peers, sockets, wait_until
from harness.forwarding import (FRONTS, MIB, SLEEPER, before, before_cgi, half_close, kept_get,
                                opening, send_until_blocked, sleeper_pids, wait_until_gone)


def own_path(request):
    return b"Content-Type: text/plain\r\n\r\n" + request.variables["SCRIPT_NAME"].encode()


def test_a_kept_connection_serves_answers_and_refusals_alike(site):
    gateway = before(site, site.recorder().address, "path = /\n[limit all]\nrate = 2/hour")
    connection = gateway.connect()
    assert [connection.exchange(kept_get(target)).status
            for target in ["/", "/none", "/", "/", "/"]] == [200, 404, 200, 429, 429]


def test_requests_sent_ahead_are_answered_in_order(site):
    connection = before(site, site.recorder(own_path).address).connect()
    connection.send(b"".join(kept_get(f"/{n}") for n in range(20)))
    assert [connection.read_answer().text for _ in range(20)] == [f"/{n}" for n in range(20)]


def test_the_end_of_an_empty_body_may_come_after_the_answer(site):
    connection = before(site, site.recorder().address, "path = /app").connect()
    assert connection.exchange(opening("GET", keep=True)).status == 404
    assert connection.exchange(fastcgi.record(fastcgi.STDIN) + kept_get("/app")).status == 200


def test_a_connection_that_is_not_kept_is_closed(site):
    connection = before(site, site.recorder().address).begin()
    assert connection.read_answer().status == 200
    assert connection.read_record() is None


def test_idle_kept_connections_hold_nobody_up(site):
    gateway = before(site, site.recorder().address, "[stintd]\nmax_requests = 1")
    idle = [gateway.connect() for _ in range(50)]
    assert {connection.exchange(kept_get()).status for connection in idle} == {200}
    assert gateway.get().status == 200
    assert idle[0].exchange(kept_get()).status == 200


def test_the_answer_has_the_requests_id_and_a_second_request_is_turned_down(site):
    app = site.recorder()
    connection = before(site, app.address).connect()
    app.hold()
    connection.send(fastcgi.request(gateways.variables(), request_id=300)
                    + fastcgi.request(gateways.variables(), request_id=2))
    refusal = connection.read_record()
    assert (refusal.request_id, refusal.content[4]) == (2, fastcgi.CANT_MPX_CONN)
    app.release()
    assert connection.read_record() == (fastcgi.STDOUT, 300, peers.PAGE)


def test_management_records_are_answered(site):
    connection = before(site, site.port(), "[stintd]\nmax_requests = 7").connect()
    asked = fastcgi.encode_pairs({"FCGI_MAX_REQS": "", "FCGI_MPXS_CONNS": "", "OTHER": ""})
    connection.send(fastcgi.record(fastcgi.GET_VALUES, asked, 0) + fastcgi.record(99, b"", 0))
    assert fastcgi.decode_pairs(connection.read_record().content) == [
        ("FCGI_MAX_REQS", "7"), ("FCGI_MPXS_CONNS", "0")]
    assert connection.read_record() == (fastcgi.UNKNOWN_TYPE, 0, bytes([99]) + bytes(7))


def test_replies_that_fill_the_output_do_not_stall_the_input(site):
    connection = before(site, site.recorder().address).connect()
    connection.send(fastcgi.record(99, b"", 0) * 8000 + kept_get())
    assert {connection.read_record().kind for _ in range(8000)} == {fastcgi.UNKNOWN_TYPE}
    assert connection.read_answer().status == 200


@pytest.mark.parametrize("front, tcp", [(FRONTS[0], False), (FRONTS[0], True), (FRONTS[1], False)])
@pytest.mark.parametrize("leave", [fastcgi.Connection.close, half_close])
def test_a_cgi_is_ended_when_its_client_goes(site, front, tcp, leave):
    gateway = before_cgi(site, SLEEPER, front=front, **({"listen": site.port()} if tcp else {}))
    connection = gateway.begin()
    pids = sleeper_pids(site)
    leave(connection)
    wait_until_gone(pids)


def test_a_cgi_is_ended_when_its_client_goes_with_an_upload_held_back(site):
    connection = before_cgi(site, SLEEPER).connect()
    send_until_blocked(connection, opening(CONTENT_LENGTH=str(MIB))
                       + fastcgi.stream(fastcgi.STDIN, bytes(MIB)))
    pids = sleeper_pids(site)
    connection.close()
    wait_until_gone(pids)


def test_abort_ends_even_a_cgi_that_ignores_sigterm(site):
    connection = before_cgi(site, f"trap '' TERM; {SLEEPER}").begin()
    pids = sleeper_pids(site)
    answer = connection.exchange(fastcgi.record(fastcgi.ABORT_REQUEST))
    assert (answer.stdout, answer.protocol_status) == (b"", fastcgi.REQUEST_COMPLETE)
    wait_until_gone(pids)


def test_a_fastcgi_handler_is_read_to_its_end_when_its_client_goes(site):
    app = site.recorder(peers.PAGE + bytes(4 * MIB))
    gateway = before(site, app.address, "keepalive = 1")
    app.hold()
    with gateway.begin() as connection:
        app.wait_for()
        connection.exchange(fastcgi.record(fastcgi.ABORT_REQUEST))
    app.release()
    assert gateway.get().stdout == app.answer
    assert len(app.connections) == 1


@pytest.mark.parametrize("keepalive, connections", [(0, 5), (2, 1)])
def test_connections_to_a_handler_are_kept_only_with_keepalive(site, keepalive, connections):
    app = site.recorder()
    assert before(site, app.address, f"keepalive = {keepalive}").statuses(5) == [200] * 5
    assert len(app.connections) == connections


def test_keepalive_is_a_hard_cap(site):
    app = site.recorder(own_path)
    gateway = before(site, app.address, "keepalive = 2\npath = /*/*")
    gateway.log.wait_for("event=started")
    before_any = gateway.descriptors()
    app.hold()
    waiting = [gateway.begin(f"/app/{n}") for n in range(12)]
    app.wait_for(2)
    assert gateway.get("/none").status == 404
    assert len(app.connections) == 2
    waiting.pop(5).close()
    app.release()
    assert [connection.read_answer().text for connection in waiting] == [
        f"/app/{n}" for n in range(12) if n != 5]
    # A connection whose worker is slow to read is replaced, so only those open at once are capped.
    wait_until(lambda: gateway.descriptors() <= before_any + 2, "spare connections to close")


def test_php_fpm_with_as_many_workers_as_keepalive_serves_a_crowd(site):
    page = site.write("a.php", "<?php echo strlen(file_get_contents('php://input'));")
    gateway = before(site, site.php_fpm(children=2).address, "keepalive = 2")
    bodies = [bytes(n % 3 * 40000) for n in range(30)]
    crowd = [gateway.connect() for _ in bodies]
    for connection, body in zip(crowd, bodies):
        sent = gateways.variables("POST", "/", body, SCRIPT_FILENAME=str(page))
        connection.send(fastcgi.request(sent, body))
    assert [int(connection.read_answer().text) for connection in crowd] == list(map(len, bodies))


def test_a_kept_connection_that_the_handler_has_closed_is_replaced(site):
    app = site.recorder()
    gateway = before(site, app.address, "keepalive = 1")
    for _ in range(3):
        assert gateway.get().status == 200
        app.connections[-1].close()
    assert len(app.requests) == 3


def test_a_handler_with_a_full_backlog_is_waited_for(site):
    address = site.address("busy")
    listener = site.enter_context(sockets.listen(address))
    listener.listen(0)
    gateway = before(site, address, "path = /")
    waiting = [gateway.begin() for _ in range(4)]
    assert gateway.get("/none").status == 404
    listener.settimeout(DEADLINE)
    for _ in waiting:
        with fastcgi.Connection(listener.accept()[0]) as connection:
            peers.read_request(connection)
            connection.send(fastcgi.stream(fastcgi.STDOUT, peers.PAGE) + fastcgi.end())
    assert [connection.read_answer().status for connection in waiting] == [200] * 4
