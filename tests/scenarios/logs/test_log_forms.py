"""One history, written in every form of log that stintctl reads, gives one report."""
import bz2
import collections
import gzip
import json
import lzma
import random
import subprocess
import time

import pytest

from harness import programs
from harness.access_logs import START, config, line, log, refused, replay, report

Request = collections.namedtuple("Request", "second client user method target status agent ms")
# They only watch, so that none hides what another would refuse.
RULES = """
[limit visitors]
rate = 4/min
[limit logins]
method = POST
count = status 401
rate = 2/min
[limit searches]
param = q
per = ip path
rate = 1/min
[limit agents]
per = header:User-Agent
rate = 12/min
[limit users]
per = user
rate = 3/min
""".replace("rate =", "mode = watch\nrate =")
BEHIND = "[stintd]\ntrusted_proxies = 10.0.0.0/8\n"
TIMED = "[limit time]\ncount = time\nrate = 5s/min\n"


def history(seed):
    chance = random.Random(seed)
    clients = [f"192.0.2.{n}" for n in range(1, 12)] + ["2001:db8:1::5", "2001:db8:2::"]
    return [Request(second, chance.choice(clients), chance.choice(["-", "-", "ann", "J Doe"]),
                    chance.choice(["GET", "POST"]),
                    chance.choice(["/", "/a.php?q=1&b=%20", "/wiki/A:B", "/x]?q=[1]"]),
                    chance.choice([200, 401]),
                    chance.choice(["curl/8", 'A "b" \\ {c} | d: 203.0.113.9 - -', "Bot/1 (é)"]),
                    1000 * chance.randrange(4))
            for second in sorted(chance.randrange(300) for _ in range(200))]


def when(r, form, hours=0):
    return time.strftime(form, time.gmtime(START + r.second + 3600 * hours))


def iso(r):
    return when(r, "%Y-%m-%dT%H:%M:%S+02:00", 2)


def local(r):
    return when(r, "%d/%b/%Y:%H:%M:%S -0500", -5)


def escaped(text):
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("é", r"\xc3\xa9")


def request(r):
    return f"{r.method} {r.target} HTTP/1.1"


def tail(r):
    return f'[{local(r)}] "{request(r)}" {r.status} 10 "-" "{escaped(r.agent)}"'


def combined(r, first="{}"):
    return f"{first.format(r.client)} - {r.user} {tail(r)}"


def nginx_json(r, **more):
    return json.dumps({"time": iso(r), "remote_addr": r.client, "remote_user": r.user,
                       "request": request(r), "status": r.status, "http_referer": "",
                       "http_user_agent": r.agent, "request_time": r.ms / 1000} | more)


def docker(text):
    return json.dumps({"log": text, "stream": "stdout", "time": "2026-01-05T10:00:00.1Z"})


def in_pieces(r):
    text = combined(r)
    return "\n".join(f"2026-01-05T10:00:00.1Z stdout {flag} {piece}" for flag, piece in
                     [("P", text[:10]), ("P", text[10:45]), ("F", text[45:])])


PREFIXES = [
    "Jan  5 10:00:00 web1 nginx: ", "Jan 15 10:00:00 10.0.0.5 httpd[812]: ",
    "2026-01-05T10:00:00.123456+00:00 web1 nginx: ", "Jan  5 10:00:00 web1.example.org ",
    "<190>Jan  5 10:00:00 web1 nginx:", "Jan  5 10:00:00 web1 local7.info apache-access: ",
    "<190>1 2026-01-05T10:00:00Z 10.0.0.5 nginx - - - ", "Jan  5 10:00:00 fd00::5 nginx: ",
    '77 <190>1 2026-01-05T10:00:00Z web1 nginx 8 - [meta sequenceId="1"][origin ip="10.0.0.5"] ',
    "Mon 2026-01-05 10:00:00 UTC web1 nginx[8]: ", "[ 1234.567890] web1 nginx[8]: ",
    "1767607200.123456 web1 nginx[8]: ", "10.0.0.5 Jan  5 10:00:00 web1 nginx: ",
    "2026-01-05T10:00:00.123456789Z ", "2026-01-05T10:00:00.123456789+01:00 stdout F ",
    "web-1  | ", "web_1 | 2026-01-05T10:00:00.1Z ", "\x1b[36mweb_1  |\x1b[0m ",
    "\x1b[36mweb-1  | \x1b[0m", "[pod/web-5d8/nginx] ", "default web-5d8 nginx ",
    "stack_web.1.x7@node1    | ", "/var/log/nginx/access.log:"]
