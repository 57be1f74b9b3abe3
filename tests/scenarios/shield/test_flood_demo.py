"""./quickstart.sh demo --flood"""
import contextlib
import re
import shutil
from pathlib import Path

import pytest

from harness import process, programs


@pytest.mark.once
def test_the_demo_shows_an_overload_and_leaves_nothing_running(site):
    shutil.copytree(programs.SOURCE / "www/demo", site.path / "demo")
    programs.built("stintctl")
    done = process.run(site.path / "demo/run.sh", programs.built("stintd"), "--flood", "--once",
                       env={"DEMO_PORT": site.port().split(":")[1]})
    assert done.returncode == 0, done.stderr
    assert re.search(r"GET /cgit/ +200", done.stdout)
    assert re.search(r"flooded .* GET 127.0.0.1/report", done.stdout)
    url = re.search(r"http://\S+/report", done.stdout)[0]
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            assert url.encode() not in command.read_bytes()
