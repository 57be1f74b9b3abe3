"""Which requests mod_stintd asks about, and what the daemon then knows of them."""
import pytest

from harness import module, process, programs

INI = """
    [stintd]
    secret = 0123456789abcdef0123456789abcdef
    trusted_proxies = 127.0.0.9
    [handler status]
    builtin = status
    mount = /stintd/status
    [handler quota]
    builtin = quota
    mount = /quota
    [handler forwarded]
    cgi_root = /usr/lib/cgi-bin
    [limit pages]
    rate = 100/hour
    [limit shop]
    host = shop.test
    unless = office
    per = ip host
    rate = 50/hour
    [match office]
    host = office.test
    [limit keys]
    param = api
    per = key
    rate = 10/hour
    [limit users]
    param = mine
    per = user
    rate = 10/hour
    [limit strangers]
    param = costly
    visitor = new
    rate = 1/hour
    [block bad]
    header = X-Bad
    """
CONFIG = """
    Header always set X-Site yes
    <Location /all>
        Stintd All
    </Location>
    <Location /all/off>
        Stintd Off
    </Location>
    <Location /cgi-bin/handled>
        SetHandler "proxy:unix:/run/stintd/stintd.sock|fcgi://stintd"
    </Location>
    ProxyPass /passed/ "unix:/run/stintd/stintd.sock|fcgi://stintd/usr/lib/cgi-bin/"
    <VirtualHost {address}>
        ServerName main.test
    </VirtualHost>
    Listen SECOND
    <VirtualHost SECOND>
        ServerName Shop.test
        ServerAlias www.shop.test
    </VirtualHost>
    """


@pytest.fixture(scope="module")
def web(shared_site):
    site = shared_site
    site.folder("cgi-bin")
    site.stintd(INI)
    for name in "index.php", "all/off/index.php":
        site.write(f"html/{name}", "<?php echo md5(file_get_contents('php://input'));")
    for name in "file", "all/file", "all/off/file":
        site.write(f"html/{name}", "file")
    site.cgi("handled", "printf 'Content-Type: text/plain\\n\\nforwarded'")
    second = site.port()
    made = module.apache(site, module.ON + CONFIG.replace("SECOND", second))
    made.second = module.WebServer([], second, made.log.path)
    return made


@pytest.fixture
def addr(request):
    """An address that no other test of this file has."""
    return f"127.1.{request.function.__code__.co_firstlineno // 250}." \
           f"{request.function.__code__.co_firstlineno % 250 + 1}"


def left(web, target="/", **options):
    answer = web.get(target, **options)
    assert answer.status == 200, answer.text
    return answer.headers["X-RateLimit-Remaining"]


def test_on_all_and_off(web, addr):
    targets = ["/", "/file", "/all/file", "/all/off/file", "/all/off/", "/"]
    assert [left(web, target, addr=addr) for target in targets] == [
        "99", None, "98", None, None, "97"]
    assert web.get("/all/missing", addr=addr).headers["X-RateLimit-Remaining"] == "96"


def test_a_request_that_is_forwarded_anyway_is_counted_once(web, addr):
    targets = ["/cgi-bin/handled", "/passed/handled", "/"]
    assert [left(web, target, addr=addr) for target in targets] == ["99", "98", "97"]


def test_an_invented_host_escapes_no_rule(web, addr):
    hosts = ["shop.test", "made-up.test", "office.test", "www.shop.test"]
    assert [left(web.second, addr=addr, headers={"Host": host}) for host in hosts] == [
        "49", "48", "47", "49"]
    assert left(web, addr=addr, headers={"Host": "main.test"}) == "95"


def test_bearer_keys_need_no_cgipassauth(web, addr):
    assert [left(web, "/?api", addr=addr, headers={"Authorization": f"Bearer {key}"})
            for key in ["one", "one", "two"]] == ["9", "8", "9"]


def test_htaccess_can_neither_switch_it_off_nor_forge_the_client(web, shared_site, addr):
    shared_site.write("html/tenant/index.php", "<?php echo implode(' ', array_keys($_SERVER));")
    forged = ["REMOTE_ADDR", "REMOTE_USER", "REDIRECT_REMOTE_USER", "HTTP_X_FORWARDED_FOR",
              "STINTD_KEY_NAME", "STINTD_PLAN", "REDIRECT_STINTD_PLAN"]
    for client in addr, "127.0.0.9":
        for number, remaining in enumerate(["9", "8"]):
            shared_site.write("html/tenant/.htaccess",
                              "".join(f"SetEnv {name} 192.0.2.{number}\n" for name in forged))
            assert left(web, "/tenant/?mine", addr=client,
                        headers={"X_Forwarded_For": f"192.0.2.{number}"}) == remaining
    assert "STINTD" not in web.get("/tenant/", addr=addr).text
    for line in "Stintd Off", "StintdOnFailure allow", "StintdSocket /tmp/other":
        shared_site.write("html/tenant/.htaccess", line)
        assert web.get("/tenant/", addr=addr).status == 500
        web.log.wait_for(f"{line.split()[0]} not allowed here")


