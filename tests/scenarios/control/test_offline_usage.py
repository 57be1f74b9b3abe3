"""--help, --json and the exit codes of the stintctl commands that need no daemon."""
import json
import subprocess

import pytest

from harness.access_logs import config, line, log

COMMANDS = {"replay": ["LOG"], "suggest": ["LOG"], "key": ["list"], "snippet": ["apache"]}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_needs_no_configuration(site, command):
    done = site.stintctl(site.path / "none.ini", command, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"usage: stintctl [-c FILE] [--json] {command} ")


@pytest.mark.parametrize("words, cause", [
    ("replay", "too few"), ("replay --tpo 3 a", "unknown option --tpo"),
    ("replay a --top", "needs a value"), ("replay --top 0 a", "--top needs"),
    ("replay --memory 5 a", "--memory needs"), ("replay --ignore static a", "--ignore needs"),
    ("suggest --spare 0.99 a", "--spare needs"), ("suggest --spare nan a", "--spare needs"),
    ("suggest --spare 99,9 a", "--spare needs"), ("suggest --window 10ms a", "--window needs"),
    ("suggest --name a]b a", "--name is"), ("suggest --path api a", "--path needs"),
    ("key", "key needs"), ("key add", "too few"), ("key list all", "too many"),
    ("snippet", "too few"), ("snippet caddy", "lighttpd or nginx"),
    ("snippet --root html apache", "--root needs"),
])
def test_wrong_usage_is_2(site, words, cause):
    done = site.stintctl(config(site), "--json", *words.split())
    assert done.returncode == 2 and "usage: stintctl" in done.stderr
    assert cause in json.loads(done.stdout)["error"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_faulty_configuration_is_1(site, command):
    done = site.stintctl(config(site, "[limit a]\nrat = 1/s"), "--json", command,
                         *COMMANDS[command])
    assert done.returncode == 1 and '"rate"' in done.stderr
    assert "cannot be used" in json.loads(done.stdout)["error"]


def test_output_that_cannot_be_written_is_1(site):
    with open("/dev/full", "w") as full:
        done = site.stintctl(config(site), "suggest", log(site, [line()]), capture_output=False,
                             stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and "No space left" in done.stderr
