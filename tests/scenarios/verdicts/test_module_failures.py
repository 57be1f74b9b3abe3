"""mod_stintd when the daemon is stopped, frozen, replaced, or not stintd at all."""
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fastcgi, module, wait_until

LIMIT = "[limit pages]\nrate = 1000/hour"
STRICT = "<Location /strict.php>\nStintdOnFailure deny\n</Location>\n"


def limited(web):
    answer = web.get()
    assert (answer.status, answer.text) == (200, "page")
    return answer.headers["X-RateLimit-Limit"] is not None


@pytest.fixture(autouse=True)
def pages(site):
    for name in "index.php", "strict.php":
        site.write(f"html/{name}", "<?php echo 'page';")


def test_pages_are_served_while_the_daemon_is_stopped_and_limited_once_it_is_back(site):
    web = module.apache(site, module.ON + STRICT + "ErrorDocument 503 /index.php")
    assert not limited(web)
    gateway = site.stintd(LIMIT)
    assert all(limited(web) for _ in range(8))
    gateway.restart()
    assert all(limited(web) for _ in range(8))
    gateway.stop()
    assert not any(limited(web) for _ in range(8))
    assert (web.get("/strict.php").status, web.get("/missing").status) == (503, 404)
    gateway.start()
    assert all(limited(web) for _ in range(8)) and web.get("/strict.php").status == 200
    assert len(web.log.lines("gives no verdict")) == len(web.log.lines("answers again")) == 2


@pytest.mark.parametrize("tcp", [False, True])
def test_a_frozen_daemon_is_asked_no_more_until_it_wakes(site, tcp):
    gateway = site.stintd(LIMIT, listen=site.address("stintd", tcp))
    web = module.apache(site, f"{module.ON}StintdSocket {gateway.address}\n{STRICT}")
    assert limited(web)
    gateway.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(limited, [web] * 2))
    assert not any(limited(web) for _ in range(40))
    assert web.get("/strict.php").status == 503
    gateway.send_signal(signal.SIGCONT)
    wait_until(lambda: limited(web), "limiting to resume")
    # No worker waited for it again, or it would now have found that one's question too.
    assert int(web.get().headers["X-RateLimit-Remaining"]) >= 1000 - 5
    assert len(web.log.lines("gives no verdict")) == len(web.log.lines("answers again")) == 1


def stdout(content):
    return fastcgi.record(fastcgi.STDOUT, content) + fastcgi.record(fastcgi.END_REQUEST, bytes(8))


def test_a_peer_that_answers_nonsense_is_a_failure(site):
    answers = [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"", stdout(b"Status: 429\r\n\r\n")[:12],
               fastcgi.record(fastcgi.END_REQUEST, b"\0\0\0\0\3\0\0\0"),
               stdout(b"no head"), stdout(b"Status: 429\r\n"), stdout(b"A: b\0\r\n\r\n"),
               stdout(b"Status: soon\r\n\r\n"), stdout(b"Status: 99\r\n\r\n")]
    now = []

    def serve(connection):
        connection.socket.recv(65536)
        connection.send(now[-1])

    web = module.apache(site, f"{module.ON}StintdSocket {site.peer(serve).address}\n{STRICT}")
    for answer in answers:
        now.append(answer)
        assert not limited(web) and web.get("/strict.php").status == 503, answer
    assert not web.log.lines("exit signal")


def test_the_daemon_refuses_another_version_of_the_protocol(site):
    gateway = site.stintd(LIMIT)
    begin = fastcgi.record(fastcgi.BEGIN_REQUEST, b"ST\x01\x02\x00\x00\x00\x10")
    answer = gateway.connect().exchange(begin + fastcgi.record(fastcgi.PARAMS, b""))
    assert (answer.stdout, answer.protocol_status) == (b"", fastcgi.UNKNOWN_ROLE)
    gateway.log.wait_for("mod_stintd speaks version 2 .* this daemon version 1")
