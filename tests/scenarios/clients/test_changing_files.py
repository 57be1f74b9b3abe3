"""Key files and address files that are large, change, or go bad while the gateway runs."""
import json
import re
import signal
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.outages.kit import edit

RULES = """
[stintd]
deny = @denied
[keys]
file = keys
[limit api]
per = key
rate = 100000/hour
rate.pro = 200000/hour
"""
MANY = 10_000


def many_keys(prefix):
    return "".join(f"{prefix}-{n} customer-{n} pro\n" for n in range(MANY)).encode()


def many_networks(first):
    return "".join(f"{first}.100.{n // 100}.{n % 100}/32\n" for n in range(MANY)).encode()


def start(site, keys=b"one alice pro\n", denied=b"203.0.113.1\n", how=None, more="", **options):
    site.write("keys", keys)
    site.write("denied", denied)
    gateway = (how or site.stintd)(
        f"{RULES}{more}[handler app]\nfastcgi = {site.recorder().address}", **options)
    gateway.get()
    return gateway


def replace(site, name, content):
    site.write("new", content).rename(site.path / name)


def is_pro(gateway, key):
    return gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"] == "200000"


def is_denied(gateway, addr):
    return gateway.get(addr=addr).status == 403


def bytes_read(gateway, by_the_loop=False):
    thread = f"task/{gateway.pid}/" if by_the_loop else ""
    return int(Path(f"/proc/{gateway.pid}/{thread}io").read_text().split()[1])


def test_a_reload_does_not_read_files_that_have_not_changed(site):
    gateway = start(site, many_keys("k"), many_networks(10))
    before = bytes_read(gateway)
    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reloaded")
    assert bytes_read(gateway) - before < 50_000
    assert is_pro(gateway, "k-7") and is_denied(gateway, "10.100.0.7")


def test_large_files_are_read_beside_the_loop_and_are_in_force_when_a_reload_ends(site):
    gateway = start(site)
    before = bytes_read(gateway, by_the_loop=True)
    replace(site, "keys", many_keys("k"))
    site.write("other", many_networks(10))
    edit(gateway, "@denied", "@other")
    done = site.stintctl(gateway.ini, "reload")
    assert (done.returncode, done.stderr) == (0, "")
    assert bytes_read(gateway, by_the_loop=True) - before < 50_000
    assert is_pro(gateway, "k-9999") and not is_pro(gateway, "one")
    assert is_denied(gateway, "10.100.99.99") and not is_denied(gateway, "203.0.113.1")


def test_a_mistake_in_a_large_file_fails_the_reload(site):
    gateway = start(site)
    replace(site, "keys", many_keys("k") + b"s3cret\n")
    edit(gateway, "200000/hour", "7/hour")
    done = site.stintctl(gateway.ini, "reload")
    assert done.returncode == 1 and f"keys:{MANY + 1}: the line needs" in done.stdout
    assert is_pro(gateway, "one") and not is_pro(gateway, "k-1")


def test_signals_during_a_reload_lead_to_the_latest_files(site):
    gateway = start(site)
    for prefix in "abc":
        replace(site, "keys", many_keys(prefix))
        gateway.send_signal(signal.SIGHUP)
    assert site.stintctl(gateway.ini, "reload").returncode == 0
    assert [is_pro(gateway, f"{prefix}-1") for prefix in "abc"] == [False, False, True]
    replace(site, "keys", many_keys("d"))
    gateway.send_signal(signal.SIGHUP)
    assert gateway.stop() == 0


@pytest.mark.parametrize("renamed", [False, True], ids=["appended", "renamed"])
def test_a_file_that_never_rests_is_adopted(site, renamed):
    gateway, stop = start(site), threading.Event()

    def write():
        path, number = site.path / "keys", 0
        while not stop.wait(0.02):
            # Each write ends in the middle of a line.
            more = f"-{number} customer-{number} pro\nnew".encode()
            if renamed:
                replace(site, "keys", path.read_bytes() + b"new" + more.removesuffix(b"new"))
            else:
                with path.open("ab") as file:
                    file.write(more if number else b"new" + more)
            number += 1

    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_until(lambda: is_pro(gateway, "new-3"), "a new key", timeout=15)
    finally:
        stop.set()
        writer.join()
    assert is_pro(gateway, "one")


