"""The completion of stintctl, typed into a real interactive bash."""
import re
import shlex

import pytest

from harness import process, programs
from harness.access_logs import config

pytestmark = pytest.mark.once


@pytest.fixture
def offered(site):
    """What bash offers after each of some lines, in a folder with a few files."""
    config(site, "[keys]\nfile = keys")
    site.write("keys", "k1 acme\nk2 acme\nk3 Jane%20Doe\nk4 $(touch${IFS}ran)")
    site.write("logs/access.log", "")
    script = site.write(".completion", (programs.SOURCE / "etc/completion/stintctl").read_bytes())
    programs.built("stintctl")

    def offers(*lines):
        # Escape-* inserts all completions, and Control-A goes to the start of the line.
        keys = "".join(f"stintctl {line}\x1b*\x01printf '<%s>' \x05; echo\n" for line in lines)
        done = process.run("bash", "--norc", "-i", input=f"set -u; . {script}\n{keys}",
                           cwd=site.path, start_new_session=True,
                           env={"PATH": f"{programs.copies()}:{programs.SYSTEM_PATH}",
                                "HOME": str(site.path), "HISTFILE": "", "INPUTRC": "/dev/null"})
        assert not re.search("unbound|not found|syntax|(sed|grep|awk):", done.stderr), done.stderr
        return [set(re.findall("<(.*?)>", shown)[len(shlex.split(f"stintctl {line}x")) - 1:])
                for line, shown in zip(lines, done.stdout.splitlines(), strict=True)]
    return offers


def test_every_command_and_each_option_that_its_source_takes(offered):
    folder = programs.SOURCE / "src/ctl"
    commands = re.findall(r"(?m)^ +X\((\w+)\)", (folder / "commands.h").read_text())
    assert offered("", "--json -c stintd.ini ") == [set(commands)] * 2
    common = {"-c", "--json", "--help", "--version"}
    taken = {option for path in folder.rglob("*.c")
             for option in re.findall(r'take_\w+\([^,]+, "(-[\w-]+)"', path.read_text())}
    options = offered(*(f"{command} -" for command in commands))
    assert all(common <= each for each in options) and set().union(*options) == common | taken
    assert options[commands.index("snippet")] == common | {"--root", "--host"}


def test_arguments_and_values(offered, site):
    names = {"acme", "Jane Doe", "$(touch${IFS}ran)"}
    cases = {
        "sugg": {"suggest"}, "replay --no": {"--no-static"}, "nonsense ": set(),
        "key ": {"add", "import", "list", "plan", "remove"}, "key list ": set(),
        "snippet ": {"apache", "apache-module", "lighttpd", "lighttpd-authorizer", "nginx"},
        "snippet --root /srv li": {"lighttpd", "lighttpd-authorizer"},
        "snippet --root=/srv n": {"nginx"}, "snippet apache ": set(), "snippet --root ": {"logs"},
        "-c st": {"stintd.ini"}, "replay --top 3 logs/a": {"logs/access.log"},
        "suggest a.log --no-static logs/a": {"logs/access.log"}, "replay --top ": set(),
        "-c stintd.ini key remove ": names, "key -c stintd.ini plan J": {"Jane Doe"},
        "-c stintd.ini key plan Jane\\ Doe ": set(), "-c stintd.ini suggest --name ": set(),
        "-c missing.ini key remove ": set()}
    assert dict(zip(cases, offered(*cases))) == cases
    assert not (site.path / "ran").exists()
