"""One server as docs/redis.md has it. The ACL is enough, and has nothing to spare."""
import re

import pytest

from harness import manual, wait_until
from harness.outages.faults import guarded
from harness.outages.kit import COUNTED, KINDS, LOGIN, changes, fresh, grant, start

ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket", "leaky-bucket"]
RULES = "".join(f"[limit {name}]\npath = /{name}\nalgorithm = {name}\nrate = 2/day\nban = 1h\n"
                for name in ALGORITHMS) + "[redis]\n" + LOGIN
COMMANDS = [word[1:] for word in manual.block("redis", "The least ACL", "redis").split()
            if word.startswith("+")]


def use_everything(gateway):
    addr = fresh()
    return [gateway.statuses(3, f"/{name}", addr=addr) for name in ALGORITHMS]


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_enough(site, kind):
    redis = guarded(site)
    gateway = start(site, kind, RULES, redis=redis)
    assert use_everything(gateway) == [COUNTED] * 4 + [[200, 429, 429]]
    assert changes(gateway) == [] and redis.client.execute_command("ACL", "LOG") == []


@pytest.mark.once
@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_command_is_one_outage_until_it_is_granted(site, command):
    redis = guarded(site)
    redis.client.execute_command("ACL", "SETUSER", "stintd", f"-{command}")
    gateway = start(site, "stintd", RULES, redis=redis)
    use_everything(gateway)
    gateway.log.wait_for("event=redis_down")
    first = redis.client.info()["total_connections_received"]
    wait_until(lambda: redis.client.info()["total_connections_received"] >= first + 2
               or changes(gateway) != ["down"], "two probes")
    assert changes(gateway) == ["down"]
    grant(redis)
    gateway.log.wait_for("event=redis_up")


@pytest.mark.once
def test_the_manual_s_server_and_keys(site):
    redis = site.redis(tcp=True)
    text = manual.block("redis", "One server", "ini").replace("127.0.0.1:6379", redis.address)
    gateway = start(site, "stintd", RULES.partition("[redis]")[0] + text + "timeout = 2s")
    shapes = ["1", r"\d{13}:1", r"\d{13}:0:1", r"86400000:\d{13}", r"86400000:\d{13}"]
    for name, shape in zip(ALGORITHMS, shapes):
        gateway.get(f"/{name}")
        key = f"ratelimit:{name}:{name}:86400000:{{ip=192.0.2.1}}"
        held = redis.client.zrange(key, 0, 0)[0] if "log" in name else redis.client.get(key)
        assert re.fullmatch(shape, held)


def test_another_database_needs_select(site):
    redis = guarded(site)
    gateway = start(site, "stintd", RULES + "database = 3", redis=redis)
    gateway.log.wait_for("event=redis_down .*NOPERM")
    redis.client.execute_command("ACL", "SETUSER", "stintd", "+select")
    gateway.log.wait_for("event=redis_up")
    assert gateway.get("/fixed-window").status == 200
    assert list(redis.client.info("keyspace")) == ["db3"]
