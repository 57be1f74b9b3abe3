"""Adding stintd runs nothing that did not run before, and nothing as another user."""
import pytest

from harness import manual, setups

PROGRAM = '#!/bin/sh\nprintf "Content-Type: text/plain\\n\\n%s" "r""an"'
PHP = "<?php echo 'r', 'an';"
PHP_HANDLER = "fastcgi = /run/php/php-fpm.sock\n"
MIME = "TypesConfig /dev/null\n"
LIMIT = "[limit all]\nrate = 1000/hour\n"


def snippet(site, handlers, server="apache", *options):
    daemon = site.stintd(handlers + LIMIT)
    done = site.stintctl(daemon.ini, "snippet", server, "--root", site.path / "html", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ran(web, target, **options):
    return web.get(target, **options).text == "ran"


def limited(web, target, **options):
    return web.get(target, **options).headers["X-RateLimit-Limit"] is not None


NO_CGI = ["Options -ExecCGI\nRemoveHandler .cgi", "options -execcgi", "Options Indexes",
          "RemoveHandler cgi", "SetHandler default-handler", "AddHandler default-handler .cgi",
          '<Files "*">\nSetHandler None\n</Files>']


@pytest.mark.parametrize("handler", ["cgi_root = /var/www/html", "cgi_root = /var/www/html/",
                                     "path = /*\ncgi_root = ABOVE"])
def test_no_uploaded_program_runs(site, handler):
    for number, rules in enumerate(NO_CGI):
        site.write(f"html/up{number}/.htaccess", rules)
        site.write(f"html/up{number}/deep/a.cgi", PROGRAM, 0o755)
    site.write("html/up0/on/.htaccess", "Options +ExecCGI\nAddHandler cgi-script .cgi")
    for name in "app.cgi", "up0/on/app.cgi":
        site.write(f"html/{name}", PROGRAM, 0o755)
    handler = handler.replace("ABOVE", str(site.path))
    web = site.apache(MIME + snippet(site, f"[handler programs]\n{handler}\n"), ["mime"])
    site.write("html/later.cgi", PROGRAM, 0o755)
    assert ran(web, "/app.cgi") and ran(web, "/up0/on/app.cgi/x")
    assert not [target for target in ["/later.cgi", "/app.cgi.cgi",
                                      *(f"/up{n}/deep/a.cgi" for n in range(len(NO_CGI)))]
                if ran(web, target)]


@pytest.mark.parametrize("server", ["lighttpd", "nginx"])
def test_nor_behind_the_other_servers(site, server):
    site.write("html/app.cgi", PROGRAM, 0o755)
    lines = snippet(site, "[handler programs]\ncgi_root = /var/www/html\n", server)
    web = setups.web_server(site, server, lines)
    site.write("html/upload/a.cgi", PROGRAM, 0o755)
    assert ran(web, "/app.cgi") and not ran(web, "/upload/a.cgi")


NO_PHP = ["<IfModule php_module>\nphp_flag engine off\n</IfModule>", "RemoveHandler .php .phtml",
          "AddType text/plain .php", "SetHandler none", "<Files *>\nSetHandler None\n</Files>"]


@pytest.mark.parametrize("path", ["", "path = /*\n"])
def test_php_stays_off_where_htaccess_says_so(site, path):
    for number, rules in enumerate(NO_PHP):
        site.write(f"html/up {number}/.htaccess", rules)
        site.write(f"html/up {number}/deep/a.php", PHP)
    site.write("html/up 0/a.txt", "text")
    site.write("html/up 0x/a.php", PHP)
    site.php_fpm()
    web = site.apache(MIME + snippet(site, f"[handler php]\n{path}{PHP_HANDLER}"), ["mime"])
    assert ran(web, "/up%200x/a.php") and web.get("/up%200/a.txt").status == 200
    assert not [n for n in range(len(NO_PHP)) if ran(web, f"/up%20{n}/deep/a.php")]


def test_the_manual_s_pools_cannot_be_steered_by_the_host_header(site):
    pools = {name: site.recorder() for name in ["blog", "shop"]}
    text = manual.block("forwarding", "A php-fpm pool for each site", "ini")
    for name, pool in pools.items():
        site.write(f"html/{name}/index.php", PHP)
        text = text.replace(f"/run/php/{name}.sock", pool.address)
    daemon = site.stintd(text.replace("/srv", "/var/www/html"))
    web = site.apache(manual.block("apache", "The daemon") + "".join(
        f"<VirtualHost {address}>\nServerName {name}.test\nDocumentRoot /var/www/html/{name}\n"
        "</VirtualHost>\n" for name, address in [("blog", "127.0.0.9"), ("shop", "127.0.0.1")]))
    assert web.get("/", headers={"Host": "blog.test"}).status == 200
    assert [len(pool.requests) for pool in pools.values()] == [0, 1]
    assert not daemon.log.lines("warning")


BY_HOST = f"""
[handler tool]
host = *.blog.test blog.test
mount = /tool
cgi = /usr/lib/cgi-bin/tool
[handler php]
host = blog.test
{PHP_HANDLER}"""


@pytest.mark.parametrize("server", ["apache", "lighttpd"])
def test_a_snippet_follows_host(site, server):
    site.cgi("tool", PROGRAM)
    site.write("html/a.php", PHP)
    site.write("html/tool", "a file")
    site.php_fpm()
    web = setups.web_server(site, server, snippet(site, BY_HOST, server))
    hosts = ["blog.test", "BLOG.test.:80", "a.blog.test", "shop.test", "xblog.test"]
    assert [[limited(web, target, headers={"Host": host}) for host in hosts]
            for target in ["/tool", "/a.php"]] == [[True] * 3 + [False] * 2,
                                                   [True] * 2 + [False] * 3]
    assert web.get("/tool", headers={"Host": "shop.test"}).text == "a file\n"


def test_a_snippet_for_one_host_sends_on_whatever_host_a_client_invents(site):
    site.write("html/tool", "a file")
    lines = snippet(site, BY_HOST, "apache", "--host", "A.blog.test")
    assert "[handler php]" not in lines
    assert site.apache(lines).get("/tool", headers={"Host": "invented"}).status == 404
