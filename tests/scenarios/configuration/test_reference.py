"""docs/configuration.md and docs/clients.md say what the program does."""
import re

import pytest

from harness import manual, process, programs
from harness.rules import Meter, digest, findings


def page(name):
    return (programs.SOURCE / "docs" / f"{name}.md").read_text()


def table_rows(text):
    """The cells of each row that starts with code, without their backquotes."""
    return [[cell.strip() for cell in line.replace("`", "").split("|")[1:-1]]
            for line in text.splitlines() if line.startswith("| `")]


@pytest.mark.once
def test_the_reference_has_each_option_with_its_default_and_range():
    declared = []
    for line in process.run(programs.built("tests/tools/options")).stdout.splitlines():
        section, name, default, least, most, words = line.split("\t")
        declared.append([section, name, default,
                         f"{least} to {most}" if least else words.replace(" ", ", ")])
    documented = [[section, *row[:3]] for section, text in
                  re.findall(r"(?ms)^## \[(\w+)(.*?)(?=^## )", page("configuration"))
                  for row in table_rows(text) if row[3]]
    assert declared and sorted(documented) == sorted(declared)


def smallest(site, text):
    site.php_fpm()
    script = site.write("a.php", b"page")
    answer = site.stintd(text).get(SCRIPT_FILENAME=str(script))
    assert (answer.text, answer.headers["X-RateLimit-Limit"]) == ("page", "100")


def syntax(site, text):
    site.write("monitors.txt", manual.block("configuration", "Address files", "addresses"))
    site.cgi("report.cgi", 'echo; echo "$TITLE $COLOUR $TOKEN"')
    gateway = site.stintd(text + "[limit a]\nrate = 1/hour", env={"REPORT_TOKEN": "t"})
    assert gateway.get("/report").text == "Monthly report #036 t\n"
    assert gateway.get("/report").status == 429
    for exempt in "203.0.113.1", "2001:db8:5::1", "198.51.100.7", "2001:db8:9::1":
        assert gateway.statuses(2, "/report", addr=exempt) == [200, 200]


def proxies(site, text):
    meter = Meter(site, text)
    rows = table_rows(page("clients").partition("## Telling")[0])[1:]
    assert rows and [meter.clients(addr=peer, HTTP_X_FORWARDED_FOR=header)
                     for peer, header, _ in rows] == [{"visitors": f"ip={row[2]}"} for row in rows]


def sessions(site, text):
    meter = Meter(site, text)
    assert meter.clients(HTTP_COOKIE="PHPSESSID=a") == {
        "sessions": f"cookie:PHPSESSID={digest('a')}", "addresses": "ip=192.0.2.1"}
    assert not meter.gateway.log.lines("warning")


def plans(site, text):
    site.write("customers.keys", "p p pro\nb b batch\ns s staff")
    meter = Meter(site, text)
    bursts = {"": "20", "p": "20", "b": "500", "s": None}
    assert {key: meter.gateway.get(HTTP_X_API_KEY=key).headers["X-RateLimit-Limit"]
            for key in bursts} == bursts


def exceptions(site, text):
    meter = Meter(site, text)
    assert meter.clients("/health", SCRIPT_NAME="/index.php") == {}
    assert list(meter.clients("/health/../search")) == ["visitors"]


EXAMPLES = {"Configuration": smallest, "Syntax": syntax, "The address": proxies,
            "Values that the client chooses": sessions, "Plans": plans,
            "Exceptions are read strictly": exceptions}
BLOCKS = [(heading, text) for name in ["configuration", "clients"]
          for heading, language, text in manual.blocks(name) if language == "ini"]


@pytest.mark.parametrize("heading, text", BLOCKS, ids=[heading for heading, _ in BLOCKS])
def test_an_example(site, heading, text):
    EXAMPLES[heading](site, text)


def test_the_example_of_a_message(site):
    text = manual.block("configuration", "Configuration", "ini") + "brust = 5"
    shown = manual.block("configuration", "Checking a file", "text")
    assert findings(site, text) == shown.replace("stintd.ini", "check.ini").splitlines()


def test_the_example_of_a_key_file(site):
    site.write("keys", manual.block("configuration", "The key file", "keys"))
    meter = Meter(site, "[keys]\nfile = keys\n[limit a]\nper = key\nrate = 9/hour")
    assert [meter.clients(HTTP_X_API_KEY=key)["a"]
            for key in ["4f9c1d7e2b8a6053", "9a3e5b7c1d2f4860", "7d2e9f4a6c1b3085"]] == [
        "key=acme", "key=acme", "key=jane%20doe"]
