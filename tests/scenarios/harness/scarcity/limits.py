"""Takes resources away from a running server, and gives them back."""
import contextlib
import time
from pathlib import Path

from .. import process, wait_until


@contextlib.contextmanager
def limited(server, resource, value):
    """`server` may be a pid. `resource` is an option of prlimit, such as "nofile"."""
    pid = getattr(server, "pid", server)

    def prlimit(*arguments):
        return process.run("prlimit", "--pid", pid, *arguments, check=True).stdout.strip()

    usual = prlimit(f"--{resource}", "--raw", "--noheadings", "--output=SOFT")
    prlimit(f"--{resource}={value}:")
    yield
    prlimit(f"--{resource}={usual}:")


def assert_at_rest(server):
    """A busy loop is never found asleep, however loaded the machine is."""
    def asleep():
        time.sleep(0.005)
        return Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[0] == "S"

    wait_until(lambda: sum(asleep() for _ in range(10)) >= 9, "the daemon to sleep")
