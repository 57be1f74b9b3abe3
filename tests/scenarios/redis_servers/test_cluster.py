"""A real cluster of three masters, used through the manual's least ACL."""
import collections
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import manual, sockets
from harness.outages.kit import (COUNTED, KINDS, LIMIT, LOGIN, Traffic, changes, fresh, grant,
                                 key_of, start)
from harness.redis_groups import Cluster, Move

ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket"]


@pytest.fixture(scope="module")
def started(shared_site):
    cluster = Cluster(shared_site)
    for node in cluster.nodes:
        grant(node)
        grant(node, "On a cluster")
    cluster.ini += LOGIN
    return cluster


@pytest.fixture
def cluster(started):
    started.flush()
    return started


def several(site, cluster, rules, app=None):
    return [start(site, kind, cluster.ini + rules, app) for kind in KINDS * 2]


def in_parallel(gateways, count, options):
    with ThreadPoolExecutor(12) as pool:
        return list(pool.map(lambda n: gateways[n % len(gateways)].get(**options(n)).status,
                             range(count)))


@pytest.mark.parametrize("kind", KINDS)
def test_keys_spread_over_all_nodes_from_the_manual_s_example(site, cluster, kind):
    text = manual.block("redis", "Cluster", "ini").replace(
        "10.0.0.1 10.0.0.2 10.0.0.3", f"{site.port()} {cluster.nodes[0].address}")
    for node in cluster.nodes:
        node.client.script_flush()
        node.client.config_resetstat()
    gateway = start(site, kind, text + "timeout = 2s\n" + LIMIT, env={"REDIS_PASSWORD": "PASSWORD"})
    for number in range(30):
        assert gateway.statuses(3, addr=f"192.0.2.{number}") == COUNTED
    assert all(len(node.keys()) >= 5 for node in cluster.nodes) and len(cluster.keys()) == 30
    # The daemon's greeting may cross the first request.
    assert all(1 <= node.script_misses() <= 2 for node in cluster.nodes)
    assert all(node.calls("evalsha") >= 2 * len(node.keys()) for node in cluster.nodes)
    assert not any("errorstat_MOVED" in node.client.info("errorstats") for node in cluster.nodes)


def test_plain_cgi(site, cluster):
    gateway = site.stint_cgi(
        f"{cluster.ini}{LIMIT}[handler app]\nfastcgi = {site.recorder().address}")
    assert gateway.statuses(3) == COUNTED


@pytest.mark.parametrize("kind", KINDS)
def test_two_limits_on_one_client_are_one_call(site, cluster, kind):
    gateway = start(site, kind, cluster.ini + LIMIT + "[limit b]\nrate = 9/hour 20/day")
    gateway.get(addr=fresh())
    owner = cluster.owner("ip=192.0.2.1")
    calls = owner.calls("evalsha")
    assert gateway.statuses(3) == COUNTED
    assert owner.calls("evalsha") - calls <= 4 and changes(gateway) == []
    assert [owner.client.get(key) for key in owner.keys() if "192.0.2.1" in key] == ["2"] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_request_refused_in_one_slot_spends_nothing_in_another(site, cluster, kind):
    gateway = start(site, kind, cluster.ini + "[limit site]\nper = all\nrate = 3/hour\n" + LIMIT)
    assert gateway.statuses(5) == [200, 200, 429, 429, 429]
    assert gateway.statuses(2, addr="192.0.2.2") == [200, 429]
    assert cluster.owner("ip=192.0.2.2").client.get(key_of("192.0.2.2")) == "1"


