"""Where a request's key is found, and whose it is."""
import hashlib

import pytest

from harness.rules import Meter, digest

RULES = """
    from = header:X-API-Key bearer param:api_key cookie:token var:CLIENT_KEY
    [limit api]
    path = /api*
    per = key
    rate = 1000/hour
    [limit three]
    path = /three
    per = key
    rate = 3/hour
    [limit trial]
    path = /trial
    per = key
    rate = 1000/hour
    mode = watch
    """
ADDRESS = "ip=192.0.2.1"


def header(key):
    return {"HTTP_X_API_KEY": key}


def bearer(key):
    return {"HTTP_AUTHORIZATION": f"Bearer {key}"}


@pytest.fixture(scope="module")
def listed(shared_site):
    shared_site.write("keys", f"""
        secret-a Alice
        secret-a2 alice
        SHA256:{hashlib.sha256(b"secret-b").hexdigest().upper()} bob
        c2VjcmV0+/== {{Café}}%20Ltd
        """)
    return Meter(shared_site, "\n    [keys]\n    file = keys" + RULES)


@pytest.fixture(scope="module")
def unlisted(shared_site):
    return Meter(shared_site, "\n    [keys]" + RULES)


SOURCES = [
    header("secret-a"), header(" secret-a "), header("secret-a, secret-a"), bearer("secret-a"),
    {"HTTP_AUTHORIZATION": "bEARER  secret-a"}, {"QUERY_STRING": "x=1&api_key=secret%2Da"},
    {"REQUEST_URI": "/api?api_key=secret-a"}, {"HTTP_COOKIE": "a=b; token=secret-a"},
    {"CLIENT_KEY": "secret-a"}, {"REDIRECT_CLIENT_KEY": "secret-a"},
    {"HTTP_AUTHORIZATION": "", "REDIRECT_REDIRECT_HTTP_AUTHORIZATION": "Bearer secret-a"},
    {**header(""), **bearer("secret-a")}, {**header("secret-a"), **bearer("secret-a")},
    {**header("secret-a"), **bearer("a-token-for-the-handler")},
]


@pytest.mark.parametrize("options", SOURCES, ids=str)
def test_each_source(listed, unlisted, options):
    assert listed.clients("/api", **options) == {"api": "key=alice"}
    assert unlisted.clients("/api", **options) == {"api": f"key={digest('secret-a')}"}


@pytest.mark.parametrize("options, client", [
    (header("secret-a2"), "key=alice"),
    (header("secret-b"), "key=bob"),
    (header("c2VjcmV0+/=="), "key=%7bcaf%c3%a9%7d%20ltd"),
    ({**header("invented"), **bearer("secret-b")}, "key=bob"),
    (header("SECRET-A"), ADDRESS),
    (header("alice"), ADDRESS),
    (header("sha256:" + hashlib.sha256(b"secret-b").hexdigest()), ADDRESS),
    ({"HTTP_AUTHORIZATION": "Basic secret-a"}, ADDRESS),
    ({"HTTP_AUTHORIZATION": 'Digest username="a", realm="b"'}, ADDRESS),
    ({"HTTP_CLIENT_KEY": "secret-a"}, ADDRESS),
])
def test_whose_key_it_is(listed, options, client):
    assert listed.clients("/api", **options) == {"api": client}


def test_invented_keys_buy_nothing(listed):
    statuses = [listed.gateway.get("/three", **header(f"invented-{n}")).status for n in range(30)]
    assert statuses == [200] * 3 + [429] * 27


@pytest.mark.parametrize("options", [
    header("secret-a, other"),
    {"headers": [("X-API-Key", "other"), ("X-API-Key", "secret-a")]},
    bearer("secret-a, Bearer other"),
    {"QUERY_STRING": "api_key=secret-a&api.key=other"},
    {"HTTP_COOKIE": "token=secret-a; token=other"},
    {**header("secret-a"), **bearer("secret-b")},
    {**header("secret-a"), **bearer("secret-a2")},
], ids=str)
def test_two_keys_get_400_where_an_enforced_rule_reads_the_key(listed, options):
    assert [listed.gateway.get(path, **options).status for path in ["/api", "/", "/trial"]] == [
        400, 200, 200]


def test_keys_as_apache_passes_them_after_a_rewrite(site):
    site.write("keys", "secret-a alice")
    site.write("html/index.php", "")
    site.write("html/.htaccess", """
        RewriteEngine On
        RewriteRule ^api$ index.php?page=api [E=HTTP_AUTHORIZATION:%{HTTP:Authorization},L]
        """)
    meter = Meter(site, "\n    [keys]\n    file = keys" + RULES)
    web = site.apache("""<Files index.php>
        SetHandler "proxy:unix:/run/stintd/stintd.sock|fcgi://stintd"
        </Files>""", ["rewrite"])
    alice = {"api": "key=alice"}
    assert meter.clients("/api", through=web, headers={"Authorization": "Bearer secret-a"}) == alice
    assert "HTTP_AUTHORIZATION" not in meter.app.requests[-1].variables
    assert meter.clients("/api?api_key=secret-a", through=web) == alice
    assert meter.app.requests[-1].variables["QUERY_STRING"] == "page=api"
    assert meter.clients("/api", through=web, headers={"X-API-Key": "secret-a"}) == alice
    assert meter.clients("/api", through=web) == {"api": "ip=127.0.0.1"}
