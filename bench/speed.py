#!/usr/bin/python3
"""What stintd costs a request, beside no limiter and beside other limiters.

It installs and builds what it needs, starts private servers on loopback, and prints Markdown. Each
round runs every case once, in a new order. A ratio is the median of the rounds' own ratios. A
wrong status or count ends the run; a missed target is only reported.
"""
import argparse
import contextlib
import os
import random
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

TOP = Path(__file__).resolve().parents[1]
if __name__ == "__main__" and "STINTD_BUILD" not in os.environ and "--help" not in sys.argv:
    for step in ["tests/packages.sh", "test"], ["tests/build.sh", "bench"]:
        subprocess.run(step, cwd=TOP, stdout=sys.stderr, check=True)
    os.environ["STINTD_BUILD"] = str(TOP / "build/bench")

# These need the packages, and read STINTD_BUILD.
from traffic import load, modules, stacks  # noqa: E402
from harness import Site, programs  # noqa: E402

Samples = dict[str, list[load.Sample]]
Start = Callable[[Site], load.Stack]

DIRECT, KEPT, DEFAULT = "lighttpd, no limiter", "lighttpd, stintd", "lighttpd, stintd, no keepalive"
PHP, CROWD = "lighttpd, PHP + phpredis", "lighttpd, stintd, crowded"
NGINX, LUA, LUA_KEPT = "nginx, stintd", "nginx, Lua + Redis", "nginx, Lua + Redis, keepalive"
FLOOD, LUA_FLOOD = "flood: nginx, stintd", "flood: nginx, Lua + Redis"
IDLE, ASLEEP = "flood: lighttpd, stintd", "flood: lighttpd, stintd, workers asleep"
REDIS_KEYS = "lighttpd, stintd, keys in Redis"
FCGIWRAP, CGI = "CGI: lighttpd, fcgiwrap", "CGI: lighttpd, stintd"
CGI_KEYS = "CGI: lighttpd, stintd, a million keys"
MOD_PHP, MODULE = "mod_php, no limiter", "mod_php, mod_stintd, memory store"
# nginx cannot cap its connections without failing requests, and each one that it keeps holds a
# worker. So it keeps fewer than there are workers.
FEW_KEPT = f"keepalive {stacks.WORKERS // 2};"


def groups(clients: int) -> list[dict[str, Start]]:
    """The first case of a group is what the others are compared with."""
    s = stacks
    return [
        {DIRECT: lambda site: s.direct(site, "lighttpd"),
         KEPT: lambda site: s.stintd(site, "lighttpd"),
         DEFAULT: lambda site: s.stintd(site, "lighttpd", handler=""),
         PHP: s.php_prepend,
         "lighttpd, stintd, shield": s.shielded,
         REDIS_KEYS: s.redis_keys,
         CROWD: lambda site: s.crowded(site, clients),
         **{f"{KEPT}, {name}": lambda site, name=name: s.stintd(site, "lighttpd", algorithm=name)
            for name in list(s.ALGORITHMS)[1:]}},
        {"nginx, no limiter": lambda site: s.direct(site, "nginx"),
         NGINX: lambda site: s.stintd(site, "nginx"),
         LUA: s.nginx_lua,
         LUA_KEPT: lambda site: s.nginx_lua(site, FEW_KEPT),
         "nginx, stintd, memory store": lambda site: s.stintd(site, "nginx", memory=True),
         "nginx, stintd, state file": lambda site: s.stintd(site, "nginx", state=True),
         "nginx, limit_req": lambda site: s.limit_req(site, "1000r/s", "burst=1000 nodelay")},
        {"Apache, no limiter": lambda site: s.direct(site, "Apache"),
         "Apache, stintd": lambda site: s.stintd(site, "Apache"),
         "Apache, stint.fcgi under mod_fcgid": lambda site: s.stint_fcgi(site, resident=True),
         "Apache, stint.fcgi as plain CGI": lambda site: s.stint_fcgi(site, resident=False),
         "Apache, stint.fcgi as plain CGI, state file":
         lambda site: s.stint_fcgi(site, resident=False, state=True)},
        {MOD_PHP: modules.mod_php,
         MODULE: modules.mod_stintd,
         f"{MODULE}, running": lambda site: modules.mod_stintd(site, "running = 100"),
         "mod_php, mod_stintd, Redis": lambda site: modules.mod_stintd(site, in_redis=True),
         "mod_php, mod_evasive": modules.mod_evasive},
        {LUA_FLOOD: lambda site: s.flooded(s.nginx_lua(site, quota=10)),
         FLOOD: lambda site: s.flooded(s.stintd(site, "nginx", quota=10)),
         "flood: nginx, stintd, shield": s.overloaded,
         IDLE: lambda site: s.flooded(s.stintd(site, "lighttpd", quota=1000)),
         "flood: lighttpd, stintd, invented keys": lambda site: s.redis_keys(site, flood=True),
         ASLEEP: s.flooded_while_asleep},
        {FCGIWRAP: lambda site: s.tiny_cgi(site, limited=False),
         CGI: lambda site: s.tiny_cgi(site, limited=True),
         CGI_KEYS: lambda site: s.tiny_cgi(site, limited=True, keys=1000000)},
        *({f"1 MiB {page}s: lighttpd, no limiter":
           lambda site, page=page: s.moving(s.direct(site, "lighttpd"), page),
           f"1 MiB {page}s: lighttpd, stintd":
           lambda site, page=page: s.moving(s.stintd(site, "lighttpd"), page)}
          for page in ["download", "upload"])]


