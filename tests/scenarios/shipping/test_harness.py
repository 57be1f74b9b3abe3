"""The harness itself: a check that cannot fail would hide faults in every other scenario."""
import sys

import pytest

from harness import Site, fastcgi, gateways, process, sockets

pytestmark = pytest.mark.once


def impostor(site, on_term):
    script = f"""import os, signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: {on_term})
listener = socket.socket(socket.AF_UNIX); listener.bind(sys.argv[1]); listener.listen()
while True: listener.accept()"""
    address = site.address("impostor")
    return site.start(gateways.Gateway(None, [sys.executable, "-c", script, address], address,
                                       site.path / "impostor.log"))


@pytest.mark.parametrize("on_term, complaint", [
    ("os._exit(3)", "ended with 3"),
    ("(os.write(2, b'==1==ERROR: LeakSanitizer: leaks'), os._exit(0))", "LeakSanitizer"),
])
def test_a_gateway_that_ends_badly_fails_the_test(on_term, complaint):
    with pytest.raises(AssertionError, match=complaint), Site() as site:
        pid = impostor(site, on_term).pid
    assert not process.alive(pid)
    assert not site.path.exists()


def test_the_fastcgi_client_is_understood_by_php_fpm(site):
    page = site.write("a.php", "<?php error_log('note'); echo strlen(file_get_contents("
                               "'php://input')), $_SERVER['LONG'];")
    sent = gateways.variables("POST", "/", bytes(70000), SCRIPT_FILENAME=str(page), LONG="x" * 200)
    with fastcgi.Connection(sockets.connect(site.php_fpm().address)) as connection:
        answer = connection.exchange(fastcgi.request(sent, bytes(70000)))
    assert (answer.status, answer.text) == (200, "70000" + "x" * 200)
    assert "note" in answer.stderr


def test_the_recorder_is_understood_by_lighttpd(site):
    app = site.recorder(tcp=True)
    web = site.lighttpd(f"""server.modules += ("mod_fastcgi")
        fastcgi.server = ("/" => (("host" => "127.0.0.1", "port" => {app.address.split(":")[1]},
                                   "check-local" => "disable")))""")
    assert web.post("/a?b", bytes(70000), addr="127.0.0.9").text == "hello\n"
    assert app.requests[0].variables["REMOTE_ADDR"] == "127.0.0.9"
    assert app.requests[0].body == bytes(70000)


@pytest.mark.parametrize("tcp", [False, True])
def test_redis_comes_back_empty_at_the_same_address(site, tcp):
    redis = site.redis(tcp=tcp, password="secret")
    redis.client.set("a", 1)
    assert redis.keys() == ["a"]
    redis.restart()
    assert redis.keys() == []
