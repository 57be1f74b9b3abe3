"""What clients and the log are told about limits: headers, refusals, CORS and log lines."""
import calendar
import html.parser
import re
import time

import pytest

from harness import manual
from harness.counting.gateways import limited

ONE = "[limit visitors]\nrate = 1/hour\n"
HTML = {"Accept": "text/html,*/*;q=0.8"}
JSON = {"Accept": "application/json"}
ORIGIN = "https://app.example.org"
PREFLIGHT = {"Origin": ORIGIN, "Access-Control-Request-Method": "PUT",
             "Access-Control-Request-Headers": "content-type, x-api-key"}


def used_up(site, settings="", limit=ONE):
    gateway = limited(site, f"[stintd]\n{settings}\n{limit}")
    assert gateway.get().status == 200
    return gateway


def named(answer, part):
    return {name: value for name, value in answer.headers.items() if part in name}


def nearly(text, seconds):
    """Whether it is that many seconds, less what a slow machine may have taken since."""
    return seconds - 60 <= int(text) <= seconds


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


# Headers.

def test_x_ratelimit_describes_the_rate_with_least_left(site):
    gateway = limited(site, "[limit a]\nrate = 9/min 2/hour\n[limit b]\nrate = 5/day")
    before = time.time()
    first, _, refused = gateway.get(), gateway.get(), gateway.get()
    reset = first.headers["X-RateLimit-Reset"]
    assert before - 1 <= int(reset) - 3600 <= time.time() + 1
    for answer, remaining in (first, "1"), (refused, "0"):
        assert named(answer, "RateLimit") == {
            "X-RateLimit-Limit": "2", "X-RateLimit-Remaining": remaining,
            "X-RateLimit-Reset": reset}
    assert first.headers["Retry-After"] is None
    assert nearly(refused.headers["Retry-After"], 3600)
    assert refused.headers["Cache-Control"] == "no-store"


def test_repeated_refusals_under_redis_say_the_same(site):
    gateway = limited(site, "[limit a]\nrate = 9/min 1/hour", redis=site.redis())
    reset = int(gateway.get().headers["X-RateLimit-Reset"])
    for refused in [gateway.get() for _ in range(3)]:
        limit, remaining, its_reset = map(int, named(refused, "RateLimit").values())
        assert (refused.status, limit, remaining) == (429, 1, 0)
        assert abs(its_reset - reset) <= 1 and nearly(refused.headers["Retry-After"], 3600)


def test_a_refusal_names_the_rate_with_the_longest_wait(site):
    refused = used_up(site, limit="[limit a]\nrate = 1/hour 1/week 1/day").get()
    assert nearly(refused.headers["Retry-After"], 7 * 86400)
    assert "(1/week)" in refused.text


@pytest.mark.parametrize("dialect", ["ietf-06", "ietf-10"])
def test_the_ietf_dialects_are_as_the_manual_shows(site, dialect):
    limit = manual.block("answers", "Rate headers", "ini").replace("ietf-10", dialect)
    answer = limited(site, limit).get()
    shown = manual.block("answers", dialect, "http").splitlines()
    assert [f"{name}: {value}" for name, value in named(answer, "RateLimit").items()] == shown


@pytest.mark.parametrize("dialect, field, form", [("ietf-06", "RateLimit-Reset", "{}"),
                                                  ("ietf-10", "RateLimit", '"a";r=0;t={}')])
def test_the_ietf_reset_of_a_refusal_is_its_retry_after(site, dialect, field, form):
    gateway = used_up(site, f"headers = {dialect}",
                      "[limit a]\nalgorithm = token-bucket\nrate = 1/hour\nburst = 2")
    last, refused = gateway.get(), gateway.get()
    assert nearly(refused.headers["Retry-After"], 3600)
    assert refused.headers[field] == form.format(refused.headers["Retry-After"])
    assert re.fullmatch(r'(2|"a";q=2);w=7200', last.headers["RateLimit-Policy"])


