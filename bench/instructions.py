#!/usr/bin/python3
"""The instructions that a request costs the daemon, by callgrind. Noise does not move them.

Each case has the set-up and the traffic of speed.py. The count covers all of the daemon's user
space, libraries included, from the end of a warm-up to the end of the run.
"""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
if __name__ == "__main__" and "STINTD_BUILD" not in os.environ and "--help" not in sys.argv:
    for step in ["tests/packages.sh", "test"], ["tests/build.sh", "bench"]:
        subprocess.run(step, cwd=TOP, stdout=sys.stderr, check=True)
    os.environ["STINTD_BUILD"] = str(TOP / "build/bench")

# These need the packages, and read STINTD_BUILD.
from replay import instructions_per_line  # noqa: E402
from traffic import load, stacks  # noqa: E402
from harness import Site, programs  # noqa: E402
from harness.gateways import Gateway  # noqa: E402

CASES: dict[str, Callable[[Site], load.Stack]] = {
    "admitted": lambda site: stacks.stintd(site, "lighttpd"),
    "remembered refusal": lambda site: stacks.flooded(stacks.stintd(site, "nginx", quota=10)),
    "admitted by the shield": stacks.shielded,
    "shield refusal": stacks.overloaded,
}


def decided(site: Site, gateway: Gateway) -> int:
    stats = json.loads(site.stintctl(gateway.ini, "--json", "stats").stdout)
    return sum(stats["requests"].values())


def send(site: Site, stack: load.Stack, gateway: Gateway, least: int) -> int:
    """Sends at least so many requests, and returns how many the daemon has decided of them."""
    before, sent = decided(site, gateway), 0.0
    while sent < least:
        sent += load.wrk(stack, 2, census=True)["requests"]
    return decided(site, gateway) - before


def count(start: Callable[[Site], load.Stack], requests: int, keep: Path | None) -> float:
    with Site() as site:
        stack = start(site)
        gateway, output = stack.gateway, site.path / "callgrind"
        assert isinstance(gateway, Gateway)
        # Each `stintctl stats` ends one profile and begins the next.
        gateway.command[:0] = [programs.installed("valgrind"), "-q", "--tool=callgrind",
                               "--dump-before=gateway_write_stats",
                               f"--callgrind-out-file={output}"]
        gateway.restart()
        load.warm_up(stack)
        send(site, stack, gateway, stack.clients)
        total = send(site, stack, gateway, requests)
        dump = output.with_suffix(".4")
        found = re.search(r"(?m)^totals: (\d+)", dump.read_text())
        assert found, "callgrind wrote no profile"
        if keep:
            shutil.copy(dump, keep)
        print(f"{total} requests", file=sys.stderr)
        return int(found[1]) / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10000, help="of each case, at least")
    parser.add_argument("--only", action="append", choices=CASES, help="may be repeated")
    parser.add_argument("--keep", type=Path, metavar="FOLDER",
                        help="for the profiles, which callgrind_annotate reads")
    options = parser.parse_args()
    os.umask(0o022)
    print("| Case | Instructions |\n|---|--:|")
    try:
        for name in options.only or CASES:
            keep = options.keep and options.keep / name.replace(" ", "-")
            print(f"| {name} | {count(CASES[name], options.requests, keep):,.0f} |")
        if not options.only:
            print(f"| a line of replay | {instructions_per_line(programs.BUILD):,.0f} |")
    finally:
        programs.remove_copies()


if __name__ == "__main__":
    main()
