"""How stintctl replay reads logs: their formats, their order, and what is wrong in them."""
import bz2
import contextlib
import gzip
import json
import os
import random
import re
import subprocess

import pytest

from harness import programs
from harness.access_logs import START, config, line, log, refused, replay, report, traffic

TIME = "[01/Jan/2026:00:00:00 +0000]"
GET = f'{TIME} "GET /a HTTP/1.1" 200 5'
ONE_EACH = "[limit who]\nper = {}\nrate = 1/min\n"
LINES = [line(*request) for request in traffic(1, 600, seconds=900)]


@pytest.fixture(scope="module")
def clean(shared_site):
    found = replay(shared_site, LINES)
    assert found["lines"] == found["requests"] == 600 and 100 < found["refused"] < 500
    return found


@pytest.mark.parametrize("text, per, client", [
    (f"192.0.2.1 - - {GET}", "ip", "ip=192.0.2.1"),
    (f'192.0.2.1 - - {TIME} "GET /a" 304 -', "path", "path=/a"),
    (f'192.0.2.1 - - {TIME} "GET http://example.org/%61?b HTTP/2.0" 200 5', "path", "path=/a"),
    (f"192.0.2.1 - Jane [x] Doe {GET}", "user", "user=Jane [x] Doe"),
    (f'192.0.2.1 - "" {GET}', "user", "ip=192.0.2.1"),
    (f'Example.org:443 192.0.2.1 - - {GET} "-" "a"', "ip host", "ip=192.0.2.1,host=example.org"),
    (f'198.51.100.9:80 192.0.2.1 - - {GET} "-" "a"', "ip", "ip=192.0.2.1"),
    (f'192.0.2.1 example.org:81 - {GET} "-" "a"', "ip host", "ip=192.0.2.1,host=example.org"),
    (f'192.0.2.1 203.0.113.5 a b {GET} "-" "a"', "ip", "ip=192.0.2.1"),
    (f"2001:DB8::1:2 - - {GET}", "ip", "ip=2001:db8::/64"),
    (f"example.org:80 2001:db8::1 - - {GET}", "ip", "ip=2001:db8::/64"),
    (f"::ffff:192.0.2.1 - - {GET}", "ip", "ip=192.0.2.1"),
    (f"Crawler.Example.NET - - {GET}", "ip", "ip=crawler.example.net"),
    (f"example.org:80 crawler.example.net - - {GET}", "ip", "ip=crawler.example.net"),
    (f"unix: - - {GET}", "ip", "ip=unknown"),
    (rf'192.0.2.1 - - {TIME} "GET /a\"b HTTP/1.1" 200 5', "path", 'path=/a"b'),
    (rf'192.0.2.1 - - {TIME} "GET /a\x22b HTTP/1.1" 200 5', "path", 'path=/a"b'),
    (rf'192.0.2.1 - - {GET} "\\" "a \"b\\"', "header:User-Agent", 'header:user-agent=a "b\\'),
    (f'192.0.2.1 - - {GET} "-" "a" 0.003 "more"', "header:User-Agent", "header:user-agent=a"),
    (f'10.0.0.1 - - {GET} "-" "a" "203.0.113.5, 192.0.2.1"', "ip", "ip=192.0.2.1"),
    (f'192.0.2.1 - - {GET} "-" "a" "203.0.113.5"', "ip", "ip=192.0.2.1"),
])
def test_a_form_of_line(site, text, per, client):
    found = replay(site, [text + "\n"] * 3,
                   "[stintd]\ntrusted_proxies = 10.0.0.0/8\n" + ONE_EACH.format(per))
    assert (found["from"], refused(found["limits"][0])) == (START, {client: 2})


def test_long_host_names_stay_apart_and_can_be_banned(site):
    names = [f"{first}.{'x' * 60}.example.net" for first in "ab"] + ["unknown.example.net"]
    found = replay(site, [line(0, name) for name in names * 2], ONE_EACH.format("ip") + "ban = 1h")
    assert (found["refused"], found["limits"][0]["bans"]) == (3, 3)
    assert "host name" in found["notes"][0]


