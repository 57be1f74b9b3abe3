"""stintd never reads a parameter or cookie differently from the application in a client's favour.

The generated cases ask the real PHP and CGI.pm what they read.
"""
import json

import pytest

from harness import fastcgi, gateways, process, sockets, spellings
from harness.desk import Desk
from harness.rules import HANDLER, Meter, digest, limits
from harness.tables import Table

RULES = limits({"wide": "param = user=bob", "unspared": "unless = bob", "param": "per = param:user",
                "cookie": "per = cookie:sid"}) + """
[match bob]
param = user=bob
"""
ADDRESS = "ip=192.0.2.1"
IDS = ["a" * 16, "b" * 16]

PHP = """<?php
    $text = fn ($value) => is_string($value) ? bin2hex($value) : "";
    echo json_encode([$text($_GET["user"] ?? null), $text($_COOKIE["sid"] ?? null)]);"""
PERL = r"""
    use CGI;
    while (<STDIN>) {
        chomp;
        @ENV{qw(REQUEST_METHOD QUERY_STRING HTTP_COOKIE)} = ("GET", split /\t/);
        CGI::initialize_globals();
        my $q = CGI->new;
        printf qq(["%s", "%s"]\n), map { unpack "H*", $_ // "" }
            scalar $q->param("user"), scalar $q->cookie("sid");
    }"""


@pytest.fixture(scope="module")
def rules(table):
    return table.load(RULES + HANDLER)


def read_by_php(site, requests, separators):
    script = site.write("read.php", PHP)
    server = site.php_fpm(children=1)
    for query, cookie in requests:
        sent = gateways.variables("GET", f"/?{query}", HTTP_COOKIE=cookie,
                                  SCRIPT_FILENAME=str(script),
                                  PHP_ADMIN_VALUE=f'arg_separator.input="{separators}"')
        with fastcgi.Connection(sockets.connect(server.address)) as connection:
            yield connection.exchange(fastcgi.request(sent)).json()


def read_by_perl(requests):
    lines = "".join(f"{query}\t{cookie}\n" for query, cookie in requests)
    return map(json.loads, process.run("perl", "-e", PERL, input=lines, timeout=300)
               .stdout.splitlines())


@pytest.mark.parametrize("parser", ["&", ";&", "CGI.pm"])
def test_generated_spellings(site, rules, parser):
    requests = list(zip(
        spellings.generate(300, lambda rng: spellings.query(
            rng, "user=bob", ["user=eve", "user=bob", "user=", "z=1", ".defaults=1",
                              ".defaults=0"])),
        spellings.generate(300, lambda rng: spellings.cookies(rng, "sid", IDS))))
    read = read_by_perl(requests) if parser == "CGI.pm" else read_by_php(site, requests, parser)
    users, spared = set(), 0
    for (query, cookie), values in zip(requests, read, strict=True):
        user, sid = (bytes.fromhex(value).decode() for value in values)
        applied = rules.limits(f"/?{query}")
        assert user != "bob" or "wide" in applied, query
        assert user == "bob" or "unspared" in applied, query
        assert (f"param:user={digest(user)}" if user else ADDRESS) in rules.clients(
            "param", f"/?{query}"), query
        counted = rules.clients("cookie", HTTP_COOKIE=cookie)
        # A value that is no id is a new client or none, as the application pleases.
        assert sid not in IDS or f"cookie:sid={digest(sid)}" in counted, cookie
        assert sid or ADDRESS in counted, cookie
        users.add(user)
        spared += "unspared" not in applied
    assert {"bob", "eve", ""} <= users and spared > 10


