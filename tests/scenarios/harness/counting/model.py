"""The algorithms as docs/algorithms.md defines them, in exact fractions.

Each says only how much is in use at a given time. Waits, remainders and resets are found by
search, so none of the product's formulas appear here.
"""
import calendar
import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

MONTH = 0  # the window of a calendar month


class Reading(NamedTuple):
    wait: int
    remaining: int
    reset: int
    delay: int = 0


@dataclass(frozen=True)
class Limit:
    algorithm: str
    rates: tuple[tuple[int, int], ...]  # quota, and window in milliseconds
    watch: bool = False
    aligned: bool = False
    burst: int = 0
    cost: int = 1  # the least that a request costs
    queue: int = 10
    wait: int = 5000

    def ini(self) -> str:
        rates = [f"{quota}/{f'{window}ms' if window else 'month'}" for quota, window in self.rates]
        leaks = self.algorithm == "leaky-bucket"
        return "\n".join([
            f"algorithm = {self.algorithm}", f"rate = {' '.join(rates)}", f"cost = {self.cost}",
            *["mode = watch"] * self.watch, *["align = clock"] * self.aligned,
            *[f"burst = {self.burst}"] * bool(self.burst),
            *[f"queue = {self.queue}"] * leaks,
            *[f"wait = {self.wait}ms"] * (leaks and self.queue > 0)])


def least(holds: Callable[[int], bool]) -> int:
    """The least whole number from which on `holds` is true."""
    low, high = -1, 0
    while not holds(high):
        low, high = high, 4 * high + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def end_of_month(now: int) -> int:
    day = datetime.date(1970, 1, 1) + datetime.timedelta(milliseconds=now)
    last = calendar.monthrange(day.year, day.month)[1]
    return calendar.timegm((day.year, day.month, last, 24, 0, 0)) * 1000


class Counter:
    """One rate for one client. The rules may change between requests."""
    limit: Limit
    quota: int
    window: int

    def __init__(self) -> None:
        self.whole_at = 0
        self.admitted: list[tuple[int, int]] = []  # time and cost

    def used(self, now: int) -> Fraction | int:
        raise NotImplementedError

    def admits(self, now: int, cost: int) -> bool:
        return self.used(now) + cost <= (self.limit.burst or self.quota)

    def charge(self, now: int, cost: int) -> None:
        self.admitted = [(at, units) for at, units in self.admitted if at > now - 2 * self.window]
        self.admitted.append((now, cost))

    def remaining(self, now: int) -> int:
        return least(lambda units: not self.admits(now, units + 1))

    def delay(self, now: int) -> int:
        return 0


class FixedWindow(Counter):
    end = count = 0

    def used(self, now: int) -> int:
        return self.count if now < self.end else 0

    def charge(self, now: int, cost: int) -> None:
        self.count = self.used(now) + cost
        if self.window == MONTH:
            self.end = end_of_month(now)
        elif self.limit.aligned:
            self.end = (now // self.window + 1) * self.window
        elif now >= self.end:
            self.end = now + self.window


class SlidingLog(Counter):
    def used(self, now: int) -> int:
        return sum(cost for at, cost in self.admitted if at > now - self.window)


class SlidingCounter(Counter):
    def used(self, now: int) -> Fraction:
        this, elapsed = divmod(now, self.window)
        previous = sum(cost for at, cost in self.admitted if at // self.window == this - 1)
        current = sum(cost for at, cost in self.admitted if at // self.window == this)
        return previous * (1 - Fraction(elapsed, self.window)) + current


class TokenBucket(Counter):
    spent, since = Fraction(0), 0

    def used(self, now: int) -> Fraction | int:
        return max(self.spent - Fraction((now - self.since) * self.quota, self.window), 0)

    def charge(self, now: int, cost: int) -> None:
        self.spent, self.since = Fraction(self.used(now) + cost), now


class LeakyBucket(TokenBucket):
    """What is in use is the work ahead of a new request."""

    def may_join(self, ahead: Fraction | int) -> bool:
        return (ahead <= self.limit.queue * self.limit.cost
                and ahead * self.window <= self.limit.wait * self.quota)

    def admits(self, now: int, cost: int) -> bool:
        return self.may_join(self.used(now))

    def remaining(self, now: int) -> int:
        return min(least(lambda joined: not self.may_join(self.used(now) + joined)), self.quota)

    def delay(self, now: int) -> int:
        return math.ceil(Fraction(self.used(now) * self.window, self.quota))


ALGORITHMS = {"fixed-window": FixedWindow, "sliding-log": SlidingLog,
              "sliding-counter": SlidingCounter, "token-bucket": TokenBucket,
              "leaky-bucket": LeakyBucket}


class Verdict(NamedTuple):
    passed: bool
    readings: list[Reading]

    @property
    def wait(self) -> int:
        return max(reading.wait for reading in self.readings)


class Model:
    def __init__(self) -> None:
        self._counters: dict[object, Counter] = {}

    def _counter(self, name: object, limit: Limit, quota: int, window: int, now: int) -> Counter:
        key = (name, limit.algorithm, window)
        # A quota that has become whole stays so, whatever the rate is changed to.
        if key not in self._counters or now > self._counters[key].whole_at:
            self._counters[key] = ALGORITHMS[limit.algorithm]()
        counter = self._counters[key]
        counter.limit, counter.quota, counter.window = limit, quota, window
        return counter

    def ask(self, now: int, client: str, claims: list[tuple[str, Limit, int]]) -> Verdict:
        counters = [(self._counter((name, client), limit, *rate, now), cost)
                    for name, limit, cost in claims for rate in limit.rates]
        names = [name for name, limit, _ in claims for _ in limit.rates]
        waits = [least(lambda ms: counter.admits(now + ms, cost)) for counter, cost in counters]
        passed = not any(wait for wait, (counter, _) in zip(waits, counters)
                         if not counter.limit.watch)
        over = {name for name, wait in zip(names, waits) if wait}
        readings = []
        for name, wait, (counter, cost) in zip(names, waits, counters):
            delay = 0
            if passed and name not in over:
                delay = counter.delay(now)
                counter.charge(now, cost)
            reset = least(lambda ms: counter.used(now + ms) == 0)
            counter.whole_at = now + reset
            readings.append(Reading(wait, counter.remaining(now), reset, delay))
        return Verdict(passed, readings)
