"""The configuration that docs/keys.md opens with, and the means to change its keys."""
import hashlib
import json

from . import manual
from .outages.kit import start

DIGESTS, PLANS, VERSION = (f"ratelimit:{{keys}}:v1:{name}"
                           for name in ["digests", "plans", "version"])
ORIGIN = "https://app.example.org"


def rules(keys="store = redis", redis=""):
    """With other lines for [keys], and a whole [redis] section or none."""
    text = manual.block("keys", "API keys", "ini").replace("store = redis", keys)
    return text.replace("[redis]\nserver = 127.0.0.1:6379\n", redis)


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


def ctl(site, gateway, *words):
    done = site.stintctl(gateway.ini, "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Api:
    """A gateway before a recorder. `options` go to the site."""

    def __init__(self, site, text=None, kind="stintd", **options):
        self.site, self.app = site, site.recorder()
        self.gateway = start(site, kind, text or rules(), self.app, **options)
        self.log = self.gateway.log

    def ctl(self, *words):
        return ctl(self.site, self.gateway, *words)

    def add(self, *words):
        return self.ctl("key", "add", *words)["key"]

    def get(self, key=None, target="/api", **options):
        return self.gateway.get(target, HTTP_X_API_KEY=key, **options)

    def caller(self, key):
        """The name and plan that the handler got, or else the status."""
        status = self.get(key).status
        if status != 200:
            return status
        seen = self.app.requests[-1].variables
        return seen.get("STINTD_KEY_NAME"), seen.get("STINTD_PLAN")
