"""The `key` condition, expiry, the 401, and what the program and the web server learn of a key."""
import time

import pytest

from harness import manual, module, process, wait_until
from harness.paid_api import ORIGIN, Api, rules
from harness.rules import HANDLER, assert_finding

KEYS = "good Zoë%20Ltd pro\nfree bob\nold carol pro expires=2020-01-01\n"
FILE = rules("file = keys")
WHO = r"""printf 'Content-Type: text/plain\n\n%s/%s' "$STINTD_KEY_NAME" "$STINTD_PLAN" """


@pytest.fixture(scope="module")
def api(shared_site):
    shared_site.write("keys", KEYS)
    return Api(shared_site, FILE)


@pytest.mark.parametrize("key, challenge, detail", [
    (None, 'Bearer realm="keyless"', "this needs an API key"),
    ("invented", 'Bearer realm="keyless", error="invalid_token"', "the API key is not valid"),
    ("old", 'Bearer realm="keyless", error="invalid_token"', "the API key has expired"),
])
def test_the_401(api, key, challenge, detail):
    answer = api.get(key, HTTP_ORIGIN=ORIGIN, HTTP_ACCEPT="*/*")
    assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, challenge)
    assert answer.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert answer.json() == {"type": "about:blank", "title": "Unauthorized", "status": 401,
                             "detail": detail, "error": "unauthorized",
                             "requestId": answer.headers["X-Request-Id"]}


def test_the_log_names_the_holder_of_an_expired_key(api):
    for key in None, "old":
        answer = api.get(key, addr="192.0.2.77")
    api.log.wait_for(f"event=blocked .* key=carol .* request_id={answer.headers['X-Request-Id']}")


@pytest.mark.parametrize("origin, asks, key, status", [
    (ORIGIN, "GET", None, 204), (ORIGIN, "GET", "invented", 204), (ORIGIN, None, None, 401),
    ("https://elsewhere.example", "GET", None, 401), (None, "GET", None, 401)])
def test_options_is_no_way_round(api, origin, asks, key, status):
    before = len(api.app.requests)
    answer = api.gateway.request("OPTIONS", "/api", HTTP_ORIGIN=origin, HTTP_X_API_KEY=key,
                                 HTTP_ACCESS_CONTROL_REQUEST_METHOD=asks)
    assert answer.status == status and len(api.app.requests) == before


@pytest.mark.parametrize("key, told", [
    ("good", {"STINTD_KEY_NAME": "Zoë Ltd", "STINTD_PLAN": "pro"}),
    ("free", {"STINTD_KEY_NAME": "bob"}), ("old", {}), ("good, free", {}), (None, {})])
def test_the_handler_learns_who_called_from_stintd_alone(api, key, told):
    forged = [(prefix + name, "forged") for prefix in ["", "", "REDIRECT_", "REDIRECT_REDIRECT_"]
              for name in ["STINTD_KEY_NAME", "STINTD_PLAN"]]
    assert api.get(key, "/open", extra=forged).status == 200
    assert {name: value.encode("latin-1").decode() for name, value
            in api.app.requests[-1].variables.items() if "STINTD" in name} == told


def test_a_key_ends_when_it_expires_and_an_edit_keeps_that(site):
    site.write("keys", KEYS)
    api = Api(site, FILE.replace("10/min", "100000/min"))
    lasting = api.ctl("key", "add", "dan", "--expires", "2400-02-29")
    assert lasting["expires"] == 13574563200
    brief = api.ctl("key", "add", "--expires=1s", "eve")
    assert time.time() - 30 < brief["expires"] <= time.time() + 2
    api.ctl("key", "plan", "dan", "pro")
    assert "dan pro expires=2400-02-29T00:00:00Z\n" in (site.path / "keys").read_text()
    assert "2400-02-29" in site.stintctl(api.gateway.ini, "key", "list").stdout
    wait_until(lambda: api.caller(lasting["key"]) == ("dan", "pro"))
    wait_until(lambda: "expired" in api.get(brief["key"]).text)
    assert time.time() >= brief["expires"]
    for when in ["2020-01-01", "2100-02-29", "31/01/2999", "30", "2999-01-31T24:00"]:
        done = site.stintctl(api.gateway.ini, "key", "add", "fay", "--expires", when)
        assert (done.returncode, done.stdout) == (2, "") and "--expires" in done.stderr


