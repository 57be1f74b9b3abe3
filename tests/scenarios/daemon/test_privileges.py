"""Who stintd and its programs run as, and the warnings about what is open to others.

Without root there is no privilege to drop, and those scenarios show that none is gained.
"""
import os
import signal
from pathlib import Path

import pytest

from harness import account, gateways, process, programs, sockets
from harness.forwarding import PRINT_HEAD, before_cgi
from harness.rules import HANDLER, assert_finding, findings

AS_CALLER = {"user": None, "group": None}
SHOW_USER = f"{PRINT_HEAD}; id -u"
REDIS = "[redis]\nserver = 6379\n"


@pytest.fixture
def open_site(site):
    site.path.chmod(0o755)
    return site


def test_every_id_and_group_of_the_caller_is_gone_before_the_first_request(site):
    groups = {"extra_groups": [0, 1]} if account.IS_ROOT else {}
    gateway = before_cgi(site, f"{PRINT_HEAD}; cat /proc/$PPID/status",
                         f"[stintd]\nuser = {account.USER.pw_name}", **AS_CALLER, **groups)
    shown = gateway.get().text
    assert f"\nPid:\t{gateway.spawner()}\n" in shown
    for text in shown, Path(f"/proc/{gateway.pid}/status").read_text():
        status = {name: set(values) for name, *values in map(str.split, text.splitlines())}
        assert status["Uid:"] == {str(account.USER.pw_uid)}
        if account.IS_ROOT:
            assert status["Gid:"] == status["Groups:"] == {str(account.USER.pw_gid)}
            assert status["CapPrm:"] == {"0" * 16}
    assert not gateway.log.lines("event=exposed")


def test_a_reload_cannot_give_a_daemon_that_is_root_a_cgi(site):
    gateway = site.stintd(HANDLER, **AS_CALLER)
    assert gateway.get().status == 502
    assert bool(gateway.log.lines("event=exposed .*runs as root")) == account.IS_ROOT
    gateway.ini.write_text(f"[stintd]\nlisten = {gateway.address}\nuser = {account.USER.pw_name}\n"
                           f"[handler app]\ncgi = {site.cgi('id', SHOW_USER)}\n")
    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reload")
    assert gateway.get().status == (502 if account.IS_ROOT else 200)
    assert bool(gateway.log.lines("would run as root")) == account.IS_ROOT


@pytest.mark.parametrize("user", [None, "nobody", "root"])
def test_stint_fcgi_runs_a_cgi_as_root_only_if_the_file_says_so(site, user):
    setting = f"[stintd]\nuser = {user}" if user else ""
    ini = site.ini(f"[handler app]\ncgi = {site.cgi('id', SHOW_USER)}\n{setting}", site.redis())
    done = process.run(programs.built("stint.fcgi"), **AS_CALLER,
                       env={"STINTD_CONFIG": str(ini), **dict(gateways.variables())})
    if account.IS_ROOT and user != "root":
        assert done.stdout.startswith("Status: 500") and "would run as root" in done.stderr
    else:
        assert done.stdout.split()[-1] == str(os.getuid())
    # Who checks the file says nothing about who will start stint.fcgi.
    assert "has no mistake" in site.stintctl(ini, "check", "--stint-fcgi", **AS_CALLER).stdout


@pytest.mark.parametrize("setting, words", [
    *[(f"listen = {host}:9000", "other hosts") for host in ["0.0.0.0", "[::]", "192.0.2.1"]],
    ("listen = new/a.sock\nlisten_mode = 0666", "every user"),
    *[(f"listen = {where}", None) for where in ["9000", "127.0.0.2:9000", "[::1]:9000", "a.sock"]],
    ("listen = closed/a.sock\nlisten_mode = 0666", None)])
def test_a_listener_that_others_can_reach(open_site, setting, words):
    open_site.folder("closed").chmod(0o750)
    found = findings(open_site, f"[stintd]\n{setting}\n{HANDLER}", 0)
    assert [words in line for line in found] == [True] * bool(words)


@pytest.mark.parametrize("mode, warned", [(0o666, True), (0o660, False)])
def test_an_inherited_socket_that_others_can_reach(open_site, mode, warned):
    address, ini = open_site.address("inherited"), open_site.ini(HANDLER)
    with sockets.listen(address) as listener:
        account.hand_over(Path(address)).chmod(mode)
        gateway = open_site.start(gateways.Gateway(
            ini, [programs.built("stintd"), "-c", ini], address, open_site.path / "log",
            stdin=listener))
    gateway.log.wait_for("event=started")
    assert bool(gateway.log.lines("event=exposed .*every user")) == warned


@pytest.mark.parametrize("section", [
    "[stintd]\nsecret", REDIS + "password",
    "[redis]\nsentinels = 26379\nmaster = m\nsentinel_password"], ids=lambda text: text[-8:])
def test_a_secret_in_a_file_that_all_can_read(open_site, section):
    text = f"{section} = s3cret-s3cret-s3cret\n{HANDLER}"
    [warning] = findings(open_site, text, 0)
    assert warning.startswith(f"check.ini:{len(section.splitlines())}: ")
    assert "every user can read" in warning and "s3cret" not in warning
    assert findings(open_site, f"{section} = ${{S}}\n{HANDLER}", 0, env={"S": "s" * 16}) == []
    closed = open_site.write("closed.ini", text, 0o640)
    assert process.run(programs.built("stintd"), "-t", "-c", closed).stderr == ""


def test_it_is_the_included_file_that_counts(open_site):
    text = f"[stintd]\ninclude = redis.ini\n{HANDLER}"
    open_site.write("redis.ini", REDIS + "password = s3cret", 0o640)
    assert findings(open_site, text, 0) == []
    open_site.write("redis.ini", REDIS + "password = s3cret")
    assert_finding(open_site, text, "redis.ini:3: ", "every user can read", 0)


@pytest.mark.parametrize("key, mode, warned", [
    ("s3cret", 0o644, True), ("s3cret", 0o640, False), ("sha256:" + "0" * 64, 0o644, False)])
def test_a_key_file_that_all_can_read(open_site, key, mode, warned):
    open_site.write("keys", f"{key} alice", mode)
    found = findings(open_site, f"[keys]\nfile = keys\n{HANDLER}", 0)
    assert ["every user can read the keys" in line for line in found] == [True] * warned
