"""A private Redis. STINTD_TEST_REDIS names another server program, such as Valkey's."""
import os
import signal
from collections.abc import Sequence
from pathlib import Path

import redis

from . import process, programs, sockets


def server_program() -> str:
    return os.environ.get("STINTD_TEST_REDIS") or programs.installed("redis-server")


class Redis(process.Server):
    """Keeps nothing on disk, so restart() brings it back empty. `client` is a redis.Redis."""

    def __init__(self, folder: Path, address: str, options: Sequence[object],
                 password: str | None) -> None:
        _, where = sockets.parse(address)
        if isinstance(where, str):
            listen, reach = ["--port", 0, "--unixsocket", where], {"unix_socket_path": where}
        else:
            listen = ["--bind", where[0], "--port", where[1]]
            reach = {"host": where[0], "port": where[1]}
        guard = ["--requirepass", password] if password else []
        super().__init__([server_program(), *listen, "--save", "", "--dir", folder, *guard,
                          *options], address, folder / "redis.log")
        self.client = redis.Redis(**reach, password=password, decode_responses=True,
                                  socket_timeout=process.DEADLINE)

    def keys(self) -> list[str]:
        return sorted(self.client.scan_iter())

    def calls(self, command: str) -> int:
        """How often the server has run a command, such as "evalsha"."""
        return self.client.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

    def script_misses(self) -> int:
        """How often EVALSHA found no script. Counting EVAL would include each read of the bans."""
        # As text, since redis-py gives "count=1" or {"count": 1}, by its version.
        entry = str(self.client.info("errorstats").get("errorstat_NOSCRIPT", 0))
        return int("".join(filter(str.isdigit, entry)))

    def close(self) -> int:
        self.client.connection_pool.disconnect()
        # Redis would act on SIGTERM only at its next tick, and has nothing to save.
        if self.running:
            self.stop(signal.SIGKILL)
        return super().close()
