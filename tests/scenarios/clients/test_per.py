"""The words of `per`, and the names that they give to counters in Redis."""
import pytest

from harness.rules import Meter, digest, limits

RULES = {
    "ip": "", "subnet": "per = IP/24/48", "v4-subnet": "per = ip/16", "single": "per = ip/32/128",
    "key": "per = key", "user": "per = user", "path": "per = path", "host": "per = host",
    "header": "per = Header:X-Tenant", "cookie": "per = cookie:sid", "param": "per = param:u.id",
    "var": "per = var:TENANT", "all": "per = all", "pair": "per = ip, path",
    "trio": "per = key user host", "key-subnet": "per = key ip/24",
}
IP = "ip=192.0.2.1"
V6 = {"addr": "2001:db8:1:2:3::4"}
HOST = f"host={digest('example.org')}"
KEY = {"HTTP_X_API_KEY": "k1"}


@pytest.fixture(scope="module")
def meter(shared_site):
    return Meter(shared_site, limits(RULES))


@pytest.mark.parametrize("limit, target, options, client", [
    ("ip", "/", {}, IP),
    ("ip", "/", V6, "ip=2001:db8:1:2::/64"),
    ("subnet", "/", {}, "ip=192.0.2.0/24"),
    ("subnet", "/", V6, "ip=2001:db8:1::/48"),
    ("subnet", "/", {"addr": None}, "ip=unknown"),
    ("v4-subnet", "/", {"addr": "::ffff:192.0.2.1"}, "ip=192.0.0.0/16"),
    ("v4-subnet", "/", V6, "ip=2001:db8:1:2::/64"),
    ("single", "/", V6, "ip=2001:db8:1:2:3::4"),
    ("key", "/", KEY, f"key={digest('k1')}"),
    ("user", "/", {"REMOTE_USER": "ann"}, f"user={digest('ann')}"),
    ("user", "/", {"REDIRECT_REMOTE_USER": "ann"}, f"user={digest('ann')}"),
    ("path", "//a/./%62?c", {"SCRIPT_NAME": "/index.php"}, f"path={digest('/a/b')}"),
    ("host", "/", {"HTTP_HOST": "EXAMPLE.org.:80"}, HOST),
    ("header", "/", {"HTTP_X_TENANT": "a}\r\n{b"}, "header:x-tenant=" + digest("a}\r\n{b")),
    ("cookie", "/", {"HTTP_COOKIE": "SID=0; xsid=1;sid=%61; b=c"}, f"cookie:sid={digest('a')}"),
    ("param", "/?u.id=b+c&U.ID=d", {}, f"param:u.id={digest('b c')}"),
    ("param", "/?u.id=a", {"QUERY_STRING": "rewritten"}, f"param:u.id={digest('a')}"),
    ("var", "/", {"TENANT": "t"}, f"var:TENANT={digest('t')}"),
    ("all", "/", {}, "all"),
    ("pair", "/a", {}, f"{IP},path={digest('/a')}"),
    ("trio", "/", {**KEY, "REMOTE_USER": "a"}, f"key={digest('k1')},user={digest('a')},{HOST}"),
    ("trio", "/", KEY, f"key={digest('k1')},{IP},{HOST}"),
    ("trio", "/", {}, f"{IP},{HOST}"),
    ("key-subnet", "/", {}, "ip=192.0.2.0/24"),
])
def test_the_client(meter, limit, target, options, client):
    assert meter.clients(target, **options)[limit] == client


@pytest.mark.parametrize("value", [None, ""])
def test_a_missing_or_empty_value_falls_back_to_the_address(meter, value):
    sent = dict.fromkeys(["HTTP_X_API_KEY", "REMOTE_USER", "HTTP_HOST", "SERVER_NAME",
                          "HTTP_X_TENANT", "TENANT"], value)
    if value is not None:
        sent.update(HTTP_COOKIE="sid=", QUERY_STRING="u.id=")
    clients = meter.clients(**sent, **V6)
    assert {clients[name] for name in ["key", "user", "host", "header", "cookie", "param", "var",
                                       "trio"]} == {"ip=2001:db8:1:2::/64"}


def test_the_handler_sees_the_value_that_was_counted(meter):
    clients = meter.clients(headers=[("X-Tenant", "first"), ("X-Tenant", "last")])
    assert clients["header"] == f"header:x-tenant={digest('last')}"
    assert [value for name, value in meter.app.requests[-1].pairs if "TENANT" in name] == ["last"]


def test_the_whole_name_of_a_counter(site):
    meter = Meter(site, """
        [redis]
        prefix = shop:eu
        [Limit API]
        rate = 10/min 1000/month
        [limit log]
        algorithm = sliding-log
        rate = 5/15min
        """)
    assert {"shop:eu:fixed-window:api:60000:{ip=192.0.2.1}",
            "shop:eu:fixed-window:api:month:{ip=192.0.2.1}",
            "shop:eu:sliding-log:log:900000:{ip=192.0.2.1}"} == set(meter.keys())
