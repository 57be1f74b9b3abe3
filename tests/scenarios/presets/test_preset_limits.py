"""The presets' example limits: what a flood, a person, a guesser and git meet under them."""
import re

import pytest

from harness import applications, fastcgi, gateways, manual, programs, setups, wait_until
from harness.desk import HTML, Desk, cookie_of
from harness.rules import HANDLER, findings

GIT = "cgit, gitweb and git over HTTP"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}

# The script that serves it, a cheap request and a costly one.
SITES = {
    "cgit": ("/cgit", "/cgit/r.git/", "/cgit/r.git/blame/f"),
    "gitweb": ("/gitweb", "/gitweb?p=r.git", "/gitweb?p=r.git;a=blame"),
    "dokuwiki": ("/doku.php", "/doku.php?id=a", "/doku.php?do=search"),
    "mediawiki": ("/w/index.php", "/wiki/Main_Page", "/wiki/Special:Search"),
    "wordpress": ("/index.php", "/about/", "/?s=a"),
}


def begin(desk, target, name, **options):
    connection = desk.gateway.begin(f"{target}{'&' if '?' in target else '?'}hold={name}",
                                    **options)
    desk.settle()
    return connection


def test_all_presets_go_together_and_the_manual_names_real_sections(site):
    text = applications.with_limits(site, "") + "listen = a.sock\n" + HANDLER
    assert findings(site, text, code=0) == []
    page = (programs.SOURCE / "docs/presets.md").read_text()
    shipped = "".join(path.read_text() for path in (site.path / "presets").iterdir())
    sections = set(re.findall(r"(?m)^\[\w+ ([\w-]+)\]", shipped))
    named = set(re.findall(rf"`((?:{'|'.join(SITES)}|git-http)-[a-z-]+)`", page))
    assert named and named <= sections


def test_the_matches_alone_need_neither_a_secret_nor_the_daemon(site):
    applications.presets(site)
    files = " ".join(f"presets/{name}.ini" for name in [*SITES, "git-http"])
    gateway = site.stint_cgi(f"[stintd]\ninclude = {files}\n[handler app]\n"
                             f"fastcgi = {site.recorder().address}", site.redis())
    assert gateway.get().status == 200


@pytest.mark.parametrize("name", SITES)
def test_crawlers_fill_their_share_and_a_person_gets_past_them(site, name):
    script, cheap, costly = SITES[name]
    desk = Desk(site, applications.with_limits(site, name))
    served = {"SCRIPT_NAME": script}
    begin(desk, costly, "first", addr="10.0.0.1", **served)
    desk.wait_for("first")
    for n in range(6):
        begin(desk, costly, n, addr=f"10.0.1.{n}", **served)
    refused = desk.get(costly, headers=HTML, **served)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert f"{name}-crawlers" in refused.text
    assert desk.get(cheap, **served).status == 200
    assert desk.get(costly, headers=cookie_of(refused), **served).status == 200
    if "git" not in name:
        assert desk.post(cheap, b"a=b", **served).status == 200
    assert desk.started == ["first"]


def test_a_crawler_that_keeps_the_cookie_runs_two_requests_at_most(site):
    desk = Desk(site, applications.with_limits(site, "cgit"))
    costly = SITES["cgit"][2]
    begin(desk, costly, "new", addr="10.0.0.1")
    cookie = cookie_of(desk.get(costly, headers=HTML))
    for n in range(6):
        begin(desk, costly, n, headers=cookie)
    assert "cgit-address" in desk.get(costly, headers=cookie).text
    wait_until(lambda: len(desk.started) == 3)
    assert desk.most_inside == 3


@pytest.mark.parametrize("name, target, method", [
    ("git-http", "/git/r.git/git-upload-pack", "POST"), ("mediawiki", "/w/api.php", "GET")])
def test_programs_wait_for_their_turn(site, name, target, method):
    desk = Desk(site, applications.with_limits(site, name))
    sent = [begin(desk, target, n, addr=f"10.0.0.{n // 3}", REQUEST_METHOD=method)
            for n in range(9)]
    wait_until(lambda: len(desk.started) == 4)
    desk.finish_all()
    assert [each.read_answer().status for each in sent] == [200] * 9
    assert desk.most_inside == 4


def test_the_presets_of_the_pages_leave_a_clone_alone(site):
    desk = Desk(site, applications.with_limits(site, *SITES))
    begin(desk, "/gitweb?a=blame", "crawler", addr="10.0.0.1")
    desk.wait_for("crawler")
    for service in "upload", "receive":
        assert desk.post(f"/git/r.git/git-{service}-pack", b"0000",
                         CONTENT_TYPE=f"application/x-git-{service}-pack-request").status == 200
    assert desk.post("/gitweb/git-upload-pack", b"a=blame").status == 429


@pytest.mark.parametrize("server", ["apache", "lighttpd"])
def test_a_valid_push_is_no_failed_login_and_a_wrong_password_is_one(site, server):
    applications.forge(site)
    program = site.cgi("git.cgi", f"""
        [ "$HTTP_AUTHORIZATION" = '{setups.basic()["Authorization"]}' ] ||
            exec printf 'Status: 401\\nWWW-Authenticate: Basic realm="git"\\n\\n'
        REMOTE_USER={setups.USER} exec /usr/lib/git-core/git-http-backend""")
    backend = "/usr/lib/git-core/git-http-backend"
    site.stintd(applications.with_limits(site, "git-http")
                + manual.block("apache", GIT, "ini").replace(backend, str(program)), site.redis())
    before = {"apache": f"ScriptAlias /git {program}\n"
                        + manual.block("presets", "git over HTTP", "apache"),
              "lighttpd": f'alias.url += ("/git" => "{program}")\n'
                          + manual.block("lighttpd", "The daemon")}
    web = setups.web_server(site, server, before[server] + manual.block(server, GIT))

    def push(password, branch):
        return applications.git(site, "-C", "work", "push", f"http://{setups.USER}:{password}@"
                                f"{web.address}/git/r.git", f"main:{branch}", check=False).stderr

    for n in range(6):
        assert "[new branch]" in push(setups.PASSWORD, n)
    for _ in range(5):
        assert "Authentication failed" in push("wrong", "never")
    assert "429" in push(setups.PASSWORD, "never")


