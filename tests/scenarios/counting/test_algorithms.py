"""The five algorithms on a clock that the test supplies.

Whatever a History is asked goes to the model, the memory store, a state file and the Lua in real
Redis, and all four must give the same readings.
"""
import calendar
import dataclasses
import random
from fractions import Fraction

import pytest

from harness.counting.history import START, History
from harness.counting.model import ALGORITHMS, MONTH, Limit

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
WINDOWS = [1, 7, 100, SECOND, 10 * SECOND, MINUTE, HOUR, 30 * DAY, 366 * DAY]
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


@pytest.fixture(scope="module")
def redis(shared_site):
    return shared_site.redis()


@pytest.fixture
def history(shared_site, redis):
    """Starts a history under one limit, which is named `a`."""
    def start(algorithm, *rates, **settings):
        return History(shared_site, redis).configure(a=Limit(algorithm, rates, **settings))
    return start


def utc(*parts):
    return calendar.timegm((*parts, 0, 0, 0)[:6]) * 1000


def random_amount(rng, algorithm, window):
    """Mostly small, and sometimes about the most that the configuration accepts."""
    most = {"fixed-window": 10**12, "sliding-log": 60}.get(algorithm) or min(
        2**52 // window, 10**12)
    return rng.choice([rng.randint(2, 5), rng.randint(2, 12), most - rng.randint(0, 9)])


def with_random_quotas(rng, limit):
    rates = tuple((random_amount(rng, limit.algorithm, window), window)
                  for _, window in limit.rates)
    bursts = limit.algorithm == "token-bucket" and len(rates) == 1 and rng.random() < 0.6
    return dataclasses.replace(
        limit, rates=rates, watch=rng.random() < 0.2,
        burst=random_amount(rng, limit.algorithm, rates[0][1]) if bursts else 0)


def random_limit(rng, algorithm):
    fixed = algorithm == "fixed-window"
    windows = rng.sample(WINDOWS + [MONTH] * fixed, rng.choice([1, 1, 2, 3]))
    return with_random_quotas(rng, Limit(
        algorithm, tuple((0, window) for window in windows), aligned=fixed and rng.random() < 0.5,
        cost=rng.choice([1, 1, 2]), queue=rng.choice([0, 1, 3, 10**6]),
        wait=rng.choice([1, 250, 5 * SECOND, HOUR])))


def random_cost(rng, limit):
    most = limit.burst or min(quota for quota, _ in limit.rates)
    return rng.choice([limit.cost, limit.cost, rng.randint(limit.cost, most), most])


def random_pause(rng, verdict):
    """Often none, and often to within a millisecond of when something changes."""
    reading = rng.choice(verdict.readings)
    edge = min(rng.choice([reading.wait, reading.wait, reading.reset]), 800 * DAY)
    return rng.choice([0, 0, 1, rng.randint(0, edge), max(edge + rng.randint(-1, 1), 0)])


@each_algorithm
@pytest.mark.parametrize("seed", range(3))
def test_random_histories_agree(shared_site, redis, algorithm, seed):
    rng = random.Random(f"{algorithm} {seed}")
    outcomes = []
    with History(shared_site, redis, redis_version=7 if seed else 6) as story:
        now = START + rng.randrange(DAY)
        for chapter in range(8):
            kinds = [algorithm, *rng.choices(list(ALGORITHMS), k=rng.choice([0, 0, 1, 2]))]
            limits = {f"l{chapter}-{n}": random_limit(rng, kind) for n, kind in enumerate(kinds)}
            story.configure(**limits)
            for _ in range(40):
                costs = {name: random_cost(rng, limit) for name, limit in limits.items()
                         if rng.random() < 0.9}
                verdict = story.ask(now, rng.choice("aaab"), **costs)
                outcomes.append(verdict.passed)
                now += random_pause(rng, verdict)
                if rng.random() < 0.07:
                    now += 1
                    limits = {name: with_random_quotas(rng, old) for name, old in limits.items()}
                    story.configure(**limits)
    assert 0.1 < sum(outcomes) / len(outcomes) < 0.9, "the history is too one-sided to prove much"


@each_algorithm
def test_a_request_passes_at_retry_after_and_not_a_second_earlier(history, algorithm):
    rng = random.Random(algorithm)
    with history(algorithm, (5, 10 * SECOND), (13, MINUTE)) as story:
        now = START + 1234
        for _ in range(12):
            cost = rng.randint(1, 5)
            while (verdict := story.ask(now, a=cost)).passed:
                now += rng.randrange(300)
            retry_after = -(-verdict.wait // SECOND)
            assert not story.ask(now + (retry_after - 1) * SECOND, a=cost).passed
            now += retry_after * SECOND
            assert story.ask(now, a=cost).passed


@each_algorithm
def test_one_in_thirty_days_does_not_drift(history, algorithm):
    # sliding-counter weighs the one request until the next window has ended too.
    period = 30 * DAY * (2 if algorithm == "sliding-counter" else 1)
    first = START - START % period
    with history(algorithm, (1, 30 * DAY)) as story:
        for now in range(first, first + 60 * period, period):
            assert story.ask(now).passed
            assert not story.ask(now + period - 5001).passed
        assert story.ask(now + period - 5001).wait == (1 if algorithm == "leaky-bucket" else 5001)


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "sliding-log"])
def test_a_million_a_second_is_counted_exactly(history, algorithm):
    with history(algorithm, (10**6, SECOND), queue=0) as story:
        assert story.ask(START, a=10**6).passed
        assert not story.ask(START).passed
        # The same million again, spread evenly over a later second.
        assert all(story.ask(now, a=10**4).passed
                   for now in range(START + 2 * SECOND, START + 3 * SECOND, 10))


