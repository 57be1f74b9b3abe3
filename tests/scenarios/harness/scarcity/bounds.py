"""The bounds as docs/security.md states them, and the caps under which they are tried."""
import re
import resource

from .. import process, programs
from ..rules import HANDLER

MIB = 1 << 20


def stated(start):
    """The number in the row of the manual that starts so."""
    page = (programs.SOURCE / "docs/security.md").read_text()
    [(digits, kib)] = re.findall(rf"(?m)^\| {re.escape(start)}[^|]*\| ([\d,]+)( KiB)?", page)
    return int(digits.replace(",", "")) * (1024 if kib else 1)


def capped(mib=128, cpu_seconds=5):
    """Options for starting a program that fails or is killed if it takes more."""
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    return {"preexec_fn": cap}


def check(site, text, **caps):
    """`stintd -t` on the text, after a handler of two lines."""
    path = site.write("check.ini", (HANDLER + text).encode())
    return process.run(programs.built("stintd"), "-t", "-c", path, timeout=300, **capped(**caps))


def assert_bound(site, start, text_for, far, words, **caps):
    """A file that is at the bound passes. Just over it, and at `far`, the message has `words`."""
    bound = stated(start)
    done = check(site, text_for(bound), **caps)
    assert done.returncode == 0, done.stderr
    for size in bound + 1, far:
        done = check(site, text_for(size), **caps)
        assert done.returncode == 1 and words in done.stderr, done.stderr[:1000]
        assert len(done.stderr) < 100000