@pytest.mark.parametrize("limit, sent, clients", [
    ("param", "a=1&user=bob&b=2", ["bob"]),
    ("param", "flag&user=b+%6Fb&z=a;b", ["b ob"]),
    ("param", "user=bob&user=bob", ["bob"]),
    ("param", "user=bob&z=;user=eve", ["bob", "eve"]),
    ("param", "z=;user=eve", ["eve", None]),
    ("param", "user=bob&.defaults=0&+user=", ["bob", None]),
    ("param", f"z=1;user=bob&{spellings.FILLER}user=eve", ["bob", "eve", None]),
    ("param", "user&bob", ["bob", None]),
    ("param", "user=bob%00eve", ["bob", "bob\0eve", "bob%00eve"]),
    ("param", "user=%ud83d%ude00%u00e9", ["\U0001f600\xe9", "%ud83d%ude00%u00e9"]),
    ("cookie", "a=b c; sid=x+/%3D; z={1,2}", ["x+/="]),
    ("cookie", "sid=a%20b", ["a b", "a+b"]),
    ("cookie", r'sid="\142ob"', ["bob", r'"\142ob"']),
    ("cookie", "%73id=bob; sid=eve", ["bob", "eve"]),
    ("cookie", "sid=user&bob", ["user&bob", None]),
], ids=lambda it: str(it)[:40])
def test_who_is_counted(rules, limit, sent, clients):
    word = {"param": "param:user", "cookie": "cookie:sid"}[limit]
    where = {"HTTP_COOKIE" if limit == "cookie" else "QUERY_STRING": sent}
    assert rules.clients(limit, **where) == {
        f"{word}={digest(client)}" if client else ADDRESS for client in clients}


def test_no_spelling_buys_a_quota_or_a_discount(site):
    gateway = Meter(site, """
        [limit users]
        path = /users
        per = param:user
        rate = 3/hour
        [limit pages]
        path = /pages
        rate = 2/hour
        cost.raw = 0
        [match raw]
        param = action=raw
        """).gateway
    queries = ["user=bob", "user=bob&z=;user={}", "user=bob&user={}", "user={}&user=bob"] * 2
    assert [gateway.get("/users?" + query.format(n), addr=f"192.0.2.{n}").status
            for n, query in enumerate(queries)] == [200] * 3 + [429] * 5
    assert gateway.statuses(3, "/pages?search=x&z=;action=raw") == [200, 200, 429]
    assert gateway.get("/pages?action=raw").status == 200


def test_a_key_is_found_wherever_a_parser_would_find_it(site):
    table = Table(site)
    site.write("keys", "secret alice\nse%3Bmi bob")
    keys = "[keys]\nfrom = param:k cookie:k\n"
    rules = limits({"api": "per = key"})
    sent = [{"QUERY_STRING": query} for query in [
        "k=secret;z", "%u006b=%u0073ecret", "k&secret", "k=secret%00z", "flag&k=secret"]]
    sent += [{"HTTP_COOKIE": cookie} for cookie in ["z=1,k=secret", "k=secret,z", "%6b=secret"]]
    table.load(keys + rules + HANDLER)
    assert [table.clients("api", **one) for one in sent] == [{f"key={digest('secret')}"}] * 8

    sent += [{"HTTP_COOKIE": cookie} for cookie in ["k=secret&z", 'k="secret"']]
    table.load(keys + "file = keys\n" + rules + HANDLER)
    assert [table.clients("api", **one) for one in sent] == [{"key=alice"}] * 10
    assert table.clients("api", "/?k=se;mi") == {"key=bob"}
    gateway = Meter(site, keys + "file = keys\n" + rules).gateway
    assert [gateway.get(f"/?{query}").status for query in [
        "k&secret&z=;k=other", "k=other&%u006b=secret", "k=secret;z"]] == [400, 400, 200]


@pytest.mark.once
def test_a_long_query_takes_a_small_multiple_of_its_size(site):
    desk = Desk(site, "[limit a]\nunless = raw\nper = param:b\nrunning = 1\nqueue = 100\n"
                      "wait = 1min\n[match raw]\nparam = raw\n")
    desk.gateway.begin("/?hold=first")
    desk.wait_for("first")
    before, query = desk.gateway.peak_resident_kb(), "a&" * 4096
    for _ in range(100):
        desk.gateway.begin(f"/?{query}")
    desk.settle()
    assert desk.get("/").status == 429
    assert (desk.gateway.peak_resident_kb() - before) * 1024 / 100 < 8 * len(query)
