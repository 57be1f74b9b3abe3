"""The refusal page and the second try, in Chromium behind a real web server."""
import re

import pytest

from harness import browser, manual, programs, setups, wait_until
from harness.applications import SECRET
from harness.desk import Desk

pytestmark = pytest.mark.once

LIMITS = f"""
[stintd]
secret = {SECRET}
[limit crawlers]
path = /costly.php
visitor = new
per = all
running = 1
[limit {"long-name" * 7}]
path = /rare.php
rate = 1/hour
"""


def crowded(site, server):
    """A site on which a crawler has the only slot for new visitors."""
    desk = Desk(site, LIMITS)
    desk.occupy("crawler", "/costly.php")
    for name in "costly", "rare":
        site.write(f"html/{name}.php", b"")
    return desk, setups.web_server(site, server, manual.block(server, "The daemon"))


def refusals(desk):
    """Stopping the daemon makes it log those that it has only counted so far."""
    desk.finish_all()
    desk.gateway.stop()
    return sum(int((re.findall(r"repeats=(\d+)", line) or [1])[0])
               for line in desk.gateway.log.lines("event=refused"))


def contrast(*colours):
    """As WCAG 2 defines it, and the luminance of the second colour."""
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        return sum(weight * (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4)
                   for weight, part in zip([0.2126, 0.7152, 0.0722], parts))

    ink, paper = map(luminance, colours)
    return (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05), paper


def test_a_person_gets_through_at_the_second_try_without_javascript(site):
    driver = browser.chromium(site, javascript=False)
    desk, web = crowded(site, "apache")
    driver.get(f"{web.url}/costly.php?text=Welcome")
    wait_until(lambda: browser.text(driver) == "Welcome", "the page itself")
    assert refusals(desk) == 1


def test_a_browser_that_refuses_cookies_is_told_and_stops(site):
    driver = browser.chromium(site, cookies=False)
    desk, web = crowded(site, "lighttpd")
    driver.get(f"{web.url}/costly.php")
    wait_until(lambda: "Allow cookies" in browser.text(driver), "the notice")
    # The browser's own clock is run on, to show that no reload is due.
    driver.execute_cdp_cmd("Emulation.setVirtualTimePolicy", {
        "policy": "pauseIfNetworkFetchesPending", "budget": 60_000})
    wait_until(lambda: driver.execute_script("return performance.now()") > 59_000, "a minute")
    assert refusals(desk) == 2


def test_the_page_is_small_self_contained_and_readable_on_any_screen(site):
    assert (programs.SOURCE / "www/refusal.html").stat().st_size < 2048
    driver = browser.chromium(site)
    _, web = crowded(site, "lighttpd")
    assert web.get("/rare.php").status == 200
    driver.get(f"{web.url}/rare.php")
    assert re.search(r"Try again in \d+ minutes", browser.text(driver))
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []
    for width in 320, 1280:
        for dark in False, True:
            browser.show_as(driver, width=width, dark=dark)
            assert not browser.overflows(driver)
            for name in "h1", "p", "footer":
                size, *colours = driver.execute_script(
                    "const style = getComputedStyle(document.querySelector(arguments[0]));"
                    "return [parseFloat(style.fontSize) * visualViewport.scale, style.color,"
                    "        getComputedStyle(document.body).backgroundColor]", name)
                ratio, paper = contrast(*colours)
                assert size >= 14 and ratio >= 4.5 and (paper < 0.5) == dark
