"""The control socket, stats and reload, and what all live commands share."""
import contextlib
import json
import os
import signal
import stat

import pytest

from harness import sockets, wait_until
from harness.control import A, RULES, Steered, pick
from harness.outages.kit import edit

COMMANDS = {"check": [], "explain": [A, "/"], "show": [A], "top": [], "bans": [], "reset": [A],
            "ban": [A, "1h"], "allow": [A, "1h"], "stats": [], "reload": []}
HANDLER = "[handler a]\nfastcgi = /run/php/php-fpm.sock\n"


def test_it_is_private_beside_listen_and_goes_with_the_daemon(site):
    live = Steered(site)
    path = live.gateway.address + ".ctl"
    live.json("stats")
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    live.gateway.stop(signal.SIGKILL)
    assert "not running" in live.json("stats", code=1)["error"]
    live.gateway.start()
    live.gateway.log.wait_for("event=started", 2)
    live.json("stats")
    assert live.gateway.stop() == 0 and not os.path.exists(path)
    assert "not running" in live.json("show", A, code=1)["error"]


def test_a_tcp_daemon_has_one_only_if_it_is_set(site):
    without = Steered(site, listen=site.port())
    assert "set control" in without.json("top", code=1)["error"]
    live = Steered(site, "[stintd]\ncontrol = run/admin.sock\n", listen=site.port())
    assert live.get().status == 200 and live.json("stats")["requests"]["admitted"] == 1


def test_the_default_may_fail_but_a_named_one_may_not(site):
    taken = site.write("stintd.sock.ctl", "a file")
    live = Steered(site)
    assert live.get().status == 200 and taken.read_text() == "a file\n"
    live.gateway.log.wait_for("event=no_control .*not a socket")
    with pytest.raises(AssertionError, match="event=fatal .*not a socket"):
        Steered(site, f"[stintd]\ncontrol = {taken}\n")
    assert not (site.path / "stintd2.sock").exists()


@pytest.mark.parametrize("text, cause", [
    ("control = 127.0.0.1:9", "must be the path"), ("control = admin", "must be the path"),
    ("control = a.sock\nlisten = a.sock", "another socket than listen")])
def test_mistakes_in_control(site, text, cause):
    done = site.check(f"[stintd]\n{text}\n{HANDLER}")
    assert done.returncode == 1 and cause in done.stderr


def test_bad_and_idle_callers_hold_up_nobody(site):
    live = Steered(site)
    live.get()
    key = f"ratelimit:fixed-window:visitors:3600000:{{ip={A}}}"
    path = live.gateway.address + ".ctl"
    orders = ["", "dance", "keys -1", "peek 1 0 0 " + key, "peek 1 2 0 ratelimit:", "override 5 x",
              f"override {2 ** 62} ban:ip={A}", "\0", "x" * 5000]
    with sockets.connect(path) as caller:
        caller.sendall("\n".join(orders).encode())
        assert [line[:3] for line in caller.makefile()] == ["no "] * len(orders)
    with contextlib.ExitStack() as callers:
        for _ in range(16):
            callers.enter_context(sockets.connect(path)).sendall(b"stats\n" * 2000)
        assert "too many" in live.json("stats", code=1)["error"]
        assert live.get().status == 200
    wait_until(lambda: live.run("stats").returncode == 0, "the callers to be forgotten")


@pytest.mark.once
def test_a_memory_store_is_listed_whole_in_slices(site):
    rates = " ".join(f"9/{n}hours" for n in range(1, 9))
    live = Steered(site, "[stintd]\nmemory = 2M\n" + "".join(
        f"[limit l{n}]\nrate = {rates}\n" for n in range(40)))
    for number in range(10):
        live.get(addr=f"10.0.0.{number}")
    assert len(live.json("show", "10.0.0.0/24")["counters"]) == 3200
    assert live.json("reset", "10.0.0.0/24")["counters"] == 3200


def test_stats_for_scripts_and_for_people(site):
    live = Steered(site)
    live.statuses(3)
    stats = live.json("stats")
    assert (stats["requests"]["admitted"], stats["requests"]["refused"]) == (2, 1)
    assert pick(stats["limits"], "name", "admitted", "refused")[0] == ("visitors", 2, 1)
    lines = [line.split() for line in live.run("stats").stdout.splitlines()]
    assert ["requests", "admitted", "2,", "refused", "1,"] in [line[:5] for line in lines]
    assert "visitors enforce 2/hour 9/day 0 ip 2 1 0 0".split() in lines


