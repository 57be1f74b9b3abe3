"""The pages that visitors see, in one Chromium behind a real Apache."""
import re

import pytest
from selenium.webdriver import ActionChains, Keys

from harness import browser, manual, module, programs, setups, wait_until
from harness.applications import SECRET
from harness.browser import shows
from harness.desk import Desk
from harness.shield import Flood

pytestmark = [pytest.mark.once, pytest.mark.long]

LIMITS = f"""
[stintd]
secret = {SECRET}
[limit crawlers]
path = /costly.php
visitor = new
per = all
running = 1
[limit strangers]
path = /search.php
visitor = new
per = all
rate = 2/10min
[limit {"long-name" * 7}]
path = /rare.php
rate = 1/hour
"""
NO_SECRET = "[limit cap]\nper = all\nrunning = 1"


@pytest.fixture(scope="module")
def chromium(shared_site):
    return browser.chromium(shared_site)


@pytest.fixture
def driver(chromium):
    with browser.fresh(chromium):
        yield chromium


def behind_apache(site, text):
    desk = Desk(site, text)
    for name in "costly", "search", "rare":
        site.write(f"html/{name}.php", b"")
    return desk, setups.web_server(site, "apache", manual.block("apache", "The daemon")).url


def crowded(site, text=LIMITS):
    """A site on which a crawler has the only slot."""
    desk, url = behind_apache(site, text)
    desk.occupy("crawler", "/costly.php")
    return desk, url


def refusals(desk):
    """Stopping the daemon makes it log those that it has only counted so far."""
    desk.finish_all()
    desk.gateway.stop()
    return sum(int((re.findall(r"repeats=(\d+)", line) or [1])[0])
               for line in desk.gateway.log.lines("event=refused"))


def post(driver, url):
    """Sends a form from another page of the site, by keyboard."""
    driver.get(url.rpartition("/")[0] + "/form.html")
    driver.execute_script("document.forms[0].action = arguments[0]; document.forms[0].text.focus()",
                          url)
    ActionChains(driver).send_keys("mine", Keys.ENTER).perform()


def write_form(site):
    site.write("html/form.html", "<!DOCTYPE html><form method=post><input name=text></form>")


def contrast(*colours):
    """As WCAG 2 defines it, and the luminance of the second colour."""
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        return sum(weight * (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4)
                   for weight, part in zip([0.2126, 0.7152, 0.0722], parts))

    ink, paper = map(luminance, colours)
    return (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05), paper


def assert_readable(driver, *elements):
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []
    for width, dark in (320, True), (1280, False):
        browser.show_as(driver, width=width, dark=dark)
        assert not browser.overflows(driver)
        for size, *colours in driver.execute_script(
                "return arguments[0].map(name => getComputedStyle(document.querySelector(name)))"
                "  .map(style => [parseFloat(style.fontSize) * visualViewport.scale, style.color,"
                "                 getComputedStyle(document.body).backgroundColor])", elements):
            ratio, paper = contrast(*colours)
            assert size >= 14 and ratio >= 4.5 and (paper < 0.5) == dark


@pytest.mark.parametrize("scripts", [True, False])
def test_a_person_gets_through_at_the_second_try_and_scripts_keep_the_line(site, driver, scripts):
    desk, url = crowded(site)
    browser.allow_scripts(driver, scripts)
    page = f"{url}/costly.php?text=Welcome&ms=400"
    driver.get(page + "#n10")
    shows(driver, "Welcome")
    assert driver.current_url == page + "#n10" * scripts
    assert refusals(desk) == 1 and len(desk.app.requests) == 2


def test_a_page_of_the_site_s_own_from_an_older_version_returns_too(site, driver):
    site.write("own.html", "<html><body>Ours: {{wait}}. {{notice}}</body></html>")
    _, url = crowded(site, LIMITS.replace("[stintd]", "[stintd]\nrefusal_page = own.html"))
    driver.get(f"{url}/costly.php?text=Welcome#n10")
    shows(driver, "Welcome")
    assert driver.current_url.endswith("#n10")


def test_a_short_wait_ends_by_itself_without_a_secret(site, driver):
    desk, url = crowded(site, NO_SECRET)
    browser.allow_scripts(driver, False)
    driver.get(f"{url}/costly.php?text=Welcome")
    desk.finish("crawler")
    shows(driver, "Welcome")


