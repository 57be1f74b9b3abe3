"""What stintctl snippet prints, run by the real Apache, lighttpd and nginx."""
import pytest

from harness import Site, setups
from harness.access_logs import config, report

SERVERS = ["apache", "lighttpd", "nginx"]
LIMITS = "[limit all]\nper = key\nrate = 1000/hour\n"
SHOW = 'printf "Content-Type: text/plain\\n\\n%s" "{} $SCRIPT_NAME $PATH_INFO"'
PHP = '<?php echo "php $_SERVER[SCRIPT_NAME] ", $_SERVER["PATH_INFO"] ?? "";'


def deploy(site, server, handlers, listen=None, own=""):
    for name in "index", "a", "private", "api/a", "login":
        site.write(f"html/{name}.php", PHP)
    site.write("html/style.css", "static")
    for name in "a.cgi", "private.cgi", "tool":
        site.cgi(name, SHOW.format(name))
    site.write("html/bin/b.cgi", "#!/bin/sh\n" + SHOW.format("b.cgi"), 0o755)
    if "php-fpm" in handlers:
        site.php_fpm()
    daemon = site.stintd(handlers.replace("APP", site.recorder().address) + LIMITS, listen=listen)
    done = site.stintctl(daemon.ini, "snippet", server, "--root", site.path / "html")
    assert done.returncode == 0, done.stderr
    return setups.web_server(site, server, f"{own}\n{done.stdout}")


def through(web, target, **options):
    """The answer, which must have come through the daemon."""
    answer = web.get(target, **options)
    assert (answer.status, answer.headers["X-RateLimit-Limit"]) == (200, "1000"), answer.body
    return answer.text.strip()


@pytest.fixture(scope="module", params=SERVERS)
def web(request):
    with Site() as site:
        yield deploy(site, request.param, """
            [handler tool]
            mount = /tool
            cgi = /usr/lib/cgi-bin/tool
            [handler odd]
            path = /a+b.c%20d/* /café/* /v[12]/x?z
            cgi = /usr/lib/cgi-bin/tool
            [handler app]
            mount = /app
            fastcgi = APP
            [handler documents]
            path = /bin/*
            cgi_root = /var/www/html/bin
            """ + setups.HANDLERS)


@pytest.mark.parametrize("target, shown", [
    ("/", "php /index.php"), ("/a.php/x/y?z", "php /a.php /x/y"),
    ("/cgi-bin/a.cgi", "a.cgi /cgi-bin/a.cgi"), ("/cgi-bin/a.cgi/x", "a.cgi /cgi-bin/a.cgi /x"),
    ("/bin/b.cgi/x", "b.cgi /bin/b.cgi /x"), ("/tool", "tool /tool"),
    ("/tool/repo/a.php", "tool /tool /repo/a.php"), ("//%74ool/x.css", "tool /tool /x.css"),
])
def test_each_handler_gets_its_urls(web, target, shown):
    assert through(web, target) == shown


@pytest.mark.parametrize("target", ["/a+b.c%20d/e", "/caf%C3%A9/e", "/v2/xyz"])
def test_paths_with_special_characters(web, target):
    assert through(web, target).startswith("tool ")


def test_another_fastcgi_server_gets_urls_that_are_no_files(web):
    through(web, "/app/items/1")


@pytest.mark.parametrize("target, status", [("/style.css", 200), ("/toolbox", 404),
                                            ("/aab.c%20d/e", 404), ("/a+bxc%20d/e", 404)])
def test_the_rest_stays_with_the_web_server(web, target, status):
    answer = web.get(target)
    assert (answer.status, answer.headers["X-RateLimit-Limit"]) == (status, None)


@pytest.mark.parametrize("target", ["/private.php", "/cgi-bin/private.cgi"])
def test_the_site_s_passwords_hold(web, target):
    assert web.get(target).status == 401
    assert target in through(web, target, headers=setups.basic())


@pytest.mark.parametrize("target", ["/a.php", "/cgi-bin/a.cgi", "/tool"])
def test_bearer_keys_arrive(web, target):
    answer = web.get(target, headers={"Authorization": f"Bearer key{target}"})
    assert answer.headers["X-RateLimit-Remaining"] == "999"


@pytest.mark.parametrize("server", SERVERS)
def test_part_of_a_php_site_over_tcp_has_no_way_round(site, server):
    web = deploy(site, server, """
        [handler php]
        path = /api/* /login.php
        fastcgi = /run/php/php-fpm.sock
        """, listen=site.port())
    assert through(web, "/api/a.php/x") == "php /api/a.php /x"
    assert through(web, "/login.php") == "php /login.php"
    assert web.get("/a.php").headers["X-RateLimit-Limit"] is None
    for target in "/login.php/x", "/api/a.php/x%0Ay", "//api/./%61.php":
        answer = web.get(target)
        assert answer.status >= 400 or answer.headers["X-RateLimit-Limit"], target


@pytest.mark.parametrize("server, path", [*((server, "*.php") for server in SERVERS),
                                          ("lighttpd", "/index.php /api/*.php*")])
def test_a_folder_s_index_page_is_one_of_the_php_paths(site, server, path):
    site.write("html/api/v1/index.php", PHP)
    web = deploy(site, server, f"[handler php]\npath = {path}\nfastcgi = /run/php/php-fpm.sock\n")
    assert through(web, "/") == "php /index.php"
    assert through(web, "/api/v1/") == "php /api/v1/index.php"


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("path", ["", "path = *.cgi"])
def test_programs_among_the_documents(site, server, path):
    site.write("html/bin/index.cgi", "#!/bin/sh\n" + SHOW.format("index"), 0o755)
    index = {"apache": "DirectoryIndex index.cgi", "lighttpd": 'index-file.names += ("index.cgi")',
             "nginx": "index index.cgi;"}
    web = deploy(site, server, f"[handler programs]\n{path}\ncgi_root = /var/www/html\n",
                 own=index[server])
    assert through(web, "/bin/b.cgi") == "b.cgi /bin/b.cgi"
    assert through(web, "/bin/") == "index /bin/index.cgi"
    assert web.get("/style.css").text == "static\n"


@pytest.mark.parametrize("server", SERVERS)
def test_a_handler_for_the_whole_site(site, server):
    web = deploy(site, server, "[handler all]\ncgi = /usr/lib/cgi-bin/tool\n")
    assert through(web, "/any/thing").startswith("tool ")
    assert "static files" in site.stintctl(site.path / "stintd.ini", "snippet", server).stdout


@pytest.mark.parametrize("listen, named", [("0.0.0.0:9000", "127.0.0.1:9000"),
                                           ("[::]:9000", "[::1]:9000"), ("9000", "127.0.0.1:9000")])
def test_a_daemon_on_every_address_is_called_on_loopback(site, listen, named):
    ini = config(site, f"[stintd]\nlisten = {listen}")
    found = report(site, ini, "snippet", "nginx")
    assert f'fastcgi_pass "{named}";' in found["snippet"]
    assert found == {"server": "nginx", "snippet": site.stintctl(ini, "snippet", "nginx").stdout}


@pytest.mark.parametrize("text, words", [("", "no listen"),
                                         ("[stintd]\nlisten = /run/a|b.sock", "as syntax")])
def test_a_daemon_that_cannot_be_named(site, text, words):
    done = site.stintctl(config(site, text), "snippet", "apache")
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
