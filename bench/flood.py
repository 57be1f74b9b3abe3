#!/usr/bin/python3
"""What people get from a flooded site, behind the shield and behind a fixed cap in HAProxy.

    [STINTD_BUILD=build/release] bench/flood.py [--seconds 60] [--site NAME]... [--only RUN]...

Apache serves cgit with a generated repository, and DokuWiki under mod_php with generated pages.
First a site's capacity is measured: the pages that it serves in a second with every core busy.
Each run then starts new servers, which meet the flood knowing nothing. Every crawler has a loopback
address of its own. After 10 s the people come, who keep to one timetable in every run, and give up
after 10 s. They reload a refused page, and press the button 2 s after they see it.

It needs `tests/packages.sh flood`. The exit code is 1 if the shield misses a target.
"""
import argparse
import asyncio
import contextlib
import math
import os
import resource
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from floods.applications import Application, Cgit, Wiki
from floods.crowd import PAGE, Crowd, Visit
from harness import Site, programs

SLOWDOWN_MAX = 2
WAITERS = 50


@dataclass
class Run:
    words: str
    crawlers: str
    times: float  # the capacity
    new_share: float = 0.99  # of new people who are to be served in time
    shielded: bool = True


RUNS = {
    "plain": Run("100 times, no cookies", "plain", 100),
    "reload": Run("10 times, all reload", "reload", 10),
    "press": Run("10 times, all press the button", "press", 10, new_share=0.8),
    "share": Run("10 times, one confirmed cookie", "share", 10),
    "hoard": Run("10 times, 10,000 old cookies", "hoard", 10),
    "invent": Run("10 times, invented URLs", "invent", 10),
    "cheap": Run("5 times, on the cheap pages", "cheap", 5),
    "haproxy": Run("HAProxy: 10 times, no cookies", "plain", 10, shielded=False),
}
HARMLESS = {"half": "Half of the capacity", "waiting": f"{WAITERS} at a time that only wait"}


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def crowd_at(application: Application, front: str = "shield") -> Iterator[Crowd]:
    with Site() as site:
        web = application.serve(site, front == "shield")
        address = (application.behind_haproxy(site, web, max(1, cores() * 3 // 4))
                   if front == "haproxy" else web.address)
        yield Crowd(address, application, application.log_in(web), site.folder("clones"))


async def capacities(crowd: Crowd, seconds: float) -> tuple[float, float]:
    """Of costly pages, and of cheap ones."""
    for page in [*crowd.application.cheap, crowd.application.feed, crowd.costly()]:
        answer = await crowd.ask(page, PAGE)
        assert answer.status == 200, f"{page} got {answer.status}: {answer.start}"
    return (await crowd.at_once(2 * cores(), crowd.costly, seconds),
            await crowd.at_once(2 * cores(), lambda: crowd.chance.choice(crowd.application.cheap),
                                seconds / 2))


def p95(visits: list[Visit]) -> float:
    return sorted(visit.seconds for visit in visits)[math.ceil(0.95 * len(visits)) - 1]


def served(visits: list[Visit]) -> int:
    return sum(math.isfinite(visit.seconds) for visit in visits)


def at_first_try(visits: list[Visit]) -> int:
    return served([visit for visit in visits if visit.refusals == 0])


def others(crowd: Crowd) -> dict[str, list[Visit]]:
    return {who: crowd.visits[who] for who in ["member", "Ajax", "feed", "clone"]}


def row(run: Run, crowd: Crowd, idle_s: float) -> str:
    cheap, returning, new, welcome, crawlers = (
        crowd.visits[who] for who in ["cheap", "returning", "new", "welcome", "crawler"])
    rest = sum(others(crowd).values(), [])
    slowdown = p95(cheap) / idle_s
    return "| " + " | ".join([
        run.words, f"{at_first_try(cheap)}/{len(cheap)}",
        f"{slowdown:.1f}" if math.isfinite(slowdown) else "",
        f"{at_first_try(returning)}/{len(returning)}", f"{served(new)}/{len(new)}",
        f"{served(rest)}/{len(rest)}", f"{served(welcome)}/{len(welcome)}",
        f"{served(crawlers) / len(crawlers):.1%}"]) + " |"


def misses(run: Run, crowd: Crowd, idle_s: float) -> Iterator[str]:
    cheap, returning, new, welcome = (crowd.visits[who]
                                      for who in ["cheap", "returning", "new", "welcome"])
    if run.crawlers != "cheap" and at_first_try(cheap) < len(cheap):
        yield "cheap pages failed"
    if run.crawlers != "cheap" and p95(cheap) > SLOWDOWN_MAX * idle_s:
        yield f"cheap pages take {p95(cheap) * 1000:.0f} ms at the 95th percentile"
    if (served(returning) < 0.99 * len(returning) if run.crawlers == "press"
            else at_first_try(returning) < len(returning)):
        yield "the returning person was refused"
    if served(new) < run.new_share * len(new):
        yield "too few new people were served"
    if served(welcome) < len(welcome) / 2:
        yield "the welcome crawler got under half of its pages"
    yield from (f"{who} failed" for who, visits in others(crowd).items()
                if served(visits) < len(visits))


def measure(application: Application, names: list[str], seconds: int,
            times: float | None) -> Iterator[str]:
    """Prints the site's table, and yields what it misses."""
    with crowd_at(application, "nothing") as crowd:
        costly, cheap = asyncio.run(capacities(crowd, min(seconds / 5, 6)))
    with crowd_at(application) as crowd:
        asyncio.run(crowd.idle(seconds))
    idle_s = p95(crowd.visits["cheap"])
    print(f"\n{application.name}: {cores()} cores serve {costly:.1f} costly or {cheap:.0f} cheap "
          f"pages a second. With no flood, a cheap page's p95 is {idle_s * 1000:.0f} ms.\n\n"
          "| Flood | Cheap pages | p95, to idle | Returning, at once | New, in 10 s | Others "
          "| Welcome | Crawlers served |\n" + "|---" * 8 + "|", flush=True)

    for run in (RUNS[name] for name in names if name in RUNS):
        rate = (times or run.times) * (cheap if run.crawlers == "cheap" else costly)
        with crowd_at(application, "shield" if run.shielded else "haproxy") as crowd:
            asyncio.run(crowd.flood(run.crawlers, rate, seconds))
        print(row(run, crowd, idle_s), flush=True)
        if run.shielded:
            yield from (f"{run.words}: {miss}" for miss in misses(run, crowd, idle_s))
    for name in (name for name in names if name in HARMLESS):
        with crowd_at(application) as crowd:
            asyncio.run(crowd.at_random(costly / 2, seconds) if name == "half"
                        else crowd.at_once(WAITERS, lambda: application.waits, seconds / 2))
        visits = crowd.visits["new"]
        print(f"\n{HARMLESS[name]}: {at_first_try(visits)} of {len(visits)} served, "
              f"{crowd.cookies_set} cookies set.", flush=True)
        if at_first_try(visits) < len(visits) or crowd.cookies_set:
            yield f"{HARMLESS[name]}: some were refused"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=60, help="of each run; at least 5")
    parser.add_argument("--commits", type=int, default=5000)
    parser.add_argument("--times", type=float, help="every flood, over the capacity")
    parser.add_argument("--site", action="append", choices=["cgit", "wiki"])
    parser.add_argument("--only", action="append", choices=[*RUNS, *HARMLESS])
    options = parser.parse_args()
    if options.seconds < 5 or options.commits < 2:
        parser.error("it takes at least 5 seconds and 2 commits")
    os.umask(0o022)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    missed: list[str] = []
    with Site() as home:
        home.callback(programs.remove_copies)
        for name in options.site or ["cgit", "wiki"]:
            application = Cgit(home, options.commits) if name == "cgit" else Wiki(home)
            missed += (f"{application.name}, {miss}" for miss in measure(
                application, options.only or [*RUNS, *HARMLESS], options.seconds, options.times))
    for miss in missed:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
