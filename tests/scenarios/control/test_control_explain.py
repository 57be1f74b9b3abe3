"""stintctl explain foretells what the gateway then does, and the manual shows what it prints."""
import json
import random
import re
import shlex

import pytest

from harness import manual
from harness.control import A, Steered, pick

METRICS = "[handler metrics]\npath = /metrics\nbuiltin = metrics"
RULES = f"""
[stintd]
deny = 10.0.0.1
exempt = 10.0.0.2
trusted_proxies = 10.0.0.3
[keys]
file = site.keys
[match search]
param = q
[match health]
path = /health
{METRICS}
[handler quota]
path = /quota
builtin = quota
[limit visitors]
unless = health
rate = 12/hour
rate.pro = unlimited
cost.search = 3
[limit posts]
method = POST
host = shop.*
rate = 1/hour
ban = 5h
status = 403
[limit searches]
when = search
per = all
rate = 1/day
mode = watch
[limit api]
path = /api/*
per = key
algorithm = sliding-log
rate = 2/day
"""


@pytest.mark.parametrize("in_redis", [False, pytest.param(True, marks=pytest.mark.once)])
def test_the_gateway_does_what_it_foretells(site, in_redis):
    """With Redis it is plain CGI, since a remembered refusal may name another limit."""
    redis, dice = site.redis() if in_redis else None, random.Random(8)
    live = Steered(site, RULES.replace(METRICS, "") if redis else RULES, redis=redis)
    gateway = site.stint_cgi(live.text, redis) if redis else live.gateway
    live.json("ban", "10.0.0.4", "3h")
    live.json("allow", "10.0.0.5", "3h")
    seen = set()
    for _ in range(70):
        addr = dice.choice([A] * 6 + [f"10.0.0.{n}" for n in range(1, 6)])
        method, host = dice.choice(["GET", "GET", "POST"]), dice.choice(["shop.test", "www.test"])
        target = dice.choice(["/", "/?q=1", "/health", "/x/../health", "/%61pi/a", "/metrics"])
        headers = dice.choice([{}, {}, {"X-API-Key": "k-acme"}, {"X-Forwarded-For": A},
                               {"X-API-Key": "k-acme2", "Authorization": "Bearer k-acme"}])
        told = live.json("explain", addr, f"http://{host}{target}", "-X", method,
                         *[f"-H{name}: {value}" for name, value in headers.items()])
        answer = gateway.request(method, target, addr=addr, headers={**headers, "Host": host})
        assert answer.status == (told["status"] or 200), told
        assert 0 <= told["retry_after"] - int(answer.headers["Retry-After"] or 0) < 60, told
        seen.add(told["limit"] or told["verdict"])
    assert seen >= {"pass", "deny", "invalid", "(manual)", "visitors", "posts"}


def test_each_limit_has_its_reason(site):
    live = Steered(site, RULES)

    def reasons(*words):
        return pick(live.json("explain", *words)["limits"], "applies", "cost", "why")

    assert reasons(A, "/health") == [
        ("no", None, "unless = health lifts it"),
        ("no", None, "method = POST, but the request has GET"),
        ("no", None, "when = search does not hold: param = q does not hold"),
        ("no", None, "path = /api/*, but the request has /health")]
    assert reasons(A, "shop.test/api/a?q=1", "-X", "post") == [
        ("yes", 3, "unless = health does not lift it"), ("yes", 1, "method = POST, host = shop.*"),
        ("watch", 1, "when = search"), ("yes", 1, "path = /api/*")]
    assert reasons(A, "/", "-H", "X-API-Key: k-acme")[0][2] == "the plan pro is unlimited"
    assert reasons("10.0.0.2", "/")[0][2] == "the address is in exempt"
    assert "quota page" in reasons(A, "/quota")[0][2]
    assert reasons(A, "/", "--var", "SCRIPT_NAME=/api/a")[3][0] == "yes"
    text = live.run("explain", A, "/%1b[2J", "-H", "X-API-Key: k-jane").stdout
    assert r"/\x1b[2J" in text and "\x1b" not in text and "Jane Doe" in text and "k-j" not in text


def test_it_explains_the_rules_without_a_daemon_or_redis(site):
    rules = "[handler a]\nmount = /a\ncgi = /bin/true\n[limit a]\nrate = 1/s\n"

    def explain(ini, path):
        done = site.stintctl(ini, "--json", "explain", A, path)
        return done.returncode, json.loads(done.stdout)

    ini = site.ini(rules, listen=site.address("stintd"))
    code, told = explain(ini, "/a")
    assert (code, told["verdict"], told["handler"]) == (0, "pass", "a")
    code, told = explain(ini, "/b")
    assert (told["status"], told["handlers_passed"][0]["why"]) == (
        404, "mount = /a, but the request has /b")
    code, told = explain(site.ini(f"{rules}[redis]\nserver = {site.port()}"), "/a")
    assert (code, told["verdict"], told["limits"][0]["applies"]) == (1, "unknown", "yes")


def test_the_sessions_in_the_manual(site):
    """Times differ from run to run; all else must be as printed."""
    def plain(text):
        text = re.sub(r"\d{4}-\d\d-\d\d [\d:]{8}|\b\d+(h|min|s)\b( \d+(min|s)\b)?", "T", text)
        return text.split()

    site.php_fpm()
    site.write("customers.keys", "k acme")
    script = str(site.write("a.php", b"page"))
    gateway = site.stintd(manual.block("stintctl", "Why was I refused?", "ini"))
    gateway.statuses(4, "/login.php", addr="192.0.2.7", SCRIPT_FILENAME=script)
    gateway.statuses(30, "/api/a", addr="192.0.2.9", SCRIPT_FILENAME=script, HTTP_X_API_KEY="k")
    sessions = "".join(text for _, language, text in manual.blocks("stintctl")
                       if language == "console")
    commands = re.findall(r"(?ms)^\$ stintctl ([^\n]*)\n(.*?)(?=^\$|\Z)", sessions)
    assert len(commands) >= 6
    for command, shown in commands:
        assert plain(site.stintctl(gateway.ini, *shlex.split(command)).stdout) == plain(shown)