def test_builtin_pages_answer_where_no_file_is(web, addr):
    page = web.get("/stintd/status")
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    assert len(page.body) == int(page.headers["Content-Length"]) > 5000
    assert web.get("/stintd/status", addr=addr, headers={"Via": "proxy"}).status == 403
    assert left(web, addr=addr) == "99"
    assert '"remaining":99' in web.get("/quota", addr=addr).text.replace(" ", "")
    assert web.get("/stintd/other").status == 404


def test_a_visitor_becomes_known_by_the_cookie_of_a_refusal(web, addr):
    browser = {"Accept": "text/html"}
    assert web.get("/?costly", addr=addr, headers=browser).status == 200
    refusal = web.get("/?costly", addr=addr, headers=browser)
    assert (refusal.status, refusal.headers["X-Site"]) == (429, "yes")
    cookie = {"Cookie": refusal.headers["Set-Cookie"].partition(";")[0]}
    assert web.statuses(2, "/?costly", addr=addr, headers=cookie) == [200, 200]


def test_a_page_keeps_its_own_rate_headers(web, shared_site, addr):
    shared_site.write("html/own.php", "<?php header('X-RateLimit-Limit: 7');")
    headers = web.get("/own.php", addr=addr).headers
    assert (headers.get_all("X-RateLimit-Limit"), headers["X-RateLimit-Remaining"]) == (["7"], None)


def test_large_requests(web, addr):
    body = [b"x" * 100000] * 30
    assert web.post("/", body, addr=addr).status == 200
    assert web.post("/", body, addr=addr, headers={"X-Bad": "1"}).status == 403
    for count, status in (20, 200), (40, 431):
        headers = {f"X-{i}": "y" * 8000 for i in range(count)}
        assert web.get(addr=addr, headers=headers).status == status


@pytest.mark.parametrize("line, words", [
    ("Stintd Yes", "On, Off or All"), ("StintdOnFailure 503", "allow or deny"),
    ("StintdSocket stintd.sock", "whole path"), ("StintdSocket /" + "x" * 200, "too long")],
    ids=["scope", "on_failure", "relative", "long"])
def test_a_mistake_in_a_directive_is_named(site, line, words):
    mpm = "LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so\n"
    conf = site.write("apache.conf", site.localize(mpm + module.ON + line))
    done = process.run("env", *(f"{name}={value}" for name, value in module.sanitizer().items()),
                       programs.installed("apache2"), "-t", "-f", conf)
    assert done.returncode == 1 and words in done.stderr


def test_stintctl_takes_a_configuration_without_a_handler(site):
    ini = site.stintd("[limit pages]\npath = /index.php*\nrate = 1/hour").ini
    done = site.stintctl(ini, "check", "--web-user", process.account.USER.pw_name)
    assert done.returncode == 0 and "mod_stintd" in done.stdout
    assert "give it a user of its own" in done.stdout
    assert "no [handler NAME]" in site.stintctl(ini, "check", "--stint-fcgi").stdout
    told = site.stintctl(ini, "explain", "192.0.2.1", "/?s=x").stdout
    assert "the web server runs the page" in told and "for /index.php" in told
    assert "verdict  pass" in told
    line = '192.0.2.1 - - [05/Jan/2026:10:00:01 +0000] "GET /index.php HTTP/1.1" 200 10\n'
    done = site.stintctl(ini, "--json", "replay", site.write("access.log", line * 3))
    assert '"refused":2' in done.stdout.replace(" ", "")


def test_the_printed_snippet_keeps_builtin_pages_from_a_front_controller(site):
    gateway = site.stintd("[handler quota]\nbuiltin = quota\nmount = /api/quota\n"
                          "[limit pages]\nrate = 1/hour", listen=site.port())
    site.write("html/index.php", "<?php echo 'page';")
    site.write("html/.htaccess", "RewriteEngine On\nRewriteCond %{REQUEST_FILENAME} !-f\n"
               "RewriteRule . /index.php [L]\nFallbackResource /index.php")
    web = module.apache(site, site.stintctl(gateway.ini, "snippet", "apache-module").stdout)
    assert web.statuses(2, "/pretty") == [200, 429]
    assert '"remaining":0' in web.get("/api/quota").text.replace(" ", "")
