"""Known visitors: the signed cookie, and the refusal that leads to a second try."""
import hmac
import time

import pytest

from harness.desk import HTML, Desk, cookie_of, in_every_front

SECRET = "0123456789abcdef0123"
CROWDED = f"""
[stintd]
secret = {SECRET}
[limit crawlers]
visitor = new
per = all
rate = 1/hour
"""


def crowded(site, store="memory", text=CROWDED):
    """A site whose quota for new visitors is gone."""
    desk = Desk(site, text, store)
    assert desk.get(addr="203.0.113.1").status == 200
    return desk


@pytest.fixture(scope="module")
def desk(shared_site):
    return crowded(shared_site)


def signed(address, expiry, secret=SECRET):
    """Gateways of different versions must agree on this."""
    signature = hmac.new(secret.encode(), f"visitor {address} {expiry}".encode(), "sha256")
    return f"stintd_visitor={expiry}.{signature.hexdigest()[:32]}"


@in_every_front
def test_the_second_try_passes(site, store):
    desk = crowded(site, store)
    refused = desk.get(headers=HTML)
    assert (refused.status, refused.headers["Refresh"]) == (429, "1; url=./")
    assert "in <strong>1 second" in refused.text and int(refused.headers["Retry-After"]) > 1
    assert refused.headers["Set-Cookie"].endswith("; Path=/; Max-Age=86400; HttpOnly; SameSite=Lax")
    passed = desk.get(headers=cookie_of(refused))
    assert passed.status == 200 and passed.headers["Set-Cookie"] is None


def test_the_cookie_is_good_for_a_day(desk):
    cookie = cookie_of(desk.get(headers=HTML))["Cookie"]
    expiry = int(cookie.partition("=")[2].partition(".")[0])
    assert cookie == signed("192.0.2.1", expiry)
    assert 86_300 < expiry - time.time() <= 86_400
    assert desk.get(HTTP_COOKIE=signed("192.0.2.1", int(time.time()) + 60)).status == 200
    assert desk.get(HTTP_COOKIE=signed("192.0.2.1", int(time.time()) - 1)).status == 429


def test_a_forged_cookie_counts_as_none(desk):
    good = cookie_of(desk.get(headers=HTML))["Cookie"]
    name, _, value = good.partition("=")
    changed = [value[:at] + "01"[value[at] == "0"] + value[at + 1:] for at in range(len(value))]
    cut = [value[:at] for at in range(len(value))]
    odd = [value + "0", value + "%00", "0" + value, "-" + value, "9" * 400 + value, "\xff" * 9]
    forged = [f"{name}={each}" for each in changed + cut + odd]
    forged += ["x" + good, signed("192.0.2.1", int(time.time()) + 60, "another secret")]
    assert {desk.get(HTTP_COOKIE=each).status for each in forged} == {429}
    assert desk.get(HTTP_COOKIE=f"a=b; {forged[0]};{good}; c").status == 200


@pytest.mark.parametrize("given_to, shown_by, status", [
    ("192.0.2.1", "192.0.2.2", 429), ("192.0.2.1", "::ffff:192.0.2.1", 200), ("192.0.2.1", "", 429),
    ("2001:db8:0:1::1", "2001:db8:0:1::2", 200), ("2001:db8:0:1::1", "2001:db8:0:2::1", 429)])
def test_the_cookie_is_bound_to_the_address(desk, given_to, shown_by, status):
    cookie = cookie_of(desk.get(headers=HTML, addr=given_to))
    assert desk.get(headers=cookie, addr=shown_by).status == status


def test_gateways_accept_the_cookies_of_those_with_the_same_secret(site, desk):
    cookie = cookie_of(desk.get(headers=HTML))
    other = crowded(site)
    assert other.get(headers=cookie).status == 200
    other.reload(SECRET, SECRET.upper())
    assert other.get(headers=cookie).status == 429
    assert SECRET not in other.gateway.log.text.lower()


