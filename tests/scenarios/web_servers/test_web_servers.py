"""PHP pages and CGI programs behind each web server, in each way that the manual describes.

The tests of transparency also run with no stintd, which proves their expectations.
"""
import hashlib
import random
import time

import pytest

from harness import Site, setups

LIMITS = """
[limit pages]
param = limited
rate = 2/hour
[limit keys]
param = metered
per = key
rate = 1/hour
"""

SEEN = ["REQUEST_METHOD", "SCRIPT_NAME", "PATH_INFO", "QUERY_STRING", "REMOTE_ADDR", "REMOTE_USER",
        "HTTP_COOKIE"]

# Both print NAME=value for each of SEEN, then the digest of the body.
PHP = f"""<?php
    foreach ({SEEN} as $name) echo "$name=", $_SERVER[$name] ?? "", "\\n";
    echo "BODY=", md5(file_get_contents("php://input")), "\\n", "FOLDER=", getcwd(), "\\n";
    """
CGI = f"""
    printf 'Content-Type: text/plain\\n\\n'
    for name in {" ".join(SEEN)}; do echo "$name=$(printenv $name)"; done
    echo "BODY=$(md5sum | cut -c 1-32)"
    echo "FOLDER=$(pwd)"
    """

pages = pytest.mark.parametrize("page", ["/show.php", "/cgi-bin/show.cgi"])


@pytest.fixture(scope="module")
def live(request):
    with Site() as site:
        for name in "show", "private":
            site.write(f"html/{name}.php", PHP)
            site.cgi(f"{name}.cgi", CGI)
        yield setups.Deployment(site, request.param, LIMITS)


def set_ups(*names):
    """One for each web server runs under the sanitizers."""
    plain = [pytest.mark.once, pytest.mark.set_up]
    return pytest.mark.parametrize("live", [
        pytest.param(name, marks=[] if name.endswith("-daemon") else plain) for name in names],
        indirect=True)


# Both lists begin alike, so that pytest starts each set-up only once.
gated = set_ups(*setups.DOCUMENTED)
also_direct = set_ups(*setups.DOCUMENTED, *setups.DIRECT)


def seen(response):
    assert response.status == 200, response.body
    return dict(line.split("=", 1) for line in response.text.splitlines())


def noise(size):
    return random.Random(size).randbytes(size)


@pages
@also_direct
def test_the_application_sees_the_request_as_it_was_sent(live, page):
    response = live.web.post(f"{page}/a/b%20c?x=1&y=%26", b"text=hi", addr="127.0.0.7",
                             headers={"Cookie": "a=b; c=d"})
    assert seen(response) == {
        "REQUEST_METHOD": "POST", "SCRIPT_NAME": page, "PATH_INFO": "/a/b c",
        "QUERY_STRING": "x=1&y=%26", "REMOTE_ADDR": "127.0.0.7", "REMOTE_USER": "",
        "HTTP_COOKIE": "a=b; c=d", "BODY": hashlib.md5(b"text=hi").hexdigest(),
        "FOLDER": str(live.site.path / ("html" if page.endswith(".php") else "cgi-bin"))}


@also_direct
def test_the_client_sees_the_answer_as_it_was_given(live):
    live.site.write("html/gone.php", """<?php http_response_code(410);
        header("Set-Cookie: a=1"); header("Set-Cookie: b=2", false); echo "\\0\\r\\n\\r\\nx";""")
    response = live.web.get("/gone.php")
    assert (response.status, response.body) == (410, b"\0\r\n\r\nx")
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]


@pytest.mark.parametrize("page", ["/private.php", "/cgi-bin/private.cgi"])
@also_direct
def test_the_sites_own_password_still_holds(live, page):
    assert live.web.get(page).status == 401
    assert live.web.get(page, headers=setups.basic("wrong")).status == 401
    assert seen(live.web.get(page, headers=setups.basic()))["REMOTE_USER"] == setups.USER


@also_direct
def test_a_cgi_that_prints_only_a_location_redirects(live):
    live.site.cgi("moved.cgi", r"printf 'Location: https://example.org/\n\n'")
    response = live.web.get("/cgi-bin/moved.cgi")
    assert (response.status, response.headers["Location"]) == (302, "https://example.org/")


@also_direct
def test_what_a_cgi_writes_to_stderr_reaches_the_web_servers_log(live):
    live.site.cgi("noisy.cgi", r"echo 'disk is nearly full' >&2; printf 'Status: 204\n\n'")
    assert live.web.get("/cgi-bin/noisy.cgi").status == 204
    live.web.log.wait_for("disk is nearly full")


@gated
@pytest.mark.parametrize("page, addr", [("/show.php", "127.0.1.1"),
                                        ("/cgi-bin/show.cgi", "127.0.1.2")])
def test_a_client_past_the_limit_gets_429_and_others_do_not(live, page, addr):
    answers = [live.web.get(f"{page}?limited", addr=addr) for _ in range(3)]
    assert [(each.status, each.headers["X-RateLimit-Remaining"]) for each in answers] == [
        (200, "1"), (200, "0"), (429, "0")]
    assert 3000 < int(answers[2].headers["Retry-After"]) <= 3600
    assert int(answers[2].headers["X-RateLimit-Reset"]) > time.time() + 3000
    assert "pages" in answers[2].text
    getattr(live, "daemon", live.web).log.wait_for(f"event=refused client={addr} ")
    assert any(addr in key for key in live.redis.keys())
    assert live.web.get(f"{page}?limited", addr=addr + "0").status == 200


@gated
def test_a_bearer_key_is_counted_wherever_it_comes_from(live):
    def status(key, addr):
        return live.web.get("/show.php?metered", addr=addr,
                            headers={"Authorization": f"Bearer {key}"}).status

    assert [status("a", "127.0.2.1"), status("a", "127.0.2.2"), status("b", "127.0.2.1")] == [
        200, 429, 200]


@gated
def test_a_refused_5_mb_post_gets_429_every_time(live):
    live.web.statuses(2, "/show.php?limited", addr="127.0.3.1")
    assert [live.web.post("/show.php?limited", bytes(5_000_000), addr="127.0.3.1").status
            for _ in range(6)] == [429] * 6


@gated
@pages
def test_a_chunked_post_arrives_whole(live, page):
    body = noise(100_000)
    response = live.web.post(page, [body[:30_000], body[30_000:]])
    assert seen(response)["BODY"] == hashlib.md5(body).hexdigest()


@gated
def test_4_mib_come_back_from_a_cgi_that_echoes_as_it_reads(live):
    live.site.cgi("echo.cgi", r"printf 'Content-Type: application/octet-stream\n\n'; exec cat")
    body = noise(4 << 20)
    response = live.web.post("/cgi-bin/echo.cgi", body)
    assert (response.status, len(response.body), response.body == body) == (200, len(body), True)


@gated
def test_the_answer_of_a_cgi_that_never_reads_its_4_mib_arrives(live):
    live.site.cgi("deaf.cgi", r"printf 'Content-Type: text/plain\n\nno thanks'")
    response = live.web.post("/cgi-bin/deaf.cgi", bytes(4 << 20))
    assert (response.status, response.text) == (200, "no thanks")