def test_braces_in_a_client_s_name_do_not_split_its_keys(site, cluster):
    site.write("keys", "first }a{\nsecond {}")
    gateway = start(site, "stintd", f"{cluster.ini}[keys]\nfile = keys\n"
                                    "[limit a]\nper = key\nrate = 2/hour 9/day")
    assert [gateway.statuses(3, HTTP_X_API_KEY=key) for key in ["first", "second"]] == [COUNTED] * 2
    assert len(cluster.keys()) == 4 and changes(gateway) == []


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_several_gateways_never_admit_too_many(site, cluster, algorithm):
    rules = "".join(f"[limit {per}]\nper = {per}\nalgorithm = {algorithm}\nrate = {quota}/300days\n"
                    for per, quota in [("ip", 10), ("all", 45)])
    gateways = several(site, cluster, rules)
    statuses = in_parallel(gateways, 200, lambda n: {"addr": f"192.0.2.{n // 4 % 5}"})
    admitted = collections.Counter(n // 4 % 5 for n in range(200) if statuses[n] == 200)
    assert set(statuses) == {200, 429} and max(admitted.values()) <= 10
    assert 20 <= admitted.total() <= 45 and not any(map(changes, gateways))


def test_several_gateways_admit_exactly_the_quota_of_one_client(site, cluster):
    gateways = several(site, cluster, "[limit a]\nrate = 40/hour 50/day")
    assert in_parallel(gateways, 120, lambda n: {}).count(200) == 40


def test_failed_logins_earn_a_ban_on_every_gateway(site, cluster):
    app = site.recorder(lambda request: b"Status: %d\r\n\r\n" % (
        403 if request.variables["SCRIPT_NAME"] == "/wrong" else 200))
    gateways = several(site, cluster, "[limit site]\nper = all\nrate = 99/hour\n"
                       + LIMIT + "count = status 403\nban = 1day", app)
    assert gateways[0].statuses(3) == [200] * 3
    assert gateways[1].statuses(3, "/wrong") == [403, 403, 429]
    assert all(int(gateway.get().headers["Retry-After"]) > 80000 for gateway in gateways)
    assert "ratelimit:ban:a:{ip=192.0.2.1}" in cluster.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_each_step_of_moving_a_slot(site, cluster, kind):
    gateway = start(site, kind, cluster.ini + "[limit a]\nrate = 5/hour 9/day\nban = 1h")
    left = [gateway.get().headers["X-RateLimit-Remaining"]]
    move = Move(cluster, "ip=192.0.2.1")
    for step in int, move.one_key, move.one_key, move.finish:
        step()
        left.append(gateway.get().headers["X-RateLimit-Remaining"])
    assert left == list("43210") and gateway.get().status == 429 and changes(gateway) == []
    assert move.target.calls("asking") and len(move.target.keys()) == 3


def test_moving_a_slot_under_load_loses_no_count(site, cluster):
    # Keys that expire all the time meet every case of being on neither node.
    brief = "".join(f"[limit {name}]\nalgorithm = {name}\nrate = 9999/2ms\n" for name in ALGORITHMS)
    gateways = several(site, cluster, "[limit a]\nrate = 1000000/hour 1000000/day\n" + brief)
    with Traffic(gateways, pause=0, addr="192.0.2.1") as traffic:
        for _ in range(4):
            move = Move(cluster, "ip=192.0.2.1")
            for step in int, move.one_key, move.one_key, move.finish:
                step()
                traffic.flow(5)
    assert set(traffic.total) == {200} and not any(map(changes, gateways))
    assert move.target.client.get(key_of("192.0.2.1")) == str(traffic.total[200])


def test_a_key_that_expires_as_the_script_starts_in_a_moving_slot(site):
    """Redis then fails the script at that key's first read. The moment cannot be arranged."""
    redis = site.redis()
    errors = [b"-ERR Script attempted to access a non local key in a cluster node\r\n"]

    def node(connection):
        near = connection.socket
        with sockets.connect(redis.address) as far:
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                if b"SLOTS" in data:
                    near.sendall(b"*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n$0\r\n\r\n:%b\r\n" % port)
                elif b"ip=192.0.2.1" in data and errors:
                    near.sendall(errors.pop())
                else:
                    (near if source is far else far).sendall(data)

    address = site.peer(node, tcp=True).address
    port = address.split(":")[1].encode()
    gateway = start(site, "stint.fcgi", f"{LIMIT}[redis]\ncluster = {address}\ntimeout = 9s")
    assert gateway.statuses(3) == COUNTED and not errors and changes(gateway) == []


def test_a_node_given_as_a_server_is_explained(site, cluster):
    other = next(node for node in cluster.nodes if node is not cluster.owner("ip=192.0.2.1"))
    gateway = start(site, "stintd", LIMIT, redis=other)
    assert gateway.statuses(3) == COUNTED
    gateway.log.wait_for("event=redis_down .*name it in cluster, not server")


def test_a_server_given_as_a_cluster_is_explained(site):
    gateway = start(site, "stintd",
                    f"{LIMIT}[redis]\ncluster = {site.redis(tcp=True).address}\ntimeout = 2s")
    gateway.log.wait_for("event=redis_down .*cluster support disabled")
    assert gateway.statuses(3) == COUNTED