# The first field, and whether it needs trusted_proxies.
FIRST_FIELDS = [("{}, 10.0.0.7", False), ("{},10.0.0.7,10.0.0.8", False), ('"{}"', False),
                ('"{}, 10.0.0.7"', False), ("unknown, {}", False),
                ("example.org:443 {}, 10.0.0.7", False), ("203.0.113.66, {}, 10.0.0.7", True),
                ("10.0.0.7 {}", True), ("10.0.0.7 (203.0.113.66, {})", True), ("{} 10.0.0.7", True)]
JSON_FORMS = {
    "nginx": nginx_json,
    "nginx, all text": lambda r: json.dumps({
        "msec": f"{START + r.second}.000", "remote_addr": r.client, "remote_user": r.user,
        "request_method": r.method, "request_uri": r.target, "uri": "/index.php",
        "status": str(r.status), "http_user_agent": r.agent, "upstream": {"status": "502"},
        "upstream_response_time": f"0.000, {r.ms / 1000:.3f} : -"}, ensure_ascii=False),
    "apache": lambda r: (
        f'{{ "time":"[{local(r)}]", "remoteIP":"{r.client}", "host":"example.org", '
        f'"user":"{r.user}", "request":"{r.target.partition("?")[0]}", "method":"{r.method}", '
        f'"query":"{"".join(r.target.partition("?")[1:])}", "status":"{r.status}", '
        f'"userAgent":"{escaped(r.agent)}", "duration_us":{1000 * r.ms} }}'),
    "caddy": lambda r: json.dumps({
        "level": "info", "ts": START + r.second + 0.0, "msg": "handled request",
        "request": {"remote_ip": "10.0.0.7", "client_ip": r.client, "method": r.method,
                    "host": "example.org", "uri": r.target,
                    "headers": {"User-Agent": [r.agent], "Client-Ip": ["203.0.113.66"]}},
        "user_id": r.user, "duration": r.ms / 1000, "status": r.status,
        "resp_headers": {"Date": ["x"]}}),
    "traefik": lambda r: json.dumps({
        "ClientAddr": f"[{r.client}]:4711", "ClientUsername": r.user, "Duration": r.ms * 10 ** 6,
        "DownstreamStatus": r.status, "RequestMethod": r.method, "RequestPath": r.target,
        "StartUTC": when(r, "%Y-%m-%dT%H:%M:%S.000000000Z"), "request_User-Agent": r.agent}),
    "ecs": lambda r: json.dumps({
        "@timestamp": 1000 * (START + r.second), "client": {"ip": r.client},
        "server": {"ip": "10.0.0.5"}, "user": {"name": r.user}, "url": {"original": r.target},
        "http": {"request": {"method": r.method}, "response": {"status_code": r.status}},
        "user_agent": {"original": r.agent}, "event": {"duration": r.ms * 10 ** 6}}),
    "in syslog": lambda r: PREFIXES[1] + nginx_json(r),
    "in docker": lambda r: docker(nginx_json(r) + "\n"),
}
APACHE = r'%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\"'
FORMATS = {
    APACHE + " %D": lambda r: f"{combined(r)} {1000 * r.ms}",
    f'LogFormat "{APACHE} %T/%{{ms}}T" timed': lambda r: f"{combined(r)} 0/{r.ms} more",
    f'"%h %{{X-Forwarded-For}}i {APACHE[3:]} %T"':
        lambda r: f"{combined(r, '10.0.0.7 {}, 10.0.0.8')} {r.ms // 1000}",
    r"%v:%p\t%a:%{remote}p\t%u\t%{%F %T}t.%{msec_frac}t %{%z}t\t%m %U%q %H\t%s\t%{us}T\t%^FB\t"
    "100%%\t%!200,304{User-agent}i":
        lambda r: (f"example.org:80\t{r.client}:4711\t{r.user}\t{when(r, '%F %T', 1)}.000 +0100\t"
                   f"{request(r)}\t{r.status}\t{1000 * r.ms}\t7\t100%\t{escaped(r.agent)}"),
    '%{end:usec}t %{UNIQUE_ID}e %h "%u" "%r" %>s %{s}T "%{User-Agent}i" %{Set-Cookie}o':
        lambda r: (f'{START + r.second}000000 Zx@ {r.client} "{r.user}" "{request(r)}" {r.status} '
                   f'{r.ms // 1000} "{escaped(r.agent)}" a=b; path=/'),
    '[%{%a %b %e %I:%M:%S %p %Y}t] %h %u "%r" %>s %D "%{User-Agent}i"':
        lambda r: (f'[{when(r, "%a %b %e %I:%M:%S %p %Y")}] {r.client} {r.user} "{request(r)}" '
                   f'{r.status} {1000 * r.ms} "{escaped(r.agent)}"'),
    """log_format main '$remote_addr - $remote_user [$time_local] "$request" '
                       '$status $body_bytes_sent "$http_referer" "$http_user_agent" '
                       '$upstream_addr $upstream_response_time rt=${request_time}s';""":
        lambda r: f"{combined(r)} 10.0.0.1:80, 10.0.0.2:80 0.001, 0.002 rt={r.ms / 1000:.3f}s",
    '$time_iso8601 $http_x_forwarded_for $request_method $scheme://$host$uri$is_args$args $status '
    '"$remote_user" "$http_user_agent" $upstream_response_time':
        lambda r: (f'{iso(r)} {r.client}, 10.0.0.7 {r.method} https://example.org{r.target} '
                   f'{r.status} "{r.user}" "{escaped(r.agent)}" 0.000, {r.ms / 1000:.3f}'),
    '$remote_addr $time_local $remote_user "$request" $status "$http_user_agent" $request_time':
        lambda r: (f'{r.client} {local(r)} {r.user} "{request(r)}" {r.status} "{escaped(r.agent)}" '
                   f'{r.ms / 1000:.3f}'),
    """log_format j escape=json '{"a":"$remote_addr","b":$msec,"c":"$request","d":$status,'
                                '"e":"$remote_user","f":"$http_user_agent","g":$request_time}';""":
        lambda r: json.dumps(dict(a=r.client, b=START + r.second, c=request(r), d=r.status,
                                  e=r.user, f=r.agent, g=r.ms / 1000), separators=",:",
                             ensure_ascii=False),
}


