#!/usr/bin/python3
"""What the largest key file and address file cost a running daemon.

    bench/big_files.py

One client asks the stintd in STINTD_BUILD (build/release) without a pause, while the files are
reloaded, replaced and appended to. The longest wait for an answer is the longest pause of the loop,
plus whatever else the machine does. The exit code is 1 if one is over 100 ms.
"""
import itertools
import os
import random
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/scenarios"))
from harness import Site, programs  # noqa: E402
from harness.gateways import Gateway  # noqa: E402

KEYS, NETWORKS, TIMES, PATIENCE_S, TARGET_MS = 999_000, 2_000_000, 6, 30, 100
RULES = """
[stintd]
deny = @denied
[keys]
file = keys
[handler quota]
builtin = quota
[limit api]
per = key
rate = 1000000/s
"""


class Probe:
    def __init__(self, daemon: Gateway) -> None:
        self.daemon, self.pause_ms, self.took_s = daemon, 0.0, 0.0

    def until(self, done: Callable[[str], bool], key: str = "key-1") -> None:
        """Asks until `done` likes an answer."""
        began, text = time.monotonic(), ""
        while not (text and done(text)) and time.monotonic() - began < PATIENCE_S:
            asked = time.monotonic()
            text = self.daemon.get(HTTP_X_API_KEY=key).text
            self.pause_ms = max(self.pause_ms, (time.monotonic() - asked) * 1000)
        self.took_s = max(self.took_s, time.monotonic() - began)

    def until_logged(self, pattern: str, cause: Callable[[], object]) -> None:
        count = len(self.daemon.log.lines(pattern)) + 1
        cause()
        self.until(lambda _: len(self.daemon.log.lines(pattern)) >= count)

    def resident_mb(self) -> int:
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) // 1024


def main(site: Site) -> int:
    draw, numbers = random.Random(1), itertools.count()
    keys = site.write("keys", "".join(f"key-{n} customer-{n} pro\n" for n in range(KEYS)).encode())
    denied = site.write("denied", "".join(
        f"{n >> 24}.{n >> 16 & 255}.{n >> 8 & 255}.{n & 255}\n"
        for n in draw.sample(range(1 << 24, 100 << 24), NETWORKS)).encode())
    daemon = site.stintd(RULES)

    def touch() -> None:
        keys.touch()
        denied.touch()

    def reload(probe: Probe) -> None:
        probe.until_logged("event=reloaded", lambda: daemon.send_signal(signal.SIGHUP))

    def change_and_reload(probe: Probe) -> None:
        touch()
        reload(probe)

    def append(probe: Probe) -> None:
        first, due = next(numbers), time.monotonic() + 1

        def add(number: int) -> None:
            with keys.open("a") as file:
                file.write(f"new-{number} newcomer-{number} pro\n")

        def adopted(text: str) -> bool:
            nonlocal due
            if time.monotonic() > due:
                add(next(numbers))
                due += 1
            return f"newcomer-{first}" in text

        add(first)
        probe.until(adopted, f"new-{first}")

    print(f"At the start: {Probe(daemon).resident_mb()} MB\n")
    print("| Six times | Longest pause | In force within | Resident after the first | The last |")
    print("|---|" + "---:|" * 4)
    longest_ms = 0.0
    for name, case in [("A reload with no change", reload),
                       ("A reload after both changed", change_and_reload),
                       ("A key appended each second", append)]:
        probe, sizes = Probe(daemon), []
        for _ in range(TIMES):
            case(probe)
            sizes.append(probe.resident_mb())
        print(f"| {name} | {probe.pause_ms:.0f} ms | {probe.took_s:.1f} s | {sizes[0]} MB |",
              f"{sizes[-1]} MB |", flush=True)
        longest_ms = max(longest_ms, probe.pause_ms)
    return int(longest_ms > TARGET_MS)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        with Site() as made:
            sys.exit(main(made))
    finally:
        programs.remove_copies()
