"""`[keys] store = redis`: one list of keys for all gateways."""
import shlex
import signal

import pytest

from harness import fastcgi, gateways, manual, wait_until
from harness.outages.faults import guarded
from harness.outages.kit import LOGIN, changes, edit, grant
from harness.paid_api import DIGESTS, PLANS, VERSION, Api, digest, rules
from harness.redis_groups import Cluster, Sentinels

AMPLE = rules().replace("10/min", "100000/min").replace("600/min", "200000/min")


def follow_a_customer(first, second):
    key = first.add("Acme", "pro")
    assert first.caller(key) == second.caller(key) == ("Acme", "pro")
    assert second.caller("invented") == 401
    assert second.ctl("key", "plan", "ACME", "-") == {"changed": 1}
    wait_until(lambda: first.caller(key) == second.caller(key) == ("Acme", None))
    assert second.ctl("key", "remove", "acme") == {"removed": 1}
    wait_until(lambda: first.caller(key) == second.caller(key) == 401)


def test_the_daemon_and_stint_fcgi_follow_a_customer_with_the_manual_s_acl(site):
    redis = guarded(site)
    text = AMPLE + "[redis]\n" + LOGIN
    first, second = (Api(site, text, kind, redis=redis) for kind in ["stintd", "stint.fcgi"])
    assert first.caller("early") == 503
    first.log.wait_for("event=keys_unread")
    assert "API keys cannot be read" in site.stintctl(first.gateway.ini, "check").stdout
    grant(redis, "For API keys")
    redis.client.execute_command("ACL", "LOG", "RESET")
    follow_a_customer(first, second)
    grant(redis, "For stintctl")
    assert "the API keys can be read" in site.stintctl(first.gateway.ini, "check").stdout
    assert changes(first.gateway) == [] and redis.client.execute_command("ACL", "LOG") == []


@pytest.mark.once
@pytest.mark.parametrize("group", [Cluster, lambda site: Sentinels(site, 1)],
                         ids=["cluster", "sentinel"])
def test_a_group_of_servers(site, group):
    text = AMPLE + group(site).ini
    follow_a_customer(Api(site, text), Api(site, text, "stint.fcgi"))


def test_plain_cgi(site):
    api = Api(site, redis=(redis := site.redis()))
    cgi = site.stint_cgi(f"{rules()}[handler app]\nfastcgi = {api.app.address}", redis)
    assert [cgi.get("/api", HTTP_X_API_KEY=key).status for key in [api.add("a"), "b"]] == [200, 401]


def test_a_billing_program_writes_the_manual_s_layout(site):
    api = Api(site, AMPLE, redis=(redis := site.redis()))
    for line in manual.block("keys", "The layout", "redis").splitlines():
        redis.client.execute_command(*shlex.split(line))
    assert api.caller("7d2e9f4a6c1b3085") == ("Jane Doe", "pro")
    assert "ratelimit:fixed-window:api:60000:{key=jane%20doe}" in redis.keys()

    redis.client.hset(DIGESTS, mapping={digest("old"): "1 Old", digest("bare"): "0 Bare",
                                        digest("odd"): "0 a\r\nSet-Cookie: b", digest("n"): "Al"})
    assert [api.caller(key) for key in ["old", "bare", "odd", "n"]] == [
        401, ("Bare", None), 503, 503]
    api.log.wait_for("event=keys_unread .*is not EXPIRES NAME")
    assert api.ctl("show", "bare")["client"] == "key=bare"

    api.add("other")
    redis.client.hset(PLANS, "jane doe", "Gold")
    redis.client.incr(VERSION)
    wait_until(lambda: api.caller("7d2e9f4a6c1b3085") == ("Jane Doe", "gold"))


def test_an_import_keeps_names_plans_expiry_and_counts(site):
    many = "".join(f"key-{n} customer-{n}\n" for n in range(600))
    path = site.write("keys", "one Jane%20Doe PRO\ntwo jane%20doe pro expires=2999-01-31\n"
                              f"sha256:{digest('old')} bob expires=2020-01-01T12:00\n{many}")
    api = Api(site, rules("file = keys"), redis=site.redis())
    assert api.get("one").headers["X-RateLimit-Remaining"] == "599"
    listed = api.ctl("key", "list")["keys"]
    assert api.ctl("key", "import", path) == {"imported": 603}
    edit(api.gateway, "file = keys", "store = redis")
    api.ctl("reload")
    path.write_text("s3cret\n")

    assert api.get("two").headers["X-RateLimit-Remaining"] == "598"
    assert [api.caller(key) for key in ["one", "old", "key-599"]] == [
        ("Jane Doe", "pro"), 401, ("customer-599", None)]
    assert sorted(api.ctl("key", "list")["keys"], key=lambda key: key["digest"]) == sorted(
        ({**key, "line": None} for key in listed), key=lambda key: key["digest"])
    for bad, words in [(path, "keys:1: "), (site.path / "missing", "No such file")]:
        done = site.stintctl(api.gateway.ini, "key", "import", bad)
        assert done.returncode == 1 and words in done.stderr and "s3cret" not in done.stderr


