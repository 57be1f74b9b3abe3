"""What the scenarios on the configuration and the policy share."""
import hashlib
import re

from .site import tidy

HANDLER = "[handler app]\nfastcgi = /nowhere/app.sock\n"


def digest(text):
    """As a value appears in the name of a counter."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def limits(rules):
    """A [limit] for each name in `rules`, with those lines and a rate that nobody reaches."""
    return "".join(f"[limit {name}]\nrate = 100000/hour\n{lines}\n"
                   for name, lines in rules.items())


class Meter:
    """A daemon with its own Redis, which tells what a request was charged to."""

    def __init__(self, site, text, **options):
        self.site, self.app, self.redis = site, site.recorder(), site.redis()
        self.gateway = site.stintd(f"{tidy(text)}[handler app]\nfastcgi = {self.app.address}\n",
                                   self.redis, **options)

    def keys(self, target="/", method="GET", through=None, **options):
        self.redis.client.flushall()
        assert (through or self.gateway).request(method, target, **options).status == 200
        return self.redis.keys()

    def clients(self, *request, **options):
        """For each limit that counted the request, the client that it was counted as."""
        return dict(re.fullmatch(r"[^:]+:[^:]+:([^:]+):\w+:\{(.*)\}", key).groups()
                    for key in self.keys(*request, **options))


def findings(site, content, code=1, **options):
    """The lines of `stintd -t`, with the site's folder left out."""
    done = site.check(content, **options)
    assert done.returncode == code, done.stderr
    return done.stderr.replace(f"{site.path}/", "").splitlines()


def assert_finding(site, content, start, words, code=1, **options):
    """`stintd -t` has exactly one thing to say: it starts with `start` and has these words."""
    found = findings(site, content, code, **options)
    assert len(found) == 1 and found[0].startswith(start) and words in found[0], found