def test_stintctl_works_with_a_bad_line_and_a_removed_key_stops_working(site):
    gateway = start(site, b"one alice pro\ntwo bob pro\n")
    site.write("keys", "one alice pro\ns3cret\ntwo bob pro")
    site.write("denied", "<html>")
    gateway.log.wait_for("event=key_file_error")
    for words in [("ban", "192.0.2.9", "1h"), ("show", "alice"), ("stats",), ("key", "list"),
                  ("explain", "192.0.2.1", "/"), ("key", "remove", "bob")]:
        done = site.stintctl(gateway.ini, *words)
        assert done.returncode == 0 and "keys:2: " in done.stderr, words
        assert "s3cret" not in done.stdout + done.stderr
    assert gateway.get(addr="192.0.2.9").status == 429
    wait_until(lambda: not is_pro(gateway, "two"), "the revocation")
    assert is_pro(gateway, "one") and "s3cret\n" in (site.path / "keys").read_text()
    done = site.stintctl(gateway.ini, "check")
    assert done.returncode == 1 and "keys:2: " in done.stdout and "denied:1: " in done.stdout


def test_metrics_show_failed_reloads_until_the_files_are_mended(site):
    def metric(name):
        return [int(value) for value in re.findall(
            rf'(?m)^stintd_reload_{name}{{file="\w+"}} (\d+)', gateway.get("/metrics").text)]

    gateway = start(site, more="[handler m]\npath = /metrics\nip = 192.0.2.1\nbuiltin = metrics\n")
    assert metric("failing") == metric("failures_total") == [0, 0, 0]
    replace(site, "keys", "s3cret")
    wait_until(lambda: metric("failing") == [0, 1, 0])
    assert metric("failures_total") == [0, 1, 0]
    replace(site, "denied", b"")
    gateway.send_signal(signal.SIGHUP)
    wait_until(lambda: metric("failing") == [1, 1, 1])
    replace(site, "keys", "one alice pro")
    replace(site, "denied", "203.0.113.2")
    gateway.send_signal(signal.SIGHUP)
    wait_until(lambda: metric("failing") == [0, 0, 0])
    assert min(metric("failures_total")) >= 1


GOOD = json.dumps({"prefixes": [{"ipv4Prefix": "198.51.100.0/27"}]})


@pytest.mark.parametrize("kind", ["stintd", "stint_fcgi"])
def test_a_list_is_read_again_and_a_bad_or_empty_download_is_not_used(site, kind):
    gateway = start(site, how=getattr(site, kind), redis=site.redis())
    if kind == "stint_fcgi":
        edit(gateway, "deny =", f"log = {gateway.log.path}\ndeny =")
    replace(site, "denied", GOOD)
    wait_until(lambda: is_denied(gateway, "198.51.100.31"))
    assert not is_denied(gateway, "203.0.113.1")

    for count, bad in enumerate([b"", GOOD[:-2], '{"error": "try later"}', "<html>502</html>"], 1):
        replace(site, "denied", bad)
        gateway.get()
        gateway.log.wait_for("event=address_file_error .*the networks in use stay", count)
        assert is_denied(gateway, "198.51.100.31")
    replace(site, "denied", "# nobody")
    wait_until(lambda: not is_denied(gateway, "198.51.100.31"))


def test_an_empty_download_is_not_used_by_a_reload_either(site):
    gateway = start(site)
    replace(site, "denied", b"\n")
    done = site.stintctl(gateway.ini, "reload")
    assert done.returncode == 0 and "empty, so the networks in use stay" in done.stdout
    assert is_denied(gateway, "203.0.113.1")
