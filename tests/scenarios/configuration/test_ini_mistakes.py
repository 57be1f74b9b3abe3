"""Every mistake in the configuration is an error with its file, line, section and cause."""
import pytest

from harness.rules import HANDLER, assert_finding, findings

LIMIT = "[limit a]\nrate = 10/s\n"
BUCKET = LIMIT + "algorithm = token-bucket\n"
MATCH = "[match costly]\npath = /x\n"

# The mistake is on the last line of each.
MISTAKES = [
    ("[limits a]", 'did you mean "limit"?'),
    ("[server]", "there are [stintd], [redis]"),
    ("[limit]", "needs a name"),
    ("[limit a b]", "needs a name"),
    ("[redis main]", "takes no name"),
    (LIMIT + "[limit  A]", "repeated section"),
    ("[limit a]", "needs a rate"),
    ("[match a]", "needs a condition"),
    ("[handler a]", "needs exactly one of"),
    (LIMIT + "brust = 5", 'unknown setting "brust"; did you mean "burst"?'),
    (LIMIT + "rates.pro = 5/s", 'did you mean "rate"?'),
    (LIMIT + "exempt = ::1", "it belongs in [stintd]"),
    *[(f"[redis]\n{name} = 1", "write server = HOST:PORT") for name in ["host", "port", "path"]],
    (LIMIT + "algorithm = slidng-log", 'did you mean "sliding-log"?'),
    (LIMIT + "mode = on", "is not one of enforce, watch"),
    (LIMIT + "per = heder:X", 'did you mean "header:"?'),
    (LIMIT + "per = cookie:", "needs a name"),
    (LIMIT + "per = ip/33", "prefix lengths"),
    (LIMIT + "per = ip ip/24", "twice"),
    (LIMIT + "per = all ip", "combines all"),
    (LIMIT + "per = header:HTTP_X_ID", "is a CGI variable"),
    (LIMIT + "status = 200", "from 400 to 599"),
    (LIMIT + "rate.pro = 5/s", "need a [keys] file"),
    (LIMIT + "burst = 5", "does nothing without algorithm = token-bucket"),
    (LIMIT + "queue = 5", "does nothing"),
    (BUCKET + "align = clock", "does nothing"),
    (LIMIT + "cost = 0", "does nothing"),
    (LIMIT + "cost = 11", "more than the rate 10/s can ever pay"),
    (MATCH + BUCKET + "burst = 3\ncost.costly = 4", "more than a burst of 3"),
    (MATCH + LIMIT + "cost.costy = 4", 'did you mean "costly"?'),
    (MATCH + LIMIT + "unless = cosly", 'did you mean "costly"?'),
    ("[limit a]\nalgorithm = token-bucket\nrate = 1/s 9/min\nburst = 3", "single rate"),
    ("[limit a]\nalgorithm = sliding-log\nrate = 10001/day", "over 10000"),
    ("[limit a]\nalgorithm = sliding-log\nrate = 10/month", "needs algorithm = fixed-window"),
    *[(f"[limit a]\nrate = {rate}", words) for rate, words in [
        ("100", "is not a rate"), ("-1/s", "is not a rate"), ("0/s", "from 1 to"),
        ("1,000/day", "without separators"), ("0.5/s", "1/2s"), ("5/fortnight", "unit of time"),
        ("5/60", "unit of time"), ("1/min 2/60s", "same length"), ("1/2months", "one calendar"),
        ("1/367d", "366 days"), ("9" * 30 + "/s", "from 1 to"), ("unlimited", "does nothing")]],
    (LIMIT + "path = login", "must start with /"),
    (LIMIT + "path = /a?do=b", "use param"),
    (LIMIT + "path = /a,/b", "one path or several"),
    (LIMIT + "path = /a//b", "can never match"),
    (LIMIT + "host = example.org:80", "no scheme or port"),
    (LIMIT + "host = .example.org", "*.example.org"),
    (LIMIT + "method = PSOT", 'did you mean "POST"?'),
    (LIMIT + "method = any", "leave method out"),
    (LIMIT + "ip = localhost", "is not an address"),
    (LIMIT + "ip = @missing.txt", "No such file"),
    (LIMIT + "param = do = search", "no spaces around"),
    (LIMIT + "param = do[search]", "write a=b"),
    (LIMIT + "param = a=1,b=2", "one item or several"),
    (LIMIT + "header = User-Agent: curl", "not the name of a header"),
    ("[stintd]\nlisten = 70000", "port from 1 to 65535"),
    ("[stintd]\nlisten = ::1:9000", "needs brackets"),
    ("[stintd]\nlisten = 127.0.0.1", "needs a port"),
    ("[stintd]\nlisten = 300.0.0.1:9000", "not valid"),
    ("[stintd]\nlisten = /" + "a" * 200, "too long"),
    ("[stintd]\nlisten = 9000\nlisten_mode = 0600", "does nothing for a TCP socket"),
    ("[stintd]\nlisten_mode = 0680", "octal"),
    ("[stintd]\nuser = no-such-user", "not the name of a user"),
    ("[stintd]\nclient_header = X-Real-IP", "does nothing without trusted_proxies"),
    ("[stintd]\nmemory = 64", "from 64k to 64G"),
    ("[stintd]\nmemory = 1.000M", "is not a size"),
    ("[stintd]\ncors = example.org", "an origin such as"),
    ("[stintd]\ninclude = missing.ini", "No such file"),
    ("[keys]\nfrom = ip", "is not one of bearer"),
    ("[keys]\nfile = .", "directory"),
    ("[redis]\nserver = 6379\ntimeout = 100", "with its unit"),
    ("[handler a]\nfastcgi = 9000\nmount = /a/*", "no wildcard"),
    ("[handler a]\nfastcgi = 9000\nprocesses = 2", "does nothing"),
    ("[handler a]\nfastcgi = 9000\nenv = A", "NAME=value"),
    ("[handler a]\nfastcgi = local host:9000", "is not a path, host:port"),
    ("[stintd]\nlisten = 9000\n[handler a]\nfastcgi = 9000", "round in a loop"),
    ("[stintd]\nlisten = /run/a.sock\nlisten_group = no-such-group", "not the name of a group"),
    ("[redis]\ncluster = 7000\ndatabase = 1", "only database 0"),
    (BUCKET + "burst = 0s", "too short or too long"),
    (LIMIT + "method = GET/POST", "is not an HTTP method"),
    (LIMIT + "param = ?q", "is not the name of a parameter"),
    (LIMIT + "var = $HTTPS", "does not start with the name of a variable"),
]


