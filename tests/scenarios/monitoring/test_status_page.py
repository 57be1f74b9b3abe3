"""The status page in a real browser, and the figures behind it."""
import urllib.parse

import pytest

from harness import browser, manual, programs, wait_until
from harness.pages import STATUS, figures, watched
from harness.rules import digest

MARKUP = "<img/src=x/onerror=document.title='owned'></script><b>bold</b>"


def clients(desk):
    return [(client["name"], client["admitted"], client["refused"], client["path"])
            for client in figures(desk)["clients"]]


def test_clients_are_told_apart_by_key_or_else_address(site):
    site.write("keys", "sesame Jane%20Doe")
    desk = watched(site, "[keys]\nfile = keys\n[limit a]\nrate = 3/hour")
    desk.statuses(5, "/a?token=secret", HTTP_X_API_KEY="sesame")
    for number in range(4):
        desk.get(f"/{number}", addr=f"2001:db8::{number}")
    desk.statuses(2, "/" + "x" * 500, addr="192.0.2.2", HTTP_X_API_KEY="unlisted")
    desk.get("/%ff", addr="")
    expected = [("Jane Doe", 3, 2, "/a"), ("2001:db8::/64", 3, 1, "/3"),
                ("192.0.2.2", 2, 0, "/" + "x" * 119), ("unknown", 1, 0, "/\ufffd")]
    assert clients(desk) == expected
    desk.reload("3/hour", "4/hour")
    assert clients(desk) == expected


def test_without_a_key_file_a_key_is_its_digest(site):
    desk = watched(site, "[limit a]\nper = key\nrate = 3/hour")
    desk.get(HTTP_X_API_KEY="sesame")
    assert clients(desk) == [(digest("sesame"), 1, 0, "/")]


def test_a_crowd_does_not_hide_a_heavy_client(site):
    desk = watched(site, "[limit a]\nper = all\nrate = 1/hour")
    for number in range(1200):
        desk.get(addr=f"10.0.{number // 256}.{number % 256}")
        if number >= 600 and number % 10 == 0:
            desk.get(addr="192.0.2.7")
    (name, _, refused, _), *others = clients(desk)
    assert name == "192.0.2.7" and 40 <= refused <= 60
    assert [admitted + refused for _, admitted, refused, _ in others] == [1] * 9


@pytest.mark.once
def test_the_chart_and_the_clients_forget_after_five_minutes(site):
    clock = site.write("clock", "+0")
    gateway = site.stintd(manual.block("monitoring", "Setting up", "ini") + f"""
[handler app]
fastcgi = {site.recorder().address}
[limit a]
rate = 2/hour
""", env=programs.faked_clock(clock, monotonic=True))

    def after(seconds):
        site.write("clock.new", f"+{seconds}").rename(clock)
        history = figures(gateway)["history"]
        return sum(history["admitted"]), sum(history["refused"]), clients(gateway)

    gateway.statuses(3)
    assert after(150) == (2, 1, [("192.0.2.1", 2, 1, "/")])
    gateway.get()
    assert after(360)[:2] == (0, 1)
    assert after(520) == (0, 0, [])


@pytest.mark.once
def test_in_a_browser(site):
    site.write("keys", f"sesame {MARKUP}")
    desk = watched(site, """
        [keys]
        file = keys
        [limit visitors]
        rate = 2/hour
        [limit trial]
        rate = 1/hour
        mode = watch
        """, "redis")
    web = site.lighttpd('server.modules += ("mod_fastcgi")\n'
                        + manual.block("monitoring", "Setting up", "lighttpd"))
    driver = browser.chromium(site)
    driver.get(web.url + STATUS)

    def shows(*texts):
        wait_until(lambda: all(text in " ".join(browser.text(driver).split()) for text in texts),
                   f"the page to show {texts}")

    def height(area):
        return driver.execute_script(f"return document.getElementById('{area}').getBBox().height")

    shows("Nobody has come by", "Redis Up")
    assert height("admitted-area") == height("refused-area") == 0
    desk.statuses(5, "/" + urllib.parse.quote(MARKUP) + "x" * 200, HTTP_X_API_KEY="sesame")
    shows("2 admitted, 3 refused", "visitors 2/hour per ip 2 3", "1/hour per ip 1 1 would be",
          f"{MARKUP}key /{MARKUP}")
    assert height("admitted-area") > 0 and height("refused-area") > 0
    assert driver.title == "stintd status" and "sesame" not in driver.page_source
    assert driver.execute_script("return document.querySelectorAll('img, table b').length") == 0

    papers = set()
    for width, dark in (1280, False), (320, True):
        browser.show_as(driver, width=width, dark=dark)
        wait_until(lambda: not browser.overflows(driver), f"the page to fit in {width} pixels")
        papers.add(driver.execute_script("return getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2
    assert set(driver.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)")) == {
        f"{web.url}{STATUS}?json"}
    assert driver.get_log("browser") == []

    desk.redis.stop()
    desk.get(addr="192.0.2.2")
    shows("Redis Down", "stintd is counting in memory")
    assert desk.gateway.stop() == 0
    shows("out of date")
    desk.redis.start()
    desk.gateway.start()
    shows("Nobody has come by", "Redis Up")
    assert "out of date" not in browser.text(driver)
