"""Today's build reads what each release shipped and stored. record.py made the fixtures by running
that release, and they never change."""
import json
import re
import time

import pytest

from harness import account, applications, programs, releases, wait_until
from harness.rules import HANDLER

pytestmark = pytest.mark.parametrize("release", releases.NAMES or ["no release was found"])

# A costly request and a cheap one.
PRESETS = {
    "cgit": ("/cgit/r.git/blame/f", "/cgit/r.git/"),
    "gitweb": ("/gitweb?p=r.git;a=blame", "/gitweb?p=r.git"),
    "git-http": ("/git/r.git/git-upload-pack", "/git/r.git/info/refs"),
    "dokuwiki": ("/doku.php?do=search", "/doku.php?id=a"),
    "mediawiki": ("/index.php?action=history", "/index.php?title=A"),
    "wordpress": ("/index.php?s=a", "/index.php?p=1"),
}
WINDOW_MS = 30 * 86_400_000


def restore(site, stored):
    """A Redis with the recorded keys. Only their times change, as if they were written just now."""
    redis, now = site.redis(), int(time.time() * 1000)
    for key, (ttl, value) in stored["redis"].items():
        shift = now - stored["at_ms"]
        if ":sliding-counter:" in key:  # It holds the start of a window of the clock.
            shift = (now // WINDOW_MS - stored["at_ms"] // WINDOW_MS) * WINDOW_MS

        def moved(text):
            return re.sub(r"\b\d{13}\b", lambda ms: str(int(ms[0]) + shift), str(text))

        if isinstance(value, dict):
            redis.client.zadd(key, {moved(member): moved(score) for member, score in value.items()})
        else:
            redis.client.set(key, moved(value))
        redis.client.pexpire(key, ttl)
    return redis


@pytest.mark.parametrize("kind", ["stintd", "stint_fcgi"])
def test_its_counts_bans_and_keys_give_the_answers_that_it_gave(site, release, kind):
    stored = releases.stored(release)
    gateway = releases.gateway(site, releases.install(site, release), restore(site, stored), kind)
    expected = {what: answers for what, (_, answers) in stored["answers"].items()}
    assert {what: [releases.outcome(gateway, request) for _ in answers]
            for what, (request, answers) in stored["answers"].items()} == expected


def test_stintctl_shows_and_lifts_what_it_stored(site, release):
    redis = restore(site, releases.stored(release))
    gateway = releases.gateway(site, releases.install(site, release), redis)

    def rows(*words, table, columns):
        done = site.stintctl(gateway.ini, "--json", *words)
        assert done.returncode == 0, done.stderr
        return {tuple(row[name] for name in columns) for row in json.loads(done.stdout)[table]}

    assert rows("show", "192.0.2.1", table="counters", columns=["limit", "used"]) >= {
        ("fixed", 2), ("log", 2), ("counter", 2), ("tokens", 2), ("leaks", 1), ("errors", 2)}
    assert rows("bans", table="bans", columns=["client"]) == {
        ("ip=192.0.2.1",), ("ip=198.51.100.1",), ("ip=198.51.100.128/25",),
        ("ip=2001:db8:3::/64",), ("key=ban",)}
    assert len(rows("bans", table="allowances", columns=["client"])) == 4
    assert rows("key", "list", table="keys", columns=["name", "plan"]) == {
        ("Jane Doe", None), ("acme", "pro"), ("ban", None), ("allow", None)}
    for client in "192.0.2.1", "198.51.100.1":
        assert site.stintctl(gateway.ini, "reset", client).returncode == 0
        wait_until(lambda: gateway.get("/login", addr=client).status == 200, "the ban to end")


@pytest.mark.parametrize("age_s, known", [(3600, True), (90_000, False)])
def test_its_cookie_makes_a_visitor_known_for_a_day(site, release, age_s, known):
    stored = releases.stored(release)
    then = time.strftime("@%Y-%m-%d %H:%M:%S", time.gmtime(stored["at_ms"] // 1000 + age_s))
    gateway = releases.gateway(site, releases.install(site, release), None,
                               env=programs.faked_clock(then))
    for addr, cookie in stored["cookies"].items():
        assert gateway.statuses(2, "/visitors", addr=addr, HTTP_COOKIE=cookie) == [
            200, 200 if known else 429]
    assert gateway.statuses(2, "/visitors", addr="192.0.2.2", HTTP_COOKIE=cookie) == [200, 429]


@pytest.mark.parametrize("switched_on", [False, True])
def test_its_sample_ini_serves_and_limits(site, release, switched_on):
    text = (releases.FOLDER / release / "stintd.ini").read_text()
    redis = site.redis(tcp=True) if switched_on else None
    if redis:
        text = re.sub(r"(?m)^;", "", text).replace("127.0.0.1:6379", redis.address)
    site.php_fpm()
    page = {"SCRIPT_FILENAME": str(site.write("html/login.php", b"page"))}
    program = {"SCRIPT_FILENAME": str(site.cgi("a.cgi", "echo; printf program"))}
    gateway = site.stintd(text.replace("www-data", account.USER.pw_name), redis)
    assert gateway.get("/cgi-bin/a.cgi", **program).text == "program"
    answer = gateway.get("/login.php", **page)
    assert (answer.text, answer.headers["X-RateLimit-Limit"]) == ("page", None if redis else "120")
    assert [gateway.post("/login.php", **page).status for _ in range(11)] == [200] * 10 + [429]


@pytest.fixture(scope="module")
def presets(shared_site):
    """Today's in presets/, and each release's in NAME/presets/."""
    applications.presets(shared_site)
    for name in releases.NAMES:
        releases.install(shared_site, name)


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("renewed", [False, True], ids=["a copy", "renewed by an upgrade"])
def test_its_example_limits_work_with_its_preset_and_with_today_s(table, presets, release, name,
                                                                  renewed):
    old = f"{release}/presets/{name}"
    # An administrator's own rules may name any [match] of the preset.
    matches = re.findall(r"(?m)^\[match (.*)\]", (table.path / f"{old}.ini").read_text())
    table.load(f"[stintd]\nsecret = {applications.SECRET}\n"
               f"include = {f'presets/{name}' if renewed else old}.ini {old}-limits.ini\n"
               f"[match own]\nwhen = {' '.join(matches)}\n{HANDLER}")
    costly, cheap = PRESETS[name]
    body = {"method": "POST"} if name == "git-http" else {}
    assert f"{name}-address" in table.limits(costly, **body)
    assert table.limits(cheap) == set()
