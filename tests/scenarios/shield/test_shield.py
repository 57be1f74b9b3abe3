"""The shield in the daemon. How it learns and schedules is tested in tests/unit."""
import json
import signal

import pytest

from harness import applications, manual, module, wait_until
from harness.desk import HTML, Desk, cookie_of
from harness.shield import Flood, button_of, slow_search

STAFF = "[handler metrics]\nmount = /metrics\nbuiltin = metrics\n" \
        "[handler status]\nmount = /status\nbuiltin = status\n"
LOCAL = {"addr": "127.0.0.1"}


def shielded(site, more="", start="", redis=None):
    app = site.recorder(slow_search)
    return site.stintd(f"{start}\n{STAFF}[handler app]\nfastcgi = {app.address}\n"
                       f"[shield]\nrunning = 1\n{more}", redis)


def ctl(site, gateway, *words):
    return json.loads(site.stintctl(gateway.ini, "--json", *words).stdout)


def served(site, gateway, rank):
    [row] = [row for row in ctl(site, gateway, "shield")["shield_ranks"] if row["rank"] == rank]
    return row["served"]


def explained(site, gateway, cookie, host="example.org"):
    return ctl(site, gateway, "explain", "192.0.2.1", f"http://{host}/search",
               "-H", f"Cookie: {cookie}")["shield"]


def test_a_visitor_climbs_past_a_flood_and_the_administrator_sees_it(site):
    gateway = shielded(site, "welcome = 198.51.100.0/24\n[limit a]\nrate = 100000/hour",
                       "[stintd]\nexempt = 203.0.113.9")
    assert "Set-Cookie" not in gateway.get("/search", headers=HTML).headers
    flood = Flood(site, gateway)

    first = flood.refusal()
    assert (first.headers["Refresh"], first.headers["Cache-Control"]) == ("1; url=./search",
                                                                          "no-store")
    assert button_of(first) is None and "X-RateLimit-Limit" not in first.headers
    cookie, second = flood.button()
    assert "Refresh" not in second.headers
    pressed = gateway.post(button_of(second), headers=HTML | cookie)
    assert (pressed.status, pressed.headers["Location"]) == (303, "/search")
    confirmed = cookie_of(pressed)
    assert gateway.get("/search", headers=HTML | confirmed).text == "page"
    assert gateway.get("/search", headers={"Accept": "application/json"} | confirmed).text == "page"
    assert gateway.get("/feed").text == "page"
    for options in {"REMOTE_USER": "ann"}, {"addr": "198.51.100.7"}, {"addr": "203.0.113.9"}:
        assert gateway.get("/search", headers=HTML, **options).text == "page"
    script = flood.refusal(headers={"Accept": "application/json"})
    assert (script.json()["limit"], script.json()["retryAfter"]) == ("shield", 1)

    gateway.log.wait_for("event=overload_began shield=shield slots=1 flooded=1 "
                         "busiest=example.org/search mode=enforce")
    assert not gateway.log.lines("event=refused")
    seen = ctl(site, gateway, "shield")
    assert [(row["state"], row["slots"]) for row in seen["shields"]] == [("overloaded", 1)]
    assert [row["class"] for row in seen["shield_classes"] if row["state"] == "flooded"] == [
        "GET example.org/search"]
    assert [served(site, gateway, rank) for rank in ("member", "welcome", "confirmed")] == [1, 1, 2]
    assert "flooded" in site.stintctl(gateway.ini, "shield").stdout
    view = explained(site, gateway, confirmed["Cookie"])
    assert (view["state"], view["flooded"], view["rank"]) == ("overloaded", True, "confirmed")
    metrics = gateway.get("/metrics", **LOCAL).text
    assert 'stintd_shield_overloaded{shield="shield"} 1\n' in metrics
    assert 'requests_total{shield="shield",rank="member",verdict="admitted"} 1\n' in metrics
    assert gateway.get("/status?json", **LOCAL).json()["shield_classes"][0]["state"] == "flooded"

    gateway.send_signal(signal.SIGHUP)
    gateway.log.wait_for("event=reloaded")
    assert explained(site, gateway, confirmed["Cookie"]) | {"cost_ms": 0} == view | {"cost_ms": 0}


def test_the_button_leads_nowhere_else_and_takes_no_made_up_token(site):
    gateway = shielded(site)
    flood = Flood(site, gateway)
    cookie, page = flood.button()
    token = button_of(page).partition("?")[2]
    for sent, back in [("//evil.test/x?", "/evil.test/x"), ("/\\evil.test/?", "/%5Cevil.test/"),
                       ("http://evil.test//x?a=1&", "/x?a=1"), ('/"\r\n?', "/%22%0D%0A")]:
        assert gateway.post(sent + token, headers=cookie).headers["Location"] == back
    other = cookie_of(flood.refusal())
    for target, headers in [(button_of(page), other), (button_of(page), {}),
                            (button_of(page)[:-1] + "x", cookie)]:
        answer = gateway.post(target, headers=headers)
        assert answer.status == 303 and "Set-Cookie" not in answer.headers
    assert gateway.post("/form?" + token, b"text=mine", headers=cookie).text == "page"


