"""A CGI's process group: when its slot is free, what is signalled, and programs that loop."""
import os
import signal

import pytest

from harness import fastcgi, process, programs, sockets, wait_until
from harness.forwarding import FRONTS, PRINT_HEAD, before_cgi, sleeper_pids, start
from harness.gateways import Gateway

NOTE = "echo $$ $! > pids.new; mv pids.new pids"
ONE_SLOT = "[limit few]\nper = all\nrunning = 1\nqueue = 1\nwait = 20s"


@pytest.mark.parametrize("stubborn", [f"trap '' TERM; sleep 60 & {NOTE}; wait",
                                      f"trap '' TERM; sleep 60 & trap - TERM; {NOTE}; wait"])
@pytest.mark.parametrize("ending", ["hang-up", "timeout"])
def test_a_slot_is_held_until_the_whole_group_is_gone(site, stubborn, ending):
    more = "max_time = 1s\n" * (ending == "timeout") + ONE_SLOT
    gateway = before_cgi(site, f"""
        [ -e pids ] || {{ {stubborn}; }}
        {PRINT_HEAD}
        for pid in $(cat pids); do grep -s State: /proc/$pid/status | grep -v zombie; done
        """, more)
    first = gateway.begin()
    sleeper_pids(site)
    if ending == "hang-up":
        first.exchange(fastcgi.record(fastcgi.ABORT_REQUEST))
    answer = gateway.get()
    assert (answer.status, answer.text) == (200, "")


@pytest.mark.parametrize("name", ["stintd", "stint.fcgi"])
def test_signals_that_its_parent_had_blocked_still_arrive(site, name):
    address = site.address("gateway")
    ini = site.ini(f"[handler app]\ncgi = {site.cgi('app.cgi', 'kill -9 $$')}",
                   site.redis() if name == "stint.fcgi" else None, address)
    with sockets.listen(address) as listener:
        gateway = site.start(Gateway(
            ini, [programs.built(name), "-c", ini], address, site.path / "gateway.log",
            {"STINTD_CONFIG": str(ini)}, stdin=listener,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK,
                                                      {signal.SIGCHLD, signal.SIGTERM})))
    assert gateway.get().status == 502
    wait_until(lambda: not gateway.descendants(), "the program to be collected")
    if name == "stintd":
        os.kill(gateway.spawner(), signal.SIGKILL)
        gateway.log.wait_for("event=spawner_error")
    assert gateway.stop() == 0


def test_a_group_that_has_emptied_is_never_signalled(site):
    """Its number may belong to another group by then. Here a detached child keeps the call open."""
    watch = site.write("watch.c", r"""
        #include <dlfcn.h>
        #include <stdio.h>
        int kill(int pid, int number)
        {
            if (number != 0)
                fprintf(stderr, "signal %d to %d\n", number, pid);
            return ((int (*)(int, int))dlsym(RTLD_NEXT, "kill"))(pid, number);
        }""")
    gateway = before_cgi(site, f"""
        setsid sh -c ': > detached; exec sleep 60' &
        until [ -e detached ]; do sleep 0.01; done; {NOTE}
        """, "[limit few]\nrunning = 1", env=programs.preloading(watch))
    connection = gateway.begin()
    leader, detached = sleeper_pids(site)
    site.callback(os.kill, detached, signal.SIGKILL)
    wait_until(lambda: leader not in gateway.descendants(), "the program to be collected")
    connection.exchange(fastcgi.record(fastcgi.ABORT_REQUEST))
    assert gateway.stop() == 0
    assert not gateway.log.lines(r"^signal \d+ to -") and process.alive(detached)


@pytest.mark.parametrize("front, handler", [
    *((front, "cgi_root = /usr/lib/cgi-bin") for front in FRONTS),
    ("stint_cgi", "cgi = /usr/lib/cgi-bin/wrapper")])
def test_a_wrapper_that_starts_stint_fcgi_is_refused_at_the_first_repeat(site, front, handler):
    inner = site.write("inner.ini", site.localize(
        f"[redis]\nserver = {site.address('none')}\n[handler app]\n{handler}"))
    wrapper = site.cgi("wrapper", f"""
        echo >> runs; [ $(wc -l < runs) -lt 5 ] || exit
        STINTD_CONFIG={inner} exec {programs.built("stint.fcgi")}""")
    answer = start(site, front, f"[handler app]\n{handler}").get(SCRIPT_FILENAME=str(wrapper))
    assert answer.status == 404 and "would run itself" in answer.stderr
    assert (site.path / "cgi-bin/runs").read_text() == "\n"
