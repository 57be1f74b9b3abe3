"""What an outage costs and what it logs, beyond the table of faults."""
import signal

import pytest

from harness import programs, sockets, wait_until
from harness.outages.faults import Wire, guarded
from harness.outages.kit import (COUNTED, KINDS, LIMIT, LOGIN, Traffic, changes, fresh, grant,
                                 key_of, start)
from harness.outages.names import NAME, Names


@pytest.mark.parametrize("kind", KINDS)
def test_starting_while_redis_is_down(site, kind):
    redis = site.redis()
    redis.stop()
    gateway = start(site, kind, LIMIT, redis=redis)
    assert gateway.statuses(3) == (COUNTED if kind == "stintd" else [200] * 3)
    redis.start()
    gateway.log.wait_for("event=redis_up")
    assert gateway.statuses(3) == COUNTED
    assert redis.client.get(key_of("192.0.2.1")) == "2"
    assert changes(gateway) == ["down", "up"]


def test_the_daemon_names_a_wrong_password_before_any_request(site):
    gateway = start(site, "stintd", LIMIT + "[redis]\npassword = not-this-one",
                    redis=site.redis(password="right"))
    gateway.log.wait_for("event=redis_down .*WRONGPASS")
    assert "not-this-one" not in gateway.log.text


def test_a_server_that_echoes_the_password_does_not_get_it_logged(site):
    gateway = start(site, "stintd", LIMIT + "[redis]\npassword = open-sesame",
                    redis=site.redis("--rename-command", "AUTH", ""))
    gateway.log.wait_for("event=redis_down .*unknown command")
    assert "sesame" not in gateway.log.text


@pytest.mark.parametrize("policy, status", [("allow", 200), ("deny", 503)])
def test_plain_cgi_follows_the_policy(site, policy, status):
    gateway = site.stint_cgi(f"{LIMIT}[handler app]\nfastcgi = {site.recorder().address}\n"
                             f"[redis]\nserver = {site.port()}\non_failure = {policy}")
    answer = gateway.get()
    assert (answer.status, answer.headers["X-RateLimit-Limit"]) == (status, None)
    assert "event=redis_down" in answer.stderr


def test_deny_spares_requests_that_no_limit_would_refuse(site):
    gateway = start(site, "stintd", f"""
        [redis]
        server = {site.port()}
        on_failure = deny
        [limit enforced]
        path = /api
        rate = 1/hour
        [limit watched]
        path = /page
        rate = 1/hour
        mode = watch
        """)
    assert [gateway.get(path).status for path in ["/api", "/page", "/"]] == [503, 200, 200]


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_first_request_waits_for_a_redis_that_never_replies(site, kind):
    heard = []

    def listen(connection):
        while data := connection.socket.recv(65536):
            heard.append(data)

    server = site.peer(listen).address
    gateway = start(site, kind, f"{LIMIT}[redis]\nserver = {server}\ntimeout = 100ms")
    assert gateway.get(addr="192.0.2.1").status == 200
    assert gateway.statuses(2, addr="192.0.2.2") == [200, 200]
    wait_until(lambda: b"(probe)" in b"".join(heard), "a probe")
    assert b"192.0.2.2" not in b"".join(heard)
    assert len(gateway.log.lines("redis_down .*no answer within the timeout")) == 1


def test_unanswered_calls_are_bounded_though_clients_hang_up(site):
    redis = site.redis()
    gateway = start(site, "stintd", LIMIT + "[stintd]\nmax_requests = 10\n[redis]\ntimeout = 1min",
                    redis=redis)
    gateway.get()
    redis.send_signal(signal.SIGSTOP)
    for _ in range(20):
        for connection in [gateway.begin(addr=fresh()) for _ in range(10)]:
            connection.close()
    assert gateway.get().status == 503
    redis.send_signal(signal.SIGCONT)
    wait_until(lambda: gateway.get().status == 200)
    assert len(redis.keys()) <= 11


def test_a_call_whose_reply_is_lost_is_not_repeated(site):
    redis = site.redis()
    wire = Wire(site, redis.address)
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {wire.address}\ntimeout = 9s")
    gateway.get(addr=fresh())
    wire.cutting = True
    assert gateway.get().status == 200
    wire.cutting = False
    gateway.log.wait_for("event=redis_up")
    assert redis.client.get(key_of("192.0.2.1")) == "1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_connection_closed_while_idle_is_no_outage(site, kind):
    redis = site.redis()
    gateway = start(site, kind, LIMIT + "path = /\n", redis=redis)
    gateway.get()
    redis.client.client_kill_filter(_type="normal", skipme=True)
    assert gateway.get("/unlimited").status == 200
    assert gateway.statuses(2) == [200, 429]
    assert changes(gateway) == []


def test_a_full_redis_does_not_grow_with_sliding_logs(site):
    redis = site.redis("--maxmemory-policy", "noeviction")
    text = "[limit a]\nalgorithm = sliding-log\nrate = 2/hour"
    gateways = [start(site, kind, text, redis=redis) for kind in KINDS]
    for gateway in gateways:
        gateway.get(addr=fresh())
    before = redis.keys()
    redis.client.config_set("maxmemory", 1)
    with Traffic(gateways, pause=0) as traffic:
        traffic.flow(100)
    assert set(traffic.total) == {200} and redis.keys() == before
    assert all(len(gateway.log.lines("event=redis_down .*OOM")) == 1 for gateway in gateways)


