#!/usr/bin/python3
"""usage: STINTD_BUILD=BUILD record.py NAME

Runs a release's programs, and keeps what they store in releases/NAME/: customers.keys and
stored.json. First put there its etc/stintd.ini and etc/presets, and a copy of the last limits.ini.
"""
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from harness import Site, programs, releases, wait_until  # noqa: E402
from harness.gateways import Gateway  # noqa: E402
from harness.redis_server import Redis  # noqa: E402

Request = dict[str, Any]

ALGORITHMS = ["fixed-window", "sliding-log", "sliding-counter", "token-bucket", "leaky-bucket"]
V6 = "2001:db8:0:1::7"
TYPED_KEYS = "# Typed, and then added to by stintctl.\nplain-key-1 Jane%20Doe\n"


def stintctl(site: Site, gateway: Gateway, *words: str) -> Any:
    done = site.stintctl(gateway.ini, "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def with_key(key: str) -> Request:
    return {"target": "/api", "HTTP_X_API_KEY": key}


def spend(site: Site, gateway: Gateway, keys: dict[str, str]) -> dict[str, Request]:
    """Fills Redis. Returns, by name, a request that meets each thing that is in it."""
    requests: dict[str, Request] = {name: {"target": f"/{name}"} for name in ALGORITHMS}
    requests |= {
        "an IPv6 client": {"target": "/fixed-window", "addr": V6},
        "a key by its digest": with_key(keys["acme"]), "a typed key": with_key("plain-key-1"),
        "per = all": {"target": "/all"}, "count = status": {"target": "/status"},
        "the other words of per": {"target": "/teams?id=7", "HTTP_X_TEAM": "red",
                                   "HTTP_COOKIE": "sid=abc", "REMOTE_USER": "ann"}}
    for request in requests.values():
        gateway.statuses(2, **request)
    requests["a limit's ban"] = {"target": "/login"}
    wait_until(lambda: gateway.get("/login").status == 429)
    time.sleep(1.1)  # The ban is then all that is left.

    for action, network in ("ban", "198.51.100"), ("allow", "203.0.113"):
        v6 = f"2001:db8:{len(action)}::1"
        for what, client, request in [
                ("address", f"{network}.1", {"addr": f"{network}.1"}),
                ("network", f"{network}.128/25", {"addr": f"{network}.200"}),
                ("IPv6 address", v6, {"addr": v6}), ("key", action, with_key(keys[action]))]:
            stintctl(site, gateway, action, client, "30days")
            requests[f"{action}: {what}"] = {"target": "/fixed-window", **request}
    return requests


def dump(redis: Redis) -> dict[str, Any]:
    """The milliseconds that each key has left, and its text or its members."""
    client = redis.client
    return {key: [client.pttl(key), client.get(key) if client.type(key) == "string" else
                  dict(client.zrange(key, 0, -1, withscores=True, score_cast_func=int))]
            for key in redis.keys()}


def cookies(gateway: Gateway) -> dict[str, str]:
    refusals = {addr: [gateway.get("/visitors", addr=addr, HTTP_ACCEPT="text/html")
                       for _ in range(2)][1] for addr in ["192.0.2.1", V6]}
    return {addr: each.headers["Set-Cookie"].partition(";")[0] for addr, each in refusals.items()}


def record(site: Site, name: str) -> dict[str, Any]:
    folder = site.folder(name)
    site.write(f"{name}/limits.ini", (releases.FOLDER / name / "limits.ini").read_bytes())
    key_file, redis = site.write(f"{name}/customers.keys", TYPED_KEYS), site.redis()
    gateway = releases.gateway(site, folder, redis)
    keys = {words[0]: stintctl(site, gateway, "key", "add", *words)["key"]
            for words in [("acme", "pro"), ("ban",), ("allow",)]}
    shutil.copyfile(key_file, releases.FOLDER / name / key_file.name)
    gateway.restart()

    requests = spend(site, gateway, keys)
    recorded = {"at_ms": int(time.time() * 1000), "redis": dump(redis)}
    gateway.restart()
    recorded["answers"] = {
        what: [request, [releases.outcome(gateway, request) for _ in range(4)]]
        for what, request in requests.items()}
    return {**recorded, "cookies": cookies(gateway)}


def one_entry_a_line(recorded: dict[str, Any]) -> str:
    def part(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{\n" + ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}"
                                  for name, entry in value.items()) + "}"

    return "{" + ",\n ".join(f'"{name}": {part(value)}' for name, value in recorded.items()) + "}\n"


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    try:
        with Site() as site:
            text = one_entry_a_line(record(site, sys.argv[1]))
    finally:
        programs.remove_copies()
    (releases.FOLDER / sys.argv[1] / "stored.json").write_text(text)


if __name__ == "__main__":
    main()
