"""Counts and bans in a file that processes share, as docs/state.md has it."""
import collections
import contextlib
import fcntl
import json
import os
import random
import re
import signal
import subprocess
import time

import pytest

from harness import account, manual, process, programs, wait_until
from harness.gateways import variables
from harness.outages.kit import COUNTED, KINDS, LIMIT, edit, fresh, start

STATE = manual.block("state", "The state file", "ini").replace("/var/lib/stintd/", "")
STATE += "memory = 1M\n"
A, B = "192.0.2.1", "192.0.2.2"


def plain_cgi(site, text):
    return site.stint_cgi(f"{STATE}{text}[handler app]\nfastcgi = {site.recorder().address}")


def control(site, gateway, *words, **options):
    done = site.stintctl(gateway.ini, "--json", *words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def changes(gateway):
    return [line.split("event=state_")[1].split()[0] for line in gateway.log.lines("event=state_")]


def test_every_kind_of_gateway_shares_counts_and_bans_and_a_restart_keeps_them(site):
    rules = "[limit a]\nrate = 3/hour\nban = 2h\n"
    daemon, resident = (start(site, kind, STATE + rules) for kind in KINDS)
    gateways = [daemon, resident, plain_cgi(site, rules)]
    assert [each.get().status for each in gateways * 2] == [200] * 3 + [429] * 3
    daemon.log.wait_for("event=refused .* store=file")
    assert control(site, daemon, "stats")["store"]["kind"] == "file"
    daemon.restart()
    assert int(daemon.get().headers["Retry-After"]) > 7000
    assert (site.path / "state").stat().st_mode & 0o777 == 0o600


def test_stintctl_needs_no_daemon(site):
    gateway = plain_cgi(site, "[limit a]\nrate = 2/hour\nban = 2h\n")
    # As root, where the tests have that, and before the gateway has made the file.
    control(site, gateway, "ban", B, "1h", user=None, group=None)
    assert (site.path / "state").stat().st_uid == account.USER.pw_uid
    assert gateway.statuses(3) == COUNTED and gateway.get(addr=B).status == 429
    assert [(row["client"], row["limit"]) for row in control(site, gateway, "bans")["bans"]] == [
        (f"ip={B}", "(manual)"), (f"ip={A}", "a")]
    assert [row["used"] for row in control(site, gateway, "top")["clients"]] == [2]
    assert control(site, gateway, "explain", A, "/")["status"] == 429
    assert control(site, gateway, "check", "--stint-fcgi")["problems"] == 0
    assert [control(site, gateway, "reset", addr)["bans"] for addr in (A, B)] == [1, 1]
    assert [gateway.get(addr=addr).status for addr in (A, B)] == [200, 200]


@pytest.mark.once
def test_of_200_parallel_plain_cgi_requests_exactly_40_pass(site):
    gateway = plain_cgi(site, "[limit a]\nrate = 40/hour\n")
    env = {"STINTD_CONFIG": str(gateway.ini), **dict(variables())}
    script = 'for i in `seq 200`; do { read _ <&3; exec "$0" >"$1/$i"; } & done 3<&0; echo; wait'
    with process.spawn(["sh", "-c", script, programs.built("stint.fcgi"), site.folder("answers")],
                       env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        shell.stdin.close()  # which starts them all at once, with no file there yet
    answers = [path.read_text() for path in (site.path / "answers").iterdir()]
    assert collections.Counter("hello" if answer.endswith("hello\n") else answer[:11]
                               for answer in answers) == {"hello": 40, "Status: 429": 160}


@pytest.mark.once
def test_a_kill_in_mid_write_loses_nothing_else(site):
    """The writer does little but write, so most kills find it holding the lock."""
    limits = "".join(f"[limit {name}]\nrate = 1000000000/day\n" for name in "ab")
    config = site.ini(f"[handler app]\nfastcgi = /none\n{limits}", listen="/tmp/none")
    ask = "ask 1800000000000 one a 1 b 1\n"
    orders = site.write("orders", f"load {config}\n" + ask * 50_000)
    command = [programs.built("tests/tools/decide"), site.path / "state"]
    rng, used = random.Random(1), 0
    for _ in range(20):
        with orders.open() as source, (site.path / "out").open("w") as output:
            writer = process.spawn(command, stdin=source, stdout=output)
        wait_until(lambda: (site.path / "out").stat().st_size)
        time.sleep(rng.random() / 200)
        writer.kill()
        writer.wait()
        answered = (site.path / "out").read_text().count("\n")
        counters = json.loads(process.run(*command,
                                          input=f"load {config}\n{ask}").stdout)["counters"]
        [now_used] = {10**9 - counter["reading"][1] for counter in counters}
        assert now_used > used + answered
        used = now_used
    assert not (site.path / "state.damaged").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_disk_that_takes_no_writes_is_an_outage_that_loses_no_count(site, kind):
    gateway = start(site, kind, STATE + LIMIT)
    assert gateway.statuses(2) == [200, 200] and gateway.get(addr=B).status == 200

    def limit_files(size):
        """Past this offset every write fails, which spares the log and the file's two headers."""
        assert process.run("prlimit", f"--pid={gateway.pid}", f"--fsize={size}:").returncode == 0

    limit_files(8192)
    assert gateway.get().status == 429
    assert gateway.statuses(3, addr=fresh()) == (COUNTED if kind == "stintd" else [200] * 3)
    gateway.log.wait_for(f"event=state_down server={site.path}/state .*cause=")
    limit_files("unlimited")
    gateway.log.wait_for("event=state_up")
    assert gateway.statuses(2, addr=B) == [200, 429]
    assert changes(gateway) == ["created", "down", "up"]


@pytest.mark.parametrize("length", [0, 100, 5000, 9000])
def test_a_file_that_is_cut_short_under_the_daemon_is_set_aside(site, length):
    gateway = start(site, "stintd", STATE + LIMIT)
    assert gateway.statuses(2) == [200, 200]
    with locked(site):
        os.truncate(site.path / "state", length)
    assert gateway.statuses(3) == COUNTED
    assert changes(gateway) == ["created", "damaged", "created"]
    assert "cut short" in gateway.log.lines("state_damaged")[0]
    assert (site.path / "state.damaged").stat().st_size == length


def test_a_file_with_a_bad_header_is_kept_aside_whole(site):
    site.write("state", "not a database\n" * 1000)
    answer = plain_cgi(site, LIMIT).get()
    assert answer.headers["X-RateLimit-Remaining"] == "1" and "state_damaged" in answer.stderr
    assert (site.path / "state.damaged").read_text() == "not a database\n" * 1000


def test_the_file_of_a_later_version_is_left_alone(site):
    gateway = plain_cgi(site, LIMIT)
    gateway.get()
    later = (site.path / "state").read_bytes().replace(b"stintd state 1", b"stintd state 2")
    site.write("state", later)
    answer = gateway.get()
    assert answer.status == 200 and "a later stintd" in answer.stderr
    assert (site.path / "state").read_bytes() == later


@contextlib.contextmanager
def locked(site):
    with (site.path / "state").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def test_a_frozen_holder_of_the_lock_does_not_stop_the_daemon(site):
    gateway = start(site, "stintd", f"{STATE}{LIMIT}[handler m]\nbuiltin = metrics\nmount = /m\n")
    assert gateway.get().status == 200
    with locked(site):
        assert gateway.statuses(3, addr=B) == COUNTED
        gateway.log.wait_for("event=state_down .*held its lock")
        assert control(site, gateway, "stats")["store"]["state"] == "down"
        assert "stintd_state_up 0" in gateway.get("/m", addr="127.0.0.1").text
    gateway.log.wait_for("event=state_up")
    assert gateway.statuses(2) == [200, 429]


def test_deleting_the_file_starts_anew_and_a_reload_moves_to_another(site):
    gateway = start(site, "stintd", STATE + LIMIT)
    assert gateway.statuses(2) == [200, 200]
    (site.path / "state").unlink()
    assert gateway.statuses(2) == [200, 200]
    edit(gateway, "state = state", "state = other")
    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reloaded")
    assert gateway.statuses(3) == COUNTED and (site.path / "other").exists()


@pytest.mark.parametrize("place, cause", [
    ("absent/state", "its folder does not exist"), ("link", "it is a link"),
    ("/usr/state", "may not use /usr")])
def test_check_names_a_place_that_cannot_be_used(site, place, cause):
    (site.path / "link").symlink_to("elsewhere")
    handler = f"[handler a]\nfastcgi = {site.recorder().address}"
    config = site.ini(f"[stintd]\nstate = {place}\n{handler}")
    done = site.stintctl(config, "check", "--stint-fcgi")
    assert done.returncode == 1 and cause in done.stdout


@pytest.mark.parametrize("text, finding", [
    ("[redis]\nserver = 127.0.0.1", "state does nothing with [redis]"),
    ("memory = 512k", "at least 1M")])
def test_mistakes(site, text, finding):
    done = site.check(f"[stintd]\nlisten = a.sock\nstate = s\n{text}\n[handler a]\ncgi = /bin/sh")
    assert done.returncode == 1 and finding in done.stderr


@pytest.mark.once
def test_a_build_without_lmdb_says_so(site):
    """Only the files that ask for HAVE_LMDB are compiled again."""
    build, source = programs.BUILD, programs.SOURCE / "src"
    site.write("config.h", (build / "config.h").read_text().replace("#define HAVE_LMDB 1", ""))
    files = [path for path in source.rglob("*.c") if "HAVE_LMDB" in path.read_text()]
    libraries = re.search(r"(?m)^LIBS = (.*)", (build / "Makefile").read_text())[1].split()
    libraries.remove("-llmdb")
    subprocess.run(["cc", f"-I{site.path}", f"-I{source}", "-o", site.path / "stintd", *files,
                    build / "src/cmd/stintd.o", build / "src/cmd/process.o", build / "libstintd.a",
                    *libraries], check=True)
    config = site.ini(f"{STATE}[handler a]\nfastcgi = b.sock", listen="a.sock")
    done = process.run(site.path / "stintd", "-t", "-c", config)
    assert done.returncode == 1 and re.search("state needs LMDB.*liblmdb-dev", done.stderr)
