"""[site]: included rules hold only under its conditions, under its name, and share nothing."""
import pytest

from harness import applications, manual, module
from harness.desk import HTML, Desk
from harness.rules import HANDLER, assert_finding, findings, limits

BLOG = {"HTTP_HOST": "blog.example.org"}
SHOP = {"DOCUMENT_ROOT": "/srv/shop"}
A, B = {"HTTP_HOST": "a.test"}, {"HTTP_HOST": "b.test"}


def two_sites(site, rules, more_for_a=""):
    site.write("rules.ini", rules)
    return (f"[site A]\nhost = a.test\ninclude = rules.ini\n{more_for_a}\n"
            "[site b]\nhost = b.test\ninclude = rules.ini\n")


def test_the_manual_s_two_sites_share_a_preset_and_nothing_else(site):
    applications.presets(site)
    text = manual.block("presets", "Several sites", "ini")
    env, redis = {"STINTD_SECRET": applications.SECRET}, site.redis()
    assert findings(site, text + HANDLER, code=0, env=env) == []
    gateway = site.stintd(text + "[handler metrics]\npath = /metrics\nbuiltin = metrics\n"
                          f"[handler app]\nfastcgi = {site.recorder().address}", redis, env=env)

    def guesses(count, **where):
        return [gateway.post("/wp-login.php", **where).status for _ in range(count)]

    def ctl(*arguments):
        return site.stintctl(gateway.ini, *arguments).stdout

    assert guesses(6, **BLOG) == [200] * 5 + [429]
    gateway.log.wait_for("event=banned client=192.0.2.1 limit=blog.wordpress-logins")
    assert guesses(7) == [200] * 7
    assert guesses(6, **SHOP) == [200] * 5 + [429]
    assert {key for key in redis.keys() if ":ban:" in key} == {
        f"ratelimit:ban:{name}.wordpress-logins:{{ip=192.0.2.1}}" for name in ["blog", "shop"]}
    assert 'limit="shop.wordpress-logins"' in gateway.get("/metrics", addr="127.0.0.1").text
    assert "blog.wordpress-logins" in ctl("show", "192.0.2.1")
    assert "[site blog] does not hold: host = blog.example.org" in ctl(
        "explain", "192.0.2.1", "http://other.test/xmlrpc.php")


def test_sites_share_no_slot(site):
    desk = Desk(site, two_sites(site, "[limit one]\nper = all\nrunning = 1"))
    desk.gateway.begin("/?hold=a", **A)
    desk.wait_for("a")
    assert [desk.get("/", **host).status for host in [A, B]] == [429, 200]


def test_handlers_blocks_and_pages_belong_to_their_site(site):
    inner, outer = site.recorder(b"\r\ninner"), site.recorder(b"\r\nouter")
    site.write("a.html", "Page of a")
    text = two_sites(site, f"""
        [handler app]
        fastcgi = {inner.address}
        [block secrets]
        path = /.env
        [limit once]
        path = /once
        rate = 1/hour
        """, "refusal_page = a.html") + f"""
[handler app]
fastcgi = {outer.address}
[limit anywhere]
path = /anywhere
rate = 1/hour
"""
    warnings = findings(site, text, code=0)
    assert [" host: a client chooses" in line for line in warnings] == [True, True]
    gateway = site.stintd(text)
    assert [gateway.get("/", **host).text for host in [A, B, {}]] == ["inner", "inner", "outer"]
    assert [gateway.get("/.env", **host).status for host in [A, B, {}]] == [403, 403, 200]
    gateway.log.wait_for("b.secrets")
    for path in "/once", "/anywhere":
        pages = [gateway.get(path, headers=HTML, **host) for host in [A, B, A, B]][2:]
        assert [(page.status, "Page of a" in page.text) for page in pages] == [
            (429, True), (429, False)]


def test_a_snippet_follows_the_site_s_host(site):
    text = two_sites(site, "[handler app]\nmount = /app\nfastcgi = app.sock")
    done = site.stintctl(site.ini(text, listen="stintd.sock"), "snippet", "apache")
    assert "b.test" in done.stdout.replace("\\", "")


