"""The status page, in one Chromium behind real web servers."""
import re
import urllib.parse

import pytest

from harness import browser, manual, module, wait_until
from harness.browser import shows
from harness.pages import PAGES, STATUS, watched
from harness.shield import Flood, slow_search

pytestmark = [pytest.mark.once, pytest.mark.long]

MARKUP = "<img/src=x/onerror=document.title='owned'></script></noscript><b>bold</b>"


@pytest.fixture(scope="module")
def chromium(shared_site):
    return browser.chromium(shared_site)


@pytest.fixture
def driver(chromium):
    with browser.fresh(chromium):
        yield chromium


def lighttpd(site):
    return site.lighttpd('server.modules += ("mod_fastcgi")\n'
                         + manual.block("monitoring", "Setting up", "lighttpd"))


def test_it_shows_traffic_as_text_and_names_what_has_stopped(site, driver):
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
    web = lighttpd(site)
    driver.get(web.url + STATUS)
    desk.redis.stop()
    shows(driver, "Redis Down", "stintd is counting in memory")
    desk.redis.start()

    def height(area):
        return driver.execute_script(f"return document.getElementById('{area}').getBBox().height")

    shows(driver, "Nobody has come by", "Redis Up")
    assert height("admitted-area") == height("refused-area") == 0
    desk.statuses(5, "/" + urllib.parse.quote(MARKUP) + "x" * 200, HTTP_X_API_KEY="sesame")
    shows(driver, "2 admitted, 3 refused", "visitors 2/hour per ip 2 3",
          "1/hour per ip 1 1 would be", f"{MARKUP}key /{MARKUP}")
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

    assert desk.gateway.stop() == 0
    shows(driver, "stintd is not running", "out of date", "Redis Unknown")
    desk.gateway.start()
    shows(driver, "Nobody has come by", "Redis Up")
    assert "out of date" not in browser.text(driver)
    web.stop()
    shows(driver, "The web server cannot be reached")


def test_through_the_module_a_stopped_daemon_is_named_too(site, driver):
    gateway = site.stintd(PAGES)
    driver.get(module.apache(site, mpm="event").url + STATUS)
    shows(driver, "Nobody has come by")
    gateway.stop()
    shows(driver, "stintd is not running")


def test_it_shows_who_was_refused_and_the_rules_as_they_are_now(site, driver):
    site.write("keys", f"sesame {MARKUP} pro")
    desk = watched(site, """
        [keys]
        file = keys
        [block robots]
        path = /closed*
        [limit logins]
        path = /login
        per = ip/24/48
        count = status 401 5xx
        rate = 1/hour
        rate.pro = 600/hour
        ban = 3h
        """)
    driver.get(lighttpd(site).url + STATUS)
    for number in range(11):
        desk.statuses(5, addr=f"10.0.0.{number}")
    assert desk.statuses(2, "/login?status=401", addr="198.51.100.7") == [401, 429]
    site.stintctl(desk.gateway.ini, "ban", "203.0.113.9", "3d")
    desk.get("/page", addr="203.0.113.9")
    desk.get("/closed&lt;%22%5C%ff", HTTP_X_API_KEY="sesame")
    shows(driver, "198.51.100.7 by logins \u00b7 /login 1",
          "203.0.113.9 by a manual ban \u00b7 /page 1",
          "1/hour per ip/24/48; pro: 600/hour; counts status 401 5xx; bans for 3 hours",
          "Block Refused robots 1", "198.51.100.0/24 by logins 2 hours", "by a manual ban 2 days")
    for client in "198.51.100.7", "203.0.113.9":
        site.stintctl(desk.gateway.ini, "reset", client)
    assert "1 banned" not in shows(driver, "No ban is known")

    browser.allow_scripts(driver, False)
    browser.show_as(driver, width=320)
    driver.refresh()
    shows(driver, "Without JavaScript", "name 198.51.100.7", "rule logins", "per ip/24/48",
          f"name {MARKUP}", '/closed&lt;"\\\ufffd')
    assert driver.execute_script("return document.querySelectorAll('img, b').length") == 0
    assert not browser.overflows(driver)


def test_it_shows_the_shield(site, driver):
    gateway = site.stintd(f"{PAGES}[handler app]\nfastcgi = {site.recorder(slow_search).address}\n"
                          "[shield]\nrunning = 1")
    browser.show_as(driver, width=320)
    driver.get(lighttpd(site).url + STATUS)
    shows(driver, "Shield Calm no overload so far", "1 page at once")
    Flood(site, gateway, crawlers=6).refusal()
    assert gateway.get("/search", REMOTE_USER="ann").status == 200
    text = shows(driver, "Shield Overloaded", "GET example.org/searchflooded", "member logged in 1")
    assert re.search(r"flooded [\d,]+ ms each . [\d,]+% of the capacity", text)
    assert not browser.overflows(driver) and driver.get_log("browser") == []