def test_commands_that_name_a_key(site):
    api = Api(site, redis=(redis := site.redis()))
    key, spare = api.add("Jane Doe", "pro"), api.add("jane doe")
    assert api.caller(spare) == ("jane doe", "pro")
    for name in ["JANE DOE", f"key:{key}", "key=jane%20doe"]:
        [counter] = api.ctl("show", name)["counters"]
        assert (counter["rate"], counter["used"]) == ("600/min", 1)
    told = api.ctl("explain", "192.0.2.1", "/api", "-H", f"X-API-Key: {key}")
    assert (told["key"], told["plan"], told["verdict"]) == ("Jane Doe", "pro", "pass")
    assert api.ctl("explain", "192.0.2.1", "/api", "-H", "X-API-Key: no")["status"] == 401
    api.ctl("ban", "Jane Doe", "1h")
    wait_until(lambda: api.caller(key) == 429)
    api.ctl("reset", f"key:{spare}")
    wait_until(lambda: api.caller(key) == ("Jane Doe", "pro"))

    for words, said in [(["show", "nobody"], "a name in Redis"),
                        (["show", "key:x"], "not in Redis"),
                        (["key", "add", "jane doe", "gold"], "key plan"),
                        (["key", "plan", "nobody", "pro"], "no key has")]:
        done = site.stintctl(api.gateway.ini, *words)
        assert done.returncode == 1 and said in done.stderr
    assert api.ctl("key", "remove", digest(key)[:8]) == {"removed": 1}
    assert redis.client.hgetall(PLANS) == {"jane doe": "pro"}
    assert api.ctl("key", "remove", digest(spare)) == {"removed": 1}
    assert not redis.client.exists(DIGESTS, PLANS)


def test_keys_in_use_outlast_an_outage_and_no_other_is_called_invalid(site):
    redis = site.redis()
    api = Api(site, AMPLE + "[redis]\ntimeout = 1s", redis=redis)
    used, unused = api.add("used", "pro"), api.add("unused")
    assert api.caller(used) == ("used", "pro")
    redis.send_signal(signal.SIGSTOP)
    answer = api.get(unused)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    edit(api.gateway, "timeout = 1s", "timeout = 1001ms")
    api.ctl("reload")
    assert [api.caller(key) for key in [used, "invented", None]] == [("used", "pro"), 503, 401]
    assert api.get(unused, "/open").status == 200
    redis.send_signal(signal.SIGCONT)
    wait_until(lambda: api.caller(unused) == ("unused", None))

    redis.client.flushall()
    assert api.caller("invented") == 503
    api.log.wait_for("event=keys_lost")
    assert api.caller(used) == ("used", "pro")
    api.add("new")
    assert api.caller("invented") == api.caller(used) == 401


def test_known_keys_cost_no_lookup_and_invented_ones_few(site):
    redis = site.redis()
    api = Api(site, AMPLE + "[handler m]\npath = /m\nip = 192.0.2.1\nbuiltin = metrics\n",
              redis=redis)
    redis.client.hset(DIGESTS, mapping={digest(f"k{n}"): f"0 c{n}" for n in range(2500)})
    connection = api.gateway.connect()

    def statuses(keys):
        return {connection.exchange(fastcgi.request(
            gateways.variables("GET", "/api", HTTP_X_API_KEY=key), keep=True)).status
            for key in keys}

    def lookups():
        return int(api.get(None, "/m").text.partition("\nstintd_redis_key_lookups_total ")[2]
                   .split()[0])

    assert {api.get("k0").status for _ in range(100)} == {200}
    assert lookups() < 20
    batches = iter(range(1000))

    def is_filtered():
        before, batch = lookups(), next(batches)
        assert statuses(f"invented-{batch}-{n}" for n in range(200)) == {401}
        return lookups() - before < 10

    wait_until(is_filtered, "the filter")
    assert {api.get(f"k{n}").status for n in range(0, 2500, 50)} == {200}
    newcomer = api.add("newcomer")
    wait_until(lambda: statuses(["invented"] * 5) and api.get(newcomer).status == 200)
    assert "stintd_redis_keys_cached 51\n" in api.get(None, "/m").text


def test_a_request_with_very_many_keys_is_refused(site):
    api = Api(site, redis=site.redis())
    keys = ", ".join(f"invented-{n}" for n in range(500))
    assert api.get(api.add("acme"), HTTP_AUTHORIZATION="Bearer other").status == 200
    assert api.get(keys).status == 400
