"""Fails the allocations of a gateway that was started with `env`."""
import mmap
from pathlib import Path

from .. import programs

FOREVER = 1 << 40


class Allocator:
    def __init__(self, site, name="allocator"):
        path = site.write(name, bytes(24))
        self.env = {**programs.preloading(Path(__file__).with_name("failing_malloc.c")),
                    "FAILING_MALLOC": str(path), "STINTD_NO_RECYCLING": "1"}
        with path.open("r+b") as file:
            self._control = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._failures = 0

    def fail(self, after, failures=1):
        self._control[0] = after
        self._control[1] = self._failures = failures

    @property
    def failed(self):
        """Whether an allocation has failed since fail()."""
        return self._control[1] != self._failures

    def heal(self):
        failed = self.failed
        self.fail(0, 0)
        return failed

    @property
    def blocks(self):
        """How many are allocated; after the gateway's end, how many it never freed."""
        return self._control[2]
