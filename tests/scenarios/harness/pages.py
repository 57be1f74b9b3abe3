"""The built-in pages, set up as docs/monitoring.md shows."""
import re
import subprocess
import textwrap

from . import DEADLINE, manual, programs
from .desk import Desk

PAGES = manual.block("monitoring", "Setting up", "ini")
QUOTA_PAGE = PAGES[PAGES.index("[handler quota]"):]
STATUS, METRICS, QUOTA = "/stintd/status", "/stintd/metrics", "/api/quota"
LOCAL = "127.0.0.1"


def watched(site, text="", store="memory", **options):
    """A Desk with every page that its front can serve."""
    pages = QUOTA_PAGE if store.startswith("stint_") else PAGES
    return Desk(site, pages + textwrap.dedent(text), store, **options)


def samples(client):
    """Each line of the metrics, as in {"requests_total{outcome=refused}": 2}."""
    text = client.get(METRICS, addr=LOCAL).text
    return {name.replace('"', ""): float(value)
            for name, value in re.findall(r"(?m)^stintd_(\S+) (\S+)$", text)}


def counted(client, metric):
    """The samples of one metric that are not 0, by the values of their labels."""
    return {" ".join(re.findall(r"=([^,}]+)", name)): value
            for name, value in samples(client).items() if name.startswith(metric + "{") and value}


def figures(client):
    return client.get(STATUS + "?json", addr=LOCAL).json()


def promtool(*arguments, **options):
    done = subprocess.run([programs.unpacked("prometheus") / "usr/bin/promtool", *arguments],
                          capture_output=True, text=True, timeout=DEADLINE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
