"""Real sentinels: finding the master, and following it."""
import signal

import pytest

from harness import manual, wait_until
from harness.outages.kit import (COUNTED, KINDS, LIMIT, Traffic, changes, counts_in, fresh, grant,
                                 key_of, start)
from harness.redis_groups import Sentinel, Sentinels


def both(site, group):
    return [start(site, kind, group.ini + LIMIT) for kind in KINDS]


@pytest.mark.parametrize("kind", KINDS)
def test_the_manual_s_example_with_its_least_acls(site, kind):
    group = Sentinels(site)
    grant(group.master)
    grant(group.master, "Under Sentinel")
    for sentinel in group.sentinels:
        grant(sentinel, "On the sentinels")
    text = manual.block("redis", "Sentinel", "ini").replace(
        "10.0.0.1 10.0.0.2 10.0.0.3", " ".join(each.address for each in group.sentinels))
    gateway = start(site, kind, text + "timeout = 2s\n" + LIMIT,
                    env={"REDIS_PASSWORD": "PASSWORD", "SENTINEL_PASSWORD": "PASSWORD"})
    assert gateway.statuses(3) == COUNTED
    assert group.keys() == [key_of("192.0.2.1")] and not gateway.log.lines("_down")


def test_plain_cgi_and_passwords_of_their_own(site):
    group = Sentinels(site, password="for-redis", sentinel_password="for-sentinels")
    gateway = site.stint_cgi(f"{group.ini}{LIMIT}[handler a]\nfastcgi = {site.recorder().address}")
    assert gateway.statuses(3) == COUNTED


@pytest.mark.parametrize("old, new, cause", [
    ("= counters", "= countres", "it knows no master of that name"),
    ("= for-sentinels", "= guess", "WRONGPASS")])
def test_a_mistake_is_named(site, old, new, cause):
    group = Sentinels(site, count=1, sentinel_password="for-sentinels")
    gateway = start(site, "stintd", group.ini.replace(old, new) + LIMIT)
    gateway.log.wait_for(f"event=redis_down server=unknown .*{cause}")
    assert gateway.statuses(3) == COUNTED


def test_one_sentinel_that_answers_is_enough(site):
    group = Sentinels(site)
    group.sentinels[0].stop()
    group.sentinels[1].send_signal(signal.SIGSTOP)
    for gateway in both(site, group):
        assert gateway.statuses(3, addr=fresh()) == COUNTED
        assert changes(gateway) == [] and gateway.log.wait_for("event=sentinel_down")
    assert len(group.servers[0].keys()) == 2


def test_the_master_stays_in_use_while_no_sentinel_answers(site):
    group = Sentinels(site, count=1)
    gateways, master, [sentinel] = both(site, group), group.master, group.sentinels
    with Traffic(gateways) as traffic:
        sentinel.stop()
        for gateway in gateways:
            gateway.log.wait_for(f"event=sentinel_down server={sentinel.address}")
            assert counts_in(gateway, master)
        sentinel.start()
        for gateway in gateways:
            gateway.log.wait_for("event=sentinel_up")
            assert len(gateway.log.lines("event=sentinel_")) == 2 and changes(gateway) == []
    assert set(traffic.total) == {200}


def test_starting_before_the_sentinels(site):
    group = Sentinels(site, count=1)
    group.sentinels[0].stop()
    gateways = both(site, group)
    assert [gateway.statuses(3) for gateway in gateways] == [COUNTED, [200] * 3]
    group.sentinels[0].start()
    for gateway in gateways:
        gateway.log.wait_for(f"event=redis_up server={group.master.address}")
        assert counts_in(gateway, group.master)


def test_a_sentinel_that_names_a_replica_is_given_up(site):
    group = Sentinels(site, count=1)
    (master, replica), [right] = group.servers, group.sentinels
    config = f"sentinel monitor {group.NAME} {replica.address.replace(':', ' ')} 2"
    wrong = site.start(Sentinel(site, site.port(), config, None))
    right.stop()
    text = group.ini.replace(right.address, f"{wrong.address} {right.address}") + LIMIT
    gateways = [start(site, kind, text) for kind in KINDS]
    with Traffic(gateways) as traffic:
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_down server={replica.address} .*READONLY")
        right.start()
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_up server={master.address}")
            assert counts_in(gateway, master)
    assert set(traffic.total) == {200}


def test_a_master_that_is_announced_by_name(site):
    master = site.redis(tcp=True)
    config = ("sentinel resolve-hostnames yes\nsentinel announce-hostnames yes\n"
              f"sentinel monitor {Sentinels.NAME} localhost {master.address.split(':')[1]} 1")
    sentinel = site.start(Sentinel(site, site.port(), config, None))
    assert sentinel.names().startswith("localhost:")
    text = f"[redis]\nsentinels = {sentinel.address}\nmaster = {Sentinels.NAME}\ntimeout = 2s\n"
    assert all(counts_in(start(site, kind, text + LIMIT), master) for kind in KINDS)


def test_a_planned_failover(site):
    group = Sentinels(site)
    gateways, (_, new) = both(site, group), group.servers
    with Traffic(gateways) as traffic:
        group.sentinels[-1].client.sentinel_failover(group.NAME)
        for gateway in gateways:
            wait_until(lambda: counts_in(gateway, new) and group.master is new, "the new master")
            gateway.log.wait_for(f"event=redis_master server={new.address}")
    assert set(traffic.total) == {200}


@pytest.mark.once
def test_the_master_dies(site):
    group = Sentinels(site, count=1)
    gateways, (old, new), spent = both(site, group), group.servers, fresh()
    assert gateways[0].statuses(2, addr=spent) == [200, 200]
    wait_until(lambda: new.client.get(key_of(spent)) == "2", "the count to be replicated")
    with Traffic(gateways) as traffic:
        old.stop(signal.SIGKILL)
        group.sentinels[0].client.sentinel_set(group.NAME, "down-after-milliseconds", 500)
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_up server={new.address}")
            assert counts_in(gateway, new) and gateway.get(addr=spent).status == 429
            assert changes(gateway) == ["down", "up"]
    assert set(traffic.total) == {200}
