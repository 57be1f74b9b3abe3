"""What a release stored, in releases/NAME/, and the site in which it was stored."""
import json
import shutil
from pathlib import Path
from typing import Any

from . import programs
from .gateways import Gateway
from .redis_server import Redis
from .site import Site

FOLDER = programs.SOURCE / "tests/scenarios/releases"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/stored.json"))


def stored(name: str) -> dict[str, Any]:
    return dict(json.loads((FOLDER / name / "stored.json").read_text()))


def install(site: Site, name: str) -> Path:
    """Copies the release's files into the site. Returns the folder that has them."""
    return Path(shutil.copytree(FOLDER / name, site.path / name))


def gateway(site: Site, folder: Path, redis: Redis | None, kind: str = "stintd",
            **options: Any) -> Gateway:
    """A gateway under the folder's limits.ini, before a handler that always answers 200."""
    text = (f"[stintd]\ninclude = {folder}/limits.ini\nsecret = 0123456789abcdef0123\n"
            f"[handler app]\nfastcgi = {site.recorder().address}")
    return getattr(site, kind)(text, redis, **options)


def outcome(client: Gateway, request: dict[str, Any]) -> list[object]:
    """The status of a request's answer, and what it says is left."""
    answer = client.get(**request)
    return [answer.status, answer.headers["X-RateLimit-Limit"],
            answer.headers["X-RateLimit-Remaining"]]
