#!/usr/bin/env python3
"""How fast `stintctl replay` reads a log, beside GoAccess on the same file.

    bench/replay.py [--build build/release] [--lines 1000000] [--runs 3] [--cpu]
    bench/replay.py --instructions

The log is made up, from a fixed seed: the combined format, 50 requests a second, one line in
twenty up to 30 s late. Half the requests come from 20,000 regular clients of very unequal weight,
a fifth from 20 heavy ones, and the rest from addresses that never return. Times are the best of
the runs. It prints a Markdown table. The exit code is 1 if a target is missed.
"""
import argparse
import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MEMORY_MIB = 64
TIGHT_MIB = 16  # less than the log needs
PROGRAM_MIB = 8
CONFIG = f"""
[stintd]
memory = {MEMORY_MIB}M
exempt = 203.0.113.0/24
[handler cgit]
mount = /cgit
fastcgi = /run/cgit.sock
[handler php]
fastcgi = /run/php.sock
[match costly]
path = /cgit/*/blame/* /cgit/*/snapshot/*
[limit visitors]
rate = 60/min 1000/hour
cost.costly = 10
[limit logins]
path = /login.php*
count = status 401
rate = 5/15min
ban = 1h
[limit searches]
param = q
algorithm = token-bucket
rate = 6/min
"""
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
          "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
          "Chrome/126.0.0.0 Safari/537.36",
          "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example/about)", "git/2.39.5"]
TARGETS = ["/", "/index.php?page={}", "/wiki/Page_{}", "/wiki/Page_{}", "/cgit/repo/tree/f{}.c",
           "/cgit/repo/blame/f{}.c?h=main", "/cgit/repo/log/?q=word{}", "/api.php/items/{}"]


@dataclass
class Run:
    wall: float
    cpu: float
    peak_mib: float
    output: bytes


def client(chance: random.Random) -> str:
    kind = chance.random()
    number = (chance.randrange(20) if kind < 0.2 else int(20000 * chance.random() ** 3)
              if kind < 0.7 else chance.randrange(1 << 24))
    if number % 10 == 9:
        return f"2001:db8:{number >> 16:x}:{number & 0xffff:x}::1"
    return f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"


def write_log(path: Path, lines: int) -> Path:
    chance = random.Random(1)
    with path.open("w") as log:
        for number in range(lines):
            late = chance.randrange(30) if chance.random() < 0.05 else 0
            when = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(1767225600 + number // 50 - late))
            request, status = ("POST /login.php", 401) if chance.random() < 0.02 else (
                "GET " + chance.choice(TARGETS).format(chance.randrange(2000)), 200)
            log.write(f'{client(chance)} - - [{when} +0000] "{request} HTTP/1.1" {status} '
                      f'{chance.randrange(90000)} "https://example.org/" '
                      f'"{chance.choice(AGENTS)}"\n')
    return path


def once(command: list[str | Path]) -> Run:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output,
                                 stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{command[0]} ended with {child.returncode}")
        output.seek(0)
        return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def measure(name: str, lines: int, runs: int, command: list[str | Path]) -> Run:
    best = min((once(command) for _ in range(runs)), key=lambda run: run.cpu)
    print(f"| {name} | {lines:,} | {best.wall:.2f} | {best.cpu:.2f} | {lines / best.cpu:,.0f} | "
          f"{best.peak_mib:.0f} |", flush=True)
    return best


def instructions_per_line(build: Path, lines: int = 50000, profile: Path | None = None) -> float:
    """What callgrind counts for a line of `replay`, less what an empty log takes."""
    def count(folder: Path, size: int) -> int:
        counts = profile or folder / "callgrind.out"
        run = once(["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}",
                    build / "stintctl", "-c", folder / "stintd.ini", "--json", "replay",
                    write_log(folder / "access.log", size)])
        assert json.loads(run.output)["requests"] == size
        return next(int(row.split()[1]) for row in counts.read_text().splitlines()
                    if row.startswith("summary:"))

    with tempfile.TemporaryDirectory(prefix="stintd-bench-") as name:
        (Path(name) / "stintd.ini").write_text(CONFIG)
        start = count(Path(name), 0)
        return (count(Path(name), lines) - start) / lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent / "../build/release")
    parser.add_argument("--lines", type=int, default=1000000, help="the long log has ten times")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="judge by CPU time, on a busy machine")
    parser.add_argument("--instructions", action="store_true", help="only count those of a line")
    options = parser.parse_args()
    if options.instructions:
        print(f"{instructions_per_line(options.build):,.0f} instructions a line")
        return 0
    lines, runs = options.lines, options.runs
    if not shutil.which("goaccess"):
        sys.exit("GoAccess is missing: install the package goaccess")

    with tempfile.TemporaryDirectory(prefix="stintd-bench-") as name:
        folder = Path(name)
        (folder / "stintd.ini").write_text(CONFIG)
        log = write_log(folder / "access.log", lines)
        with log.open("rb") as plain, gzip.open(folder / "access.log.gz", "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)
        stintctl = [options.build / "stintctl", "-c", folder / "stintd.ini", "--json"]

        print("| Run | Lines | Seconds | CPU seconds | Lines a CPU second | Peak MiB |\n"
              "|---|--:|--:|--:|--:|--:|")
        short = measure("`replay`", lines, runs, [*stintctl, "replay", log])
        measure("`replay`, gzip", lines, runs, [*stintctl, "replay", folder / "access.log.gz"])
        measure("`suggest`", lines, runs, [*stintctl, "suggest", log])
        rival = measure("GoAccess", lines, runs, [
            "goaccess", log, "--no-global-config", "--log-format=COMBINED", "--no-progress",
            "-o", folder / "report.json"])
        long = measure("`replay`", 10 * lines, runs,
                       [*stintctl, "replay", write_log(log, 10 * lines)])
        tight = measure(f"`replay --memory {TIGHT_MIB}M`", 10 * lines, 1,
                        [*stintctl, "replay", f"--memory={TIGHT_MIB}M", log])
        assert json.loads(tight.output)["overflowed"], "the log is too short to fill the memory"
        assert json.loads((folder / "report.json").read_text())["general"]["valid_requests"] > 0

    for run, count in (short, lines), (long, 10 * lines):
        report = json.loads(run.output)
        assert report["requests"] == count and all(each["refused"] for each in report["limits"])
    ours, theirs, longer = (run.cpu if options.cpu else run.wall for run in (short, rival, long))
    verdicts = [
        (f"{lines / ours:,.0f} lines a second (target: 500,000)", lines / ours >= 500000),
        (f"{theirs / ours:.1f} times as fast as GoAccess (target: 5)", theirs / ours >= 5),
        (f"ten times the lines take {longer / ours:.1f} times as long (target: up to 12)",
         longer / ours <= 12),
        *((f"{run.peak_mib:.0f} MiB at most (target: {mib}, and {PROGRAM_MIB} for the program)",
           run.peak_mib <= mib + PROGRAM_MIB)
          for run, mib in [(long, MEMORY_MIB), (tight, TIGHT_MIB)])]
    print("", *(f"{'met   ' if met else 'MISSED'} {words}" for words, met in verdicts), sep="\n")
    return 0 if all(met for _, met in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
