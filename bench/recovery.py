#!/usr/bin/python3
"""How soon counting in Redis resumes after an outage or a failover.

    bench/recovery.py [--runs 5]

stintd and stint.fcgi, built in STINTD_BUILD (build/release), each get up to 100 requests a second,
with the default timeout. An outage lasts at least 2 s, so the probes have reached their longest
pause. The clock starts at the line in Redis's or a sentinel's log that shows the return or the
promotion. It stops at the first entry of a sliding log, which bears Redis's own time. The exit code
is 1 if any run takes over 2 s, or a request fails.
"""
import argparse
import datetime
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/scenarios"))
from harness import Site, programs, wait_until  # noqa: E402
from harness.outages.kit import KINDS, Traffic, client_of, fresh, start  # noqa: E402
from harness.redis_groups import Cluster, Sentinels  # noqa: E402
from harness.redis_server import Redis  # noqa: E402

TARGET_MS = 2000
OUTAGE_S = 2
RULES = "[limit a]\nalgorithm = sliding-log\nrate = 10000/hour\n"


@dataclass
class Plan:
    ini: str
    old: Redis
    new: Redis
    end: Callable[[], float]  # ends the outage or waits for its end, and returns when that was
    address: Callable[[], str] = fresh


def logged_at(servers: Iterable[Redis], pattern: str, skip: int = 0) -> float:
    lines = wait_until(
        lambda: [line for each in servers for line in each.log.lines(pattern)[skip:]], pattern)
    return min(datetime.datetime.strptime(" ".join(line.split()[1:5]), "%d %b %Y %H:%M:%S.%f")
               .timestamp() for line in lines)


def one_server(site: Site, fault: int | None) -> Plan:
    redis = site.redis(tcp=True)

    def end() -> float:
        time.sleep(OUTAGE_S)
        if fault == signal.SIGKILL:
            redis.start()
            return logged_at([redis], "Ready to accept connections", skip=1)
        thawed = time.time()
        redis.send_signal(signal.SIGCONT)
        return thawed

    return Plan(f"[redis]\nserver = {redis.address}\n", redis, redis, end)


def sentinels(site: Site, fault: int | None) -> Plan:
    group = Sentinels(site, down_after_ms=OUTAGE_S * 1000)

    def end() -> float:
        if fault is None:
            group.sentinels[-1].client.sentinel_failover(group.NAME)
        return logged_at(group.sentinels, r"\+promoted-slave")

    return Plan(group.ini, *group.servers, end)


def cluster(site: Site, fault: int | None) -> Plan:
    group = Cluster(site, replicas=1, node_timeout_ms=OUTAGE_S * 1000)
    old, new = group.masters[0], group.replicas[0]
    addresses = [client_of(group, old) for _ in range(1 + len(KINDS))]

    def end() -> float:
        if fault is None:
            new.cluster("FAILOVER")
        return logged_at([new], "Failover election won")

    return Plan(group.ini, old, new, end, addresses.pop)


CASES = [("Redis is started again", one_server, signal.SIGKILL),
         ("A frozen Redis runs again", one_server, signal.SIGSTOP),
         ("Sentinel replaces a dead master", sentinels, signal.SIGKILL),
         ("Sentinel replaces a frozen master", sentinels, signal.SIGSTOP),
         ("A planned failover under Sentinel", sentinels, None),
         ("A cluster replaces a dead master", cluster, signal.SIGKILL),
         ("A cluster replaces a frozen master", cluster, signal.SIGSTOP),
         ("A planned failover in a cluster", cluster, None)]


def delays_ms(site: Site, plan: Plan, fault: int | None) -> Iterator[float]:
    """One for each kind of gateway."""
    text = RULES + plan.ini.replace("timeout = 2s\n", "")
    gateways = [start(site, kind, text) for kind in KINDS]
    # A frozen Redis runs its last calls when it wakes, so those are for another client.
    early = plan.address()
    for gateway in gateways:
        wait_until(lambda: gateway.get(addr=early) and plan.old.keys(), "a count")
    if fault == signal.SIGKILL:
        plan.old.stop(fault)
    elif fault == signal.SIGSTOP:
        plan.old.send_signal(fault)
    for gateway in gateways:
        gateway.get(addr=early)

    addresses = [plan.address() for _ in gateways]
    flows = [site.enter_context(Traffic([gateway], addr=addr))
             for gateway, addr in zip(gateways, addresses)]
    ended_ms = plan.end() * 1000
    for addr in addresses:
        key = f"ratelimit:sliding-log:a:3600000:{{ip={addr}}}"
        [(_, counted_ms)] = wait_until(lambda: plan.new.client.zrangebyscore(
            key, int(ended_ms), "+inf", 0, 1, withscores=True), "counting to resume")
        yield max(counted_ms - ended_ms, 0)
    if any(set(flow.total) != {200} for flow in flows):
        sys.exit(f"A request failed: {[flow.total for flow in flows]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    worst = 0.0
    print("| After |", " | ".join(f"`{kind}`, median | Worst" for kind in KINDS), "|")
    print("|---|" + "---:|" * 2 * len(KINDS))
    for name, make, fault in CASES:
        results = []
        for _ in range(runs):
            with Site() as site:
                results.append(list(delays_ms(site, make(site, fault), fault)))
        cells = [f"{pick(each):.0f} ms" for each in zip(*results)
                 for pick in (statistics.median, max)]
        worst = max(worst, *map(max, results))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    return int(worst > TARGET_MS)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        sys.exit(main())
    finally:
        programs.remove_copies()
