"""What only one web server, or one way of connecting it, can show."""
from pathlib import Path

import pytest

from harness import manual, process, programs, setups, sockets, wait_until

LIMIT = "[limit pages]\nrate = 8/hour\n"
REUSE = "Kept connections"


def shipped(name):
    return (programs.SOURCE / "etc" / name).read_text()


def open_connections(daemon):
    """The inodes of the connected sockets that the daemon has accepted."""
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    return {row[6] for row in rows if row[5] == "03" and row[-1] == daemon.address}


def reusing_apache(site):
    return site.apache(manual.block("apache", "The daemon") + manual.block("apache", REUSE))


def reusing_proxypass(site):
    return site.apache('ProxyPass / "unix:/run/stintd/stintd.sock|fcgi://stintd/var/www/html/"'
                       " enablereuse=on")


def reusing_nginx(site):
    snippet = shipped("nginx/stintd.conf").rstrip().rpartition("\n")[0] + "\nfastcgi_pass stintd;"
    return site.nginx(f"location / {{\n{snippet}\n}}", http=manual.block("nginx", REUSE))


@pytest.mark.parametrize("start", [reusing_apache, reusing_proxypass, reusing_nginx])
def test_kept_connections_serve_many_requests_and_survive_refused_posts(site, start):
    site.write("html/a.php", "<?php echo $_GET['n'];")
    site.php_fpm()
    daemon = site.stintd(setups.HANDLERS + LIMIT)
    web = start(site)
    assert web.get("/a.php?n=first").text == "first"
    first = open_connections(daemon)
    assert [web.get(f"/a.php?n={n}").text for n in range(7)] == list("0123456")
    assert first & open_connections(daemon)
    for n in range(4):
        assert web.post("/a.php", bytes(5_000_000)).status == 429
        assert web.get(f"/a.php?n={n}", addr="127.0.0.2").text == str(n)


def test_proxypass_runs_a_cgi_with_its_path_info(site):
    site.cgi("a.cgi", r"""printf 'Content-Type: text/plain\n\n%s' "$SCRIPT_NAME|$PATH_INFO" """)
    site.stintd(setups.HANDLERS)
    web = site.apache('ProxyPass /cgi-bin/ "unix:/run/stintd/stintd.sock|'
                      'fcgi://stintd/usr/lib/cgi-bin/"')
    assert web.get("/cgi-bin/a.cgi/b/c%20d?x=1").text == "/cgi-bin/a.cgi|/b/c d"


@pytest.mark.parametrize("name", ["apache-direct", "apache-daemon", "apache-fcgid", "apache-cgi"])
def test_a_front_controller_keeps_its_rewrite_and_its_setenv(site, name):
    site.write("html/app/index.php", """<?php
        echo "$_SERVER[SCRIPT_NAME] $_SERVER[REQUEST_URI] $_SERVER[STAGE] $_GET[q]";""")
    site.write("html/app/.htaccess", "SetEnv STAGE live\nFallbackResource /app/index.php")
    web = setups.Deployment(site, name, "[limit search]\npath = /app/search\nrate = 1/hour").web
    assert web.get("/app/search?q=a").text == "/app/index.php /app/search?q=a live a"
    assert web.get("/app/search?q=b").status == (200 if name == "apache-direct" else 429)


@pytest.mark.parametrize("guard", ["Require env REDIRECT_HANDLER", "Require all granted"])
def test_a_direct_call_of_the_action_wrapper_runs_no_script(site, guard):
    """It would go round the password. The snippet forbids the call, and so does stint.fcgi."""
    mark = site.path / "ran"
    site.write("html/private.php", f"<?php touch('{mark}');")
    site.cgi("private.cgi", rf"touch {mark}; printf 'Status: 204\n\n'")
    site.php_fpm()
    site.ini(setups.HANDLERS.replace("/cgi-bin/*", "*/cgi-bin/*"), site.redis())
    snippet = shipped("apache/cgi.conf").replace("Require env REDIRECT_HANDLER", guard)
    web = setups.web_server(site, "apache", snippet)
    for script in "/private.php", "/cgi-bin/private.cgi":
        refusal = web.get("/stint.fcgi" + script, headers={"Redirect-Handler": "stintd"})
        assert refusal.status in ([403] if "env" in guard else [403, 404])
    assert not mark.exists()
    assert web.get("/private.php", headers=setups.basic()).status == 200
    assert mark.exists()


CHATTER = "trap '' PIPE; for n in $(seq 600); do seq 5000; sleep 0.1; done"


# Apache and lighttpd can be relied on to notice that a client has gone only when they write to it.
@pytest.mark.parametrize("name, config, work", [
    ("nginx-daemon", "", "exec sleep 60"),
    ("apache-daemon", "", CHATTER),
    ("lighttpd-daemon", "server.stream-response-body = 2", CHATTER),
], ids=["nginx", "apache", "lighttpd"])
def test_a_cgi_is_ended_when_its_client_hangs_up(site, name, config, work):
    pid = site.path / "pid"
    site.cgi("slow.cgi", rf"echo $$ >{pid}; printf 'Content-Type: text/plain\n\n'; {work}")
    web = setups.Deployment(site, name, config=config).web
    with sockets.connect(web.address) as client:
        client.sendall(b"GET /cgi-bin/slow.cgi HTTP/1.1\r\nHost: localhost\r\n\r\n")
        wait_until(lambda: pid.exists() and pid.read_text(), "the CGI to start")
    wait_until(lambda: not process.alive(int(pid.read_text())), "the CGI to be ended")


@pytest.mark.parametrize("name, status", [
    ("apache-daemon", 503), ("lighttpd-daemon", 503), ("nginx-daemon", 502)])
def test_no_request_goes_round_a_daemon_that_is_down(site, name, status):
    site.write("html/a.php", "<?php echo 'hello';")
    live = setups.Deployment(site, name)
    assert live.daemon.stop() == 0
    assert live.web.get("/a.php").status == status
