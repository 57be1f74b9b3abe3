"""Puts a preset before its real application, to see which requests it takes for costly."""
from collections.abc import Sequence
from typing import Any

from . import applications, manual, setups, spellings
from .client import Response
from .site import Site

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
# Once this address has asked for one costly page, it is refused every other.
BARRED = "127.0.0.2"
Row = tuple[Any, bool, str]


def costly(mark: str, *requests: Any) -> list[Row]:
    """`mark` is text that shows how the application took the request. A request is a target, a
    target with a form's text or with headers, or a method, target, body and headers."""
    return [(request, True, mark) for request in requests]


def cheap(mark: str, *requests: Any) -> list[Row]:
    return [(request, False, mark) for request in requests]


def whole(answer: Response) -> str:
    return str(answer.headers) + answer.body.decode("latin-1")


class Marked:
    def __init__(self, site: Site, name: str, handlers: str, config: str,
                 server: str = "lighttpd") -> None:
        applications.presets(site)
        site.stintd(f"[stintd]\ninclude = presets/{name}.ini\n{handlers}"
                    f"[limit marked]\nwhen = {name}-costly\nrate = 999999/hour\n"
                    f"[limit barred]\nwhen = {name}-costly\nip = {BARRED}\nrate = 1/day")
        self.web = setups.web_server(site, server, manual.block(server, "The daemon") + config)

    def _send(self, request: Any) -> Response:
        if isinstance(request, str):
            return self.web.get(request)
        if len(request) == 4:
            return self.web.request(*request)
        target, more = request
        return (self.web.post(target, more.encode(), headers=FORM) if isinstance(more, str)
                else self.web.get(target, headers=more))

    def assert_rows(self, rows: Sequence[Row]) -> None:
        wrong = []
        for request, is_costly, mark in rows:
            answer = self._send(request)
            if ("X-RateLimit-Limit" in answer.headers) != is_costly:
                wrong.append(f"{request} is not {'costly' if is_costly else 'cheap'}")
            if mark not in whole(answer):
                wrong.append(f"{request} got {answer.status} without {mark!r}")
        assert not wrong, "\n".join(wrong)

    def assert_spellings(self, count: int, decoys: Sequence[str],
                         pages: dict[str, Sequence[str]]) -> None:
        """No respelling of these targets gets a page with their mark past the limit. Only those
        that the preset lets through cost the application any time."""
        escaped = []
        for mark, targets in pages.items():
            for target in targets:
                assert mark in whole(self.web.get(target)), target
                self.web.get(target, addr=BARRED)
                assert self.web.get(target, addr=BARRED).status == 429, target
                for spelling in spellings.targets(count, target, decoys):
                    answer = self.web.get(spelling, addr=BARRED)
                    if answer.status != 429 and mark in whole(answer):
                        escaped.append(spelling.replace(spellings.FILLER, "(filler)"))
        assert not escaped, "\n".join(escaped)
