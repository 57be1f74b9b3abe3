"""stintd --replace: a new daemon takes over, and no request fails or waits for the old one."""
import contextlib
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import account, fastcgi, gateways, process, programs, sockets, wait_until
from harness.forwarding import PRINT_HEAD

AS_CALLER = {"user": None, "group": None}


class Daemons:
    """Detached daemons, one after another. /held answers once the test lets it go."""

    def __init__(self, site, listen, settings="", handler=None):
        self.site, self.address, self.pids = site, listen, []
        self.pid_file = site.path / "stintd.pid"
        self.log = process.Log(site.path / "site.log")
        held = site.cgi("held", f": > began; until [ -e go ]; do sleep .05; done; {PRINT_HEAD}")
        self.ini = site.ini(f"[stintd]\nlog = site.log\npid_file = stintd.pid\n{settings}\n"
                            f"[handler held]\npath = /held\ncgi = {held}\n[handler app]\n"
                            + (handler or f"fastcgi = {site.recorder().address}"), listen=listen)
        site.callback(self.end)

    def start(self, *flags, **options):
        done = process.run(programs.built("stintd"), "-d", "-c", self.ini, *flags, **options)
        if done.returncode == 0:
            self.pids.append(int(self.pid_file.read_text()))
        return done

    def begin(self, target="/"):
        connection = fastcgi.Connection(sockets.connect(self.address))
        connection.send(fastcgi.request(gateways.variables("GET", target)))
        return connection

    def status(self):
        with self.begin() as connection:
            return connection.read_answer().status

    def hold(self):
        connection = self.site.enter_context(self.begin("/held"))
        wait_until((self.site.path / "cgi-bin/began").exists, "the held request to begin")
        return connection

    def await_only_the_last(self):
        wait_until(lambda: list(filter(process.alive, self.pids)) == self.pids[-1:], "one daemon")

    def end(self):
        self.site.write("cgi-bin/go", "")
        for pid in filter(process.alive, self.pids):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "stintd\n":
                    os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not any(map(process.alive, self.pids)), "the daemons to end")


@pytest.mark.parametrize("tcp", [False, True])
def test_a_thousand_requests_across_five_replacements(site, tcp):
    daemons = Daemons(site, site.address("stintd", tcp),
                      f"control = {site.path}/control\nuser = {account.USER.pw_name}")
    assert daemons.start("-r", **AS_CALLER).returncode == 0
    held, statuses, replaced = daemons.hold(), [], []

    def client():
        while len(statuses) < 1000 or not replaced:
            statuses.append(daemons.status())

    with ThreadPoolExecutor(4) as clients:
        running = [clients.submit(client) for _ in range(4)]
        try:
            for flag in "-r", "--replace", "-r", "-r", "-r":
                due = len(statuses) + 100
                wait_until(lambda: len(statuses) >= due, "requests to flow")
                assert daemons.start(flag, **AS_CALLER).returncode == 0
        finally:
            replaced.append(True)
    assert [each.result() for each in running] and set(statuses) == {200}
    # All this while, the first daemon has been finishing one request.
    site.write("cgi-bin/go", "")
    assert held.read_answer().status == 200
    daemons.await_only_the_last()
    assert len(set(daemons.pids)) == 6 and daemons.status() == 200
    assert int(daemons.pid_file.read_text()) == daemons.pids[-1]
    assert f"process {daemons.pids[-1]}" in site.stintctl(daemons.ini, "check").stdout
    assert not list(site.path.glob("*~")) and not daemons.log.lines("error|fatal")


def test_a_tcp_socket_is_handed_over_with_no_right_to_debug_the_old_daemon(site):
    """A process that has dropped root is closed to its new user's debuggers."""
    daemons = Daemons(site, site.port(),
                      f"control = {site.path}/control\nuser = {account.USER.pw_name}")
    assert [daemons.start(**AS_CALLER).returncode, daemons.start("-r").returncode] == [0, 0]
    daemons.await_only_the_last()
    assert daemons.status() == 200