def test_ietf_windows_are_whole_seconds_and_policies_are_few(site):
    gateway = limited(site, "[stintd]\nheaders = ietf-10\n[limit a]\nrate = 7/day 8/month\n"
                      "[limit b]\nrate = " + " ".join(f"{20 - n}/{n}min" for n in range(1, 9))
                      + "\n[limit c]\nrate = 3/100ms")
    policies = gateway.get().headers["RateLimit-Policy"].split(", ")
    assert len(policies) == 8
    assert policies[0] == '"c";q=3;w=1'
    assert '"a:8/month";q=8;w=2678400' in policies
    assert all(re.fullmatch(r'"[^"]+";q=\d+;w=[1-9]\d*', policy) for policy in policies)


def test_a_policy_keeps_its_ietf_name_however_many_are_listed(site):
    gateway = limited(site, "[stintd]\nheaders = ietf-10\n[limit a]\nrate = "
                      + " ".join(f"{n}0/{n}min" for n in range(1, 9))
                      + "\n[limit b]\nrate = 3/hour 99/day")
    assert gateway.get().headers["RateLimit"] == '"b:3/hour";r=2;t=3600'


def test_ietf_06_lists_a_quota_once(site):
    gateway = limited(site, "[stintd]\nheaders = ietf-06\n[limit a]\nrate = 5/min 5/hour 9/day")
    assert gateway.get().headers["RateLimit-Policy"] == "5;w=3600, 9;w=86400"


def test_no_dialect_leaves_only_retry_after(site):
    gateway = limited(site, f"[stintd]\nheaders = none\n{ONE}")
    passed, refused = gateway.get(), gateway.get()
    assert named(passed, "RateLimit") == named(refused, "RateLimit") == {}
    assert nearly(refused.headers["Retry-After"], 3600)


@pytest.mark.parametrize("dialect, own", [("x-ratelimit", b"x-ratelimit-limit: 7"),
                                          ("ietf-06", b"RateLimit-Limit: 7"),
                                          ("ietf-10", b'RateLimit: "app";r=7')])
def test_a_handler_s_own_rate_headers_stand(site, dialect, own):
    app = site.recorder(own + b"\r\n\r\nhello")
    assert limited(site, f"[stintd]\nheaders = {dialect}\n{ONE}", app).get().stdout == app.answer


# Bodies.

def test_the_body_follows_accept(site):
    gateway = used_up(site)
    text, page, problem = gateway.get(), gateway.get(headers=HTML), gateway.get(headers=JSON)
    assert text.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert re.fullmatch(r"Too Many Requests: the limit 'visitors' \(1/hour\) is used up; "
                        r"try again in (59|60) minutes\.\n", text.text)
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "visitors" in Page(page.text).text and "{{" not in page.text
    assert problem.headers["Content-Type"] == "application/problem+json"
    assert problem.json() == {
        "type": "about:blank", "title": "Too Many Requests", "status": 429,
        "detail": problem.json()["detail"], "error": "rate_limited", "limit": "visitors",
        "rate": "1/hour", "retryAfter": int(problem.headers["Retry-After"]),
        "requestId": problem.headers["X-Request-Id"]}
    for answer in text, page, problem:
        assert (answer.status, int(answer.headers["Content-Length"])) == (429, len(answer.body))


@pytest.mark.parametrize("headers", [{}, HTML, JSON])
def test_head_gets_the_headers_of_get_and_no_body(site, headers):
    gateway = used_up(site)
    get, head = gateway.get(headers=headers), gateway.request("HEAD", "/", headers=headers)
    assert (head.status, head.body, list(head.headers)) == (429, b"", list(get.headers))
    assert named(head, "Content") == named(get, "Content")


@pytest.mark.parametrize("status, reason", [(403, "Forbidden"), (503, "Service Unavailable"),
                                            (420, "Refused")])
