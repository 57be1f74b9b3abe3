"""What is special to stint.fcgi, as a FastCGI process and as plain CGI."""
import signal

import pytest

from harness import gateways, process, programs
from harness.forwarding import FRONTS, SLEEPER, before, kept_get, sleeper_pids, wait_until_gone


def plain(*arguments, **variables):
    return process.run(programs.built("stint.fcgi"), *arguments,
                       env=dict(gateways.variables(**variables)))


def test_all_fronts_share_one_count(site):
    redis = site.redis()
    rules = f"[handler app]\nfastcgi = {site.recorder().address}\n[limit all]\nrate = 3/hour"
    fronts = [getattr(site, front)(rules, redis) for front in FRONTS]
    assert [front.get().status for front in fronts * 2] == [200] * 3 + [429] * 3


@pytest.mark.parametrize("name", ["STINTD_CONFIG", "REDIRECT_STINTD_CONFIG"])
def test_it_reads_the_file_that_a_variable_names_and_ignores_arguments(site, name):
    ini = site.ini(f"[handler app]\nfastcgi = {site.recorder().address}", site.redis())
    assert plain("-c", "/dev/null", "--help", **{name: str(ini)}).stdout.endswith("hello\n")


@pytest.mark.parametrize("front", FRONTS[1:])
def test_a_bad_configuration_is_500_with_the_cause_in_the_web_servers_log(site, front):
    answer = before(site, site.port(), "timeot = 1s", front).get()
    assert answer.status == 500
    assert "timeot" in answer.stderr and "timeot" not in answer.text


def test_started_by_hand_it_says_what_it_is():
    done = plain(REQUEST_METHOD=None)
    assert (done.returncode, "STINTD_CONFIG" in done.stderr) == (2, True)


def test_it_keeps_no_connection(site):
    gateway = before(site, site.recorder().address, front="stint_fcgi")
    with gateway.connect() as connection:
        assert connection.exchange(kept_get()).status == 200
        assert connection.read_record() is None
    assert gateway.get().status == 200


def test_sigterm_finishes_the_request_in_progress(site):
    app = site.recorder()
    gateway = before(site, app.address, front="stint_fcgi")
    app.hold()
    with gateway.begin() as connection:
        app.wait_for()
        gateway.send_signal(signal.SIGTERM)
        app.release()
        assert connection.read_answer().text == "hello\n"
    assert gateway.wait() == 0


def test_sigterm_to_plain_cgi_ends_its_handler(site):
    script = site.cgi("app.cgi", SLEEPER.replace("wait", "kill $PPID; wait"))
    assert site.stint_cgi(f"[handler app]\ncgi = {script}", site.redis()).get().stdout == b""
    wait_until_gone(sleeper_pids(site))