@pytest.fixture(scope="module")
def same(shared_site):
    """Asserts that a way to write the history gives the report that the plainest one does."""
    requests = history(1)
    plain, behind, timed = (shared_site.write(f"{n}.ini", config(shared_site, text).read_bytes())
                            for n, text in enumerate([RULES, BEHIND + RULES, RULES + TIMED]))

    def run(write, ini, *options):
        text = "".join(write(each) + "\n" for each in requests)
        return report(shared_site, ini, "replay", *options, input=text.encode(), text=False)

    expected = {False: run(combined, plain), True: run(nginx_json, timed)}
    assert all(limit["refused"] for found in expected.values() for limit in found["limits"])
    assert (expected[False]["requests"], expected[False]["notes"]) == (200, [])

    def check(write, *options, proxies=False, durations=False):
        ini = timed if durations else behind if proxies else plain
        assert run(write, ini, *options) == expected[durations]
    return check


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_is_passed_over(same, prefix):
    same(lambda r: prefix + combined(r))
    same(lambda r: prefix + combined(r), "--format", APACHE)


@pytest.mark.parametrize("first, proxies", FIRST_FIELDS)
def test_a_forwarded_list_gives_its_client(same, first, proxies):
    same(lambda r: combined(r, first), proxies=proxies)
    same(lambda r: PREFIXES[1] + combined(r, first), proxies=proxies)


@pytest.mark.parametrize("write", [
    lambda r: docker(combined(r) + "\n"), lambda r: docker(combined(r)), in_pieces,
    lambda r: json.dumps({"_HOSTNAME": "web1", "MESSAGE": combined(r)}),
    lambda r: json.dumps({"host": "10.0.0.5", "time": iso(r), "path": "/var/log/access.log",
                          "message": combined(r)}),
    lambda r: f"{PREFIXES[1]}{r.client} example.org {r.user} {tail(r)}",
    lambda r: f'{combined(r)} {{"body": 1}}',
], ids=["docker", "docker-open-end", "cri-pieces", "journal", "shipper", "lighttpd", "json-at-end"])
def test_a_line_inside_another(same, write):
    same(write)


