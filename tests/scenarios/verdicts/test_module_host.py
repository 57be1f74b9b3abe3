"""One Apache host with every kind of legacy site, before and after mod_stintd is switched on.

Under root, each site has an owner. Otherwise all runs as the caller.
"""
import base64
import hashlib
import os

import pytest

from harness import Site, account, module, process, programs
from harness.suexec import with_suexec

OWNERS = {name: 61000 + i if account.IS_ROOT else os.getuid()
          for i, name in enumerate(["alice", "bob", "carol", "dave"])}
WEB = account.USER.pw_uid
PASSWORD = {"Authorization": "Basic " + base64.b64encode(b"ann:right").decode()}
PHP = """<?php echo fileowner(tempnam($_SERVER['SCRATCH'], 'o')), ' ', $_SERVER['SCRIPT_NAME'], ' ',
    $_SERVER['REQUEST_URI'], ' ', $_SERVER['REMOTE_USER'] ?? '-', ' ',
    md5(file_get_contents('php://input')), ' ', implode(',', array_keys($_SERVER));"""
CGI = """#!/bin/sh
printf 'Content-Type: text/plain\\n\\n%s %s %s ' "$(id -u)" "$SCRIPT_NAME" "$PATH_INFO"
md5sum; env | cut -d= -f1 | sort
"""
PERL = """#!/usr/bin/perl
use FCGI;
my $request = FCGI::Request();
print "Content-Type: text/plain\\n\\n$> $ENV{SCRIPT_NAME}" while $request->Accept() >= 0;
"""

# Each: the site, the URL, and the uid that the page runs as.
PAGES = [("blog", "/2026/hello/?p=1", WEB), ("blog", "/", WEB), ("blog", "/old.phar", WEB),
         ("blog", "/parsed.shtml", WEB), ("blog", "/cgi-bin/onward", WEB),
         ("shop", "/index.php/cart", OWNERS["alice"]), ("forum", "/", OWNERS["bob"]),
         ("scripts", "/run.cgi/x", OWNERS["carol"]), ("people", "/~dave/run.cgi", OWNERS["dave"]),
         ("perl", "/app.fcgi", WEB), ("app", "/anything", WEB), ("private", "/", WEB)]
# Files, errors and redirects, which spend nothing.
FREE = [("blog", "/style.css", 200), ("people", "/~dave/plain.html", 200), ("blog", "/sub", 301),
        ("errors", "/missing.png", 404), ("errors", "/secret/", 403), ("private", "/", 401)]


def own(path, name):
    for each in [path, *path.rglob("*")]:
        os.chown(each, OWNERS[name], OWNERS[name] if account.IS_ROOT else -1)


def pools(site):
    sections = "".join(f"""
[{name}]
listen = {site.path}/{name}.sock
listen.mode = 0666
user = {OWNERS[name]}
group = {OWNERS[name]}
pm = static
pm.max_children = 1
""" for name in ["alice", "bob"])
    conf = site.write("pools.conf", f"[global]\nerror_log = {site.path}/pools.log{sections}")
    site.start(process.Server(
        [programs.installed("php-fpm", "php-fpm[0-9]*"), "-F", "-n", "-y", conf],
        f"{site.path}/bob.sock", site.path / "pools.log", user=None, group=None))


def write_sites(site):
    site.path.chmod(0o755)
    site.folder("scratch").chmod(0o1777)
    for name in "blog/index.php", "blog/old.phar", "shop/index.php", "forum/index.php", \
            "private/index.php", "errors/error.php":
        site.write(f"html/{name}", PHP)
    for name in "blog/style.css", "blog/sub/x", "errors/secret/x":
        site.write(f"html/{name}", "plain")
    site.write("html/blog/parsed.shtml", '<!--#set var="a" value="b" --> <!--#include '
               'virtual="/cgi-bin/who" --> and <!--#include virtual="/cgi-bin/who" -->')
    site.write("html/blog/.htaccess", """
        AddType application/x-httpd-php .phar
        Options +Includes +FollowSymLinks
        AddOutputFilter INCLUDES .shtml
        RewriteEngine On
        RewriteCond %{REQUEST_FILENAME} !-f
        RewriteCond %{REQUEST_FILENAME} !-d
        RewriteRule . /index.php [L]
        """)
    site.write("html/errors/.htaccess",
               "ErrorDocument 404 /error.php\nErrorDocument 403 /error.php")
    site.write("html/errors/secret/.htaccess", "Require all denied")
    digest = base64.b64encode(hashlib.sha1(b"right").digest()).decode()
    site.write("html/private/.htaccess", "AuthType Basic\nAuthName private\nRequire valid-user\n"
               f"AuthUserFile {site.write('passwords', 'ann:{SHA}' + digest)}")
    site.cgi("who", CGI)
    site.cgi("onward", "printf 'Location: /cgi-bin/who\\n\\n'")
    site.write("html/perl/app.fcgi", PERL, 0o755)
    own(site.write("html/scripts/run.cgi", CGI, 0o755).parent, "carol")
    site.write("home/dave/public_html/plain.html", "plain")
    own(site.write("home/dave/public_html/run.cgi", CGI, 0o755).parent, "dave")


