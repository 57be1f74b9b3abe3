"""A cluster that loses a master."""
import signal

import pytest

from harness import wait_until
from harness.outages.kit import COUNTED, KINDS, LIMIT, Traffic, changes, client_of, key_of, start
from harness.redis_groups import Cluster

pytestmark = pytest.mark.once


def test_a_master_dies_and_its_replica_takes_over(site):
    cluster = Cluster(site, replicas=1)
    old, new, other = cluster.masters[0], cluster.replicas[0], cluster.masters[1]
    spent, orphan, *spared = [client_of(cluster, node) for node in (old, old, other, other)]
    # The master that dies is also the only node that the gateways were told of.
    text = f"{LIMIT}[redis]\ncluster = {old.address}\ntimeout = 2s"
    gateways = [start(site, kind, text) for kind in KINDS]
    assert [gateway.get(addr=spent).status for gateway in gateways] == [200, 200]
    wait_until(lambda: key_of(spent) in new.keys() and old.client.wait(1, 100), "the replica")

    with Traffic(gateways) as traffic:
        old.stop(signal.SIGKILL)
        assert gateways[0].statuses(3, addr=orphan) == COUNTED
        for gateway, addr in zip(gateways, spared):
            gateway.log.wait_for(f"event=redis_down server={old.address}")
            assert gateway.statuses(3, addr=addr) == COUNTED and key_of(addr) in other.keys()
        for node in cluster.nodes[1:]:
            node.client.config_set("cluster-require-full-coverage", "no")
            node.client.config_set("cluster-replica-validity-factor", 0)
            node.client.config_set("cluster-node-timeout", 1000)
        for gateway in gateways:
            gateway.log.wait_for(f"event=redis_up server={new.address}")
            wait_until(lambda: gateway.get(addr=spent).status == 429, "the replicated count")
    assert set(traffic.total) == {200} and new.client.get(key_of(spent)) == "2"


def test_a_planned_failover_loses_no_count(site):
    cluster = Cluster(site, replicas=1)
    addr, new = client_of(cluster, cluster.masters[0]), cluster.replicas[0]
    text = cluster.ini.replace("2s", "20s") + "[limit a]\nrate = 1000000/hour"
    gateways = [start(site, kind, text) for kind in KINDS]
    with Traffic(gateways, addr=addr) as traffic:
        new.cluster("FAILOVER")
        wait_until(lambda: new.is_master, "the failover")
        traffic.flow()
    assert set(traffic.total) == {200} and not any(map(changes, gateways))
    assert new.client.get(key_of(addr)) == str(traffic.total[200])