@pytest.mark.parametrize("algorithm", ["token-bucket", "leaky-bucket"])
def test_a_bucket_does_not_drift_when_the_rate_does_not_divide_the_window(history, algorithm):
    settings = {"burst": 2} if algorithm == "token-bucket" else {"queue": 1}
    with history(algorithm, (7, SECOND), **settings) as story:
        now = START
        assert story.passes(now, 2) == 2
        for _ in range(210):
            now += story.ask(now).wait
            assert story.ask(now).passed
        assert now == START + 30 * SECOND


def test_sliding_log_holds_its_largest_quota(history):
    with history("sliding-log", (10_000, DAY)) as story:
        assert story.ask(START, a=9_999).passed
        assert story.passes(START + 1, 2) == 1
        assert story.ask(START + 2, a=10_000).wait == DAY - 1


def test_months_follow_the_calendar(history):
    years = [1972, 1999, 2000, 2027, 2028, 2038, 2100, 2399, 2400]
    with history("fixed-window", (1, MONTH)) as story:
        for year in years:
            for month in range(1, 13):
                first, days = utc(year, month, 1), calendar.monthrange(year, month)[1]
                assert story.ask(first).readings[0].reset == days * DAY
                assert story.ask(first + 14 * DAY).wait == (days - 14) * DAY
                assert story.ask(first + days * DAY - 1).wait == 1


@pytest.mark.parametrize("used_up, opens", [((2027, 1, 31, 12), (2027, 2, 1)),
                                            ((2028, 2, 29, 12), (2028, 3, 1))])
def test_a_monthly_quota_opens_at_midnight_utc(history, used_up, opens):
    with history("fixed-window", (1000, MONTH)) as story:
        assert story.ask(utc(*used_up), a=1000).passed
        assert not story.ask(utc(*opens) - 1).passed
        assert story.ask(utc(*opens)).readings[0].remaining == 999


def test_later_requests_do_not_move_a_fixed_window(history):
    with history("fixed-window", (5, 10 * SECOND)) as story:
        verdicts = [story.ask(START + 300 + n * SECOND) for n in range(6)]
        assert [verdict.passed for verdict in verdicts] == [True] * 5 + [False]
        assert [verdict.readings[0].remaining for verdict in verdicts] == [4, 3, 2, 1, 0, 0]
        assert story.ask(START + 10_299).wait == 1
        assert story.passes(START + 10_300, 6) == 5


def test_an_aligned_window_ends_on_the_clock(history):
    with history("fixed-window", (1, HOUR), aligned=True) as story:
        assert story.passes(START + 59 * MINUTE, 2) == 1
        assert story.ask(START + HOUR).passed


@pytest.mark.parametrize("entries, now, live", [([1000, 1200, 1900], 2100, 2),
                                                ([500, 900, 1400, 2600], 2600, 1)])
def test_sliding_log_keeps_only_the_last_window(history, redis, entries, now, live):
    with history("sliding-log", (10, SECOND)) as story:
        assert all(story.ask(START + at).passed for at in entries)
        assert story.passes(START + now, 10) == 10 - live
    assert redis.client.zcard("test:sliding-log:a:1000:{one}") == 10


@pytest.mark.parametrize("algorithm, passed", [("fixed-window", 10), ("sliding-log", 6)])
def test_a_burst_around_the_end_of_a_window(history, algorithm, passed):
    with history(algorithm, (5, 10 * SECOND)) as story:
        assert sum(story.passes(START + at, count)
                   for at, count in [(0, 1), (9900, 4), (10_100, 5)]) == passed


def test_sliding_log_tells_apart_requests_of_one_millisecond(history):
    with history("sliding-log", (5, SECOND)) as story:
        assert story.passes(START, 10) == 5


def test_sliding_counter_weighs_the_previous_window(history):
    with history("sliding-counter", (100, MINUTE)) as story:
        assert story.ask(START, a=80).passed
        assert story.passes(START + 75 * SECOND, 50) == 40


def test_token_bucket_gives_its_burst_and_then_its_rate(history):
    with history("token-bucket", (10, MINUTE), burst=20) as story:
        assert story.passes(START, 25) == 20
        for now in range(START + 6 * SECOND, START + MINUTE, 6 * SECOND):
            assert (story.passes(now - 1, 1), story.passes(now, 2)) == (0, 1)


def test_leaky_bucket_spaces_departures_within_its_queue_and_wait(history):
    rng, now, departures, earliest = random.Random(1), START, [], Fraction(0)
    with history("leaky-bucket", (7, SECOND), queue=4, wait=500) as story:
        for _ in range(300):
            now, cost = now + rng.randrange(200), rng.choice([1, 1, 3])
            if (verdict := story.ask(now, a=cost)).passed:
                turn = max(earliest, now)
                departures.append(now + verdict.readings[0].delay)
                assert turn <= departures[-1] < turn + 1
                assert departures[-1] - now <= 500
                assert sum(leaves > now for leaves in departures) <= 4
                earliest = turn + Fraction(cost * SECOND, 7)
    assert 50 < len(departures) < 250


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "leaky-bucket"])
def test_an_edited_quota_applies_at_once(history, algorithm):
    with history(algorithm, (5, HOUR)) as story:
        assert story.passes(START, 4) == 4
        assert story.configure(a=Limit(algorithm, ((3, HOUR),))).passes(START + 1, 1) == 0
        assert story.configure(a=Limit(algorithm, ((10, HOUR),))).passes(START + 2, 10) == 6