@pytest.mark.parametrize("text, words", MISTAKES,
                         ids=[text.splitlines()[-1][:40] for text, _ in MISTAKES])
def test_a_mistake(table, text, words):
    lines = text.splitlines()
    section = [line for line in lines if line.startswith("[")][-1].lower()
    assert_finding(table, f"{text}\n{HANDLER}", f"check.ini:{len(lines)}: {section} ", words)


def test_matches_in_a_circle(site):
    found = findings(site, "[match a]\nwhen = b\n[match b]\nunless = a\n" + HANDLER)
    assert ["lead in a circle" in line for line in found] == [True, True]


def test_all_mistakes_come_in_one_run_in_the_order_of_each_file(site):
    site.write("more.ini", "[limit more]\nrate = often")
    site.write("deny.txt", "192.0.2\n192.0.2.1\n::g")
    site.write("keys", "lonely")
    found = findings(site, """
        [limit a]
        algorithm = sliding-log
        rate = 20000/day
        cost = 30000
        burst = 2
        pre = ip
        [stintd]
        include = more.ini
        deny = @deny.txt
        memory 5M
        [keys]
        file = keys
        [handlr a]
        """)
    places = [line.split(": ")[0] for line in found]
    assert sorted(places, key=lambda place: place.split(":")[0]) == [
        *[f"check.ini:{line}" for line in (3, 4, 5, 6, 10, 13)],
        "deny.txt:1", "deny.txt:3", "keys:1", "more.ini:2"]


def test_a_flood_of_mistakes_is_cut_short(site):
    site.write("deny.txt", "192.0.2\n" * 5000)
    found = findings(site, f"[stintd]\ndeny = @deny.txt\n{HANDLER}")
    assert len(found) == 201 and found[-1].endswith(" more")


def test_two_ways_to_find_redis(site):
    assert_finding(site, f"[redis]\nserver = 6379\ncluster = 7000\n{HANDLER}", "check.ini:1: ",
                   "exactly one of server, sentinels and cluster")


@pytest.mark.parametrize("page, words", [(b"<p>{{wiat}}", "wiat"), (b"<\0p\0>\0", "not UTF-16")])
def test_a_mistake_in_the_refusal_page(site, page, words):
    site.write("page.html", page)
    assert_finding(site, f"[stintd]\nrefusal_page = page.html\n{HANDLER}", "", words)


def test_counting_locally_through_an_outage_needs_the_daemon(site):
    gateway = site.stint_cgi(f"[redis]\non_failure = local\n{HANDLER}", site.redis())
    assert "on_failure = local needs the daemon" in gateway.get().stderr
