"""A gateway together with the stintctl that steers it."""
import json

from .site import tidy

A, B = "192.0.2.1", "192.0.2.2"
KEYS = "k-acme acme pro\nk-acme2 acme2\nk-star *\nk-jane Jane%20Doe\n"
RULES = """
[keys]
file = site.keys
[limit visitors]
path = /
rate = 2/hour 9/day
[limit api]
path = /api
per = key
rate = 2/hour
rate.pro = 5/hour
[limit logins]
path = /login
rate = 1/hour
ban = 2h
[limit nets]
path = /net
per = ip/24/48 host
rate = 2/hour
"""


class Steered:
    def __init__(self, site, text=RULES, **options):
        site.write("site.keys", KEYS)
        self.site, self.app = site, site.recorder()
        self.text = f"{tidy(text)}[handler app]\nfastcgi = {self.app.address}\n"
        self.gateway = site.stintd(self.text, **options)
        self.gateway.log.wait_for("event=started")
        self.get, self.statuses = self.gateway.get, self.gateway.statuses

    def run(self, *words, **options):
        return self.site.stintctl(self.gateway.ini, *words, **options)

    def json(self, *words, code=0, **options):
        done = self.run("--json", *words, **options)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
