"""What is shipped beside the programs: the tarball, the man pages, the init script, logrotate."""
import contextlib
import os
import re
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import fastcgi, process, programs, sockets, wait_until
from harness.forwarding import PRINT_HEAD, kept_get

pytestmark = pytest.mark.once

PAGES = ["stint.fcgi.8", "stintctl.8", "stintd.8", "stintd.ini.5"]


def output(*command, **options):
    """Runs as the caller, who can read the checkout."""
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def words(text):
    return " ".join(text.split())


def rendered(page):
    text = output(programs.installed("mandoc"), "-T", "utf8", "-O", "width=1000",
                  programs.BUILD / "man" / page, encoding="utf-8")
    return re.sub(".\b", "", text)


def version():
    return re.search(r"AC_INIT\(\[stintd\], \[(.*?)\]",
                     (programs.SOURCE / "configure.ac").read_text())[1]


def test_the_tarball_has_every_tracked_file_and_no_litter():
    output("make", "-C", programs.BUILD, "dist", "distdir=listed")
    with tarfile.open(programs.BUILD / "listed.tar.gz") as tarball:
        shipped = {name.partition("/")[2] for name in tarball.getnames()}
    assert [name for name in shipped if name.endswith((".pyc", ".o", ".log"))] == []
    # A tree that came from a tarball has nothing to be compared with.
    if (programs.SOURCE / ".git").exists():
        tracked = set(output("git", "ls-files", cwd=programs.SOURCE).splitlines())
        assert tracked - shipped == {".gitignore"}


@pytest.mark.parametrize("name", ["stintd", "stintctl", "stint.fcgi"])
def test_each_program_tells_its_version(name):
    done = process.run(programs.built(name), "--version")
    assert (done.returncode, done.stdout) == (0, f"{name} {version()}\n")


def test_the_debian_package_has_that_version():
    assert (programs.SOURCE / "debian/changelog").read_text().startswith(f"stintd ({version()}) ")


def test_a_query_string_cannot_ask_stint_fcgi_for_its_version(site):
    ini = site.ini(f"[handler a]\ncgi = {site.cgi('a', f'{PRINT_HEAD}; echo page')}", site.redis())
    done = process.run(programs.built("stint.fcgi"), "--version", env={
        "STINTD_CONFIG": str(ini), "REQUEST_METHOD": "GET", "QUERY_STRING": "--version"})
    assert done.stdout.endswith("\npage\n") and version() not in done.stdout


@pytest.mark.parametrize("name", ["stintd", "stintctl", "stint.fcgi"])
def test_each_program_is_hardened(name):
    shown = output("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms",
                   programs.BUILD / name)
    signs = ["__stack_chk_fail", "printf_chk", "BIND_NOW", "GNU_RELRO", r"Flags:.* PIE",
             r"GNU_STACK.* RW "]
    assert [sign for sign in signs if not re.search(sign, shown)] == []


def test_the_module_brings_no_library_into_apache():
    shown = output("readelf", "--dynamic", programs.BUILD / "mod_stintd.so")
    assert re.findall(r"NEEDED.*\[(\w+)", shown) == ["libc"] and "BIND_NOW" in shown


