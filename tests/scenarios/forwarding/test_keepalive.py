"""Kept connections to real php-fpm, through reloads, retiring workers and work after the answer."""
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fastcgi, peers, wait_until
from harness.forwarding import before

ANSWER = fastcgi.stream(fastcgi.STDOUT, peers.PAGE) + fastcgi.end()
# With ?stall it hangs until php-fpm is reloaded. With ?linger it answers, and then works on.
PAGE = """<?php
    file_put_contents(__DIR__ . "/runs", $_SERVER["REQUEST_METHOD"][0], FILE_APPEND);
    if (isset($_GET["stall"]) && !file_exists(__DIR__ . "/reloaded")) {
        file_put_contents(__DIR__ . "/runs", "S", FILE_APPEND);
        while (true) sleep(100);
    }
    echo getmypid();
    if (isset($_GET["linger"])) { fastcgi_finish_request(); sleep(100); }
    """


def php_site(site, workers=4, keepalive=4, tcp=False):
    fpm = site.php_fpm(children=workers, tcp=tcp)
    script = f"env = SCRIPT_FILENAME={site.write('a.php', PAGE)}\ntimeout = 5s"
    return fpm, before(site, fpm.address, f"keepalive = {keepalive}\n{script}")


def fill_the_pool(gateway, workers=4):
    """Returns once a kept connection holds each of the workers."""
    seen = set()

    def burst():
        seen.update(each.read_answer().text for each in [gateway.begin() for _ in range(8)])
        return len(seen) == workers

    wait_until(burst, "every worker to serve")


def test_workers_that_retire_cost_no_request_and_no_post_runs_twice(site):
    fpm, gateway = php_site(site)
    with open(fpm.log.path.with_suffix(".conf"), "a") as pool:
        pool.write("pm.max_requests = 5\n")
    fpm.restart()
    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(
            lambda n: gateway.get() if n % 4 else gateway.post(body=bytes(n % 8)), range(240)))
    assert {answer.status for answer in answers} == {200}
    assert (site.path / "runs").read_text().count("P") == 60


def test_a_reload_of_php_fpm_costs_no_get(site):
    fpm, gateway = php_site(site)
    fill_the_pool(gateway)
    sent = [gateway.begin("/?stall") for _ in range(8)]
    wait_until(lambda: (site.path / "runs").read_text().count("S") == 4, "the workers to stall")
    site.write("reloaded", "")
    fpm.send_signal(signal.SIGUSR2)
    assert [each.read_answer().status for each in sent] == [200] * 8


@pytest.mark.parametrize("method, partly, status, sent", [
    ("GET", b"", 200, 3), ("HEAD", b"", 200, 3), ("GET", ANSWER[:1], 502, 2)])
def test_what_is_sent_again_when_a_kept_connection_dies(site, method, partly, status, sent):
    requests = []

    def answer_once(connection):
        for reply in ANSWER, partly:
            if request := peers.read_request(connection):
                requests.append(request)
                connection.send(reply)

    gateway = before(site, site.peer(answer_once).address, "keepalive = 1")
    assert [gateway.request(method, "/").status for _ in range(2)] == [200, status]
    assert [request.pairs for request in requests] == [requests[0].pairs] * sent


@pytest.mark.parametrize("method, body, runs", [
    ("GET", None, 2), ("GET", b"x", 1), ("POST", b"", 1), ("POST", b"x", 1), ("DELETE", None, 1)])
def test_a_request_that_kills_its_worker_runs_at_most_twice_and_only_if_safe(
        site, method, body, runs):
    fatal = []

    def serve(connection):
        while (request := peers.read_request(connection)):
            if request.variables["SCRIPT_NAME"] == "/fatal":
                return fatal.append(request)
            connection.send(ANSWER)

    gateway = before(site, site.peer(serve).address, "keepalive = 4")
    assert [gateway.get().status, gateway.request(method, "/fatal", body).status] == [200, 502]
    assert len(fatal) == runs


@pytest.mark.parametrize("keepalive, tcp", [(4, False), (4, True), (1, False)])
def test_nobody_waits_for_a_worker_that_has_answered_and_works_on(site, keepalive, tcp):
    _, gateway = php_site(site, keepalive=keepalive, tcp=tcp)
    fill_the_pool(gateway, keepalive)
    busy = gateway.get("/?linger").text
    (site.path / "runs").unlink()
    answers = [each.read_answer() for each in [gateway.begin() for _ in range(12)]]
    assert {answer.status for answer in answers} == {200}
    assert busy not in {answer.text for answer in answers}
    assert (site.path / "runs").read_text() == "G" * 12


@pytest.mark.parametrize("old, new", [("[handler app]", "[handler renamed]"),
                                      ("keepalive = 4", "keepalive = 0"),
                                      ("php-fpm.sock", "link.sock")])
def test_connections_that_were_kept_before_a_reload_hold_no_worker_from_it(site, old, new):
    fpm, gateway = php_site(site)
    (site.path / "link.sock").symlink_to(fpm.address)
    fill_the_pool(gateway)
    gateway.ini.write_text(gateway.ini.read_text().replace(old, new))
    assert site.stintctl(gateway.ini, "reload").returncode == 0
    assert gateway.get().status == 200


def test_a_keepalive_above_the_number_of_workers_hangs_nobody(site):
    _, gateway = php_site(site, workers=1)
    assert [each.read_answer().status for each in [gateway.begin() for _ in range(8)]] == [200] * 8
