"""Each limit in watch mode watches by itself, as if it alone were enforced."""
import json

import pytest

from harness.counting.gateways import limited
from harness.redis_groups import one_shard

RULES = """
[limit small]
mode = watch
rate = 8/month 100/day
{0}
[limit large]
mode = watch
per = all
rate = 1000/month
{0}
"""


@pytest.mark.parametrize("store, count", [
    ("memory", "requests"), ("memory", "status 200"),
    ("redis", "requests"), ("cluster", "requests")])
def test_one_that_is_over_stops_only_its_own_counters(site, store, count):
    text = RULES.format(f"count = {count}")
    if store == "cluster":
        text += f"[redis]\ncluster = {one_shard(site).address}\ntimeout = 2s\n"
    gateway = limited(site, text, redis=site.redis() if store == "redis" else None)
    assert gateway.statuses(10) == [200] * 10
    used = [(row["rate"], row["used"]) for client in ("192.0.2.1", "all") for row in
            json.loads(site.stintctl(gateway.ini, "--json", "show", client).stdout)["counters"]]
    assert used == [("100/day", 8), ("8/month", 8), ("1000/month", 10)]
