"""The process that starts the daemon's CGI programs: what it holds, and its life and death."""
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness import fastcgi, process, programs, wait_until
from harness.gateways import Gateway
from harness.forwarding import (FRONTS, PRINT_HEAD, SHOW_VARIABLES, SLEEPER, before, before_cgi,
                                shown_variables, sleeper_pids, wait_until_gone)

PARENT = f"{PRINT_HEAD}; echo $PPID"


def spawner_of(gateway):
    wait_until(gateway.spawner, "the spawner")
    return gateway.spawner()


def freeze(site, pid):
    os.kill(pid, signal.SIGSTOP)
    site.callback(lambda: process.alive(pid) and os.kill(pid, signal.SIGCONT))
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text(), "it to stop")


def reload(gateway, old, new):
    reloads = len(gateway.log.lines("event=reloaded"))
    gateway.ini.write_text(gateway.ini.read_text().replace(old, new))
    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reloaded", reloads + 1)


@pytest.mark.once
def test_it_holds_nothing_of_the_daemon_and_passes_on_the_first_descriptor_limit(site):
    site.write("keys", "".join(f"key-{n} customer-{n}\n" for n in range(200000)).encode())
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    gateway = before_cgi(site, f"{PRINT_HEAD}; ulimit -n", "[keys]\nfile = keys",
                         env={"PASSWORD": "in PATH", "LD_LIBRARY_PATH": "/opt/lib"},
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (99, hard)))
    assert gateway.get().text == "99\n"
    folder = Path(f"/proc/{spawner_of(gateway)}")
    wait_until(lambda: len(os.listdir(folder / "fd")) == 3, "it to close the program's pipes")
    assert [os.readlink(folder / f"fd/{fd}") for fd in (1, 2)] == ["/dev/null"] * 2
    assert set((folder / "environ").read_text().split("\0")) == {
        f"PATH={programs.SYSTEM_PATH}", "LD_LIBRARY_PATH=/opt/lib", ""}
    own_kb = int((folder / "status").read_text().partition("RssAnon:")[2].split()[0])
    assert own_kb < 2000 and gateway.peak_resident_kb() > 10000


def test_it_exists_only_while_the_configuration_runs_cgi(site):
    app = site.recorder().address
    program = site.cgi("app.cgi", PARENT)
    gateway = before(site, app)
    assert gateway.get().status == 200 and not process.descendants(gateway.pid)
    reload(gateway, f"fastcgi = {app}", f"cgi = {program}")
    assert int(gateway.get().text) == spawner_of(gateway)

    program.write_text(f"#!/bin/sh\n{SLEEPER}; {PRINT_HEAD}; echo finished\n")
    running = gateway.begin()
    _, sleep = sleeper_pids(site)
    reload(gateway, f"cgi = {program}", f"fastcgi = {app}")
    os.kill(sleep, signal.SIGTERM)
    assert running.read_answer().text == "finished\n"
    wait_until(lambda: not process.descendants(gateway.pid), "the spawner to end")
    assert not gateway.log.lines("event=spawner_error")


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_the_daemon(site, number, frozen):
    gateway = before_cgi(site, PARENT)
    spawner = int(gateway.get().text)
    if frozen:
        freeze(site, spawner)
    gateway.send_signal(number)
    gateway.wait()
    wait_until_gone([spawner])


def test_signals_meant_for_the_daemon_leave_it_alone(site):
    gateway = before_cgi(site, PARENT)
    spawner = int(gateway.get().text)
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR2:
        os.kill(spawner, number)
    assert int(gateway.get().text) == spawner


def test_its_death_ends_its_programs_and_it_is_started_again(site):
    gateway = before_cgi(site, f"[ -e pids ] || {{ {SLEEPER}; }}; {PARENT}", "processes = 1")
    running = gateway.begin()
    pids, first = sleeper_pids(site), spawner_of(gateway)
    os.kill(first, signal.SIGKILL)
    assert running.read_answer().status == 502
    gateway.log.wait_for("event=spawner_error .*killed by signal 9, and is started again")
    gateway.log.wait_for("event=handler_error .*lost with the spawner")
    wait_until_gone(pids)
    assert int(gateway.get().text) == spawner_of(gateway) != first


def test_a_frozen_one_costs_a_timeout_and_never_runs_that_request_later(site):
    gateway = before_cgi(site, f"echo $QUERY_STRING >> runs; {PARENT}", f"""
        path = /cgi
        processes = 1
        timeout = 100ms
        [handler patient]
        path = /patient
        cgi = cgi-bin/app.cgi
        [handler other]
        fastcgi = {site.recorder().address}""".replace("\n        ", "\n"))
    spawner = int(gateway.get("/patient?before").text)
    freeze(site, spawner)
    waiting = gateway.begin("/patient?waited")
    assert gateway.statuses(2, "/cgi?late") == [504, 504]
    gateway.log.wait_for("event=handler_timeout .*the spawner has not started it")
    assert gateway.get().status == 200
    os.kill(spawner, signal.SIGCONT)
    assert waiting.read_answer().status == gateway.get("/patient?after").status == 200
    wait_until(lambda: not gateway.descendants(), "every child to be collected")
    assert (site.path / "cgi-bin/runs").read_text().split() == ["before", "waited", "after"]


@pytest.mark.once
def test_a_burst_that_fills_its_socket_waits_its_turn(site):
    # Each launch takes more than 600 bytes of the socket's buffer.
    count = int(Path("/proc/sys/net/core/wmem_default").read_text()) // 600
    gateway = before_cgi(site, "echo", f"processes = {count + 1}")
    assert gateway.get().status == 200
    usual, spawner = gateway.descriptors(), spawner_of(gateway)
    freeze(site, spawner)
    burst = [gateway.begin() for _ in range(count)]
    # A request has four descriptors once its launch is sent, and eight until then.
    wait_until(lambda: gateway.get(CONTENT_LENGTH="x").status == 400
               and gateway.descriptors() > usual + 4 * count + 40, "some to be queued")
    burst.pop().exchange(fastcgi.record(fastcgi.ABORT_REQUEST))
    os.kill(spawner, signal.SIGCONT)
    assert {connection.read_answer().status for connection in burst} == {200}


@pytest.mark.parametrize("front", FRONTS[:2])
def test_variables_larger_than_a_socket_holds_arrive_whole(site, front):
    sent = {f"HTTP_X_{n}": str(n) * 60000 for n in range(4)}
    seen = shown_variables(before_cgi(site, SHOW_VARIABLES, front=front).get(**sent))
    assert sent.items() <= seen.items()


def test_programs_run_whatever_has_become_of_the_daemon_s_file(site):
    copy, address = Path(shutil.copy(programs.built("stintd"), site.path)), site.address("stintd")
    ini = site.ini(f"[handler app]\ncgi = {site.cgi('app.cgi', PARENT)}", None, address)
    gateway = site.start(Gateway(ini, [copy, "-c", ini], address, site.path / "stintd.log", None))

    def next_spawner(last):
        os.kill(last, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{last}"), "it to be collected")
        answer = gateway.get()
        assert answer.status == 200
        return int(answer.text)

    spawner = int(gateway.get().text)
    copy.chmod(0o644)
    spawner = next_spawner(spawner)
    gateway.log.wait_for("event=spawner_error .*stintd as this user: Permission denied; a copy")
    wait_until(lambda: len(os.listdir(f"/proc/{spawner}/fd")) == 3, "it to hold no connection")
    copy.chmod(0o755)
    copy.unlink()
    assert Path(f"/proc/{next_spawner(spawner)}/cmdline").read_text() == "stintd\0--spawner\0"
