"""Managed clusters of one shard, proxies, eviction, and replicas that take writes."""
import collections
import json
import time
from pathlib import Path

import pytest

from harness import process, programs, wait_until
from harness.outages.faults import guarded
from harness.outages.kit import COUNTED, KINDS, LIMIT, LOGIN, changes, fresh, grant, start
from harness.redis_groups import Sentinel, Sentinels, one_shard

TWO_SLOTS = LIMIT + "[limit everyone]\nper = all\nrate = 1000/hour\n"


def twemproxy(site, *servers):
    address, home = site.port(), site.home("twemproxy")
    config = site.write(f"{home.name}/pools.yml", "\n".join([
        "counts:", f"  listen: {address}", "  redis: true", '  hash_tag: "{}"', "  servers:",
        *(f"   - {server.address}:1" for server in servers)]))
    host, port = site.port().split(":")
    return site.start(process.Server(
        [programs.installed("nutcracker"), "-c", config, "-o", home / "log",
         "-a", host, "-s", port], address, home / "log"))


def control(site, gateway, *words):
    done = site.stintctl(gateway.ini, "--json", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module", params=["one shard", "twemproxy"])
def server(shared_site, request):
    if request.param == "one shard":
        return one_shard(shared_site)
    return twemproxy(shared_site, shared_site.redis(tcp=True))


@pytest.mark.parametrize("rules", [LIMIT, TWO_SLOTS], ids=["one slot", "two slots"])
def test_clients_that_come_together_are_counted_exactly(site, server, rules):
    gateway = start(site, "stintd", rules, redis=server)
    connections = [gateway.begin(addr=addr) for addr in [fresh() for _ in range(8)] * 3]
    statuses = collections.Counter(each.read_answer().status for each in connections)
    assert statuses == {200: 16, 429: 8}
    assert changes(gateway) == []


def test_plain_cgi_and_stintctl_work_there(site, server):
    gateway = site.stint_cgi(f"{TWO_SLOTS}[handler a]\nfastcgi = {site.recorder().address}", server)
    addr = fresh()
    assert gateway.statuses(3, addr=addr) == COUNTED
    assert control(site, gateway, "check", "--stint-fcgi")["problems"] == 0
    assert f"ip={addr}" in [row["client"] for row in control(site, gateway, "top", "--top",
                                                             99)["clients"]]
    control(site, gateway, "ban", addr, "1h")
    removed = control(site, gateway, "reset", addr)
    assert (removed["counters"], removed["bans"], gateway.get(addr=addr).status) == (1, 1, 200)


def test_check_names_a_proxy_that_spreads_keys(site):
    proxy = twemproxy(site, *(site.redis(tcp=True) for _ in range(3)))
    config = site.ini(f"[handler a]\nfastcgi = {site.recorder().address}", proxy)
    done = site.stintctl(config, "check")
    assert done.returncode == 1 and "spreads keys over several servers" in done.stdout


@pytest.mark.once
@pytest.mark.parametrize("stored_by", ["this version", "0.1.0"])
def test_manual_bans_outlast_counters_in_a_full_redis(site, stored_by):
    redis = guarded(site, "--maxmemory-policy", "volatile-ttl")
    gateway = start(site, "stintd", f"{LIMIT}[redis]\n{LOGIN}", redis=redis)
    if stored_by == "0.1.0":
        redis.client.zadd("ratelimit:overrides",
                          {"ban:ip=192.0.2.1": int(time.time() + 600) * 1000})
        redis.client.pexpire("ratelimit:overrides", 600_000)
    else:
        grant(redis, "For stintctl")
        control(site, gateway, "ban", "192.0.2.1", "10min")
    assert gateway.get().status == 429
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 300_000)
    with redis.client.pipeline(transaction=False) as batch:
        for number in range(3000):
            batch.set(f"ratelimit:filler:{number}", "x" * 1000, ex=3600)
            if number % 20 == 0:
                batch.execute()
    assert redis.client.info()["evicted_keys"] > 2000
    assert redis.client.zrange("ratelimit:overrides", 0, -1) == ["ban:ip=192.0.2.1"]
    assert redis.client.execute_command("ACL", "LOG") == []


def watching(site, server):
    """The [redis] section for a sentinel that takes `server` for the master."""
    config = f"sentinel monitor {Sentinels.NAME} {server.address.replace(':', ' ')} 2\n"
    sentinel = site.start(Sentinel(site, site.port(), config, None))
    return f"[redis]\nsentinels = {sentinel.address}\nmaster = {Sentinels.NAME}\ntimeout = 2s\n"


@pytest.mark.parametrize("kind", KINDS)
def test_a_writable_replica_that_a_sentinel_names_takes_no_counts(site, kind):
    replica = site.redis("--replicaof", *site.port().split(":"), "--replica-read-only", "no",
                         tcp=True)
    gateway = start(site, kind, LIMIT + watching(site, replica))
    assert gateway.get().status == 200 and replica.keys() == []
    gateway.log.wait_for("event=redis_down .*ROLE is replica")
    replica.client.execute_command("REPLICAOF", "NO", "ONE")
    gateway.log.wait_for("event=redis_up")


def test_an_acl_without_role_still_counts_and_check_warns(site):
    redis = guarded(site)
    gateway = start(site, "stintd", LIMIT + watching(site, redis) + LOGIN)
    assert gateway.statuses(3) == COUNTED and changes(gateway) == []
    assert "would not be noticed" in site.stintctl(gateway.ini, "check").stdout
    grant(redis, "Under Sentinel")
    assert "would not be noticed" not in site.stintctl(gateway.ini, "check").stdout


def test_min_replicas_to_write_holds_from_the_version_that_the_manual_names(site):
    redis = site.redis("--min-replicas-to-write", 1)
    gateway = start(site, "stintd", LIMIT, redis=redis)
    assert gateway.statuses(3) == COUNTED
    if tuple(map(int, redis.client.info()["redis_version"].split("."))) >= (6, 2, 7):
        wait_until(lambda: gateway.log.lines("event=redis_down .*NOREPLICAS"))
        assert redis.keys() == []
    else:
        assert len(redis.keys()) == 1


def test_an_idle_connection_is_kept_alive_for_the_load_balancers_that_drop_it(site):
    redis = site.redis(tcp=True)
    gateway = start(site, "stintd", LIMIT, redis=redis)
    assert gateway.get().status == 200
    [ours] = [client["addr"] for client in redis.client.client_list()
              if client["cmd"].startswith(("eval", "zrange"))]
    port = f":{int(ours.split(':')[1]):04X}"

    def timers():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return [row[5][:2] for row in rows if row[1].endswith(port) and row[3] == "01"]

    wait_until(lambda: "02" in timers(), "Linux's keepalive timer")