@pytest.mark.parametrize("save", [
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"),
    lambda data: b"\xef\xbb\xbf" + data,
    lambda data: data.rstrip(),
    lambda data: data.replace(b"\n", b" \n\n\t"),
    lambda data: b"\0" * 200000 + data,
    gzip.compress,
    lambda data: gzip.compress(data[:1000]) + gzip.compress(data[1000:]),
    lambda data: b"".join(gzip.compress(each) if number % 3 else each
                          for number, each in enumerate(data.splitlines(True))),
], ids=["crlf", "cr", "bom", "open-end", "blanks", "copytruncate", "gzip", "joined-gzip", "mixed"])
def test_a_file_as_it_is_saved_or_piped(site, clean, save):
    data, ini = save("".join(LINES).encode()), config(site)
    assert report(site, ini, "replay", site.write("saved", data)) == clean
    assert report(site, ini, "replay", "-", input=data, text=False) == clean
    assert report(site, ini, "replay", input=data, text=False) == clean


def test_rotated_files_in_any_order(site, clean):
    files = [site.write("access.log.10.gz", gzip.compress("".join(LINES[:200]).encode())),
             log(site, LINES[200:400], "access.log.2"), log(site, [], "access.log.1"),
             log(site, LINES[400:])]
    for order in [files, files[::-1], sorted(files), files + files[1:2]]:
        assert report(site, config(site), "replay", *order) == clean
    assert report(site, config(site), "replay", files[3], "-", files[0],
                  input=files[1].read_text()) == clean


def test_logs_of_several_servers_are_merged_beyond_what_memory_could_sort(site):
    lines = [line(second) for second in range(6000)]
    files = [log(site, lines[n::3], f"server{n}.log") for n in (2, 0, 1)]
    found = report(site, config(site), "replay", "--memory", "1M", *files)
    assert (found["refused"], found["notes"]) == (6000 - 2 * 100, [])


def test_time_zones_are_one_clock(site, clean):
    chance = random.Random(1)
    assert replay(site, [line(*request, zone=chance.choice([-720, -210, 0, 60, 345, 840]))
                         for request in traffic(1, 600, seconds=900)]) == clean


@pytest.mark.parametrize("second", [-START, -1, 59 * 86400, 789 * 86400, 2 ** 31, 2 ** 32])
def test_dates_are_read_as_the_calendar_has_them(site, second):
    assert replay(site, [line(second)])["from"] == START + second


def test_lines_written_when_their_request_ended(site, clean):
    chance = random.Random(1)
    ended = sorted(traffic(1, 600, seconds=900), key=lambda each: each[0] + 120 * chance.random())
    assert replay(site, [line(*request) for request in ended]) == clean


def test_disorder_beyond_memory_is_admitted(site):
    older, newer = ([line(start + n) for n in range(3000)] for start in (0, 86400))
    found = replay(site, newer + older + [line(1)], "[limit a]\nrate = 2/min", "--memory", "1M")
    assert found["refused"] == 6001 - 2 * 100
    assert [note.partition(". ")[0] for note in found["notes"]] == [
        "Lines too far out of order to be sorted: 1", "Jumps back in time: 1"]


BAD = {"[Thu Jan 01 00:00:00 2026] [core:error] oops\n": "no [TIME]",
       line().replace("01/Jan", "30/Feb"): "not a date",
       line()[:55] + "\n": "no closing quote",
       line().replace(" 200 ", " ok "): "no status",
       line(agent="a" * 300000): "longer than 128 KiB"}


def test_unreadable_lines_are_counted_and_the_first_few_named(site):
    lines = [line(), *BAD, *["rubbish\n"] * 20, line(), line()]
    found = replay(site, lines)
    assert [found[name] for name in ["lines", "skipped", "requests", "refused"]] == [28, 25, 3, 1]
    assert [(each["line"], words in each["problem"]) for each, words in
            zip(found["unreadable"], BAD.values(), strict=True)] == [(n, True) for n in range(2, 7)]
    shown = site.stintctl(config(site), "replay", log(site, lines)).stdout
    assert re.search(r"25 +unreadable", shown) and "access.log:3: its time" in shown