def test_a_tcp_daemon_with_no_control_socket_is_found_by_its_pid_file(site):
    """Where its socket cannot be copied, the new daemon says what is missing."""
    daemons = Daemons(site, site.port())
    assert daemons.start().returncode == 0
    done = daemons.start("-r")
    assert done.returncode == 0 or "needs a control socket" in done.stderr
    daemons.await_only_the_last()
    assert daemons.status() == 200


@pytest.mark.parametrize("old, new, words", [
    ("[stintd]", "[stintd]\nlisen = 1", "lisen"),
    ("log = site.log", "log = none/site.log", "cannot open the log"),
    ("pid_file = stintd.pid", "pid_file = none/stintd.pid", "cannot write the pid_file"),
    ("[stintd]", "[stintd]\nuser = root", "cannot become the user"),
    ("stintd.sock", "recorder.sock", "another program holds the socket")])
def test_the_old_daemon_serves_on_if_the_new_one_cannot_start(site, old, new, words):
    daemons = Daemons(site, site.address("stintd"), f"control = {site.path}/control")
    assert daemons.start().returncode == 0
    text = daemons.ini.read_text()
    daemons.ini.write_text(text.replace("recorder.sock", "other.sock").replace(old, new))
    done = daemons.start("-r")
    assert done.returncode == 1 and words in done.stderr
    wait_until(lambda: not list(site.path.glob("*~")), "the staged files to go")
    daemons.ini.write_text(text)
    assert daemons.status() == 200 and int(daemons.pid_file.read_text()) == daemons.pids[0]
    assert site.stintctl(daemons.ini, "stats").returncode == 0


def test_the_old_daemon_s_kept_connections_hold_no_worker_from_the_new_one(site):
    handler = (f"fastcgi = {site.php_fpm(children=1).address}\nkeepalive = 1\ntimeout = 5s\n"
               f"env = SCRIPT_FILENAME={site.write('a.php', 'page')}")
    daemons = Daemons(site, site.address("stintd"), handler=handler)
    assert daemons.start().returncode == 0
    daemons.hold()
    assert [daemons.status(), daemons.start("-r").returncode, daemons.status()] == [200, 0, 200]


def test_a_pid_file_that_the_old_daemon_removes_comes_back(site):
    """Version 0.1.0 removes the file as it exits, without asking whose it is."""
    daemons = Daemons(site, site.address("stintd"))
    assert daemons.start().returncode == 0
    daemons.hold()
    assert daemons.start("-r").returncode == 0
    daemons.pid_file.unlink()
    wait_until(lambda: process.Log(daemons.pid_file).text == f"{daemons.pids[1]}\n", "the file")


def test_sigusr2_replaces_a_daemon_whose_socket_systemd_holds(site):
    address = site.address("stintd")
    daemons = Daemons(site, address)
    manager = site.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(site.path / "notify"))
    manager.settimeout(process.DEADLINE)
    account.hand_over(site.path / "notify")
    with sockets.listen(address) as listener:
        first = site.start(process.Server(
            [programs.built("stintd"), "-c", daemons.ini], address, site.path / "stderr.log",
            {"NOTIFY_SOCKET": str(site.path / "notify")}, stdin=listener))
    daemons.log.wait_for("event=started")
    inode = os.stat(address).st_ino
    assert "send the daemon SIGUSR2" in daemons.start("-r").stderr

    text = daemons.ini.read_text()
    daemons.ini.write_text("[nonsense]")
    first.send_signal(signal.SIGUSR2)
    first.log.wait_for("nonsense")
    wait_until(lambda: not first.descendants(), "the failed successor to end")
    daemons.ini.write_text(text)
    main = first.pid
    for _ in range(2):
        os.kill(main, signal.SIGUSR2)
        main = int(re.fullmatch(rb"MAINPID=(\d+)\n", manager.recv(99))[1])
        daemons.pids.append(main)
        daemons.log.wait_for(rf"\[{main}\].*started")
    assert first.wait() == 0
    daemons.await_only_the_last()
    assert (daemons.status(), os.stat(address).st_ino) == (200, inode)
