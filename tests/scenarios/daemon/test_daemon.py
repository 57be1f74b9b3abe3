"""stintd as a process: its flags, sockets, files, user and end."""
import contextlib
import grp
import os
import signal
import stat
from pathlib import Path

import pytest

from harness import account, fastcgi, gateways, process, programs, sockets, wait_until
from harness.forwarding import (PRINT_HEAD, SLEEPER, before, before_cgi, kept_get, sleeper_pids,
                                wait_until_gone)

AS_CALLER = {"user": None, "group": None}


@pytest.fixture
def rules(site):
    return f"[handler app]\nfastcgi = {site.recorder().address}\n"


def stintd(*arguments, **options):
    return process.run(programs.built("stintd"), *arguments, **options)


def status_at(address):
    with fastcgi.Connection(sockets.connect(address)) as connection:
        return connection.exchange(kept_get()).status


def end_detached(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    wait_until_gone([pid])


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_it_listens_on_tcp(site, rules, host):
    assert site.stintd(rules, listen=site.port(host)).get().status == 200


def test_a_bare_port_means_loopback(site, rules):
    port = site.port().split(":")[1]
    assert site.stintd(rules, listen=port).get().status == 200
    assert not sockets.accepts(f"127.0.0.2:{port}")


@pytest.mark.parametrize("handover", ["", "exec 3<&0 <&-; export LISTEN_FDS=1 LISTEN_PID=$$;"],
                         ids=["as from spawn-fcgi", "as from systemd"])
@pytest.mark.parametrize("tcp", [False, True])
def test_an_inherited_socket_comes_before_listen(site, rules, handover, tcp):
    address, unused = site.address("inherited", tcp), site.address("unused")
    ini = site.ini(rules, listen=unused)
    command = ["/bin/sh", "-c", f'{handover} exec "$@"', "-", programs.built("stintd"), "-c", ini]
    with sockets.listen(address) as listener:
        gateway = site.start(gateways.Gateway(ini, command, address, site.path / "log",
                                              stdin=listener))
    assert gateway.get().status == 200
    assert not Path(unused).exists()
    assert gateway.stop() == 0
    assert tcp or Path(address).exists()


def test_flags(site, rules):
    address = site.address("stintd")
    assert stintd("-t", "-c", site.ini(rules, listen=address)).returncode == 0
    assert not Path(address).exists()
    for arguments, code, message in [
            (["-t", "-c", site.ini(rules + "timeot = 1s")], 1, "timeot"),
            (["-c", site.path / "absent.ini"], 1, "absent.ini"),
            (["-c", site.ini(rules)], 1, "listen"),
            (["-x"], 2, "usage"), (["stintd.ini"], 2, "usage")]:
        done = stintd(*arguments)
        assert (done.returncode, message in done.stderr) == (code, True)


def test_the_socket_is_made_with_its_folder_and_removed_at_the_end(site, rules):
    path = site.path / "run/stintd.sock"
    gateway = site.stintd(rules, listen=str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert gateway.stop(signal.SIGINT) == 0
    assert not path.exists()


def test_listen_mode_and_listen_group(site, rules):
    group = grp.getgrgid(1 if account.IS_ROOT else max([os.getgid(), *os.getgroups()]))
    gateway = site.stintd(f"{rules}[stintd]\nlisten_mode = 0620\nlisten_group = {group.gr_name}",
                          **AS_CALLER)
    made = os.stat(gateway.address)
    assert (stat.S_IMODE(made.st_mode), made.st_gid) == (0o620, group.gr_gid)


def test_a_stale_socket_is_replaced(site, rules):
    gateway = site.stintd(rules)
    gateway.stop(signal.SIGKILL)
    assert Path(gateway.address).exists()
    gateway.start()
    assert gateway.get().status == 200


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize("flags", [[], ["-d"]])
def test_a_socket_in_use_is_left_alone(site, rules, tcp, flags):
    gateway = site.stintd(rules, listen=site.address("stintd", tcp))
    second = stintd(*flags, "-c", gateway.ini)
    assert (second.returncode, "in use" in second.stderr) == (1, True)
    assert gateway.get().status == 200


def test_a_socket_that_it_may_not_probe_is_not_said_to_be_in_use(site, rules):
    address = site.address("stintd")
    sockets.bind(address).close()
    os.chmod(address, 0)
    done = stintd("-c", site.ini(rules, listen=address))
    assert (done.returncode, "Permission denied" in done.stderr) == (1, True)


def test_a_file_in_the_sockets_place_is_left_alone(site, rules):
    path = site.write("precious", "data")
    done = stintd("-c", site.ini(rules, listen=str(path)))
    assert (done.returncode, "not a socket" in done.stderr) == (1, True)
    assert path.read_text() == "data\n"


def test_pid_file_and_log(site, rules):
    earlier = site.write("own.log", "an earlier line")
    text = f"{rules}[stintd]\npid_file = own.pid\nlog = own.log"
    gateway, log = site.stintd(text), process.Log(earlier)
    log.wait_for("event=started")
    second = stintd("-c", site.ini(text, listen=site.address("stintd")))
    assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert (site.path / "own.pid").read_text() == f"{gateway.pid}\n"
    assert gateway.stop() == 0
    assert not (site.path / "own.pid").exists()
    assert log.lines()[0] == "an earlier line" and log.lines("event=stopped")
    assert gateway.log.text == ""


@pytest.mark.parametrize("setting, pid_name", [("pid_file = own.pid", "own.pid"),
                                               ("", "stintd.sock.pid")])
def test_it_detaches_once_it_serves(site, rules, setting, pid_name):
    site.ini(f"{rules}[stintd]\nlog = own.log\n{setting}", listen="stintd.sock")
    assert stintd("-d", "-c", "stintd.ini", cwd=site.path).returncode == 0
    pid = int((site.path / pid_name).read_text())
    site.callback(end_detached, pid)
    assert status_at(str(site.path / "stintd.sock")) == 200
    assert os.getsid(pid) == pid
    assert {os.readlink(f"/proc/{pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
    end_detached(pid)
    assert not (site.path / pid_name).exists()
    assert "event=stopped" in (site.path / "own.log").read_text()


@pytest.mark.parametrize("setting", ["log = absent/own.log", "pid_file = absent/own.pid"])
def test_a_failure_after_detaching_is_still_reported(site, rules, setting):
    done = stintd("-d", "-c", site.ini(f"{rules}[stintd]\n{setting}", listen="stintd.sock"))
    assert (done.returncode, "absent/own" in done.stderr) == (1, True)
    assert not list(site.path.glob("stintd.sock*"))


def test_a_cgi_runs_as_user_and_never_as_root_unasked(site):
    name, uid = account.USER.pw_name, account.USER.pw_uid
    gateway = before_cgi(site, f"{PRINT_HEAD}; id -u; id -ru; id -G", f"[stintd]\nuser = {name}",
                         **AS_CALLER)
    effective, real, *groups = map(int, gateway.get().text.split())
    assert (effective, real, os.stat(gateway.address).st_uid) == (uid, uid, uid)
    if account.IS_ROOT:
        assert groups == [account.USER.pw_gid]
        done = stintd("-c", site.ini("[handler a]\ncgi = cgi-bin/app.cgi", listen="a.sock"),
                      **AS_CALLER)
        assert (done.returncode, "user = " in done.stderr) == (1, True)


def test_a_user_that_it_cannot_become_stops_it(site, rules):
    done = stintd("-c", site.ini(f"{rules}[stintd]\nuser = root", listen="stintd.sock"))
    assert done.returncode == 1
    assert "the user root: only root can; start stintd as root, or remove user" in done.stderr


@pytest.mark.parametrize("folder, cause", [
    ("closed/run", "Permission denied"), ("absent/run", "No such file")])
def test_a_folder_that_cannot_be_made_for_the_socket_is_named(site, rules, folder, cause):
    (site.path / "closed").mkdir(0o555)
    done = stintd("-c", site.ini(rules, listen=f"{site.path}/{folder}/s.sock"))
    assert done.returncode == 1
    assert f"cannot make the socket's folder {site.path}/{folder}: {cause}" in done.stderr


def test_sigterm_finishes_the_requests_in_progress(site):
    app = site.recorder()
    gateway = before(site, app.address)
    idle, busy = gateway.connect(), gateway.connect()
    assert idle.exchange(kept_get()).status == 200
    app.hold()
    busy.send(kept_get())
    app.wait_for(2)
    gateway.send_signal(signal.SIGTERM)
    assert idle.read_record() is None
    wait_until(lambda: not sockets.accepts(gateway.address), "it to stop listening")
    successor = site.stintd(gateway.ini.read_text(), listen=gateway.address)
    app.release()
    assert busy.read_answer().text == "hello\n"
    assert gateway.wait() == 0
    assert successor.get().status == 200


def test_a_second_signal_cuts_them_off(site):
    gateway = before_cgi(site, SLEEPER)
    connection, pids = gateway.begin(), sleeper_pids(site)
    gateway.send_signal(signal.SIGTERM)
    gateway.log.wait_for("event=stopping")
    gateway.send_signal(signal.SIGTERM)
    assert gateway.wait() == 0
    assert connection.read_answer().protocol_status is None
    assert gateway.log.lines("event=cut_off connections=1")
    wait_until_gone(pids)


@pytest.mark.once
def test_it_logs_to_syslog(site, rules):
    log = process.Log(site.write("syslog", b""))
    shim = programs.preloading(Path(programs.__file__).with_name("private_syslog.c"))
    gateway = site.stintd(f"[stintd]\nlog = syslog\n{rules}[limit a]\nrate = 1/hour",
                          env={**shim, "SYSLOG_FILE": str(log.path)})
    assert gateway.statuses(2) == [200, 429]
    log.wait_for("<30>stintd: event=started")
    log.wait_for("stintd: event=refused client=192.0.2.1 ")


def test_a_log_that_cannot_be_reopened_stays_open(site, rules):
    folder = site.folder("logs")
    gateway = site.stintd(f"[stintd]\nlog = {folder}/log\n{rules}")
    process.Log(folder / "log").wait_for("event=started")
    moved = folder.rename(site.path / "moved")
    gateway.send_signal(signal.SIGHUP)
    process.Log(moved / "log").wait_for("cannot open .*logs/log: No such file")
    assert gateway.get().status == 200


@pytest.mark.parametrize("count, cause", [(1, "not a listening stream socket"), (2, "several")])
def test_an_inheritance_that_it_cannot_use_is_named(site, rules, count, cause):
    handover = f'exec 3</dev/null; export LISTEN_FDS={count} LISTEN_PID=$$; exec "$@"'
    done = process.run("/bin/sh", "-c", handover, "-", programs.built("stintd"), "-c",
                       site.ini(rules))
    assert done.returncode == 1 and cause in done.stderr