def test_a_refused_form_says_so_on_the_site_s_own_page(site):
    site.write("own.html", "<h1>Ours</h1>{{notice}}<p>{{request_id}}")
    gateway = shielded(site, start="[stintd]\nrefusal_page = own.html")
    flood = Flood(site, gateway, method="POST")
    answer = flood.refusal()
    assert answer.text.startswith("<h1>Ours</h1>Your form was not sent.")
    assert "Refresh" not in answer.headers and button_of(answer) is None
    assert answer.text.split("<p>")[1].strip() == answer.headers["X-Request-Id"]
    answer = flood.refusal(headers={"Accept": "application/json"}, UNIQUE_ID="Apache-1")
    assert answer.json()["requestId"] == answer.headers["X-Request-Id"] == "Apache-1"


def test_gateways_share_the_key_and_the_logins_that_a_preset_names(site):
    applications.presets(site)
    redis, start = site.redis(), "[stintd]\ninclude = presets/wordpress.ini"
    one, two = (shielded(site, "login_cookie = SID", start, redis) for _ in range(2))
    real = ["SID=1", "wordpress_logged_in_ab=2"]
    for cookie in *real, "SID=3;Max-Age=0", "other=4":
        one.post(f"/login?{cookie}")
    one.get("/login?SID=5")
    wait_until(lambda: len(redis.client.keys("*:shield:login:*")) == 2, "the logins in Redis")

    flood = Flood(site, two)
    for cookie in "SID=3", "other=4", "SID=5", "SID=6":
        flood.refusal(headers=HTML | {"Cookie": cookie})
    assert served(site, two, "member") == 0
    for cookie in real:
        assert two.get("/search", headers=HTML | {"Cookie": f"a=b; {cookie}"}).text == "page"
    assert served(site, two, "member") == 2
    assert explained(site, two, "SID=1", "another.test")["rank"] == "new"
    assert explained(site, one, flood.confirmed()["Cookie"])["rank"] == "confirmed"


def test_a_preset_turns_no_shield_on(site):
    applications.presets(site)
    gateway = site.stintd("[stintd]\nsecret = 0123456789abcdef\ninclude = presets/*.ini\n" + STAFF)
    assert ctl(site, gateway, "stats")["shields"] == []
    assert site.stintctl(gateway.ini, "shield").returncode == 1


def test_watching_holds_nothing_back(site):
    gateway = shielded(site, "mode = watch")
    Flood(site, gateway)
    gateway.log.wait_for("mode=watch")
    wait_until(lambda: ctl(site, gateway, "shield")["shields"][0]["refused"], "a would-be refusal")
    answer = gateway.get("/search", headers=HTML)
    assert answer.text == "page" and "Set-Cookie" not in answer.headers


def test_it_works_through_the_apache_module(site):
    site.write("html/search.php", "<?php usleep(200000); echo 'page';")
    site.write("html/login.php", "<?php setcookie('SID', 'a b');")
    gateway = site.stintd("[shield]\nrunning = 1\nlogin_cookie = SID")
    web = module.apache(site, workers=16)
    login = cookie_of(web.post("/login.php"))
    flood = Flood(site, web, "/search.php", crawlers=8)
    for cookie in flood.confirmed(), login:
        assert web.get("/search.php", headers=HTML | cookie).text == "page"
    assert served(site, gateway, "member") == 1
    assert ctl(site, gateway, "shield")["shields"][0]["waiting"] <= 16 // 4


@pytest.mark.parametrize("text, words", [
    ("[shield]\n[shield b]\npath = /b", "is never used"),
    ("[shield]\n[shield]", "repeated section"),
    ("[login a]", "needs cookie"),
])
def test_a_mistake_is_named(site, text, words):
    assert words in site.check(f"[stintd]\nlisten = a.sock\n{text}").stderr


def test_a_request_that_waits_for_a_limit_holds_no_slot_of_the_shield(site):
    desk = Desk(site, "[shield]\nrunning = 2\n[limit one]\npath = /one\nrunning = 1\nqueue = 5")
    held = [desk.occupy("a", "/one"), *(desk.send(name, "/one") for name in "bc")]
    assert ctl(site, desk.gateway, "shield")["shields"][0]["running"] == 1
    desk.finish("a")
    desk.wait_for("b")
    assert ctl(site, desk.gateway, "shield")["shields"][0]["running"] == 1
    desk.reload("[shield]\nrunning = 2\n", "")
    for name in "bc":
        desk.finish(name)
    assert [connection.read_answer().status for connection in held] == [200] * 3


def test_the_examples_of_the_manual(site):
    for heading in "My site is being flooded", "What it does":
        desk = Desk(site, manual.block("floods", heading, "ini"))
        answer = desk.get(headers=HTML)
        assert answer.status == 200 and "Set-Cookie" not in answer.headers
        assert ctl(site, desk.gateway, "shield")["shields"][0]["served"] == 1
        assert not desk.gateway.log.lines("warning")
