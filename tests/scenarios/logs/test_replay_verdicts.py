"""What stintctl replay concludes, held to the live gateway and to a count of the tests' own."""
import collections
import random
import re
from fractions import Fraction

import pytest

from harness import manual, setups
from harness.access_logs import START, config, line, log, refused, replay, report, traffic
from harness.process import Log


# Each says whether 5 in 10 minutes allows one more at `now`, after the times in `admitted`.

def fixed_window(admitted, now):
    start = None
    for second in [*admitted, now]:
        start = second if start is None or second >= start + 600 else start
    return sum(second >= start for second in admitted) < 5


def by_the_clock(admitted, now):
    return sum(second // 600 == now // 600 for second in admitted) < 5


def sliding_log(admitted, now):
    return sum(second > now - 600 for second in admitted) < 5


def sliding_counter(admitted, now):
    weights = {0: 1, 1: 1 - Fraction(now % 600, 600)}
    return sum(weights.get(now // 600 - second // 600, 0) for second in admitted) + 1 <= 5


def token_bucket(admitted, now):
    full_at = 0
    for second in admitted:
        full_at = max(full_at, second) + 120
    return full_at - now <= 4 * 120


@pytest.mark.parametrize("setting, allows", [
    ("", fixed_window), ("mode = watch", fixed_window), ("align = clock", by_the_clock),
    ("algorithm = sliding-log", sliding_log), ("algorithm = sliding-counter", sliding_counter),
    ("algorithm = token-bucket", token_bucket)])
def test_replay_agrees_with_an_independent_count(site, setting, allows):
    requests, admitted, times = traffic(2), collections.defaultdict(list), {}
    for second, client, _ in requests:
        if allows(admitted[client], second):
            admitted[client].append(second)
        else:
            times.setdefault(f"ip={client}", []).append(START + second)

    found = replay(site, [line(*each) for each in requests],
                   f"[limit a]\nrate = 5/10min\n{setting}", "--top", 100)
    [limit], everyone = found["limits"], sum(times.values(), [])
    assert (limit["refused"], limit["clients"]) == (len(everyone), len(times))
    assert [found["refused"], found["watched"]] == [limit["refused"], 0][::-1 if "watch" in setting
                                                                         else 1]
    assert limit["top"] == [
        {"client": client, "refused": len(when), "first": when[0], "last": when[-1]}
        for client, when in sorted(times.items(), key=lambda each: (-len(each[1]), each[0]))]
    assert (limit["chart"]["from"], limit["chart"]["step"]) == (START, 300)
    assert limit["chart"]["counts"] == [sum((second - START) // 300 == n for second in everyone)
                                        for n in range(24)]


# No window ends during the test, and each limit's wait is of another order.
POLICY = """
[stintd]
exempt = 127.0.0.2
deny = 127.0.0.3
[match search]
param = q
[limit visitors]
rate = 12/hour
cost.search = 3
[limit api]
path = /api.php*
algorithm = token-bucket
rate = 1/day
burst = 3
[limit logins]
path = /login.php
method = POST
count = status 403
rate = 2/week
ban = 30days
[limit robots]
header = User-Agent=*"bot"*
per = all
algorithm = sliding-log
rate = 5/10min
"""
COMMON = r'%h %l %u %t \"%r\" %>s %b'
COMBINED = COMMON + r' \"%{Referer}i\" \"%{User-Agent}i\"'
LOGGING = {"apache": f'CustomLog LOG "{COMBINED}"\nCustomLog LOG.common "{COMMON}"\n'
                     f'CustomLog LOG.vhost "%v:%p {COMBINED}"',
           "lighttpd": 'server.modules += ("mod_accesslog")\naccesslog.filename = "|cat >LOG"',
           "nginx": "access_log LOG;"}


@pytest.mark.parametrize("server, in_redis", [("apache", False), ("lighttpd", False),
                                              ("nginx", False), ("nginx", True)])
def test_replay_of_a_real_log_agrees_with_the_gateway_that_served_it(site, server, in_redis):
    for name, status in ("index", 200), ("api", 200), ("login", 403):
        site.write(f"html/{name}.php", f"<?php http_response_code({status});")
    access = Log(site.path / "access.log")
    site.php_fpm()
    daemon = site.stintd(setups.HANDLERS + POLICY, site.redis() if in_redis else None)
    web = setups.web_server(site, server, LOGGING[server].replace("LOG", str(access.path)) + "\n"
                            + manual.block(server, "PHP" if server == "nginx" else "The daemon"))
    chance, seen = random.Random(3), collections.defaultdict(collections.Counter)
    for number in range(1, 121):
        client = f"127.0.0.{chance.randrange(2, 9)}"
        method, target = chance.choice([("GET", "/"), ("GET", "/index.php?%71=a+b"),
                                        ("GET", "/%61pi.php/x"), ("POST", "/login.php")])
        agent = chance.choice(["a \\ b"] * 4 + ['the "bot" 1'])
        answer = web.request(method, target, b"", {"User-Agent": agent}, client)
        if answer.status == 429:
            [name] = re.findall("visitors|api|logins|robots", answer.text)
            seen[name]["all" if name == "robots" else f"ip={client}"] += 1
        seen["sent"][client] += 1
        access.wait_for(" HTTP/1.1", number)

    sent = seen.pop("sent")
    for suffix in ["", ".vhost", ".common"] if server == "apache" else [""]:
        Log(site.path / f"access.log{suffix}").wait_for(" HTTP/1.1", 120)
        found = report(site, daemon.ini, "replay", f"{access.path}{suffix}")
        assert (found["skipped"], found["denied"], found["exempt"]) == (
            0, sent["127.0.0.3"], sent["127.0.0.2"])
        if suffix == ".common":
            assert "lack HTTP_USER_AGENT" in found["limits"][3]["reason"]
            continue
        told = {limit["name"]: refused(limit) for limit in found["limits"]}
        assert found["refused"] == sum(each.total() for each in seen.values())
        # Of two limits that both refuse, a gateway with Redis names the one that it remembers.
        assert all(told.values()) and (in_redis or told == seen)


@pytest.mark.parametrize("settings, judged, words", [
    ("rate = 1/min", "fully", None),
    ("rate = 1/min\nper = key", "no", "API keys"),
    ("rate = 1/min\nplan = pro", "no", "API keys"),
    ("rate = 1/min\nper = cookie:SID", "no", "cookie:SID"),
    ("running = 1", "no", "running at once"),
    ("rate = 1s/min\ncount = time", "no", "how much time"),
    ("rate = 1/min\nrunning = 1", "partly", "running"),
    ("rate = 1/min\nrate.pro = unlimited", "partly", "API key"),
    ("rate = 1/min\nvisitor = new", "partly", "cookies"),
    ("rate = 1/min\nper = host", "partly", "--host"),
    ("rate = 1/min\nunless = ajax\n[match ajax]\nheader = X-Ajax", "partly", "HTTP_X_AJAX"),
    ("rate = 10/s\nalgorithm = token-bucket\nburst = 1", "partly", "whole seconds"),
])
def test_it_says_what_a_log_cannot_judge(site, settings, judged, words):
    site.write("keys", "k acme pro")
    text = f"[stintd]\nsecret = {'s' * 32}\n[keys]\nfile = keys\n[limit a]\n{settings}"
    [limit] = replay(site, [line()] * 3, text)["limits"]
    assert (limit["judged"], limit["refused"]) == (judged, 0 if judged == "no" else 2)
    shown = site.stintctl(config(site, text), "replay", site.path / "access.log").stdout
    assert limit["reason"] is None if words is None else words in limit["reason"] and words in shown


def test_keys_in_the_query_are_judged_and_never_shown(site):
    site.write("keys", "s3cret-1 acme pro\ns3cret-2 bob")
    text = """[keys]\nfile = keys\nfrom = param:key
        [limit api]\nper = key\nrate = 1/min\nrate.pro = 3/min
        [limit tokens]\nper = param:key\nrate = 1/hour\nmode = watch"""
    lines = [line(n, f"192.0.2.{n}", f"/?key=s3cret-{1 + n % 2}") for n in range(8)]
    found = replay(site, lines, text)
    assert refused(found["limits"][0]) == {"key=acme": 1, "key=bob": 3}
    assert found["limits"][1]["refused"] and "s3cret" not in str(found)


def test_a_leaky_bucket_delays_before_it_refuses(site):
    [limit] = replay(site, [line()] * 6,
                     "[limit a]\nalgorithm = leaky-bucket\nrate = 1/s\nqueue = 3")["limits"]
    assert (limit["delayed"], limit["refused"]) == (3, 2)


def test_only_what_would_reach_a_handler_is_counted(site):
    text = "[handler a]\nhost = example.org\nmount = /app\nfastcgi = /a\n[limit a]\nrate = 1/min"
    lines = [line(target=path) for path in ["/app", "/app/x.php/a.png", "/app/a.CSS?v=1",
                                            "/app/files/a.zip", "/application"]]

    def fate(*options):
        found = replay(site, lines, text, *options)
        return found["requests"], found["ignored"], found["unhandled"], " ".join(found["notes"])

    assert fate()[:3] == (0, 0, 5) and "--host" in fate()[3]
    assert fate("--host", "example.org")[:3] == (4, 0, 1)
    assert "--no-static" in fate("--host=example.org")[3]
    assert fate("--host=example.org", "--no-static", "--ignore", "/app/files/*")[:3] == (2, 2, 1)


def test_redis_and_the_handler_are_left_alone(site):
    redis, app = site.redis(), site.recorder()
    ini = site.ini(f"[handler a]\nfastcgi = {app.address}\n[limit a]\nrate = 1/min", redis)
    assert report(site, ini, "replay", log(site, [line()] * 3))["refused"] == 2
    assert (redis.client.dbsize(), app.requests) == (0, [])


@pytest.mark.parametrize("command", ["replay", "suggest"])
def test_too_little_memory_is_admitted(site, command):
    path = log(site, [line(0, f"10.0.{n >> 8}.{n & 255}") for n in range(12000)])
    short, ample = (report(site, config(site), command, "--memory", size, path)
                    for size in ["1M", "32M"])
    assert short["overflowed"] and "--memory" in " ".join(short["notes"])
    assert not ample["overflowed"]


def test_an_empty_log_and_a_configuration_with_no_limit(site):
    found = replay(site, [], "")
    assert (found["lines"], found["refused"], found["limits"]) == (0, 0, [])
    assert "suggest" in found["notes"][0]


def test_built_in_pages_are_as_free_as_in_the_gateway(site):
    pages = ["metrics", "status", "quota"]
    gateway = site.stintd(
        "".join(f"[handler {page}]\nbuiltin = {page}\nmount = /{page}\n" for page in pages)
        + f"[handler app]\nfastcgi = {site.recorder().address}\n"
        + "[limit all]\nrate = 1/hour\n[limit quota]\npath = /quota /status\nrate = 2/hour")
    targets = [f"/{page}" for page in [*pages * 4, "app"]]
    statuses = [gateway.get(target, addr="127.0.0.1").status for target in targets]
    path = log(site, [line(0, "127.0.0.1", target) for target in targets])
    assert statuses.count(429) == report(site, gateway.ini, "replay", path)["refused"] == 2
    assert report(site, gateway.ini, "suggest", path)["rate"] == "2/min"
