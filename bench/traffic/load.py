"""One run of wrk against one stack, and the checks that keep errors from passing for speed."""
import contextlib
import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import process, programs
from harness.redis_server import Redis
from harness.webservers import WebServer


@dataclass
class Stack:
    """Running servers, the traffic for them, and what they must answer."""
    web: WebServer
    gateway: process.Server | None = None
    redis: Redis | None = None
    path: str = "/page.php"
    status: int = 200
    clients: int = 10000
    keys: int = 10000
    upload: int = 0
    connections: int = 64
    charge: str = "incrby"  # the Redis command that runs once for each admitted request
    has_quota: bool = True  # that must be used up before the answers are 429
    during: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    answer_bytes: float = 0


@dataclass
class Sample:
    rate: float
    p99_ms: float
    gateway_us: float  # of CPU, for each request; likewise the next two
    redis_us: float
    script_us: float
    redis_calls: float  # a second


def cpu_us(server: process.Server | None) -> float:
    if server is None:
        return 0
    ticks = 0
    for pid in filter(None, [server.pid, server.spawner()]):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks * 1e6 / os.sysconf("SC_CLK_TCK")


def meters(stack: Stack) -> list[float]:
    """CPU of the gateway and of Redis, time in scripts, script calls, and charges."""
    stats = stack.redis.client.info("commandstats") if stack.redis else {}
    scripts = stats.get("cmdstat_evalsha", {})
    return [cpu_us(stack.gateway), cpu_us(stack.redis), scripts.get("usec", 0),
            scripts.get("calls", 0), stats.get(f"cmdstat_{stack.charge}", {}).get("calls", 0)]


def wrk(stack: Stack, seconds: int, census: bool) -> dict[str, float]:
    with stack.during():
        done = subprocess.run(
            [programs.installed("wrk"), "-t1", f"-c{stack.connections}", f"-d{seconds}s",
             "--timeout=20s", "-s", Path(__file__).with_name("clients.lua"),
             stack.web.url + stack.path, "--", *map(str, [stack.clients, stack.keys, stack.upload]),
             "census" if census else "timed"], capture_output=True, text=True, timeout=seconds + 60)
    assert done.returncode == 0 and not done.stderr, done.stderr
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["requests"] > 0 and not result["broken"], result
    assert result["not_ok"] == (0 if stack.status == 200 else result["requests"]), result
    assert result["statuses"] == [stack.status] * census, result
    return result


def warm_up(stack: Stack) -> None:
    """Sees every status, and learns the size of a right answer."""
    if stack.status == 429 and stack.has_quota:
        while stack.web.request("GET", stack.path, headers={"X-API-Key": "key-0"}).status == 200:
            pass
    result = wrk(stack, 1, census=True)
    stack.answer_bytes = result["bytes"] / result["requests"]


def measure(stack: Stack, seconds: int) -> Sample:
    before = meters(stack)
    result = wrk(stack, seconds, census=False)
    gateway, redis, script, calls, charges = (b - a for a, b in zip(before, meters(stack)))
    requests = result["requests"]

    assert 0.9 < result["bytes"] / requests / stack.answer_bytes < 1.1, "the answers have changed"
    if stack.redis and stack.status == 200:
        assert charges >= requests, f"Redis counted {charges} of {requests} requests"
    for server in filter(None, [stack.gateway, stack.web]):
        assert not server.log.lines("event=(redis_down|state_d|overloaded)"), server.log.text
    return Sample(requests / result["seconds"], result["p99_ms"], gateway / requests,
                  redis / requests, script / requests, calls / result["seconds"])
