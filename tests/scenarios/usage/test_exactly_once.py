"""Usage through the faults that docs/usage.md lists."""
import concurrent.futures
import signal

import pytest

from harness import wait_until
from harness.outages.faults import guarded
from harness.outages.kit import LOGIN, grant, start
from harness.redis_groups import Cluster, Sentinels
from harness.usage import ACME, RECORDING, journals, recorded, wait_for_usage

IMPATIENT = "[redis]\ntimeout = 200ms\n"


@pytest.fixture(autouse=True)
def keys(site):
    site.write("customers.keys", "k-acme acme\n")


def serve(gateway, count):
    assert gateway.statuses(count, **ACME) == [200] * count


def assert_exactly(site, gateway, count):
    wait_for_usage(site, gateway, count)
    wait_until(lambda: not journals(site), "the journals' end")
    gateway.stop()
    assert recorded(site, gateway) == {"acme": (count, 0, count)}


@pytest.mark.parametrize("kind", ["stintd", "stint.fcgi"])
def test_a_call_that_timed_out_and_ran_later_counts_once(site, kind):
    redis = site.redis()
    gateway = start(site, kind, RECORDING + IMPATIENT, redis=redis)
    serve(gateway, 1)
    wait_for_usage(site, gateway, 1)
    serve(gateway, 2)
    redis.send_signal(signal.SIGSTOP)
    wait_until(lambda: journals(site), "a journal")
    serve(gateway, 4)
    redis.send_signal(signal.SIGCONT)
    assert_exactly(site, gateway, 7)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_during_an_outage(site, stop):
    redis = site.redis()
    gateway = start(site, "stintd", RECORDING + IMPATIENT, redis=redis)
    serve(gateway, 1)
    wait_for_usage(site, gateway, 1)
    redis.send_signal(signal.SIGSTOP)
    serve(gateway, 2)
    if stop == signal.SIGKILL:
        wait_until(lambda: any(not path.suffix and sum(
            int(line.split()[2]) for line in path.read_text().splitlines()[2:-1]) == 3
            for path in journals(site)), "a whole journal")
    gateway.stop(stop)
    gateway.start()
    serve(gateway, 4)
    gateway.restart()
    redis.send_signal(signal.SIGCONT)
    assert_exactly(site, gateway, 7)


def test_plain_cgi_shares_a_few_journals_in_an_outage(site):
    redis, app = site.redis(), site.recorder()
    gateway = site.stint_cgi(f"{RECORDING}[handler app]\nfastcgi = {app.address}", redis)
    redis.stop()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, [gateway] * 3, [8] * 3))
    assert 1 <= len(journals(site)) <= 8
    redis.start()
    wait_until(lambda: serve(gateway, 1) or not journals(site), "the journals' end")
    assert recorded(site, gateway)["acme"][0] == len(app.requests)


def test_a_damaged_journal_is_set_aside_and_a_later_version_left_alone(site):
    redis = site.redis()
    gateway = start(site, "stintd", RECORDING, redis=redis)
    redis.stop()
    serve(gateway, 1)
    gateway.stop()
    [whole] = journals(site)
    text = whole.read_text()
    site.write(f"journals/{whole.name}a", text.replace("usage 1", "usage 2"))
    whole.write_text(text.replace("end\n", ""))
    redis.start()
    gateway.start()
    gateway.log.wait_for("event=usage_lost .*damaged")
    gateway.stop()
    assert [path.name[len(whole.name):] for path in journals(site)] == [".damaged", "a"]
    assert recorded(site, gateway) == {}


def test_rows_that_a_failover_loses_are_sent_again(site):
    group = Sentinels(site, count=1)
    old = group.master
    [new] = [server for server in group.servers if server is not old]
    gateway = start(site, "stintd", RECORDING + group.ini)
    serve(gateway, 1)
    wait_until(lambda: any("usage" in key for key in new.keys()), "the replica's copy")
    new.client.config_set("masterauth", "wrong")
    old.client.execute_command("CLIENT", "KILL", "TYPE", "replica")
    serve(gateway, 2)
    wait_for_usage(site, gateway, 3)
    assert [new.client.hget(key, "acme") for key in new.keys() if key[-3] == "-"] == ["1 0 1 acme"]
    group.sentinels[0].client.execute_command("SENTINEL", "FAILOVER", group.NAME)
    wait_until(lambda: group.master is new, "the failover")
    assert_exactly(site, gateway, 3)


def test_a_cluster_with_reload_and_replace(site):
    gateway = start(site, "stintd", RECORDING + Cluster(site).ini)
    serve(gateway, 1)
    gateway.ini.write_text(gateway.ini.read_text().replace("timeout = 2s", "timeout = 3s"))
    assert site.stintctl(gateway.ini, "reload").returncode == 0
    serve(gateway, 2)
    heir = site.start(type(gateway)(gateway.ini, [*gateway.command, "--replace"], gateway.address,
                                    site.path / "heir.log"))
    assert gateway.wait() == 0
    serve(heir, 4)
    assert_exactly(site, heir, 7)


def test_a_missing_right_delays_usage_and_causes_no_outage(site):
    redis = guarded(site)
    gateway = start(site, "stintd", f"{RECORDING}[redis]\n{LOGIN}", redis=redis)
    redis.client.execute_command("ACL", "SETUSER", "stintd", "+hget")
    serve(gateway, 2)
    gateway.log.wait_for("event=usage_unsent")
    assert "usage cannot be kept" in site.stintctl(gateway.ini, "check").stdout
    grant(redis, "For usage")
    assert_exactly(site, gateway, 2)
    assert "usage can be recorded" in site.stintctl(gateway.ini, "check").stdout
    assert not gateway.log.lines("redis_down")
