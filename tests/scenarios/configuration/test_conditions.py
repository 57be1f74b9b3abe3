"""Which requests a limit applies to. One configuration has a limit for each rule below."""
import pytest

from harness.rules import HANDLER, Meter, limits

RULES = {
    "login": "path = /login",
    "globs": "path = /api/*, *.cgi /v[12]/? /a%20b /caf%C3%A9",
    "wiki": "host = Wiki.Example.com. *.example.net [2001:db8::1]",
    "reads": "method = get",
    "writes": "method = POST,PROPFIND",
    "office": "ip = 198.51.100.0/24 2001:db8:5::/48",
    "search": "param = do=search",
    "blame": "param = a=blame a=snap* debug my.name=x%20y",
    "bots": "header = User-Agent=*bot%20* X-Debug Content-Type=*/json",
    "zone": "var = ZONE=eu-* BETA",
    "pro": "plan = Pro",
    "both": "path = /login\nmethod = POST",
    "either": "when = Health show",
    "nested": "when = sick",
    "not-health": "unless = health",
    "not-show": "unless = show",
    "not-ping": "unless = ping",
    "not-monitor": "unless = monitor",
}
MATCHES = """
[match sick]
path = /h*
unless = health
[match health]
path = /health*
[match show]
param = do=show do=login
[match ping]
method = POST
param = do=ping
[match monitor]
header = User-Agent=Monitor
[keys]
file = keys
"""
KEYS = "gold alice PRO\nplain bob"
CONTROLLER = {"SCRIPT_NAME": "/index.php"}
ACTION = {"SCRIPT_NAME": "/cgi/stint.fcgi", "REDIRECT_HANDLER": "stintd"}

