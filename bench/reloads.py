#!/usr/bin/python3
"""What 100 reloads cost a site under load.

    bench/reloads.py

wrk keeps 16 requests going through each web server and the stintd in STINTD_BUILD (build/release)
to php-fpm. After each 300 of them the quota is edited and the daemon is reloaded. Every other edit
also changes [redis], which makes a new connection. The key file has 2,000 keys. The exit code is 1
if a request fails, or Redis's count is off by more than the 16 that wrk abandons as it stops.
"""
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/scenarios"))
from harness import Site, programs, wait_until  # noqa: E402
from harness.outages.kit import edit  # noqa: E402
from harness.setups import Deployment  # noqa: E402

RELOADS, BETWEEN, PARALLEL = 100, 300, 16
KEY = "ratelimit:fixed-window:a:3600000:{all}"
RULES = """
[keys]
file = keys
[limit a]
per = all
rate = 1000000/hour
[redis]
timeout = 2000ms
"""


def resident_kb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


def run(site: Site, server: str) -> bool:
    site.write("html/page.php", "<?php echo 'page';")
    site.write("keys", "".join(f"key-{number} name-{number}\n" for number in range(2000)))
    deployment = Deployment(site, f"{server.lower()}-daemon", RULES)
    daemon, redis = deployment.daemon, deployment.redis.client
    load = site.enter_context(subprocess.Popen(
        [programs.installed("wrk"), "-t1", f"-c{PARALLEL}", "-d5m", "--timeout", "30s",
         f"{deployment.web.url}/page.php"], stdout=subprocess.PIPE, text=True))
    site.callback(load.kill)

    sizes = []
    for number in range(RELOADS):
        wait_until(lambda: int(redis.get(KEY) or 0) >= (number + 1) * BETWEEN, "requests")
        if number % 2:
            edit(daemon, f"{2000 + number // 2}ms", f"{2001 + number // 2}ms")
        edit(daemon, f"{1000000 + number}/", f"{1000001 + number}/")
        daemon.send_signal(signal.SIGHUP)
        daemon.log.wait_for("event=reloaded", number + 1)
        sizes.append(resident_kb(daemon.pid))
    if load.poll() is not None:
        sys.exit("The load ended before the reloads did.")

    load.send_signal(signal.SIGINT)
    said = load.communicate()[0]
    answered, counted = int(re.findall(r"(\d+) requests in", said)[0]), int(redis.get(KEY))
    failed = sum(map(int, re.findall(r"(?:connect|read|write|timeout|responses:) (\d+)", said)))
    print(f"| {server} | {answered:,} | {failed:,} | {counted:,} |",
          " | ".join(f"{sizes[nth - 1]:,} kB" for nth in (10, 50, 100)), "|", flush=True)
    return failed == 0 and 0 <= counted - answered <= PARALLEL


def main() -> int:
    print("| Behind | Answered | Failed | Counted | Resident after 10 reloads | 50 | 100 |")
    print("|---|" + "---:|" * 6)
    well = True
    for server in "Apache", "lighttpd":
        with Site() as site:
            well &= run(site, server)
    return int(not well)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        sys.exit(main())
    finally:
        programs.remove_copies()
