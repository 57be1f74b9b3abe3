"""What depends on mod_stintd's report: slots, queues, `count`, and passwords."""
import base64
import hashlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fastcgi, gateways, module, process, wait_until
from harness.module import Gate, begun, metric

METRICS = "[handler metrics]\nbuiltin = metrics\nmount = /metrics\n"
HELD = "GET /cgi-bin/held HTTP/1.0\r\n\r\n"


def start(site, limits, config="", redis=None, **options):
    site.write("html/index.php", "<?php http_response_code((int)($_GET['status'] ?? 200));")
    gateway = site.stintd(METRICS + limits, redis=redis)
    return gateway, module.apache(site, module.ON + config, **options)


def gauge(gateway, name):
    return metric(gateway.get("/metrics", addr="127.0.0.1"), name)


def test_a_slot_is_held_until_the_page_ends_or_its_worker_is_killed(site):
    gateway, web = start(site, "[limit cap]\nper = all\nrunning = 1")
    gate = Gate(site)
    with begun(web, HELD):
        worker = gate.wait_for(1)
        assert web.get().status == 429
        assert worker in web.descendants()
        # Its program lives on, and must not have inherited the connection.
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: web.get().status == 200, "the slot to be free")
    with begun(web, HELD) as client:
        gate.wait_for(2)
        assert web.get().status == 429
        gate.open()
        assert client.makefile().read().endswith("held\n")
    # The end is reported before the client has its answer.
    assert web.statuses(50) == [200] * 50
    assert not gateway.log.lines("connection_error")


def test_an_end_that_is_reported_just_before_the_next_question_is_seen_first(site):
    gateway = site.stintd("[limit cap]\nrunning = 1")
    question = (fastcgi.record(fastcgi.BEGIN_REQUEST, b"ST\x01\x01\x00\x00\x00\x10")
                + fastcgi.request(gateways.variables())[len(fastcgi.begin()):-8])
    first, second = gateway.connect(), gateway.connect()
    assert first.exchange(question).stdout.startswith(b"Stintd-Verdict: report")
    assert second.exchange(question).status == 429
    # The daemon wakes to both, and may read them in either order.
    gateway.send_signal(signal.SIGSTOP)
    second.send(question)
    first.send(fastcgi.record(fastcgi.STDIN, b""))
    gateway.send_signal(signal.SIGCONT)
    assert second.read_answer().stdout.startswith(b"Stintd-Verdict: report")


def test_waiters_are_not_taken_for_a_failure_and_hold_a_quarter_of_the_workers(site):
    gateway, web = start(site, "[limit cap]\nper = all\nrunning = 1\nqueue = 50\nwait = 30s\n"
                         "[limit slow]\nrate = 2/5s\nalgorithm = leaky-bucket\nparam = slow",
                         mpm="event", workers=8)
    site.write("html/plain", "plain")
    gate = Gate(site)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(web.get, "/cgi-bin/held")
        gate.wait_for(1)
        waiters = []
        for count in 1, 2:
            waiters.append(pool.submit(web.get, "/cgi-bin/held"))
            wait_until(lambda: gauge(gateway, "requests_waiting") == count, "a waiter")
        assert web.get("/cgi-bin/held").status == 429
        other = pool.submit(web.get, "/cgi-bin/held", addr="127.0.0.2")
        assert waiters[1].result().status == 429
        assert web.get("/plain").status == 200
        gate.open()
        assert [each.result().status for each in (first, waiters[0], other)] == [200] * 3
    # The second waits 2.5 s for its turn, which is longer than the module bears silence.
    answers = [web.get("/cgi-bin/held?slow") for _ in range(2)]
    assert [answer.headers["X-RateLimit-Limit"] for answer in answers] == ["2", "2"]
    assert not web.log.lines("stintd at")


def test_a_leaky_bucket_delays_no_more_than_a_quarter_of_the_workers(site):
    gateway, web = start(site, "[limit slow]\nrate = 6/min\nalgorithm = leaky-bucket\nwait = 1min")
    assert web.get().status == 200
    with begun(web, "GET / HTTP/1.0\r\n\r\n"):
        wait_until(lambda: gauge(gateway, 'requests_total{outcome="admitted"}') == 2, "a waiter")
        assert web.get().status == 429
        assert gauge(gateway, 'requests_total{outcome="refused"}') == 1
        gateway.stop(signal.SIGKILL)