def test_what_was_no_request_is_told_from_what_is_unreadable(site):
    found = replay(site, [f'192.0.2.1 - - {TIME} "{request}" 400 0\n'
                          for request in ["-", "", r"\x16\x03\x01", "OPTIONS * HTTP/1.0",
                                          "CONNECT example.org:443 HTTP/1.1"]])
    assert (found["invalid"], found["skipped"], found["requests"]) == (5, 0, 0)


@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_damaged_lines_are_all_accounted_for(site, command):
    chance = random.Random(1)

    def damage(text):
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(text))
            text = (text[:at] + chance.choice(['"', "\\", "[", "]", " ", "\0", "\xff", "%", "\\x",
                                               "", "9", "/", ":", "\\x00"])
                    + text[at + chance.choice([0, 1, 1, 30]):])
        return text.replace("\n", "") + "\n"

    found = report(site, config(site, ONE_EACH.format("ip path user header:User-Agent")), command,
                   log(site, map(damage, LINES * 20)))
    assert min(found["skipped"], found["invalid"], found["requests"]) > 100
    assert found["skipped"] + found["invalid"] + found["requests"] == found["lines"] == 12000


@pytest.mark.parametrize("command", ["replay", "suggest"])
@pytest.mark.parametrize("data, words", [
    (None, "No such file"), ("folder", "Is a directory"), ("secret", "Permission denied"),
    (line().encode("utf-16"), "no line could be read"),
    (b'{"time": 1, "path": "/"}\n', "no line could be read"),
    (gzip.compress("".join(LINES).encode())[:-500], "cut short"),
    (bz2.compress(line().encode()) + line().encode(), "instead of joining"),
], ids=["missing", "folder", "forbidden", "utf-16", "json", "cut-gzip", "joined-bzip2"])
def test_a_log_that_cannot_be_read_is_a_failure(site, command, data, words):
    path = (site.path / "log" if data is None else site.folder("log") if data == "folder"
            else site.write("log", line(), 0) if data == "secret" else site.write("log", data))
    done = site.stintctl(config(site), "--json", command, path)
    assert done.returncode == 1
    assert words in done.stderr and words in json.loads(done.stdout)["error"]


@pytest.mark.parametrize("command", [["replay"], ["suggest"], ["replay", "--json"],
                                     ["suggest", "--json"]], ids=" ".join)
def test_control_characters_never_reach_the_terminal(site, command):
    marks = ["\x1b[2J", r"\x1b]0;t\x07", "%1b[31m%0d%0a", "\xc2\x9b", "\x9b", "\x7f\x08",
             "\xe2\x80\xae"]
    lines = [line(target=f"/a{mark}", user=f"u{mark}", agent=mark) for mark in marks * 2]
    done = site.stintctl(config(site, ONE_EACH.format("path user header:User-Agent")), *command,
                         log(site, lines + ["\x1b[2J\n"], "\x1b[1m.log"), text=False)
    shown = (done.stdout + done.stderr).decode()
    assert done.returncode == 0 and shown.replace("\n", "").isprintable()
    assert (r"/a\u001b[2J" if "--json" in command else r"/a\x1b[2J") in shown


def on_a_terminal(site, *arguments, **options):
    """What standard error showed, with a clock that gains a second at every look."""
    screen, terminal = os.openpty()
    done = site.stintctl(
        config(site), "--json", *arguments, capture_output=False, stdout=subprocess.PIPE,
        stderr=terminal, env=hasty_clock(), **options)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", 0) as reader:
        while piece := reader.read(4096):
            shown += piece
    assert json.loads(done.stdout)["lines"] == 12000
    return shown.decode()


def hasty_clock():
    return programs.faked_clock("@2026-01-01 00:00:00 i1", monotonic=True)


@pytest.mark.once
@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_a_long_run_shows_progress_on_a_terminal_alone(site, command):
    path = log(site, LINES * 20)
    assert re.fullmatch(r"\r4096 lines read \([34]\d%\)\r8192 lines read \([67]\d%\)\r +\r",
                        on_a_terminal(site, command, path))
    assert re.fullmatch(r"\r4096 lines read\r8192 lines read\r +\r",
                        on_a_terminal(site, command, input=path.read_text()))
    assert site.stintctl(config(site), command, path, env=hasty_clock()).stderr == ""
