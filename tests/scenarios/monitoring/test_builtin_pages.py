"""Setting up the built-in pages, and who may see those for staff."""
import pytest

from harness import manual, setups
from harness.pages import LOCAL, METRICS, PAGES, QUOTA, STATUS, counted, figures, watched
from harness.rules import findings

for_staff = pytest.mark.parametrize("page", [STATUS, STATUS + "?json", METRICS])


@for_staff
def test_only_loopback_may_look(site, page):
    desk = watched(site, "[limit a]\nrate = 1/hour")
    expected = {LOCAL: 200, "127.8.9.1": 200, "::1": 200, "::ffff:127.0.0.1": 200, "192.0.2.1": 403,
                "128.0.0.1": 403, "::2": 403, "::127.0.0.1": 403, "2001:db8::1": 403, "": 403}
    assert {addr: desk.get(page, addr=addr).status for addr in expected} == expected
    assert desk.statuses(2, page, addr=LOCAL) == [200, 200]
    assert desk.get(page, HTTP_X_FORWARDED_FOR=LOCAL).status == 403
    desk.gateway.log.wait_for("event=forbidden client=192.0.2.1 .*gives ip")


@for_staff
def test_a_local_proxy_does_not_make_the_world_local(site, page):
    desk = watched(site)
    for header in ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via", "X-Forwarded-Host",
                   "X-Forwarded-Proto"]:
        assert desk.get(page, addr=LOCAL, headers={header: LOCAL}).status == 403, header
    desk.gateway.log.wait_for("event=forbidden .*trusted_proxies")


def test_a_trusted_proxy_must_name_the_client(site):
    desk = watched(site, "[stintd]\ntrusted_proxies = 127.0.0.1\nclient_header = X-Client")

    def status(*headers):
        return desk.get(METRICS, addr=LOCAL, headers=headers).status

    assert [status(), status(("X-Client", "::1"))] == [200, 200]
    assert status(("X-Client", "127.0.0.1, 192.0.2.1")) == 403
    assert status(("X-Client", "")) == status(("X-Client", "junk")) == 403
    assert status(("X-Real-IP", "192.0.2.1")) == 403
    # A repeated header is not believed, which leaves the proxy's own address.
    assert status(("X-Client", "192.0.2.1"), ("X-Client", LOCAL)) == 403


def test_ip_opens_the_page_to_those_networks(site):
    gateway = site.stintd(manual.block("monitoring", "Who may look", "ini")
                          + "[stintd]\ndeny = 198.51.100.9")
    expected = {LOCAL: 200, "198.51.100.7": 200, "198.51.100.9": 403, "192.0.2.1": 404}
    assert {addr: gateway.get(STATUS, addr=addr).status for addr in expected} == expected
    for proxy in LOCAL, "198.51.100.7":
        assert gateway.get(STATUS, addr=proxy, HTTP_X_FORWARDED_FOR="192.0.2.1").status == 403


@pytest.mark.parametrize("page", [STATUS, METRICS, QUOTA])
def test_the_pages_are_read_only(site, page):
    desk = watched(site, "[stintd]\ncors = *")
    whole = desk.get(page, addr=LOCAL, HTTP_ORIGIN="https://app.example.org")
    assert int(whole.headers["Content-Length"]) == len(whole.body)
    assert whole.headers["Cache-Control"] == "no-store"
    assert whole.headers["Access-Control-Allow-Origin"] == ("*" if page == QUOTA else None)
    head = desk.gateway.request("HEAD", page, addr=LOCAL)
    assert (head.status, head.body) == (200, b"")
    posted = desk.post(page, bytes(300_000), addr=LOCAL)
    assert (posted.status, posted.headers["Allow"]) == (405, "GET, HEAD")
    assert not desk.app.requests


@pytest.mark.parametrize("lines, words", [
    ("builtin = metric", 'did you mean "metrics"'),
    ("builtin = quota\nfastcgi = a.sock", "exactly one of fastcgi, cgi, cgi_root and builtin"),
    ("builtin = status\ntimeout = 1s", "timeout does nothing for a built-in handler"),
    ("builtin = Metrics\nenv = A=b", "env does nothing for a built-in handler")])
def test_a_mistake(site, lines, words):
    [finding] = findings(site, f"[handler a]\n{lines}")
    assert words in finding


@pytest.mark.parametrize("name", ["metrics", "status"])
def test_the_pages_for_staff_need_the_daemon(site, name):
    answer = site.stint_cgi(f"[handler a]\nbuiltin = {name}", site.redis()).get(addr=LOCAL)
    assert answer.status == 500
    assert "needs the daemon" in answer.stderr


@pytest.mark.parametrize("server, by", [("apache", "hand"), ("lighttpd", "hand"),
                                        ("apache", "snippet"), ("lighttpd", "snippet"),
                                        ("nginx", "snippet")])
def test_behind_a_web_server(site, server, by):
    site.write("customers.keys", "sesame acme pro")
    site.write("html/api/a.php", b"page")
    site.php_fpm()
    daemon = site.stintd(PAGES + setups.HANDLERS + manual.block("monitoring", "Quota", "ini"))
    if by == "hand":
        config = manual.block(server, "The daemon")
        config += manual.block("monitoring", "Setting up", server)
    else:
        config = site.stintctl(daemon.ini, "snippet", "--root", site.path / "html", server).stdout
    web = setups.web_server(site, server, config)
    bearer = {"Authorization": "Bearer sesame"}

    assert web.statuses(2, "/api/a.php", headers=bearer) == [200, 200]
    [limit] = web.get(QUOTA + "?path=/api/a.php", headers=bearer).json()["limits"]
    assert limit["remaining"] == 598
    assert counted(web, "limit_requests_total") == {"api admitted": 2}
    assert [client["name"] for client in figures(web)["clients"]] == ["acme"]
    assert "default-src 'none'" in web.get(STATUS).headers["Content-Security-Policy"]
    assert web.get(STATUS, headers={"X-Forwarded-For": "192.0.2.1"}).status == 403


@pytest.mark.parametrize("name", [name for name in setups.DOCUMENTED if "daemon" not in name])
def test_the_quota_with_no_daemon_needs_only_an_empty_file(site, name):
    site.write("html/quota.php", b"")
    site.ini(manual.block("monitoring", "Without the daemon", "ini") + "[limit a]\nrate = 5/hour",
             site.redis())
    server, [heading] = setups.DOCUMENTED[name]
    web = setups.web_server(site, server, manual.block(server, heading))
    assert web.get("/quota.php").json()["limits"][0]["remaining"] == 5