@pytest.mark.parametrize("page", PAGES)
def test_a_man_page_is_clean(page):
    done = subprocess.run([programs.installed("mandoc"), "-T", "lint", page],
                          cwd=programs.BUILD / "man", capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert not re.search(r"@[A-Z]+@|\]\(\w*\.?\w*#|```|\|---", rendered(page))


def test_the_ini_page_has_each_option_under_its_section_with_its_default():
    sections = dict(re.findall(r"(?ms)^\[(\w+).*?\n(.*?)(?=^\S)", rendered("stintd.ini.5")))
    options = process.run(programs.built("tests/tools/options")).stdout.splitlines()
    assert options
    for section, name, default, *_ in (line.split("\t") for line in options):
        entry = re.search(rf"(?ms)^ {{7}}{re.escape(name)}(?: |\n {{14}})(.*?)(\n\n|\Z)",
                          sections[section])
        assert entry and (not default or f"Default: {default}." in words(entry[1])), name


def test_stintctl_s_page_has_the_help_of_each_command():
    stintctl, page = programs.built("stintctl"), words(rendered("stintctl.8"))
    commands = re.findall(r"(?m)^  (\w+)  ", process.run(stintctl, "--help").stdout)
    assert commands
    for command in commands:
        usage, _, summary, *rest = process.run(stintctl, command, "--help").stdout.split("\n")
        told = [usage.partition("[--json] ")[2], summary.partition(": ")[2], *rest]
        assert words(" ".join(told)).lower() in page.lower()


def test_stintd_s_page_has_each_flag():
    flags = re.findall(r"(?m)^  (-\w)", process.run(programs.built("stintd"), "--help").stdout)
    assert flags and set(flags) <= set(re.findall(r"(?m)^ +(-\w)", rendered("stintd.8")))


class InitScript:
    """The shipped script, with its paths moved into the site."""

    def __init__(self, site, text):
        self.site, self.address = site, site.address("stintd")
        self.ini = site.ini(f"[handler app]\nfastcgi = {site.recorder().address}\n{text}",
                            listen=self.address)
        self.pid_file = site.path / "stintd.pid"
        for name in "stintd", "stintctl":
            site.write(f"sbin/{name}", f'#!/bin/sh\nexec {programs.built(name)} -c {self.ini} "$@"',
                       0o755)
        self.script = self.moved("init.d/stintd", 0o755)
        site.callback(self.end)

    def moved(self, name, mode):
        text = (programs.SOURCE / "etc" / name).read_text()
        return self.site.write(name, re.sub(
            r"/usr/local/etc/stintd|/usr/local|/run(?=/stintd)|/var/log", str(self.site.path),
            text), mode)

    def __call__(self, action):
        return process.run(self.script, action).returncode

    @property
    def pid(self):
        return int(self.pid_file.read_text())

    def status(self):
        with fastcgi.Connection(sockets.connect(self.address)) as connection:
            return connection.exchange(kept_get()).status

    def end(self):
        with contextlib.suppress(OSError, ValueError):
            pid = self.pid
            if Path(f"/proc/{pid}/comm").read_text() == "stintd\n":
                os.kill(pid, signal.SIGKILL)


def test_the_init_script_starts_reloads_restarts_and_stops(site):
    site.write("environment", "RATE=1/hour")
    init = InitScript(site, "[stintd]\nlog = stintd.log\n[limit a]\nrate = ${RATE}")
    assert [init(each) for each in ["status", "reload", "try-restart", "stop"]] == [3, 7, 0, 0]
    assert [init("start"), init("status")] == [0, 0]
    first = init.pid
    assert [init.status(), init.status(), init("start"), init("reload")] == [200, 429, 0, 0]
    process.Log(site.path / "stintd.log").wait_for("event=reloaded")
    assert init.pid == first and init("restart") == 0
    assert init.pid != first and init.status() == 200
    wait_until(lambda: not process.alive(first), "the first daemon to end")
    assert [init("stop"), init("status"), init("dance")] == [0, 3, 2]
    assert not sockets.accepts(init.address)


def test_the_init_script_upgrades_a_running_daemon_only(site):
    init = InitScript(site, "[stintd]\nlog = stintd.log")
    assert [init("upgrade"), init("status"), init("start")] == [0, 3, 0]
    first = init.pid
    assert [init("upgrade"), init.status()] == [0, 200]
    wait_until(lambda: not process.alive(first), "the first daemon to end")
    assert [init("status"), init("stop"), init("status")] == [0, 0, 3]


def test_the_init_script_keeps_the_daemon_when_the_file_has_a_mistake(site):
    init = InitScript(site, "[stintd]\nlog = stintd.log")
    assert init("start") == 0
    first = init.pid
    init.ini.write_text("[stintd]\nlisen = 1")
    assert [init("restart"), init("reload"), init.pid, init.status()] == [1, 1, first, 200]


def test_the_init_script_leaves_the_heir_of_an_old_pid_alone(site):
    init, heir = InitScript(site, "[stintd]\nlog = stintd.log"), site.redis()
    site.write("stintd.pid", str(heir.pid))
    assert [init("status"), init("stop"), init("start"), init.status()] == [3, 0, 0, 200]
    assert heir.running


@pytest.mark.parametrize("by_hand", [False, True])
def test_logrotate_moves_the_log_and_the_daemon_follows(site, by_hand):
    init = InitScript(site, "[stintd]\nlog = stintd.log\n[limit a]\nrate = 1/hour")
    log = process.Log(site.write("stintd.log", b"", 0o640))
    program = programs.unpacked("logrotate") / "usr/sbin/logrotate"
    logrotate = site.write("sbin/logrotate", program.read_bytes(), 0o755)
    if by_hand:
        init.pid_file = Path(f"{init.address}.pid")
    start = [site.path / "sbin/stintd", "-d"] if by_hand else [init.script, "start"]
    assert process.run(*start).returncode == 0
    log.wait_for("event=started")
    done = process.run(logrotate, "--force", "--state", site.path / "state",
                       init.moved("logrotate/stintd", 0o644))
    assert (done.returncode, done.stderr) == (0, "")
    wait_until(lambda: log.lines("event=reloaded"), "the new log to be opened")
    assert [init.status(), init.status()] == [200, 429]
    log.wait_for("event=refused")
    assert "event=started" in (site.path / "stintd.log.1").read_text()
    assert log.path.stat().st_mode & 0o777 == 0o640
