"""A gateway that has only limits to say for itself."""
import textwrap
from typing import Any

from .. import Site
from ..gateways import Gateway
from ..peers import Recorder


def limited(site: Site, text: str, app: Recorder | None = None, **options: Any) -> Gateway:
    """stintd with this configuration, and `app` or a new recorder as its handler."""
    handler = f"\n[handler app]\nfastcgi = {(app or site.recorder()).address}\n"
    return site.stintd(textwrap.dedent(text) + handler, **options)
