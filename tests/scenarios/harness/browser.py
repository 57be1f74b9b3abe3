"""Headless Chromium, driven by Selenium. It can reach nothing but 127.0.0.1.

    driver = browser.chromium(site, width=360, dark=True)
    driver.get(web.url)
    assert "hello" in browser.text(driver)
"""
import contextlib
import re
import tempfile
import time
from collections.abc import Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from . import account, process, programs
from .site import Site
from .waiting import DEADLINE

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def chromium(site: Site, *, width: int = 1280, height: int = 800,
             dark: bool = False) -> webdriver.Chrome:
    """A browser with a new profile, which ends with the site. Starting one takes seconds."""
    home = tempfile.mkdtemp(prefix="chromium", dir=site.path)
    options = webdriver.ChromeOptions()
    options.binary_location = programs.installed("chromium")
    for flag in [*FLAGS, f"--user-data-dir={home}/profile"]:
        options.add_argument(flag)
    if account.IS_ROOT:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    service = Service(programs.installed("chromedriver"),
                      port=int(site.port().rpartition(":")[2]),
                      env=process.environment({"HOME": home, "TMPDIR": home}))
    driver = webdriver.Chrome(service=service, options=options)
    site.callback(driver.quit)
    driver.set_page_load_timeout(DEADLINE)
    show_as(driver, width=width, height=height, dark=dark)
    return driver


def show_as(driver: webdriver.Chrome, *, width: int, height: int = 800, dark: bool = False) -> None:
    """Changes the screen. A narrow one is a phone's, which heeds the page's viewport tag."""
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "screenWidth": width, "screenHeight": height,
        "deviceScaleFactor": 1, "mobile": width < 600})
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
        "features": [{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}]})


def text(driver: webdriver.Chrome) -> str:
    """What the page shows. Safe to call while it reloads."""
    return str(driver.execute_script("return document.body ? document.body.innerText : ''"))


def finds(driver: webdriver.Chrome, pattern: str) -> str:
    """Waits for the page to match, and returns its text with single spaces."""
    end = time.monotonic() + DEADLINE
    while not re.search(pattern, seen := " ".join(text(driver).split())):
        assert time.monotonic() < end, f"waited for {pattern!r}, but the page shows {seen!r}"
        time.sleep(0.25)  # each look costs the browser many milliseconds
    return seen


def shows(driver: webdriver.Chrome, *texts: str) -> str:
    """Likewise, until it has all these."""
    return finds(driver, "^" + "".join(f"(?=.*{re.escape(each)})" for each in texts))


@contextlib.contextmanager
def fresh(driver: webdriver.Chrome) -> Iterator[webdriver.Chrome]:
    """Lends a shared browser to one test, and then undoes what that has changed."""
    try:
        yield driver
    finally:
        driver.get("about:blank")
        forget_cookies(driver)
        allow_scripts(driver, True)
        show_as(driver, width=1280)
        driver.get_log("browser")


def forget_cookies(driver: webdriver.Chrome) -> None:
    driver.execute_cdp_cmd("Network.clearBrowserCookies", {})


def allow_scripts(driver: webdriver.Chrome, allowed: bool) -> None:
    """For the pages that it loads next. execute_script() works either way."""
    driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not allowed})


def allow_cookies(driver: webdriver.Chrome, allowed: bool) -> None:
    """Changes the browser's own setting, from another tab."""
    page = driver.current_window_handle
    driver.switch_to.new_window()
    driver.get("chrome://settings/strings.m.js")
    driver.execute_async_script(
        "chrome.settingsPrivate.setPref('generated.cookie_default_content_setting', arguments[0])"
        ".then(arguments[1])", "allow" if allowed else "block")
    driver.close()
    driver.switch_to.window(page)


def overflows(driver: webdriver.Chrome) -> bool:
    """Whether the page is wider than the screen."""
    return bool(driver.execute_script("return document.documentElement.scrollWidth > screen.width"))
