"""Each bound in docs/security.md: at its value, just over and far over, with memory and CPU time
capped. The sanitizers would not fit under the caps. slow_bounds.py has the largest."""
import contextlib
import json

import pytest

from harness import fastcgi, gateways, process, programs, sockets
from harness.forwarding import HEAD, PRINT_HEAD, before_cgi, opening
from harness.scarcity.bounds import MIB, assert_bound, capped, check, stated

pytestmark = [pytest.mark.once, pytest.mark.long]

LIMIT = "[limit a]\nrate = 1/s\n"


def words(form, count):
    return " ".join(form.format(number + 1) for number in range(count))


def nested(depth):
    return "[match m1]\npath = /\n" + "".join(
        f"[match m{number + 1}]\nwhen = m{number}\n" for number in range(1, depth))


def many_limits(lines):
    """Half of them need a limit per address, and each of the others is looked at for that."""
    kinds = ["rate = 1/s\nper = cookie:a", "rate = 1/s\nmethod = GET"]
    whole, rest = divmod(lines - 2, 3)
    return "".join(f"[limit l{n}]\n{kinds[n % 2]}\n" for n in range(whole)) + ";\n" * rest


SETTINGS = [
    ("A line of the INI", lambda n: ";" + "x" * (n - 1) + "\n", 20 * MIB, "too long"),
    ("Lines in an INI", many_limits, 300000, "over 20000 lines"),
    ("The name of a section", lambda n: f"[limit {'n' * n}]\nrate = 1/s", 1000, "up to 64"),
    ("`prefix`", lambda n: f"[redis]\nserver = 6379\nprefix = {'p' * n}", 1000, "up to 64"),
    ("Rates in", lambda n: "[limit a]\nrate = " + words("1/{}s", n), 100, "more than 8"),
    ("Words in `per`", lambda n: LIMIT + "per = " + words("var:V{}", n), 100, "8"),
    ("Places in `from`", lambda n: "[keys]\nfrom = " + words("var:V{}", n), 100, "8"),
    ("Servers in", lambda n: "[redis]\ncluster = " + words("{}", n), 200, "more than 16"),
    ("Depth of", nested, 2000, "16 sections deep"),
    ("A rate's number", lambda n: f"[limit a]\nrate = {n}/s", 10**900, "from 1 to"),
    ("A rate's window", lambda n: f"[limit a]\nrate = 1/{n}d", 10**18, "366 days"),
    ("The number of a `sliding-log`",
     lambda n: f"[limit a]\nalgorithm = sliding-log\nrate = {n}/s", 10**12, "over 10000"),
    ("Number times window", lambda n: f"[limit a]\nalgorithm = token-bucket\nrate = {n}/day",
     10**12, "count exactly"),
]
FILES = [
    ("`refusal_page`", "[stintd]\nrefusal_page = file", lambda n: ("{{path}}" * n)[:n], MIB * 2,
     "256 KiB"),
    ("A line of a key", "[keys]\nfile = file", lambda n: "k" * (n - 2) + " a", 20 * MIB, "long"),
    ("A line of a key", "[stintd]\ndeny = @file", lambda n: "::1".ljust(n), 20 * MIB, "long"),
    ("The name of a key", "[keys]\nfile = file", lambda n: "k " + "/" * n, 4000, "128 bytes"),
]


@pytest.mark.parametrize("row", SETTINGS, ids=lambda row: row[0])
def test_a_setting(shared_site, row):
    assert_bound(shared_site, *row)


@pytest.mark.parametrize("row", FILES, ids=lambda row: row[1])
def test_a_file(shared_site, row):
    start, text, content_for, *rest = row

    def text_for(size):
        shared_site.write("file", content_for(size).encode())
        return text

    assert_bound(shared_site, start, text_for, *rest)


def test_the_range_of_each_setting(shared_site):
    rows = [line.split("\t") for line in
            process.run(programs.built("tests/tools/options")).stdout.splitlines()]
    titles = {section: f"{section} a" for section in {row[0] for row in rows}
              if "needs a name" in check(shared_site, f"[{section}]").stderr}
    ranged = [(f"[match m]\npath = /\n[{titles.get(section, section)}]\n"
               + name.replace("MATCH", "m"), least, most)
              for section, name, _, least, most, _ in rows if most and "PLAN" not in name]
    assert len(ranged) > 15
    for start, least, most in ranged:
        number = most.rstrip("abcdefghijklmnopqrstuvwxyzGMT")
        unit, name = most[len(number):], start.split()[-1]
        for value, good in [(least, True), (most, True), (f"{int(number) + 1}{unit}", False),
                            ("9" * 900 + unit, False)]:
            said = check(shared_site, f"{start} = {value}").stderr
            assert (f'{name}: "' not in said) == good, said


@pytest.fixture
def gateway(site):
    site.write("keys", "k alice")
    return site.stintd(f"""
        [stintd]
        trusted_proxies = 192.0.2.0/24
        secret = 0123456789abcdef
        cors = *
        max_spool = 1M
        [keys]
        file = keys
        from = header:Key param:key cookie:key
        [handler app]
        fastcgi = {site.recorder(lambda request: HEAD + b"%d" % len(request.body)).address}
        [match costly]
        path = /*a*a*a*a*a*b
        [match searches]
        param = a=*a*a*a*b
        [limit everyone]
        visitor = new
        per = key path host
        rate = 1000/hour
        cost.costly = 2
        cost.searches = 2
        """, **capped())