def test_a_limit_chooses_its_status(site, status, reason):
    refused = used_up(site, limit=f"{ONE}status = {status}").get(headers=JSON)
    assert refused.headers["Status"] == f"{status} {reason}"
    assert (refused.json()["status"], refused.json()["error"]) == (status, "rate_limited")
    assert nearly(refused.headers["Retry-After"], 3600)


def test_other_answers_of_the_gateway_are_json_too(site):
    gateway = site.stintd(f"""
        [stintd]
        deny = 192.0.2.9
        [handler gone]
        path = /gone
        fastcgi = {site.address("nobody")}
        """)
    answers = [gateway.get(addr="192.0.2.9", headers=JSON), gateway.get(headers=JSON),
               gateway.get("/gone", headers=JSON)]
    assert [(answer.status, answer.json()["error"]) for answer in answers] == [
        (403, "forbidden"), (404, "not_found"), (502, "bad_gateway")]


def test_each_placeholder_is_filled_in(site):
    site.write("busy.html", "{{status}}|{{limit}}|{{ Rate }}|{{client}}|{{path}}|a{b:{c:1}}|"
               "{{wait}}|{{retry_after}}|{{retry_at}}")
    before = time.time()
    refused = used_up(site, "refusal_page = busy.html").get("/a%20b?q=1", headers=HTML)
    *fixed, wait, retry_after, retry_at = refused.text.strip().split("|")
    assert fixed == ["429", "visitors", "1/hour", "192.0.2.1", "/a b", "a{b:{c:1}}"]
    assert (wait[2:], retry_after) == (" minutes", refused.headers["Retry-After"])
    opens = calendar.timegm(time.strptime(retry_at, "%Y-%m-%d %H:%M:%S UTC"))
    assert before - 1 <= opens - 3600 <= time.time() + 1


@pytest.mark.parametrize("path", ["/<script>alert(1)</script>", "/\" onclick=\"x", "/' onclick='x",
                                  "/&lt;{{limit}}", "/`"])
def test_a_path_stays_text_in_the_page(site, path):
    site.write("busy.html", "<p title=\"{{path}}\" lang='{{path}}'>{{path}}</p>")
    target = "/" + "".join(f"%{ord(letter):02x}" for letter in path[1:])
    page = Page(used_up(site, "refusal_page = busy.html").get(target, headers=HTML).text)
    assert page.tags == [("p", {"title": path, "lang": path})]
    assert page.text == path + "\n"


@pytest.mark.parametrize("path", ["/%5cexample.net", "/%09/example.net", "/%0a/example.net",
                                  "/100%25%3f%23"])
def test_a_link_to_the_path_leads_to_that_path(site, path):
    """A browser reads a backslash as a slash, and skips tabs and line breaks."""
    site.write("busy.html", '<a href="{{path}}">Try again</a>')
    [(_, link)] = Page(used_up(site, "refusal_page = busy.html").get(path, headers=HTML).text).tags
    assert link["href"].lower() == path


def test_the_manual_s_own_page(site):
    site.write("busy.html", manual.block("answers", "Your own page", "html"))
    gateway = limited(site, manual.block("answers", "Your own page", "ini") + ONE)
    assert gateway.get().status == 200
    assert re.search(r"come back in \d+ minutes", gateway.get(headers=HTML).text)


# CORS.

@pytest.fixture
def cors(site):
    gateway = limited(site, manual.block("answers", "Scripts on other origins", "ini") + ONE)
    assert named(gateway.get(headers={"Origin": ORIGIN}), "Access-Control") == {}
    return gateway


def test_a_listed_origin_can_read_a_refusal(cors):
    refused = cors.get(headers={"Origin": ORIGIN})
    assert (refused.status, refused.headers["Vary"]) == (429, "Origin")
    assert refused.headers["Access-Control-Allow-Origin"] == ORIGIN
    assert refused.headers["Access-Control-Allow-Credentials"] == "true"
    exposed = refused.headers["Access-Control-Expose-Headers"].split(", ")
    assert {"Retry-After", *named(refused, "RateLimit")} <= set(exposed)