def test_a_crawler_that_keeps_its_cookie_meets_the_limit_per_address(site):
    desk = crowded(site, text=CROWDED + "[limit known]\nvisitor = known\nrate = 2/hour")
    assert desk.statuses(3, headers=cookie_of(desk.get(headers=HTML))) == [200, 200, 429]


@pytest.mark.parametrize("options", [{}, {"HTTP_ACCEPT": "application/json"},
                                     {"headers": HTML, "addr": ""}])
def test_only_a_page_for_a_client_with_an_address_sets_the_cookie(desk, options):
    headers = desk.get(**options).headers
    assert (headers["Set-Cookie"], headers["Refresh"]) == (None, None)


def test_without_a_secret_there_is_no_cookie_and_no_reload_after_a_long_wait(site):
    headers = crowded(site, text="[limit a]\nper = all\nrate = 1/hour").get(headers=HTML).headers
    assert (headers["Set-Cookie"], headers["Refresh"]) == (None, None)


def test_over_https_the_cookie_is_secure(desk):
    assert desk.get(headers=HTML, HTTPS="on").headers["Set-Cookie"].endswith("; Secure")


def test_a_form_is_not_reloaded_but_can_be_sent_again(desk):
    refused = desk.post(body=b"a=b", headers=HTML)
    assert refused.headers["Refresh"] is None and "form was not" in refused.text
    assert desk.post(body=b"a=b", headers=cookie_of(refused)).status == 200


def test_neighbours_who_open_the_same_page_are_not_taken_for_one_browser(desk):
    for _ in range(15):
        refused = desk.get("/lesson", headers=HTML)
        assert refused.headers["Refresh"] == "1; url=./lesson" and "cookies" not in refused.text


@pytest.mark.parametrize("referrer, hinted", [
    ("https://example.org/page?a", True), ("https://example.org/page", False),
    ("https://example.org.example.net/page?a", False), ("example.org", False)])
def test_a_gateway_with_no_memory_suspects_a_reload_by_its_referrer(site, referrer, hinted):
    refused = crowded(site, "stint_cgi").get("/page?a", headers=HTML, HTTP_REFERER=referrer)
    assert refused.headers["Refresh"] == f"{3 if hinted else 1}; url=./page?a"
    assert ("allow cookies" in refused.text) == hinted


def test_the_page_names_the_wait_that_the_cookie_does_not_lift(site):
    desk = Desk(site, CROWDED + "[limit each]\nalgorithm = token-bucket\nrate = 1/10min")
    assert desk.get().status == 200
    for _ in range(2):
        refused = desk.get(headers=HTML, HTTP_REFERER="http://example.org/")
        assert "10 minutes" in refused.text and "cookies" not in refused.text


@pytest.mark.parametrize("target, url", [
    ("/a/b!'?c=/d&e", "; url=./b!'?c=/d&e"), ("//evil.test", "; url=./evil.test"),
    ('/\\"\r\n', "; url=./%5C%22%0D%0A"), ("/?" + "x" * 3000, "")], ids=range(4))
def test_the_reload_stays_on_the_page(desk, target, url):
    assert desk.get(target, headers=HTML).headers["Refresh"] == "1" + url


def test_reloads_slow_down_when_the_cookie_does_not_help(site):
    desk = Desk(site, f"[stintd]\nsecret = {SECRET}\n[limit cap]\nper = all\nrunning = 1")
    desk.occupy("a")
    first = desk.get(headers=HTML)
    reload = {**HTML, **cookie_of(first), "Referer": "http://example.org/"}
    known, moved = desk.get(headers=reload), desk.get(headers=reload, addr="192.0.2.2")
    assert [each.headers["Refresh"] for each in (first, known, moved)] == [
        "1; url=./", "10; url=./", "10; url=./"]
    assert "cookies" not in moved.text and "10 seconds" in known.text
