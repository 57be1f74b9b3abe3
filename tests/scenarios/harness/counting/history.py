"""A history of requests. The model answers as it is told, and the three stores must then agree."""
import functools
import itertools
import json
from pathlib import Path
from typing import Any

from .. import Site, process, programs
from ..redis_server import Redis
from .model import Limit, Model, Reading, Verdict


START = 1_800_000_000_000  # a whole hour, in January 2027

Counters = list[dict[str, Any]]  # as tests/tools/decide prints them


@functools.cache
def script() -> str:
    return process.run(programs.built("tests/tools/decide"), "--script", check=True).stdout


def tie(counter: dict[str, Any], after: dict[str, Any] | None) -> str:
    if after is None:
        return ""
    return "&" if counter["watch"] and counter["limit"] == after["limit"] else "+"


def encode(counters: Counters) -> tuple[list[str], list[object]]:
    """KEYS and ARGV. Only this function and decode() know the script's calling convention."""
    return [counter["key"] for counter in counters], [
        "{algorithm} {0} {quota} {window} {cost} {extra}{1}".format(
            "watch" if counter["watch"] else "enforce", tie(counter, after), **counter)
        for counter, after in zip(counters, [*counters[1:], None])]


def decode(reply: list[int]) -> tuple[int, list[Reading]]:
    return reply[0], [Reading(*reply[at:at + 4]) for at in range(1, len(reply), 4)]


class History:
    """Use it in a `with` block: the stores are run and compared at its end."""

    def __init__(self, site: Site, redis: Redis, redis_version: int = 7) -> None:
        self._site, self._redis, self._version = site, redis, redis_version
        self._model = Model()
        self._limits: dict[str, Limit] = {}
        self._commands = ["forget"]
        self._asked: list[tuple[int, dict[str, Limit], Verdict]] = []

    def configure(self, **limits: Limit) -> "History":
        self._limits = limits
        text = "[handler app]\nfastcgi = /none\n" + "".join(
            f"[limit {name}]\n{limit.ini()}\n" for name, limit in limits.items())
        self._commands.append(f"load {self._site.ini(text, listen='/tmp/none')}")
        return self

    def ask(self, now: int, client: str = "one", **costs: int) -> Verdict:
        """A request to the limits named in `costs`, or else to all at their usual cost."""
        costs = costs or {name: limit.cost for name, limit in self._limits.items()}
        verdict = self._model.ask(
            now, client, [(name, self._limits[name], cost) for name, cost in costs.items()])
        self._commands.append(
            f"ask {now} {client} " + " ".join(f"{name} {cost}" for name, cost in costs.items()))
        self._asked.append((now, self._limits, verdict))
        return verdict

    def passes(self, now: int, count: int) -> int:
        """How many pass, of that many requests in one millisecond."""
        return sum(self.ask(now).passed for _ in range(count))

    def __enter__(self) -> "History":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        in_memory = self._run_in_c()
        in_file = self._run_in_c(self._site.path / "state") or in_memory
        for step, (memory, file) in enumerate(zip(in_memory, in_file, strict=True)):
            assert file == memory, f"the state file differs on request {step}"
        in_redis = self._run_lua([answer["counters"] for answer in in_memory])
        for step, ((now, limits, expected), memory, lua) in enumerate(
                zip(self._asked, in_memory, in_redis, strict=True)):
            where = f"request {step} at {now}: {memory['counters']} under {limits}"
            readings = [Reading(*counter["reading"]) for counter in memory["counters"]]
            assert Verdict(memory["passed"], readings) == expected, (
                f"the memory store differs from {expected} on {where}")
            assert decode(lua) == (now, expected.readings), (
                f"the Lua's {decode(lua)} differs from {expected} on {where}")

    def _run_in_c(self, *file: Path) -> list[dict[str, Any]]:
        """In memory, or in a state file. Gives nothing if the build has no LMDB for that."""
        done = process.run(programs.built("tests/tools/decide"), *file,
                           input="\n".join(self._commands))
        if file and done.returncode == 77:
            return []
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _run_lua(self, requests: list[Counters]) -> list[list[int]]:
        frame = Path(__file__).with_name("fake_clock.lua").read_text()
        digest = self._redis.client.script_load(frame.replace("-- THE SCRIPT", script()))
        self._redis.client.flushall()
        batch, sizes = self._redis.client.pipeline(transaction=False), []
        # Requests of one millisecond share a call, as they may in a gateway.
        for now, together in itertools.groupby(zip(self._asked, requests), lambda pair: pair[0][0]):
            keys, arguments = zip(*(encode(counters) for _, counters in together))
            sizes.append(list(map(len, keys)))
            batch.evalsha(digest, sum(sizes[-1]), *itertools.chain(*keys), now, self._version,
                          *itertools.chain(*arguments))
        replies = []
        for (now, *results), counts in zip(batch.execute(), sizes):
            rest = iter(results)
            replies += [[now, *itertools.islice(rest, 4 * count)] for count in counts]
            assert not list(rest)
        return replies