# The limit, whether it applies, and the request.
CASES = [
    *[("login", True, target, CONTROLLER) for target in [
        "/login", "//login", "/./login", "/%6cogin", "/a/../login", "/../login", "/a/%2e%2E/login",
        "/a%2f..%2flogin", "/login?next=/", "/login#top", "http://t/login", "HTTPS://t:1/login"]],
    *[("login", False, target, {}) for target in [
        "/Login", "/login/", "/login2", "/a/login", "/%256cogin", "/?/login", "/%", "*"]],
    ("login", True, "/in", {"SCRIPT_NAME": "/login"}),
    ("login", True, "/in", {"SCRIPT_NAME": "", "PATH_INFO": "/login"}),
    ("login", True, "/in", {**ACTION, "PATH_INFO": "/login"}),
    ("login", True, "/login", {"REQUEST_URI": None}),
    *[("globs", True, target, {}) for target in [
        "/api/", "/api/a/b", "/a/b.cgi", "/v2/x", "/a%20b", "/caf%c3%a9"]],
    *[("globs", False, target, {}) for target in ["/api", "/v3/x", "/v1/xy", "/a+b"]],
    *[("wiki", True, "/", {"HTTP_HOST": host}) for host in [
        "wiki.example.com", "WIKI.Example.com.:80", "a.b.example.net", "[2001:DB8::1]:8080"]],
    ("wiki", True, "/", {"HTTP_HOST": None, "SERVER_NAME": "wiki.example.com"}),
    ("wiki", False, "/", {"HTTP_HOST": "example.net", "SERVER_NAME": "wiki.example.com"}),
    ("reads", True, "/", {}),
    ("reads", True, "/", {"method": "HEAD"}),
    ("reads", False, "/", {"method": "POST"}),
    ("writes", True, "/", {"method": "PROPFIND"}),
    ("writes", True, "/", {"method": "post"}),
    ("writes", False, "/", {}),
    ("office", True, "/", {"addr": "::ffff:198.51.100.255"}),
    ("office", True, "/", {"addr": "2001:db8:5:ffff::1"}),
    ("office", False, "/", {"addr": "198.51.101.0"}),
    ("office", False, "/", {"addr": None}),
    *[("search", True, "/?" + query, {}) for query in [
        "do=search", "+do=search", "do%00x=search", "do[search]=1", "do%5Bsearch%5D", "do=SEARCH",
        "DO=search", "do[]=search", "do=search&do=show"]],
    *[("search", False, "/?" + query, {}) for query in [
        "", "do", "do=searching", "undo=search", "x=do=search", "x=%26do=search", "=&%&[&;"]],
    ("search", True, "/?do=search", {"QUERY_STRING": "rewritten=1"}),
    ("search", True, "/find", {"QUERY_STRING": "do=search"}),
    ("search", False, "/", {"method": "POST", "body": b"do=search"}),
    *[("blame", True, "/?" + query, {}) for query in [
        "p=x;a=blame", "a=%62lame", "a=log&a=blame", "a=snapshot", "debug", "debug=0",
        "my_name=x+y", "my+name=x%20y", "my[name=x+y"]],
    ("blame", False, "/?a=log", {}),
    ("bots", True, "/", {"headers": {"User-Agent": "GoodBOT 1.0"}}),
    ("bots", True, "/", {"headers": {"X-Debug": "0"}}),
    ("bots", True, "/", {"CONTENT_TYPE": "application/json"}),
    ("bots", False, "/", {"headers": {"User-Agent": "bottle", "X-Debug": ""}}),
    ("zone", True, "/", {"ZONE": "eu-west"}),
    ("zone", True, "/", {"REDIRECT_REDIRECT_BETA": "1"}),
    ("zone", False, "/", {"ZONE": "us-east", "REDIRECT_ZONE": "eu-west"}),
    ("zone", False, "/", {"headers": {"Zone": "eu-west", "Redirect-Beta": "1"}}),
    ("pro", True, "/", {"headers": {"X-API-Key": "gold"}}),
    ("pro", False, "/", {"headers": {"X-API-Key": "plain"}}),
    ("pro", False, "/", {}),
    ("both", True, "/login", {"method": "POST"}),
    ("both", False, "/login", {}),
    ("both", False, "/", {"method": "POST"}),
    ("either", True, "/health", {}),
    ("either", True, "/?do=SHOW", {}),
    ("either", False, "/", {}),
    ("nested", True, "/help", {}),
    ("nested", False, "/health", {}),
    ("not-health", False, "/health", CONTROLLER),
    ("not-health", False, "//%68ealth", CONTROLLER),
    *[("not-health", True, target, CONTROLLER) for target in [
        "/", "/health/../search", "/search/../health", "/health/%2e", "/health%2Fx"]],
    ("not-health", True, "/search", {"SCRIPT_NAME": "/health"}),
    *[("not-show", False, "/?" + query, {}) for query in [
        "do=show", "x=1&do=%73how", "do=show&do=login"]],
    *[("not-show", True, "/?" + query, {}) for query in [
        "", "do=SHOW", "DO=show", "do=show&do=search", "do=search;do=show", "do=show&+do=search",
        "do=show&do[search]=1", "do=show%00x", "do[show]=1"]],
    # Some parser reads no do=show in these.
    *[("not-show", True, "/?" + query, {}) for query in [
        "z=;do=show", "do=show;z=", "z&do=show", "do=%u0073how", "do=show&%u0064o=search",
        "do=show&=do=search", "do=show&.defaults=1", "z=1&" * 1000 + "do=show"]],
    ("not-show", False, "/?" + "z=1&&" * 999 + "do=show&z=a;b&flag", {}),
    *[("not-show", True, "/?do=show", options) for options in [
        {"method": "POST"}, {"method": "PUT"}, {"method": "get"}, {"HTTP_COOKIE": "a=b; do=search"},
        {"REQUEST_URI": "/?do=search"}]],
    ("not-ping", False, "/?do=ping", {"method": "POST"}),
    ("not-ping", True, "/?do=ping&do=search", {"method": "POST"}),
    ("not-ping", True, "/?do=ping", {"method": "PUT"}),
    ("not-show", False, "/?do=show", {"method": "HEAD", "HTTP_COOKIE": "undo=1"}),
    *[("search", True, "/?" + query, {}) for query in [
        "do&search", "a&b&do&search", "=do=search", "%00=do=search", "%u0064o=%u0073earch",
        "do=search%00x", "z=1&" * 2000 + "do=search"]],
    ("not-monitor", False, "/", {"headers": {"User-Agent": "Monitor"}}),
    ("not-monitor", True, "/", {"headers": {"User-Agent": "monitor"}}),
]


@pytest.fixture(scope="module")
def rules(table):
    table.write("keys", KEYS)
    return table.load(limits(RULES) + MATCHES + HANDLER)


@pytest.mark.parametrize("limit, applies, target, options", CASES, ids=lambda it: str(it)[:40])
def test_whether_a_limit_applies(rules, limit, applies, target, options):
    assert (limit in rules.limits(target, **options)) == applies


def test_every_matching_limit_applies(site):
    site.write("keys", KEYS)
    meter = Meter(site, limits(RULES) + MATCHES)
    assert set(meter.clients("http://t/login", "POST", HTTP_HOST="WIKI.Example.com.:80",
                             **CONTROLLER)) == {
        "login", "wiki", "writes", "both", "not-health", "not-show", "not-ping", "not-monitor"}
