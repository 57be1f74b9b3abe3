"""Refusals that a gateway remembers: a flood stays away from Redis, and an outage frees nobody."""
import time

import pytest

from harness import wait_until
from harness.outages.kit import COUNTED, KINDS, LIMIT, key_of, start

COSTS = """
    [match costly]
    path = /costly
    [limit a]
    rate = 10/hour
    cost.costly = 6
    """


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("more", ["", "ban = 1h", "[limit b]\nper = all\nrate = 9/hour"],
                         ids=["rate", "ban", "two limits"])
def test_a_flood_costs_redis_a_call_a_second(site, kind, more):
    redis = site.redis()
    gateway = start(site, kind, LIMIT + more, redis=redis)
    began = time.monotonic()
    assert gateway.statuses(3) == COUNTED
    calls = redis.calls("evalsha")
    assert gateway.statuses(200) == [429] * 200
    assert redis.calls("evalsha") - calls <= time.monotonic() - began


def test_a_remembered_refusal_reads_like_the_first(site):
    gateway = start(site, "stintd", LIMIT, redis=site.redis())
    first, later = [gateway.get().headers for _ in range(4)][2:]
    assert first.keys() == later.keys() and later["X-RateLimit-Remaining"] == "0"
    assert abs(int(later["X-RateLimit-Reset"]) - int(first["X-RateLimit-Reset"])) <= 1
    assert 3500 < int(later["Retry-After"]) <= int(first["Retry-After"])


def test_a_deleted_counter_is_noticed(site):
    redis = site.redis()
    gateways = [start(site, kind, LIMIT, redis=redis) for kind in KINDS]
    assert [gateway.statuses(3)[2] for gateway in gateways] == [429, 429]
    redis.client.delete(key_of("192.0.2.1"))
    for gateway in gateways:
        wait_until(lambda: gateway.get().status == 200, "the refusal to be forgotten")


def test_it_answers_only_requests_that_cost_as_much(site):
    redis = site.redis()
    gateway = start(site, "stintd", COSTS + "[redis]\n    on_failure = allow", redis=redis)
    assert gateway.statuses(2, "/costly") == [200, 429]
    redis.stop()
    assert [gateway.get(path).status for path in ["/", "/costly", "/"]] == [200, 429, 200]


def test_it_ends_on_time_during_an_outage(site):
    redis = site.redis()
    gateway = start(site, "stintd", "[limit a]\nrate = 1/500ms\n[redis]\non_failure = deny",
                    redis=redis)
    wait_until(lambda: gateway.get().status == 429)
    redis.stop()
    wait_until(lambda: gateway.get().status == 503, "the refusal to end")


def test_a_ban_outlasts_an_outage(site):
    redis = site.redis()
    gateway = start(site, "stintd", LIMIT + "ban = 1day", redis=redis)
    assert gateway.statuses(3) == COUNTED
    redis.stop()
    assert gateway.get(addr="192.0.2.2").status == 200
    assert int(gateway.get().headers["Retry-After"]) > 80000
    gateway.log.wait_for("event=redis_down")
