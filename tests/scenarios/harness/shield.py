"""A small flood for a shield with `running = 1`, and a visitor who follows its pages."""
import html
import re
import threading
import time

from .desk import HTML, cookie_of
from .waiting import wait_until

PAGE_S = 0.2


def slow_search(request):
    """For site.recorder(): /search is slow, and /login sets the cookie that its query holds."""
    variables = request.variables
    if "search" in variables["REQUEST_URI"]:
        time.sleep(PAGE_S)
    login = "/login" in variables["REQUEST_URI"]
    cookie = f"Set-Cookie: {variables['QUERY_STRING']}\r\n" if login else ""
    return f"Content-Type: text/plain\r\n{cookie}\r\npage".encode()


def button_of(answer):
    """Where the page's button posts to, or None."""
    found = re.search(r'<form [^>]*method="post" action="([^"]*)"', answer.text)
    return html.unescape(found[1]) if found else None


class Flood:
    """Crawlers that follow one reload with their cookie, until stop() or the end of the test.

    With `loyal` they never drop it, and so are older than a visitor who comes later.
    """

    def __init__(self, site, client, target="/search", method="GET", crawlers=12, loyal=False):
        self._loyal = loyal
        self.client, self.target, self.method = client, target, method
        self._stopped = threading.Event()
        self._threads = [threading.Thread(target=self._crawl) for _ in range(crawlers)]
        site.callback(self.stop)
        for thread in self._threads:
            thread.start()

    def _crawl(self):
        cookie = {}
        while not self._stopped.wait(0.05):
            answer = self.client.request(self.method, self.target, headers=HTML | cookie)
            if not (cookie and self._loyal):
                cookie = cookie_of(answer) if answer.status == 429 and not cookie else {}

    def stop(self):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def refusal(self, target=None, headers=HTML, client=None, **options):
        """Asks until it is refused; the lowest rank is sometimes served too."""
        def ask():
            answer = (client or self.client).request(self.method, target or self.target,
                                                     headers=headers, **options)
            return answer if answer.status == 429 else None
        return wait_until(ask, "a refusal")

    def button(self, target=None, **options):
        """A returning visitor's cookie, and the page with the button."""
        def climb():
            cookie = cookie_of(self.refusal(target, **options))
            answer = self.client.get(target or self.target, headers=HTML | cookie, **options)
            return (cookie, answer) if answer.status == 429 else None
        return wait_until(climb, "the page with the button")

    def confirmed(self):
        cookie, page = self.button()
        return cookie_of(self.client.post(button_of(page), headers=HTML | cookie))