@pytest.mark.once
def test_dokuwiki_logins(site):
    applications.dokuwiki(site)
    site.php_fpm(extensions=True)
    daemon = site.stintd(applications.with_limits(site, "dokuwiki") + applications.PHP)
    web = setups.web_server(site, "apache", manual.block("apache", "The daemon"))
    top = "/dokuwiki/doku.php"

    def log_in(password, target=top, **options):
        return web.post(target, f"do=login&u={setups.USER}&p={password}".encode(), headers=FORM,
                        **options).status

    assert [log_in(setups.PASSWORD) for _ in range(6)] == [302] * 6
    wrong = f"?u={setups.USER}&p=wrong"
    assert [log_in("wrong"), log_in("wrong", top + "/wiki:syntax"), web.get(top + wrong).status,
            web.get("/dokuwiki/feed.php" + wrong).status, log_in("wrong"),
            log_in(setups.PASSWORD)] == [403] * 5 + [429]
    daemon.log.wait_for("event=banned client=127.0.0.1 limit=dokuwiki-logins seconds=3600")
    assert web.get(top).status == 200

    # These two wrong passwords get no 403, so only the limit on all guesses counts them.
    for answer in [web.get(top, headers=setups.basic("wrong"), addr="127.0.0.2"),
                   web.get(f"{top}{wrong}&id=robots.txt", addr="127.0.0.3")]:
        assert answer.status in (200, 404) and answer.headers["X-RateLimit-Remaining"] == "5"
    guesses = [web.get("/dokuwiki/lib/exe/ajax.php?call=a", headers=setups.basic("wrong"),
                       addr="127.0.0.4") for _ in range(61)]
    assert "dokuwiki-guesses" in guesses[-1].text and guesses[-2].status == 200


def test_wordpress_logins_and_xmlrpc(site):
    desk = Desk(site, applications.with_limits(site, "wordpress"))
    assert {desk.post("/wp-login.php?status=302").status for _ in range(6)} == {302}
    assert [desk.post(path).status for path in [
        "/wp-login.php", "/blog/wp-login.php", "//%77p-login.php", "/wp-login.php/x",
        "/wp-login.php?action=x", "/wp-login.php"]] == [200] * 5 + [429]
    assert desk.get("/wp-login.php").status == 200
    assert [desk.post("/xmlrpc.php").status for _ in range(31)] == [200] * 30 + [429]


def test_a_login_that_sets_its_cookie_is_not_charged(site):
    app = site.recorder(lambda request: b"set-cookie: wordpress_test_cookie=1\r\n"
                        b"Set-Cookie: wordpress_logged_in_0a=%b\r\n\r\n" % request.body)
    gateway = site.stintd(applications.with_limits(site, "wordpress")
                          + f"[handler app]\nfastcgi = {app.address}")
    assert {gateway.post("/wp-login.php", b"tester; path=/").status for _ in range(6)} == {200}
    deletions = [b"", b"%20; Max-Age=0", b"+; expires=Thu, 01-Jan-1970 00:00:01 GMT"]
    assert [gateway.post("/wp-login.php", value).status for value in deletions * 2] == [
        200] * 5 + [429]


@pytest.mark.parametrize("server", ["apache", "lighttpd"])
def test_asking_git_for_news_meets_no_pack_limit(site, server):
    applications.forge(site)
    applications.presets(site)
    gateway = site.stintd("[stintd]\ninclude = presets/git-http.ini\n"
                          "[limit packs]\nwhen = git-http-fetch\nrate = 1/hour\n"
                          + manual.block("apache", GIT, "ini"))
    backend = "/usr/lib/git-core/git-http-backend"
    before = {"apache": f"ScriptAlias /git {backend}\n"
                        "<Location /git>\nRequire all granted\n</Location>\n",
              "lighttpd": f'alias.url += ("/git" => "{backend}")\n'
                          + manual.block("lighttpd", "The daemon")}
    web = setups.web_server(site, server, before[server] + manual.block(server, GIT))
    url, version = f"{web.url}/git/r.git", ["-c", "protocol.version=2"]
    applications.git(site, *version, "clone", url, "first")
    assert "refs/heads/main" in applications.git(site, *version, "ls-remote", url).stdout
    applications.git(site, *version, "-C", "first", "fetch")
    assert "429" in applications.git(site, *version, "clone", url, "second", check=False).stderr
    # What is too long to read, or is not there within a second, may be a fetch.
    news, target = b"0014command=ls-refs\n0000", "/git/r.git/git-upload-pack"
    assert gateway.post(target, news.ljust(4097), addr="127.0.0.1").status == 429
    if server == "apache":
        assert gateway.connect().exchange(fastcgi.request(
            gateways.variables("POST", target, news, addr="127.0.0.1"), b"")[:-8]).status == 429