def test_a_name_means_the_site_s_own_match_and_else_an_outer_one(table):
    table.write("sites/blog.ini", "[site blog]\npath = /blog/*\ninclude = *.ini ../own.ini ../o*")
    table.write("own.ini", "[match feed]\npath = */feed\n[match post]\nmethod = POST\n" + limits({
        "own": "when = feed", "outer": "when = search", "reads": "unless = post"}))
    table.load("[stintd]\ninclude = sites/*.ini\n[match feed]\npath = *.rss\n"
               "[match search]\nparam = s\n" + limits({"all": "when = Blog.feed"}) + HANDLER)
    assert table.limits("/blog/feed") == {"blog.own", "blog.reads", "all"}
    assert table.limits("/blog/a.rss?s=1") == {"blog.outer", "blog.reads"}
    assert table.limits("/feed?s=1") == set()
    assert table.limits("/blog/a%2Fb", method="POST") == set()


def test_a_file_may_serve_both_a_site_and_the_whole_host(table):
    table.load(two_sites(table, limits({"x": ""})) + "[stintd]\ninclude = rules.ini\n" + HANDLER)
    assert [table.limits(**host) for host in [A, {}]] == [{"x", "a.x"}, {"x"}]


def test_replay_says_when_a_log_cannot_tell_the_sites_apart(site):
    path = site.ini(two_sites(site, limits({"x": ""})) + HANDLER)
    log = site.write("log", '192.0.2.1 - - [05/Jan/2026:10:00:01 +0000] "GET / HTTP/1.1" 200 1')
    done = site.stintctl(path, "replay", log)
    assert "name no host" in done.stdout.partition("[limit a.x]")[2].partition("[limit")[0]


@pytest.mark.parametrize("text, rules, start, words, code", [
    ("host = a", "[redis]\nserver = 1", "rules.ini:1:", "cannot be in a file that [site s]", 1),
    ("host = a", "[site t]\nhost = b", "rules.ini:1:", "cannot be in a file that [site s]", 1),
    ("host = a", "[limit x]\nrate = often", "rules.ini:2: [limit s.x]", "often", 1),
    ("host = a", f"[limit {'x' * 63}]\nrate = 1/s", "rules.ini:1:", "over 64 characters", 1),
    ("host = a\n[limit s.x]\nrate = 1/s", "[limit x]\nrate = 1/s", "check.ini:4:", "repeated", 1),
    ("when = s.x", "[match x]\npath = /", "rules.ini:1:", "in a circle", 1),
    ("body = a", "[limit x]\nrate = 1/s", "check.ini:3:", "cannot choose a handler or a site", 1),
    ("host = a\n[site t]\nhost = b", "[match x]\npath = /", "check.ini:4:", "needs include", 1),
    ("", "[limit x]\nrate = 1/s", "check.ini:1:", "holds for every request", 0),
    ("host = a\n[limit keyed]\nper = cookie:id\nrate = 1/s", "[limit ip]\nrate = 1/s",
     "check.ini:5:", "a client chooses this value", 0),
    ("host = a", "[limit x]\nrate = 1/s\nlogin_cookie = id", "rules.ini:3:", "count = status", 1),
])
def test_mistakes(table, text, rules, start, words, code):
    table.write("rules.ini", rules)
    assert_finding(table, f"[site s]\ninclude = rules.ini\n{text}\n{HANDLER}", start, words, code)


@pytest.mark.once
def test_under_mod_stintd_an_invented_host_stays_in_its_site(site):
    applications.presets(site)
    site.write("html/wp-login.php", '<?php if ($_POST) setcookie("wordpress_logged_in_0a", "me");')
    site.stintd(f"[stintd]\nsecret = {applications.SECRET}\n"
                "[site blog]\nhost = blog.test\ninclude = presets/wordpress*.ini")
    web = module.apache(site, module.ON + module.PHP + "ServerName blog.test\n")
    sent = {"Host": "invented.test", "Content-Type": "application/x-www-form-urlencoded"}
    assert [web.post("/wp-login.php", form, headers=sent).status
            for form in [b"pwd=right"] * 6 + [b""] * 6] == [200] * 11 + [429]
