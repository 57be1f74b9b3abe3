"""The scripts behind quickstart.sh, with stand-ins for apt and for the steps that they run."""
import pytest

from harness import process, programs

pytestmark = pytest.mark.once

GOOD = "import pytest\ndef test_good(): pass\n@pytest.mark.once\ndef test_once(): pass\n"


def script(site, name, text):
    return site.write(name, f"#!/bin/sh\n{text}", 0o755)


def copied(site, name):
    return site.write(name, (programs.SOURCE / name).read_bytes(), 0o755)


@pytest.mark.parametrize("missing, calls", [
    ("nothing", []),
    ("cgit", ["-q update", "-qy --no-install-recommends install cgit"]),
])
def test_only_missing_packages_are_installed(site, missing, calls):
    script(site, "bin/dpkg-query", f'[ "$4" != {missing} ] && echo install ok installed')
    script(site, "bin/sudo", 'exec "$@"')
    script(site, "bin/apt-get", 'echo "apt-get $*"')
    done = process.run(copied(site, "tests/packages.sh"), "demo",
                       env={"PATH": f"{site.path}/bin:/usr/bin:/bin"})
    assert done.returncode == 0
    assert [line[8:] for line in done.stdout.splitlines() if line.startswith("apt-get")] == calls


@pytest.mark.parametrize("broken, text, last_line", [
    ("tests/lint.sh", "exit 0", "4 passed, 0 failed"),
    ("tests/lint.sh", "exit 1", "4 passed, 1 failed"),
    ("tests/build.sh", "exit 1", "0 passed, 1 failed"),
    ("tests/build.sh", '[ "$1" = release ]', "0 passed, 1 failed"),
    ("tests/packages.sh", '[ "$1" = build ]', "0 passed, 1 failed"),
    ("bin/make", "exit 2", "2 passed, 2 failed"),
    ("tests/scenarios/test_b.py", "def test_bad(): assert 0", "4 passed, 1 failed"),
])
def test_the_last_line_and_the_exit_code_tell_the_truth(site, broken, text, last_line):
    for name in "packages", "build", "lint", "portability":
        script(site, f"tests/{name}.sh", "")
    script(site, "autogen.sh", "")
    script(site, "bin/make", 'echo "[       OK ] a" >"$2/tests/unit/a.log"')
    site.write("tests/scenarios/test_a.py", GOOD)
    for build in "release", "sanitize":
        site.folder(f"build/{build}/tests/unit")
    script(site, broken, text)
    # Starting workers would take most of this test's time.
    done = process.run(copied(site, "tests/run.sh"), cwd=site.path, timeout=120,
                       env={"PATH": f"{site.path}/bin:/usr/bin:/bin", "WORKERS": "0"})
    assert done.stdout.splitlines()[-1] == last_line
    assert (done.returncode == 0) == last_line.endswith(" 0 failed")
