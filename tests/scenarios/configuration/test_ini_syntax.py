"""What iniparser would lose or misread in silence is either read rightly or reported."""
import pytest

from harness import process, programs
from harness.rules import HANDLER, assert_finding, findings

LIMIT = "[limit a]\nrate = 10/s\n"
REDIS = "[redis]\nserver = 6379\n"


@pytest.mark.parametrize("text, line, words", [
    ("\ufeffrate = 10/s", 1, "before any section"),
    (";" + "x" * 1022, 1, "too long"),
    (LIMIT + "path = /" + "x" * 5000, 3, "too long"),
    (LIMIT + "path = /a\0b", 3, "NUL byte"),
    (LIMIT + "RATE = 20/s", 3, 'repeated setting "rate"; the first is on line'),
    (LIMIT + "[LIMIT A]\npath = /", 3, "repeated section"),
    (LIMIT + "2001:db8::1 = 5", 3, "one word"),
    ("[route:/api]\nrate = 1/s", 1, "may hold only"),
    ("[h [::1]]", 1, "may hold only"),
    ("[limit a", 1, "closing ]"),
    ("[]\nrate = 1/s", 1, "is empty"),
    ("[limit a] rate = 1/s", 1, "line of its own"),
    (LIMIT + "YWJj===5", 3, "unknown setting"),
    (LIMIT + "path = /x#y", 3, "cut short by a #"),
    (REDIS + "password = x;y", 3, "cut short by a ;"),
    (REDIS + "password = #x", 3, "needs quotes"),
    ("[limit a]\nrate = 10/s;100/min", 2, "cut short by a ;"),
    (LIMIT + "method = GET;POST", 3, "cut short by a ;"),
    (LIMIT + 'path = "/a","/b"', 3, "after its closing quote"),
    (LIMIT + 'path = "/a', 3, "never closed"),
    (REDIS + r'password = "a\"b"', 3, "backslash inside quotes"),
    (REDIS + "password = abc\\\ndatabase = 2", 3, "ends in a backslash"),
    (REDIS + "password = abc\\ \\\n\ndatabase = 2", 3, "ends in a backslash"),
    (LIMIT + "; see C:\\\n; more", 3, "swallow the next line"),
    (LIMIT + "path = /a ; note \\\n; more", 3, "swallow the next line"),
    (LIMIT + "path = /a \\", 3, "last line ends in a backslash"),
    (LIMIT + "path =", 3, "has no value"),
    (LIMIT + 'path = ""', 3, "has no value"),
    (LIMIT + "path = ,", 3, "is empty"),
    (LIMIT + "path: /a", 3, 'has no "="'),
    (LIMIT + "x", 3, 'has no "="'),
    (LIMIT + "path = /a\u00a0/b", 3, "no-break space"),
    *[(f"{LIMIT}cost = {number}", 3, "digits alone") for number in ["0x10", "1k", "abc", "1.0"]],
    (LIMIT + "status = 4294967725", 3, "from 400 to 599"),
], ids=lambda value: ascii(value)[-30:])
def test_a_trap_is_reported(table, text, line, words):
    if text.startswith("\ufeff"):
        content = f"{text}\n{HANDLER}"
    else:
        content, line = HANDLER + text, line + 2
    assert_finding(table, content.encode(), f"check.ini:{line}: ", words)


@pytest.mark.parametrize("value", ["10/s; 100/min", "10/s#note"])
def test_a_comment_that_touches_its_value_gets_a_warning(table, value):
    assert_finding(table, f"[limit a]\nrate = {value}\n{HANDLER}",
                   "check.ini:2: [limit a] warning: ", "read as a comment", 0)


def test_a_file_that_is_empty_or_no_text_or_no_file(site):
    assert_finding(site, b"", "check.ini: ", "there is no [handler NAME]")
    assert "save it as UTF-8" in findings(site, HANDLER.encode("utf-16"))[0]
    for path, words in (site.path, "directory"), (site.path / "none", "No such file"):
        done = process.run(programs.built("stintd"), "-t", "-c", path)
        assert done.returncode == 1 and words in done.stderr


def test_values_arrive_as_they_were_meant(site):
    app = site.recorder()
    longest = "env = E=" + "x" * 1014
    values = {"a": 'env = "A=x#y;z B=YWJj==" ; note', "b": "env = 'A=say\"' # note",
              "c": "env = A=1, \\\n    B=a\\b\\\n\tC=%20%3b%23%2520%41", "d": longest}
    gateway = site.stintd("".join(f"[handler {name}]\npath = /{name}\nfastcgi = {app.address}\n"
                                  f"{line}\n" for name, line in values.items())
                          + "[limit octal]\nrate = 0100/min\ncost = 010")
    assert gateway.get("/a").headers["X-RateLimit-Remaining"] == "90"
    assert [gateway.get(path).status for path in ["/b", "/c", "/d"]] == [200] * 3
    assert [{name: value for name, value in request.pairs if len(name) == 1}
            for request in app.requests] == [
        {"A": "x#y;z", "B": "YWJj=="}, {"A": 'say"'}, {"A": "1", "B": "a\\b", "C": " ;#%20%41"},
        {"E": "x" * 1014}]
