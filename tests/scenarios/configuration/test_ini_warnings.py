"""What `stintd -t` warns of, while still accepting the file."""
import pytest

from harness.rules import HANDLER, assert_finding, findings

LIMIT = "[limit a]\nrate = 10/s\n"
KEYS = "[keys]\nfile = keys\n"
BY_COOKIE = LIMIT + "path = /api/v1/*\nper = cookie:sid\n"


@pytest.fixture(autouse=True, scope="module")
def key_file(shared_site):
    shared_site.write("keys", "k alice pro")


@pytest.mark.parametrize("text, words", [
    *[(f"{LIMIT}per = {per}", "a client chooses this value") for per in [
        "cookie:sid", "header:X-Id", "param:id", "var:HTTP_X_ID", "ip cookie:sid"]],
    (LIMIT + "per = key", "add a [keys] file"),
    ("[handler a]\npath = /a\ncgi = /usr/bin", "it is a folder; see cgi_root"),
    ("[handler a]\npath = /a\ncgi_root = /bin/sh", "it is not a folder"),
    (KEYS + LIMIT + "rate.por = 20/s", 'no key in the key file has the plan "por"'),
    (KEYS + LIMIT + "plan = por", 'has the plan "por"'),
    (KEYS + "[match m]\nplan = por", 'has the plan "por"'),
    (LIMIT + "path = /api/.*", "not a regular expression"),
    (LIMIT + "param = do=search,diff", "comma"),
    ("[stintd]\ninclude = conf.d/*.ini", "matches no file"),
    ("[handler a]\npath = /a\ncgi = /nowhere/a.cgi", "No such file"),
], ids=lambda value: value[-30:])
def test_a_warning(table, text, words):
    line = text.count("\n") + 1
    assert_finding(table, f"{text}\n{HANDLER}", f"check.ini:{line}: [", words, 0)


def test_a_handler_that_can_never_serve(shared_site):
    assert_finding(shared_site, HANDLER + "[handler late]\nfastcgi = 9000",
                   "check.ini:3: [handler late] warning: ", "[handler app] comes first", 0)


@pytest.mark.parametrize("backer, warned", [
    ("", False), ("per = ip/24/48", False), ("path = /api/*", False), ("path = /wiki/*", True),
    ("method = POST", True), ("mode = watch", True), ("per = all", True), ("per = ip path", True),
])
def test_an_address_limit_on_the_same_requests_backs_up_a_chosen_value(table, backer, warned):
    found = findings(table, f"{BY_COOKIE}[limit b]\nrate = 99/s\n{backer}\n{HANDLER}", 0)
    assert len(found) == warned


@pytest.mark.parametrize("per", ["key", "user", "var:SSL_CLIENT_S_DN", "all"])
def test_a_value_that_the_site_vouches_for_needs_no_backing(table, per):
    assert findings(table, f"{KEYS}{LIMIT}per = {per}\n{HANDLER}", 0) == []


def test_a_flood_of_warnings_does_not_end_the_reading_of_a_file(site):
    site.write("keys", "lonely")
    site.write("deny.txt", "192.0.2")
    noise = " ".join(f"{n}*" for n in range(210))
    for text in f"include = {noise}\ndeny = @deny.txt\n", f"include = {noise}\n{KEYS}":
        assert ":1: " in findings(site, f"[stintd]\n{text}{HANDLER}")[-2]
