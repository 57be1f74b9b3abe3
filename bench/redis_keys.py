#!/usr/bin/python3
"""A million API keys in Redis, and a flood of invented ones.

    bench/redis_keys.py

It imports the keys, times stintctl, and times how soon the stintd in STINTD_BUILD (build/release)
feels a change. Then wrk sends 64 requests at a time through lighttpd, first with no key and then
with 100,000 invented ones. Meanwhile a customer in the cache and customers who are not take turns
to ask the daemon. The exit code is 1 if one of them is refused.
"""
import itertools
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from traffic import load
from harness import Site, programs, wait_until
from harness.paid_api import ctl

KEYS, SECONDS = 1_000_000, 20
RULES = """
[keys]
store = redis
[block keyless]
key = invalid
status = 401
[handler metrics]
path = /metrics
builtin = metrics
ip = 192.0.2.1
[handler quota]
builtin = quota
"""


def seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def main(site: Site) -> None:
    path = site.write("keys", "".join(f"real-{n} customer-{n} pro\n" for n in range(KEYS)).encode())
    redis = site.redis(tcp=True)
    daemon = site.stintd(RULES, redis)
    numbers = itertools.count(10)

    def status(key: str) -> int | None:
        return daemon.get(HTTP_X_API_KEY=key).status

    def serve(key: str) -> None:
        if status(key) != 200:
            sys.exit(f"{key} was refused")

    def meters() -> tuple[int, int]:
        text = daemon.get("/metrics").text.partition("\nstintd_redis_key_lookups_total ")[2]
        return int(text.split()[0]), redis.calls("eval") + redis.calls("hscan")

    for words in [("key", "import", path), ("key", "add", "acme"), ("show", "customer-1"),
                  ("key", "plan", "customer-1", "gold")]:
        print(f"{words[0]} {words[1]}: {seconds(lambda: ctl(site, daemon, *words)):.2f} s")
    felt = []
    for number in range(2, 6):
        serve(f"real-{number}")
        with ThreadPoolExecutor(1) as pool:
            removal = pool.submit(ctl, site, daemon, "key", "remove", f"customer-{number}")
            wait_until(lambda: status(f"real-{number}") and removal.done())
        felt.append(seconds(lambda: wait_until(lambda: status(f"real-{number}") == 401)))
    print(f"A removal is felt within {max(felt):.2f} s\n")

    print("| Flood | Requests | Lookups | Calls to Redis | Cached customer, ms | New one, ms |")
    print("|---|" + "---:|" * 5)
    for name, keys in [("No key", 0), ("Invented keys", 100_000)]:
        # Without that header the flood has no key, and is refused with no lookup.
        web = site.lighttpd(f"""
            server.modules += ("mod_setenv", "mod_fastcgi")
            setenv.set-request-header = ("X-{'Other' if keys else 'API-Key'}" => "")
            fastcgi.server = ("" => (("socket" => "{daemon.address}", "check-local" => "disable")))
            """)
        stack = load.Stack(web, status=401, clients=100_000, keys=100_000)
        before, cached, new = meters(), [], []
        with ThreadPoolExecutor(1) as pool:
            flood = pool.submit(load.wrk, stack, SECONDS, False)
            while not flood.done():
                cached.append(1000 * seconds(lambda: serve("real-0")))
                new.append(1000 * seconds(lambda: serve(f"real-{next(numbers)}")))
                time.sleep(0.1)
        lookups, calls = (after - first for first, after in zip(before, meters()))
        print(f"| {name} | {flood.result()['requests']:,} | {lookups:,} | {calls:,} |", *(
            f"{median(times):.1f}, {quantiles(times, n=20)[-1]:.1f} |" for times in (cached, new)))
    print("\nTimes are the median and the 95th percentile. The daemon's peak size:",
          f"{daemon.peak_resident_kb() / 1000:.1f} MB")


if __name__ == "__main__":
    os.umask(0o022)
    try:
        with Site() as made:
            main(made)
    finally:
        programs.remove_copies()
