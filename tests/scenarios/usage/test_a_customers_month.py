"""The recipe of a paid API, as one customer's month over three gateways before php-fpm."""
import collections
import csv
import datetime
import itertools
import signal
import time

import pytest

from harness import account, manual, programs, wait_until

PAGE = """<?php
$status = isset($_GET['fail']) ? 500 : 200;
$cost = $status == 500 ? 0 : (strpos($_SERVER['REQUEST_URI'], '/export') ? 250 : 1);
file_put_contents(__DIR__ . '/../book', "$_SERVER[STINTD_KEY_NAME] $cost\\n",
                  FILE_APPEND | LOCK_EX);
http_response_code($status);
"""
EXPORT = "/api.php/export"


@pytest.mark.long
def test_the_invoice_equals_the_handlers_own_count(site):
    def set_clock(date):
        ahead = datetime.datetime.fromisoformat(f"{date}T12:00+00:00").timestamp() - time.time()
        site.write("clock.new", f"{ahead:+.0f}").replace(site.path / "clock")

    def next_step(digest=""):
        done = site.stintctl(gateways[0].ini, *next(steps).replace("DIGEST", digest).split()[1:])
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def get(target="/api.php", gateway=None):
        answer = (gateway or next(turns)).get(target, HTTP_X_API_KEY=key, SCRIPT_FILENAME=str(page))
        statuses[answer.status] += 1
        return answer

    def everywhere(holds):
        for gateway in gateways:
            wait_until(lambda: holds(get("/api.php?fail", gateway)), "each gateway's notice")

    def warnings():
        return [line for gateway in gateways for line in gateway.log.lines("quota_warning")]

    def book():
        return [int(line.split()[1]) for line in (site.path / "book").read_text().splitlines()]

    set_clock("2027-01-15")
    page = site.write("html/api.php", PAGE)
    site.php_fpm()
    redis = site.redis("--appendonly", "yes")
    text = manual.block("recipes", "A paid API", "ini").replace("www-data", account.USER.pw_name)
    text = text.replace("127.0.0.1:6379", f"{redis.address}\ntimeout = 1s").replace(
        "usage = yes", "usage = yes\nusage_folder = journals")
    gateways = [site.stintd(text.replace("listen = /run/stintd/stintd.sock\n", ""),
                            env=programs.faked_clock(site.path / "clock")) for _ in range(3)]
    turns, statuses = itertools.cycle(gateways), collections.Counter()
    steps = (line.partition("#")[0]
             for line in manual.block("recipes", "A paid API", "sh").splitlines())

    # Sign-up, and a burst.
    key = next_step()
    assert [get().status for _ in range(10)] == [200] * 10
    assert "bursts" in wait_until(lambda: get().text)

    # The upgrade, and one warning at 80%.
    next_step()
    everywhere(lambda answer: answer.headers["X-RateLimit-Limit"] == "600")
    assert [get(EXPORT).status for _ in range(159)] == [200] * 159 and not warnings()
    assert [get(EXPORT).status for _ in range(41)] == [200] * 40 + [429]
    wait_until(warnings, "the warning")

    # A top-up.
    next_step()
    for gateway in gateways:
        wait_until(lambda: get(EXPORT, gateway).status == 200, "the top-up")

    # A suspension, and its end.
    next_step()
    everywhere(lambda answer: "banned" in answer.text)
    next_step()
    everywhere(lambda answer: answer.status == 500)

    # A new key takes the old one's place.
    old_digest = site.stintctl(gateways[0].ini, "key", "list").stdout.splitlines()[1].split()[2]
    new_key = next_step()
    next_step(old_digest)
    everywhere(lambda answer: answer.status == 401)
    key = new_key
    everywhere(lambda answer: answer.status == 500)

    # Redis freezes, and the month ends meanwhile.
    redis.send_signal(signal.SIGSTOP)
    waiting = [gateway.begin("/api.php", HTTP_X_API_KEY=key, SCRIPT_FILENAME=str(page))
               for gateway in gateways]
    assert [connection.read_answer().status for connection in waiting] == [200] * 3
    assert [get(EXPORT).status for _ in range(6)] == [200] * 6
    january = book()
    set_clock("2027-02-01")
    assert [get().status for _ in range(3)] == [200] * 3
    redis.send_signal(signal.SIGCONT)
    wait_until(lambda: "acme,3,0,3" in site.stintctl(
        gateways[0].ini, "usage", "--to", "2027-02", "--csv").stdout, "February's usage")
    for gateway in gateways:
        gateway.stop()

    assert list(csv.DictReader(next_step().splitlines())) == [{
        "name": "acme", "admitted": str(len(january)), "refused": str(statuses[429]),
        "cost": str(sum(january))}]
    assert sum(january) > 50000 and len(warnings()) == 1