def test_probes_slow_down_and_leave_nothing_behind(site):
    redis = guarded(site)
    gateway = start(site, "stintd", LIMIT, redis=redis)
    gateway.get()
    redis.client.config_set("maxmemory", 1)
    gateway.get()
    first = redis.calls("evalsha")
    wait_until(lambda: redis.calls("evalsha") >= first + 5, "five probes")
    redis.client.config_set("maxmemory", 0)
    # The shortest pauses that the jitter allows: 25, 50, 100, 200 and 250 ms.
    assert int(gateway.log.wait_for("event=redis_up").partition("down_ms=")[2]) >= 625
    wait_until(lambda: redis.keys() == [key_of("192.0.2.1")], "the probe's key to expire")


def test_a_redis_that_passes_every_probe_and_fails_again_is_probed_less_often(site):
    redis = guarded(site)
    redis.client.execute_command("ACL", "SETUSER", "stintd", "resetkeys", "~*(probe)*")
    gateway = start(site, "stintd", f"{LIMIT}[redis]\n{LOGIN}", redis=redis)
    with Traffic([gateway]):
        # Outages that each began with the first pause would all end within about 50 ms.
        gateway.log.wait_for(r"event=redis_up .* down_ms=(2[5-9]\d|[3-9]\d\d|\d{4})", 2)


def test_a_new_cause_of_a_lasting_outage_is_logged_once(site):
    redis = site.redis()
    redis.stop()
    gateway = start(site, "stintd", f"{LIMIT}[redis]\n{LOGIN}", redis=redis)
    gateway.log.wait_for("event=redis_down")
    redis.start()
    gateway.log.wait_for(f"event=redis_still_down server={redis.address} .*WRONGPASS")
    tries = redis.client.info()["total_connections_received"]
    wait_until(lambda: redis.client.info()["total_connections_received"] > tries, "another probe")
    grant(redis)
    gateway.log.wait_for("event=redis_up")
    assert len(gateway.log.lines("event=redis_")) == 3


@pytest.mark.parametrize("says", [b"+OK POP3 ready\r\n" * 3, b"HTTP/1.1 400 Bad Request\r\n\r\n",
                                  b"*1\r\n:1\r\n+more\r\n", b"*2\r\n:1\r\n$-1\r\n"],
                         ids=["mail", "web", "one reply too many", "another script"])
def test_a_server_that_is_not_redis_is_an_outage(site, says):
    def serve(connection):
        while connection.socket.recv(65536):
            connection.send(says)

    server = site.peer(serve)
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {server.address}\ntimeout = 2s")
    assert gateway.statuses(3) == COUNTED
    wait_until(lambda: len(server.connections) >= 2, "another try")
    assert gateway.running and changes(gateway) == ["down"]


def test_a_reply_that_nobody_asked_for_ends_the_connection(site):
    redis = site.redis()
    wire = Wire(site, redis.address)
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {wire.address}\ntimeout = 9s")
    assert gateway.get().status == 200 and redis.client.get(key_of("192.0.2.1")) == "1"
    wire.peer.connections[0].send(b"+surprise\r\n")
    wait_until(lambda: wire.ended, "the gateway to hang up")
    assert gateway.get().status == 200


def test_starting_while_the_name_does_not_resolve(site):
    redis, names = site.redis(tcp=True), Names(site)
    server = f"{NAME}:{sockets.parse(redis.address)[1][1]}"
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {server}\ntimeout = 2s",
                    env=names.env)
    gateway.log.wait_for("event=redis_down .*its name does not resolve")
    assert gateway.statuses(3) == COUNTED
    names.point("127.0.0.1")
    gateway.log.wait_for("event=redis_up")
    assert gateway.get().status == 200 and key_of("192.0.2.1") in redis.keys()


def test_a_silent_name_server_holds_nothing_up(site):
    redis, names = site.redis(tcp=True), Names(site)
    names.point("127.0.0.1")
    server = f"{NAME}:{sockets.parse(redis.address)[1][1]}"
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {server}\ntimeout = 2s",
                    env=names.env)
    names.silent = True
    redis.stop()
    assert gateway.statuses(3, addr=fresh()) == COUNTED
    wait_until(lambda: names.questions, "a question about the name")
    redis.start()
    gateway.log.wait_for("event=redis_up")
    assert gateway.get().status == 200 and key_of("192.0.2.1") in redis.keys()


@pytest.mark.once
def test_tls_is_an_error_unless_the_build_has_it(site):
    has_tls = "#define HAVE_HIREDIS_SSL" in (programs.BUILD / "config.h").read_text()
    done = site.check("[redis]\nserver = 127.0.0.1\ntls = yes\n[handler a]\nfastcgi = 9000")
    assert (done.returncode, "this build has no TLS" in done.stderr) == (
        (0, False) if has_tls else (1, True))


def test_a_server_that_never_answers_the_login_is_dialled_again(site):
    def listen(connection):
        while connection.socket.recv(65536):
            pass

    server = site.peer(listen)
    gateway = start(site, "stintd", f"{LIMIT}[redis]\nserver = {server.address}\npassword = any")
    assert gateway.statuses(3) == COUNTED
    wait_until(lambda: len(server.connections) >= 2, "another try")
    assert changes(gateway) == ["down"]