class Host:
    def __init__(self, site, mpm):
        self.site = site
        write_sites(site)
        pools(site)
        site.cgi("app", f"printf 'Content-Type: text/plain\\n\\n{WEB} %s' \"$PATH_INFO\"")
        app = site.lighttpd('server.modules += ("mod_cgi")\ncgi.assign = ("" => "")\n'
                            'alias.url = ("/app" => "/usr/lib/cgi-bin/app")')
        wrapper, accounts = with_suexec(site, OWNERS)
        fpm = '<FilesMatch "\\.ph(p|ar)$">\nSetHandler proxy:unix:{}|fcgi://{}\n</FilesMatch>\n'
        # mod_php does not run under threads.
        usual = "" if mpm == "prefork" else fpm.format(site.php_fpm(1).address, "usual")
        extras = {"shop": fpm.format(site.path / "alice.sock", "alice"),
                  "forum": fpm.format(site.path / "bob.sock", "bob"),
                  "scripts": "SuexecUserGroup carol carol" if account.IS_ROOT else "",
                  "app": f"ProxyPass / {app.url}/app/"}
        names = dict.fromkeys(name for name, *_ in PAGES + FREE)
        config = f"""{accounts}{usual}
            SetEnv SCRATCH {site.path}/scratch
            AddHandler cgi-script .cgi
            AddHandler fcgid-script .fcgi
            <Directory ~ "^{site.path}/(html/scripts|html/perl|home)">
                Options +ExecCGI
                Require all granted
            </Directory>
            """ + "".join(f"""
            <VirtualHost *>
                ServerName {name}.test
                DocumentRoot {site.folder(f"html/{name}")}
                {extras.get(name, "")}
            </VirtualHost>
            """ for name in names)
        self.gateway = site.stintd(
            "[handler metrics]\nbuiltin = metrics\nmount = /metrics\n"
            + "".join(f"[limit {name}]\nhost = {name}.test\nrate = 3/hour\n" for name in names))
        self.before, self.after = (
            module.apache(site, config + line, mpm=mpm, workers=2, wrapper=wrapper, user=None,
                          group=None, modules=["userdir", "suexec", "fcgid", "proxy_http"])
            for line in ["", module.ON])

    def admitted(self):
        return module.metric(self.gateway.get("/metrics", addr="127.0.0.1"),
                             'requests_total{outcome="admitted"}')


@pytest.fixture(scope="module", params=["prefork", "event"])
def host(request):
    with Site() as site:
        yield Host(site, request.param)


def seen(answer):
    headers = [(name, value) for name, value in answer.headers.items()
               if name != "Date" and not name.startswith("X-RateLimit")]
    return answer.status, headers, answer.body


def ask(web, name, target, method="GET", password=True, **options):
    headers = {"Host": f"{name}.test", **(PASSWORD if password and name == "private" else {})}
    return web.request(method, target, b"a=" + b"x" * 30000 if method == "POST" else None,
                       headers=headers, **options)


def test_every_page_runs_as_before_and_is_counted_once(host):
    for number, (name, target, owner) in enumerate(PAGES):
        for left, method in (2, "GET"), (1, "POST"), (0, "HEAD"):
            admitted = host.admitted()
            before = ask(host.before, name, target, method)
            after = ask(host.after, name, target, method, addr=f"127.0.1.{number + 1}")
            assert seen(after) == seen(before), (name, target, method)
            assert after.status == 200
            assert method == "HEAD" or int(after.text.split()[0]) == owner, (name, target)
            assert after.headers.get_all("X-RateLimit-Remaining") == [str(left)], (name, target)
            assert host.admitted() == admitted + 1


def test_files_and_errors_are_as_before_and_spend_nothing(host):
    for name, target, status in FREE:
        before, after = (ask(web, name, target, password=False, addr="127.0.2.1")
                         for web in (host.before, host.after))
        assert (after.status, after.headers["X-RateLimit-Limit"]) == (status, None)
        assert seen(after) == seen(before)
    assert ask(host.after, "errors", "/missing.png").text.startswith(f"{WEB} /error.php")
    for name, target in ("errors", "/error.php"), ("private", "/"), ("blog", "/"):
        page = ask(host.after, name, target, addr="127.0.2.1")
        assert page.headers["X-RateLimit-Remaining"] == "2"


def test_each_site_gets_429_past_its_limit(host):
    for number, (name, target, _) in enumerate(PAGES):
        addr = f"127.0.3.{number + 1}"
        assert [ask(host.after, name, target, addr=addr).status for _ in range(3)] == [200] * 3
        for method in "GET", "POST", "HEAD":
            refusal = ask(host.after, name, target, method, addr=addr)
            assert (refusal.status, refusal.headers["X-RateLimit-Remaining"]) == (429, "0"), target
            assert int(refusal.headers["Retry-After"]) > 0
            assert refusal.headers["Content-Type"] == "text/plain; charset=utf-8"
            assert refusal.text.startswith("Too Many Requests") == (method != "HEAD")
    assert ask(host.after, "blog", "/style.css", addr="127.0.3.1").status == 200
    assert ask(host.after, "shop", "/", addr="127.0.3.1").status == 200