def repeated(name, piece, start=""):
    return lambda room: [(name, start + piece * ((room - len(start)) // len(piece)))]


# The variables that cost most for their size.
SHAPES = {
    "many variables": lambda room: [(f"HTTP_{n:05}", "") for n in range(room // 12)],
    "one variable many times": lambda room: [("HTTP_KEY", "k")] * (room // 11),
    "redirected variables": lambda room: [("REDIRECT_HANDLER", "h")] + [
        (f"REDIRECT_{n:05}", "") for n in range(room // 16 - 2)],
    "parameters": repeated("QUERY_STRING", "a&"),
    "a parameter to match": repeated("QUERY_STRING", "a", "a="),
    "cookies": repeated("HTTP_COOKIE", "stintd_visitor=9999999999.a;"),
    "proxies": repeated("HTTP_X_FORWARDED_FOR", "192.0.2.9,"),
    "a path to match": repeated("REQUEST_URI", "a", "/"),
    "dot segments": repeated("REQUEST_URI", "/a/%2e%2e"),
}


def test_the_variables_of_a_request(gateway):
    bound = stated("A request's variables")

    def status(size, shape):
        pairs = gateways.variables() + shape(size - 400)
        lacking = size - len(fastcgi.encode_pairs(pairs + [("PAD", "x" * 128)]))
        with gateway.connect() as connection:
            return connection.exchange(
                fastcgi.request(pairs + [("PAD", "x" * (128 + lacking))])).status

    for name, shape in SHAPES.items():
        assert [status(bound, shape) for _ in range(5)] == [200] * 5, name
    assert status(bound + 1, SHAPES["parameters"]) == 431
    endless = gateway.connect()
    endless.send(fastcgi.begin())
    for _ in range(200 * MIB // 65535):
        endless.send(fastcgi.record(fastcgi.PARAMS, bytes(65535)))
    assert endless.exchange(fastcgi.record(fastcgi.PARAMS)).status == 431


def test_the_headers_of_an_answer(site):
    bound = stated("An answer's headers")
    gateway = before_cgi(site, """
        [ $QUERY_STRING = endless ] && exec yes A:b
        printf 'A:'; head -c $((QUERY_STRING - 4)) /dev/zero | tr '\\0' b; printf '\\n\\npage'
        """, **capped())
    assert gateway.get(f"/?{bound}").text == "page"
    assert [gateway.get(f"/?{size}").status for size in [bound + 1, "endless"]] == [502, 502]


def test_max_spool(gateway):
    assert gateway.post("/", bytes(MIB), CONTENT_LENGTH=None).text == str(MIB)
    assert gateway.post("/", bytes(MIB + 1), CONTENT_LENGTH=None).status == 413
    endless = gateway.connect()
    endless.send(opening())
    for _ in range(200 * MIB // 65535):
        endless.send(fastcgi.record(fastcgi.STDIN, bytes(65535)))
    assert endless.read_answer().status == 413
    for length in 2**63 - 1, 2**63, 10**1000:
        assert gateway.post("/", b"short", CONTENT_LENGTH=str(length)).status == 400


@pytest.mark.parametrize("setting, waiting, status", [
    ("[stintd]\nmax_requests = 5", 0, 503), ("processes = 5", 0, 503),
    ("[limit a]\nrunning = 5", 0, 429), ("[limit a]\nrunning = 5\nqueue = 3\nwait = 1h", 3, 429),
], ids=["max_requests", "processes", "running", "queue"])
def test_a_number_of_requests_at_once(site, setting, waiting, status):
    gateway = before_cgi(
        site, f"echo >>started; until [ -e go ]; do sleep 0.05; done; {PRINT_HEAD}", setting,
        **capped())
    admitted = [gateway.begin() for _ in range(5)]
    process.Log(site.path / "cgi-bin/started").wait_for("", 5)
    crowd = [gateway.begin() for _ in range(waiting + 500)]
    assert {connection.read_answer().status for connection in crowd[waiting:]} == {status}
    site.write("cgi-bin/go", "")
    assert {connection.read_answer().status for connection in admitted + crowd[:waiting]} == {200}


def test_the_control_socket(gateway):
    def reply(caller, order):
        with contextlib.suppress(ConnectionError):
            caller.sendall(order)
        return caller.recv(100)

    with contextlib.ExitStack() as stack:
        callers = []
        for _ in range(stated("Connections to the control")):
            callers.append(stack.enter_context(sockets.connect(gateway.address + ".ctl")))
            assert not reply(callers[-1], b"status\n").startswith(b"no")
        for _ in range(200):
            with sockets.connect(gateway.address + ".ctl") as surplus:
                assert b"too many" in surplus.recv(100)
        longest = stated("A command on")
        for caller, size in zip(callers, [longest, longest + 1, 4 * MIB]):
            assert (b"too long" in reply(caller, b"x" * size + b"\n")) == (size > longest)


def test_a_line_of_an_access_log(site):
    bound = stated("A line of an access log")
    line = b'192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 5 "-" "%s"'
    lines = [line % (b"x" * (size - len(line) + 1)) for size in [bound, bound + 1, 20 * MIB, 99]]
    log = site.write("access.log", b"\n".join(lines))
    done = site.stintctl(site.ini("[handler a]\nfastcgi = 9000\n" + LIMIT), "replay", "--json", log,
                         **capped())
    assert [json.loads(done.stdout)[name] for name in ["requests", "skipped"]] == [2, 2]
