"""Gateways that record usage, and what stintctl reports of it."""
import datetime

from . import manual, wait_until
from .control import pick
from .paid_api import ctl

COLUMNS = ["name", "admitted", "refused", "cost"]
# A test may run across midnight, also that of a month's end.
YESTERDAY = str(datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(1))
RECORDING = manual.block("usage", "Usage and support work", "ini") + "usage_folder = journals\n"
ACME = {"HTTP_X_API_KEY": "k-acme"}


def recorded(site, gateway, *words):
    """Each name's admitted, refused and cost."""
    rows = pick(ctl(site, gateway, "usage", "--from", YESTERDAY, *words)["keys"], *COLUMNS)
    return {name: tuple(figures) for name, *figures in rows}


def wait_for_usage(site, gateway, admitted, name="acme"):
    wait_until(lambda: recorded(site, gateway).get(name, [0])[0] >= admitted, "the usage")


def journals(site):
    return sorted((site.path / "journals").glob("*"))