@pytest.mark.parametrize("text, start, words, code", [
    ("[block a]\nkey = invalid", "check.ini:2: ", "needs file or store = redis", 1),
    ("[keys]\nstore = redis", "check.ini:2: ", "needs a [redis] section", 1),
    ("[keys]\nfile = gone\nstore = redis\n[redis]\nserver = /r", "check.ini:2: ", "key import", 0),
    ("[keys]\nfile = keys\nname_header = Status", "check.ini:3: ", "starts with X-", 1),
    ("[keys]\nfile = dated", "dated:1: ", "takes a date in UTC", 1),
    ("[keys]\nfile = crowded", "crowded:1: ", "more than KEY NAME PLAN", 1),
])
def test_a_mistake(table, text, start, words, code):
    table.write("keys", KEYS, 0o640)
    table.write("dated", "k n expires=01/02/2030")
    table.write("crowded", "k n expires=2030-01-01 pro")
    assert_finding(table, f"{text}\n{HANDLER}", start, words, code)


def ask(site, web, logs_refusals=True):
    """The program's and the log's view of a customer, a stranger and a customer who is refused."""
    answers = [web.get("/cgi-bin/api", headers=headers) for headers in [
        {"Authorization": "Bearer good"}, {"Stintd-Key-Name": "forged"}, {"X-API-Key": "good"}]]
    assert [answer.status for answer in answers] == [200, 401, 429]
    assert answers[0].text == "Zoë Ltd/pro" and "Bearer" in answers[1].headers["WWW-Authenticate"]
    assert answers[1].json()["error"] == "unauthorized"
    assert not any("Ltd" in str(answer.headers) for answer in answers)
    assert web.request("OPTIONS", "/cgi-bin/api").status == 401
    assert web.request("OPTIONS", "/cgi-bin/api", headers={
        "Origin": ORIGIN, "Access-Control-Request-Method": "GET"}).status == 204
    web.stop()
    log = process.Log(site.path / "access.log")
    assert log.lines("Ltd.* 200") and not log.lines("Ltd.* 401")
    assert bool(log.lines("Ltd.* 429")) == logs_refusals


def daemon(site, header=None):
    """With a header it runs the program itself."""
    site.write("keys", KEYS)
    program = site.cgi("api", WHO)
    text = rules("file = keys\n" + f"name_header = {header}" * bool(header))
    return site.stintd(text.replace("/api*", "/cgi-bin/*").replace("600/min", "1/hour")
                       + f"[handler a]\ncgi = {program}" * bool(header))


def test_behind_apache(site):
    daemon(site, "X-Key-Name")
    ask(site, site.apache(manual.block("apache", "The daemon") + manual.block(
        "keys", "Who called", "apache") + f"CustomLog {site.path}/access.log keyed", ["headers"]))


def test_behind_lighttpd(site):
    daemon(site, "X-LIGHTTPD-Key")
    ask(site, site.lighttpd(manual.block("lighttpd", "The daemon") + f"""
        server.modules += ("mod_accesslog")
        accesslog.filename = "{site.path}/access.log"
        accesslog.format = "%{{X-LIGHTTPD-Key}}o %s"
        """))


def test_through_mod_stintd(site):
    daemon(site)
    ask(site, module.apache(site, module.ON + f"""
        SetEnvIf Stintd-Key-Name (.+) STINTD_KEY_NAME=Ltd
        CustomLog {site.path}/access.log "%{{STINTD_KEY_NAME}}e %>s"
        """))


def test_through_lighttpd_s_authorizer(site):
    ask(site, site.lighttpd(f"""
        server.modules += ("mod_fastcgi", "mod_cgi", "mod_accesslog")
        fastcgi.server = ("/" => (("socket" => "{daemon(site).address}", "mode" => "authorizer",
                                   "check-local" => "disable")))
        cgi.assign = ("" => "")
        server.document-root := "{site.path}"
        accesslog.filename = "{site.path}/access.log"
        accesslog.format = "%{{STINTD_KEY_NAME}}e %s"
        """), logs_refusals=False)