def run_rounds(cases: dict[str, Start], rounds: int, seconds: int) -> Samples:
    samples: Samples = {name: [] for name in cases}
    shuffler = random.Random(1)
    with contextlib.ExitStack() as sites:
        running = {name: start(sites.enter_context(Site())) for name, start in cases.items()}
        for number in range(rounds + 1):
            for name in shuffler.sample(list(cases), len(cases)):
                print(f"{f'round {number}' if number else 'warm-up'}: {name}", file=sys.stderr)
                if number == 0:
                    load.warm_up(running[name])
                else:
                    samples[name].append(load.measure(running[name], seconds))
    return samples


def column(samples: list[load.Sample], field: str) -> list[float]:
    return [getattr(sample, field) for sample in samples]


def ratios(samples: Samples, ours: str, theirs: str, field: str = "rate") -> list[float]:
    return [a / b for a, b in zip(column(samples[ours], field), column(samples[theirs], field))]


def spread(values: list[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def print_cases(samples: Samples, all_groups: list[dict[str, Start]]) -> None:
    print("| Case | Requests a second | Ratio | 99th percentile, ms | Gateway, µs | Redis, µs |\n"
          "|---|---|---|---|---|---|")
    for group in all_groups:
        first = next(iter(group))
        for name in filter(samples.get, group):
            ratio = f"{median(ratios(samples, name, first)):.2f}" if first in samples else ""
            costs = (median(column(samples[name], field))
                     for field in ["p99_ms", "gateway_us", "redis_us"])
            print(f"| {f'**{name}**' if name == first else name} | "
                  f"{spread(column(samples[name], 'rate'), ',.0f')} | {ratio} | "
                  + " | ".join(f"{cost:.1f}" if cost else "" for cost in costs) + " |")


def print_targets(samples: Samples, idle_mb: float, busy_mb: float) -> None:
    lua = max([LUA, LUA_KEPT],
              key=lambda name: median(column(samples.get(name, []), "rate") or [0]))
    compared = [
        ("Behind lighttpd, to no limiter", KEPT, DIRECT, "rate", "at least", 0.85),
        ("The same without `keepalive`", DEFAULT, DIRECT, "rate", "at least", 0.75),
        ("Behind nginx, to the faster Lua + Redis", NGINX, lua, "rate", "at least", 1.5),
        ("Behind lighttpd, to PHP + phpredis", KEPT, PHP, "rate", "at least", 1.4),
        ("A flood behind nginx, to Lua + Redis", FLOOD, LUA_FLOOD, "rate", "at least", 1.4),
        ("A tiny CGI, to fcgiwrap with no limiter", CGI, FCGIWRAP, "rate", "at least", 1.1),
        ("The same with a million keys", CGI_KEYS, FCGIWRAP, "rate", "at least", 1.1),
        ("mod_php with mod_stintd, to no limiter", MODULE, MOD_PHP, "rate", "at least", 0.8),
        ("1 MiB downloads, to no limiter", "1 MiB downloads: lighttpd, stintd",
         "1 MiB downloads: lighttpd, no limiter", "rate", "at least", 0.8),
        ("Crowded, to one limit", CROWD, KEPT, "rate", "at least", 0.8),
        ("Redis's CPU for a decision, to the bare script", NGINX, lua, "redis_us", "at most", 1.3),
        ("The same, only the time inside the script", NGINX, lua, "script_us", "at most", 1.3),
        ("99th percentile of a 429, workers asleep to idle", ASLEEP, IDLE, "p99_ms", "at most", 2)]
    rows = [(what, ratios(samples, ours, theirs, field), sense, bound)
            for what, ours, theirs, field, sense, bound in compared
            if ours in samples and theirs in samples]
    if FLOOD in samples:
        rows.append(("Redis calls a second in that flood",
                     column(samples[FLOOD], "redis_calls"), "at most", 1.5))
    rows += [("MB resident, idle", [idle_mb], "at most", 4),
             ("MB resident, 1,000 requests in progress", [busy_mb], "at most", 32)]
    print("| What | Measured | Target | |\n|---|---|---|---|")
    for what, values, sense, bound in rows:
        met = median(values) >= bound if sense == "at least" else median(values) <= bound
        measured = spread(values, ".2f") if len(values) > 1 else f"{values[0]:.2f}"
        print(f"| {what} | {measured} | {sense} {bound:g} | {'met' if met else '**missed**'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each case in each round")
    parser.add_argument("--clients", type=int, default=1000000, help="of the crowded case")
    parser.add_argument("--only", action="append", metavar="CASE", help="may be repeated")
    options = parser.parse_args()
    all_groups = groups(options.clients)
    cases = {name: start for group in all_groups for name, start in group.items()}
    for unknown in set(options.only or []) - set(cases):
        parser.error(f'there is no case "{unknown}", only:\n' + "\n".join(cases))

    os.umask(0o022)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        samples = run_rounds({name: cases[name] for name in options.only or cases},
                             options.rounds, options.seconds)
        with Site() as site:
            sizes = stacks.resident_mb(site, 1000)
    finally:
        programs.remove_copies()
    print_targets(samples, *sizes)
    print()
    print_cases(samples, all_groups)


if __name__ == "__main__":
    main()
