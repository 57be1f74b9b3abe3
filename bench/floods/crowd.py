"""The people and the crawlers of one run. All of them connect from loopback addresses."""
import asyncio
import collections
import contextlib
import html
import ipaddress
import itertools
import math
import os
import random
import re
import signal
import socket
import string
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import account, process

from .applications import WELCOME, Application
from .cookies import old_cookie

PATIENCE_S = 10
SETTLE_S = 10
PERSON_PRESSES_AFTER_S = 2
PAGE = {"Accept": "text/html"}
HOARD = 10000
TRIES = {"reload": 16, "press": 5}


@dataclass
class Visit:
    seconds: float  # until it was served; infinite if it was not, or too late
    refusals: int


@dataclass
class Answer:
    status: int  # 0 if it did not arrive whole and in time
    start: str = ""

    def find(self, pattern: str) -> str | None:
        found = re.search(pattern, self.start)
        return html.unescape(found[1]) if found else None


@dataclass
class Crowd:
    server: str
    application: Application
    member: dict[str, str]
    folder: Path
    visits: dict[str, list[Visit]] = field(default_factory=lambda: collections.defaultdict(list))
    cookies_set: int = 0
    chance: random.Random = field(default_factory=lambda: random.Random(1))

    async def ask(self, target: str, headers: dict[str, str], source: str = "127.0.0.1",
                  method: str = "GET") -> Answer:
        loop, (host, _, port) = asyncio.get_running_loop(), self.server.partition(":")
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        start = b""
        with socket.socket() as connection:
            connection.setblocking(False)
            try:
                connection.bind((source, 0))
                async with asyncio.timeout(PATIENCE_S):
                    await loop.sock_connect(connection, (host, int(port)))
                    await loop.sock_sendall(
                        connection,
                        f"{method} {target} HTTP/1.0\r\nHost: example.org\r\n{lines}\r\n".encode())
                    while more := await loop.sock_recv(connection, 1 << 16):
                        start += more[:max(0, 4096 - len(start))]
            except OSError:
                return Answer(0)
        self.cookies_set += b"stintd_shield=" in start
        return Answer(int(start[9:12] or 0), start.decode("latin-1"))

    async def browse(self, target: str, headers: dict[str, str], tries: int = 1,
                     source: str = "127.0.0.1", presses_after_s: float | None = None,
                     patience_s: float = PATIENCE_S) -> Visit:
        """After a refusal it keeps the cookie, and presses the button or else reloads."""
        began, refusals = time.monotonic(), 0
        while time.monotonic() - began < patience_s:
            answer = await self.ask(target, headers, source)
            if answer.status == 200 and time.monotonic() - began <= patience_s:
                return Visit(time.monotonic() - began, refusals)
            refusals += answer.status != 200
            if refusals >= tries or answer.status not in (429, 503):
                break
            headers = with_cookie(headers, answer)
            button = answer.find('action="([^"]*)"') if presses_after_s else None
            if button and presses_after_s:
                await asyncio.sleep(presses_after_s)
                pressed = await self.ask(button, headers | {"Content-Length": "0"}, source, "POST")
                headers = with_cookie(headers, pressed)
            else:
                await asyncio.sleep(int(answer.find(r"Refresh: (\d+)") or 1))
        return Visit(math.inf, refusals)

    async def clone(self, number: int) -> Visit:
        began = time.monotonic()
        git = await asyncio.create_subprocess_exec(
            "git", "clone", "-q", "--bare", f"http://{self.server}/git/r.git",
            self.folder / str(number), cwd="/", env=process.environment(),
            stderr=asyncio.subprocess.DEVNULL, process_group=0, **account.UNPRIVILEGED)
        try:
            failed = await asyncio.wait_for(git.wait(), PATIENCE_S) != 0
        except TimeoutError:
            os.killpg(git.pid, signal.SIGKILL)
            failed = bool(await git.wait())
        return Visit(math.inf if failed else time.monotonic() - began, failed)

    def costly(self) -> str:
        return self.application.costly(self.chance)

    def person(self, headers: dict[str, str]) -> Awaitable[Visit]:
        return self.browse(self.costly(), headers, 99, presses_after_s=PERSON_PRESSES_AFTER_S)

    def invent(self, target: str) -> str:
        word = "".join(self.chance.choices(string.ascii_lowercase, k=7))
        path, _, query = target.partition("?")
        if self.chance.random() < 0.5 or not path.endswith((".php", "/")):
            return f"{path}?{word}=1&{query}"
        return f"{path}/{word}?{query}" if path.endswith(".php") else f"{path}?{query}&{word}"

    def crawler(self, kind: str) -> Callable[[int], Awaitable[Visit]]:
        kept = [{"Cookie": old_cookie(1000 + n, 3600, kind == "share")}
                for n in range({"share": 1, "hoard": HOARD}.get(kind, 0))] or [{}]

        def crawl(number: int) -> Awaitable[Visit]:
            cheap = self.application.cheap
            target = self.chance.choice(cheap) if kind == "cheap" else self.costly()
            return self.browse(self.invent(target) if kind == "invent" else target,
                               PAGE | self.chance.choice(kept), TRIES.get(kind, 1),
                               str(ipaddress.ip_address("127.1.0.1") + number),
                               1 if kind == "press" else None, patience_s=60)
        return crawl

    async def every(self, interval_s: float, who: str, visit: Callable[[int], Awaitable[Visit]],
                    seconds: float, after_s: float = 0) -> None:
        """Begins each visit when it is due, however long the earlier ones take."""
        async def note(number: int) -> None:
            self.visits[who].append(await visit(number))

        began = time.monotonic() + after_s
        async with asyncio.TaskGroup() as begun:
            for number in range(math.ceil(seconds / interval_s)):
                await asyncio.sleep(began + number * interval_s - time.monotonic())
                begun.create_task(note(number))

    def people(self, seconds: float, after_s: float) -> list[Awaitable[None]]:
        """One timetable for every run. The returning person pressed the button two minutes ago."""
        known = {"Cookie": old_cookie(1, 120, True)}
        cheap = itertools.cycle(self.application.cheap)
        timetable: list[tuple[float, str, Callable[[int], Awaitable[Visit]]]] = [
            (0.25, "cheap", lambda _: self.browse(next(cheap), PAGE)),
            (2, "new", lambda _: self.person(PAGE)),
            (4, "returning", lambda _: self.person(PAGE | known)),
            (8, "member", lambda _: self.browse(self.costly(), PAGE | self.member)),
            (8, "Ajax", lambda _: self.browse(self.costly(), {"Accept": "*/*"} | known)),
            (5, "feed", lambda _: self.browse(self.application.feed, {}))]
        timetable += [(10, "clone", self.clone)] * self.application.clones
        return [self.every(interval_s, who, visit, seconds, after_s + n * 1.3 % interval_s)
                for n, (interval_s, who, visit) in enumerate(timetable)]

    async def idle(self, seconds: float) -> None:
        await asyncio.gather(*self.people(seconds, 0))

    async def flood(self, kind: str, per_second: float, seconds: float) -> None:
        """The flood has a start of SETTLE_S, and lasts until the last person is done."""
        crawlers = asyncio.ensure_future(self.every(1 / per_second, "crawler", self.crawler(kind),
                                                    SETTLE_S + seconds + 2 * PATIENCE_S))
        await asyncio.gather(*self.people(seconds, SETTLE_S), self.every(
            1, "welcome", lambda _: self.browse(self.costly(), PAGE, source=WELCOME), seconds,
            SETTLE_S))
        crawlers.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await crawlers

    async def at_random(self, per_second: float, seconds: float) -> None:
        """Costly pages for new visitors, who come independently of each other."""
        async def visit(after_s: float) -> None:
            await asyncio.sleep(after_s)
            self.visits["new"].append(await self.browse(self.costly(), PAGE))

        await asyncio.gather(*(visit(self.chance.uniform(0, seconds))
                               for _ in range(round(per_second * seconds))))

    async def at_once(self, clients: int, pages: Callable[[], str], seconds: float) -> float:
        """Each client asks again as soon as it is answered. Returns the pages served a second."""
        began, visits = time.monotonic(), []

        async def keep_asking() -> None:
            while time.monotonic() - began < seconds:
                visits.append(await self.browse(pages(), PAGE))

        await asyncio.gather(*(keep_asking() for _ in range(clients)))
        self.visits["new"] += visits
        return sum(math.isfinite(visit.seconds) for visit in visits) / (time.monotonic() - began)


def with_cookie(headers: dict[str, str], answer: Answer) -> dict[str, str]:
    cookie = answer.find("Set-Cookie: (stintd_shield=[^;]*)")
    return headers | {"Cookie": cookie} if cookie else headers
