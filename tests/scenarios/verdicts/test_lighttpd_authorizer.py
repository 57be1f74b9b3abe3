"""lighttpd asks the daemon as a FastCGI authorizer, and runs its back ends itself."""
import socket
import threading

import pytest

from harness import fastcgi, gateways, manual, sockets

CGI = "printf 'Content-Type: text/plain\\n\\ncgi %s' \"$(wc -c)\""
SNIPPET = 'include "/usr/local/share/stintd/etc/lighttpd/authorizer.conf"\n'


def scgi_server(site):
    """Answers every request with "scgi". lighttpd's side is real."""
    def serve():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                connection.recv(65536)
                connection.sendall(b"Content-Type: text/plain\r\n\r\nscgi")

    address = site.address("scgi")
    listener = site.enter_context(sockets.listen(address))
    site.callback(listener.shutdown, socket.SHUT_RDWR)
    threading.Thread(target=serve, daemon=True).start()
    return address


@pytest.mark.parametrize("made", [False, True], ids=["shipped", "printed"])
def test_each_back_end_runs_as_before_and_is_counted_once(site, made):
    gateway = site.stintd("[handler quota]\nbuiltin = quota\nmount = /quota\n"
                          "[limit pages]\nrate = 2/hour")
    site.write("html/index.php", "<?php echo 'php';")
    site.write("html/style.css", "file")
    site.write("html/app/style.css", b"proxied")
    site.cgi("program", CGI)
    site.write("html/old.cgi", f"#!/bin/sh\n{CGI}", 0o755)
    host, _, port = site.lighttpd("").address.rpartition(":")
    snippet = site.stintctl(gateway.ini, "snippet", "lighttpd-authorizer").stdout
    web = site.lighttpd(f"""
        server.tag = "unnamed"
        {snippet if made else SNIPPET}
        server.modules += ("mod_cgi", "mod_scgi", "mod_proxy")
        fastcgi.server += (".php" => (("socket" => "{site.php_fpm(1).address}")))
        alias.url = ("/cgi-bin/" => "/usr/lib/cgi-bin/")
        cgi.assign = (".cgi" => "", "/program" => "")
        scgi.server = ("/scgi/" => (("socket" => "{scgi_server(site)}",
                                    "check-local" => "disable")))
        proxy.server = ("/app/" => (("host" => "{host}", "port" => {port})))
        fastcgi.server += ("/scgi/" => var.stintd_authorizer)
        {manual.block("lighttpd", "The authorizer").splitlines()[-1]}
        """)
    pages = {"/": "php", "/index.php/a.css": "php", "/cgi-bin/program": "cgi 0",
             "/old.cgi/a.css": "cgi 0", "/scgi/x": "scgi", "/app/style.css": "proxied"}
    for number, (target, text) in enumerate(pages.items()):
        answers = [web.get(target, addr=f"127.0.1.{number + 1}") for _ in range(3)]
        assert [answer.status for answer in answers] == [200, 200, 429], target
        assert answers[0].text == text and int(answers[2].headers["Retry-After"]) > 0
    assert web.statuses(3, "/style.css") == [200] * 3
    posts = [web.post("/cgi-bin/program", b"x" * 300000) for _ in range(3)]
    assert [(each.status, each.text[:10]) for each in posts] == [
        (200, "cgi 300000"), (200, "cgi 300000"), (429, "Too Many R")]
    if made:
        assert '"remaining":0' in web.get("/quota").text.replace(" ", "")
    assert not gateway.log.lines("error")


def test_a_rule_that_needs_the_end_is_logged_and_does_nothing(site):
    gateway = site.stintd("""
        [limit cap]
        path = /index.php*
        running = 1
        rate = 3/hour
        [limit failures]
        count = status 200
        rate = 1/hour
        """)
    site.write("html/index.php", "<?php echo 'php';")
    web = site.lighttpd(f"""{SNIPPET}
        server.modules += ("mod_rewrite")
        url.rewrite-once = ("^/pretty" => "/index.php?page=1")
        fastcgi.server += (".php" => (("socket" => "{site.php_fpm(1).address}")))""")
    targets = ["/pretty", "/", "/index.php/x/", "/index.php"]
    assert [web.get(target).status for target in targets] == [200, 200, 200, 429]
    gateway.log.wait_for("event=unusable limit=cap .*running")
    gateway.log.wait_for("event=unusable limit=failures .*count")


def test_apaches_authorizer_is_refused_after_a_redirect_too(site):
    gateway = site.stintd("[limit pages]\nrate = 2/hour")
    request = fastcgi.request(gateways.variables(REDIRECT_STATUS="200", SERVER_ADMIN="root"))
    answer = gateway.connect().exchange(
        fastcgi.begin(fastcgi.AUTHORIZER) + request[len(fastcgi.begin()):])
    assert (answer.stdout, answer.protocol_status) == (b"", fastcgi.UNKNOWN_ROLE)
    gateway.log.wait_for("event=wrong_role role=2 .*use mod_stintd")