def test_reload_tells_its_outcome(site):
    live = Steered(site)
    live.statuses(2)
    edit(live.gateway, "2/hour 9/day", "3/hour")
    assert "run stintctl reload" in live.json("show", A, code=1)["error"]
    edit(live.gateway, "[stintd]", "[stintd]\nmemory = 1M")
    edit(live.gateway, "rate.pro", "rate.gold")
    outcome = live.json("reload")
    assert (outcome["reloaded"], outcome["needs_restart"]) == (True, ["memory"])
    assert "gold" in outcome["warnings"][0] and live.statuses(2) == [200, 429]
    edit(live.gateway, "[stintd]", "[stintd]\nlog = none/stintd.log")
    assert "none/stintd.log: No such file or directory; the old log" in live.run("reload").stdout

    edit(live.gateway, "rate = 3/hour", "rat = 9/hour")
    for options in [], ["--control", live.gateway.address + ".ctl"]:
        outcome = live.json("reload", *options, code=1)
        assert not outcome["reloaded"] and 'did you mean "rate"' in outcome["mistakes"][0]
    assert "keeps its running configuration" in live.run("reload").stderr
    assert live.get().status == 429 and len(live.gateway.log.lines("event=reload_failed")) == 1


def test_only_what_needs_a_secret_asks_for_it(site):
    secrets = {"SIGNING": "s" * 16, "PASSWORD": "it's $ecret"}
    redis = site.redis(password=secrets["PASSWORD"])
    live = Steered(site, "[stintd]\nsecret = ${SIGNING}\n[redis]\npassword = ${PASSWORD}\n" + RULES,
                   redis=redis, env=secrets)
    assert live.json("reload")["reloaded"] and live.json("stats") and live.json("key", "list")
    assert "${PASSWORD} is not set" in live.json("top", code=1)["error"]
    assert "${SIGNING}" in live.run("check").stdout
    assert live.json("top", env={"PASSWORD": secrets["PASSWORD"]}) == {"clients": []}


@pytest.mark.parametrize("line", [
    b"PASSWORD='a$b#c'\n", b"\xef\xbb\xbf# secrets\r\n\r\nexport PASSWORD='a$b#c' \r\n"])
def test_it_reads_the_service_s_environment_file(site, line):
    ini = site.ini("[redis]\npassword = ${PASSWORD}\n" + HANDLER, site.redis(password="a$b#c"))
    site.write("environment", line, 0o600)
    assert site.stintctl(ini, "bans").stdout == "Nobody is banned.\n"
    assert "WRONGPASS" in site.stintctl(ini, "bans", env={"PASSWORD": "other"}).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_a_faulty_file_and_a_stray_argument(site, command):
    ini = site.ini(HANDLER + "[limit a]\nrat = 1/s")
    done = site.stintctl(ini, command, "--help")
    assert done.returncode == 0 and f"[--json] {command} " in done.stdout.splitlines()[0]
    done = site.stintctl(ini, "--json", command, *COMMANDS[command])
    assert done.returncode == 1 and "did you mean" in str(json.loads(done.stdout))
    assert site.stintctl(ini, command, *COMMANDS[command], "more").returncode == 2


@pytest.mark.parametrize("words, code, cause", [
    ("ban 192.0.2.1 10", 2, "FOR must"), ("allow 192.0.2.1 0s", 2, "FOR must"),
    ("ban 192.0.2.* 1h", 2, "not an address"), ("ban 192.0.2.0/33 1h", 2, "prefix longer"),
    ("unblock 192.0.2.1", 2, '"unban"'),
    ("ban all 1h", 2, "one address"), ("ban unknown 1h", 2, "one address"),
    ("show key:", 2, "followed by"), ("ban key=nobody 1h", 1, "no request can have"),
    ("show acm\x1b[2J", 1, "or a name in"), ("reset key:guess", 1, "not in"),
    ("top --limit vistors", 2, '"visitors"'), ("top --top 0", 2, "--top needs"),
    ("explain example.org /", 2, "not an address"), ("explain ::1 / -H Cookie", 2, "-H needs"),
    ("explain ::1 / --var x", 2, "--var needs"), ("check --web-user no-such", 2, "no user")])
def test_a_wrong_argument_is_named(site, words, code, cause):
    site.write("site.keys", "k acme pro")
    done = site.stintctl(site.ini(RULES + HANDLER), "--json", *words.split())
    assert done.returncode == code and cause in json.loads(done.stdout)["error"]
    assert "\x1b" not in done.stdout + done.stderr and "guess" not in done.stdout + done.stderr