def test_a_browser_without_cookies_is_told_stops_and_passes_once_they_are_allowed(site, driver):
    desk, url = crowded(site)
    browser.allow_cookies(driver, False)
    try:
        driver.get(f"{url}/costly.php?text=Welcome")
        assert "by itself" not in shows(driver, "Allow cookies")
    finally:
        browser.allow_cookies(driver, True)
    driver.refresh()
    shows(driver, "Welcome")
    assert refusals(desk) == 4


def test_a_second_person_and_a_link_to_the_same_page_get_a_reload(site, driver):
    desk, url = crowded(site)
    for _ in range(2):
        browser.forget_cookies(driver)
        driver.get(f"{url}/costly.php?text=Welcome")
        shows(driver, "Welcome")
    browser.forget_cookies(driver)
    driver.execute_script("document.body.innerHTML = '<a href=\"\">Here</a>';"
                          "document.links[0].click()")
    shows(driver, "Welcome")
    assert refusals(desk) == 3


def test_a_rate_that_the_cookie_lifts_is_a_wait_of_a_second(site, driver):
    desk, url = behind_apache(site, LIMITS)
    assert desk.statuses(2, "/search.php") == [200, 200]
    driver.get(f"{url}/search.php?text=Welcome")
    shows(driver, "Welcome")


def test_a_long_wait_and_a_ban_are_named_on_any_screen(site, driver):
    assert (programs.SOURCE / "www/refusal.html").stat().st_size < 2048
    desk, url = behind_apache(site, LIMITS)
    assert desk.get("/rare.php", addr="127.0.0.1").status == 200
    driver.get(f"{url}/rare.php")
    assert re.search(r"limit has been reached\. Try again in \d+ minutes", shows(driver, "wait"))
    assert_readable(driver, "h1", "p", "footer")
    assert site.stintctl(desk.gateway.ini, "ban", "127.0.0.1", "7260s").returncode == 0
    driver.refresh()
    assert "reached" not in shows(driver, "banned", "Try again in 2 hours and 1 minute.")


def test_a_form_that_meets_a_503_says_so_and_a_reload_sends_it(site, driver):
    desk, url = crowded(site, "[stintd]\nmax_requests = 1")
    write_form(site)
    post(driver, f"{url}/costly.php?text=Saved")
    shows(driver, "Your form was not sent", "reload")
    assert_readable(driver, "h1", "p")
    desk.finish("crawler")
    desk.wait_for_room()
    driver.refresh()
    shows(driver, "Saved")
    assert desk.app.requests[-1].body == b"text=mine"


def shielded(site, front):
    site.write("html/search.php", "<?php usleep(250000); echo 'Found ', $_POST['text'] ?? '';")
    write_form(site)
    if front == "mod_stintd":
        site.stintd("[shield]\nrunning = 1")
        return module.apache(site, workers=24)
    site.stintd(f"[shield]\nrunning = 1\n[handler php]\nfastcgi = {site.php_fpm(4).address}")
    return setups.web_server(site, "apache", manual.block("apache", "The daemon"))


def until_refused(driver, ask, words):
    """The lowest ranks are sometimes served too."""
    def attempt():
        driver.get("about:blank")
        browser.forget_cookies(driver)
        ask()
        return words in browser.finds(driver, f"{words}|Found")
    wait_until(attempt, words)


@pytest.mark.parametrize("front", ["forwarding", "mod_stintd"])
def test_the_shield_s_pages(site, driver, front):
    web = shielded(site, front)
    page = f"{web.url}/search.php"
    flood = Flood(site, web, "/search.php", crawlers=4, loyal=True)
    # The lowest rank has a small share, which the browser must not have to itself.
    strangers = Flood(site, web, "/search.php", crawlers=2)
    flood.button()
    for scripts, key in (True, Keys.ENTER), (False, Keys.SPACE):
        browser.allow_scripts(driver, scripts)
        until_refused(driver, lambda: driver.get(page + "#n10"), "Press the button")
        assert_readable(driver, "h1", "p")
        wait_until(lambda: driver.switch_to.active_element.text == "Continue", "the button's focus")
        ActionChains(driver).send_keys(key).perform()
        shows(driver, "Found")
        assert driver.current_url == page + "#n10" * scripts

    browser.allow_cookies(driver, False)
    try:
        until_refused(driver, lambda: driver.get(page), "allow cookies")
    finally:
        browser.allow_cookies(driver, True)
    browser.finds(driver, "Press the button|Found")
    flood.stop()
    strangers.stop()

    flood = Flood(site, web, "/search.php", "POST", crawlers=14)
    flood.refusal()
    until_refused(driver, lambda: post(driver, page), "Your form was not sent")
    flood.stop()
    wait_until(lambda: driver.refresh() or browser.text(driver) == "Found mine", "the answer")