def test_a_slow_client_loses_a_shared_slot_but_not_its_own_and_spends_no_time(site):
    limits = "".join(f"[limit {name}]\nparam = {name}\nper = all\nrunning = 1\n"
                     for name in ["reads", "sends", "works"])
    gateway, web = start(site, limits + "[limit own]\nrunning = 1\n[limit time]\nper = all\n"
                         "unless = works\ncount = time\nrate = 2500ms/hour\n"
                         "[match works]\npath = /works.php", workers=5)
    site.write("html/big.php", "<?php while (true) echo str_repeat('x', 65536);")
    site.write("html/works.php", """<?php echo str_repeat('x', 20000); flush();
        while (!file_exists('open')) usleep(20000);""")
    with ThreadPoolExecutor() as pool:
        works = pool.submit(web.post, "/works.php?works", b"a=b", addr="127.0.0.4")
        wait_until(lambda: gauge(gateway, 'requests_total{outcome="admitted"}') == 1, "the page")
        with begun(web, "GET /big.php?reads HTTP/1.0\r\n\r\n", "127.0.0.2"), \
                begun(web, "POST /?sends HTTP/1.0\r\nContent-Length: 9\r\nContent-Type: "
                      "application/x-www-form-urlencoded\r\n\r\na=", "127.0.0.3"):
            wait_until(lambda: gauge(gateway, 'requests_total{outcome="admitted"}') == 3, "both")
            for target in "/?reads", "/?sends":
                wait_until(lambda: web.get(target).status == 200, "the shared slot to be free")
            assert [web.get(addr=addr).status for addr in ["127.0.0.2", "127.0.0.3"]] == [429] * 2
            assert web.get("/?works").status == 429
        site.write("html/open", "")
        assert works.result().status == 200
    for addr in "127.0.0.2", "127.0.0.3":
        wait_until(lambda: web.get(addr=addr).status == 200, "the client's own slot to be free")
    assert not gateway.log.lines("limit=time")


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_statuses_and_time_are_charged(site, store):
    _, web = start(site, """
[limit failures]
count = status 403
rate = 2/hour
ban = 2hour
login_cookie = member
[limit time]
path = /slow.php
count = time
rate = 100ms/hour
""", redis=site.redis() if store == "redis" else None)
    site.write("html/slow.php", "<?php usleep(110000);")
    site.write("html/login.php", "<?php http_response_code(403); setcookie('member', 'yes');")
    assert web.statuses(3) + web.statuses(3, "/login.php") == [200] * 3 + [403] * 3
    assert web.statuses(3, "/?status=403") == [403, 403, 429]
    assert int(web.get().headers["Retry-After"]) > 3600
    assert web.get("/slow.php", addr="127.0.0.2").status == 200
    wait_until(lambda: web.get("/slow.php", addr="127.0.0.2").status == 429, "the time's charge")
    assert web.get(addr="127.0.0.2").status == 200


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"ann:{password}".encode()).decode()}


def test_guessing_apaches_own_passwords_is_stopped(site):
    gateway, web = start(site, "[limit guesses]\ncount = status 401\nrate = 3/hour\n"
                         "[limit pages]\npath = /index.php\nrate = 1/hour\nban = 1hour", workers=12)
    digest = base64.b64encode(hashlib.sha1(b"right").digest()).decode()
    lock = ("AuthType Basic\nAuthName private\nRequire valid-user\n"
            f"AuthUserFile {site.write('passwords', 'ann:{SHA}' + digest)}\n")
    site.write("html/401.php", "<?php echo 'Who?';")
    places = {"plain": lock, "custom": lock + "ErrorDocument 401 /401.php",
              "index": f"<Files index.php>\n{lock}</Files>"}
    for number, (name, htaccess) in enumerate(places.items()):
        site.write(f"html/{name}/.htaccess", htaccess)
        site.write(f"html/{name}/index.php", "<?php echo 'secret';")
        client = {"target": f"/{name}/", "addr": f"127.0.1.{number + 1}"}
        # A browser's first request has no password, and is no guess.
        assert web.statuses(4, **client) == [401] * 4
        assert web.statuses(4, **client, headers=basic("right")) == [200] * 4
        assert web.statuses(4, **client, headers=basic("wrong")) == [401] * 3 + [429], name
        refusal = web.get(**client, headers=basic("right"))
        assert refusal.status == 429 and refusal.text.startswith("Too Many Requests")
        assert refusal.headers["Retry-After"] and not refusal.headers["WWW-Authenticate"]

    site.write("html/plain/file", "secret")
    with ThreadPoolExecutor(8) as pool:
        guesses = list(pool.map(lambda i: web.get("/plain/file", headers=basic(i)).status,
                                range(24)))
    guesses += web.statuses(3, "/plain/file", headers=basic("wrong"))
    assert sorted(guesses) == [401] * 3 + [429] * 24

    assert site.stintctl(gateway.ini, "ban", "127.0.2.1", "1h").returncode == 0
    assert web.get("/plain/file", addr="127.0.2.1", headers=basic("wrong")).status == 429


def test_an_error_page_takes_a_slot_and_meets_bans_but_spends_no_rate(site):
    _, web = start(site, "[limit cap]\nper = all\nrunning = 1\n"
                   "[limit pages]\nrate = 1/hour\nban = 1hour\n"
                   "[limit scans]\ncount = status 404\nrate = 1/hour",
                   "ErrorDocument 404 /cgi-bin/held")
    gate = Gate(site)
    with begun(web, "GET /missing.png HTTP/1.0\r\n\r\n") as client:
        gate.wait_for(1)
        assert web.get("/missing.png", addr="127.0.0.2").status == 429
        gate.open()
        assert client.makefile().read().endswith("held\n")
    assert web.statuses(3, "/missing.png") == [404] * 3
    assert web.statuses(2) + web.statuses(1, "/missing.png") == [200, 429, 429]


def test_http2_and_compression(site):
    _, web = start(site, "[limit cap]\nrunning = 1\n[limit failures]\ncount = status 403\n"
                   "rate = 2/hour", "Protocols h2c http/1.1\nSetOutputFilter DEFLATE",
                   mpm="event", modules=["http2", "filter", "deflate"])
    site.cgi("deny", "printf 'Status: 403\\nContent-Type: text/plain\\n\\nno %s' $(wc -c)")
    said = [process.run("curl", "-s", "--compressed", "--http2-prior-knowledge", "-d", body,
                        "-w", " %{http_version} %{http_code}", f"{web.url}/cgi-bin/deny").stdout
            for body in ["x" * 99999, "x" * 99999, ""]]
    assert said[:2] == ["no 99999 2 403"] * 2
    assert said[2].startswith("Too Many Requests") and said[2].endswith(" 2 429")
