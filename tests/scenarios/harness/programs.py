"""Finds the programs under test, and the system's servers. A missing one is a failure."""
import functools
import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("STINTD_BUILD", SOURCE / "build/release")).resolve()
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@functools.cache
def copies() -> Path:
    """A folder that any account can read, which the build folder need not be."""
    folder = Path(tempfile.mkdtemp(prefix="stintd-bin-", dir="/tmp"))
    folder.chmod(0o755)
    return folder


def remove_copies() -> None:
    shutil.rmtree(copies())


@functools.cache
def built(name: str) -> Path:
    """A runnable copy of a program of the build, such as "stintd" or "tests/tools/NAME"."""
    assert (BUILD / name).exists(), f"{BUILD / name} is not built; run ./quickstart.sh test"
    copy = Path(shutil.copy(BUILD / name, copies()))
    copy.chmod(0o755)
    return copy


def _preload(library: object) -> dict[str, str]:
    return {"LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


@functools.cache
def preloading(source: Path) -> dict[str, str]:
    """Compiles a C file, and returns the environment that puts it before the C library."""
    library = copies() / f"{source.stem}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-fno-builtin", "-D_GNU_SOURCE", "-o", library,
                    source, "-ldl"], check=True)
    return _preload(library)


def faked_clock(setting: str | Path, monotonic: bool = False) -> dict[str, str]:
    """The environment that sets a program's clock, by libfaketime.

    `setting` is an offset in seconds such as "+10", a start such as "@2038-01-18 12:00:00" in UTC,
    or that without the @ for a clock that stands still. A Path names a file that holds the
    setting; replace it to move the clock. Timers follow only with `monotonic`.
    """
    source = ({"FAKETIME_TIMESTAMP_FILE": str(setting), "FAKETIME_NO_CACHE": "1"}
              if isinstance(setting, Path) else {"FAKETIME": setting})
    return {**_preload(installed("/usr/lib/*/faketime/libfaketime.so.1")), **source, "TZ": "UTC",
            "NO_FAKE_STAT": "1", "FAKETIME_DONT_FAKE_MONOTONIC": str(int(not monotonic))}


def installed(*patterns: str) -> str:
    """The first system program that matches one of these globs."""
    for pattern in patterns:
        for folder in SYSTEM_PATH.split(":"):
            if found := glob.glob(os.path.join(folder, pattern)):
                return max(found)
    raise AssertionError(f"{patterns[0]} is not installed; run ./quickstart.sh test")


def unpacked(package: str) -> Path:
    """The files of a Debian package that tests/packages.sh has unpacked, but not installed.

    Like the build folder, they may be out of the servers' reach.
    """
    folder = SOURCE / "build/packages" / package
    assert folder.exists(), f"{package} is not unpacked; run tests/packages.sh test"
    return folder
