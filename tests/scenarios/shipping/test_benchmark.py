"""The speed benchmark works. Its figures are not judged here."""
import os
import subprocess
import sys

import pytest

from harness import programs

CASES = ["lighttpd, no limiter", "lighttpd, stintd", "lighttpd, PHP + phpredis",
         "flood: nginx, Lua + Redis"]


@pytest.mark.once
@pytest.mark.long
def test_a_short_run_prints_its_tables():
    done = subprocess.run(
        [sys.executable, programs.SOURCE / "bench/speed.py", "--rounds=1", "--seconds=1",
         *(f"--only={case}" for case in CASES)], capture_output=True, text=True, timeout=200,
        env={**os.environ, "STINTD_BUILD": str(programs.BUILD)})
    assert done.returncode == 0, done.stderr
    rows = dict(line.replace("*", "").split(" | ")[:2] for line in done.stdout.splitlines()
                if line.startswith("| "))
    assert all(float(rows[f"| {case}"].split()[0].replace(",", "")) > 0 for case in CASES)
    assert float(rows["| Behind lighttpd, to no limiter"]) > 0
