"""Each fault of docs/outages.md, under traffic, with each failure policy and kind of gateway."""
import re

import pytest

from harness import wait_until
from harness.outages.faults import FAULTS
from harness.outages.kit import COUNTED, LIMIT, LOGIN, Traffic, changes, fresh, key_of, start, table

pytestmark = pytest.mark.long

DURING = {"local": COUNTED, "allow": [200] * 3, "deny": [503] * 3}
GATEWAYS = [("stintd", "local"), ("stintd", "allow"), ("stintd", "deny"),
            ("stint.fcgi", "allow"), ("stint.fcgi", "deny")]
ROWS = {row[0]: row for row in table("outages", "Faults of one server")}


def causes(cell):
    lost = ["Server closed the connection", "Connection reset by peer", "Broken pipe"]
    return re.findall("`(.*?)`", cell) + (lost if "a lost connection" in cell else [])


@pytest.mark.parametrize("name", sorted({*FAULTS, *ROWS}))
def test_a_fault(site, name):
    fault, app = FAULTS[name](site), site.recorder()
    setting = next(fault)
    text = f"{LIMIT}[redis]\nserver = {setting.address}\n{LOGIN}timeout = 2s\non_failure = "
    policies = {start(site, kind, text + policy, app, env=setting.env): policy
                for kind, policy in GATEWAYS}
    known = {gateway: fresh() for gateway in policies}
    for gateway, addr in known.items():
        assert gateway.statuses(3, addr=addr) == COUNTED

    with Traffic(policies) as traffic:
        next(fault)
        for gateway, policy in policies.items():
            line = gateway.log.wait_for(f"event=redis_down server={setting.address} "
                                        f"on_failure={policy} ")
            assert any(cause in line for cause in causes(ROWS[name][2])), line
            assert gateway.statuses(3, addr=fresh()) == DURING[policy]
            assert gateway.get(addr=known[gateway]).status == 429
        traffic.flow()
        next(fault, None)
        for gateway in policies:
            gateway.log.wait_for("event=redis_up ")
            assert gateway.statuses(3, addr=(addr := fresh())) == COUNTED
            assert setting.redis.client.get(key_of(addr)) == "2"

    for gateway, policy in policies.items():
        assert changes(gateway) == ["down", "up"]
        assert set(traffic.statuses[gateway]) == ({200, 503} if policy == "deny" else {200})
        assert ("Counts are lost" in ROWS[name][1]) != setting.keeps_counts
        if setting.keeps_counts:
            assert setting.redis.client.get(key_of(known[gateway])) == "2"
        else:
            wait_until(lambda: gateway.get(addr=known[gateway]).status == 200, "a new count")
