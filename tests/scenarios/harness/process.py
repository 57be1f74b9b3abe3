"""A server process that a test started: its log, its resources and its end."""
import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import account, programs, sockets
from .waiting import DEADLINE, wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|Sanitizer has enc|: runtime error: ")

assert os.path.exists("/proc/thread-self/children"), "descendants() needs CONFIG_PROC_CHILDREN"


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """A small environment, so that the caller's proxies, locale and git settings play no part."""
    kept = {name: value for name, value in os.environ.items()
            if name.endswith("SAN_OPTIONS") or name.startswith("EVENT_NO")}
    return {"PATH": programs.SYSTEM_PATH, **kept, **(extra or {})}


def _unprivileged(command: Sequence[object], options: dict[str, Any]) -> dict[str, Any]:
    """Popen's arguments for the servers' account, unless `options` name another.

    To change the user itself, Python forks the whole test process, which costs more than most
    programs take to run. So setpriv does it, unless a preloaded library would act on setpriv too.
    """
    words = [str(word) for word in command]
    if (not account.IS_ROOT or options.keys() & account.UNPRIVILEGED.keys()
            or "LD_PRELOAD" in options["env"] or "preexec_fn" in options):
        return {"args": words, **account.UNPRIVILEGED, **options}
    return {"args": [*account.SETPRIV, *words], **options}


def spawn(command: Sequence[object], env: Mapping[str, str] | None = None,
          **options: Any) -> subprocess.Popen[bytes]:
    """Starts a command under the servers' account."""
    return subprocess.Popen(**_unprivileged(command, {"env": environment(env), **options}))


def run(*command: object, env: Mapping[str, str] | None = None,
        **options: Any) -> subprocess.CompletedProcess[Any]:
    """Runs a command to its end under the servers' account. A sanitizer report fails the test."""
    defaults = {"capture_output": True, "text": True, "timeout": DEADLINE, "cwd": "/"}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        **_unprivileged(command, {**defaults, "env": environment(env), **options}))
    assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
    return done


def _status(pid: int) -> list[str]:
    """State, parent and so on, or nothing when the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def alive(pid: int) -> bool:
    """False for a zombie too."""
    return _status(pid)[:1] not in ([], ["Z"], ["X"])


def descendants(pid: int) -> list[int]:
    """Children, their children and so on, zombies included."""
    family = [pid]
    for member in family:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for thread in os.listdir(f"/proc/{member}/task"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(
                        f"/proc/{member}/task/{thread}/children", "rb") as children:
                    family += map(int, children.read().split())
    return family[1:]


class Log:
    """A file that a server writes lines to. Patterns are regular expressions."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def text(self) -> str:
        return self.path.read_text(errors="replace") if self.path.exists() else ""

    def lines(self, pattern: str = "") -> list[str]:
        return [line for line in self.text.splitlines() if re.search(pattern, line)]

    def wait_for(self, pattern: str, count: int = 1) -> str:
        """Waits until `count` lines match, and returns the last of them."""
        wait_until(lambda: len(self.lines(pattern)) >= count, f"/{pattern}/ in {self.path.name}")
        return self.lines(pattern)[count - 1]


class Server:
    """Runs `command`, which will listen on `address`, with its output in `log`."""

    def __init__(self, command: Sequence[object], address: str, log: Path,
                 env: Mapping[str, str] | None = None, **options: Any) -> None:
        self.command = [str(word) for word in command]
        self.address = address
        self.log = Log(log)
        self._options = {"env": environment(env), "cwd": log.parent, "stdin": subprocess.DEVNULL,
                         "start_new_session": True, **options}
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process, "the server is stopped"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ready(self) -> bool:
        return sockets.accepts(self.address)

    def start(self) -> None:
        with self.log.path.open("ab") as output:
            account.hand_over(self.log.path)
            self._process = subprocess.Popen(**_unprivileged(
                self.command, {"stdout": output, "stderr": output, **self._options}))
        wait_until(lambda: not self.running or self.ready(), f"{self.command[0]} to listen")
        assert self.running, f"{self.command[0]} ended with {self.wait()}:\n{self.log.text}"

    def send_signal(self, number: int) -> None:
        assert self._process, "the server is stopped"
        self._process.send_signal(number)

    def wait(self) -> int:
        """Waits for the process to end, and returns the exit code for the test to judge."""
        assert self._process, "the server is stopped"
        process = self._process
        try:
            wait_until(lambda: not self.running, f"{self.command[0]} to end")
        finally:
            self._process = None
            process.kill()
            process.wait()
        return process.returncode

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Ends the process and whatever it leaves behind, and returns its exit code."""
        family = descendants(self.pid) if self.running else []
        # Wakes a frozen server. Any later, it could cancel the stop that LeakSanitizer waits for.
        self.send_signal(signal.SIGCONT)
        self.send_signal(number)
        try:
            return self.wait()
        finally:
            # Children that are on their way out get a moment to write their leak reports.
            with contextlib.suppress(AssertionError):
                wait_until(lambda: not any(map(alive, family)), timeout=2)
            for pid in filter(alive, family):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> int:
        """The end of the test. Returns the exit code, or 0 if the test has seen it already."""
        code = self.stop() if self._process else 0
        assert not SANITIZER_REPORT.search(self.log.text), self.log.text
        return code

    def descendants(self) -> list[int]:
        """Apart from the daemon's spawner."""
        spawner = self.spawner()
        return [pid for pid in descendants(self.pid) if pid != spawner]

    def spawner(self) -> int | None:
        for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "stintd-spawner\n":
                    return int(pid)
        return None

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def peak_resident_kb(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0])
