"""stintctl check URL says whether a page goes through stintd, behind the real web servers."""
import json

import pytest

from harness import manual, module, process, programs, setups
from harness.forwarding import PRINT_HEAD, before

LIMIT = "[limit all]\nrate = 9/hour\n"
AUTHORIZER = """
    server.modules += ("mod_fastcgi", "mod_cgi")
    alias.url = ("/cgi-bin/" => "/usr/lib/cgi-bin/")
    fastcgi.server = ("/cgi-bin/" => (("socket" => "/run/stintd/stintd.sock",
                                       "mode" => "authorizer", "check-local" => "disable")))
    $HTTP["url"] =~ "^/cgi-bin/" { cgi.assign = ("" => "") }
    """


def check(site, url, *options):
    """How it went through, and what was said of the page."""
    done = site.stintctl(site.path / "stintd.ini", "--json", "check", *options, url)
    report = json.loads(done.stdout)
    page = report["checks"][-1]
    assert page["subject"] == "page" and done.returncode == (page["result"] == "problem"), report
    return report["through"], f"{page['result']}: {page['detail']}"


@pytest.mark.parametrize("setup, way", [
    ("apache-daemon", "forwarding"), ("lighttpd-cgi", "forwarding"),
    ("authorizer", "authorizer"), ("module", "module")])
def test_each_way_is_told_apart_and_the_page_runs_once(site, setup, way):
    site.cgi("page", f"echo >> runs; {PRINT_HEAD}; echo page")
    site.write("html/style.css", "static")
    if setup in setups.DOCUMENTED:
        web = setups.Deployment(site, setup, LIMIT).web
    else:
        site.stintd(LIMIT)
        web = module.apache(site) if setup == "module" else site.lighttpd(AUTHORIZER)
    through, said = check(site, f"{web.url}/cgi-bin/page?a=1#top")
    assert through == way and said.startswith("ok: ") and said.endswith("got 200")
    assert (site.path / "cgi-bin/runs").read_text() == "\n"
    through, said = check(site, f"{web.url}/style.css")
    assert through is None and "got 200 and did not go through" in said


def test_php_that_goes_round_the_snippet_is_found(site):
    """As with the form that Debian's php-fpm file suggests, and with a line in .htaccess."""
    direct = 'SetHandler "proxy:unix:/run/php/php-fpm.sock|fcgi://localhost"'
    for name in "a", "if", "own/a", "private":
        site.write(f"html/{name}.php", "page")
    site.write("html/own/.htaccess", site.localize(f"<Files *.php>\n{direct}\n</Files>"))
    web = setups.Deployment(site, "apache-daemon", config=(
        f'<Files if.php>\n<If "-f %{{REQUEST_FILENAME}}">\n{direct}\n</If>\n</Files>')).web
    assert check(site, f"{web.url}/a.php")[0] == "forwarding"
    for target, words in [("if.php", "<If> or .htaccess"), ("own/a.php", "<If> or .htaccess"),
                          ("own", "redirected to"), ("private.php", "wants a password")]:
        through, said = check(site, f"{web.url}/{target}")
        assert through is None and words in said
    password = "Authorization: " + setups.basic()["Authorization"]
    assert check(site, f"{web.url}/private.php", "-H", password)[0] == "forwarding"


def test_https_and_a_page_that_no_handler_matches(site):
    key, certificate, address = site.path / "key", site.path / "certificate", site.port()
    assert process.run(programs.installed("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=x",
                       "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                       "-keyout", key, "-out", certificate).returncode == 0
    before(site, site.recorder().address, "host = localhost")
    site.write("html/a.php", "page")
    site.nginx(f"listen {address} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};\n"
               + manual.block("nginx", "PHP"))
    url = f"https://localhost:{address.rpartition(':')[2]}/a.php"
    assert check(site, url) == ("forwarding", "ok: it went through stintd, by forwarding, "
                                              "and got 200")
    assert "no handler matches" in check(site, url, "-H", "Host: other.test")[1]


def test_a_web_server_that_is_down_and_urls_that_are_none(site):
    gateway = before(site, site.recorder().address)
    assert "cannot fetch it" in check(site, f"http://{site.port()}/")[1]
    for words in [["ftp://localhost/"], ["http://"], ["http://a:b@localhost/"], ["/a b"],
                  ["http://localhost:99999/"], ["-H", "A: b\r\nC: d", "/"]]:
        assert site.stintctl(gateway.ini, "check", *words).returncode == 2, words


@pytest.mark.parametrize("options, status", [
    ({"addr": "127.0.0.1"}, 418), ({"addr": "192.0.2.1", "SERVER_ADDR": "192.0.2.1"}, 418),
    ({"addr": "192.0.2.1"}, 200), ({"addr": "::1", "HTTP_X_FORWARDED_FOR": "192.0.2.1"}, 200)])
def test_only_this_host_gets_an_answer_to_the_probe(site, options, status):
    gateway = before(site, site.recorder().address)
    assert gateway.get(HTTP_X_STINTD_CHECK="1", **options).status == status