@pytest.mark.parametrize("name", JSON_FORMS)
def test_json(same, name):
    same(JSON_FORMS[name])
    same(JSON_FORMS[name], durations=True)


def test_json_from_behind_a_proxy(same):
    same(lambda r: nginx_json(r, remote_addr="10.0.0.7", http_x_forwarded_for=r.client),
         proxies=True)


@pytest.mark.parametrize("text", FORMATS, ids=range(len(FORMATS)))
def test_a_format_of_ones_own(same, text):
    chance = random.Random(1)
    same(FORMATS[text], "--format", text, durations=True)
    same(lambda r: chance.choice([docker, chance.choice(PREFIXES).__add__])(FORMATS[text](r)),
         "--format", text, durations=True)


def test_all_forms_mixed_in_one_log(same):
    chance = random.Random(2)
    forms = [combined, in_pieces, *JSON_FORMS.values(),
             *(lambda r, prefix=prefix: prefix + combined(r) for prefix in PREFIXES)]
    own = list(FORMATS)[3]
    same(lambda r: chance.choice(forms + [FORMATS[own]] * 9)(r),
         "--format", own, "--format", "combined")


def test_a_duration_before_the_request_needs_a_format(site):
    lines = ['192.0.2.1 - - [05/Jan/2026:10:00:01 +0000] 600000 "GET /a.php HTTP/1.1" 200 10\n'] * 5
    text = "[limit time]\ncount = time\nrate = 1s/min"
    done = site.stintctl(config(site, text), "replay", log(site, lines))
    assert done.returncode == 1 and "--format" in done.stderr
    [limit] = replay(site, lines, text, "--format", '%h %l %u %t %D "%r" %>s %b')["limits"]
    assert (limit["judged"], limit["refused"]) == ("fully", 3)


@pytest.mark.parametrize("text, words", [
    ('%t "%r"', "no client"), ('$remote_addr "$request"', "no date"), ("%h %t", "no request"),
    ('%h %{%T}t "%r"', "no date"), ('%h %t "%r" %', "no directive"), ("%h%u %t %r", "between"),
    ("main", "no client"), ("%h " * 200, "too many")])
def test_a_format_that_cannot_work_is_refused(site, text, words):
    done = site.stintctl(config(site), "replay", "--format", text, log(site, [line()]))
    assert done.returncode == 2 and words in done.stderr


def test_what_rsyslog_folds_and_docker_splits(site):
    long = line(agent="a" * 20000)
    found = replay(site, [f"{PREFIXES[0]}message repeated 3 times: [ {line().strip()}]\n",
                          docker(long[:16384]) + "\n", docker(long[16384:]) + "\n",
                          "2026-01-05T10:00:00Z stdout P 192.0.2.1\n"])
    assert [found[name] for name in ["lines", "requests", "skipped"]] == [5, 4, 1]
    assert refused(found["limits"][0]) == {"ip=192.0.2.1": 2}


def zstd(data):
    return subprocess.run([programs.installed("/usr/bin/zstd")], input=data, check=True,
                          capture_output=True).stdout


def test_compressed_rotations(site):
    lines = [(combined(each) + "\n").encode() for each in history(3)]
    ini = config(site, RULES)
    packers = [bytes, gzip.compress, lzma.compress, bz2.compress, zstd]
    files = [site.write(f"access.log.{n}", pack(b"".join(lines[40 * n:40 * n + 9]))
                        + pack(b"".join(lines[40 * n + 9:40 * n + 40])))
             for n, pack in enumerate(packers)]
    files += [site.write(f"empty.{n}", pack(b"")) for n, pack in enumerate(packers)]
    whole = report(site, ini, "replay", input=zstd(b"".join(lines)), text=False)
    assert whole["requests"] == 200 and report(site, ini, "replay", *files) == whole
    for pack in packers[2:]:
        cut = site.write("cut", pack(b"".join(lines))[:-99])
        done = site.stintctl(ini, "replay", files[0], cut)
        assert done.returncode == 1 and "cut short" in done.stdout.splitlines()[0]