def test_other_origins_cannot(cors):
    for origin in ORIGIN + ".example.net", "http://app.example.org", ORIGIN + ":444", "null", "*":
        refused = cors.request("OPTIONS", "/", headers={**PREFLIGHT, "Origin": origin})
        assert (refused.status, named(refused, "Access-Control")) == (429, {})


def test_a_star_admits_any_origin_but_no_credentials(site):
    refused = used_up(site, "cors = *").get(headers={"Origin": ORIGIN})
    assert named(refused, "Access-Control-Allow") == {"Access-Control-Allow-Origin": "*"}


def test_a_preflight_over_the_limit_is_granted_for_once(cors):
    granted = cors.request("OPTIONS", "/", headers=PREFLIGHT)
    assert (granted.status, granted.body) == (204, b"")
    assert granted.headers["Access-Control-Max-Age"] == "0"
    assert named(granted, "Access-Control-Allow") == {
        "Access-Control-Allow-Origin": ORIGIN, "Access-Control-Allow-Credentials": "true",
        "Access-Control-Allow-Methods": "PUT",
        "Access-Control-Allow-Headers": "content-type, x-api-key"}
    assert cors.request("PUT", "/", b"x", headers={"Origin": ORIGIN}).status == 429
    assert cors.request("OPTIONS", "/", headers={"Origin": ORIGIN}).status == 429


def test_a_preflight_within_the_limit_is_the_handler_s(cors):
    assert cors.request("OPTIONS", "/", headers=PREFLIGHT, addr="192.0.2.2").text == "hello\n"


@pytest.mark.parametrize("header", PREFLIGHT)
def test_a_preflight_cannot_write_headers(cors, header):
    sent = {**PREFLIGHT, header: PREFLIGHT[header] + "\r\nSet-Cookie: a=b"}
    assert b"Set-Cookie" not in cors.request("OPTIONS", "/", headers=sent).stdout


# The log.

def test_a_refusal_is_one_line_and_its_repeats_another(site):
    site.write("site.keys", "s3cret acme\n")
    gateway = limited(site, "[keys]\nfile = site.keys\n[limit api]\nper = key\nrate = 1/hour")
    assert gateway.statuses(6, headers={"X-API-Key": "s3cret"}) == [200] + [429] * 5
    assert gateway.statuses(2, addr="192.0.2.2") == [200, 429]
    assert gateway.stop() == 0
    form = (r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ stintd\[\d+\]: event=refused client=%s key=%s "
            r"limit=api rate=1/hour retry_after=3\d\d\d mode=enforce store=memory .*_id=\w+%s$")
    for fields in [("192.0.2.1", "acme", ""), ("192.0.2.1", "acme", " repeats=4"),
                   ("192.0.2.2", "-", "")]:
        assert len(gateway.log.lines(form % fields)) == 1
    assert len(gateway.log.lines("refused")) == 3


def test_a_key_is_logged_only_as_a_digest(site):
    gateway = limited(site, "[limit api]\nper = key\nrate = 1/hour")
    assert gateway.statuses(2, headers={"X-API-Key": "abc"}) == [200, 429]
    assert " key=ba7816bf8f01cfea414140de5dae2223 " in gateway.log.wait_for("refused")


def test_a_client_cannot_forge_a_log_line(site):
    gateway = site.stintd(f"[handler a]\npath = /a\nfastcgi = {site.address('nobody')}")
    forged = 'x"\n\x1b[2J event=refused\xff'
    assert gateway.get(SCRIPT_NAME="/" + forged, addr=forged).status == 404
    line = gateway.log.wait_for("no_handler")
    assert " client=unknown " in line
    assert r" path=/x\x22\x0a\x1b[2J\x20event=refused\xff " in line
