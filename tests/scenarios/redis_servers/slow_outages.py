"""Outages that take seconds each. tests/matrix.sh runs this file."""
import signal

import pytest

from harness import wait_until
from harness.outages.kit import (COUNTED, KINDS, LIMIT, Traffic, changes, client_of, counts_in,
                                 fresh, key_of, start)
from harness.redis_groups import Cluster, Sentinels
from harness.setups import DOCUMENTED, Deployment


def counts_on(gateway, cluster, node):
    addr = client_of(cluster, node)
    return gateway.statuses(3, addr=addr) == COUNTED and key_of(addr) in node.keys()


def test_the_sentinels_master_freezes_and_comes_back(site):
    group = Sentinels(site)
    gateways = [start(site, kind, group.ini + LIMIT) for kind in KINDS]
    old, new = group.servers
    with Traffic(gateways) as traffic:
        old.send_signal(signal.SIGSTOP)
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_down server={old.address} .*no answer")
        for sentinel in group.sentinels:
            sentinel.client.sentinel_set(group.NAME, "down-after-milliseconds", 1500)
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_up server={new.address}")
        # It wakes as a master, and takes writes until the sentinels tell it otherwise.
        old.send_signal(signal.SIGCONT)
        traffic.flow(100)
        assert all(counts_in(gateway, new) for gateway in gateways)
    assert set(traffic.total) == {200}


def test_a_master_of_a_cluster_freezes(site):
    cluster = Cluster(site, "--cluster-require-full-coverage", "no",
                      "--cluster-replica-validity-factor", 0, replicas=1)
    old, new, other = cluster.masters[0], cluster.replicas[0], cluster.masters[1]
    addrs = [client_of(cluster, node) for node in (old, old, other, other)]
    gateways = [start(site, kind, cluster.ini + LIMIT) for kind in KINDS]
    with Traffic(gateways) as traffic:
        old.send_signal(signal.SIGSTOP)
        for gateway, addr in zip(gateways, addrs[2:]):
            gateway.log.wait_for(f"event=redis_down server={old.address} .*no answer")
            assert gateway.statuses(3, addr=addr) == COUNTED and key_of(addr) in other.keys()
        for node in cluster.nodes[1:]:
            node.client.config_set("cluster-node-timeout", 1500)
        for gateway, addr in zip(gateways, addrs):
            gateway.log.wait_for(f"event=redis_up server={new.address}")
            assert gateway.statuses(3, addr=addr) == COUNTED and key_of(addr) in new.keys()
    assert set(traffic.total) == {200}


def test_a_cluster_goes_down_and_comes_back(site):
    cluster = Cluster(site)
    lost, *others = cluster.masters
    gateways = [start(site, kind, cluster.ini + LIMIT) for kind in KINDS]
    with Traffic(gateways) as traffic:
        lost.stop()
        for node in others:
            node.client.config_set("cluster-node-timeout", 1000)
        for gateway in gateways:
            gateway.log.wait_for("event=redis_down .*CLUSTERDOWN", 2)
        for node in others:
            node.client.config_set("cluster-node-timeout", 5000)
        lost.start()
        for gateway in gateways:
            gateway.log.wait_for("event=redis_up", 3)
            assert all(counts_on(gateway, cluster, node) for node in cluster.masters)
            assert changes(gateway) == ["down"] * 3 + ["up"] * 3
    assert set(traffic.total) == {200}


def test_starting_before_the_cluster(site):
    cluster = Cluster(site)
    for node in cluster.nodes:
        node.stop()
    gateways = [start(site, kind, cluster.ini + LIMIT) for kind in KINDS]
    assert [gateway.statuses(3) for gateway in gateways] == [COUNTED, [200] * 3]
    assert all(gateway.log.lines("event=redis_down server=unknown") for gateway in gateways)
    with Traffic(gateways) as traffic:
        for node in cluster.nodes:
            node.start()
        cluster.wait_until_ok()
        for gateway in gateways:
            for node in cluster.masters:
                wait_until(lambda: counts_on(gateway, cluster, node), "the node")
    assert set(traffic.total) == {200}


def test_a_redis_that_evicts_is_never_full(site):
    redis = site.redis("--maxmemory-policy", "volatile-ttl")
    gateway = start(site, "stintd", LIMIT, redis=redis)
    with redis.client.pipeline(transaction=False) as ballast:
        for _ in range(5000):
            ballast.set(key_of(fresh()), 1, ex=3000)
        ballast.execute()
    with Traffic([gateway], pause=0) as traffic:
        traffic.flow()
        redis.client.config_set("maxmemory", redis.client.info()["used_memory"])
        wait_until(lambda: redis.client.info()["evicted_keys"], "an eviction")
        traffic.flow(100)
    assert changes(gateway) == []


@pytest.mark.parametrize("name", DOCUMENTED)
def test_an_outage_and_a_new_quota_behind_a_web_server(site, name):
    site.write("html/page.php", "<?php echo 'page';")
    deployment = Deployment(site, name, "[limit a]\nrate = 1000/hour")
    web, redis, daemon = deployment.web, deployment.redis, name.endswith("-daemon")

    def quota():
        answer = web.get("/page.php")
        assert answer.status == 200
        return answer.headers["X-RateLimit-Limit"]

    assert quota() == "1000"
    redis.stop(signal.SIGKILL)
    assert [quota() for _ in range(3)] == ["1000" if daemon else None] * 3
    redis.start()
    wait_until(lambda: quota() and key_of("127.0.0.1") in redis.keys(), "a count in Redis")

    path = site.path / "stintd.ini"
    path.write_text(path.read_text().replace("1000/hour", "2000/hour"))
    if daemon:
        deployment.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: quota() == "2000", "the new quota")
