"""When the figures of a log cannot be right, the report says so before anything else."""
import json
import re
import subprocess

import pytest

from harness.access_logs import config, line, log, refused, replay

VISITORS = [line(n, f"192.0.2.{n % 50}") for n in range(200)]


@pytest.mark.parametrize("command", ["replay", "suggest"])
@pytest.mark.parametrize("lines, words, status", [
    (["10.0.0.7 " + each for each in VISITORS], "second address .* --format", 0),
    ([line(n, "10.0.0.7") for n in range(200)] + VISITORS[:12], "10.0.0.7.* trusted_proxies", 0),
    ([line(n, f"203.0.113.{n % 3}", agent=n) for n in range(3000)], "A few clients", 0),
    ([line(n, f"web{n}") for n in range(20)], "not an address.* --format", 0),
    ([each[:-1] + ' "198.51.100.1"\n' for each in VISITORS], "X-Forwarded-For.* trusted_prox", 0),
    (VISITORS + ["rubbish\n"] * 100, "100 of the 300 lines .* --format", 0),
    ([json.dumps({"time": 1767225600, "ip": "192.0.2.1", "uri": "/", "request_time": 900000})],
     "another unit", 0),
    (None, "error.log cannot be read: no line could be read.* --format", 1),
], ids=["two-addresses", "proxy", "proxies", "names", "untrusted", "half", "unit", "file"])
def test_the_cause_and_the_cure_come_first(site, command, lines, words, status):
    files = [log(site, lines or VISITORS)]
    files += [] if lines else [log(site, ["oops\n"], "error.log")]
    done = site.stintctl(config(site), command, *files)
    first = done.stdout.splitlines()[0]
    assert done.returncode == status and re.match(f"(# )?Warning: .*{words}", first)
    found = json.loads(site.stintctl(config(site), "--json", command, *files).stdout)
    assert found["warnings"] == found["notes"][:1] == [first.partition("Warning: ")[2]]


@pytest.mark.parametrize("lines", [
    VISITORS + ["rubbish\n"] * 20, VISITORS + [line(0, "203.0.113.7")] * 3000, [line()] * 200,
    [line(n, f"10.0.0.{n % 50}") for n in range(200)]], ids=["few-bad", "flood", "grep", "office"])
def test_a_possible_log_gets_no_warning(site, lines):
    assert replay(site, lines)["warnings"] == []


def test_a_warning_is_not_hidden_in_the_file_that_suggest_writes(site):
    with open(site.path / "limits.ini", "w") as file:
        done = site.stintctl(config(site), "suggest", log(site, [line(0, "10.0.0.7")] * 200),
                             capture_output=False, stdout=file, stderr=subprocess.PIPE)
    assert "A few clients" in done.stderr


def test_blocks_are_counted_and_one_that_a_log_cannot_judge_is_left_out(site):
    found = replay(site, [line(target="/xmlrpc.php")] * 2 + [line()] * 3, """
[block keyed]
header = X-Token=
[block xmlrpc]
path = /xmlrpc.php
[block all]
path = /*
mode = watch
[limit visitors]
rate = 2/min
""")
    assert [(each["name"], each["judged"], each["refused"]) for each in found["blocks"]] == [
        ("xmlrpc", "fully", 2), ("all", "fully", 3), ("keyed", "no", 0)]
    assert (found["blocked"], refused(found["limits"][0])) == (2, {"ip=192.0.2.1": 1})


def test_a_replay_says_that_it_leaves_the_shield_out(site):
    [note] = replay(site, [line()], "[shield]\n[limit visitors]\nrate = 2/min")["notes"]
    assert "[shield] is left out" in note
