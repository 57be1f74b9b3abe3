"""How much a request is allowed and charged: plans, costs, and limits that only watch."""
import pytest

from harness.rules import Meter


@pytest.fixture(scope="module")
def meter(shared_site):
    shared_site.write("keys", "".join(f"{plan} {plan}-user {plan}\n"
                                      for plan in ["free", "pro", "big", "staff"]) + "none nobody")
    return Meter(shared_site, """
        [keys]
        file = keys
        [limit plans]
        path = /plans
        per = key
        rate = 2/hour
        Rate.PRO = 9/hour 4/day
        rate.staff = Unlimited
        [limit bursts]
        path = /bursts
        per = key
        algorithm = token-bucket
        rate = 1/day
        burst = 3
        rate.pro = 100/week
        burst.big = 5
        rate.staff = unlimited
        [limit only-free]
        path = /only-free
        per = key
        rate = unlimited
        rate.free = 1/hour
        [limit costs]
        path = /costs/*
        rate = 100/hour
        cost = 2
        cost.search = 10
        cost.Export = 30
        cost.static = 0
        cost.cached = 1
        [limit trial]
        path = /trial
        per = key
        rate = 1/hour
        mode = watch
        [match search]
        param = q
        [match export]
        path = */export
        [match static]
        path = /costs/static/*
        [match cached]
        param = cached=yes
        """)


@pytest.mark.parametrize("path, key, passed", [
    ("/plans", "", 2), ("/plans", "none", 2), ("/plans", "free", 2), ("/plans", "pro", 4),
    ("/plans", "staff", 7), ("/bursts", "free", 3), ("/bursts", "pro", 3), ("/bursts", "big", 5),
    ("/bursts", "staff", 7), ("/only-free", "free", 1), ("/only-free", "pro", 7),
])
def test_a_plan_takes_what_it_does_not_set_from_the_plain_settings(meter, path, key, passed):
    statuses = meter.gateway.statuses(7, path, HTTP_X_API_KEY=key)
    assert statuses == [200] * passed + [429] * (7 - passed)


def test_an_unlimited_plan_is_not_counted(meter):
    assert meter.keys("/plans", HTTP_X_API_KEY="staff") == []


@pytest.mark.parametrize("target, cost", [
    ("/costs/", 2), ("/costs/?Q=x", 10), ("/costs/export?q=x", 30), ("/costs/./export", 30),
    ("/costs/static/a", 0), ("/costs/static/a?q", 10), ("/costs/x/../static/a", 2),
    ("/costs/?cached=yes", 1), ("/costs/static/a?cached=yes", 1), ("/costs/?cached=YES", 2),
    ("/costs/?cached=yes&cached=no", 2),
])
def test_the_highest_matching_cost_counts_and_a_discount_is_matched_strictly(meter, target, cost):
    assert sum(int(meter.redis.client.get(key)) for key in meter.keys(target)) == cost


def test_a_watching_limit_logs_and_does_nothing_else(meter):
    answers = [meter.gateway.get("/trial", HTTP_X_API_KEY="pro") for _ in range(3)]
    assert [(answer.status, answer.headers.keys()) for answer in answers] == [
        (200, ["Content-Type"])] * 3
    meter.gateway.log.wait_for(r"event=refused client=192.0.2.1 key=pro-user limit=trial "
                               r"rate=1/hour retry_after=\d+ mode=watch store=redis")
    assert meter.redis.client.get("ratelimit:fixed-window:trial:3600000:{key=pro-user}") == "1"
